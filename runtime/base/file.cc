#include "runtime/base/file.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "runtime/base/status.h"

namespace tenon {

absl::StatusOr<Buffer> ReadFile(const std::string& path) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  struct stat facts = {};
  if (!file || fstat(fileno(file.get()), &facts) != 0) {
    return absl::ErrnoToStatus(errno, "cannot open the file");
  }
  // The spare byte shows the end of a regular file without a second buffer.
  TENON_ASSIGN_OR_RETURN(Buffer buffer, Buffer::Allocate(facts.st_size + 1));
  buffer.Prefault();
  size_t size = 0;
  while (true) {
    size += std::fread(buffer.data() + size, 1, buffer.size() - size, file.get());
    if (std::ferror(file.get()) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    if (size < buffer.size()) return buffer.Slice(0, size);
    TENON_ASSIGN_OR_RETURN(Buffer larger, Buffer::Allocate(2 * size + BUFSIZ));
    std::ranges::copy(buffer.bytes(), larger.data());
    buffer = larger;
  }
}

}  // namespace tenon
