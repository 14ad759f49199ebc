// From "[NAME=]FILE" arguments to the contents meant for each of a model's tensors.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/files/options.h"
#include "runtime/tensor/binding.h"

namespace tenon::cli {

enum class Format : uint8_t { kUnknown, kNpy, kNpz, kJson, kText, kRaw, kImage };

Format FormatOfName(absl::string_view path);
// Whether one such file holds several tensors by name.
inline bool IsArchive(Format format) { return format == Format::kNpz || format == Format::kJson; }

// A model's inputs, or its outputs.
struct Side {
  absl::string_view noun;  // "input" or "output"
  std::span<const BindingInfo> bindings;

  // The position of the tensor with this name or alias, or an error that suggests one.
  absl::StatusOr<size_t> Find(absl::string_view name) const;
};

// "[NAME=]VALUE", with the name looked up.
struct Argument {
  std::optional<size_t> tensor;
  std::string value;
};

// Names and paths may both hold '=', so the longest name that the model has wins.
absl::StatusOr<std::vector<Argument>> ParseArguments(const std::vector<std::string>& texts,
                                                     const Side& side);

// A file, or one array of an archive.
struct Source {
  std::string name;  // For messages.
  Format format = Format::kUnknown;
  Buffer bytes;
  std::optional<OwnedTensor> array;  // Where the format has a type and shape of its own.
};

// One entry for each tensor of `side`. Arguments without a name go, in order, to the tensors that
// no other names. `format` is "text", "raw", or empty to tell from each file's name and bytes.
absl::StatusOr<std::vector<std::optional<Source>>> OpenSources(std::span<const Argument> arguments,
                                                               const Side& side,
                                                               const std::string& format = "");

// A source's own array, or its text or raw bytes read as `declared`.
absl::StatusOr<OwnedTensor> ReadValues(const Source& source, const TensorInfo& declared,
                                       const TextOptions& options);

}  // namespace tenon::cli
