// Bearer tokens from a file: one on each line, with # for comments.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "server/base/published.h"

namespace tenon {

class Tokens {
 public:
  // Refuses a file that holds none.
  static absl::StatusOr<std::unique_ptr<Tokens>> Open(std::string path);

  // Takes up what the file holds once two calls in a row find the same, so that a file being
  // written locks nobody out. A file that stays empty or unreadable admits nobody. For one thread.
  void Reread();

  // `header` is a call's "authorization" metadata. Thread-safe.
  absl::Status Check(absl::string_view header) const;

 private:
  struct Accepted {
    std::vector<std::string> tokens;
  };

  explicit Tokens(std::string path) : path_(std::move(path)) {}

  const std::string path_;
  absl::StatusOr<std::vector<std::string>> last_read_;
  Published<Accepted> accepted_;
};

}  // namespace tenon
