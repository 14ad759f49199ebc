// Errors are absl::Status. These helpers build them from pieces and pass them up.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tenon {

// The caller's data or file is wrong.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The request is well formed, but Tenon does not do that.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// A stated limit would be passed.
template <typename... Pieces>
absl::Status Exhausted(const Pieces&... pieces) {
  return absl::ResourceExhaustedError(absl::StrCat(pieces...));
}

// The same status, with where it happened in front of its message.
template <typename... Pieces>
absl::Status Within(const absl::Status& status, const Pieces&... place) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place..., ": ", status.message())};
}

template <typename T, typename... Pieces>
absl::StatusOr<T> Within(absl::StatusOr<T> result, const Pieces&... place) {
  if (result.ok()) return result;
  return Within(result.status(), place...);
}

}  // namespace tenon

#define TENON_RETURN_IF_ERROR(expression)                               \
  do {                                                                  \
    if (absl::Status tenon_status = (expression); !tenon_status.ok()) { \
      return tenon_status;                                              \
    }                                                                   \
  } while (false)

#define TENON_JOIN_TOKENS(a, b) a##b
#define TENON_JOIN(a, b) TENON_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TENON_ASSIGN_OR_RETURN(target, ...)                         \
  auto TENON_JOIN(tenon_result_, __LINE__) = (__VA_ARGS__);         \
  if (!TENON_JOIN(tenon_result_, __LINE__).ok()) {                  \
    return std::move(TENON_JOIN(tenon_result_, __LINE__)).status(); \
  }                                                                 \
  target = *std::move(TENON_JOIN(tenon_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
