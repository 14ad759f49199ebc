#include "client/cli/result.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "client/cli/console/console.h"
#include "client/cli/files/numbers.h"
#include "runtime/tensor/elements.h"

namespace tenon::cli {
namespace {

std::string ShortElement(const ConstTensor& tensor, int64_t index) {
  const std::string exact = FormatElement(tensor, index);
  return IsFloat(tensor.type()) ? absl::StrFormat("%.6g", *ParseNumber(exact)) : exact;
}

std::string FormatValues(const ConstTensor& tensor) {
  constexpr int64_t kShown = 10;
  const std::vector<double> values = ToDoubles(tensor);
  std::string text;
  for (int64_t i = 0; i < std::min(kShown, tensor.num_elements()); ++i) {
    absl::StrAppend(&text, i == 0 ? "  values  " : " ", ShortElement(tensor, i));
  }
  if (values.empty()) return text;
  text += values.size() > kShown ? " ...\n" : "\n";
  if (values.size() == 1) return text;

  int64_t least = -1;
  int64_t most = -1;
  int64_t nans = 0;
  for (int64_t i = 0; i < values.size(); ++i) {
    nans += std::isnan(values[i]) ? 1 : 0;
    if (least < 0 || std::isnan(values[least]) || values[i] < values[least]) least = i;
    if (most < 0 || std::isnan(values[most]) || values[i] > values[most]) most = i;
  }
  return absl::StrCat(text, "  range   ", ShortElement(tensor, least), " to ",
                      ShortElement(tensor, most),
                      nans > 0 ? absl::StrCat(", and ", nans, " NaN") : "", "\n");
}

std::string FormatRanking(const ConstTensor& scores, const Ranking& ranking) {
  TableRows rows;
  for (size_t row = 0; row < ranking.size(); ++row) {
    for (const RankedClass& ranked : ranking[row]) {
      const bool opens_row = ranking.size() > 1 && &ranked == ranking[row].data();
      rows.push_back({opens_row ? absl::StrCat("row ", row) : "",
                      ShortElement(scores, ranked.element), absl::StrCat("class ", ranked.index),
                      ranked.label});
    }
  }
  return FormatTable(rows, "lrll", "  ");
}

std::string FormatProfile(const std::vector<OperatorProfile>& profile) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  Milliseconds total{0};
  std::map<std::pair<std::string, std::string>, std::pair<int, OperatorProfile>> by_kernel;
  for (const OperatorProfile& step : profile) {
    total += step.time;
    auto& [count, sum] = by_kernel[{step.op, step.kernel}];
    ++count;
    sum.time += step.time;
    sum.multiply_adds += step.multiply_adds;
  }
  const auto row = [&](const OperatorProfile& step, std::initializer_list<std::string> names) {
    const Milliseconds time = step.time;
    const bool has_rate = step.multiply_adds > 0 && step.time.count() > 0;
    std::vector<std::string> cells = {
        absl::StrFormat("%.3f", time.count()),
        absl::StrFormat("%.1f%%", total.count() > 0 ? 100 * time / total : 0),
        has_rate ? FormatNumber(step.multiply_adds / (time.count() * 1e6)) : ""};
    cells.insert(cells.end(), names);
    return cells;
  };
  TableRows steps = {{"ms", "share", "GMAC/s", "operator", "kernel", "output", "node"}};
  for (const OperatorProfile& step : profile) {
    steps.push_back(row(step, {step.op, step.kernel, step.output, step.node}));
  }
  TableRows sums = {{"ms", "share", "GMAC/s", "operator", "kernel", "count"}};
  std::multimap<std::chrono::nanoseconds, std::vector<std::string>, std::greater<>> by_time;
  for (const auto& [names, entry] : by_kernel) {
    by_time.emplace(entry.second.time,
                    row(entry.second, {names.first, names.second, absl::StrCat(entry.first)}));
  }
  for (const auto& [time, cells] : by_time) sums.push_back(cells);
  return absl::StrFormat("\n%s\n%s\n%.3f ms in %s\n", FormatTable(steps, "rrrllll"),
                         FormatTable(sums, "rrrllr"), total.count(),
                         Counted(profile.size(), "operator"));
}

}  // namespace

int64_t CountClasses(const ConstTensor& scores) {
  return NumElements(std::span(scores.shape()).subspan(scores.rank() > 1 ? 1 : 0));
}

Ranking RankClasses(const ConstTensor& scores, int64_t count, std::span<const std::string> labels) {
  std::vector<double> values = ToDoubles(scores);
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, -INFINITY);
  const int64_t classes = CountClasses(scores);
  count = std::min(count, classes);
  Ranking ranking;
  for (int64_t start = 0; start < scores.num_elements(); start += classes) {
    std::vector<int64_t> order(classes);
    std::iota(order.begin(), order.end(), start);
    std::ranges::partial_sort(order, order.begin() + count, std::less(),
                              [&](int64_t i) { return std::pair(-values[i], i); });
    std::vector<RankedClass>& best = ranking.emplace_back();
    for (const int64_t element : std::span(order).first(count)) {
      best.push_back({element - start, element, labels.empty() ? "" : labels[element - start]});
    }
  }
  return ranking;
}

std::string FormatResult(const Result& result) {
  std::string text;
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    const auto& [name, tensor] = result.outputs[i];
    absl::StrAppend(
        &text, result.input.empty() ? "" : Printable(result.input) + ": ", Printable(name), "  ",
        tensor.info().ToString(), "\n",
        result.rankings.empty() ? FormatValues(tensor) : FormatRanking(tensor, result.rankings[i]));
    if (!result.comparisons.empty() && result.comparisons[i]) {
      absl::StrAppend(&text, "  expect  ", result.comparisons[i]->text, "\n");
    }
  }
  return result.profile.empty() ? text : text + FormatProfile(result.profile);
}

}  // namespace tenon::cli
