#include "runtime/exec/stage.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "runtime/exec/arena_layout.h"
#include "runtime/exec/reference_kernel.h"
#include "runtime/graph/infer.h"

namespace tenon {
namespace {

constexpr size_t kMaxTableBytes = size_t{1} << 30;
// An output may be a view, or go to the caller's memory, and so not count against the limit.
constexpr size_t kAlwaysPreparedBytes = size_t{16} << 30;

// Larger results of shape arithmetic, such as masks, are cheaper to compute than to keep.
constexpr size_t kMaxPlannedConstantBytes = 16 << 10;

bool ContentsSelectPlan(Boundary::Role role, const LiveValue& value) {
  constexpr int64_t kMaxListLength = 16;
  if (role != Boundary::Role::kFeedsShapes) return role == Boundary::Role::kDecidesNextShape;
  return !IsFloat(value.info.type) && value.info.shape.size() <= 1 &&
         NumElements(value.info.shape) <= kMaxListLength;
}

size_t BytesOf(const Fact& fact) { return fact.num_elements() * SizeOf(fact.type); }

// Planning heeds no deadline, so it leaves arithmetic on large constants to the run.
bool IsQuickToFold(const OpTraits& traits, const std::vector<const Fact*>& inputs) {
  return traits.kind == OpKind::kView || !traits.copied_inputs.empty() ||
         std::ranges::none_of(inputs, [](const Fact* input) {
           return input != nullptr && BytesOf(*input) > kMaxPlannedConstantBytes;
         });
}

class StagePlanner {
 public:
  StagePlanner(const Program& program, size_t memory_limit)
      : program_(program), graph_(program.graph()), memory_limit_(memory_limit) {}

  absl::StatusOr<Stage> Plan(const Boundary& start, std::span<const LiveValue> values) && {
    TENON_RETURN_IF_ERROR(Import(start, values));
    size_t index = start.next_node;
    for (; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      const OpTraits traits = node.op->traits();
      if (!CanPlan(node, traits)) break;
      TENON_RETURN_IF_ERROR(Within(AddNode(node, traits), node.Describe()));
    }
    Export(index);
    LayOutArena();
    return std::move(stage_);
  }

 private:
  // Memory that a value and its views share.
  struct Storage {
    size_t size = 0;
    std::optional<Location> location;  // Unset while it may yet go in the arena.
    int64_t last_reader = -1;          // A step.
  };
  // Until the layout is made, an operand is a Location whose base is a storage, or this.
  static constexpr int kNoStorage = -1;

  struct Planned {
    Fact fact;
    Location place = {kNoStorage};
  };

  const Fact& FactOf(ValueId value) const {
    const auto found = planned_.find(value);
    return found == planned_.end() ? graph_.facts[value] : found->second.fact;
  }

  void Define(ValueId value, Fact fact, Location place = {kNoStorage}) {
    planned_[value] = {std::move(fact), place};
    defined_.push_back(value);
  }

  Location NewStorage(Storage storage) {
    storages_.push_back(storage);
    return {static_cast<int>(storages_.size()) - 1};
  }

  // Null for an absent input, and for weights that live on only in packed form.
  Location PlaceOf(ValueId value) {
    if (value == kNoValue) return {kNoStorage};
    const auto found = planned_.find(value);
    const bool ours = found != planned_.end();
    if (ours && found->second.place.base != kNoStorage) return found->second.place;
    const std::optional<OwnedTensor>& constant = FactOf(value).constant;
    if (!constant) return {kNoStorage};
    if (ours) stage_.constants.push_back(*constant);
    return {kNoStorage, reinterpret_cast<uintptr_t>(constant->bytes().data())};
  }

  absl::Status Import(const Boundary& start, std::span<const LiveValue> values) {
    for (int i = 0; i < values.size(); ++i) {
      Fact fact = Fact::Of(values[i].info);
      if (ContentsSelectPlan(start.roles[i], values[i])) {
        TENON_ASSIGN_OR_RETURN(fact.constant, OwnedTensor::CopyOf(values[i].info, values[i].bytes));
      }
      const Location location = {Location::kFirstImport + i};
      Define(start.values[i], std::move(fact), NewStorage({values[i].bytes.size(), location}));
    }
    next_base_ = Location::kFirstImport + static_cast<int>(values.size());
    return absl::OkStatus();
  }

  bool CanPlan(const Node& node, const OpTraits& traits) const {
    return traits.kind != OpKind::kDataDependent &&
           std::ranges::all_of(traits.shape_inputs, [&](int input) {
             return node.input(input) == kNoValue || FactOf(node.input(input)).constant;
           });
  }

  absl::Status AddNode(const Node& node, const OpTraits& traits) {
    std::vector<const Fact*> inputs;
    for (const ValueId value : node.inputs) {
      inputs.push_back(value == kNoValue ? nullptr : &FactOf(value));
    }
    TENON_ASSIGN_OR_RETURN(std::vector<Fact> outputs,
                           InferOutputs(*node.op, inputs, static_cast<int>(node.outputs.size())));
    if (!std::ranges::all_of(outputs, &Fact::is_concrete)) return Invalid("a shape is too large");
    const auto is_constant = [](const Fact& fact) { return fact.constant.has_value(); };
    if (!std::ranges::all_of(outputs, is_constant) && IsQuickToFold(traits, inputs)) {
      TENON_RETURN_IF_ERROR(FoldConstants(*node.op, inputs, outputs, kMaxPlannedConstantBytes));
    }
    std::vector<Location> places(outputs.size(), {kNoStorage});
    if (std::ranges::all_of(outputs, [](const Fact& fact) { return BytesOf(fact) == 0; })) {
      for (Fact& fact : outputs) {
        TENON_ASSIGN_OR_RETURN(fact.constant, OwnedTensor::Allocate(fact.info()));
      }
    } else if (!std::ranges::all_of(outputs, is_constant)) {
      Kernel kernel = {.view_offsets = {0}};
      if (traits.kind != OpKind::kView) {
        TENON_RETURN_IF_ERROR(MakeRoom(node.op->TableBytes(inputs, outputs), outputs));
        TENON_ASSIGN_OR_RETURN(kernel, node.op->Prepare(inputs, outputs));
      }
      const Location viewed = PlaceOf(node.inputs[0]);
      if (kernel.view_offsets.empty() || viewed.base == kNoStorage) {
        places = AddStep(node, std::move(kernel), inputs, outputs);
      } else {
        for (size_t i = 0; i < places.size(); ++i) {
          places[i] = {viewed.base, viewed.offset + kernel.view_offsets[i]};
        }
      }
    }
    for (size_t i = 0; i < places.size(); ++i)
      Define(node.outputs[i], std::move(outputs[i]), places[i]);
    return absl::OkStatus();
  }

  // Preparing a kernel can cost in proportion to its outputs, so hopeless ones are refused first.
  absl::Status MakeRoom(double bytes, std::span<const Fact> outputs) {
    const size_t largest = std::ranges::max(outputs | std::views::transform(BytesOf));
    if (largest > std::max(memory_limit_, kAlwaysPreparedBytes)) {
      return Exhausted("the run needs at least ", largest, " bytes of memory; the limit is ",
                       memory_limit_);
    }
    const size_t limit = std::min(memory_limit_, kMaxTableBytes);
    if (stage_.table_bytes + bytes > limit) {
      return Exhausted("its plan needs ", bytes, " bytes of memory; the limit is ", limit);
    }
    stage_.table_bytes += static_cast<size_t>(bytes);
    return absl::OkStatus();
  }

  std::vector<Location> AddStep(const Node& node, Kernel kernel, Facts inputs,
                                std::span<const Fact> outputs) {
    Step step = {
        .node = &node,
        .kernel = kernel.run ? std::move(kernel) : ReferenceKernel(*node.op, inputs, outputs),
        .result = outputs[0].info(),
        .multiply_adds = node.op->MultiplyAdds(inputs, outputs)};
    for (const ValueId value : node.inputs) {
      const Location place = step.operands.emplace_back(PlaceOf(value));
      if (place.base != kNoStorage) storages_[place.base].last_reader = std::ssize(stage_.steps);
    }
    std::vector<Location> places;
    for (const Fact& output : outputs) places.push_back(NewStorage({BytesOf(output)}));
    step.operands.insert(step.operands.end(), places.begin(), places.end());
    stage_.max_operands = std::max(stage_.max_operands, step.operands.size());
    stage_.steps.push_back(std::move(step));
    return places;
  }

  void Export(size_t end) {
    if (end < graph_.nodes.size()) {
      stage_.next = program_.BoundaryAt(end, defined_);
      const Node& node = graph_.nodes[end];
      if (node.op->traits().kind == OpKind::kDataDependent) {
        defined_.insert(defined_.end(), node.outputs.begin(), node.outputs.end());
        stage_.after_dynamic = program_.BoundaryAt(end + 1, defined_);
      }
    }
    for (const ValueId value : stage_.next ? stage_.next->values : graph_.outputs) {
      const Fact& fact = FactOf(value);
      Stage::Export result = {fact.info(), BytesOf(fact), {}, fact.constant};
      if (!fact.constant) {
        const Location place = PlaceOf(value);
        Storage& storage = storages_[place.base];
        if (!storage.location) {
          storage.location = {next_base_++};
          Stage::Block& block = stage_.blocks.emplace_back(Stage::Block{storage.size});
          if (storage.last_reader < 0 && storage.size == result.size) {
            block.direct_export = stage_.exports.size();
          }
        }
        result.location = {storage.location->base, place.offset};
      }
      stage_.exports.push_back(std::move(result));
    }
  }

  void LayOutArena() {
    ArenaLayout arena;
    std::vector<std::vector<const Storage*>> freed_after(stage_.steps.size());
    for (int64_t index = 0; index < std::ssize(stage_.steps); ++index) {
      Step& step = stage_.steps[index];
      for (Location& operand : step.operands) {
        if (operand.base == kNoStorage) {
          operand.base = Location::kAbsolute;
          continue;
        }
        Storage& storage = storages_[operand.base];
        if (!storage.location) {
          storage.location = {Location::kArena, arena.Take(storage.size)};
          freed_after[std::max(index, storage.last_reader)].push_back(&storage);
        }
        operand = {storage.location->base, storage.location->offset + operand.offset};
      }
      if (const size_t scratch = step.kernel.scratch_bytes; scratch > 0) {
        step.scratch_offset = arena.Take(scratch);
        arena.Return(step.scratch_offset, scratch);
      }
      for (const Storage* storage : freed_after[index]) {
        arena.Return(storage->location->offset, storage->size);
      }
    }
    stage_.arena_size = arena.size();
  }

  const Program& program_;
  const Graph& graph_;
  const size_t memory_limit_;
  Stage stage_;
  absl::flat_hash_map<ValueId, Planned> planned_;
  ValueIds defined_;
  std::vector<Storage> storages_;
  int next_base_ = 0;
};

template <typename T>
void AppendRaw(std::span<const T> items, std::string& key) {
  key.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

}  // namespace

size_t Stage::Footprint() const {
  constexpr size_t kBytesPerStep = 1024;
  size_t bytes = key.size() + table_bytes + (1 + steps.size() + exports.size()) * kBytesPerStep;
  for (const OwnedTensor& constant : constants) bytes += constant.bytes().size();
  return bytes;
}

void WriteStageKey(const Program& program, const Boundary& start, std::span<const LiveValue> values,
                   std::string& key) {
  key.clear();
  const std::array<uintptr_t, 2> place = {reinterpret_cast<uintptr_t>(&program), start.next_node};
  AppendRaw<uintptr_t>(place, key);
  for (size_t i = 0; i < values.size(); ++i) {
    key.push_back(static_cast<char>(values[i].info.shape.size()));
    AppendRaw<int64_t>(values[i].info.shape, key);
    if (ContentsSelectPlan(start.roles[i], values[i])) AppendRaw(values[i].bytes, key);
  }
}

absl::StatusOr<Stage> PlanStage(const Program& program, const Boundary& start,
                                std::span<const LiveValue> values, size_t memory_limit) {
  TENON_ASSIGN_OR_RETURN(Stage stage, StagePlanner(program, memory_limit).Plan(start, values));
  WriteStageKey(program, start, values, stage.key);
  return stage;
}

}  // namespace tenon
