#include "runtime/tensor/tensor.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "runtime/base/file.h"
#include "runtime/tensor/binding.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/elements.h"
#include "runtime/tensor/npy.h"

namespace tenon {
namespace {

using enum DataType;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  EXPECT_TRUE(absl::IsInvalidArgument(result.status())) << result.status();
  return std::string(result.status().message());
}

Buffer BufferOf(const std::string& text) { return *Buffer::CopyOf(std::as_bytes(std::span(text))); }

std::string Npy(const std::string& header, const std::string& data = "", char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return std::string("\x93NUMPY") + version + '\0' + length + header + data;
}

std::string Header(const std::string& type, const std::string& shape, bool fortran = false) {
  return "{'descr': " + type + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }\n";
}

std::string Saved(const OwnedTensor& tensor) {
  const NpyFile file = WriteNpy(tensor).value();
  return file.header + std::string(file.data.as<char>(), file.data.size());
}

TEST(DataType, NamesReadBack) {
  for (const DataType type : kAllDataTypes) EXPECT_EQ(ParseDataType(DataTypeName(type)), type);
  EXPECT_EQ(ParseDataType("float"), std::nullopt);
}

TEST(ByteSize, CountsScalarsAndEmptyTensorsAndRefusesOverflow) {
  EXPECT_EQ(*ByteSize(kFloat64, {}), 8);
  EXPECT_EQ(*ByteSize(kInt16, TensorShape{3, 0, 2}), 0);
  EXPECT_THAT(ErrorOf(ByteSize(kInt8, TensorShape{2, -1})), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf(ByteSize(kInt8, TensorShape{0, 1LL << 32, 1LL << 32})), HasSubstr("large"));
  EXPECT_THAT(ErrorOf(ByteSize(kInt8, TensorShape(kMaxRank + 1, 1))), HasSubstr("limit"));
}

TEST(Float16, EveryNumberSurvivesWidening) {
  const auto check = []<typename T>(T half) {
    for (int bits = 0; bits <= 0xffff; ++bits) {
      half.bits = bits;
      const auto wide = static_cast<double>(half);
      if (!std::isnan(wide) && T(wide).bits != bits) FAIL() << bits;
    }
  };
  check(Float16());
  check(BFloat16());
}

TEST(Float16, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(static_cast<double>(Float16(2049)), 2048);
  EXPECT_EQ(static_cast<double>(Float16(2051)), 2052);
  EXPECT_EQ(static_cast<double>(Float16(65519)), 65504);
  EXPECT_EQ(static_cast<double>(Float16(65520)), INFINITY);
  EXPECT_EQ(static_cast<double>(BFloat16(257)), 256);
}

TEST(Tensor, NeedsMemoryOfItsSizeAndAlignment) {
  const Buffer memory = *Buffer::Allocate(9);
  EXPECT_TRUE(Tensor::Create({{2}}, memory.bytes().first(8)).ok());
  EXPECT_THAT(ErrorOf(Tensor::Create({{2}}, memory.bytes())), HasSubstr("8 bytes, but got 9"));
  EXPECT_THAT(ErrorOf(Tensor::Create({{2}}, memory.bytes().last(8))), HasSubstr("aligned"));
}

TEST(Binding, IsFoundByNameBeforeAliasAndChecksWhatIsBound) {
  const std::vector<BindingInfo> bindings = {{.name = "a", .info = {{kDynamic, 2}}, .alias = "b"},
                                             {.name = "b", .id = 1, .alias = "c"}};
  EXPECT_EQ(FindBinding(bindings, "b")->id, 1);
  EXPECT_EQ(FindBinding(bindings, "c")->id, 1);
  EXPECT_EQ(FindBinding(bindings, ""), nullptr);

  const OwnedTensor pair = TensorOfDoubles(kFloat32, {1, 2}, {1, 2});
  const OwnedTensor scalar = TensorOfDoubles(kFloat32, {}, {1});
  EXPECT_TRUE(MakeInputTensors(bindings, std::vector<ConstTensor>{pair, scalar}).ok());
  EXPECT_EQ(ErrorOf(MakeInputTensors(bindings, std::vector<ConstTensor>{scalar, scalar})),
            "'a' expects float32 [?,2], but got float32 []");
}

TEST(Npy, WritesWhatNumpyWrites) {
  const std::string file = Saved(TensorOfIntegers(kUint8, {2}, {65, 66}));
  EXPECT_EQ(file.size(), 130);
  EXPECT_EQ(file, Npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }" +
                          std::string(60, ' ') + "\n",
                      "AB"));
}

TEST(Npy, EveryTypeAndRankReadsBackWithoutACopy) {
  for (const DataType type : kAllDataTypes) {
    for (const TensorShape& shape : {TensorShape{}, {0}, {3}, {2, 0, 1}, TensorShape(32, 1)}) {
      const std::vector<double> ones(NumElements(shape), 1);
      const Buffer file = BufferOf(Saved(TensorOfDoubles(type, shape, ones)));
      const OwnedTensor read = ReadNpy(file).value();
      EXPECT_EQ(read.type(), type == kBFloat16 ? kFloat32 : type);
      EXPECT_EQ(read.shape(), shape);
      EXPECT_EQ(ToDoubles(read), ones);
      EXPECT_EQ(read.bytes().data() + read.bytes().size(), file.data() + file.size());
    }
  }
}

TEST(Npy, ReadsEachVersionInBigEndianFortranOrder) {
  const std::string data("\0\1\0\4\0\2\0\5\0\3\1\0", 12);
  for (const char version : {1, 2, 3}) {
    const auto read = ReadNpy(BufferOf(Npy(Header("'>i2'", "(2, 1, 3)", true), data, version)));
    EXPECT_THAT(ToIntegers(read.value()), ElementsAre(1, 2, 3, 4, 5, 256));
  }
}

TEST(Npy, ReadsPython2HeadersAndDataAtAnyOffset) {
  for (const std::string padding : {"", " "}) {
    const std::string header = R"({u'shape':(1L,),"descr":u'<u2','fortran_order':False})" + padding;
    EXPECT_THAT(ToIntegers(ReadNpy(BufferOf(Npy(header, "\1\1"))).value()), ElementsAre(257));
  }
}

TEST(Npy, NamesTheCauseOfARefusal) {
  const std::pair<std::string, const char*> cases[] = {
      {"1 2 3", "not a .npy file"},
      {Npy(Header("'|u1'", "()"), "x", 4), "version 4"},
      {Npy(Header("'|u1'", "()")).substr(0, 20), "ends inside its header"},
      {Npy(Header("'|O'", "(1,)")), "object array"},
      {Npy(Header("[('a', '<f4')]", "(1,)")), "structured array"},
      {Npy(Header("'<U3'", "(1,)")), "strings"},
      {Npy(Header("'<c8'", "(1,)")), "complex"},
      {Npy(Header("'<f16'", "(1,)")), "'f16'"},
      {Npy(Header("'|u1'", "(-1,)")), "not a size"},
      {Npy(Header("'|u1'", "(99999999999999999999,)")), "not a size"},
      {Npy(Header("'|u1'", "(4294967296, 4294967296)")), "too large"},
      {Npy(Header("'|u1'", "(3,)"), "ab"), "3 bytes, but got 2"},
      {Npy(Header("'|u1'", "(1,)"), "ab"), "1 bytes, but got 2"},
      {Npy("{'descr': '|u1', 'shape': ()}"), "'fortran_order' is missing"},
      {Npy("{'shape': (), 'shape': ()}"), "repeated"},
  };
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(ErrorOf(ReadNpy(BufferOf(file))), HasSubstr(cause));
  }
}

TEST(Npy, ADamagedHeaderIsRefusedOrDescribesItsData) {
  std::mt19937 random(1);
  const std::string good = Npy(Header("'>i2'", "(2, 3)", true), std::string(12, 'x'));
  for (int round = 0; round < 20000; ++round) {
    std::string file = good;
    file[random() % file.size()] = random() % 2 == 0 ? good[random() % good.size()] : random();
    if (random() % 4 == 0) file.resize(random() % file.size());
    const auto read = ReadNpy(BufferOf(file));
    ASSERT_TRUE(read.ok() ? read->bytes().size() <= 12 : absl::IsInvalidArgument(read.status()));
  }
}

TEST(Npy, CopiesAreChargedToTheBudget) {
  MemoryBudget budget(3);
  const auto read = ReadNpy(BufferOf(Npy(Header("'>i4'", "()"), "abcd")), &budget);
  EXPECT_TRUE(absl::IsResourceExhausted(read.status()));
}

TEST(Npy, ReadsNumpysOwnSamples) {
  const std::string folder = "../shared/npy/";
  if (!ReadFile(folder + "python3.npy").ok()) GTEST_SKIP() << "needs " << folder;
  for (const char* name : {"python3.npy", "win64python2.npy"}) {
    EXPECT_THAT(ToDoubles(ReadNpy(*ReadFile(folder + name)).value()), ElementsAre(1, 1));
  }
  for (const char* name : {"py2-objarr.npy", "py2-np0-objarr.npy", "py3-objarr.npy"}) {
    EXPECT_THAT(ErrorOf(ReadNpy(*ReadFile(folder + name))), HasSubstr("object array"));
  }
}

TEST(Convert, AddsABatchAxisOrShapesAFlatArray) {
  const OwnedTensor flat = TensorOfDoubles(kFloat32, {4}, {1, 2, 3, 4});
  EXPECT_THAT(ConvertTensor(flat, {{kDynamic, 4}})->shape(), ElementsAre(1, 4));
  EXPECT_THAT(ConvertTensor(flat, {{2, 2}})->shape(), ElementsAre(2, 2));
  EXPECT_EQ(ConvertTensor(flat, {{2, 2}})->bytes().data(), flat.bytes().data());
  EXPECT_EQ(ErrorOf(ConvertTensor(flat, {{kDynamic, 2}})),
            "expected float32 [?,2], but got float32 [4]");
  EXPECT_FALSE(ConvertTensor(TensorOfDoubles(kFloat32, {2, 1}, {1, 2}), {{1, 2}}).ok());
}

TEST(Convert, ChangesFloatWidthUnlessAValueOverflows) {
  const OwnedTensor wide = TensorOfDoubles(kFloat64, {3}, {-INFINITY, 0.5, 1e5});
  EXPECT_THAT(ToDoubles(*ConvertTensor(wide, {{3}})), ElementsAre(-INFINITY, 0.5, 1e5));
  EXPECT_THAT(ErrorOf(ConvertTensor(wide, {{3}, kFloat16})), HasSubstr("element 2"));
}

TEST(Convert, ChangesWideIntegersOnlyWhereEveryValueFits) {
  const auto fits = [](DataType from, int64_t last, DataType to) {
    std::vector<int64_t> values(5000, 7);
    values.back() = last;
    const auto converted = ConvertTensor(TensorOfIntegers(from, {5000}, values), {{5000}, to});
    return converted.ok() && ToIntegers(*converted) == values;
  };
  EXPECT_TRUE(fits(kInt64, INT32_MIN, kInt32));
  EXPECT_TRUE(fits(kUint32, UINT32_MAX, kInt64));
  EXPECT_FALSE(fits(kInt64, 1LL << 31, kInt32));
  EXPECT_FALSE(fits(kInt32, -1, kUint64));
  EXPECT_FALSE(fits(kUint64, -1, kInt64));
  EXPECT_FALSE(fits(kInt16, 1, kInt32));
}

TEST(Convert, RefusesWhatCouldMeanTwoThings) {
  const OwnedTensor pixel = TensorOfIntegers(kUint8, {1}, {200});
  EXPECT_THAT(ErrorOf(ConvertTensor(pixel, {{1}})), HasSubstr("normalising"));
  const TensorInfo quantised = {{1}, kInt8, std::make_shared<Quantization>()};
  EXPECT_THAT(ErrorOf(ConvertTensor(pixel, quantised)), HasSubstr("quantised"));
}

}  // namespace
}  // namespace tenon
