#include "client/cli/files/write_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "client/cli/console/console.h"
#include "runtime/base/status.h"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

// A device or a pipe, which cannot be replaced.
bool IsSpecialFile(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

// Follows links, so that the file is replaced and not the link to it.
fs::path RealPath(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : real;
}

// Returns errno, or 0.
int WriteAndClose(FILE* file, std::initializer_list<absl::string_view> parts) {
  if (file == nullptr) return errno;
  int error = 0;
  for (const absl::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file) != 1) error = errno;
  }
  return std::fclose(file) != 0 && error == 0 ? errno : error;
}

int ReplaceFile(const fs::path& path, std::initializer_list<absl::string_view> parts) {
  const fs::path partial = path.parent_path() / absl::StrCat(".tenon-", getpid(), ".partial");
  std::error_code ignored;
  fs::remove(partial, ignored);
  FILE* const file = std::fopen(partial.c_str(), "wbxe");
  if (file == nullptr) return errno;
  if (const fs::file_status old = fs::status(path, ignored); fs::exists(old)) {
    fs::permissions(partial, old.permissions(), ignored);
  }
  int error = WriteAndClose(file, parts);
  if (error == 0 && std::rename(partial.c_str(), path.c_str()) != 0) error = errno;
  if (error != 0) fs::remove(partial, ignored);
  return error;
}

}  // namespace

absl::Status WriteWholeFile(const std::string& path,
                            std::initializer_list<absl::string_view> parts) {
  if (path == "-") {
    for (const absl::string_view part : parts) Print(part);
    return absl::OkStatus();
  }
  const int error = IsSpecialFile(path) ? WriteAndClose(std::fopen(path.c_str(), "wbe"), parts)
                                        : ReplaceFile(RealPath(path), parts);
  return absl::ErrnoToStatus(error, absl::StrCat("cannot write ", path));
}

void FileClaims::WillRead(const std::string& path) {
  if (path != "-") is_written_.emplace(RealPath(path), false);
}

absl::Status FileClaims::WillWrite(const std::string& path) {
  if (path == "-" || IsSpecialFile(path)) return absl::OkStatus();
  const fs::path real = RealPath(path);
  std::error_code ignored;
  if (!fs::is_directory(real.parent_path(), ignored)) {
    return Invalid("cannot write ", path, ": its folder does not exist");
  }
  if (fs::is_directory(real, ignored)) return Invalid("cannot write ", path, ": it is a folder");
  // Replacing a file needs no leave from the file itself, but a read-only one is meant to stay.
  if (access(real.parent_path().c_str(), W_OK) != 0 ||
      (access(real.c_str(), W_OK) != 0 && errno != ENOENT)) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  }
  const auto [claim, is_new] = is_written_.emplace(real, true);
  if (is_new) return absl::OkStatus();
  return Invalid("will not write ", path,
                 claim->second ? " twice" : ", because this command also reads it");
}

}  // namespace tenon::cli
