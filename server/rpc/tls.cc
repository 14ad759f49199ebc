#include "server/rpc/tls.h"

#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "runtime/base/status.h"

namespace tenon {
namespace {

absl::Status TlsFileError(const char* what, const std::string& path) {
  const unsigned long error = ERR_get_error();
  const char* reason = ERR_reason_error_string(error);
  ERR_clear_error();
  return Invalid("cannot use ", path, " as ", what, ": ",
                 reason != nullptr ? reason : "the file cannot be read");
}

// gRPC would start with bad files, and then fail every handshake.
absl::Status CheckTlsFiles(const TlsFiles& files) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  // An encrypted key is refused, instead of being asked about on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return -1; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str()) != 1) {
    return TlsFileError("a PEM certificate", files.certificate);
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return TlsFileError("the certificate's unencrypted PEM key", files.key);
  }
  const std::string& authorities = files.client_authorities;
  if (!authorities.empty() &&
      SSL_CTX_load_verify_locations(context.get(), authorities.c_str(), nullptr) != 1) {
    return TlsFileError("PEM root certificates", authorities);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const TlsFiles& files) {
  if (files.certificate.empty()) return grpc::InsecureServerCredentials();
  TENON_RETURN_IF_ERROR(CheckTlsFiles(files));
// gRPC 1.83 deprecates these calls, in favour of ones that 1.78 and earlier lack.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.certificate, files.client_authorities, /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  if (files.client_authorities.empty()) {
    options.set_cert_request_type(GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  } else {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
#pragma GCC diagnostic pop
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace tenon
