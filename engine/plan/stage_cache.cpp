#include "plan/stage_cache.h"

#include <algorithm>
#include <utility>

#include "ops/weight_store.h"
#include "plan/cuts.h"

namespace onnxrun {

struct StageCache::Entry {
  struct Variant {
    std::unique_ptr<Stage> stage;
    uint64_t last_run;
  };

  // Opens what differs from the inputs of the last compilation.
  void generalise(const Tensors& inputs, bool has_diverged) {
    // Guesses are usually right, and branches and sizes of 0 and 1 make a few variants that are no one's
    // fault.
    constexpr int kMostDivergences = 4;
    divergences += has_diverged ? 1 : 0;
    generality.is_cautious = divergences > kMostDivergences;
    generality.elements |= has_diverged;
    generality.axes.resize(inputs.size());
    for (size_t index = 0; index < shapes.size(); ++index) {
      const Shape& shape = inputs[index].shape();
      Ints& axes = generality.axes[index];
      for (int64_t axis = 0; shape.size() == shapes[index].size() && axis < std::ssize(shape); ++axis) {
        if (shape[axis] != shapes[index][axis] && !std::ranges::binary_search(axes, axis))
          axes.insert(std::ranges::upper_bound(axes, axis), axis);
      }
    }
    shapes.clear();
    for (const Tensor& input : inputs) shapes.push_back(input.shape());
  }

  std::weak_ptr<const Graph> graph;
  std::mutex mutex;
  std::list<Variant> variants;  // the most recently used first
  Generality generality;
  std::vector<Shape> shapes;
  int divergences = 0;
  std::vector<GraphPtr> pieces;
};

std::shared_ptr<StageCache::Entry> StageCache::entry_for(const GraphPtr& graph) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Entry>& entry = entries_[graph.get()];
  // An expired one was for another graph at the same address.
  if (!entry || entry->graph.expired()) {
    entry = std::make_shared<Entry>();
    entry->graph = graph;
    for (const Freedom& freedom : graph->freedoms) entry->generality.axes.push_back(freedom.axes);
  }
  return entry;
}

std::shared_ptr<const BoundStage> StageCache::bind(const GraphPtr& graph, const Tensors& inputs) {
  constexpr size_t kMostVariants = 16;
  const std::shared_ptr<Entry> entry = entry_for(graph);
  std::unique_lock lock(entry->mutex);
  auto& variants = entry->variants;
  bool has_diverged = false;
  for (auto variant = variants.begin(); variant != variants.end(); ++variant) {
    Stage::Binding binding = variant->stage->bind(inputs);
    has_diverged |= binding.has_diverged;
    if (!binding.stage) continue;
    variant->last_run = run_;
    variants.splice(variants.begin(), variants, variant);
    return std::move(binding.stage);
  }

  entry->generalise(inputs, has_diverged);
  variants.push_front({std::make_unique<Stage>(*graph, inputs, entry->generality, host_, budget_), run_});
  if (variants.size() > kMostVariants) variants.pop_back();
  std::shared_ptr<const BoundStage> bound = variants.front().stage->bind(inputs).stage;
  lock.unlock();
  ++compilations_;
  trim();
  return bound;
}

std::vector<GraphPtr> StageCache::pieces(const GraphPtr& graph) {
  constexpr size_t kPiece = 64;
  const std::shared_ptr<Entry> entry = entry_for(graph);
  const std::scoped_lock lock(entry->mutex);
  if (entry->pieces.empty()) entry->pieces = split_graph(*graph, kPiece);
  return entry->pieces;
}

void StageCache::trim() {
  constexpr size_t kMostBytes = size_t{16} << 20;  // of the compilations that the last runs have not used
  constexpr uint64_t kRecentRuns = 2;
  {
    const std::scoped_lock lock(mutex_);
    if (compilations_ < next_trim_) return;
    next_trim_ = compilations_ + entries_.size() / 16;  // so that a graph of many stages takes linear time
    size_t bytes = 0;
    for (const auto& [graph, entry] : entries_) {
      const std::unique_lock in_turn(entry->mutex, std::try_to_lock);
      if (!in_turn) continue;
      bool is_first = true;
      entry->variants.remove_if([&](const Entry::Variant& variant) {
        if (std::exchange(is_first, false) || variant.last_run + kRecentRuns > run_) return false;
        return (bytes += variant.stage->footprint()) > kMostBytes;
      });
    }
    while (std::erase_if(entries_, [](const auto& item) { return item.second->graph.expired(); }) != 0)
      continue;
  }
  host_.weights().drop_orphans();
}

}  // namespace onnxrun
