#include "ops/quantized/product.h"

#include "ops/fused/offers.h"

namespace onnxrun {
namespace {

using enum IntegerParameters::Input;
using Type = kernels::IntegerOutput::Type;

kernels::IntegerOutput with_pointers(kernels::IntegerOutput output, const IntegerParameters& parameters,
                                     const Buffers& io) {
  output.data = io.out();
  output.integer_bias = io.in<int32_t>(IntegerBias);
  output.weight_scales = io.in<float>(WScale);
  output.bias = io.in<float>(Bias);
  output.residual = io.in(Residual);
  if (parameters.table) output.table = &*parameters.table;
  if (parameters.addition) output.addition = &*parameters.addition;
  return output;
}

}  // namespace

void check_byte_operand(const OpContext& op, size_t operand) {
  const size_t zero = operand + XZero;
  if (!Types<int8_t, uint8_t>::has(op.dtype(operand))) refuse_type(op.dtype(operand));
  if (!op.has_input(zero)) return;
  require(op.dtype(zero) == op.dtype(operand), "an operand is {}, but its zero point is {}",
          op.dtype(operand), op.dtype(zero));
}

std::shared_ptr<const HeldByteWeights> pack_constant_bytes(OpContext& op, size_t weights, size_t zero_points,
                                                           const kernels::BytePlan& plan,
                                                           kernels::ByteMatrix matrix, int64_t groups) {
  const Tensor zeros = op.has_input(zero_points) ? op.value(zero_points) : Tensor::scalar<uint8_t>(0);
  matrix.is_signed = op.dtype(weights) == DataType::Int8;
  matrix.zero_points = zeros.data<uint8_t>();
  matrix.zero_point_per_column = zeros.count() != 1;
  std::string form = format("{} in {} groups, {}, transposed {}, less ", plan.name, groups, op.type(weights),
                            matrix.transposed);
  form.append(zeros.data<char>(), zeros.count());
  return op.packed<HeldByteWeights>(weights, form, [&](const Tensor& tensor) {
    const auto memory = std::make_shared<const Block>(plan.packed_bytes);
    matrix.data = tensor.data<uint8_t>();
    return HeldByteWeights{memory, plan.pack(matrix, true, memory->data())};
  });
}

IntegerProduct::IntegerProduct(OpContext& op, const IntegerParameters& parameters, Shape shape, int64_t depth,
                               int64_t columns)
    : parameters_(parameters),
      output_{.type = !op.has_input(WScale) ? Type::Sums
                      : parameters.result   ? Type::Bytes
                                            : Type::Floats,
              .stride = columns,
              .scale_per_column = op.has_input(WScale) && op.count(WScale) != 1,
              .activation = parameters.activation,
              .result = parameters.result.value_or(kernels::Quantization())} {
  op.flops(2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(depth));
  if (output_.type == Type::Floats) op.takes_epilogue(open_epilogue(op, parameters, Bias, Residual));
  for (const size_t input : {WZero, IntegerBias, WScale, Bias}) {
    if (!op.has_input(input) || ((input == WZero || input == WScale) && op.count(input) == 1)) continue;
    require(op.count(input) == columns, "{} does not fit {} columns", op.type(input), columns);
  }
  if (op.has_input(Residual)) {
    require(op.shape(Residual) == shape, "the residual is {}, but the result is {}", op.shape(Residual),
            shape);
    if (output_.type == Type::Floats && op.node().inputs[Residual] != op.node().inputs[X])
      op.in_place(Residual);
  }
  op.output(output_.type == Type::Sums     ? DataType::Int32
            : output_.type == Type::Floats ? DataType::Float32
                                           : parameters.byte_type,
            std::move(shape));
}

void IntegerProduct::run(OpContext& op, kernels::BytePlan plan, kernels::ByteMatrix matrix) const {
  std::shared_ptr<const HeldByteWeights> held;
  if (op.is_fixed(W) && (!op.has_input(WZero) || op.is_fixed(WZero)))
    held = pack_constant_bytes(op, W, WZero, plan, matrix, parameters_.groups);
  matrix.is_signed = op.dtype(W) == DataType::Int8;
  matrix.zero_point_per_column = op.has_input(WZero) && op.count(WZero) != 1;

  const DataType input_type = op.dtype(X);
  const int64_t input_count = op.count(X);
  const int64_t packed_at = round_up(plan.scratch_bytes, kAlignment);
  const int64_t input_at = checked_add(packed_at, held ? 0 : plan.packed_bytes);
  op.scratch(checked_add(input_at, input_type == DataType::Float32 ? input_count : 0));

  std::string name = plan.name;
  if (held && !held->weights.matrices.empty())
    name = format("{}:{}", name, held->weights.matrices[0].scheme.name());
  op.run(std::move(name),
         [=, output = output_, parameters = parameters_, plan = std::move(plan)](const Buffers& io) {
           kernels::ByteData data{.input = io.in<uint8_t>(X), .scratch = io.scratch};
           kernels::Quantization& from = data.quantization;
           if (input_type == DataType::Float32) {
             auto* bytes = reinterpret_cast<uint8_t*>(io.scratch + input_at);
             from = kernels::quantize_dynamically(io.in<float>(X), input_count, bytes);
             data.input = bytes;
           } else {
             from.is_signed = input_type == DataType::Int8;
             if (io.in(XScale) != nullptr) from.scale = *io.in<float>(XScale);
             if (io.in(XZero) != nullptr)
               from.zero = from.is_signed ? *io.in<int8_t>(XZero) : *io.in<uint8_t>(XZero);
           }
           kernels::ByteWeights packed_now;
           if (!held) {
             kernels::ByteMatrix given = matrix;
             given.data = io.in<uint8_t>(W);
             given.zero_points = io.in<uint8_t>(WZero);
             packed_now = plan.pack(given, false, io.scratch + packed_at);
           }
           data.weights = held ? &held->weights : &packed_now;
           data.output = with_pointers(output, parameters, io);
           data.output.input_scale = from.scale;
           plan.run(data);
         });
}

}  // namespace onnxrun
