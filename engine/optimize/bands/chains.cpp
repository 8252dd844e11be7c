// Finds the chains; stream.cpp unrolls them.
#include "optimize/bands/chains.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "ops/op.h"
#include "optimize/bands/stream.h"

namespace onnxrun {
namespace {

class ChainFinder {
 public:
  ChainFinder(Graph& graph, Host& host, size_t band_bytes, int64_t axis)
      : graph_(graph),
        host_(host),
        band_bytes_(band_bytes),
        axis_(axis),
        readers_(graph.values.size()),
        link_of_(graph.values.size(), -1) {}

  // A chain stays open while nodes join it. Those that need it but cannot join wait until it closes, and
  // those that do not need it go first.
  void run() {
    for (const Node& node : graph_.nodes) {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) ++readers_[id];
      }
    }
    for (const ValueId id : graph_.outputs) ++readers_[id];

    constexpr size_t kLongestChain = 500;
    constexpr size_t kMostWaiting = 100;
    std::deque<Node> unplaced(std::make_move_iterator(graph_.nodes.begin()),
                              std::make_move_iterator(graph_.nodes.end()));
    graph_.nodes.clear();
    while (!unplaced.empty()) {
      for (; !unplaced.empty() && open_.size() < kLongestChain && waiting_.size() < kMostWaiting;
           unplaced.pop_front()) {
        place(std::move(unplaced.front()));
      }
      close();
      unplaced.insert(unplaced.begin(), waiting_.begin(), waiting_.end());
      waiting_.clear();
      awaited_.clear();
    }
  }

 private:
  void place(Node node) {
    const bool needs_open =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && link_of_[id] >= 0; });
    const bool needs_waiting =
        std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && awaited_.contains(id); });
    Divider divider = needs_waiting ? nullptr : divider_if_wanted(node);
    if (divider && (needs_open ? can_follow_open_nodes(node, divider) : waiting_.empty())) {
      link_of_[node.outputs[0]] = std::ssize(open_);
      open_.push_back({std::move(node), std::move(divider)});
    } else if (divider || needs_open || needs_waiting) {
      awaited_.insert(node.outputs.begin(), node.outputs.end());
      waiting_.push_back(std::move(node));
    } else {
      graph_.nodes.push_back(std::move(node));
    }
  }

  bool is_large(ValueId id) const { return id != kNoValue && is_worth_bands(graph_.values[id], band_bytes_); }

  // Only along the first axis that is not 1 are pieces contiguous, and so free to cut out and to join.
  Divider divider_if_wanted(const Node& node) const {
    if (node.outputs.size() != 1) return nullptr;
    if (!is_large(node.outputs[0]) &&
        std::ranges::none_of(node.inputs, [&](ValueId id) { return is_large(id); })) {
      return nullptr;
    }
    const TensorType& type = graph_.type(node.outputs[0]);
    if (type.count() == 0 || type.rank() <= axis_) return nullptr;
    if (element_count(type.shape, 0, axis_) != 1 || type.shape[axis_] == 1) return nullptr;
    Divider divider = lower(graph_, node, host_, /*shapes_only=*/true).divider;
    return divider && divider(axis_, {0, type.shape[axis_]}) ? divider : nullptr;
  }

  bool can_follow_open_nodes(const Node& node, const Divider& divider) const {
    const Band band = *divider(axis_, {0, graph_.shape(node.outputs[0])[axis_]});
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == kNoValue || link_of_[node.inputs[index]] < 0) continue;
      const auto rows = std::ranges::find(band.inputs, index, &Band::Rows::input);
      if (rows == band.inputs.end() || rows->axis != axis_) return false;
    }
    return true;
  }

  // Open nodes that share no value are separate chains, which run one after the other.
  void close() {
    Ints leaders = iota(std::ssize(open_));
    const auto leader = [&](int64_t link) {
      while (leaders[link] != link) link = leaders[link];
      return link;
    };
    std::vector<int> inner_readers(open_.size());
    for (int64_t link = 0; link < std::ssize(open_); ++link) {
      for (const ValueId id : open_[link].node.inputs) {
        if (id == kNoValue || link_of_[id] < 0) continue;
        ++inner_readers[link_of_[id]];
        const auto [first, second] = std::minmax({leader(link), leader(link_of_[id])});
        leaders[second] = first;
      }
    }
    std::map<int64_t, std::vector<ChainLink>> chains;
    for (int64_t link = 0; link < std::ssize(open_); ++link) {
      const ValueId output = open_[link].node.outputs[0];
      open_[link].is_needed_whole = inner_readers[link] < readers_[output];
      link_of_[output] = -1;
      chains[leader(link)].push_back(std::move(open_[link]));
    }
    open_.clear();
    for (auto& [first, chain] : chains) emit(chain);
  }

  void emit(std::vector<ChainLink>& chain) {
    constexpr size_t kMostNodes = 300'000;
    const bool saves_memory = std::ranges::any_of(chain, [&](const ChainLink& link) {
      return !link.is_needed_whole && is_large(link.node.outputs[0]) && link.node.op != "View";
    });
    if (saves_memory && graph_.nodes.size() < kMostNodes && stream_chain(graph_, chain, axis_, band_bytes_))
      return;
    for (ChainLink& link : chain) graph_.nodes.push_back(std::move(link.node));
  }

  Graph& graph_;
  Host& host_;
  const size_t band_bytes_;
  const int64_t axis_;
  std::vector<int> readers_;
  std::vector<ChainLink> open_;
  std::vector<Node> waiting_;
  std::set<ValueId> awaited_;  // the outputs of the waiting nodes
  Ints link_of_;               // for each value, the open node that makes it, or -1
};

}  // namespace

bool is_worth_bands(const Value& value, size_t band_bytes) {
  return value.type && !value.is_constant() && value.type->bytes() > 2 * band_bytes;
}

void run_in_bands(Graph& graph, Host& host, size_t band_bytes) {
  // Frames first, and then the rows of those frames that are still too large.
  for (const int64_t axis : {0, 1}) {
    ChainFinder(graph, host, band_bytes, axis).run();
    remove_dead_nodes(graph);
  }
}

}  // namespace onnxrun
