#include <array>
#include <cstring>
#include <utility>

#include "kernels/conv/int8.h"

namespace onnxrun::kernels {
namespace {

// Lays out one group's channels of each window as a row of [tap][channel].
class WindowGather {
 public:
  explicit WindowGather(const ByteConvolution& conv)
      : axes_{conv.window.axes[0], conv.window.axes[1], conv.window.axes[2]},
        channels_(conv.inputs),
        pixel_(conv.groups * conv.inputs),
        line_(axes_[2].image * pixel_),
        plane_(axes_[1].image * line_),
        size_(conv.batch * axes_[0].image * plane_),
        taps_together_(conv.groups == 1 && axes_[2].dilation == 1 ? axes_[2].kernel : 1) {
    const auto& [z_axis, y_axis, x_axis] = axes_;
    for (int64_t z = 0; z < z_axis.extent(); z += z_axis.dilation) {
      for (int64_t y = 0; y < y_axis.extent(); y += y_axis.dilation) {
        for (int64_t x = 0; x < x_axis.extent(); x += taps_together_ * x_axis.dilation)
          runs_.push_back(z * plane_ + y * line_ + x * pixel_);
      }
    }
  }

  void gather(const uint8_t* image, int64_t group, uint8_t padding, Range rows, uint8_t* target,
              int64_t stride) const {
    const auto& [z_axis, y_axis, x_axis] = axes_;
    const Range inside{x_axis.windows_with(0).begin, x_axis.windows_with(x_axis.kernel - 1).end};
    const int64_t span =
        ((z_axis.extent() - 1) * plane_) + ((y_axis.extent() - 1) * line_) + x_axis.extent() * pixel_;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t line = row / x_axis.windows;
      const int64_t y = line % y_axis.windows;
      const int64_t z = line / y_axis.windows % z_axis.windows;
      const int64_t frame = line / y_axis.windows / z_axis.windows;
      const int64_t origin =
          (frame * z_axis.image + z_axis.start(z)) * plane_ + y_axis.start(y) * line_ + group * channels_;
      Taps taps{z_axis.taps(z), y_axis.taps(y), {}};
      const bool whole_lines = taps[0].size() == z_axis.kernel && taps[1].size() == y_axis.kernel;
      const int64_t first = row - line * x_axis.windows;
      const int64_t last = std::min(x_axis.windows, first + rows.end - row);
      for (int64_t x = first; x < last; ++x, target += stride) {
        const int64_t at = origin + x_axis.start(x) * pixel_;
        const bool whole_line = x >= inside.begin && x < inside.end;
        if (whole_lines && whole_line && at + span + kChunk <= size_) {
          copy_whole(image + at, target);
        } else {
          taps[2] = x_axis.taps(x);
          copy_partly(image, at, taps, padding, target);
        }
      }
      row += last - first;
    }
  }

 private:
  using Taps = std::array<Range, 3>;
  static constexpr int64_t kChunk = 32;

  // Reads and writes up to a chunk too much.
  void copy_whole(const uint8_t* source, uint8_t* target) const {
    const int64_t count = taps_together_ * channels_;
    const auto copy_runs = [&](auto size) {
      for (const int64_t run : runs_) std::memcpy(std::exchange(target, target + count), source + run, size);
    };
    count <= kChunk ? copy_runs(std::integral_constant<size_t, kChunk>()) : copy_runs(count);
  }

  void copy_partly(const uint8_t* image, int64_t at, const Taps& taps, uint8_t padding,
                   uint8_t* target) const {
    const auto& [z_axis, y_axis, x_axis] = axes_;
    std::memset(target, padding, z_axis.kernel * y_axis.kernel * x_axis.kernel * channels_);
    const int64_t together = taps_together_ == 1 ? 1 : taps[2].size();
    for (int64_t z = taps[0].begin; z < taps[0].end; ++z) {
      for (int64_t y = taps[1].begin; y < taps[1].end; ++y) {
        const int64_t line = at + z * z_axis.dilation * plane_ + y * y_axis.dilation * line_;
        for (int64_t x = taps[2].begin; x < taps[2].end; x += together) {
          std::copy_n(image + (line + x * x_axis.dilation * pixel_), together * channels_,
                      target + ((z * y_axis.kernel + y) * x_axis.kernel + x) * channels_);
        }
      }
    }
  }

  std::array<WindowAxis, 3> axes_;
  int64_t channels_;
  int64_t pixel_;  // these four in bytes
  int64_t line_;
  int64_t plane_;
  int64_t size_;
  int64_t taps_together_;      // that lie side by side in the image
  std::vector<int64_t> runs_;  // where those begin in a window
};

bool is_pointwise(const ByteConvolution& conv) {
  return conv.groups == 1 && std::ranges::all_of(conv.window.axes, [](const WindowAxis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.windows == axis.image && axis.pad_begin == 0;
         });
}

}  // namespace

BytePlan plan_byte_gemm_conv(const ByteConvolution& conv) {
  const int64_t groups = conv.groups;
  const int64_t outputs = conv.outputs;
  const int64_t depth = conv.taps() * conv.inputs;
  const int64_t group_bytes = packed_bytes_size(depth, outputs);
  const ByteProducts products(groups, conv.pixels(), depth, outputs);

  const auto pack = [=](const ByteMatrix& filters, bool constant, std::byte* memory) {
    return pack_column_groups(filters, groups, constant ? best_byte_scheme(filters) : general_byte_scheme(),
                              memory);
  };
  const auto run = [=, windows = WindowGather(conv), pointwise = is_pointwise(conv)](const ByteData& data) {
    products.for_each(data.scratch, [&](int64_t group, std::byte* scratch) {
      const auto copy = [&](Range rows, uint8_t* target, int64_t stride) {
        windows.gather(data.input, group, static_cast<uint8_t>(data.quantization.zero), rows, target, stride);
      };
      const Callback<Range, uint8_t*, int64_t> gather = copy;
      products.run({data.input, data.quantization, pointwise ? nullptr : &gather},
                   data.weights->matrices[group], data.output.from(0, group * outputs), scratch);
    });
  };
  return {"int8_conv", checked_mul(groups, group_bytes), products.scratch_bytes(), pack, run};
}

}  // namespace onnxrun::kernels
