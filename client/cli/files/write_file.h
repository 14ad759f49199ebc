#pragma once

#include <initializer_list>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace tenon::cli {

// Writes `parts` one after another, so that `path` holds either all of them or what it held
// before. "-" is standard output.
absl::Status WriteWholeFile(const std::string& path,
                            std::initializer_list<absl::string_view> parts);

// The files of one command, checked before it starts: none may be written over one that it reads
// or has written, nor where it cannot be. Name those that are read first.
class FileClaims {
 public:
  void WillRead(const std::string& path);
  absl::Status WillWrite(const std::string& path);

 private:
  std::map<std::string, bool> is_written_;  // By canonical path.
};

}  // namespace tenon::cli
