// What an RNN, GRU or LSTM node says, checked.
#pragma once

#include "ops/recurrent/gate.h"

namespace onnxrun {

struct RecurrentLayer {
  enum class Cell { Rnn, Gru, Lstm };
  enum class Direction { Forward, Reverse, Both };
  enum Input { X, W, R, Bias, Lengths, InitialHidden, InitialMemory, Peepholes };
  // R may be bytes, with a scale and a zero point for each of its rows in these inputs of a Recurrence.
  enum ByteInput { RScale = Peepholes + 1, RZero };

  // Reads all but W and the last axis of X, which only the product of the two depends on.
  RecurrentLayer(OpContext& op, Cell cell);

  int64_t directions() const { return direction == Direction::Both ? 2 : 1; }
  int64_t gates() const { return cell == Cell::Rnn ? 1 : cell == Cell::Gru ? 3 : 4; }
  int64_t width() const { return gates() * hidden; }

  Shape state_shape() const;
  Shape history_shape() const;  // of Y

  // Rows, that is positions along all axes but the last.
  int64_t input_row(int64_t step, int64_t item) const {
    return batch_first ? item * steps + step : step * batch + item;
  }
  int64_t state_row(int64_t way, int64_t item) const {
    return batch_first ? item * directions() + way : way * batch + item;
  }
  int64_t history_row(int64_t step, int64_t way, int64_t item) const {
    return batch_first ? input_row(step, item) * directions() + way
                       : (step * directions() + way) * batch + item;
  }

  Cell cell;
  Direction direction;
  bool batch_first;
  bool linear_before_reset;
  bool coupled_forget_gate;
  float clip;
  std::vector<GateFunction> functions;  // those of the first direction, then those of the second
  int64_t steps = 0;
  int64_t batch = 0;
  int64_t hidden = 0;
};

}  // namespace onnxrun
