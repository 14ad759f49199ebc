#include "runtime/tensor/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "runtime/base/arithmetic.h"
#include "runtime/base/bytes.h"
#include "runtime/base/status.h"
#include "runtime/tensor/convert.h"

namespace tenon {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  TensorInfo info;
  bool big_endian = false;
  bool fortran_order = false;
};

// NumPy's code without the byte order: "f4", "u1".
std::string NpyTypeCode(DataType type) {
  const char* kind = IsFloat(type) ? "f" : IsUnsigned(type) ? "u" : IsInteger(type) ? "i" : "b";
  return absl::StrCat(kind, SizeOf(type));
}

absl::Status RefuseNpyKind(absl::string_view kind) {
  return Invalid("the .npy file holds ", kind, "; only bool, integer and float arrays are read");
}

absl::StatusOr<DataType> ParseNpyTypeCode(absl::string_view code) {
  for (const DataType type : kAllDataTypes) {
    if (type != DataType::kBFloat16 && code == NpyTypeCode(type)) return type;
  }
  // clang-format off
  switch (code.empty() ? '\0' : code.front()) {
    case 'O': return RefuseNpyKind("an object array (pickled Python)");
    case 'S': case 'U': return RefuseNpyKind("strings");
    case 'c': return RefuseNpyKind("complex numbers");
    case 'M': case 'm': return RefuseNpyKind("dates or durations");
    default: return RefuseNpyKind(absl::StrCat("type '", absl::CHexEscape(code.substr(0, 8)), "'"));
  }
  // clang-format on
}

// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class NpyHeaderParser {
 public:
  explicit NpyHeaderParser(absl::string_view text) : rest_(text) {}

  absl::StatusOr<NpyHeader> Parse() {
    if (!Take("{")) return Malformed("it is not a dictionary");
    std::vector<absl::string_view> missing = {"descr", "fortran_order", "shape"};
    while (!Take("}")) {
      const std::optional<absl::string_view> key = TakeString();
      if (!key || !Take(":")) return Malformed("a key is expected");
      if (std::erase(missing, *key) == 0) return Malformed("a key is unknown or repeated");
      TENON_RETURN_IF_ERROR(*key == "descr"   ? ParseType()
                            : *key == "shape" ? ParseShape()
                                              : ParseOrder());
      if (!Take(",") && !Sees("}")) return Malformed("a comma is expected");
    }
    if (!absl::StripAsciiWhitespace(rest_).empty()) return Malformed("text follows it");
    if (!missing.empty()) return Malformed(absl::StrCat("'", missing.front(), "' is missing"));
    return header_;
  }

 private:
  static absl::Status Malformed(absl::string_view cause) {
    return Invalid("the .npy header is malformed: ", cause);
  }

  bool Sees(absl::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::StartsWith(rest_, token);
  }

  bool Take(absl::string_view token) { return Sees(token) && absl::ConsumePrefix(&rest_, token); }

  std::optional<absl::string_view> TakeString() {
    Take("u");  // Python 2's mark of a Unicode string.
    const char quote = Sees("\"") ? '"' : '\'';
    const size_t end = rest_.find(quote, 1);
    if (end == absl::string_view::npos || rest_.front() != quote) return std::nullopt;
    const absl::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  absl::Status ParseType() {
    if (Sees("[")) return RefuseNpyKind("a structured array");
    std::optional<absl::string_view> code = TakeString();
    if (!code) return Malformed("'descr' is not a string");
    header_.big_endian = absl::StartsWith(*code, ">");
    if (code->find_first_of("<>|=") == 0) code->remove_prefix(1);
    TENON_ASSIGN_OR_RETURN(header_.info.type, ParseNpyTypeCode(*code));
    return absl::OkStatus();
  }

  absl::Status ParseOrder() {
    header_.fortran_order = Take("True");
    if (header_.fortran_order || Take("False")) return absl::OkStatus();
    return Malformed("'fortran_order' is neither True nor False");
  }

  absl::Status ParseShape() {
    if (!Take("(")) return Malformed("'shape' is not a tuple");
    TensorShape& shape = header_.info.shape;
    while (!Take(")")) {
      if (shape.size() == kMaxRank) {
        return Invalid("the .npy array has more than ", kMaxRank, " dimensions, the limit");
      }
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) return Malformed("a dimension is not a size");
      shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      Take("L");  // Python 2's mark of a long integer.
      if (!Take(",") && !Sees(")")) return Malformed("a comma is expected in 'shape'");
    }
    return absl::OkStatus();
  }

  absl::string_view rest_;
  NpyHeader header_;
};

// The header's text, which ends where the data begins.
absl::StatusOr<absl::string_view> FindNpyHeader(absl::string_view file) {
  if (!absl::ConsumePrefix(&file, kNpyMagic)) {
    return Invalid("not a .npy file: it does not start with \\x93NUMPY");
  }
  const auto cut_short = [] { return Invalid("the .npy file ends inside its header"); };
  if (file.size() < 6) return cut_short();
  const int major = static_cast<uint8_t>(file[0]);
  if (major < 1 || major > 3) {
    return Invalid(".npy version ", major, " is unknown; versions 1 to 3 are read");
  }
  const size_t length_bytes = major == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + 2, length_bytes);
  file.remove_prefix(2 + length_bytes);
  if (length > file.size()) return cut_short();
  return file.substr(0, length);
}

// Writes `target` in row-major order from `source`, which holds it in column-major order.
template <size_t kElementBytes>
void GatherColumnMajor(const std::byte* source, const Tensor& target) {
  const TensorShape& shape = target.shape();
  TensorShape strides(shape.size(), kElementBytes);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  TensorShape index(shape.size(), 0);
  const std::span<std::byte> bytes = target.mutable_bytes();
  int64_t from = 0;
  for (size_t to = 0; to < bytes.size(); to += kElementBytes) {
    std::memcpy(&bytes[to], source + from, kElementBytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

template <size_t kElementBytes>
void CopyToNativeLayout(const NpyHeader& header, const Buffer& data, const Tensor& target) {
  const std::span<std::byte> bytes = target.mutable_bytes();
  if (header.fortran_order) {
    GatherColumnMajor<kElementBytes>(data.data(), target);
  } else {
    CopyBytes(data.bytes(), bytes.data());
  }
  if (!header.big_endian) return;
  for (size_t at = 0; at < bytes.size(); at += kElementBytes) {
    std::ranges::reverse(bytes.subspan(at, kElementBytes));
  }
}

}  // namespace

absl::StatusOr<OwnedTensor> ReadNpy(const Buffer& file, MemoryBudget* budget) {
  TENON_ASSIGN_OR_RETURN(const absl::string_view text,
                         FindNpyHeader({file.as<const char>(), file.size()}));
  TENON_ASSIGN_OR_RETURN(const NpyHeader header, NpyHeaderParser(text).Parse());
  const size_t start = text.data() + text.size() - file.as<const char>();
  const Buffer data = file.Slice(start, file.size() - start);
  TENON_RETURN_IF_ERROR(Within(CheckByteSize(header.info, data.size()), "the .npy file's data"));

  const bool aligned = reinterpret_cast<uintptr_t>(data.data()) % SizeOf(header.info.type) == 0;
  if (aligned && !header.big_endian && !header.fortran_order) {
    return OwnedTensor::Create(header.info, data);
  }
  TENON_ASSIGN_OR_RETURN(OwnedTensor copy, OwnedTensor::Allocate(header.info, budget));
  VisitType(copy.type(), [&]<typename T>(T) { CopyToNativeLayout<sizeof(T)>(header, data, copy); });
  return copy;
}

absl::StatusOr<NpyFile> WriteNpy(const OwnedTensor& tensor, MemoryBudget* budget) {
  if (tensor.type() == DataType::kBFloat16) {
    TENON_ASSIGN_OR_RETURN(const OwnedTensor widened,
                           ConvertTensor(tensor, {tensor.shape(), DataType::kFloat32}, budget));
    return WriteNpy(widened, budget);
  }
  std::string header =
      absl::StrCat(kNpyMagic, absl::string_view("\1\0\0\0", 4), "{'descr': '",
                   SizeOf(tensor.type()) == 1 ? "|" : "<", NpyTypeCode(tensor.type()),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.shape(), ", "),
                   tensor.rank() == 1 ? "," : "", "), }");
  header.resize(RoundUp(header.size() + 1, kAlignment), ' ');
  header.back() = '\n';
  constexpr size_t kLengthAt = kNpyMagic.size() + 2;
  const auto length = static_cast<uint16_t>(header.size() - kLengthAt - sizeof(uint16_t));
  std::memcpy(&header[kLengthAt], &length, sizeof(length));
  return NpyFile{std::move(header), tensor.buffer()};
}

}  // namespace tenon
