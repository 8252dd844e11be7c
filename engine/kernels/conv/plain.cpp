// Convolution as the specification writes it: the path for double, for high ranks and for odd geometries.
#include <algorithm>

#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/conv/conv.h"

namespace onnxrun::kernels {
namespace {

// Joins one plane of the input to one of the output.
template <class T>
class PlaneConvolver {
 public:
  explicit PlaneConvolver(const Convolution& conv)
      : axes_(conv.window.axes),
        transposed_(conv.transposed),
        image_strides_(strides_of(conv.window.image_shape())),
        window_strides_(strides_of(conv.window.windows_shape())),
        tap_strides_(strides_of(conv.window.kernel_shape())) {}

  void add(const T* input, const T* weights, T* output, size_t dimension = 0) const {
    const WindowAxis& axis = axes_[dimension];
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const Range windows = axis.windows_with(tap);
      int64_t from = (axis.start(windows.begin) + tap * axis.dilation) * image_strides_[dimension];
      int64_t to = windows.begin * window_strides_[dimension];
      int64_t from_step = axis.stride * image_strides_[dimension];
      int64_t to_step = window_strides_[dimension];
      if (transposed_) {
        std::swap(from, to);
        std::swap(from_step, to_step);
      }
      if (dimension + 1 == axes_.size()) {
        const T weight = weights[tap];
        for (int64_t i = 0; i < windows.size(); ++i)
          output[to + i * to_step] += input[from + i * from_step] * weight;
      } else {
        for (int64_t i = 0; i < windows.size(); ++i) {
          add(input + from + i * from_step, weights + tap * tap_strides_[dimension],
              output + to + i * to_step, dimension + 1);
        }
      }
      if (dimension == 0) check_deadline();
    }
  }

 private:
  const std::vector<WindowAxis>& axes_;
  bool transposed_;
  Ints image_strides_;
  Ints window_strides_;
  Ints tap_strides_;
};

}  // namespace

template <class T>
void convolve_plainly(const Convolution& conv, const ConvData<T>& data) {
  int64_t input_plane = element_count(conv.window.image_shape());
  int64_t output_plane = element_count(conv.window.windows_shape());
  if (conv.transposed) std::swap(input_plane, output_plane);
  const int64_t taps = conv.taps();
  const PlaneConvolver<T> convolver(conv);

  parallel_for(conv.batch * conv.groups * conv.outputs, [&](int64_t plane, int) {
    const int64_t channel = plane % (conv.groups * conv.outputs);
    T* output = data.output + plane * output_plane;
    std::fill_n(output, output_plane, data.bias != nullptr ? data.bias[channel] : T{0});
    for (int64_t i = 0; i < conv.inputs && input_plane > 0; ++i) {
      const int64_t filter =
          conv.transposed ? (channel / conv.outputs * conv.inputs + i) * conv.outputs + channel % conv.outputs
                          : channel * conv.inputs + i;
      convolver.add(data.input + (plane / conv.outputs * conv.inputs + i) * input_plane,
                    data.weights + filter * taps, output);
    }
  });
}

template void convolve_plainly(const Convolution&, const ConvData<float>&);
template void convolve_plainly(const Convolution&, const ConvData<double>&);

}  // namespace onnxrun::kernels
