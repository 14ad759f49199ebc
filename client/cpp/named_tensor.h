#pragma once

#include <string>
#include <vector>

#include "runtime/tensor/tensor.h"

namespace tenon {

struct NamedTensor {
  std::string name;
  OwnedTensor tensor;
};

using NamedTensors = std::vector<NamedTensor>;

}  // namespace tenon
