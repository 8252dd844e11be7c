// ArgMax, ArgMin, Hardmax and TopK. As in NumPy, NaN is the pick of both ArgMax and ArgMin, and sorts last.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/reduce/arg_best.h"
#include "kernels/reduce/fold.h"
#include "ops/op.h"
#include "ops/reduce/lines.h"

namespace onnxrun {
namespace {

// Unsigned numbers that order a line as wanted, the best first. They let all types share one search.
using Key = uint64_t;

struct Order {
  bool largest_first;
  bool nan_first;
};

template <class T>
Key ascending_key(T x) {
  constexpr Key kSign = Key{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<int64_t>(x + 0.0);  // the sum makes the two zeros equal
    return bits ^ ((bits >> 63) | kSign);
  } else {
    return std::is_signed_v<T> ? static_cast<Key>(x) ^ kSign : x;
  }
}

template <class T>
void read_keys(const std::byte* data, int64_t start, int64_t stride, int64_t count, Order order, Key* keys) {
  const T* x = reinterpret_cast<const T*>(data) + start;
  const Key flip = order.largest_first ? ~Key{0} : 0;
  const Key nan = order.nan_first ? 0 : ~Key{0};
  for (int64_t i = 0; i < count; ++i, x += stride) keys[i] = std::isnan(*x) ? nan : ascending_key(*x) ^ flip;
}

using KeyReader = decltype(&read_keys<float>);
using Keys = std::array<Key, Lines::kBundle>;

KeyReader key_reader(DataType dtype) {
  KeyReader reader = nullptr;
  Numbers::dispatch(dtype, [&]<class T>() { reader = read_keys<T>; });
  return reader;
}

struct Search {
  Lines lines;
  KeyReader read;
  Order order;
  bool prefers_last = false;
  kernels::FoldFunction float32_fold = nullptr;

  // Calls `visit(key, position)` for each element of a line.
  template <class Visitor>
  void walk(const std::byte* x, int64_t line, const Visitor& visit) const {
    Keys keys;
    const int64_t start = lines.start(line);
    for (int64_t first = 0; first < lines.length; first += Lines::kBundle) {
      const int64_t count = std::min(Lines::kBundle, lines.length - first);
      read(x, start + first * lines.inner, lines.inner, count, order, keys.data());
      for (int64_t i = 0; i < count; ++i) visit(keys[i], first + i);
    }
  }

  // Faster than keys. Along memory, the vector fold finds the best value, and a second look its first place.
  void find_best_floats(const float* x, int64_t width, int64_t* positions) const {
    if (lines.inner > 1)
      return kernels::find_best_across(x, width, lines.length, lines.inner, order.largest_first, positions);
    double total = 0;
    float32_fold({x, &total, 1, 1, lines.length, 1});
    const auto best = static_cast<float>(total);
    const float* end = x + lines.length;
    *positions = (std::isnan(best) ? std::find_if(x, end, [](float v) { return std::isnan(v); })
                                   : std::find(x, end, best)) -
                 x;
  }

  void find_best(const std::byte* x, int64_t line, int64_t width, int64_t* positions) const {
    if (float32_fold != nullptr && !prefers_last && lines.length <= INT32_MAX) {
      return find_best_floats(reinterpret_cast<const float*>(x) + lines.start(line), width, positions);
    }
    Keys best;
    std::fill_n(best.begin(), width, ~Key{0});
    std::fill_n(positions, width, 0);
    const auto consider = [&, last = prefers_last](int64_t i, Key key, int64_t position) {
      if (key > best[i] || (key == best[i] && !last)) return;
      best[i] = key;
      positions[i] = position;
    };
    if (width == 1) return walk(x, line, [&](Key key, int64_t position) { consider(0, key, position); });
    Keys keys;
    const int64_t start = lines.start(line);
    for (int64_t position = 0; position < lines.length; ++position) {
      read(x, start + position * lines.inner, 1, width, order, keys.data());
      for (int64_t i = 0; i < width; ++i) consider(i, keys[i], position);
    }
  }
};

template <bool kLargest>
void arg_best(OpContext& op) {
  const bool keep_dimension = op.flag("keepdims", true);
  const bool prefers_last = op.flag("select_last_index");
  const int64_t axis = op.axis(op.rank(0), 0);
  Search search{{op.shape(0), axis}, key_reader(op.dtype(0)), {kLargest, true}, prefers_last};
  if (op.dtype(0) == DataType::Float32)
    search.float32_fold = float32_fold_function(kLargest ? kernels::Fold::Max : kernels::Fold::Min);
  require(search.lines.length > 0 || search.lines.count() == 0,
          "axis {} of the shape {} has no element to pick", axis, op.shape(0));
  Shape shape = op.shape(0);
  shape[axis] = 1;
  if (!keep_dimension) shape.erase(shape.begin() + axis);
  op.output(DataType::Int64, shape);
  op.divisible([=](int64_t along, Range rows) -> std::optional<Band> {
    if (keep_dimension && along == axis) return std::nullopt;
    return Band{{{0, keep_dimension || along < axis ? along : along + 1, rows}}};
  });
  op.run("search", [search](const Buffers& io) {
    search.lines.for_each_bundle([&](int64_t line, int64_t width) {
      search.find_best(io.in(0), line, width, io.out<int64_t>() + line);
    });
  });
}

void hardmax(OpContext& op) {
  // Before opset 13 all the axes from this one on are one line.
  const bool flattens = op.opset() < 13;
  const int64_t axis = op.axis(op.rank(0), flattens ? 1 : -1);
  Lines lines(op.shape(0), axis);
  if (flattens) lines.length *= std::exchange(lines.inner, 1);
  const Search search{lines, key_reader(op.dtype(0)), {true, true}};
  op.output(op.type(0));
  op.run<Floats>(op.dtype(0), "search", [search, lines]<class T>(const Buffers& io) {
    T* y = io.out<T>();
    std::fill_n(y, lines.count() * lines.length, 0);
    lines.for_each_bundle([&](int64_t line, int64_t width) {
      std::array<int64_t, Lines::kBundle> positions;
      search.find_best(io.in(0), line, width, positions.data());
      for (int64_t i = 0; i < width; ++i) y[lines.start(line + i) + positions[i] * lines.inner] = 1;
    });
  });
}

using Candidate = std::pair<Key, int64_t>;  // the position breaks ties

// Leaves the best k in order. Whenever `room` fills up it is cut down to k, and sets a bar for the rest.
void select_best(const Search& search, const std::byte* x, int64_t line, int64_t k,
                 std::span<Candidate> room) {
  auto end = room.begin();
  Key bar = ~Key{0};
  const auto cut = [&] {
    std::nth_element(room.begin(), room.begin() + k - 1, end);
    end = room.begin() + k;
    bar = room[k - 1].first;
  };
  search.walk(x, line, [&](Key key, int64_t position) {
    if (key > bar) return;
    if (end == room.end()) cut();
    *end++ = {key, position};
  });
  cut();
  std::sort(room.begin(), end);
}

void top_k(OpContext& op) {
  const bool largest = op.flag("largest", true);
  op.ignore("sorted");  // any order will do if it is 0
  const int64_t axis = op.axis(op.rank(0), -1);
  const int64_t k = op.opset() < 10 ? op.attribute<int64_t>("k") : op.int_scalar(1);
  const Search search{{op.shape(0), axis}, key_reader(op.dtype(0)), {largest, largest}};
  const Lines& lines = search.lines;
  require(0 <= k && k <= lines.length, "k is {}, but axis {} has {} elements", k, axis, lines.length);
  Shape shape = op.shape(0);
  shape[axis] = k;
  op.output(op.dtype(0), shape);
  op.output(DataType::Int64, shape);
  if (op.shapes_only()) return;

  const int64_t room = std::min(lines.length, 2 * k + 64);
  const int64_t batch = ceil_div(4096, lines.length);
  const bool is_shared = lines.count() > batch;
  op.scratch((is_shared ? thread_count() : 1) * room * sizeof(Candidate));
  op.run("top_k", [=, size = size_of(op.dtype(0))](const Buffers& io) {
    parallel_for(ceil_div(lines.count(), batch), [&](int64_t task, int worker) {
      const std::span best(reinterpret_cast<Candidate*>(io.scratch) + worker * room, room);
      for (int64_t line = task * batch; line < std::min(lines.count(), (task + 1) * batch); ++line) {
        select_best(search, io.in(0), line, k, best);
        const std::byte* values = io.in(0) + lines.start(line) * size;
        for (int64_t i = 0, at = lines.start(line, k); i < k; ++i, at += lines.inner) {
          if (io.out(0) != nullptr)
            std::memcpy(io.out(0) + at * size, values + best[i].second * lines.inner * size, size);
          if (io.out(1) != nullptr) io.out<int64_t>(1)[at] = best[i].second;
        }
      }
    });
  });
}

const OperatorRows kRows{
    {"ArgMax", 1, 1, arg_best<true>, WidensHalves},
    {"ArgMin", 1, 1, arg_best<false>, WidensHalves},
    {"Hardmax", 1, 1, hardmax, WidensHalves},
    {"TopK", 1, 2, top_k, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
