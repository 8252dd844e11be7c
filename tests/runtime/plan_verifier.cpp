#include "plan_verifier.h"

#include <algorithm>

namespace onnxrun::testing {
namespace {

using Space = Address::Space;

struct Region {
  Address address;
  size_t bytes;

  bool overlaps(const Region& other) const {
    return address.space == other.address.space && address.index == other.address.index &&
           std::max(address.offset, other.address.offset) <
               std::min(address.offset + bytes, other.address.offset + other.bytes);
  }
  Region part(size_t offset, size_t size) const {
    return {{address.space, address.index, address.offset + offset}, size};
  }
  bool operator==(const Region&) const = default;
};

class Verifier {
 public:
  Verifier(const Graph& graph, std::span<const Lowering> steps, const Placement& placement)
      : graph_(graph), steps_(steps), placement_(placement), last_read_(graph.values.size()) {
    for (size_t step = 0; step < steps.size(); ++step) {
      for (const ValueId id : graph.nodes[step].inputs) {
        if (id != kNoValue) last_read_[id] = step;
      }
    }
    for (const ValueId id : graph.outputs) last_read_[id] = steps.size();
  }

  void run() {
    for (size_t step = 0; step < steps_.size(); ++step) {
      std::erase_if(live_, [&](ValueId id) { return last_read_[id] < step; });
      const Node& node = graph_.nodes[step];
      with_context([&] { return format("step {}, {}", step, describe(node)); }, [&] { check(step, node); });
      std::ranges::copy_if(node.outputs, std::back_inserter(live_),
                           [](ValueId id) { return id != kNoValue; });
    }
    for (const ValueId id : graph_.outputs)
      require(region(id).address.space != Space::Arena, "an output is in the arena");
  }

 private:
  Region region(ValueId id) const { return {placement_.values[id], graph_.type(id).bytes()}; }

  void check(size_t step, const Node& node) const {
    if (const auto offset = steps_[step].view_offset) {
      const Region view = region(node.outputs[0]);
      require(view == region(node.inputs[0]).part(*offset, view.bytes),
              "the view is not where its source is");
      return;
    }
    const std::vector<Region> writes = writes_of(step, node);
    for (auto write = writes.begin(); write != writes.end(); ++write) {
      const auto [space, index, offset] = write->address;
      require(space == Space::Arena || space == Space::Result, "it writes to an input or a constant");
      require(offset + write->bytes <=
                  (space == Space::Arena ? placement_.arena_bytes : placement_.results[index].bytes),
              "it writes beyond its block");
      require(
          std::none_of(writes.begin(), write, [&](const Region& other) { return write->overlaps(other); }),
          "its outputs and scratch overlap");
      for (const ValueId id : live_) {
        require(!write->overlaps(region(id)) || may_overwrite(step, node, id, *write),
                "it overwrites value {}", id);
      }
    }
  }

  std::vector<Region> writes_of(size_t step, const Node& node) const {
    const Lowering& lowering = steps_[step];
    std::vector<Region> writes{{{Space::Arena, 0, placement_.scratch_offsets[step]}, lowering.scratch_bytes}};
    for (size_t index = 0; index < lowering.part_offsets.size(); ++index) {
      const Region part = region(node.inputs[index]);
      const Region place = region(node.outputs[0]).part(lowering.part_offsets[index], part.bytes);
      if (place != part) writes.push_back(place);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue && lowering.part_offsets.empty()) writes.push_back(region(id));
    }
    return writes;
  }

  bool may_overwrite(size_t step, const Node& node, ValueId id, const Region& write) const {
    if (last_read_[id] != step || region(id) != write || region(node.outputs[0]) != write) return false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == id && std::ranges::count(steps_[step].in_place_inputs, index) == 0)
        return false;
    }
    return true;
  }

  const Graph& graph_;
  std::span<const Lowering> steps_;
  const Placement& placement_;
  std::vector<size_t> last_read_;
  ValueIds live_;
};

}  // namespace

std::string find_placement_fault(const Graph& graph, std::span<const Lowering> steps,
                                 const Placement& placement) {
  try {
    Verifier(graph, steps, placement).run();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace onnxrun::testing
