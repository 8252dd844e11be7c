#include "plan/budget.h"

#include <algorithm>

#include "core/system/machine.h"
#include "optimize/bands/chains.h"
#include "plan/schedule.h"

namespace onnxrun {
namespace {

size_t input_bytes(const Graph& graph) {
  size_t bytes = 0;
  for (const ValueId id : graph.inputs) bytes += graph.type(id).bytes();
  return bytes;
}

// For a refusal, where the plan could not be made to learn its need: the weights, one more while it is being
// packed, and the values with ample scratch.
size_t rough_need(const Graph& graph) {
  constexpr size_t kAmpleScratch = size_t{16} << 20;
  size_t bytes = unshared_peak(graph) + kAmpleScratch + kBytesPerNode * graph.nodes.size();
  size_t largest = 0;
  for (const Value& value : graph.values) {
    if (!value.is_constant()) continue;
    bytes += value.type->bytes();
    largest = std::max(largest, value.type->bytes());
  }
  return bytes + largest + input_bytes(graph);
}

}  // namespace

// An idle arena is the next run's, or is freed for it.
size_t Budget::held() const {
  const size_t used = account_.used();
  return used - std::min(used, pool_.idle_bytes());
}

size_t Budget::need(const Plan& plan) const {
  return held() + plan.placement().arena_bytes + plan.boundary_bytes();
}

bool Budget::is_large(const Value& value) const { return is_worth_bands(value, band_bytes_); }

Budget::Fitted Budget::fit(const Graph& graph, Host& host) const {
  constexpr size_t kFinestBand = 1024;
  const size_t held_before = held();
  size_t least = SIZE_MAX;
  for (size_t band_bytes = band_bytes_;; band_bytes /= 3) {
    Graph divided = graph;
    const bool may_divide = host.options().optimize != Optimize::Off;
    const bool divides = may_divide && std::ranges::any_of(graph.values, [&](const Value& value) {
                           return is_worth_bands(value, band_bytes);
                         });
    if (divides) run_in_bands(divided, host, band_bytes);
    const size_t added_nodes = divided.nodes.size() - std::min(divided.nodes.size(), graph.nodes.size());
    const size_t rough = rough_need(divided);

    // Preparing kernels for absurd sizes could itself exhaust the memory.
    if (unshared_peak(divided) / 8 > available_memory()) {
      least = std::min(least, held_before + rough);
    } else {
      try {
        Plan plan = [&] {
          const Charge inputs(input_bytes(graph));
          return Plan(std::move(divided), host);
        }();
        if (allows(plan)) return {std::move(plan), divides};
        least = std::min(least, need(plan));
      } catch (const Error& error) {
        if (error.cure().setting != kMemoryLimit) throw;
        // No band makes the weights fit.
        account_.refuse(least != SIZE_MAX ? least : held_before + rough);
      }
    }
    // Bands that are three times finer have three times the nodes, which take memory before they
    // are counted, and more while they are made.
    const bool is_crowded = !account_.allows(held() + input_bytes(graph) + 5 * added_nodes * kBytesPerNode);
    if (!may_divide || is_crowded || band_bytes / 3 < kFinestBand) account_.refuse(least);
  }
}

}  // namespace onnxrun
