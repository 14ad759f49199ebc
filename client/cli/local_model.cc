#include <algorithm>

#include "client/cli/console/console.h"
#include "client/cli/target.h"
#include "runtime/base/resources.h"
#include "runtime/base/status.h"
#include "runtime/runtime.h"

namespace tenon::cli {
namespace {

class LocalModel : public Target {
 public:
  explicit LocalModel(int threads) : pool_(threads - 1), budget_(UsableMemoryBytes()) {}

  absl::Status Load(const std::string& path, Precision precision) {
    TENON_ASSIGN_OR_RETURN(
        network_,
        Network::Load(path, {.pool = &pool_, .budget = &budget_, .precision = precision}));
    if (!IsAvailable(precision)) Note(path, ": ", DescribeUnavailable(precision));
    return absl::OkStatus();
  }

  std::span<const BindingInfo> inputs() const override { return network_->inputs(); }
  std::span<const BindingInfo> outputs() const override { return network_->outputs(); }

  absl::StatusOr<NamedTensors> Run(const std::vector<OwnedTensor>& tensors) override {
    return RunWith(tensors, {});
  }

  // Each operator's best of a few runs: the first warms the caches, and any may be interrupted.
  absl::StatusOr<std::vector<OperatorProfile>> Profile(
      const std::vector<OwnedTensor>& tensors) override {
    std::vector<OperatorProfile> best;
    for (int round = 0; round < 3; ++round) {
      std::vector<OperatorProfile> steps;
      TENON_RETURN_IF_ERROR(RunWith(tensors, {.profile = &steps}).status());
      for (size_t i = 0; best.size() == steps.size() && i < steps.size(); ++i) {
        steps[i].time = std::min(steps[i].time, best[i].time);
      }
      best = std::move(steps);
    }
    return best;
  }

 private:
  absl::StatusOr<NamedTensors> RunWith(const std::vector<OwnedTensor>& tensors,
                                       const RunOptions& options) const {
    TENON_ASSIGN_OR_RETURN(
        const InputTensors bound,
        MakeInputTensors(inputs(), std::vector<ConstTensor>(tensors.begin(), tensors.end())));
    OutputTensors results = MakeOutputTensors(outputs());
    TENON_RETURN_IF_ERROR(network_->Run(bound, results, options));
    NamedTensors named;
    for (size_t i = 0; i < results.size(); ++i) {
      named.push_back(AsOutput(outputs()[i], results[i].allocated));
    }
    return named;
  }

  ThreadPool pool_;
  MemoryBudget budget_;
  std::shared_ptr<const Network> network_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenLocalModel(const std::string& path, int threads,
                                                       Precision precision) {
  auto model = std::make_unique<LocalModel>(threads > 0 ? threads : UsableCores());
  TENON_RETURN_IF_ERROR(Within(model->Load(path, precision), path));
  return model;
}

}  // namespace tenon::cli
