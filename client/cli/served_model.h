// A model on a server, by either protocol.
#pragma once

#include <chrono>
#include <optional>

#include "client/cli/target.h"
#include "client/cpp/client_options.h"

namespace tenon::cli {

enum class Protocol : uint8_t { kTenon, kOpenInference };

struct ServerOptions {
  ClientOptions client;
  int64_t version = 0;  // 0 for the latest.
  // Without it, tenon.v1 where the server has that.
  std::optional<Protocol> protocol;
};

// What a server has spent on `requests` good answers.
struct ServerTimes {
  int64_t requests = 0;
  std::chrono::nanoseconds queue{0};
  std::chrono::nanoseconds compute{0};

  void Add(const ServerTimes& other, int sign = 1) {
    requests += sign * other.requests;
    queue += sign * other.queue;
    compute += sign * other.compute;
  }
};

class ServedModel : public Target {
 public:
  virtual Protocol protocol() const = 0;
  // Totals since the model was loaded, where the protocol has them in place of times in answers.
  virtual ServerTimes Totals() { return {}; }

  std::span<const BindingInfo> inputs() const final { return inputs_; }
  std::span<const BindingInfo> outputs() const final { return outputs_; }

  NamedTensors NameInputs(const std::vector<OwnedTensor>& tensors) const;

 protected:
  // An answer's tensors in the order of outputs().
  absl::StatusOr<NamedTensors> InModelOrder(const NamedTensors& answer) const;

  std::vector<BindingInfo> inputs_;
  std::vector<BindingInfo> outputs_;
};

// The error for an unknown name suggests the nearest that the server has.
absl::StatusOr<std::unique_ptr<ServedModel>> OpenServedModel(const std::string& name,
                                                             const ServerOptions& options);
absl::StatusOr<std::unique_ptr<ServedModel>> OpenByOpenInference(const std::string& name,
                                                                 const ServerOptions& options);

}  // namespace tenon::cli
