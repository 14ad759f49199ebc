#include "runtime/import/onnx/external_data.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

// Both are canonical.
bool LiesInside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

absl::StatusOr<std::string> ExternalData::Resolve(const std::string& location) const {
  const absl::Status outside = Invalid("the file must lie inside the model's folder");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos || relative.is_absolute() ||
      *relative.begin() == "..") {
    return outside;
  }
  // Whatever cannot be resolved is empty, and holds nothing.
  std::error_code error;
  const fs::path model = fs::absolute(model_path_, error);
  const fs::path folder = fs::canonical(model.parent_path(), error);
  const fs::path target_folder = fs::canonical(model, error).parent_path();
  if (folder.empty() || target_folder.empty()) return Invalid("the model's folder is gone");

  fs::path file = fs::canonical(folder / relative, error);
  // A lone link to a model leaves its data beside the target.
  if (error) file = fs::canonical(target_folder / relative, error);
  if (error) return Invalid("cannot open the file: ", error.message());
  if (!LiesInside(file, folder) && !LiesInside(file, target_folder)) return outside;
  if (!fs::is_regular_file(file, error)) return Invalid("it is not a regular file");
  return file.string();
}

absl::StatusOr<Buffer> ExternalData::Read(const std::string& location, uint64_t offset,
                                          uint64_t size) {
  TENON_ASSIGN_OR_RETURN(const std::string path, Resolve(location));
  locations_.insert(location);
  DataFile& file = files_[path];
  if (const auto known = file.ranges.find({offset, size}); known != file.ranges.end()) {
    return known->second;
  }
  std::ifstream stream(path, std::ios::binary | std::ios::ate);
  if (!stream) return absl::ErrnoToStatus(errno, "cannot open the file");
  const auto file_size = static_cast<uint64_t>(std::max<std::streamoff>(stream.tellg(), 0));
  if (offset > file_size || size > file_size - offset) {
    return Invalid("the file is cut short: it has only ", file_size, " bytes");
  }
  // Otherwise a small file could fill any amount of memory.
  if (size > file_size - std::min(file.bytes_read, file_size)) {
    return Invalid("its tensors overlap");
  }
  // Twice, since lowering may keep the weights in another layout too.
  TENON_ASSIGN_OR_RETURN(reservations_.emplace_back(), Reservation::Make(budget_, 2 * size));
  TENON_ASSIGN_OR_RETURN(const Buffer buffer, Buffer::Allocate(size));
  stream.seekg(static_cast<std::streamoff>(offset));
  if (!stream.read(buffer.as<char>(), static_cast<std::streamsize>(size))) {
    return Invalid("cannot read the file");
  }
  file.bytes_read += size;
  return file.ranges[{offset, size}] = buffer;
}

}  // namespace tenon::onnx
