// The server's log, on standard error: one line for each event, whatever its text holds.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace tenon {

enum class LogLevel : uint8_t { kDebug, kInfo, kWarning, kError };
enum class LogFormat : uint8_t { kText, kJson };

// Call it before any other thread logs.
void ConfigureLog(LogLevel level, LogFormat format);

struct LogField {
  absl::string_view name;
  std::variant<absl::string_view, int64_t> value;
};

void LogFields(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields);

template <typename... Pieces>
void Log(LogLevel level, const Pieces&... pieces) {
  LogFields(level, absl::StrCat(pieces...), {});
}

}  // namespace tenon
