#include "plan/placement.h"

#include <algorithm>

namespace onnxrun {
namespace {

using Space = Address::Space;

// What is known of a value's memory. A view defers to its `owner`, the value that it is a view of.
struct ValueSlot {
  ValueId owner = kNoValue;
  size_t offset_in_owner = 0;

  // The rest is for owners.
  int32_t born = -1;  // the step that writes it, if any does
  int32_t last_read = -1;
  int32_t parts_read_until = -1;  // the last step that reads a value lying inside it
  int32_t last_joined = -1;       // the last step that concatenates it
  bool is_output = false;
  bool is_part = false;

  // It lies inside a later value, which overwrites it or is made of it.
  ValueId host = kNoValue;
  size_t offset_in_host = 0;
};

class Placer {
 public:
  Placer(const Graph& graph, std::span<const Lowering> steps)
      : graph_(graph), steps_(steps), slots_(graph.values.size()) {
    for (size_t id = 0; id < slots_.size(); ++id) slots_[id].owner = static_cast<ValueId>(id);
  }

  Placement run(ArenaPlanner& planner) {
    for (int32_t step = 0; step < std::ssize(steps_); ++step) trace(step);
    for (const ValueId id : graph_.outputs) owner(id).is_output = true;
    for (int32_t step = 0; step < std::ssize(steps_); ++step) {
      if (!steps_[step].kernel || graph_.nodes[step].outputs[0] == kNoValue) continue;
      if (steps_[step].part_offsets.empty()) {
        overwrite_an_input(step);
      } else {
        embed_parts(step);
      }
    }
    return assign_addresses(planner);
  }

 private:
  ValueSlot& owner(ValueId id) { return slots_[slots_[id].owner]; }
  size_t bytes(ValueId id) const { return graph_.type(id).bytes(); }

  void trace(int32_t step) {
    const Node& node = graph_.nodes[step];
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      owner(id).last_read = step;
      if (!steps_[step].part_offsets.empty()) owner(id).last_joined = step;
    }
    if (const auto offset = steps_[step].view_offset) {
      const ValueSlot& source = slots_[node.inputs[0]];
      slots_[node.outputs[0]] = {source.owner, source.offset_in_owner + *offset};
      return;
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) slots_[id].born = slots_[id].last_read = step;
    }
  }

  // Whether the memory of this value is its alone, and ours to move.
  bool is_movable(ValueId id) {
    if (id == kNoValue) return false;
    const ValueSlot& slot = owner(id);
    return slot.born >= 0 && !slot.is_output && !slot.is_part && bytes(id) == bytes(slots_[id].owner);
  }

  void overwrite_an_input(int32_t step) {
    const Node& node = graph_.nodes[step];
    const std::vector<size_t>& allowed = steps_[step].in_place_inputs;
    for (const size_t index : allowed) {
      const ValueId id = node.input(index);
      if (!is_movable(id) || bytes(id) != bytes(node.outputs[0])) continue;
      if (owner(id).last_read != step || owner(id).parts_read_until >= step) continue;
      bool read_another_way = false;
      for (size_t other = 0; other < node.inputs.size(); ++other) {
        if (node.inputs[other] == kNoValue || slots_[node.inputs[other]].owner != slots_[id].owner) continue;
        read_another_way |= bytes(node.inputs[other]) != bytes(id) || std::ranges::count(allowed, other) == 0;
      }
      if (read_another_way) continue;
      owner(id).host = node.outputs[0];
      return;
    }
  }

  void embed_parts(int32_t step) {
    const Node& node = graph_.nodes[step];
    ValueSlot& whole = slots_[node.outputs[0]];
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const ValueId id = node.inputs[index];
      if (!is_movable(id)) continue;
      ValueSlot& part = owner(id);
      // A Copy is there to keep a few rows without keeping a large buffer alive.
      if (part.last_joined != step || graph_.nodes[part.born].op == "Copy") continue;
      part.is_part = true;
      part.host = node.outputs[0];
      part.offset_in_host = steps_[step].part_offsets[index];
      whole.parts_read_until = std::max({whole.parts_read_until, part.last_read, part.parts_read_until});
    }
  }

  std::optional<size_t> extended_input(int32_t step) {
    const ValueId first = graph_.nodes[step].input(0);
    if (steps_[step].part_offsets.empty() || bytes(first) != bytes(slots_[first].owner)) return std::nullopt;
    const auto input = std::ranges::find(graph_.inputs, slots_[first].owner);
    return input != graph_.inputs.end() ? std::optional<size_t>(input - graph_.inputs.begin()) : std::nullopt;
  }

  Placement assign_addresses(ArenaPlanner& planner) {
    Placement placement{.values = std::vector<Address>(slots_.size())};
    std::vector<Lifetime> buffers;
    // Hosts are born after their guests, so going backwards meets them first. For now `index` numbers the
    // buffer.
    for (int32_t step = std::ssize(steps_) - 1; step >= 0; --step) {
      for (const ValueId id : graph_.nodes[step].outputs) {
        if (id == kNoValue || slots_[id].owner != id) continue;
        const ValueSlot& slot = slots_[id];
        Address& address = placement.values[id];
        if (slot.host != kNoValue) {
          address = placement.values[slot.host];
          address.offset += slot.offset_in_host;
        } else if (slot.is_output) {
          address = {Space::Result, static_cast<int32_t>(placement.results.size())};
          placement.results.push_back({bytes(id), extended_input(step)});
        } else {
          address = {Space::Arena, static_cast<int32_t>(buffers.size())};
          buffers.push_back({bytes(id), step, step});
        }
        if (address.space != Space::Arena) continue;
        buffers[address.index].first = step;
        buffers[address.index].last = std::max(buffers[address.index].last, slot.last_read);
      }
    }
    const size_t first_scratch = buffers.size();
    for (int32_t step = 0; step < std::ssize(steps_); ++step) {
      if (steps_[step].scratch_bytes != 0) buffers.push_back({steps_[step].scratch_bytes, step, step});
    }

    placement.scratch_offsets.reserve(steps_.size());
    const ArenaLayout layout = planner.plan(std::move(buffers));
    placement.arena_bytes = layout.arena_bytes;
    placement.live_peak_bytes = layout.live_peak_bytes;
    for (size_t next = first_scratch; const Lowering& step : steps_) {
      placement.scratch_offsets.push_back(step.scratch_bytes != 0 ? layout.offsets[next++] : 0);
    }
    for (int32_t index = 0; index < std::ssize(graph_.inputs); ++index) {
      placement.values[graph_.inputs[index]] = {Space::Input, index};
    }
    for (ValueId id = 0; id < std::ssize(slots_); ++id) {
      Address& address = placement.values[id];
      if (address.space == Space::Arena)
        address = {Space::Arena, 0, layout.offsets[address.index] + address.offset};
      if (graph_.values[id].is_constant()) address = {Space::Constant, id};
    }
    for (ValueId id = 0; id < std::ssize(slots_); ++id) {
      if (slots_[id].owner == id) continue;
      placement.values[id] = placement.values[slots_[id].owner];
      placement.values[id].offset += slots_[id].offset_in_owner;
    }
    return placement;
  }

  const Graph& graph_;
  std::span<const Lowering> steps_;
  std::vector<ValueSlot> slots_;
};

}  // namespace

Placement place_values(const Graph& graph, std::span<const Lowering> steps, ArenaPlanner& planner) {
  return Placer(graph, steps).run(planner);
}

}  // namespace onnxrun
