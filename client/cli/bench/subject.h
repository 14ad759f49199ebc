// What a benchmark measures: a model in this process, or models on a server.
#pragma once

#include <memory>

#include "client/cli/bench/options.h"
#include "client/cli/bench/tally.h"

namespace tenon::cli {

class Subject {
 public:
  virtual ~Subject() = default;

  // What, where and how, in one line.
  virtual std::string Describe() const = 0;
  // Shows progress on a terminal, and ends early once Interrupted().
  virtual Measurement Measure(const Load& load, const Limit& limit) = 0;
};

// `options` must outlive both. The server is given connections enough for `peak_concurrency`.
absl::StatusOr<std::unique_ptr<Subject>> OpenLocalSubject(const BenchOptions& options);
absl::StatusOr<std::unique_ptr<Subject>> OpenServerSubject(const BenchOptions& options,
                                                           int peak_concurrency);

}  // namespace tenon::cli
