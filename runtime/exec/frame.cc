#include "runtime/exec/frame.h"

#include <algorithm>

#include "runtime/base/bytes.h"
#include "runtime/graph/infer.h"

namespace tenon {
namespace {

// Calls `work`, and if a profile is being taken, appends its time to the entry from `describe`.
template <typename Work, typename Describe>
absl::Status Profiled(const Run& run, const Node& node, const Work& work,
                      const Describe& describe) {
  std::vector<OperatorProfile>* const profile = run.options().profile;
  if (profile == nullptr) {
    absl::Status status = work();
    return status.ok() ? status : Within(status, node.Describe());
  }
  const auto start = std::chrono::steady_clock::now();
  TENON_RETURN_IF_ERROR(Within(work(), node.Describe()));
  OperatorProfile entry = {.time = std::chrono::steady_clock::now() - start};
  entry.node = node.name;
  entry.op = node.op->traits().name;
  describe(entry);
  profile->push_back(std::move(entry));
  return absl::OkStatus();
}

// A data-dependent node is in no plan, so its shape rule meets the actual shapes only here.
absl::Status CheckDynamicInputs(const Node& node, Inputs inputs) {
  std::vector<Fact> facts(inputs.size());
  std::vector<const Fact*> operands(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    if (inputs.has(i)) operands[i] = &(facts[i] = Fact::Of(inputs[i].info()));
  }
  return InferOutputs(*node.op, operands, static_cast<int>(node.outputs.size())).status();
}

}  // namespace

struct Frame::DynamicNode {
  const Node& node;
  Frame subgraph;
  std::vector<ConstTensor> tensors;
  std::vector<const ConstTensor*> inputs;
  std::vector<OwnedTensor> outputs;
  Subroutine subroutine;
};

Frame::Frame(Run& run) : run_(run) {}
Frame::~Frame() = default;

absl::Status Frame::Start(const Program& program, std::span<const OutputTensor> wanted) {
  program_ = &program;
  wanted_ = wanted;
  held_outside_ = run_.held();
  return BeginStage(program.entry());
}

absl::Status Frame::Advance() {
  TENON_RETURN_IF_ERROR(run_.CheckAlive());
  if (dynamic_) {
    if (const absl::Status status = AdvanceSubroutine(); !status.ok()) {
      return Within(status, dynamic_->node.Describe());
    }
    return dynamic_->subroutine ? absl::OkStatus() : EndDynamicNode();
  }
  if (next_step_ < stage_->steps.size()) {
    TENON_RETURN_IF_ERROR(RunStep(stage_->steps[next_step_++]));
    if (next_step_ < stage_->steps.size() || stage_->after_dynamic) return absl::OkStatus();
  }
  return EndStage();
}

void Frame::Clear() {
  dynamic_ = nullptr;
  stage_ = nullptr;
  values_.clear();
  exported_.clear();
}

absl::Status Frame::BeginStage(const Boundary& start) {
  TENON_ASSIGN_OR_RETURN(stage_, run_.FindStage(*program_, start, values_));
  next_step_ = 0;
  TENON_RETURN_IF_ERROR(CheckOutputLimit());
  size_t held = held_outside_;
  for (const LiveValue& value : values_) held += value.owner.size();
  run_.SetHeld(held);
  TENON_ASSIGN_OR_RETURN(const std::byte* arena, run_.Arena(stage_->arena_size));
  TENON_RETURN_IF_ERROR(AllocateBlocks());
  bases_.assign({0, reinterpret_cast<uintptr_t>(arena)});
  for (const LiveValue& value : values_) {
    bases_.push_back(reinterpret_cast<uintptr_t>(value.bytes.data()));
  }
  operands_.resize(stage_->max_operands);
  return absl::OkStatus();
}

absl::Status Frame::CheckOutputLimit() const {
  if (stage_->next) return absl::OkStatus();
  size_t bytes = 0;
  for (const OutputTensor& output : wanted_) bytes += stage_->exports[output.id].size;
  if (bytes <= run_.options().output_limit) return absl::OkStatus();
  return Exhausted("the outputs take ", bytes, " bytes; the limit is ",
                   run_.options().output_limit);
}

absl::Status Frame::AllocateBlocks() {
  for (const Stage::Block& block : stage_->blocks) {
    const auto output = std::ranges::find_if(wanted_, [&](const OutputTensor& candidate) {
      return !stage_->next && block.direct_export == candidate.id && candidate.destination &&
             candidate.destination->bytes().size() == block.size &&
             candidate.destination->type() == stage_->exports[candidate.id].info.type;
    });
    LiveValue& value = values_.emplace_back();
    if (output != wanted_.end()) {
      value.bytes = output->destination->bytes();
    } else {
      TENON_ASSIGN_OR_RETURN(value.owner, run_.AllocateBytes(block.size));
      value.bytes = value.owner.bytes();
    }
  }
  return absl::OkStatus();
}

std::byte* Frame::Address(const Location& location) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): constants are at an offset from nothing.
  return reinterpret_cast<std::byte*>(bases_[location.base] + location.offset);
}

absl::Status Frame::RunStep(const Step& step) {
  for (size_t i = 0; i < step.operands.size(); ++i) operands_[i] = Address(step.operands[i]);
  const KernelArgs args = {operands_.data(), operands_.data() + step.node->inputs.size(),
                           Address({Location::kArena, step.scratch_offset}), run_.pool()};
  return Profiled(
      run_, *step.node, [&] { return step.kernel.run(args); },
      [&](OperatorProfile& entry) {
        entry.kernel = step.kernel.name;
        entry.output = step.result.ToString();
        entry.multiply_adds = step.multiply_adds;
      });
}

absl::Status Frame::EndStage() {
  const std::shared_ptr<const Stage> stage = std::move(stage_);
  exported_.clear();
  for (const Stage::Export& result : stage->exports) {
    LiveValue& value = exported_.emplace_back(LiveValue{result.info});
    if (result.constant) {
      value.bytes = result.constant->bytes();
      value.constant = result.constant->buffer();
      continue;
    }
    const LiveValue& whole = values_[result.location.base - Location::kFirstImport];
    value.bytes = whole.bytes.subspan(result.location.offset, result.size);
    value.owner = whole.owner;
    value.constant = whole.constant;
  }
  values_.swap(exported_);
  exported_.clear();
  if (!stage->next) return absl::OkStatus();
  if (!stage->after_dynamic) return BeginStage(*stage->next);
  stage_ = stage;
  TENON_RETURN_IF_ERROR(BeginDynamicNode());
  return dynamic_->subroutine ? absl::OkStatus() : EndDynamicNode();
}

// Among those that outlast the stage.
LiveValue* Frame::FindLive(ValueId value) {
  const auto& live = stage_->next->values;
  const auto found = std::ranges::lower_bound(live, value);
  return found == live.end() || *found != value ? nullptr : &values_[found - live.begin()];
}

absl::Status Frame::BeginDynamicNode() {
  const Graph& graph = program_->graph();
  const Node& node = graph.nodes[stage_->next->next_node];
  dynamic_.reset(new DynamicNode{node, Frame(run_)});
  std::vector<const ConstTensor*>& inputs = dynamic_->inputs;
  inputs.resize(node.inputs.size());
  dynamic_->tensors.resize(node.inputs.size());
  dynamic_->outputs.resize(node.outputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == kNoValue) continue;
    if (const LiveValue* value = FindLive(node.inputs[i])) {
      TENON_ASSIGN_OR_RETURN(dynamic_->tensors[i], ConstTensor::Create(value->info, value->bytes));
      inputs[i] = &dynamic_->tensors[i];
    } else if (const auto& constant = graph.facts[node.inputs[i]].constant) {
      inputs[i] = &*constant;
    }
  }
  const auto evaluate = [&] {
    TENON_RETURN_IF_ERROR(CheckDynamicInputs(node, inputs));
    TENON_RETURN_IF_ERROR(node.op->EvaluateDynamic(inputs, dynamic_->outputs, run_));
    dynamic_->subroutine = run_.TakeDeferred();
    return absl::OkStatus();
  };
  return Profiled(run_, node, evaluate, [&](OperatorProfile& entry) {
    entry.kernel = "data-dependent";
    if (!dynamic_->subroutine) entry.output = dynamic_->outputs[0].info().ToString();
  });
}

absl::Status Frame::AdvanceSubroutine() {
  Frame& subgraph = dynamic_->subgraph;
  if (subgraph.done()) {
    TENON_ASSIGN_OR_RETURN(const Program* next, dynamic_->subroutine(subgraph.values()));
    if (next != nullptr) return subgraph.Start(*next);
    dynamic_->subroutine = nullptr;
    return absl::OkStatus();
  }
  TENON_RETURN_IF_ERROR(subgraph.Advance());
  if (subgraph.done()) run_.SetHeld(subgraph.held_outside_);
  return absl::OkStatus();
}

absl::Status Frame::EndDynamicNode() {
  const std::shared_ptr<const Stage> stage = stage_;
  const ValueId first_output = dynamic_->node.outputs[0];
  for (const ValueId value : stage->after_dynamic->values) {
    LiveValue* const older = FindLive(value);
    exported_.push_back(older != nullptr ? std::move(*older)
                                         : LiveValue::Of(dynamic_->outputs[value - first_output]));
  }
  dynamic_ = nullptr;
  values_.swap(exported_);
  exported_.clear();
  return BeginStage(*stage->after_dynamic);
}

absl::StatusOr<OwnedTensor> ToOwned(Run& run, const LiveValue& value) {
  if (value.owner.data() != nullptr) {
    const size_t offset = value.bytes.data() - value.owner.data();
    return OwnedTensor::Create(value.info, value.owner.Slice(offset, value.bytes.size()));
  }
  TENON_ASSIGN_OR_RETURN(OwnedTensor copy, run.Allocate(value.info));
  CopyBytes(value.bytes, copy.mutable_bytes().data());
  return copy;
}

}  // namespace tenon
