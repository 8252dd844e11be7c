#include "ops/indexing/addressing.h"

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "kernels/copy/item_size.h"

namespace onnxrun {

void Addressing::for_each_batch(const Buffers& io, Range range,
                                Callback<int64_t, std::span<const int64_t>> use) const {
  constexpr int64_t kBatch = 512;
  std::array<int64_t, kBatch> buffer;
  for (int64_t first = range.begin; first < range.end; first += kBatch) {
    const auto slices = std::span(buffer).first(std::min(kBatch, range.end - first));
    locate(io, first, slices);
    use(first, slices);
  }
}

IndexInput::IndexInput(const OpContext& op, size_t input)
    : input_(input), wide_(op.dtype(input) == DataType::Int64) {
  require(wide_ || op.dtype(input) == DataType::Int32, "input {} must be int32 or int64, but is {}", input,
          op.type(input));
}

void IndexInput::within(const Buffers& io, int64_t first, int64_t size, std::span<int64_t> positions) const {
  const auto read = [&](const auto* indices) {
    for (int64_t& position : positions) {
      position = *indices++;
      if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)) [[unlikely]]
        position = within(io, first + (&position - positions.data()), size);
    }
  };
  wide_ ? read(io.in<int64_t>(input_) + first) : read(io.in<int32_t>(input_) + first);
}

Addressing address_elements(const OpContext& op, int64_t axis) {
  const Shape& data = op.shape(0);
  Shape shape = op.shape(1);
  int64_t rank = op.rank(0);
  require(op.rank(1) == rank, "the indices {} must have the rank of the data {}", shape, data);
  for (int64_t other = 0; other < rank; ++other) {
    require(other == axis || shape[other] <= data[other],
            "the indices {} are longer than the data {} on axis {}", shape, data, other);
  }
  Ints strides = strides_of(data);
  const int64_t index_stride = std::exchange(strides[axis], 0);
  for (; rank > 1 && strides[rank - 2] == shape[rank - 1] * strides[rank - 1]; --rank) {
    shape[rank - 2] *= shape[rank - 1];  // longer runs
    strides[rank - 2] = strides[rank - 1];
  }

  const auto locate = [=, indices = IndexInput(op, 1), length = data[axis]](const Buffers& io, int64_t first,
                                                                            std::span<int64_t> slices) {
    std::array<int64_t, limits::kRank> position;
    int64_t base = 0;
    for (int64_t i = rank - 1, rest = first; i >= 0; rest /= shape[i--]) {
      position[i] = rest % shape[i];
      base += position[i] * strides[i];
    }
    const int64_t last = rank - 1;
    const int64_t step = strides[last];
    while (!slices.empty()) {
      const int64_t count = std::min(std::ssize(slices), shape[last] - position[last]);
      indices.within(io, first, length, slices.first(count));
      for (int64_t i = 0; i < count; ++i) slices[i] = slices[i] * index_stride + base + i * step;
      first += count;
      slices = slices.subspan(count);
      base -= position[last] * step;
      position[last] = 0;
      for (int64_t i = last - 1; i >= 0; --i) {
        base += strides[i];
        if (++position[i] < shape[i]) break;
        position[i] = 0;
        base -= shape[i] * strides[i];
      }
    }
  };
  return {op.count(1), 1, locate};
}

Addressing address_by_coordinates(const OpContext& op, int64_t batch_axes, Shape& picked) {
  const Shape& data = op.shape(0);
  const Shape& shape = op.shape(1);
  require(!shape.empty(), "the indices must have at least 1 dimension");
  require(batch_axes >= 0 && batch_axes < op.rank(1) && batch_axes <= op.rank(0) &&
              std::equal(shape.begin(), shape.begin() + batch_axes, data.begin()),
          "the data {} and the indices {} do not share {} batch axes", data, shape, batch_axes);
  const int64_t sliced_from = batch_axes + shape.back();
  require(sliced_from <= op.rank(0), "the indices {} have more coordinates than the data {} has axes", shape,
          data);
  picked.assign(shape.begin(), shape.end() - 1);
  picked.insert(picked.end(), data.begin() + sliced_from, data.end());

  const Shape sizes(data.begin() + batch_axes, data.begin() + sliced_from);
  const int64_t picks_per_batch = element_count(shape, batch_axes, op.rank(1) - 1);
  const auto locate = [=, indices = IndexInput(op, 1)](const Buffers& io, int64_t pick,
                                                       std::span<int64_t> slices) {
    int64_t at = pick * std::ssize(sizes);
    for (int64_t& slice : slices) {
      slice = pick++ / picks_per_batch;
      for (const int64_t size : sizes) slice = slice * size + indices.within(io, at++, size);
    }
  };
  return {element_count(shape, 0, op.rank(1) - 1), element_count(data, sliced_from, op.rank(0)), locate};
}

void run_gather(OpContext& op, std::string name, Addressing addressing) {
  const int64_t slice_bytes = addressing.width * size_of(op.dtype(0));
  op.reads_unaligned(0);
  op.run(std::move(name), [slice_bytes, addressing = std::move(addressing)](const Buffers& io) {
    const auto copy_slices = [&](int64_t first, std::span<const int64_t> slices) {
      kernels::with_item_size(slice_bytes, [&](auto size) {
        const std::byte* data = io.in(0);
        std::byte* out = io.out() + first * size;
        for (size_t i = 0; i < slices.size(); ++i) std::memcpy(out + i * size, data + slices[i] * size, size);
      });
    };
    parallel_ranges(addressing.count, 2 + slice_bytes / 8, [&](int64_t begin, int64_t end) {
      addressing.for_each_batch(io, {begin, end}, copy_slices);
    });
  });
}

}  // namespace onnxrun
