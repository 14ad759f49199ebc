#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "absl/strings/str_join.h"
#include "client/cli/bench/plan.h"
#include "client/cli/bench/tally.h"
#include "client/cli/console/console.h"
#include "client/cli/console/suggest.h"
#include "client/cli/files/expect.h"
#include "client/cli/files/npz.h"
#include "client/cli/files/quantize.h"
#include "client/cli/files/text.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/json.h"
#include "runtime/tensor/elements.h"

namespace tenon::cli {
namespace {

using enum DataType;
using std::chrono::nanoseconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// "[2,2] 1 2 3 4", or the error.
std::string Read(const std::string& text, const TensorInfo& declared,
                 const TextOptions& options = {}) {
  std::vector<std::string> notes;
  const absl::StatusOr<OwnedTensor> tensor = ReadText(text, declared, options, notes);
  if (!tensor.ok()) return std::string(tensor.status().message());
  return ShapeToString(tensor->shape()) + " " + absl::StrJoin(ToDoubles(*tensor), " ");
}

// Any bits, but no NaN, which text cannot keep apart.
OwnedTensor RandomTensor(DataType type, std::mt19937_64& random) {
  TensorShape shape(random() % 4);
  for (int64_t& size : shape) size = 1 + random() % 4;
  const OwnedTensor tensor = *OwnedTensor::Allocate({shape, type});
  const int span = type == kBool ? 2 : random() % 2 == 0 && SizeOf(type) == 1 ? 3 : 256;
  do {
    for (std::byte& byte : tensor.mutable_bytes()) byte = static_cast<std::byte>(random() % span);
  } while (std::ranges::any_of(ToDoubles(tensor), [](double value) { return std::isnan(value); }));
  return tensor;
}

TEST(Text, ReadsWhatPeopleAndTheirProgramsSave) {
  const std::string files[] = {
      "1.5 -2 3\n4 5 6.25",
      "1.5:-2,3\t4 5, 6.25\n",
      "1.5\n-2\n3\n4\n5\n6.25\n",
      "\uFEFF1.5,-2,3\r\n\r\n4,5,6.25\r\n",
      "1.5, -2, 3,\n4, 5, 6.25",
      "1.5,-2,3,\r4,5,6.25,\r,,,\r",
      "# a b c\n1.500000000000000000e+00 -2e0 +3\n  4   5  625E-2\n# the end\n",
      "Readings of 2024\n\nx 1,x 2,x 3\n1.5,-2,3\n4,5,6.25\n",
      "sep=;\na;b;c\n1,5;-2;3\n4;5;6,25\n",
      "1,5\t-2\t3\n4\t5\t6,25\n",
      "\"1,5\",\"-2\",3\n4,5,\"6,25\"\n",
      "1.5,\u22122,3\n4,5,6.25\n",
      ",0,1,2\n0,1.5,-2,3\n1,4,5,6.25\n",
      "\t0\t1\t2\n0\t1.5\t-2\t3\n1\t4\t5\t6.25\n",
      ",a,b,c\n2024-01-01 10:00,1.5,-2,3\nsecond,4,5,6.25\n",
      "id,a,b,c\n0,1.5,-2,3\n1,4,5,6.25\n",
      ",a,b,c\n,1.5,-2,3\n,4,5,6.25\n",
  };
  for (const std::string& file : files) {
    EXPECT_EQ(Read(file, {{2, 3}}), "[2,3] 1.5 -2 3 4 5 6.25") << file;
    EXPECT_EQ(Read(file, {{kDynamic, 3}}), "[2,3] 1.5 -2 3 4 5 6.25") << file;
  }
  EXPECT_EQ(Read(std::string("\xff\xfe"
                             "1\0 \0"
                             "2\0",
                             8),
                 {{2}}),
            "[2] 1 2");
  EXPECT_EQ(Read("1.234,5;2", {{2}}), "[2] 1234.5 2");
  EXPECT_EQ(Read("\"1,234.5\",2", {{2}}), "[2] 1234.5 2");
  EXPECT_EQ(Read("True,false", {{2}, kBool}), "[2] 1 0");
  EXPECT_EQ(Read("3.000000000000000000e+00", {{}, kInt64}), "[] 3");
}

TEST(Text, TheShapeSettlesWhatTheFileLeavesOpen) {
  EXPECT_EQ(Read("0,1\n5,6\n", {{2}}), "[2] 5 6");
  EXPECT_EQ(Read("0,1\n5,6\n", {{4}}), "[4] 0 1 5 6");
  EXPECT_EQ(Read("0\n1.5\n2.5\n", {{2}}), "[2] 1.5 2.5");
  EXPECT_EQ(Read("1,7\n2,8\n3,9\n", {{3}}), "[3] 7 8 9");
  EXPECT_EQ(Read("1,5\n2,05\n", {{2}}), "[2] 1.5 2.05");
  EXPECT_EQ(Read("7 8 9", {{kDynamic, kDynamic}}), "[1,3] 7 8 9");
  EXPECT_EQ(Read("7 8\n9 9", {{kDynamic, kDynamic, 2}}), "[1,2,2] 7 8 9 9");
}

TEST(Text, AsksWhereAFileIsAmbiguous) {
  const TensorInfo pairs = {{kDynamic, 2}};
  EXPECT_THAT(Read("\n0,1\n5,6\n", pairs), HasSubstr("line 2: this row could be column numbers"));
  EXPECT_EQ(Read("0,1\n5,6\n", pairs, {.skip_lines = 0}), "[2,2] 0 1 5 6");
  EXPECT_EQ(Read("0,1\n5,6\n", pairs, {.skip_lines = 1}), "[1,2] 5 6");
  EXPECT_THAT(Read("4,5\n6,5\n", {{2}}), HasSubstr("line 1: commas could be decimal marks"));
  EXPECT_EQ(Read("4,5\n6,5\n", {{2}}, {.decimal = ','}), "[2] 4.5 6.5");
  EXPECT_THAT(Read("1,234;5", {{2}}), HasSubstr("line 1: the comma in '1,234'"));
  EXPECT_EQ(Read("1,234;5", {{2}}, {.decimal = '.'}), "[2] 1234 5");
  EXPECT_THAT(Read("1 7 7\n2 8 8\n3 9 9", {{kDynamic, kDynamic}}), HasSubstr("could be an index"));
  EXPECT_THAT(Read("7\n8\n", {{kDynamic, kDynamic}}), HasSubstr("--shape"));
}

TEST(Text, SkipsNothingSilently) {
  EXPECT_EQ(Read("1,2\n3,,4", {{4}}), "line 2: value 2 is empty");
  EXPECT_EQ(Read("1\t\t2\n3\t4\t5", {{5}}), "line 1: value 2 is empty");
  EXPECT_EQ(Read("1,2,\n3,4,5", {{5}}), "line 1: value 3 is empty");
  EXPECT_EQ(Read("7,8\n,\n3,4", {{kDynamic, 2}}), "line 2: its values are empty");
  EXPECT_EQ(Read("1.O,2\n3,4", {{kDynamic, 2}}), "line 1: '1.O' is not a number");
  EXPECT_EQ(Read("#N/A\n1\n", {{kDynamic}}), "line 1: '#N/A' is not a number");
  EXPECT_EQ(Read("5 6\ntotal 11", {{2}}), "line 2: 'total' is not a number");
  EXPECT_EQ(Read("1.5;2,5", {{2}}), "line 1: '2,5' is not a number");
  EXPECT_EQ(Read("0 1 2", {{2}}),
            "the file has 3 values on 1 line, but float32 [2] takes 2 values");
  EXPECT_THAT(Read("5 6 7\n8\n", {{kDynamic, 2}}), HasSubstr("line 2 has 1 value"));
  EXPECT_THAT(Read("", {{kDynamic, kDynamic}}), HasSubstr("0 values"));
  EXPECT_EQ(Read("256", {{}, kUint8}), "line 1: '256' does not fit in uint8");
  EXPECT_EQ(Read("1.5", {{}, kInt32}), "line 1: '1.5' does not fit in int32");
  EXPECT_EQ(Read("1e39", {}), "line 1: '1e39' does not fit in float32");

  std::vector<std::string> notes;
  ASSERT_TRUE(ReadText("Title\n,a\n0,5\n", {{1}}, {}, notes).ok());
  EXPECT_THAT(notes, ElementsAre(HasSubstr("line 1"), HasSubstr("line 2"), HasSubstr("index")));
}

TEST(Text, AnyMixOfItsOwnCharactersIsReadOrRefused) {
  std::mt19937 random(1);
  const std::string alphabet = "0011223,,;; \t\n\n\n.:-\"#a";
  const TensorShape shapes[] = {{2}, {kDynamic}, {kDynamic, 2}, {kDynamic, kDynamic}, {0}};
  for (int round = 0; round < 20000; ++round) {
    std::string text(random() % 14, ' ');
    for (char& letter : text) letter = alphabet[random() % alphabet.size()];
    const TensorInfo declared = {shapes[random() % std::size(shapes)]};
    TextOptions options;
    if (random() % 4 == 0) options.skip_columns = random() % 3;
    std::vector<std::string> notes;
    const auto tensor = ReadText(text, declared, options, notes);
    ASSERT_TRUE(tensor.ok() ? ShapeFits(declared.shape, tensor->shape())
                            : absl::IsInvalidArgument(tensor.status()))
        << text;
  }
}

TEST(Files, EveryFormReadsBackBitForBit) {
  std::mt19937_64 random(2);
  for (int round = 0; round < 40; ++round) {
    for (const DataType type : kAllDataTypes) {
      const OwnedTensor tensor = RandomTensor(type, random);
      const NamedTensors named = {{"a/b:0", tensor}};
      std::vector<std::string> notes;
      const std::string text = WriteText(tensor, " ,\t"[round % 3]);
      std::vector<OwnedTensor> copies = {
          ReadText(text, tensor.info(), {}, notes).value(),
          TensorsFromJson(ResultToJson({.outputs = named})).value()[0].tensor};
      if (type != kBFloat16) copies.push_back(ReadNpz(WriteNpz(named).value()).value()[0].tensor);
      for (const OwnedTensor& copy : copies) {
        ASSERT_EQ(copy.info().ToString(), tensor.info().ToString());
        ASSERT_EQ(AsText(copy.buffer()), AsText(tensor.buffer())) << text;
      }
    }
  }
}

TEST(Files, ADamagedArchiveIsRefused) {
  const Buffer file = *WriteNpz({{"x", TensorOfDoubles(kFloat64, {64}, std::vector<double>(64))}});
  EXPECT_THAT(ReadNpz(file.Slice(0, 300)).status().ToString(), HasSubstr("not a whole .npz"));
  file.data()[300] = std::byte{1};
  EXPECT_THAT(ReadNpz(file).status().ToString(), HasSubstr("damaged"));
}

TEST(Quantize, UsesTheScaleOfEachIndexAndClamps) {
  const TensorInfo coded = {
      {2, 2}, kInt8, std::make_shared<Quantization>(Quantization{{0.5, 2}, {1, -1}, 1})};
  int64_t clamped = 0;
  const OwnedTensor codes =
      *Quantize(TensorOfDoubles(kFloat32, {2, 2}, {1.25, 6, 900, -4}), coded, clamped);
  EXPECT_THAT(ToIntegers(codes), ElementsAre(3, 2, 127, -3));
  EXPECT_EQ(clamped, 1);
  EXPECT_THAT(ToDoubles(*Dequantize(codes)), ElementsAre(1, 6, 63, -4));
}

TEST(Compare, NamesTheWorstElementThatIsOutOfTolerance) {
  const auto compare = [](const std::vector<double>& actual, const std::vector<double>& golden) {
    return Compare(TensorOfDoubles(kFloat32, {1, 2}, actual),
                   TensorOfDoubles(kFloat64, {1, 2}, golden), {});
  };
  EXPECT_TRUE(compare({NAN, INFINITY}, {NAN, INFINITY}).matches);
  EXPECT_FALSE(compare({0, NAN}, {0, 1}).matches);
  EXPECT_FALSE(compare({0, 1}, {0, INFINITY}).matches);
  EXPECT_THAT(compare({1e6, 1.5}, {1e6 + 9, 1}).text,
              AllOf(HasSubstr("1 of 2"), HasSubstr("[0,1]: expected 1, got 1.5")));
  EXPECT_FALSE(Compare(TensorOfIntegers(kInt64, {}, {INT64_MAX}),
                       TensorOfIntegers(kInt64, {}, {INT64_MAX - 1}), {})
                   .matches);
}

TEST(Histogram, PercentilesAreThoseOfTheSortedValues) {
  std::mt19937_64 random(3);
  for (const int count : {1, 7, 1000, 20000}) {
    std::vector<int64_t> values(count);
    Histogram halves[2];
    for (int64_t& value : values) {
      value = static_cast<int64_t>(random() >> (20 + random() % 44));
      halves[random() % 2].Add(nanoseconds(value));
    }
    halves[0].Merge(halves[1]);
    std::ranges::sort(values);
    for (const int per_mille : {1, 500, 900, 990, 999, 1000}) {
      const auto exact = static_cast<double>(values[(count * per_mille + 999) / 1000 - 1]);
      EXPECT_NEAR(halves[0].Percentile(per_mille / 10.0).count(), exact, exact / 256);
    }
    EXPECT_EQ(halves[0].max().count(), values.back());
    int64_t binned = 0;
    for (const LatencyBin& bin : Tally{halves[0]}.ToMeasurement(Seconds(1), {}).histogram)
      binned += bin.count;
    EXPECT_EQ(binned, count);
  }
}

TEST(Tally, ErrorsAreNeverThroughput) {
  Tally tally;
  tally.latency.Add(nanoseconds(1));
  tally.Fail(absl::UnavailableError("full"));
  const Figures figures = tally.ToFigures(Seconds(0.5));
  EXPECT_EQ(std::tuple(figures.requests, figures.errors, figures.throughput),
            std::tuple(2, 1, 2.0));
}

TEST(Plan, ReadsListsAndRanges) {
  EXPECT_THAT(*ParseSweep("1,4:6,10:30:10"), ElementsAre(1, 4, 5, 6, 10, 20, 30));
  for (const char* wrong : {"", "0", "nan", "1,,2", "5:1", "1:1000000", "1:2:3:4"}) {
    EXPECT_TRUE(IsUsageError(ParseSweep(wrong).status())) << wrong;
  }
  EXPECT_EQ(Slo::Parse("p99.9=1.5s")->limit_ms, 1500);
  EXPECT_FALSE(Slo::Parse("p99=20").ok());
}

TEST(Plan, TheSearchEndsJustUnderTheTrueLimit) {
  for (const double limit : {3.0, 70.0, 100.0, 999.0}) {
    RateSearch search(100, 1);
    double best = 0;
    while (const std::optional<double> rate = search.Next()) {
      search.Record(*rate, *rate <= limit);
      if (*rate <= limit) best = std::max(best, *rate);
    }
    EXPECT_GT(best, limit / 1.05);
  }
}

TEST(Plan, AnObjectiveIsMissedByErrorsOrABacklog) {
  const Slo slo = *Slo::Parse("p50=1s");
  Measurement run = {{.requests = 10}, {.rate = 10}, 1.0};
  EXPECT_TRUE(slo.IsMetBy(run, 1));
  EXPECT_FALSE(slo.IsMetBy(run, 0.8));
  run.errors = 1;
  EXPECT_FALSE(slo.IsMetBy(run, 1));
}

TEST(Reports, OthersTextStaysText) {
  Tally tally;
  tally.latency.Add(nanoseconds(1000));
  tally.Fail("INTERNAL", "<script>\x1b[2J");
  const BenchReport written = {.label = "=A1,\"<script>",
                               .runs = {tally.ToMeasurement(Seconds(1), {})}};
  const BenchReport read[] = {BenchReportFromJson(BenchReportToJson(written)).value()};
  EXPECT_EQ(BenchReportToJson(read[0]), BenchReportToJson(written));
  EXPECT_THAT(ReportsToHtml(read), AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_THAT(ReportsToCsv(read), HasSubstr("\n\"'=A1,\"\"<script>\","));
  EXPECT_THAT(FormatMeasurement(read[0].runs[0]), HasSubstr("\\x1b[2J"));
}

TEST(Console, OnlyWholePrintableCharactersReachTheTerminal) {
  EXPECT_EQ(Printable("na\u00efve \u732b\\'"), "na\u00efve \u732b\\'");
  EXPECT_EQ(Printable("\r\xc2\x9b\xe9!\xe7\x8c"), R"(\x0d\xc2\x9b\xe9!\xe7\x8c)");
}

TEST(Suggest, OffersANearNameOrElseTheList) {
  const std::vector<std::string> known = {"digits", "mobilenet_v2_int8"};
  EXPECT_THAT(UnknownName("model", "Digts", known).ToString(), HasSubstr("mean 'digits'?"));
  EXPECT_THAT(UnknownName("model", "mobilenet", known).ToString(), HasSubstr("mean 'mobilenet_v2"));
  EXPECT_THAT(UnknownName("model", "bert", known).ToString(), HasSubstr("are 'digits', 'mob"));
}

}  // namespace
}  // namespace tenon::cli
