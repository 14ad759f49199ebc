#include "server/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <memory>
#include <string>

#include "absl/strings/str_replace.h"
#include "server/base/text.h"

namespace tenon {
namespace {

LogFormat log_format = LogFormat::kText;

spdlog::logger& Logger() {
  // Never destroyed: gRPC's threads may log while the process exits.
  static auto* const logger =
      new spdlog::logger("tenon", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return *logger;
}

spdlog::level::level_enum SpdlogLevel(LogLevel level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels[static_cast<size_t>(level)];
}

}  // namespace

void ConfigureLog(LogLevel level, LogFormat format) {
  log_format = format;
  Logger().set_level(SpdlogLevel(level));
  Logger().set_pattern(format == LogFormat::kJson
                           ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                           : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                       spdlog::pattern_time_type::utc);
}

void LogFields(LogLevel level, absl::string_view message, std::initializer_list<LogField> fields) {
  if (!Logger().should_log(SpdlogLevel(level))) return;
  const bool json = log_format == LogFormat::kJson;
  std::string line = JsonString(message);
  if (!json) line = absl::StrReplaceAll(line.substr(1, line.size() - 2), {{"\\\"", "\""}});
  for (const LogField& field : fields) {
    const auto* text = std::get_if<absl::string_view>(&field.value);
    absl::StrAppend(&line, json ? ",\"" : " ", field.name, json ? "\":" : "=",
                    text != nullptr ? JsonString(Abridge(*text))
                                    : absl::StrCat(std::get<int64_t>(field.value)));
  }
  Logger().log(SpdlogLevel(level), spdlog::string_view_t(line));
}

}  // namespace tenon
