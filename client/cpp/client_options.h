#pragma once

#include <chrono>
#include <string>

namespace tenon {

// Where a server is, and how to be let in.
struct ClientOptions {
  // HOST:PORT, or any gRPC target. Calls take turns among a name's addresses.
  std::string address = "127.0.0.1:8001";

  // Setting any of the four after it turns TLS on too. The files are PEM.
  bool tls = false;
  std::string ca_file;    // Trusted in place of the system's authorities.
  std::string cert_file;  // This client's own certificate and key, for mutual TLS.
  std::string key_file;
  std::string server_name;  // The name in the server's certificate, if it is not HOST.

  // Sent with each call as a bearer token. Without TLS it is sent only to this machine, unless
  // something else, such as a service mesh, is said to protect it.
  std::string token;
  bool allow_plaintext_token = false;

  // For each call, and each request of a stream. Zero for none.
  std::chrono::microseconds timeout{0};
};

}  // namespace tenon
