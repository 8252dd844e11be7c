// DFT and STFT.
#include <algorithm>
#include <limits>

#include "core/system/threads.h"
#include "kernels/signal/fft.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

using kernels::Complex;

// Real or complex numbers at even distances in a tensor.
struct Line {
  int64_t count;
  int64_t stride;
  bool is_complex;

  template <class T>
  void read(const T* source, Complex* values) const {
    for (int64_t i = 0; i < count; ++i)
      values[i] = {source[i * stride], is_complex ? source[i * stride + 1] : 0};
  }
  template <class T>
  void write(const Complex* values, T* target) const {
    for (int64_t i = 0; i < count; ++i) {
      target[i * stride] = static_cast<T>(values[i].real);
      if (is_complex) target[i * stride + 1] = static_cast<T>(values[i].imaginary);
    }
  }
};

// Transforms many signals of one length, each in its thread's own part of the scratch memory.
class Transforms {
 public:
  Transforms(OpContext& op, int64_t length, int64_t count) : length_(length), count_(count) {
    // The tables are made before the plan's memory is known, so they are held to the limit here.
    constexpr int64_t kMostBytesPerPoint = 16 * sizeof(Complex);
    const size_t limit = op.options().memory_limit;
    if (limit != 0 && length > limit / kMostBytesPerPoint) {
      fail(Fault::Run, "a transform of length {} does not fit in the memory limit", length);
    }
    fft_ = std::make_shared<const kernels::Fft>(length);
    op.scratch(thread_count() * fft_->buffer_size() * sizeof(Complex));
  }

  // `load` gets zeros to overwrite, and `store` their transform.
  void run(const Buffers& io, Callback<int64_t, Complex*> load, Callback<int64_t, Complex*> store) const {
    constexpr int64_t kPointsPerTask = 4096;
    const int64_t batch = ceil_div(kPointsPerTask, length_);
    parallel_for(ceil_div(count_, batch), [&](int64_t task, int worker) {
      Complex* values = reinterpret_cast<Complex*>(io.scratch) + worker * fft_->buffer_size();
      for (int64_t signal = task * batch; signal < std::min(count_, (task + 1) * batch); ++signal) {
        std::fill_n(values, length_, Complex{});
        load(signal, values);
        fft_->transform(values);
        store(signal, values);
      }
    });
  }

 private:
  int64_t length_;
  int64_t count_;
  std::shared_ptr<const kernels::Fft> fft_;
};

int64_t parts_of_signal(const OpContext& op) {
  if (!Floats::has(op.dtype(0))) refuse_type(op.dtype(0));
  require(op.rank(0) >= 2 && (op.shape(0).back() == 1 || op.shape(0).back() == 2),
          "the signal's shape must end in 1 (real) or 2 (complex) after at least one axis, but is {}",
          op.shape(0));
  return op.shape(0).back();
}

void dft(OpContext& op) {
  const bool inverse = op.flag("inverse");
  const bool onesided = op.flag("onesided");
  const int64_t parts = parts_of_signal(op);
  const int64_t rank = op.rank(0);
  const int64_t axis =
      op.opset() < 20 ? op.axis(rank, 1) : normalize_axis(op.has_input(2) ? op.int_scalar(2) : -2, rank);
  require(axis != rank - 1, "the last axis holds real and imaginary parts, and cannot be transformed");
  require(!onesided || inverse || parts == 1, "a one-sided transform needs a real signal");

  const bool to_real = onesided && inverse;
  const int64_t given = op.shape(0)[axis];
  const int64_t length = op.has_input(1) ? op.int_scalar(1) : to_real ? 2 * (given - 1) : given;
  require(length > 0, "the transform's length must be positive, but is {}", length);
  const int64_t bins = onesided ? length / 2 + 1 : length;
  Shape shape = op.shape(0);
  shape[axis] = to_real ? length : bins;
  shape.back() = to_real ? 1 : 2;
  op.output(op.dtype(0), shape);
  if (op.shapes_only()) return;

  const int64_t inner = element_count(shape, axis + 1, rank - 1);
  const Line input{std::min(given, to_real ? bins : length), inner * parts, parts == 2};
  const Line output{shape[axis], inner * shape.back(), !to_real};
  const Transforms transforms(op, length, element_count(shape, 0, axis) * inner);
  op.run<Floats>(op.dtype(0), "fft", [=]<class T>(const Buffers& io) {
    const auto load = [&](int64_t signal, Complex* values) {
      input.read(io.in<T>(0) + (signal / inner * given * inner + signal % inner) * parts, values);
      for (int64_t i = bins; to_real && i < length; ++i) values[i] = values[length - i].conjugate();
      // The inverse transform is the forward one with time reversed.
      if (inverse) std::reverse(values + 1, values + length);
    };
    const auto store = [&](int64_t signal, Complex* values) {
      for (int64_t i = 0; inverse && i < length; ++i)
        values[i] = values[i] * (1.0 / static_cast<double>(length));
      const int64_t first = signal / inner * output.count * inner + signal % inner;
      output.write(values, io.out<T>() + first * shape.back());
    };
    transforms.run(io, load, store);
  });
}

// A negative real number lies on the branch cut of the phase. PyTorch gives it +pi, but exports a test of
// `imaginary > 0` that gives -pi, which a vocoder trained on phases has never seen. The least positive
// imaginary part, far below any rounding error, keeps the phase that the model was trained with.
template <class T>
void lift_off_branch_cut(Complex& bin) {
  if (bin.real < 0 && bin.imaginary == 0) bin.imaginary = std::numeric_limits<T>::min();
}

void stft(OpContext& op) {
  const bool onesided = op.flag("onesided", true);
  // PyTorch's exporter leaves out the last axis of a real signal.
  const int64_t parts = op.rank(0) == 2 ? 1 : parts_of_signal(op);
  require(op.rank(0) <= 3, "the signal must be [batch, length, 1 or 2], but is {}", op.shape(0));
  require(!onesided || parts == 1, "a one-sided transform needs a real signal");
  const int64_t samples = op.shape(0)[1];
  const int64_t step = op.int_scalar(1);
  const int64_t length = op.has_input(3) ? op.int_scalar(3) : op.has_input(2) ? op.count(2) : samples;
  require(step > 0, "frame_step must be positive, but is {}", step);
  require(length > 0 && length <= samples, "a frame of {} samples does not fit in a signal of {}", length,
          samples);
  if (op.has_input(2)) {
    const TensorType wanted{op.dtype(0), {length}};
    require(op.type(2) == wanted, "the window must be {}, but is {}", wanted, op.type(2));
  }
  const int64_t frames = (samples - length) / step + 1;
  const int64_t bins = onesided ? length / 2 + 1 : length;
  op.output(op.dtype(0), {op.shape(0)[0], frames, bins, 2});
  if (op.shapes_only()) return;

  const Line input{length, parts, parts == 2};
  const Line output{bins, 2, true};
  const Transforms transforms(op, length, op.shape(0)[0] * frames);
  op.run<Floats>(op.dtype(0), "fft", [=]<class T>(const Buffers& io) {
    const T* window = io.in<T>(2);
    const auto load = [&](int64_t frame, Complex* values) {
      input.read(io.in<T>(0) + (frame / frames * samples + frame % frames * step) * parts, values);
      for (int64_t i = 0; window != nullptr && i < length; ++i) values[i] = values[i] * window[i];
    };
    const auto store = [&](int64_t frame, Complex* values) {
      for (int64_t i = 0; i < bins; ++i) lift_off_branch_cut<T>(values[i]);
      output.write(values, io.out<T>() + frame * bins * 2);
    };
    transforms.run(io, load, store);
  });
}

const OperatorRows kRows{
    {"DFT", 17, 3, dft, WidensHalves},
    {"STFT", 17, 4, stft, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
