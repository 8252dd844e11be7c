// The Reduce operators and the global pools.
#include "kernels/reduce/reduce.h"

#include <algorithm>

#include "ops/expansion.h"

namespace onnxrun {
namespace {

using kernels::Finish;
using kernels::Fold;

struct Axes {
  Ints folded;
  bool keep_dimensions = true;

  bool operator==(const Axes&) const = default;

  // As the newest opset has them.
  ValueId apply(Expansion& e, const char* name, ValueId value) const {
    return e(name, {value, e.ints(folded)},
             {{"keepdims", int64_t{keep_dimensions}}, {"noop_with_empty_axes", int64_t{1}}});
  }
};

Axes parse_axes(OpContext& op) {
  const bool keep_dimensions = op.flag("keepdims", true);
  const bool none_if_empty = op.flag("noop_with_empty_axes");
  const Ints axes = op.ints_moved_to_input("axes", op.node().op == "ReduceSum" ? 13 : 18, 1).value_or(Ints());
  if (axes.empty() && !none_if_empty) return {iota(op.rank(0)), keep_dimensions};
  Ints folded;
  for (const int64_t given : axes) {
    const int64_t axis = normalize_axis(given, op.rank(0));
    if (std::ranges::find(folded, axis) == folded.end()) folded.push_back(axis);
  }
  return {folded, keep_dimensions};
}

const Axes& read_axes(OpContext& op) {
  return op.parameters<Axes>([&] { return parse_axes(op); });
}

// The same reduction of a value that lies in `layout`. The axes that remain keep their order in storage.
Relaid relaid(const Axes& axes, const Ints& layout) {
  const Axes stored{permute(layout, axes.folded), axes.keep_dimensions};
  if (axes.keep_dimensions) return {Parameters::of(stored)};
  Ints remaining;
  for (const int64_t axis : layout) {
    if (std::ranges::count(stored.folded, axis) != 0) continue;
    remaining.push_back(axis -
                        std::ranges::count_if(stored.folded, [&](int64_t gone) { return gone < axis; }));
  }
  return {.parameters = Parameters::of(stored), .output_layout = remaining};
}

Axes spatial_axes(const OpContext& op) {
  require(op.rank(0) >= 2, "the input must have a batch and a channel axis, but has the shape {}",
          op.shape(0));
  if (!is_float(op.dtype(0))) refuse_type(op.dtype(0));
  Ints axes = iota(op.rank(0));
  axes.erase(axes.begin(), axes.begin() + 2);
  return {axes};
}

void run_reduction(OpContext& op, const Axes& axes, Fold fold, Finish finish) {
  const DataType dtype = op.dtype(0);
  const bool orders = fold == Fold::Max || fold == Fold::Min;
  if (!Numbers::has(dtype) && (dtype != DataType::Bool || !orders)) refuse_type(dtype);

  Shape shape;
  Ints sources;  // for each axis of the output, the input's
  for (int64_t axis = 0; axis < op.rank(0); ++axis) {
    const bool is_folded = std::ranges::find(axes.folded, axis) != axes.folded.end();
    if (is_folded && !axes.keep_dimensions) continue;
    shape.push_back(is_folded ? 1 : op.shape(0)[axis]);
    sources.push_back(is_folded ? -1 : axis);
  }
  const bool keeps_single_values = joining(fold) == fold && finish != Finish::Log;
  if (keeps_single_values && element_count(shape) == op.count(0)) return op.view(shape);

  op.output(dtype, shape);
  op.divisible([sources](int64_t axis, Range rows) -> std::optional<Band> {
    if (sources[axis] < 0) return std::nullopt;
    return Band{{{0, sources[axis], rows}}};
  });
  if (op.shapes_only()) return;
  const kernels::Reduction reduction(dtype, op.shape(0), axes.folded, fold, finish);
  op.scratch(reduction.scratch_bytes());
  op.run("reduce", [reduction](const Buffers& io) { reduction.run(io.in(0), io.out(), io.scratch); });
}

void reduce_in_float64(OpContext& op, const Axes& axes) {
  Expansion e(op);
  e.finish({e.cast(axes.apply(e, op.node().op.c_str(), e.cast(e.input(0), DataType::Float64)), op.dtype(0))});
}

template <Fold kFold, Finish kFinish = Finish::None>
void reduce(OpContext& op) {
  const Axes axes = read_axes(op);
  if (is_integer(op.dtype(0)) && (kFinish == Finish::Sqrt || kFinish == Finish::Log))
    return reduce_in_float64(op, axes);
  run_reduction(op, axes, kFold, kFinish);
  if (op.dtype(0) == DataType::Float32)
    op.any_layout([axes](const Ints& layout) { return relaid(axes, layout); });
}

// The largest element is taken off first, so that no exponential overflows.
void reduce_log_sum_exp(OpContext& op) {
  const Axes axes = read_axes(op);
  const DataType dtype = op.dtype(0);
  if (is_integer(dtype)) return reduce_in_float64(op, axes);
  if (!Floats::has(dtype)) refuse_type(dtype);
  Expansion e(op);
  const Axes kept{axes.folded};
  const ValueId largest = kept.apply(e, "ReduceMax", e.input(0));
  const ValueId shift = e("Where", {e("IsInf", {largest}), e.scalar(0, dtype), largest});
  const ValueId rest = axes.apply(e, "ReduceLogSum", e("Exp", {e("Sub", {e.input(0), shift})}));
  e.finish({e("Add", {rest, axes.apply(e, "ReduceMax", shift)})});
}

template <Fold kFold, Finish kFinish>
void global_pool(OpContext& op) {
  const Axes axes = spatial_axes(op);
  run_reduction(op, axes, kFold, kFinish);
  if (op.dtype(0) != DataType::Float32) return;
  op.any_layout([axes](const Ints& layout) {
    return Relaid{relaid(axes, layout).parameters, kFold == Fold::Max ? "ReduceMax" : "ReduceMean"};
  });
}

void global_lp_pool(OpContext& op) {
  const double p =
      op.opset() < 2 ? op.attribute("p", 2.0F) : static_cast<double>(op.attribute<int64_t>("p", 2));
  require(p > 0, "p must be positive, but is {}", p);
  const Axes axes = spatial_axes(op);
  if (p == 1) return run_reduction(op, axes, Fold::SumOfMagnitudes, Finish::None);
  if (p == 2) return run_reduction(op, axes, Fold::SumOfSquares, Finish::Sqrt);
  Expansion e(op);
  const DataType wide = DataType::Float64;
  const ValueId powers = e("Pow", {e("Abs", {e.cast(e.input(0), wide)}), e.scalar(p, wide)});
  e.finish({e.cast(e("Pow", {axes.apply(e, "ReduceSum", powers), e.scalar(1 / p, wide)}), op.dtype(0))});
}

const OperatorRows kRows{
    {"GlobalAveragePool", 1, 1, global_pool<Fold::Sum, Finish::Mean>, WidensHalves},
    {"GlobalLpPool", 1, 1, global_lp_pool, WidensHalves},
    {"GlobalMaxPool", 1, 1, global_pool<Fold::Max, Finish::None>, WidensHalves},
    {"ReduceL1", 1, 2, reduce<Fold::SumOfMagnitudes>, WidensHalves},
    {"ReduceL2", 1, 2, reduce<Fold::SumOfSquares, Finish::Sqrt>, WidensHalves},
    {"ReduceLogSum", 1, 2, reduce<Fold::Sum, Finish::Log>, WidensHalves},
    {"ReduceLogSumExp", 1, 2, reduce_log_sum_exp, WidensHalves},
    {"ReduceMax", 1, 2, reduce<Fold::Max>, WidensHalves},
    {"ReduceMean", 1, 2, reduce<Fold::Sum, Finish::Mean>, WidensHalves},
    {"ReduceMin", 1, 2, reduce<Fold::Min>, WidensHalves},
    {"ReduceProd", 1, 2, reduce<Fold::Product>, WidensHalves},
    {"ReduceSum", 1, 2, reduce<Fold::Sum>, WidensHalves},
    {"ReduceSumSquare", 1, 2, reduce<Fold::SumOfSquares>, WidensHalves},
};

}  // namespace
}  // namespace onnxrun
