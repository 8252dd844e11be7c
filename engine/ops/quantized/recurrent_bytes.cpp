#include "ops/quantized/recurrent_bytes.h"

namespace onnxrun {

RecurrentBytes::RecurrentBytes(OpContext& op, const RecurrentLayer& layer, int64_t scratch_offset)
    : count_(layer.batch * layer.hidden),
      width_(layer.width()),
      products_(1, layer.batch, layer.hidden, width_),
      scratch_offset_(scratch_offset),
      way_bytes_(products_.scratch_bytes() + round_up(count_, kAlignment)) {
  const int64_t matrix_bytes = kernels::packed_bytes_size(layer.hidden, width_);
  const auto pack = [&](const kernels::ByteMatrix& matrix, bool, std::byte* memory) {
    return kernels::pack_column_groups(matrix, layer.directions(), kernels::best_byte_scheme(matrix), memory);
  };
  held_ =
      pack_constant_bytes(op, RecurrentLayer::R, RecurrentLayer::RZero,
                          {"recurrence", layer.directions() * matrix_bytes, 0, pack},
                          {.depth = layer.hidden, .columns = layer.directions() * width_, .transposed = true},
                          layer.directions());
}

void RecurrentBytes::multiply(const Buffers& io, int64_t way, const float* state, const float* bias,
                              float* gates) const {
  std::byte* scratch = io.scratch + scratch_offset_ + way * way_bytes_;
  auto* bytes = reinterpret_cast<uint8_t*>(scratch + products_.scratch_bytes());
  const kernels::Quantization found = kernels::quantize_dynamically(state, count_, bytes);
  products_.run({bytes, found}, held_->weights.matrices[way],
                {.type = kernels::IntegerOutput::Type::Floats,
                 .data = gates,
                 .stride = width_,
                 .input_scale = found.scale,
                 .weight_scales = io.in<float>(RecurrentLayer::RScale) + way * width_,
                 .scale_per_column = true,
                 .bias = bias},
                scratch);
}

}  // namespace onnxrun
