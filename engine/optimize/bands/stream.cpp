// Rows flow down the chain as through a pipeline. Each node makes its output a piece at a time, and each
// reader keeps a queue of the pieces that it has not finished with. A window's input is the rows kept from
// last time joined to the new piece, which the planner has computed in its place there, so only the overlap
// is ever copied.
#include "optimize/bands/stream.h"

#include <algorithm>
#include <deque>
#include <map>

#include "ops/parameters.h"

namespace onnxrun {
namespace {

struct Piece {
  ValueId value;
  Range rows;
};

struct Stream {
  int64_t rows = 0;  // of the whole output
  int64_t done = 0;
  int64_t band_rows = 0;
  int64_t quantum = 1;                 // a band is a multiple of this many rows
  std::map<size_t, size_t> producers;  // by input, for those that the chain makes
  std::map<size_t, std::deque<Piece>> queues;
  std::vector<std::pair<size_t, size_t>> readers;  // link and input
  ValueIds pieces;
};

struct Indivisible {};

class Streamer {
 public:
  Streamer(Graph& graph, std::span<const ChainLink> chain, int64_t axis, size_t band_bytes)
      : graph_(graph), chain_(chain), axis_(axis), streams_(chain.size()) {
    std::map<ValueId, size_t> link_of;
    for (size_t link = 0; link < chain.size(); ++link) {
      const Node& node = chain[link].node;
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        const auto producer = link_of.find(node.inputs[input]);
        if (producer == link_of.end()) continue;
        streams_[link].producers[input] = producer->second;
        streams_[producer->second].readers.emplace_back(link, input);
      }
      link_of[node.outputs[0]] = link;
      choose_band_size(link, band_bytes);
    }
  }

  std::vector<Node> run() && {
    // The output that lags furthest goes next, which keeps the queues of shared producers short.
    while (true) {
      size_t slowest = chain_.size();
      double least = 1;
      for (size_t link = 0; link < chain_.size(); ++link) {
        const double progress = static_cast<double>(streams_[link].done) / streams_[link].rows;
        if (chain_[link].is_needed_whole && progress < least)
          std::tie(slowest, least) = std::pair(link, progress);
      }
      if (slowest == chain_.size()) break;
      advance(slowest);
    }
    for (size_t link = 0; link < chain_.size(); ++link) {
      if (!chain_[link].is_needed_whole) continue;
      const Node& node = chain_[link].node;
      Node& whole = nodes_.emplace_back(concat(streams_[link].pieces));
      whole.outputs = node.outputs;
      whole.origins = node.origins;
    }
    return std::move(nodes_);
  }

 private:
  void choose_band_size(size_t link, size_t band_bytes) {
    constexpr int64_t kMostBands = 1024;
    constexpr int64_t kTileRows = 4;  // Winograd's
    Stream& stream = streams_[link];
    const Node& node = chain_[link].node;
    stream.rows = graph_.shape(node.outputs[0])[axis_];
    size_t bytes = graph_.type(node.outputs[0]).bytes();
    for (const Band::Rows& rows : divide(link, {0, stream.rows}).inputs) {
      bytes = std::max(bytes, graph_.type(node.inputs[rows.input]).bytes());
    }
    const int64_t fitting = band_bytes / ceil_div(bytes, stream.rows);
    stream.band_rows = std::max({int64_t{1}, fitting, stream.rows / kMostBands});
    if (axis_ > 0 && stream.band_rows >= kTileRows / 2) stream.quantum = kTileRows;
    stream.band_rows = std::max(stream.quantum, stream.band_rows / stream.quantum * stream.quantum);
  }

  Band divide(size_t link, Range rows) const {
    std::optional<Band> band = chain_[link].divider(axis_, rows);
    if (!band) throw Indivisible{};
    for (const Band::Rows& needed : band->inputs) {
      if (needed.range.size() <= 0) throw Indivisible{};
    }
    return std::move(*band);
  }

  // A producer that has not yet made what `link` needs for its rows up to `end`.
  std::optional<size_t> lagging_producer(size_t link, int64_t end) const {
    const Stream& stream = streams_[link];
    for (const Band::Rows& needed : divide(link, {stream.done, end}).inputs) {
      const auto producer = stream.producers.find(needed.input);
      if (producer != stream.producers.end() && streams_[producer->second].done < needed.range.end) {
        return producer->second;
      }
    }
    return std::nullopt;
  }

  // Makes the next piece: at least half a band, and more if the input for it is there already.
  void advance(size_t link) {
    Stream& stream = streams_[link];
    const auto after = [&](int64_t rows) {
      return std::min(stream.rows, stream.done + round_up(rows, stream.quantum));
    };
    int64_t fewest = stream.producers.empty() ? stream.band_rows : ceil_div(stream.band_rows, 2);
    int64_t most = stream.producers.empty() ? stream.band_rows : stream.band_rows + stream.band_rows / 2;
    while (const auto producer = lagging_producer(link, after(fewest))) advance(*producer);
    while (fewest < most) {
      const int64_t middle = (fewest + most + 1) / 2;
      if (lagging_producer(link, after(middle))) {
        most = middle - 1;
      } else {
        fewest = middle;
      }
    }
    compute(link, {stream.done, after(fewest)});
  }

  void compute(size_t link, Range rows) {
    Stream& stream = streams_[link];
    Node node = chain_[link].node;
    origins_ = &chain_[link].node.origins;
    const Band band = divide(link, rows);
    size_t streamed = 0;
    for (const auto& [input, axis, range] : band.inputs) {
      if (stream.producers.contains(input)) {
        node.inputs[input] = gather(stream.queues[input], range);
        ++streamed;
      } else {
        node.inputs[input] = slice(node.inputs[input], axis, range);
      }
    }
    if (streamed != stream.producers.size()) throw Indivisible{};
    if (band.parameters) node.parameters = band.parameters;
    const ValueId piece = add(std::move(node), with_rows(chain_[link].node.outputs[0], axis_, rows.size()));

    stream.done = rows.end;
    stream.pieces.push_back(piece);
    for (const auto& [reader, input] : stream.readers)
      streams_[reader].queues[input].push_back({piece, rows});
    if (stream.done == stream.rows) return;
    for (const Band::Rows& next : divide(link, {stream.done, stream.rows}).inputs) {
      if (stream.producers.contains(next.input)) drop_before(stream.queues[next.input], next.range.begin);
    }
  }

  // These rows as one value. The pieces that hold them become one piece.
  ValueId gather(std::deque<Piece>& queue, Range rows) {
    while (!queue.empty() && queue.front().rows.end <= rows.begin) queue.pop_front();
    if (queue.empty() || queue.front().rows.begin > rows.begin) throw Indivisible{};
    Piece joined = queue.front();
    ValueIds parts;
    for (; !queue.empty() && queue.front().rows.begin < rows.end; queue.pop_front()) {
      parts.push_back(queue.front().value);
      joined.rows.end = queue.front().rows.end;
    }
    if (parts.size() > 1) {
      joined.value = add(concat(parts), with_rows(parts[0], axis_, joined.rows.size()));
    }
    queue.push_front(joined);
    return slice(joined.value, axis_, {rows.begin - joined.rows.begin, rows.end - joined.rows.begin});
  }

  // A small remainder is copied out, so that the piece can die.
  void drop_before(std::deque<Piece>& queue, int64_t row) {
    while (!queue.empty() && queue.front().rows.end <= row) queue.pop_front();
    if (queue.empty() || queue.front().rows.begin >= row) return;
    const Range held = queue.front().rows;
    ValueId kept = slice(queue.front().value, axis_, {row - held.begin, held.size()});
    if (2 * (held.end - row) <= held.size()) kept = add({"Copy", {kept}}, graph_.type(kept));
    queue.front() = {kept, {row, held.end}};
  }

  ValueId slice(ValueId id, int64_t axis, Range rows) {
    if (rows.size() == graph_.shape(id)[axis]) return id;
    const SliceParameters bounds{{axis}, Ints{rows.begin}, Ints{rows.end}};
    return add({.op = "Slice", .inputs = {id}, .parameters = Parameters::of(bounds)},
               with_rows(id, axis, rows.size()));
  }

  Node concat(ValueIds parts) const {
    return {
        .op = "Concat", .inputs = std::move(parts), .parameters = Parameters::of(ConcatParameters{axis_})};
  }

  TensorType with_rows(ValueId id, int64_t axis, int64_t rows) const {
    TensorType type = graph_.type(id);
    type.shape[axis] = rows;
    return type;
  }

  ValueId add(Node node, TensorType type) {
    node.outputs = {graph_.add_value({.type = std::move(type)})};
    node.origins = *origins_;
    return nodes_.emplace_back(std::move(node)).outputs[0];
  }

  Graph& graph_;
  std::span<const ChainLink> chain_;
  const int64_t axis_;
  std::vector<Stream> streams_;
  std::vector<Node> nodes_;
  const Strings* origins_ = nullptr;  // of the link being computed
};

}  // namespace

bool stream_chain(Graph& graph, std::span<const ChainLink> chain, int64_t axis, size_t band_bytes) {
  try {
    std::ranges::move(Streamer(graph, chain, axis, band_bytes).run(), std::back_inserter(graph.nodes));
    return true;
  } catch (const Indivisible&) {
    return false;
  }
}

}  // namespace onnxrun
