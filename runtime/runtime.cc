#include "runtime/runtime.h"

#include "runtime/base/status.h"

namespace tenon {
namespace {

absl::Status NoSuchNetwork(NetworkId id) {
  return absl::NotFoundError(absl::StrCat("no network with id ", id, " is loaded"));
}

}  // namespace

absl::StatusOr<NetworkId> Runtime::LoadNetwork(const std::string& path) {
  TENON_ASSIGN_OR_RETURN(std::shared_ptr<const Network> network, Network::Load(path, options_));
  const std::lock_guard lock(mutex_);
  networks_[next_id_] = std::move(network);
  return next_id_++;
}

absl::StatusOr<std::shared_ptr<const Network>> Runtime::GetNetwork(NetworkId id) const {
  const std::lock_guard lock(mutex_);
  const auto found = networks_.find(id);
  if (found == networks_.end()) return NoSuchNetwork(id);
  return found->second;
}

absl::Status Runtime::EnqueueWorkload(NetworkId id, const InputTensors& inputs,
                                      OutputTensors& outputs, const RunOptions& options) const {
  TENON_ASSIGN_OR_RETURN(const std::shared_ptr<const Network> network, GetNetwork(id));
  return network->Run(inputs, outputs, options);
}

absl::Status Runtime::UnloadNetwork(NetworkId id) {
  std::unique_lock lock(mutex_);
  const auto entry = networks_.extract(id);
  lock.unlock();  // Freeing the weights need not hold up other networks' runs.
  return entry.empty() ? NoSuchNetwork(id) : absl::OkStatus();
}

}  // namespace tenon
