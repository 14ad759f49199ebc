// The C++ client of a Tenon server.
//
//   Client client = *Client::Connect({.address = "127.0.0.1:8001"});
//   absl::StatusOr<Answer> answer = client.Infer({.model = "digits", .inputs = {{"image",
//   image}}}); if (answer.ok()) Use(answer->outputs[0].tensor.values<float>());
//
// Errors carry the server's own status. Any number of threads may share a Client.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/client_options.h"
#include "client/cpp/named_tensor.h"
#include "runtime/tensor/binding.h"

namespace tenon {

class Connection;

enum class ModelState : uint8_t { kUnknown, kReady, kLoading, kFailed, kUnloaded };

// "ready", "loading" and so on.
absl::string_view ModelStateName(ModelState state);

// One version of a model.
struct ModelDescription {
  std::string name;
  int64_t version = 0;
  ModelState state = ModelState::kUnknown;
  std::string reason;  // Why its last load failed.

  // The rest is set for a version that is ready.
  std::string format;
  std::vector<BindingInfo> inputs;
  std::vector<BindingInfo> outputs;
  std::vector<std::vector<std::string>> labels;  // Each output's class names; Describe only.
  size_t memory_bytes = 0;
  bool batchable = false;
};

// The inputs must have exactly the model's types and shapes; ConvertTensor can see to that. Their
// memory is sent without a copy, and must not change until the answer has come.
struct Request {
  std::string model;
  NamedTensors inputs;
  std::vector<std::string> outputs;  // Empty for all.
  int64_t version = 0;               // 0 for the latest.
  uint64_t priority = 0;             // 1 goes first; 0 is the model's default.
};

struct Answer {
  NamedTensors outputs;  // In the order asked for, or else the model's.
  int64_t version = 0;   // The one that ran.
  std::chrono::nanoseconds queue_time{0};
  std::chrono::nanoseconds compute_time{0};

  // Null if there is no such output.
  const OwnedTensor* Find(absl::string_view name) const;
};

// Many requests in flight on one call, for one thread at a time. A failed request leaves the stream
// usable. When a server ends the call because it is stopping, what it left unanswered is sent again
// on a new one. Dropping the stream cancels what is pending.
class InferStream {
 public:
  InferStream(InferStream&&) noexcept;
  InferStream& operator=(InferStream&&) noexcept;
  ~InferStream();

  // Waits only while the server is not reading. Any error comes from this request's Receive.
  void Send(const Request& request);
  // The answer to the oldest request that has not had its own.
  absl::StatusOr<Answer> Receive();
  size_t pending() const;

 private:
  friend class Client;
  class State;
  InferStream(std::shared_ptr<const Connection> connection, bool for_one_request);

  std::unique_ptr<State> state_;
};

class Client {
 public:
  // Reads the TLS files. The server is first reached by a call, which fails with UNAVAILABLE if
  // none answers.
  static absl::StatusOr<Client> Connect(const ClientOptions& options = {});

  // OK if the server is ready for requests. It needs no token, and works on a health port too.
  absl::Status CheckHealth() const;

  // Every version, whatever its state.
  absl::StatusOr<std::vector<ModelDescription>> ListModels() const;
  absl::StatusOr<ModelDescription> Describe(const std::string& model, int64_t version = 0) const;

  // Tensors of any size go and come in chunks.
  absl::StatusOr<Answer> Infer(const Request& request) const;
  InferStream OpenStream() const { return {connection_, /*for_one_request=*/false}; }

  // Both need a server in explicit mode, and return once the change is made.
  absl::Status Load(const std::string& model) const;
  absl::Status Unload(const std::string& model) const;

 private:
  explicit Client(std::shared_ptr<const Connection> connection)
      : connection_(std::move(connection)) {}

  std::shared_ptr<const Connection> connection_;
};

}  // namespace tenon
