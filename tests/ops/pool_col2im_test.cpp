// On random windows, each fast kernel of the pools and Col2Im against a plain loop, in both layouts and in
// bands.
#include <cmath>

#include "core/convert.h"
#include "core/system/thread_pool.h"
#include "kernels/onednn/version.h"
#include "support/nodes.h"

namespace onnxrun::testing {
namespace {

struct RandomWindows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  Shape image;

  explicit RandomWindows(Dice& dice) {
    const int64_t rank = dice(1, 3);
    kernel = dice.list(rank, 1, rank == 3 ? 3 : 5);
    strides = dice.list(rank, 1, 3);
    dilations = dice.list(rank, 1, dice(1, 2));
    pads = dice.list(2 * rank, 0, dice(0, 3));
    for (int64_t axis = 0; axis < rank; ++axis) {
      image.push_back((kernel[axis] - 1) * dilations[axis] + dice(1, axis + 1 == rank ? 40 : 5));
    }
  }

  Attributes attributes() const { return {{"strides", strides}, {"dilations", dilations}, {"pads", pads}}; }

  Shape windows() const {
    Shape counts;
    for (size_t i = 0; i < image.size(); ++i) {
      counts.push_back((image[i] + pads[i] + pads[image.size() + i] - (kernel[i] - 1) * dilations[i] - 1) /
                           strides[i] +
                       1);
    }
    return counts;
  }
};

Shape with_planes(Shape spatial, int64_t batch, int64_t channels) {
  spatial.insert(spatial.begin(), {batch, channels});
  return spatial;
}

Tensor channels_last(const Tensor& image) {
  Ints order = iota(image.rank());
  order.erase(order.begin() + 1);
  order.push_back(1);
  return transposed(image, order);
}

class Windows : public ::testing::Test {
  ThreadPool pool_{3};
  ThreadPool::Scope scope_{pool_};
};

TEST_F(Windows, PoolsMatchThePlainLoop) {
  int64_t bands = 0;
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomWindows windows(dice);
    const std::string op = dice.among({"MaxPool", "AveragePool"});
    Attributes attributes = windows.attributes();
    attributes.set("kernel_shape", windows.kernel);
    attributes.set("ceil_mode", dice(0, 1));
    if (op == "AveragePool") attributes.set("count_include_pad", dice(0, 1));
    Tensor input = dice.floats(with_planes(windows.image, dice(1, 2), dice.among({1, 3, 17, 70})));
    input.mutable_data<float>()[dice(0, input.count() - 1)] = NAN;
    input.mutable_data<float>()[dice(0, input.count() - 1)] = -INFINITY;

    const Tensor expected = TestNode{op, {convert(input, DataType::Float64)}, attributes}.run();
    const TestNode first{op, {input}, attributes};
    const TestNode last{"ChannelsLast" + op, {channels_last(input)}, attributes};
    for_each_instruction_set([&] {
      EXPECT_TRUE(tensors_close(first.run(), expected));
      EXPECT_TRUE(tensors_close(last.run(), channels_last(expected)));
    });
    bands += expect_bands_match(last, {1, 0, 1}, dice) + expect_bands_match(first, {1, 0}, dice);
  }
  EXPECT_GT(bands, 1200);
}

Tensor naive_col2im(const Tensor& columns, const RandomWindows& windows, int64_t channels) {
  const int64_t batch = columns.shape()[0];
  const Shape counts = windows.windows();
  Tensor image = Tensor::zeros(DataType::Float32, with_planes(windows.image, batch, channels));
  const float* next = columns.data<float>();
  for (int64_t plane = 0; plane < batch * channels; ++plane) {
    Ints tap(counts.size());
    Ints window(counts.size());
    do {
      do {
        int64_t offset = plane;
        bool inside = true;
        for (size_t i = 0; i < counts.size(); ++i) {
          const int64_t x = window[i] * windows.strides[i] + tap[i] * windows.dilations[i] - windows.pads[i];
          inside = inside && x >= 0 && x < windows.image[i];
          offset = offset * windows.image[i] + x;
        }
        if (inside) image.mutable_data<float>()[offset] += *next;
        ++next;
      } while (next_index(window, counts));
    } while (next_index(tap, windows.kernel));
  }
  return image;
}

// Returns the name of the channels-first kernel.
std::string expect_col2im_matches(const RandomWindows& windows, int64_t channels, Dice& dice) {
  const Tensor columns =
      dice.floats({dice(1, 3), channels * element_count(windows.kernel), element_count(windows.windows())});
  const Tensor expected = naive_col2im(columns, windows, channels);
  const auto node = [&](const char* op, const Tensor& input) {
    return TestNode{
        op, {input, Tensor::list(windows.image), Tensor::list(windows.kernel)}, windows.attributes()};
  };
  const TestNode first = node("Col2Im", columns);
  const TestNode last = node("ChannelsLastCol2Im", transposed(columns, {0, 2, 1}));
  for_each_instruction_set([&] {
    EXPECT_TRUE(tensors_close(first.run(), expected));
    EXPECT_TRUE(tensors_close(last.run(), channels_last(expected)));
  });
  EXPECT_TRUE(tensors_close(node("Col2Im", convert(columns, DataType::Float64)).run(), expected));
  EXPECT_EQ(expect_bands_match(first, {0}, dice) + expect_bands_match(last, {0}, dice), 2);
  return first.lower().kernel_name;
}

TEST_F(Windows, Col2ImMatchesANaiveLoop) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomWindows windows(dice);
    expect_col2im_matches(windows, dice.among({1, 2, 5, 19}), dice);
  }
}

TEST_F(Windows, Col2ImOfTilesIsAReorder) {
  int64_t on_onednn = 0;
  for (uint32_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    RandomWindows windows(dice);
    windows.strides = windows.kernel;
    std::ranges::fill(windows.dilations, 1);
    std::ranges::fill(windows.pads, 0);
    for (size_t axis = 0; axis < windows.image.size(); ++axis)
      windows.image[axis] = windows.kernel[axis] * dice(1, 6);
    on_onednn += expect_col2im_matches(windows, 3, dice).starts_with("onednn") ? 1 : 0;
  }
  EXPECT_EQ(on_onednn > 10, kernels::onednn::version().has_value());
}

TEST_F(Windows, Col2ImCutsALargePlaneIntoBlocks) {
  Dice dice(0);
  RandomWindows windows(dice);
  windows.kernel = {5, 3};
  windows.strides = {2, 3};
  windows.dilations = {2, 1};
  windows.pads = {3, 1, 0, 2};
  windows.image = {301, 260};
  expect_col2im_matches(windows, 1, dice);
}

}  // namespace
}  // namespace onnxrun::testing
