#include "client/cli/files/sources.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cli/console/console.h"
#include "client/cli/console/suggest.h"
#include "client/cli/files/image.h"
#include "client/cli/files/npz.h"
#include "client/cli/files/shapes.h"
#include "client/cli/files/text.h"
#include "client/cli/files/text_lines.h"
#include "client/cli/json.h"
#include "runtime/base/file.h"
#include "runtime/base/status.h"
#include "runtime/tensor/npy.h"

namespace tenon::cli {
namespace {

// Whether text with a '=' in it is a path rather than a mistyped name before one.
bool LooksLikePath(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::path folder = path.parent_path();
  return std::filesystem::exists(path, ignored) ||
         (folder != "/" && std::filesystem::is_directory(folder, ignored));
}

absl::StatusOr<Argument> ParseArgument(const std::string& text, const Side& side) {
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] != '=') continue;
    if (const BindingInfo* binding = FindBinding(side.bindings, text.substr(0, at))) {
      return Argument{binding - side.bindings.data(), text.substr(at + 1)};
    }
  }
  const size_t at = text.find('=');
  if (at == std::string::npos || LooksLikePath(text)) return Argument{.value = text};
  return side.Find(text.substr(0, at)).status();
}

Format FormatOfContents(absl::string_view file, Format named) {
  if (named == Format::kRaw) return named;
  if (absl::StartsWith(file, "\x93NUMPY")) return Format::kNpy;
  if (IsImage(file)) return Format::kImage;
  if (named != Format::kUnknown) return named;
  if (absl::StartsWith(file, "PK\3\4")) return Format::kNpz;
  if (absl::StartsWith(file, "{\"")) return Format::kJson;
  const auto is_binary = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  return IsUtf16(file) || std::ranges::none_of(file, is_binary) ? Format::kText : Format::kUnknown;
}

absl::StatusOr<Source> OpenSource(const std::string& path, const std::string& format) {
  Source source = {.name = path == "-" ? "standard input" : path};
  if (path == "-") {
    static const auto& once = *new absl::StatusOr<Buffer>(ReadFile("/dev/stdin"));
    TENON_ASSIGN_OR_RETURN(source.bytes, Within(absl::StatusOr<Buffer>(once), source.name));
  } else {
    TENON_ASSIGN_OR_RETURN(source.bytes, Within(ReadFile(path), source.name));
  }
  source.format = format == "raw"    ? Format::kRaw
                  : format == "text" ? Format::kText
                                     : FormatOfContents(AsText(source.bytes), FormatOfName(path));
  if (source.format == Format::kNpy) {
    TENON_ASSIGN_OR_RETURN(source.array, Within(ReadNpy(source.bytes), source.name));
  }
  return source;
}

class SourceAssigner {
 public:
  explicit SourceAssigner(const Side& side) : side_(side), sources_(side.bindings.size()) {}

  absl::Status Add(std::optional<size_t> tensor, Source source) {
    if (IsArchive(source.format)) return Within(AddArchive(tensor, source), source.name);
    if (tensor) return Place(*tensor, std::move(source));
    unnamed_.push_back(std::move(source));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::optional<Source>>> Finish() && {
    for (Source& source : unnamed_) {
      const auto free = std::ranges::find_if(sources_, [](const auto& each) { return !each; });
      if (free == sources_.end()) {
        return Invalid(source.name, ": one too many; the model has ",
                       Counted(sources_.size(), side_.noun));
      }
      *free = std::move(source);
    }
    return std::move(sources_);
  }

 private:
  absl::Status Place(size_t tensor, Source source) {
    if (sources_[tensor]) {
      return Invalid("the ", side_.noun, " '", side_.bindings[tensor].name, "' is given twice");
    }
    sources_[tensor] = std::move(source);
    return absl::OkStatus();
  }

  absl::Status AddArchive(std::optional<size_t> tensor, const Source& archive) {
    TENON_ASSIGN_OR_RETURN(const NamedTensors arrays, archive.format == Format::kNpz
                                                          ? ReadNpz(archive.bytes)
                                                          : TensorsFromJson(AsText(archive.bytes)));
    if (arrays.empty()) return Invalid("it holds no arrays");
    for (const auto& [name, array] : arrays) {
      Source member = {absl::StrCat(archive.name, ", '", name, "'"), Format::kNpy, {}, array};
      const absl::StatusOr<size_t> match = side_.Find(name);
      if (tensor) {
        if (arrays.size() == 1 || (match.ok() && *match == *tensor)) return Place(*tensor, member);
      } else if (match.ok()) {
        TENON_RETURN_IF_ERROR(Place(*match, member));
      } else if (absl::StartsWith(name, "arr_") || (arrays.size() == 1 && sources_.size() == 1)) {
        unnamed_.push_back(member);  // numpy.savez names its positional arguments so.
      } else {
        return {match.status().code(),
                absl::StrCat(match.status().message(), "\nto take one array alone, use NAME=FILE")};
      }
    }
    if (tensor) return Invalid("it has no array '", side_.bindings[*tensor].name, "'");
    return absl::OkStatus();
  }

  const Side& side_;
  std::vector<std::optional<Source>> sources_;
  std::vector<Source> unnamed_;
};

absl::StatusOr<OwnedTensor> ReadRawBytes(const Buffer& bytes, TensorInfo info) {
  if (info.is_dynamic()) {
    const auto count = static_cast<int64_t>(bytes.size() / SizeOf(info.type));
    const auto shape = count > 0 ? ShapeForValues(info.shape, count, count) : std::nullopt;
    if (!shape) {
      return Invalid("the file has ", Counted(count, "value"), ", but ",
                     DescribeValuesWanted(info));
    }
    info.shape = *shape;
  }
  return OwnedTensor::Create(info, bytes);
}

}  // namespace

Format FormatOfName(absl::string_view path) {
  using enum Format;
  constexpr std::pair<absl::string_view, Format> kEndings[] = {
      {".npy", kNpy},   {".npz", kNpz},    {".json", kJson}, {".txt", kText},
      {".csv", kText},  {".tsv", kText},   {".raw", kRaw},   {".bin", kRaw},
      {".jpg", kImage}, {".jpeg", kImage}, {".png", kImage}, {".bmp", kImage}};
  for (const auto& [ending, format] : kEndings) {
    if (absl::EndsWithIgnoreCase(path, ending)) return format;
  }
  return kUnknown;
}

absl::StatusOr<size_t> Side::Find(absl::string_view name) const {
  if (const BindingInfo* binding = FindBinding(bindings, name)) return binding - bindings.data();
  std::vector<std::string> names;
  for (const BindingInfo& binding : bindings) names.push_back(binding.name);
  return UnknownName(noun, name, names);
}

absl::StatusOr<std::vector<Argument>> ParseArguments(const std::vector<std::string>& texts,
                                                     const Side& side) {
  std::vector<Argument> arguments;
  for (const std::string& text : texts) {
    TENON_ASSIGN_OR_RETURN(arguments.emplace_back(), ParseArgument(text, side));
  }
  return arguments;
}

absl::StatusOr<std::vector<std::optional<Source>>> OpenSources(std::span<const Argument> arguments,
                                                               const Side& side,
                                                               const std::string& format) {
  SourceAssigner assigner(side);
  for (const auto& [tensor, path] : arguments) {
    TENON_ASSIGN_OR_RETURN(Source source, OpenSource(path, format));
    TENON_RETURN_IF_ERROR(assigner.Add(tensor, std::move(source)));
  }
  return std::move(assigner).Finish();
}

absl::StatusOr<OwnedTensor> ReadValues(const Source& source, const TensorInfo& declared,
                                       const TextOptions& options) {
  if (source.array) return *source.array;
  if (source.format == Format::kRaw) return ReadRawBytes(source.bytes, declared);
  if (source.format == Format::kText) {
    std::vector<std::string> notes;
    absl::StatusOr<OwnedTensor> tensor = ReadText(AsText(source.bytes), declared, options, notes);
    for (const std::string& note : notes) Note(source.name, ": ", note);
    return tensor;
  }
  // Unknown bytes are taken as raw only where their very size vouches for it.
  if (CheckByteSize(declared, source.bytes.size()).ok())
    return ReadRawBytes(source.bytes, declared);
  return Invalid("it is not .npy, .npz, text, JPEG, PNG or BMP, and ", source.bytes.size(),
                 " raw bytes are not plainly one ", declared.ToString(),
                 "; --input-format raw reads it as raw");
}

}  // namespace tenon::cli
