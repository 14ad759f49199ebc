#include "client/cli/console/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tenon::cli {
namespace {

constexpr absl::string_view kUsagePayload = "tenon/usage";

bool progress_is_drawn = false;

void ClearProgress() {
  if (std::exchange(progress_is_drawn, false)) std::fputs("\r\x1b[K", stderr);
}

bool ContinuesCharacter(char byte) { return (byte & 0xc0) == 0x80; }

size_t CountCharacters(absl::string_view utf8) {
  return utf8.size() - std::ranges::count_if(utf8, ContinuesCharacter);
}

// The bytes of the first character, or 0 if it is a control character or not UTF-8.
size_t PrintableLength(absl::string_view text) {
  const size_t length = std::countl_one(static_cast<uint8_t>(text[0]));
  if (length == 0) return absl::ascii_iscntrl(text[0]) ? 0 : 1;
  const bool is_whole = length >= 2 && length <= 4 && length <= text.size() &&
                        std::ranges::all_of(text.substr(1, length - 1), ContinuesCharacter);
  return is_whole && text >= "\u00a0" ? length : 0;  // More controls lie just below U+00A0.
}

}  // namespace

std::string Printable(absl::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) absl::StrAppendFormat(&shown, "\\x%02x", static_cast<uint8_t>(text[0]));
    absl::StrAppend(&shown, text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

void Print(absl::string_view text) {
  ClearProgress();
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

void PrintNote(absl::string_view message) {
  ClearProgress();
  const char* prefix = "tenon: ";
  for (const absl::string_view line : absl::StrSplit(message, '\n')) {
    absl::FPrintF(stderr, "%s%s\n", std::exchange(prefix, "  "), Printable(line));
  }
}

absl::Status UsageError(absl::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsagePayload, absl::Cord());
  return status;
}

bool IsUsageError(const absl::Status& status) {
  return status.GetPayload(kUsagePayload).has_value();
}

std::string Counted(int64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string FormatBytes(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  auto size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  while (size >= 1024) {
    size /= 1024;
    ++unit;
  }
  return absl::StrFormat("%.1f %ciB", size, *unit);
}

std::string FormatNumber(double value) {
  if (value == 0 || !std::isfinite(value)) return absl::StrCat(value);
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(std::abs(value))));
  return absl::StrFormat("%.*f", std::clamp(decimals, 0, 6), value);
}

std::string Bar(double fraction, int width) {
  const auto filled = static_cast<int>(std::lround(std::clamp(fraction, 0.0, 1.0) * width));
  return std::string(filled, '#') + std::string(width - filled, ' ');
}

std::string FormatTable(const TableRows& rows, absl::string_view alignment,
                        absl::string_view indent) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], CountCharacters(Printable(row[i])));
    }
  }
  std::string table;
  for (const auto& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      const std::string padding(widths[i] - CountCharacters(cell), ' ');
      if (widths[i] > 0) line += (alignment[i] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    absl::StrAppend(&table, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return table;
}

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() { ClearProgress(); }

bool ProgressLine::due() const {
  constexpr std::chrono::milliseconds kInterval(100);
  return on_terminal_ &&
         (!progress_is_drawn || std::chrono::steady_clock::now() - shown_ >= kInterval);
}

void ProgressLine::Show(double fraction, absl::string_view text) {
  if (!due()) return;
  std::string line = absl::StrCat("[", Bar(fraction, 16), "] ", Printable(text));
  // A line that wrapped could not be redrawn.
  winsize window = {};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    size_t end = std::min<size_t>(line.size(), window.ws_col - 1);
    while (ContinuesCharacter(line[end])) --end;
    line.resize(end);
  }
  absl::FPrintF(stderr, "\r%s\x1b[K", line);
  progress_is_drawn = true;
  shown_ = std::chrono::steady_clock::now();
}

}  // namespace tenon::cli
