// The HTML report. Charts are SVG drawn here, so the page needs no script.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/bench/report.h"
#include "client/cli/console/console.h"

namespace tenon::cli {
namespace {

constexpr char kPageStart[] = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tenon benchmark</title>
<style>
:root { color-scheme: light dark; --ink: #1c2430; --faint: #5c6675; --rule: #dde1e7; --page: #fff; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ee; --faint: #9aa4b2; --rule: #343b46; --page: #161a20; }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
       max-width: 900px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
h2 { margin: 2em 0 0; } h3 { margin-bottom: 0.3em; font-size: 1em; }
p { margin: 0.4em 0; } .faint { color: var(--faint); }
.warning { border-left: 3px solid #d55e00; padding-left: 0.7em; }
.key { margin-right: 1.5em; } .dot::before { content: "\25CF\A0"; color: var(--series); }
.wide { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25em 0.6em; text-align: right; white-space: nowrap; }
th { color: var(--faint); font-weight: 500; } .runs tr { border-bottom: 1px solid var(--rule); }
.runs :is(th, td):is(:first-child, :last-child) { text-align: left; } .best { font-weight: 600; }
.bins td { padding: 0 0.6em; } .bins td:last-child { width: 75%; }
.bins div { height: 1em; background: var(--series); }
svg { width: 100%; } svg text { fill: var(--faint); font-size: 13px; } svg line { stroke: var(--rule); }
polyline { fill: none; stroke: var(--series); stroke-width: 2; }
circle { fill: var(--series); stroke: var(--series); stroke-width: 2; }
.tail polyline { stroke-dasharray: 6 4; } .tail circle { fill: var(--page); }
</style>
<h1>Latency against throughput</h1>
)";

std::string Html(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Colours that stay apart for colour-blind readers, and on either background.
std::string SeriesStyle(size_t series) {
  constexpr std::array kColours = {"#1f83c7", "#d55e00", "#009e73",
                                   "#cc79a7", "#e69f00", "#8a72d6"};
  return absl::StrCat("style=\"--series: ", kColours[series % kColours.size()], "\"");
}

bool IsPlottable(const Measurement& run) {
  const auto is_sane = [](double value) { return value > 1e-9 && value < 1e12; };
  return is_sane(run.throughput) && is_sane(run.latency_ms[kP50]) && is_sane(run.latency_ms[kP99]);
}

// 1, 2, 5, 10, 20 and so on, from the last at or below `least` to the first at or above `most`.
std::vector<double> RoundNumbers(double least, double most) {
  std::vector<double> numbers;
  for (int exponent = static_cast<int>(std::floor(std::log10(least))) - 1;; ++exponent) {
    for (const double digit : {1, 2, 5}) {
      const double number = digit * std::pow(10, exponent);
      if (number <= least) numbers.clear();
      numbers.push_back(number);
      if (number >= most) return numbers;
    }
  }
}

// Throughput across, and latency upward on a logarithmic scale.
class Chart {
 public:
  explicit Chart(std::span<const BenchReport> reports) : reports_(reports) {
    double fastest = 0;
    double least_ms = INFINITY;
    double most_ms = 0;
    for (const BenchReport& report : reports) {
      for (const Measurement& run : report.runs) {
        if (!IsPlottable(run)) continue;
        fastest = std::max(fastest, run.throughput);
        least_ms = std::min(least_ms, run.latency_ms[kP50]);
        most_ms = std::max({most_ms, run.latency_ms[kP50], run.latency_ms[kP99]});
      }
    }
    if (fastest == 0) return;
    x_step_ = RoundNumbers(fastest / 8, fastest / 8).back();
    x_steps_ = static_cast<int>(fastest * 1.02 / x_step_) + 1;
    y_ticks_ = RoundNumbers(least_ms * 0.95, most_ms * 1.05);
  }

  std::string Draw() const {
    if (y_ticks_.empty()) return "<p>No request succeeded.</p>\n";
    std::string svg =
        "<svg viewBox=\"0 0 900 440\" role=\"img\" aria-label=\"Latency against throughput\">\n" +
        DrawAxes();
    for (size_t i = 0; i < reports_.size(); ++i) {
      svg += DrawSeries(i, kP99) + DrawSeries(i, kP50);
    }
    return svg + "</svg>\n";
  }

 private:
  static constexpr double kLeft = 70, kRight = 870, kTop = 15, kBottom = 390;

  double X(double throughput) const {
    return kLeft + (kRight - kLeft) * throughput / (x_step_ * x_steps_);
  }
  double Y(double ms) const {
    return kBottom - (kBottom - kTop) * std::log(ms / y_ticks_.front()) /
                         std::log(y_ticks_.back() / y_ticks_.front());
  }

  std::string DrawAxes() const {
    constexpr absl::string_view kTick =
        R"(<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f"/><text x="%.1f" y="%.1f" text-anchor="%s">%.10g</text>)";
    std::string svg;
    for (int i = 0; i <= x_steps_; ++i) {
      const double x = X(i * x_step_);
      absl::StrAppendFormat(&svg, kTick, x, kTop, x, kBottom, x, kBottom + 20, "middle",
                            i * x_step_);
    }
    for (const double ms : y_ticks_) {
      absl::StrAppendFormat(&svg, kTick, kLeft, Y(ms), kRight, Y(ms), kLeft - 8, Y(ms) + 4, "end",
                            ms);
    }
    return svg + R"svg(<text x="470" y="434" text-anchor="middle">good answers a second</text>
<text transform="translate(14 200) rotate(-90)" text-anchor="middle">latency in ms</text>
)svg";
  }

  std::string DrawSeries(size_t series, size_t statistic) const {
    std::vector<Measurement> runs = reports_[series].runs;
    std::erase_if(runs, std::not_fn(IsPlottable));
    std::ranges::sort(runs, std::less(),
                      [](auto& run) { return run.load.rate + run.load.concurrency; });
    std::string points;
    std::string marks;
    for (const Measurement& run : runs) {
      const double ms = run.latency_ms[statistic];
      absl::StrAppendFormat(&points, "%.1f,%.1f ", X(run.throughput), Y(ms));
      absl::StrAppendFormat(&marks,
                            "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\"><title>%s, %s: %s a second, "
                            "%s %s ms</title></circle>\n",
                            X(run.throughput), Y(ms), Html(reports_[series].label),
                            run.load.ToString(), FormatNumber(run.throughput),
                            kLatencyNames[statistic], FormatNumber(ms));
    }
    return absl::StrFormat("<g class=\"%s\" %s><polyline points=\"%s\"/>\n%s</g>\n",
                           statistic == kP50 ? "median" : "tail", SeriesStyle(series), points,
                           marks);
  }

  std::span<const BenchReport> reports_;
  double x_step_ = 1;
  int x_steps_ = 1;
  std::vector<double> y_ticks_;
};

std::string HtmlRow(const std::vector<std::string>& cells, absl::string_view tag,
                    bool is_best = false) {
  std::string row = is_best ? "<tr class=\"best\">" : "<tr>";
  for (const std::string& cell : cells)
    absl::StrAppend(&row, "<", tag, ">", Html(cell), "</", tag, ">");
  return row + "</tr>\n";
}

std::string HtmlRuns(const BenchReport& report) {
  std::vector<std::string> titles = SweepTitles();
  titles.insert(titles.end() - 1, {"queue ms", "compute ms"});
  std::string table = HtmlRow(titles, "th");
  std::string remarks;
  for (const Measurement& run : report.runs) {
    std::vector<std::string> cells = SweepCells(run);
    cells.insert(cells.end() - 1, {run.server ? FormatNumber(run.server->queue_ms) : "-",
                                   run.server ? FormatNumber(run.server->compute_ms) : "-"});
    table += HtmlRow(cells, "td", report.runs.size() > 1 && &run == &report.best());
    std::vector<std::string> warnings = run.warnings;
    for (const auto& [status, entry] : run.failures) {
      warnings.push_back(absl::StrCat(entry.count, " ", status, ": ", entry.first_message));
    }
    for (const std::string& warning : warnings) {
      absl::StrAppend(&remarks, "<p class=\"warning\">At ", run.load.ToString(), ", ",
                      Html(warning), "</p>\n");
    }
  }
  return absl::StrCat("<div class=\"wide\"><table class=\"runs\">\n", table, "</table></div>\n",
                      remarks);
}

std::string HtmlHistogram(const Measurement& run) {
  int64_t tallest = 0;
  for (const LatencyBin& bin : run.histogram) tallest = std::max(tallest, bin.count);
  if (tallest == 0) return "";
  std::string html =
      absl::StrCat("<h3>Latency at ", run.load.ToString(), "</h3>\n<table class=\"bins\">\n");
  for (const auto& [up_to_ms, count] : run.histogram) {
    absl::StrAppendFormat(
        &html,
        "<tr><td>&le; %s ms</td><td>%d</td><td><div style=\"width: %.1f%%\"></div></td></tr>\n",
        FormatNumber(up_to_ms), count, 100.0 * count / tallest);
  }
  return html + "</table>\n";
}

}  // namespace

std::string ReportsToHtml(std::span<const BenchReport> reports) {
  std::string page = absl::StrCat(kPageStart, "<p>");
  for (size_t i = 0; i < reports.size(); ++i) {
    absl::StrAppend(&page, "<span class=\"key dot\" ", SeriesStyle(i), ">", Html(reports[i].label),
                    "</span> ");
  }
  absl::StrAppend(&page, "<span class=\"faint\">solid: p50; dashed: p99</span></p>\n",
                  Chart(reports).Draw());
  for (size_t i = 0; i < reports.size(); ++i) {
    const BenchReport& report = reports[i];
    absl::StrAppend(&page, "<section ", SeriesStyle(i), ">\n<h2 class=\"dot\">", Html(report.label),
                    "</h2>\n<p class=\"faint\">", Html(report.setting),
                    report.slo.empty() ? "" : "; objective " + Html(report.slo), "</p>\n",
                    HtmlRuns(report), HtmlHistogram(report.best()), "</section>\n");
  }
  return page + "</html>\n";
}

}  // namespace tenon::cli
