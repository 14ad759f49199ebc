#include "client/cli/files/text_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/console/console.h"
#include "client/cli/files/numbers.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

using Cells = std::vector<absl::string_view>;

// A spreadsheet's "#N/A" is not one.
bool IsComment(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  return absl::ConsumePrefix(&line, "#") && (line.empty() || !absl::ascii_isupper(line.front()));
}

bool IsEmptyCell(absl::string_view cell) { return cell.empty(); }

// Cuts at `delimiters` outside quotes. Nothing between two of them is an empty cell.
Cells SplitCells(absl::string_view line, absl::string_view delimiters) {
  Cells cells;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    if (i < line.size() && line[i] == '"') quoted = !quoted;
    if (i < line.size() && (quoted || !absl::StrContains(delimiters, line[i]))) continue;
    cells.push_back(absl::StripAsciiWhitespace(line.substr(start, i - start)));
    start = i + 1;
  }
  return cells;
}

// One cell may hold several values, as in "1 2 3" or "1:2:3".
Cells SplitValues(const Cells& cells, bool spaces_split) {
  Cells values;
  for (const absl::string_view cell : cells) {
    for (const absl::string_view part : SplitCells(cell, spaces_split ? ":" : "")) {
      Cells words = SplitCells(part, spaces_split ? " \t" : "");
      if (words.size() > 1) std::erase_if(words, IsEmptyCell);
      for (absl::string_view word : words) {
        if (word.size() >= 2 && word.front() == '"' && word.back() == '"') {
          word = absl::StripAsciiWhitespace(word.substr(1, word.size() - 2));
        }
        values.push_back(word);
      }
    }
  }
  return values;
}

// A number, a mistyped one, or a mark that one is missing.
bool StandsForANumber(absl::string_view cell) {
  for (const char* missing : {"na", "n/a", "<na>", "null", "none", "?"}) {
    if (absl::EqualsIgnoreCase(cell, missing)) return true;
  }
  const size_t start = cell.find_first_not_of("+-.,([$'");
  return start == absl::string_view::npos || absl::ascii_isdigit(cell[start]) ||
         (cell.size() > 1 && cell.front() == '#') || ParseNumber(cell);
}

// A title or column names: words, perhaps with a year or column numbers after them.
bool IsHeading(Cells cells) {
  const bool has_corner = cells.size() > 1 && cells.front().empty();
  std::erase_if(cells, IsEmptyCell);
  if (has_corner && CountsUpFrom(0, cells)) return true;
  if (cells.empty() || StandsForANumber(cells.front())) return false;
  const auto numbers =
      std::ranges::count_if(cells, [](auto cell) { return ParseNumber(cell).has_value(); });
  return 2 * numbers <= cells.size() || CountsUpFrom(0, std::span(cells).subspan(1));
}

// Drops columns that are empty in every row, at either side.
void TrimEmptyColumns(TextTable& table) {
  size_t left = SIZE_MAX;
  size_t right = SIZE_MAX;
  for (const auto& [line, cells] : table.rows) {
    left = std::min<size_t>(left, std::ranges::find_if_not(cells, IsEmptyCell) - cells.begin());
    const size_t empty =
        std::find_if_not(cells.rbegin(), cells.rend(), IsEmptyCell) - cells.rbegin();
    // A list wrapped over several lines has no comma after its last value.
    const bool ends_list = right == 1 && empty == 0 && line == table.rows.back().line &&
                           cells.size() < table.rows.front().cells.size();
    if (!ends_list) right = std::min(right, empty);
  }
  if (table.rows.empty() || left + right == 0) return;
  for (auto& [line, cells] : table.rows) {
    for (size_t i = 0; i < right && cells.back().empty(); ++i) cells.pop_back();
    cells.erase(cells.begin(), cells.begin() + left);
  }
  table.notes.push_back(absl::StrCat("skipped ", Counted(left + right, "empty column")));
}

class TableSplitter {
 public:
  TableSplitter(absl::string_view text, bool commas_split, const TextOptions& options)
      : options_(options) {
    const absl::string_view sample = LastDataLine(text);
    spaces_split_ = !absl::StrContains(sample, ';');
    if (!spaces_split_) {
      delimiters_ = ";";
    } else if (commas_split && absl::StrContains(sample, ',')) {
      delimiters_ = ",";
    } else {
      delimiters_ = commas_split ? ",\t" : "\t";
    }
  }

  void AddLine(absl::string_view line) {
    ++line_;
    if (line_ <= options_.skip_lines.value_or(0) || absl::StripAsciiWhitespace(line).empty())
      return;
    if (IsComment(line)) return Skip("comment", line);
    Cells cells = SplitCells(line, delimiters_);
    const Cells values = SplitValues(cells, spaces_split_);
    if (std::ranges::all_of(values, IsEmptyCell)) {
      if (!table_.rows.empty() && !pending_gap_) pending_gap_ = line_;
      return Skip("empty row", line);
    }
    if (table_.rows.empty() && !options_.skip_lines && IsHeading(values)) {
      table_.had_header = true;
      corner_width_ = values.front().empty() || cells.front() == "Unnamed: 0" ? cells.size() : 0;
      return Skip("heading", line);
    }
    if (!table_.gap_line) table_.gap_line = pending_gap_;
    if (table_.rows.empty()) {
      table_.had_index = corner_width_ == cells.size() && !cells.front().empty();
    }
    const size_t skipped = options_.skip_columns.value_or(table_.had_index ? 1 : 0);
    // An index may hold spaces or colons, so it goes before its cell is cut any further.
    const bool whole_cells = cells.size() > skipped;
    if (!whole_cells) cells = values;
    cells.erase(cells.begin(), cells.begin() + std::min(skipped, cells.size()));
    if (whole_cells) cells = skipped == 0 ? values : SplitValues(cells, spaces_split_);
    table_.rows.push_back({line_, std::move(cells)});
  }

  absl::StatusOr<TextTable> Finish() && {
    if (skipped_ > kMostNotes) {
      table_.notes.push_back(absl::StrCat("skipped ", skipped_ - kMostNotes, " more such lines"));
    }
    if (table_.had_index && !options_.skip_columns) {
      table_.notes.emplace_back("skipped the index column");
    }
    for (const auto& [line, cells] : table_.rows) {
      if (std::ranges::all_of(cells, IsEmptyCell)) return Invalid("line ", line, " has no values");
    }
    TrimEmptyColumns(table_);
    return std::move(table_);
  }

 private:
  static constexpr int kMostNotes = 5;

  void Skip(absl::string_view what, absl::string_view line) {
    if (++skipped_ > kMostNotes) return;
    table_.notes.push_back(
        absl::StrCat("skipped the ", what, " on line ", line_, ", ", Quoted(line)));
  }

  const TextOptions& options_;
  absl::string_view delimiters_;
  bool spaces_split_ = true;
  int line_ = 0;
  int skipped_ = 0;
  size_t corner_width_ = 0;  // Of a header whose first cell is empty.
  std::optional<int> pending_gap_;
  TextTable table_;
};

}  // namespace

absl::string_view LastDataLine(absl::string_view text) {
  absl::string_view last;
  for (const absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (!IsComment(line)) last = line;
  }
  return last;
}

bool CountsUpFrom(int first, std::span<const absl::string_view> cells) {
  return !cells.empty() &&
         std::ranges::all_of(cells, [&](auto cell) { return cell == absl::StrCat(first++); });
}

absl::StatusOr<TextTable> SplitTable(absl::string_view text, bool commas_split,
                                     const TextOptions& options) {
  TableSplitter splitter(text, commas_split, options);
  for (const absl::string_view line : absl::StrSplit(text, '\n')) splitter.AddLine(line);
  return std::move(splitter).Finish();
}

}  // namespace tenon::cli
