#include "client/cli/files/text.h"

#include <algorithm>
#include <deque>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/cli/console/console.h"
#include "client/cli/files/numbers.h"
#include "client/cli/files/shapes.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/files/text_table.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

// One way to read a table.
struct Reading {
  const TextTable* table = nullptr;
  bool decimal_commas = false;  // Where they could also have been separators.
  bool skips_header = false;
  bool skips_index = false;
  // If not, it is never chosen, only suggested when nothing else fits.
  bool has_grounds = true;

  std::span<const TextRow> rows() const { return std::span(table->rows).subspan(skips_header); }
  std::span<const absl::string_view> cells(const TextRow& row) const {
    return std::span(row.cells).subspan(skips_index);
  }
  int64_t count() const {
    int64_t sum = 0;
    for (const TextRow& row : rows()) sum += cells(row).size();
    return sum;
  }
  // The first row that is not as long as those before it.
  const TextRow* uneven_row() const {
    const auto found = std::ranges::find_if(
        rows(), [&](const TextRow& row) { return row.cells.size() != rows()[0].cells.size(); });
    return found == rows().end() ? nullptr : &*found;
  }
  std::optional<TensorShape> ShapeIn(const TensorInfo& declared) const {
    const bool even = !rows().empty() && uneven_row() == nullptr;
    return ShapeForValues(declared.shape, count(), even ? cells(rows()[0]).size() : 0);
  }
  template <typename Predicate>
  bool AnyCell(const Predicate& holds) const {
    return std::ranges::any_of(
        rows(), [&](const TextRow& row) { return std::ranges::any_of(cells(row), holds); });
  }
};

bool IsDigits(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Whether `whole` is digits in threes: "1,234,567".
bool IsGrouped(absl::string_view whole, char mark) {
  absl::ConsumePrefix(&whole, "-");
  const std::vector<absl::string_view> groups = absl::StrSplit(whole, mark);
  return groups.size() > 1 && std::ranges::all_of(groups, IsDigits) && groups[0].size() <= 3 &&
         groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(), [](auto each) { return each.size() == 3; });
}

// The cell as C writes numbers. If its marks make no sense, the result is no number.
std::string Respell(absl::string_view cell, char decimal) {
  const size_t point = std::min(cell.find(decimal), cell.size());
  std::string number(cell.substr(0, point));
  for (const char mark : {decimal == '.' ? ',' : '.', ' ', '\''}) {
    if (absl::StrContains(number, mark) && IsGrouped(number, mark)) std::erase(number, mark);
  }
  if (absl::StrContains(number, '.')) return "";
  if (point < cell.size()) absl::StrAppend(&number, ".", cell.substr(point + 1));
  return number;
}

// Decided by the first number that can be read in only one way.
absl::StatusOr<char> FindDecimalMark(const Reading& reading) {
  absl::Status doubt;
  for (const TextRow& row : reading.rows()) {
    for (const absl::string_view cell : reading.cells(row)) {
      if (cell.find_first_of(".,") == absl::string_view::npos) continue;
      const bool with_point = ParseNumber(Respell(cell, '.')).has_value();
      const bool with_comma = ParseNumber(Respell(cell, ',')).has_value();
      if (with_point != with_comma) return with_point ? '.' : ',';
      if (with_comma && doubt.ok() && absl::StrContains(cell, ',')) {
        doubt =
            Invalid("line ", row.line, ": the comma in ", Quoted(cell),
                    " could mark decimals or thousands; say which with --decimal , or --decimal .");
      }
    }
  }
  TENON_RETURN_IF_ERROR(doubt);
  return '.';
}

absl::Status ParseCells(const Reading& reading, const TextOptions& options, const Tensor& tensor) {
  TENON_ASSIGN_OR_RETURN(const char decimal,
                         options.decimal ? *options.decimal : FindDecimalMark(reading));
  int64_t index = 0;
  for (const TextRow& row : reading.rows()) {
    int column = 0;
    for (const absl::string_view cell : reading.cells(row)) {
      ++column;
      if (cell.empty()) return Invalid("line ", row.line, ": value ", column, " is empty");
      const std::string number = Respell(cell, decimal);
      const absl::Status parsed = ParseNumber(number) ? ParseElement(number, tensor, index++)
                                                      : Invalid(Quoted(cell), " is not a number");
      TENON_RETURN_IF_ERROR(Within(parsed, "line ", row.line));
    }
  }
  return absl::OkStatus();
}

// Adds `plain`, and the readings of its table without a numbered header or index.
void AddReadings(const Reading& plain, const TextOptions& options, std::vector<Reading>& readings) {
  const TextTable& table = *plain.table;
  std::vector<Reading> bodies = {plain};
  if (!options.skip_lines && table.rows.size() > 1 && CountsUpFrom(0, table.rows[0].cells)) {
    Reading body = plain;
    body.skips_header = true;
    const auto is_whole = [](auto cell) { return IsDigits(absl::StripPrefix(cell, "-")); };
    // A lone 0 above other whole numbers is data. Above decimals it may be either.
    if (table.rows[0].cells.size() == 1 && body.AnyCell(is_whole)) body.has_grounds = false;
    bodies.push_back(body);
  }
  for (Reading body : bodies) {
    readings.push_back(body);
    if (options.skip_columns || table.had_index) continue;
    std::vector<absl::string_view> firsts;
    for (const TextRow& row : body.rows())
      firsts.push_back(row.cells.size() > 1 ? row.cells[0] : "");
    if (!CountsUpFrom(0, firsts) && !CountsUpFrom(1, firsts)) continue;
    if (firsts.size() == 1 && !table.had_header) continue;
    body.skips_index = true;
    if (firsts.size() < 3 && !table.had_header) body.has_grounds = false;
    readings.push_back(body);
  }
}

// What sets `reading` apart from `other`, with the flags that choose each.
std::string DescribeDifference(const Reading& reading, const Reading& other) {
  const std::string line = absl::StrCat("line ", reading.table->rows[0].line, ": ");
  if (reading.decimal_commas != other.decimal_commas) {
    return line + "commas could be decimal marks (--decimal ,) or separators (--decimal .)";
  }
  if (reading.skips_header != other.skips_header) {
    const int number = reading.table->rows[0].line;
    return absl::StrCat(line, "this row could be column numbers (--skip-lines ", number,
                        ") or data (--skip-lines ", number - 1, ")");
  }
  return line + "the first column could be an index (--skip-columns 1) or data (--skip-columns 0)";
}

// Why no reading fits. A cell that is no number says more than the count does.
absl::Status ExplainMisfit(const std::vector<Reading>& readings, const TensorInfo& declared,
                           const TextOptions& options) {
  const Reading& plain = *std::ranges::find_if(readings, &Reading::has_grounds);
  TENON_ASSIGN_OR_RETURN(const OwnedTensor values,
                         OwnedTensor::Allocate({{plain.count()}, DataType::kFloat64}));
  TENON_RETURN_IF_ERROR(ParseCells(plain, options, values));
  std::string message =
      absl::StrCat("the file has ", Counted(plain.count(), "value"), " on ",
                   Counted(plain.rows().size(), "line"), ", but ", DescribeValuesWanted(declared));
  if (plain.count() == 0) return Invalid(message);
  const auto fits = [&](const Reading& each) { return each.ShapeIn(declared).has_value(); };
  if (const auto near = std::ranges::find_if(readings, fits); near != readings.end()) {
    absl::StrAppend(&message, "\n", DescribeDifference(*near, plain));
  } else if (const TextRow* row = plain.uneven_row()) {
    absl::StrAppend(&message, "\nline ", row->line, " has ",
                    Counted(plain.cells(*row).size(), "value"), ", and those before it ",
                    plain.cells(plain.rows()[0]).size());
  }
  return Invalid(message);
}

// The readings of `text`, the plainest first. They point into `tables`.
absl::StatusOr<std::vector<Reading>> ListReadings(absl::string_view text,
                                                  const TextOptions& options,
                                                  std::deque<TextTable>& tables) {
  std::vector<Reading> readings;
  TENON_ASSIGN_OR_RETURN(tables.emplace_back(), SplitTable(text, options.decimal != ',', options));
  const Reading plain = {&tables.back()};
  AddReadings(plain, options, readings);
  if (options.decimal || !absl::StrContains(text, ',') ||
      absl::StrContains(LastDataLine(text), ';')) {
    return readings;
  }
  absl::StatusOr<TextTable> unsplit = SplitTable(text, false, options);
  if (!unsplit.ok() || unsplit->rows.empty() || plain.rows().empty()) return readings;
  Reading commas = {.table = &tables.emplace_back(*std::move(unsplit)), .decimal_commas = true};
  const auto is_other = [](absl::string_view cell) {
    return absl::StartsWith(cell, ",") || absl::EndsWith(cell, ",") ||
           !ParseNumber(Respell(cell, ','));
  };
  if (commas.count() == plain.count() || commas.AnyCell(is_other)) return readings;
  // "1,5" on each line is as likely two columns. With tabs or spaces between numbers it is not, nor
  // with a "1,05", since no whole number is written as 05.
  const auto has_padded_fraction = [](absl::string_view cell) {
    const size_t at = cell.find(",0");
    return at != absl::string_view::npos && IsDigits(cell.substr(at + 2, 1));
  };
  const bool has_columns = commas.count() > commas.rows().size() && commas.uneven_row() == nullptr;
  commas.has_grounds = has_columns || commas.AnyCell(has_padded_fraction);
  AddReadings(commas, options, readings);
  return readings;
}

}  // namespace

absl::StatusOr<OwnedTensor> ReadText(absl::string_view file, const TensorInfo& declared,
                                     const TextOptions& options, std::vector<std::string>& notes) {
  TENON_ASSIGN_OR_RETURN(std::string text, DecodeText(file));
  absl::StrReplaceAll({{"\u2212", "-"}, {"\u00a0", " "}, {"\u202f", " "}}, &text);
  std::deque<TextTable> tables;
  TENON_ASSIGN_OR_RETURN(const std::vector<Reading> readings, ListReadings(text, options, tables));

  std::vector<Reading> fitting;
  std::ranges::copy_if(readings, std::back_inserter(fitting), [&](const Reading& each) {
    return each.has_grounds && each.ShapeIn(declared) &&
           (each.count() > 0 || !declared.is_dynamic());
  });
  if (fitting.size() > 1) return Invalid(DescribeDifference(fitting[0], fitting[1]));
  const Reading& reading = fitting.empty() ? readings[0] : fitting[0];
  notes = reading.table->notes;
  if (fitting.empty()) return ExplainMisfit(readings, declared, options);
  if (reading.table->gap_line && declared.is_dynamic()) {
    return Invalid("line ", *reading.table->gap_line, ": its values are empty");
  }
  if (reading.decimal_commas) notes.emplace_back("took commas as decimal marks");
  if (reading.skips_header) {
    notes.push_back(
        absl::StrCat("skipped the column numbers on line ", reading.table->rows[0].line));
  }
  if (reading.skips_index) notes.emplace_back("skipped the index column");

  TENON_ASSIGN_OR_RETURN(
      OwnedTensor tensor,
      OwnedTensor::Allocate({*reading.ShapeIn(declared), declared.type, declared.quantization}));
  TENON_RETURN_IF_ERROR(ParseCells(reading, options, tensor));
  return tensor;
}

std::string WriteText(const ConstTensor& tensor, char separator) {
  const int64_t columns = tensor.rank() > 1 ? tensor.shape().back() : 1;
  std::string text;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    text += FormatElement(tensor, i);
    text += (i + 1) % columns == 0 ? '\n' : separator;
  }
  return text;
}

}  // namespace tenon::cli
