// What the tool says, and where: results on standard output, everything else on standard error.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tenon::cli {

// Names, labels and messages come from files and servers. This spells out their control
// characters and any bytes that are not UTF-8, so that none can act on a terminal.
std::string Printable(absl::string_view text);

void Print(absl::string_view text);

// One message on standard error. It is made printable, but for its line breaks.
void PrintNote(absl::string_view message);

template <typename... Pieces>
void Note(const Pieces&... pieces) {
  PrintNote(absl::StrCat(pieces...));
}

// The command line itself is wrong, which has an exit status of its own.
absl::Status UsageError(absl::string_view message);
bool IsUsageError(const absl::Status& status);

// "1 file", "2 files"
std::string Counted(int64_t count, absl::string_view noun);
// "3.4 MiB"
std::string FormatBytes(size_t bytes);
// At least three significant digits and no exponent: "0.0512", "12.3", "4567".
std::string FormatNumber(double value);
// `fraction` of `width` cells, filled.
std::string Bar(double fraction, int width);

// Aligned columns. `alignment` has an 'l' or an 'r' for each; cells are made printable.
using TableRows = std::vector<std::vector<std::string>>;
std::string FormatTable(const TableRows& rows, absl::string_view alignment,
                        absl::string_view indent = "");

// A bar that is redrawn in place, only on a terminal. Print and Note clear it first.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Whether Show would be seen and is not too soon after the last.
  bool due() const;
  void Show(double fraction, absl::string_view text);

 private:
  const bool on_terminal_;
  std::chrono::steady_clock::time_point shown_;
};

}  // namespace tenon::cli
