// Applies one operator to what is known of its inputs. Loading and planning both go through here.
#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace tenon {

// The outputs' facts: the operator's shape rule, with its operand counts checked, sizes checked
// for overflow, and shape arithmetic followed. Elements that are all numbers become a constant.
absl::StatusOr<std::vector<Fact>> InferOutputs(const Op& op, Facts inputs, int output_count);

// OpTraits::copied_inputs, less those that are absent. Where an operator takes any number of
// inputs, what holds for the first holds for all.
std::vector<int> CopiedInputs(const Op& op, Facts inputs);

// Outside a plan, with scratch of its own.
absl::Status RunKernelOnce(const Kernel& kernel, Inputs inputs, Outputs outputs,
                           ThreadPool* pool = nullptr);

enum class Method : uint8_t { kReference, kFastest };

// The outputs, if every input that `op` reads is a constant. `outputs` is from InferOutputs.
absl::StatusOr<std::vector<OwnedTensor>> EvaluateConstants(const Op& op, Facts inputs,
                                                           std::span<const Fact> outputs,
                                                           Method method,
                                                           ThreadPool* pool = nullptr);

// Makes `outputs` constants if all the inputs are, unless they would take more than `max_bytes`.
absl::Status FoldConstants(const Op& op, Facts inputs, std::span<Fact> outputs, size_t max_bytes);

}  // namespace tenon
