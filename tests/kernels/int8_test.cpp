// Each 8-bit kernel against plain loops, bit for bit.
#include "kernels/conv/int8.h"

#include <cmath>
#include <random>

#include "core/system/storage.h"
#include "core/system/thread_pool.h"
#include "kernels/pool/int8.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using Bytes = std::vector<uint8_t>;
using Sums = std::vector<int32_t>;

enum class Spread { Extremes, Narrow, Highest };

// A product that saturates goes wrong on extremes. Narrow bytes lie around `centre`, but for a few.
Bytes random_bytes(int64_t count, uint32_t seed, Spread spread = Spread::Extremes, uint8_t centre = 0) {
  std::mt19937 random(seed);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) {
    byte = random() % 2 == 0 ? random() : std::array{0, 127, 128, 255}[random() % 4];
    if (spread == Spread::Narrow && random() % 200 != 0) byte = centre + random() % 65 - 32;
    if (spread == Spread::Highest) byte = 255;
  }
  return bytes;
}

int value_of(uint8_t byte, bool is_signed) { return is_signed ? static_cast<int8_t>(byte) : byte; }

uint8_t rounded(float steps, const Quantization& to, Interval limits) {
  const float value = std::nearbyint(steps) + static_cast<float>(to.zero);
  return static_cast<uint8_t>(static_cast<int>(std::clamp(value, limits.low, limits.high)));
}

float restored(uint8_t byte, const Quantization& from) {
  return static_cast<float>(value_of(byte, from.is_signed) - from.zero) * from.scale;
}

struct Product {
  Product(int64_t rows, int64_t depth, int64_t columns, uint32_t variant)
      : rows(rows), depth(depth), columns(columns), sums(rows * columns) {
    const auto spread = static_cast<Spread>(variant / 4 % 3);
    const bool b_signed = variant / 2 % 2 != 0;
    const bool transposed = variant % 5 < 2;
    from.is_signed = variant % 2 != 0;
    from.zero = value_of(random_bytes(1, variant)[0], from.is_signed);
    zeros = spread == Spread::Extremes ? random_bytes(columns, 4)
                                       : Bytes(columns, b_signed ? 0 : variant % 3 * 64);
    a = random_bytes(rows * depth, 1, spread, from.zero);
    b = random_bytes(depth * columns, 2, spread, zeros[0]);
    matrix = {b.data(), b_signed, depth, columns, transposed, 1, zeros.data(), true};
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t column = i % columns;
      for (int64_t k = 0; k < depth; ++k) {
        const uint8_t weight = b[transposed ? column * depth + k : k * columns + column];
        sums[i] += (value_of(a[i / columns * depth + k], from.is_signed) - from.zero) *
                   (value_of(weight, b_signed) - value_of(zeros[column], b_signed));
      }
    }
  }

  void run(ByteScheme scheme, const IntegerOutput& output) const {
    const Block packed(packed_bytes_size(depth, columns));
    const ByteProducts products(1, rows, depth, columns);
    const Block scratch(products.scratch_bytes());
    products.run({a.data(), from}, pack_bytes(matrix, scheme, packed.data()), output, scratch.data());
  }

  int64_t rows, depth, columns;
  Sums sums;
  Bytes a, b, zeros;
  Quantization from;
  ByteMatrix matrix;
};

TEST(ByteProduct, IsExactAtOddSizesAndExtremes) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  uint32_t variant = 0;
  for (const int64_t rows : {1, 2, 9, 13, 101}) {
    for (const int64_t depth : {0, 1, 16, 33, 132}) {
      for (const int64_t columns : {1, 7, 15, 32, 41, 53, 130}) {
        const Product product(rows, depth, columns, variant++);
        testing::for_each_instruction_set([&] {
          std::vector<ByteScheme> schemes = byte_schemes();
          schemes.push_back(best_byte_scheme(product.matrix));
          for (const ByteScheme scheme : schemes) {
            Sums result(rows * columns, 77);
            product.run(scheme, {.data = result.data(), .stride = columns});
            ASSERT_EQ(result, product.sums)
                << rows << " x " << depth << " x " << columns << " " << scheme.name();
          }
        });
      }
    }
  }
}

TEST(ByteProduct, FinishesAsFloatsOrBytes) {
  constexpr int64_t kRows = 8;
  constexpr int64_t kColumns = 43;
  const Product product(kRows, 20, kColumns, 1);
  const std::vector<float> scales = testing::random_floats(kColumns, 1);
  const std::vector<float> bias = testing::random_floats(kColumns, 2);
  const std::vector<float> residual = testing::random_floats(kRows * kColumns, 3);
  const Sums offsets(product.sums.begin(), product.sums.begin() + kColumns);
  const Bytes other = random_bytes(kRows * kColumns, 4);
  ByteTable::Values values;
  std::ranges::copy(random_bytes(256, 5), values.begin());
  const ByteTable table(values);
  const Quantization result{0.3F, -5, true};
  const ByteArithmetic addition{ByteArithmetic::Kind::Add, {0.2F, 9}, {0.1F, -3, true}, {0.25F, 20}};

  std::vector<float> floats;
  Bytes bytes;
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    const auto sum = static_cast<float>(product.sums[i] + offsets[i % kColumns]);
    const float scale = 0.001F * scales[i % kColumns];
    floats.push_back(std::max(sum * scale + bias[i % kColumns] + residual[i], 0.0F));
    const uint8_t byte =
        rounded(sum * (scale / result.scale) + bias[i % kColumns] / result.scale, result, {-5, 127});
    const float total = restored(values[byte], addition.a) + restored(other[i], addition.b);
    bytes.push_back(rounded(total / addition.result.scale, addition.result, addition.limits));
  }
  testing::for_each_instruction_set([&] {
    std::vector<float> got_floats = residual;
    IntegerOutput output{IntegerOutput::Type::Floats,
                         got_floats.data(),
                         kColumns,
                         offsets.data(),
                         0.001F,
                         scales.data(),
                         true,
                         bias.data(),
                         got_floats.data(),
                         {Activation::Kind::Relu},
                         result};
    product.run(general_byte_scheme(), output);
    EXPECT_EQ(got_floats, floats);

    Bytes got_bytes(bytes.size());
    output.type = IntegerOutput::Type::Bytes;
    output.data = got_bytes.data();
    output.residual = other.data();
    output.table = &table;
    output.addition = &addition;
    product.run(general_byte_scheme(), output);
    EXPECT_EQ(got_bytes, bytes);
  });
}

WindowAxis axis(int64_t image, int64_t kernel, int64_t pad = 0, int64_t stride = 1, int64_t dilation = 1) {
  WindowAxis result{image, 0, kernel, stride, dilation, pad, pad / 2 + 1};
  result.windows = (image + pad + result.pad_end - result.extent()) / stride + 1;
  return result;
}

// Calls `visit(window, tap, pixel)` for each tap that lies on the image; windows and pixels count through
// frames.
void for_each_tap(int64_t frames, const WindowGeometry& geometry, Callback<int64_t, int64_t, int64_t> visit) {
  const Shape windows = geometry.windows_shape();
  const Shape kernel = geometry.kernel_shape();
  Ints at(3);
  Ints tap(3);
  for (int64_t window = 0; window < frames * element_count(windows); ++window, next_index(at, windows)) {
    for (int64_t index = 0; index < element_count(kernel); ++index, next_index(tap, kernel)) {
      int64_t pixel = window / element_count(windows);
      bool inside = true;
      for (int i = 0; i < 3; ++i) {
        const WindowAxis& along = geometry.axes[i];
        const int64_t place = along.start(at[i]) + tap[i] * along.dilation;
        inside = inside && place >= 0 && place < along.image;
        pixel = pixel * along.image + place;
      }
      if (inside) visit(window, index, pixel);
    }
  }
}

using Planner = std::optional<BytePlan> (*)(const ByteConvolution&);

void check_convolutions(Planner planner, std::vector<ByteConvolution> convolutions) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  uint32_t variant = 0;
  for (ByteConvolution& conv : convolutions) {
    conv.window = conv.window.with_rank(3);
    const bool w_signed = ++variant / 2 % 2 != 0;
    // Very many channels are there to reach the largest sums.
    const Spread spread = conv.inputs > 900 ? Spread::Highest : Spread::Extremes;
    const Quantization from{1, spread == Spread::Highest ? 0 : 100,
                            variant % 2 != 0 && spread != Spread::Highest};
    const int64_t filters = conv.groups * conv.outputs;
    const int64_t depth = conv.inputs * conv.taps();
    const int64_t pixel_size = conv.groups * conv.inputs;
    const Bytes image =
        random_bytes(conv.batch * element_count(conv.window.image_shape()) * pixel_size, 1, spread);
    const Bytes weights = random_bytes(filters * depth, 2, spread);
    const Bytes zeros = spread == Spread::Highest ? Bytes(filters) : random_bytes(filters, 3);
    const ByteMatrix matrix{weights.data(), w_signed && spread != Spread::Highest,
                            depth,          filters,
                            true,           conv.taps(),
                            zeros.data(),   true};
    Sums expected(conv.pixels() * filters);
    for_each_tap(conv.batch, conv.window, [&](int64_t window, int64_t tap, int64_t pixel) {
      for (int64_t filter = 0; filter < filters; ++filter) {
        const uint8_t* channels = &image[pixel * pixel_size + filter / conv.outputs * conv.inputs];
        for (int64_t channel = 0; channel < conv.inputs; ++channel) {
          expected[window * filters + filter] +=
              (value_of(channels[channel], from.is_signed) - from.zero) *
              (value_of(weights[filter * depth + channel * conv.taps() + tap], matrix.is_signed) -
               value_of(zeros[filter], matrix.is_signed));
        }
      }
    });
    testing::for_each_instruction_set([&] {
      const std::optional<BytePlan> plan = planner(conv);
      ASSERT_TRUE(plan) << variant;
      const Block memory(plan->packed_bytes);
      const Block scratch(plan->scratch_bytes);
      const ByteWeights packed = plan->pack(matrix, true, memory.data());
      Sums result(expected.size(), 77);
      plan->run({image.data(), from, &packed, {.data = result.data(), .stride = filters}, scratch.data()});
      ASSERT_EQ(result, expected) << "convolution " << variant;
    });
  }
}

TEST(ByteConvolution, AsAProduct) {
  check_convolutions([](const ByteConvolution& conv) { return std::optional(plan_byte_gemm_conv(conv)); },
                     {{2, 1, 3, 17, {{axis(17, 7, 3, 2), axis(19, 7, 3, 2)}}},
                      {1, 1, 24, 70, {{{9, 9}, {13, 13}}}},
                      {1, 1, 5, 3, {{axis(9, 1), axis(8, 1, 0, 2)}}},
                      {2, 5, 6, 7, {{axis(30, 4, 2, 3, 2)}}},
                      {1, 2, 37, 2, {{axis(4, 2, 1), axis(5, 3, 1, 1, 2), axis(6, 2, 4)}}},
                      {1, 1, 2, 2, {{axis(3, 2, 5), axis(2, 3, 9)}}}});
}

TEST(ByteConvolution, Depthwise) {
  check_convolutions(plan_byte_depthwise_conv, {{2, 19, 1, 1, {{axis(9, 3, 1), axis(11, 3, 1)}}},
                                                {1, 72, 1, 1, {{axis(23, 5, 2, 2), axis(14, 5, 2, 2)}}},
                                                {3, 3, 1, 1, {{axis(40, 2, 0, 3, 2), axis(70, 4, 3, 1, 3)}}},
                                                {1, 33, 1, 1, {{axis(300, 7, 6, 3)}}},
                                                {1, 1, 1, 1, {{axis(1, 1), axis(1, 1)}}}});
}

TEST(ByteConvolution, Winograd) {
  check_convolutions(plan_byte_winograd_conv, {{2, 1, 32, 17, {{axis(9, 3, 1), axis(11, 3, 1)}}},
                                               {1, 1, 35, 70, {{axis(4, 3), axis(70, 3, 3)}}},
                                               {3, 1, 48, 1, {{axis(1, 3, 1), axis(1, 3, 1)}}},
                                               {1, 1, 917, 3, {{axis(4, 3), axis(3, 3)}}}});
  const ByteConvolution too_deep{1, 1, 918, 3, {{{}, axis(4, 3), axis(3, 3)}}};
  EXPECT_FALSE(plan_byte_winograd_conv(too_deep));
}

TEST(BytePool, TakesMaximaAndAverages) {
  constexpr int64_t kChannels = 37;
  const WindowGeometry geometry{{axis(3, 2), axis(7, 3, 1, 2), axis(9, 2, 3, 1, 2)}};
  const Bytes image = random_bytes(2 * 3 * 7 * 9 * kChannels, 1);
  const int64_t windows = 2 * element_count(geometry.windows_shape());
  for (const Quantization from : {Quantization{0.3F, 100}, Quantization{0.2F, -7, true}}) {
    const Quantization to{0.11F, 5, !from.is_signed};
    Sums sums(windows * kChannels);
    Sums taps(windows);
    Bytes maxima(sums.size(), from.flip());
    for_each_tap(2, geometry, [&](int64_t window, int64_t, int64_t pixel) {
      ++taps[window];
      for (int64_t channel = 0; channel < kChannels; ++channel) {
        const int value = value_of(image[pixel * kChannels + channel], from.is_signed);
        uint8_t& most = maxima[window * kChannels + channel];
        most = std::max(value, value_of(most, from.is_signed));
        sums[window * kChannels + channel] += value - from.zero;
      }
    });
    Bytes averages;
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto divisor = static_cast<float>(std::max(taps[i / kChannels], 1));
      averages.push_back(
          rounded(static_cast<float>(sums[i]) * (from.scale / to.scale) / divisor, to, to.limits()));
    }
    testing::for_each_instruction_set([&] {
      Bytes result(sums.size());
      pool_bytes({Pool::Kind::Max, geometry, 2, kChannels}, image.data(), from, result.data(), to);
      EXPECT_EQ(result, maxima);
      pool_bytes({Pool::Kind::Average, geometry, 2, kChannels}, image.data(), from, result.data(), to);
      EXPECT_EQ(result, averages);
    });
  }
}

TEST(ByteTable, GivesEveryValue) {
  ByteTable::Values values;
  std::ranges::copy(random_bytes(256, 1), values.begin());
  Bytes x(256 + 45);
  Bytes expected;
  for (size_t i = 0; i < x.size(); ++i) expected.push_back(values[x[i] = i * 7]);
  testing::for_each_instruction_set([&] {
    Bytes y = x;
    ByteTable(values).apply(y.data(), std::ssize(y), y.data());
    EXPECT_EQ(y, expected);
  });
}

TEST(ByteArithmetic, MultipliesEachRowByOne) {
  constexpr int64_t kCount = 45;
  const ByteArithmetic product{
      ByteArithmetic::Kind::Mul, {0.03F, -9, true}, {0.02F, 130}, {0.05F, 3, true}, {-20, 99}};
  const Bytes a = random_bytes(3 * kCount, 1);
  const Bytes b = random_bytes(kCount, 2);
  Bytes expected;
  for (size_t i = 0; i < a.size(); ++i) {
    const float value = restored(a[i], product.a) * restored(b[i % kCount], product.b);
    expected.push_back(rounded(value / product.result.scale, product.result, product.limits));
  }
  testing::for_each_instruction_set([&] {
    Bytes y(a.size());
    product.apply(a.data(), b.data(), 3, kCount, y.data());
    EXPECT_EQ(y, expected);
  });
}

TEST(Quantize, RoundsTiesToEvenAndSaturates) {
  std::vector<float> x = {NAN, INFINITY, -INFINITY, 1e30F};
  for (int quarter = -301; quarter < 300; ++quarter) x.push_back(static_cast<float>(quarter) / 4);
  const int64_t count = std::ssize(x);
  testing::for_each_instruction_set([&] {
    std::vector<uint8_t> bytes(count);
    std::vector<float> floats(count);
    quantize(x.data(), count, 0.5F, 3, {-128, 127}, bytes.data());
    dequantize(bytes.data(), true, count, 0.5F, 3, floats.data());
    for (int64_t i = 0; i < count; ++i) {
      const float expected = std::fmin(std::fmax(std::nearbyint(x[i] * 2) + 3, -128.0F), 127.0F);
      ASSERT_EQ(static_cast<int8_t>(bytes[i]), expected) << x[i];
      ASSERT_EQ(floats[i], (expected - 3) / 2);
    }
  });
}

TEST(Quantize, ExtentHoldsZeroAndSkipsNan) {
  std::vector<float> x(37, 2);
  x[3] = NAN;
  x[36] = 5;
  testing::for_each_instruction_set([&] {
    const Interval extent = extent_with_zero(x.data(), std::ssize(x));
    EXPECT_EQ(extent.low, 0);
    EXPECT_EQ(extent.high, 5);
  });
}

}  // namespace
}  // namespace onnxrun::kernels
