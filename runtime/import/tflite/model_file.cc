#include "runtime/import/tflite/model_file.h"

#include <algorithm>

namespace tenon::tflite {

std::string NameOrNumber(const char* name, int number) {
  return *name == '\0' ? absl::StrCat("number ", number) : name;
}

std::string ShortName(const flatbuffers::String* name) {
  constexpr size_t kMaxLength = 200;
  if (name == nullptr) return "";
  return {name->c_str(), std::min<size_t>(name->size(), kMaxLength)};
}

ModelFile::ModelFile(const Buffer& file)
    : file_(file),
      model_(schema::GetModel(file.data())),
      allowance_(4 * std::ssize(file) + (1 << 20)) {}

absl::StatusOr<ModelFile> ModelFile::Open(const Buffer& file) {
  constexpr size_t kHeaderBytes = 8;
  if (file.size() < kHeaderBytes || !schema::ModelBufferHasIdentifier(file.data())) {
    return Invalid("this is not a TFLite file: it lacks the identifier TFL3");
  }
  // A larger file keeps its weights after the FlatBuffer.
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  flatbuffers::Verifier verifier(file.as<const uint8_t>(), size);
  if (!schema::VerifyModelBuffer(verifier)) {
    return Invalid("the TFLite file is cut short or corrupt");
  }
  ModelFile opened(file);
  if (const uint32_t version = opened.model().version(); version != 3) {
    return Unsupported("version ", version, " of the TFLite format is not supported, only 3");
  }
  return opened;
}

absl::StatusOr<OperatorName> ModelFile::NameOf(const schema::Operator& op) const {
  TENON_ASSIGN_OR_RETURN(const schema::OperatorCode* code,
                         At(model_->operator_codes(), op.code_index(), "operator code"));
  const int number = std::max<int>(code->short_kind(), code->kind());
  const auto kind = static_cast<schema::OperatorKind>(number);
  if (kind == schema::OperatorKind::CUSTOM) {
    const std::string name = ShortName(code->custom_name());
    return OperatorName{name.empty() ? "CUSTOM" : name, true};
  }
  return OperatorName{NameOrNumber(schema::EnumNameOperatorKind(kind), number)};
}

absl::StatusOr<std::span<const std::byte>> ModelFile::Locate(
    const flatbuffers::Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
  if (Count(inside) > 0) return std::as_bytes(std::span(inside->data(), inside->size()));
  if (offset <= 1) return std::span<const std::byte>();
  if (offset > file_.size() || size > file_.size() - offset) {
    return Invalid("the TFLite file is cut short or corrupt: data lies past its end");
  }
  return file_.bytes().subspan(offset, size);
}

absl::StatusOr<std::span<const std::byte>> ModelFile::CustomOptionsOf(
    const schema::Operator& op) const {
  return Locate(op.custom_options(), op.custom_options_offset(), op.custom_options_size());
}

absl::StatusOr<Buffer> ModelFile::ReadBuffer(uint32_t index, size_t element_size) {
  if (index == 0) return Buffer();
  const auto is_aligned = [&](const std::byte* data) {
    return reinterpret_cast<uintptr_t>(data) % element_size == 0;
  };
  const auto found = buffers_.find(index);
  if (found != buffers_.end() && is_aligned(found->second.data())) return found->second;
  TENON_ASSIGN_OR_RETURN(const schema::Buffer* buffer, At(model_->buffers(), index, "buffer"));
  TENON_ASSIGN_OR_RETURN(const auto bytes,
                         Locate(buffer->data(), buffer->offset(), buffer->size()));
  if (bytes.empty()) return Buffer();
  TENON_RETURN_IF_ERROR(Charge(std::ssize(bytes)));
  if (is_aligned(bytes.data())) {
    return buffers_[index] = file_.Slice(bytes.data() - file_.data(), bytes.size());
  }
  TENON_ASSIGN_OR_RETURN(const Buffer copy, Buffer::CopyOf(bytes));
  return buffers_[index] = copy;
}

absl::Status ModelFile::Charge(int64_t bytes) {
  allowance_ -= bytes;
  if (allowance_ >= 0) return absl::OkStatus();
  return Exhausted("the file reuses its parts to describe a graph many times its own size");
}

}  // namespace tenon::tflite
