#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class ServerCredentials;
}

namespace tenon {

// PEM files. All empty for plain text.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // If set, every client must show a certificate that one of these authorities signed.
  std::string client_authorities;
};

// The files are checked now, and read again each second for new connections.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const TlsFiles& files);

}  // namespace tenon
