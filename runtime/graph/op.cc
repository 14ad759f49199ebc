#include "runtime/graph/op.h"

namespace tenon {

absl::Status Op::Evaluate(Inputs /*inputs*/, Outputs /*outputs*/) const {
  return absl::InternalError(absl::StrCat(traits().name, " has no reference evaluation"));
}

absl::Status Op::EvaluateDynamic(Inputs /*inputs*/, std::span<OwnedTensor> /*outputs*/,
                                 RunServices& /*services*/) const {
  return absl::InternalError(absl::StrCat(traits().name, " does not depend on its data"));
}

}  // namespace tenon
