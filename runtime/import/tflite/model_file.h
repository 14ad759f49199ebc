// A verified .tflite file. The verifier proves only that tables and vectors lie inside the file;
// the indices and sizes that they hold are checked here, as they are followed.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/base/buffer.h"
#include "runtime/base/status.h"
#include "runtime/import/tflite/schema_generated.h"

namespace tenon::tflite {

// An absent vector counts as empty.
template <typename T>
int64_t Count(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

// Copies bytes, because the verifier does not check that the elements are aligned.
template <typename T>
std::vector<T> ToVector(const flatbuffers::Vector<T>* vector) {
  std::vector<T> values(Count(vector));
  if (!values.empty()) std::memcpy(values.data(), vector->Data(), values.size() * sizeof(T));
  return values;
}

template <typename T>
absl::StatusOr<const T*> At(const flatbuffers::Vector<flatbuffers::Offset<T>>* vector,
                            int64_t index, absl::string_view what) {
  if (index < 0 || index >= Count(vector)) {
    return Invalid("there is no ", what, " ", index, " among ", Count(vector));
  }
  return vector->Get(index);
}

// The schema's name for a value of an enum, or its number if that name is empty.
std::string NameOrNumber(const char* name, int number);

// Cut to a length that suits a message.
std::string ShortName(const flatbuffers::String* name);

struct OperatorName {
  std::string text;
  bool is_custom = false;
};

class ModelFile {
 public:
  static absl::StatusOr<ModelFile> Open(const Buffer& file);

  const schema::Model& model() const { return *model_; }
  size_t size() const { return file_.size(); }
  absl::StatusOr<OperatorName> NameOf(const schema::Operator& op) const;
  absl::StatusOr<std::span<const std::byte>> CustomOptionsOf(const schema::Operator& op) const;

  // A part of the file, or a copy where that is not aligned for elements of `element_size`. Empty
  // for a tensor that is not constant.
  absl::StatusOr<Buffer> ReadBuffer(uint32_t index, size_t element_size);

  // Many tables may point at one vector, and many operators at one subgraph, so a small file can
  // describe a vast graph. All that is read is charged against a multiple of the file's size.
  absl::Status Charge(int64_t bytes);

 private:
  explicit ModelFile(const Buffer& file);
  absl::StatusOr<std::span<const std::byte>> Locate(const flatbuffers::Vector<uint8_t>* inside,
                                                    uint64_t offset, uint64_t size) const;

  Buffer file_;
  const schema::Model* model_;
  int64_t allowance_;
  absl::flat_hash_map<uint32_t, Buffer> buffers_;
};

}  // namespace tenon::tflite
