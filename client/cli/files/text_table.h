// A text file cut into rows of cells, without what is plainly not data: comments, titles, column
// names, the index under pandas' empty corner, and rows and columns that are empty throughout.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/files/options.h"

namespace tenon::cli {

struct TextRow {
  int line = 0;
  std::vector<absl::string_view> cells;
};

struct TextTable {
  std::vector<TextRow> rows;
  bool had_header = false;
  bool had_index = false;
  // The first line of empty cells between rows of data, which may be padding or missing values.
  std::optional<int> gap_line;
  // All that was left out, for the user to see.
  std::vector<std::string> notes;
};

// The cells view `text`. Unless `commas_split`, a comma stays inside its number.
absl::StatusOr<TextTable> SplitTable(absl::string_view text, bool commas_split,
                                     const TextOptions& options);

// The last line that holds data, which shows how the file is separated.
absl::string_view LastDataLine(absl::string_view text);

// Whether the cells are first, first + 1, ... written as whole numbers.
bool CountsUpFrom(int first, std::span<const absl::string_view> cells);

}  // namespace tenon::cli
