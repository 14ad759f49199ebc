#include <algorithm>

#include "client/cli/files/text.h"
#include "runtime/tensor/convert.h"
#include "runtime/tensor/npy.h"
#include "tests/fuzz/targets/targets.h"

namespace tenon::fuzz {
namespace {

Buffer BufferOf(absl::string_view text) {
  return Buffer::CopyOf(std::as_bytes(std::span(text.data(), text.size()))).value();
}

bool AreSame(const ConstTensor& a, const ConstTensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

}  // namespace

bool Npy(absl::string_view input) {
  MemoryBudget budget(kMemoryLimit);
  const auto tensor = ReadNpy(BufferOf(input), &budget);
  if (!tensor.ok()) return false;
  for (const DataType type : {DataType::kFloat16, DataType::kFloat32, DataType::kInt32}) {
    ConvertTensor(*tensor, {{1, kDynamic, 3}, type}, &budget).IgnoreError();
    ConvertTensor(*tensor, {tensor->shape(), type}, &budget).IgnoreError();
  }
  const NpyFile file = WriteNpy(*tensor).value();
  const std::string written = file.header + std::string(file.data.as<char>(), file.data.size());
  Require(AreSame(ReadNpy(BufferOf(written)).value(), *tensor));
  return true;
}

// The first byte chooses the tensor that the rest is read for.
bool Text(absl::string_view input) {
  if (input.empty()) return false;
  const std::vector<TensorShape> shapes = {{kDynamic}, {2, 3}, {kDynamic, 3}, {kDynamic, kDynamic}};
  constexpr std::array kTypes = {DataType::kFloat32, DataType::kUint8, DataType::kInt64,
                                 DataType::kBool, DataType::kFloat16};
  const auto choice = static_cast<uint8_t>(input[0]);
  std::vector<std::string> notes;
  const auto tensor = cli::ReadText(
      input.substr(1), {shapes[choice % 4], kTypes[choice / 4 % kTypes.size()]}, {}, notes);
  if (!tensor.ok()) return false;
  const std::string written = cli::WriteText(*tensor, ' ');
  const auto again = cli::ReadText(written, tensor->info(), {}, notes);
  Require(again.ok() && cli::WriteText(*again, ' ') == written);
  return true;
}

}  // namespace tenon::fuzz
