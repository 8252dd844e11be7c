// The steps of an RNN, GRU or LSTM whose input has been multiplied by W already.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/system/deadline.h"
#include "core/system/threads.h"
#include "kernels/matmul/gemm.h"
#include "ops/quantized/recurrent_bytes.h"
#include "ops/recurrent/layer.h"

namespace onnxrun {
namespace {

using Cell = RecurrentLayer::Cell;
using enum RecurrentLayer::Input;

// R is multiplied in parts: a GRU's last gate has to wait for the others, and other cells have one part.
Range rows_of_part(const RecurrentLayer& layer, int part) {
  const int64_t split = layer.cell == Cell::Gru ? 2 * layer.hidden : layer.width();
  return part == 0 ? Range{0, split} : Range{split, layer.width()};
}

// Where a part of one direction's R begins when all are packed one after another.
int64_t packed_offset(const RecurrentLayer& layer, int64_t way, int part) {
  const int64_t first = kernels::packed_floats(layer.hidden, rows_of_part(layer, 0).size());
  const int64_t second = kernels::packed_floats(layer.hidden, rows_of_part(layer, 1).size());
  return way * (first + second) + part * first;
}

void pack_weights(const RecurrentLayer& layer, const UnalignedFloat* weights, float* packed) {
  for (int64_t way = 0; way < layer.directions(); ++way) {
    for (const int part : {0, 1}) {
      const Range rows = rows_of_part(layer, part);
      kernels::parallel_pack_matrix({weights + (way * layer.width() + rows.begin) * layer.hidden,
                                     layer.hidden, rows.size(), layer.hidden, true},
                                    packed + packed_offset(layer, way, part));
    }
  }
}

// One direction's run through the sequence.
template <class T>
class Pass {
 public:
  static int64_t scratch_size(const RecurrentLayer& layer) {
    return checked_mul(layer.batch, 2 * layer.hidden + layer.width());
  }

  Pass(const RecurrentLayer& layer, const Buffers& io, int64_t way, const float* packed,
       const RecurrentBytes* bytes)
      : layer_(layer),
        io_(io),
        way_(way),
        size_(layer.hidden),
        packed_(packed),
        bytes_(bytes),
        functions_(&layer.functions[way * layer.functions.size() / 2]),
        hidden_(reinterpret_cast<T*>(io.scratch) + way * scratch_size(layer)),
        memory_(hidden_ + layer.batch * size_),
        gates_(memory_ + layer.batch * size_) {}

  void run() {
    load_state(io_.in<T>(InitialHidden), hidden_);
    load_state(io_.in<T>(InitialMemory), memory_);
    const bool reverse = way_ == 1 || layer_.direction == RecurrentLayer::Direction::Reverse;
    for (int64_t done = 0; done < layer_.steps; ++done) {
      check_deadline();
      advance(reverse ? layer_.steps - 1 - done : done);
    }
    store_state(hidden_, io_.out<T>(1));
    store_state(memory_, io_.out<T>(2));
  }

 private:
  int64_t length_of(int64_t item) const {
    const auto* lengths = io_.in<int32_t>(Lengths);
    return lengths != nullptr ? lengths[item] : INT64_MAX;
  }

  void load_state(const T* initial, T* state) const {
    std::fill_n(state, layer_.batch * size_, 0);
    for (int64_t item = 0; item < layer_.batch && initial != nullptr; ++item) {
      if (length_of(item) == 0) continue;  // an empty sequence gives zeros
      std::copy_n(initial + layer_.state_row(way_, item) * size_, size_, state + item * size_);
    }
  }

  void store_state(const T* state, T* last) const {
    for (int64_t item = 0; item < layer_.batch && last != nullptr; ++item) {
      std::copy_n(state + item * size_, size_, last + layer_.state_row(way_, item) * size_);
    }
  }

  // Sets the part's gates to `state` times R, plus R's bias.
  void multiply(const T* state, int part) {
    const Range rows = rows_of_part(layer_, part);
    const int64_t width = layer_.width();
    const T* bias =
        io_.in<T>(Bias) != nullptr ? io_.in<T>(Bias) + (2 * way_ + 1) * width + rows.begin : nullptr;
    T* gates = gates_ + rows.begin;
    if constexpr (std::is_same_v<T, float>) {
      if (bytes_ != nullptr) return bytes_->multiply(io_, way_, state, bias, gates);
      kernels::parallel_gemm(layer_.batch, state, size_,
                             {packed_ + packed_offset(layer_, way_, part), size_, rows.size()},
                             {.data = gates, .stride = width, .bias = bias});
    } else {
      for (int64_t item = 0; item < layer_.batch; ++item) {
        for (int64_t row = 0; row < rows.size(); ++row) {
          const T* weights = io_.in<T>(R) + (way_ * width + rows.begin + row) * size_;
          gates[item * width + row] = std::inner_product(weights, weights + size_, state + item * size_,
                                                         bias != nullptr ? bias[row] : 0);
        }
      }
    }
  }

  // One sequence's part of a step.
  struct Row {
    const T* input;
    T* gates;
    T* hidden;
    T* memory;  // an LSTM's cell state; for a GRU, the hidden state after the reset gate
  };

  template <class Update>
  void for_each_row(int64_t step, const Update& update) {
    const int64_t width = layer_.width();
    parallel_ranges(layer_.batch, 8 * width, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        if (step >= length_of(item)) continue;
        update(Row{io_.in<T>(X) + (layer_.input_row(step, item) * layer_.directions() + way_) * width,
                   gates_ + item * width, hidden_ + item * size_, memory_ + item * size_});
      }
    });
  }

  // Adds the input's share to a gate, and applies one of the cell's functions.
  T* open(const Row& row, int gate, int function) const {
    T* values = row.gates + gate * size_;
    const T* input = row.input + gate * size_;
    const T clip = layer_.clip;
    for (int64_t i = 0; i < size_; ++i) values[i] = std::min(std::max(values[i] + input[i], -clip), clip);
    functions_[function].apply(values, size_);
    return values;
  }

  T* open_with_peephole(const Row& row, int gate) const {
    if (const T* peepholes = io_.in<T>(Peepholes)) {
      const T* weights = peepholes + (3 * way_ + gate) * size_;
      for (int64_t i = 0; i < size_; ++i) row.gates[gate * size_ + i] += weights[i] * row.memory[i];
    }
    return open(row, gate, 0);
  }

  void update_lstm(const Row& row) const {
    enum Gate { In, Out, Forget, Candidate };
    const T* in = open_with_peephole(row, In);
    T* forget = open_with_peephole(row, Forget);
    const T* candidate = open(row, Candidate, 1);
    for (int64_t i = 0; i < size_ && layer_.coupled_forget_gate; ++i) forget[i] = 1 - in[i];
    for (int64_t i = 0; i < size_; ++i)
      row.hidden[i] = row.memory[i] = forget[i] * row.memory[i] + in[i] * candidate[i];
    const T* out = open_with_peephole(row, Out);
    functions_[2].apply(row.hidden, size_);
    for (int64_t i = 0; i < size_; ++i) row.hidden[i] *= out[i];
  }

  void advance_gru(int64_t step) {
    enum Gate { Keep, Reset, Candidate };
    if (layer_.linear_before_reset) multiply(hidden_, 1);
    for_each_row(step, [&](const Row& row) {
      const T* reset = open(row, Reset, 0);
      T* target = layer_.linear_before_reset ? row.gates + Candidate * size_ : row.memory;
      const T* source = layer_.linear_before_reset ? target : row.hidden;
      for (int64_t i = 0; i < size_; ++i) target[i] = source[i] * reset[i];
    });
    if (!layer_.linear_before_reset) multiply(memory_, 1);
    for_each_row(step, [&](const Row& row) {
      const T* keep = open(row, Keep, 0);
      const T* candidate = open(row, Candidate, 1);
      for (int64_t i = 0; i < size_; ++i)
        row.hidden[i] = (1 - keep[i]) * candidate[i] + keep[i] * row.hidden[i];
    });
  }

  void advance(int64_t step) {
    multiply(hidden_, 0);
    if (layer_.cell == Cell::Rnn) {
      for_each_row(step, [&](const Row& row) { std::copy_n(open(row, 0, 0), size_, row.hidden); });
    } else if (layer_.cell == Cell::Gru) {
      advance_gru(step);
    } else {
      for_each_row(step, [&](const Row& row) { update_lstm(row); });
    }
    for (int64_t item = 0; item < layer_.batch && io_.out<T>() != nullptr; ++item) {
      T* history = io_.out<T>() + layer_.history_row(step, way_, item) * size_;
      if (step < length_of(item)) {
        std::copy_n(hidden_ + item * size_, size_, history);
      } else {
        std::fill_n(history, size_, 0);
      }
    }
  }

  const RecurrentLayer& layer_;
  const Buffers& io_;
  int64_t way_;
  int64_t size_;
  const float* packed_;
  const RecurrentBytes* bytes_;
  const GateFunction* functions_;
  T* hidden_;
  T* memory_;
  T* gates_;
};

void check_lengths(const RecurrentLayer& layer, const int32_t* lengths) {
  for (int64_t item = 0; item < layer.batch && lengths != nullptr; ++item) {
    if (lengths[item] < 0 || lengths[item] > layer.steps) {
      fail(Fault::Run, "sequence_lens holds {}, but the input has {} steps", lengths[item], layer.steps);
    }
  }
}

void recurrence(OpContext& op) {
  const RecurrentLayer layer(op, static_cast<Cell>(op.attribute<int64_t>("cell")));
  const DataType dtype = op.dtype(X);
  op.output(dtype, layer.history_shape());
  op.output(dtype, layer.state_shape());
  op.output(dtype, layer.state_shape());
  if (op.shapes_only()) return;

  const int64_t state_bytes = round_up(
      checked_mul(Pass<float>::scratch_size(layer), layer.directions() * size_of(dtype)), kAlignment);
  const int64_t packed_size = packed_offset(layer, layer.directions(), 0);
  std::shared_ptr<const Tensor> constant;
  std::optional<RecurrentBytes> bytes;
  if (op.has_input(RecurrentLayer::RScale)) {
    bytes.emplace(op, layer, state_bytes);
  } else if (dtype == DataType::Float32 && op.is_constant(R)) {
    constant = op.packed<Tensor>(R, format("recurrence {}", op.shape(R)), [&](const Tensor& weights) {
      Tensor packed = Tensor::uninitialized(DataType::Float32, {packed_size});
      pack_weights(layer, weights.data<UnalignedFloat>(), packed.mutable_data<float>());
      return packed;
    });
  }
  const bool packs_each_time = dtype == DataType::Float32 && !constant && !bytes;
  op.scratch(state_bytes + (bytes ? bytes->scratch_bytes() : 0) +
             (packs_each_time ? packed_size * sizeof(float) : 0));
  op.flops(2.0 * static_cast<double>(op.count(X)) * static_cast<double>(layer.hidden));
  op.run<Floats>(dtype, "recurrence", [=]<class T>(const Buffers& io) {
    check_lengths(layer, io.in<int32_t>(Lengths));
    auto* spare = reinterpret_cast<float*>(io.scratch + state_bytes);
    if (packs_each_time) pack_weights(layer, io.in<UnalignedFloat>(R), spare);
    const float* packed = constant ? constant->data<float>() : spare;
    const auto pass = [&](int64_t way, int) {
      Pass<T>(layer, io, way, packed, bytes ? &*bytes : nullptr).run();
    };
    if (layer.directions() == 1) {
      pass(0, 0);
    } else {
      parallel_for(2, pass);
    }
  });
}

const OperatorRows kRows{{"Recurrence", 1, 10, recurrence, Internal}};

}  // namespace
}  // namespace onnxrun
