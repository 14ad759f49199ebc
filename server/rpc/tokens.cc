#include "server/rpc/tokens.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "runtime/base/status.h"
#include "server/base/log.h"
#include "server/base/text.h"

namespace tenon {
namespace {

absl::StatusOr<std::vector<std::string>> ReadTokens(const std::string& path) {
  TENON_ASSIGN_OR_RETURN(const std::vector<std::string> lines, ReadLines(path));
  std::vector<std::string> tokens;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty() || lines[i][0] == '#') continue;
    if (!std::ranges::all_of(lines[i], absl::ascii_isgraph)) {
      return Invalid("line ", i + 1, ": a token is one word of printable ASCII");
    }
    tokens.push_back(lines[i]);
  }
  if (tokens.empty()) return Invalid("it holds no token");
  return tokens;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Open(std::string path) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::move(path)));
  tokens->last_read_ = ReadTokens(tokens->path_);
  TENON_RETURN_IF_ERROR(Within(tokens->last_read_.status(), "the token file ", tokens->path_));
  tokens->accepted_.Set({*tokens->last_read_});
  return tokens;
}

void Tokens::Reread() {
  const auto before = std::exchange(last_read_, ReadTokens(path_));
  std::vector<std::string> tokens = last_read_.value_or(std::vector<std::string>());
  if (before != last_read_ || tokens == accepted_.Get().tokens) return;
  if (last_read_.ok()) {
    Log(LogLevel::kInfo, "the token file has changed; tokens now accepted: ", tokens.size());
  } else {
    Log(LogLevel::kError, "refusing every call: the token file: ", last_read_.status().message());
  }
  accepted_.Set({std::move(tokens)});
}

absl::Status Tokens::Check(absl::string_view header) const {
  constexpr absl::string_view kScheme = "bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError(
        "this server needs the metadata 'authorization: Bearer TOKEN'");
  }
  const absl::string_view offered = absl::StripAsciiWhitespace(header.substr(kScheme.size()));
  // In constant time, so that how long a refusal takes says nothing of a token's characters.
  const auto matches = [&](const std::string& token) {
    return token.size() == offered.size() &&
           CRYPTO_memcmp(token.data(), offered.data(), token.size()) == 0;
  };
  if (std::ranges::any_of(accepted_.Get().tokens, matches)) return absl::OkStatus();
  return absl::UnauthenticatedError("the token is not accepted");
}

}  // namespace tenon
