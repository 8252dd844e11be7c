#include "ops/elementwise/formula.h"

#include <map>

#include "ops/parameters.h"

namespace onnxrun::elementwise {
namespace {

using kernels::ProgramStep;

std::map<std::string_view, FormulaFunction>& formulas() {
  static std::map<std::string_view, FormulaFunction> table;
  return table;
}

Term append(kernels::Program& program, DataType dtype, ProgramStep step) {
  step.item_size = size_of(dtype);
  program.push_back(std::move(step));
  return {&program, static_cast<int>(program.size()) - 1, dtype};
}

Term call(Operation operation, DataType result, std::initializer_list<Term> arguments,
          const kernels::RowSettings& settings = {}) {
  const Term& last = *std::rbegin(arguments);
  ProgramStep step{.function = row_function(operation, last.dtype), .settings = settings};
  for (const Term& argument : arguments) step.arguments.push_back(argument.step);
  return append(*last.program, result, std::move(step));
}

Term convert(Term x, DataType to, CastRules rules = {}) {
  return call(Operation::Convert, to, {x}, {.from = x.dtype, .to = to, .rules = rules});
}

}  // namespace

Term Term::constant(double value) const {
  ProgramStep constant{.kind = ProgramStep::Kind::Constant};
  onnxrun::convert(&value, DataType::Float64, &constant.constant, dtype, 1);
  return append(*program, dtype, std::move(constant));
}

Term Term::cast(DataType to, CastRules rules) const {
  return to == dtype ? *this : convert(*this, to, rules);
}

Term apply(Operation operation, Term x) { return call(operation, x.dtype, {x}); }

Term apply(Operation operation, Operand a, Operand b) {
  using enum Operation;
  const Term left = a.beside(b);
  const bool compares = operation == Equal || operation == Greater || operation == GreaterOrEqual;
  return call(operation, compares ? DataType::Bool : left.dtype, {left, b.beside(a)});
}

Term activate(Term x, kernels::Activation activation) {
  return call(Operation::Activate, x.dtype, {x}, {.activation = activation});
}

Term where(Term condition, Operand yes, Operand no) {
  const Term chosen = yes.beside(no);
  return call(Operation::Where, chosen.dtype, {condition, chosen, no.beside(yes)});
}

Term Formula::exact(size_t index) const {
  require(op.has_input(index), "input {} is missing", index);
  return inputs[index];
}

Term Formula::input(size_t index) {
  const Term term = exact(index);
  if (!is_half(term.dtype)) return term;
  widened |= index == 0;
  return term.cast(DataType::Float32);
}

Term Formula::real() {
  const Term x = input(0);
  if (!Floats::has(x.dtype)) refuse_type(x.dtype);
  return x;
}

void Formula::align_pair() {
  if (op.opset() >= 7) return;
  const int64_t spare_axes = op.rank(0) - op.rank(1);
  std::optional<int64_t> given;
  if (op.has_attribute("axis") || op.node().as<AlignedAtAxis>())
    given = op.parameters<AlignedAtAxis>([&] { return AlignedAtAxis{op.attribute<int64_t>("axis")}; }).axis;
  const int64_t axis = given.value_or(spare_axes);
  if (!op.flag("broadcast")) return;
  if (op.count(1) == 1) {
    shapes[1].clear();
    return;
  }
  const int64_t start = given ? normalize_axis(axis, op.rank(0)) : axis;
  require(0 <= start && start <= spare_axes, "the shape {} does not fit into {} at axis {}", op.shape(1),
          op.shape(0), axis);
  shapes[1].resize(op.rank(0) - start, 1);
}

std::pair<Term, Term> Formula::pair() {
  op.common_dtype();
  align_pair();
  return {input(0), input(1)};
}

FormulaRows::FormulaRows(std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    formulas()[row.name] = row.formula;
    const OperatorRows added{{row.name, row.since, row.most_inputs,
                              row.function != nullptr ? row.function : run_formula, Elementwise}};
  }
}

bool has_formula(const Node& node) { return formulas().contains(node.op); }

Term write_formula(Formula& formula) {
  const Node& node = formula.op.node();
  require(has_formula(node), "{} is not an elementwise operator", node.op);
  const Term result = formulas().at(node.op)(formula);
  return formula.widened && result.dtype == DataType::Float32 ? result.cast(formula.op.dtype(0)) : result;
}

Formula read_inputs(OpContext& op, kernels::Program& program) {
  Formula formula{op, std::vector<Term>(op.input_count()), std::vector<Shape>(op.input_count())};
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (!op.has_input(index)) continue;
    formula.inputs[index] =
        append(program, op.dtype(index), {.kind = ProgramStep::Kind::Input, .input = index});
    formula.shapes[index] = op.shape(index);
  }
  return formula;
}

void run_program(const Formula& formula, Term result, std::string name) {
  OpContext& op = formula.op;
  Shape shape;
  for (const Shape& own : formula.shapes) shape = broadcast(shape, own);
  const int64_t count = element_count(shape);
  if (result.step == 0 && result.dtype == op.dtype(0) && count == op.count(0)) return op.view(shape);

  op.output(result.dtype, shape);
  std::vector<size_t> divided;
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (!op.has_input(index)) continue;
    if (op.count(index) == count && size_of(op.dtype(index)) == size_of(result.dtype)) op.in_place(index);
    if (op.count(index) != 1) divided.push_back(index);
  }
  // Before opset 7, operands need not line up from the last axis.
  if (op.opset() >= 7 || op.input_count() == 1) op.divisible_along(iota(std::ssize(shape)), divided);
  if (op.shapes_only()) return;

  kernels::Program& program = *result.program;
  if (program[result.step].kind != ProgramStep::Kind::Function) result = convert(result, result.dtype);
  program.resize(result.step + 1);
  op.run(std::move(name), [loop = kernels::BroadcastLoop(std::move(program), formula.shapes, shape)](
                              const Buffers& io) { loop.run(io.inputs, io.out()); });
}

void run_formula(OpContext& op) {
  kernels::Program program;
  Formula formula = read_inputs(op, program);
  const Term result = write_formula(formula);
  run_program(formula, result, "elementwise");
}

}  // namespace onnxrun::elementwise
