// Channels-last transposed convolution: each tap adds one matrix product to a line of the image.
#include <algorithm>
#include <vector>

#include "kernels/conv/algorithms.h"
#include "kernels/matmul/blocks.h"

namespace onnxrun::kernels {
namespace {

// Calls `visit(window, tap)` for each way in which a window reaches `position` on the image.
template <class Visit>
void for_each_source(const WindowAxis& axis, int64_t position, const Visit& visit) {
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    const int64_t distance = position + axis.pad_begin - tap * axis.dilation;
    if (distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.windows) {
      visit(distance / axis.stride, tap);
    }
  }
}

class TransposedConv {
 public:
  explicit TransposedConv(const Convolution& conv)
      : conv_(conv), axes_(conv.window.with_rank(3).axes), taps_(conv.taps()) {}

  void operator()(const ConvData<float>& data) const {
    // A part of a line stays in the cache for all its taps, and sound has only one line to share out.
    constexpr int64_t kPartWindows = 24 * kTileRows;
    const WindowAxis& x = axes_[2];
    const int64_t stride = std::clamp<int64_t>(x.image, 1, x.stride);
    const int64_t step = even_step(x.image, kPartWindows * stride, kTileRows * stride);
    const int64_t parts = ceil_div(x.image, step);
    parallel_for(conv_.batch * axes_[0].image * axes_[1].image * parts, [&](int64_t task, int) {
      const int64_t first = task % parts * step;
      compute_line(data, task / parts, {first, std::min(first + step, x.image)});
    });
  }

 private:
  void compute_line(const ConvData<float>& data, int64_t line, Range part) const {
    const WindowAxis& z = axes_[0];
    const WindowAxis& y = axes_[1];
    const WindowAxis& x = axes_[2];
    const int64_t pixel = conv_.groups * conv_.outputs;
    float* output = data.output + line * x.image * pixel;
    if (data.bias == nullptr) {
      std::fill_n(output + part.begin * pixel, part.size() * pixel, 0.0F);
    } else {
      for (int64_t i = part.begin; i < part.end; ++i) std::copy_n(data.bias, pixel, output + i * pixel);
    }

    const int64_t frame = line / y.image / z.image;
    if (conv_.inputs > 0) {
      for_each_source(z, line / y.image % z.image, [&](int64_t slice, int64_t z_tap) {
        for_each_source(y, line % y.image, [&](int64_t row, int64_t y_tap) {
          const int64_t source = (frame * z.windows + slice) * y.windows + row;
          add_line(data.input + source * x.windows * conv_.groups * conv_.inputs, data.weights,
                   (z_tap * y.kernel + y_tap) * x.kernel, part, output);
        });
      });
    }
    activate_rows(conv_.activation, output + part.begin * pixel, 1, 0, part.size() * pixel);
  }

  void add_line(const float* input, const float* weights, int64_t first_tap, Range part,
                float* output) const {
    const WindowAxis& x = axes_[2];
    const int64_t input_pixel = conv_.groups * conv_.inputs;
    const int64_t output_pixel = conv_.groups * conv_.outputs;
    const int64_t matrix_floats = packed_floats(conv_.inputs, conv_.outputs);
    for (int64_t tap = 0; tap < x.kernel; ++tap) {
      const Range windows = WindowAxis{.image = part.size()}.steps_on_image(
          tap * x.dilation - x.pad_begin - part.begin, x.stride, x.windows);
      if (windows.size() == 0) continue;
      const int64_t step = std::min(x.stride, x.image) * output_pixel;
      for (int64_t group = 0; group < conv_.groups; ++group) {
        float* target =
            output + (x.start(windows.begin) + tap * x.dilation) * output_pixel + group * conv_.outputs;
        gemm(windows.size(), input + windows.begin * input_pixel + group * conv_.inputs, input_pixel,
             {weights + (group * taps_ + first_tap + tap) * matrix_floats, conv_.inputs, conv_.outputs},
             {.data = target, .stride = step, .addend = target});
      }
    }
  }

  Convolution conv_;
  std::vector<WindowAxis> axes_;
  int64_t taps_;
};

}  // namespace

int64_t packed_transposed_conv_floats(const Convolution& conv) {
  return checked_mul(checked_mul(conv.groups, conv.taps()), packed_floats(conv.inputs, conv.outputs));
}

void pack_transposed_conv_weights(const Convolution& conv, const void* weights, float* packed) {
  const int64_t taps = conv.taps();
  const int64_t count = conv.inputs * conv.outputs;
  if (count == 0) return;
  parallel_ranges(conv.groups * taps, count, [&](int64_t begin, int64_t end) {
    std::vector<float> matrix(count);
    for (int64_t index = begin; index < end; ++index) {
      const UnalignedFloat* source =
          static_cast<const UnalignedFloat*>(weights) + index / taps * count * taps + index % taps;
      for (int64_t i = 0; i < count; ++i) matrix[i] = source[i * taps];
      pack_matrix({matrix.data(), conv.inputs, conv.outputs, conv.outputs},
                  packed + index * packed_floats(conv.inputs, conv.outputs));
    }
  });
}

ConvPlan plan_transposed_conv(const Convolution& conv) { return {"gemm_per_tap", 0, TransposedConv(conv)}; }

}  // namespace onnxrun::kernels
