// An elementwise operator is a formula: a function that does algebra on Terms, which writes a program for the
// broadcasting loop.
//
//   Term softsign(Formula& f) {
//     const Term x = f.real();
//     return x / (apply(Abs, x) + 1);
//   }
//   const FormulaRows kRows{{"Softsign", 1, 1, softsign}};
//
// The same function serves the node alone and as a part of FusedElementwise.
#pragma once

#include "kernels/elementwise/program.h"
#include "ops/op.h"

namespace onnxrun::elementwise {

using kernels::Operation;

// A step of a program, seen as having `dtype`.
struct Term {
  kernels::Program* program = nullptr;
  int step = 0;
  DataType dtype = DataType::Undefined;

  Term constant(double value) const;  // of the same type
  Term cast(DataType to, CastRules rules = {}) const;
  Term reinterpret(DataType as) const { return {program, step, as}; }
};

// A Term, or a number that takes the type of the Term beside it.
class Operand {
 public:
  Operand(Term term) : term_(term) {}
  Operand(double number) : number_(number) {}

  Term beside(const Operand& other) const {
    return term_.program != nullptr ? term_ : other.term_.constant(number_);
  }

 private:
  Term term_;
  double number_ = 0;
};

Term apply(Operation operation, Term x);
Term apply(Operation operation, Operand a, Operand b);
Term activate(Term x, kernels::Activation activation);
Term where(Term condition, Operand yes, Operand no);

inline Term operator+(Operand a, Operand b) { return apply(Operation::Add, a, b); }
inline Term operator-(Operand a, Operand b) { return apply(Operation::Sub, a, b); }
inline Term operator*(Operand a, Operand b) { return apply(Operation::Mul, a, b); }
inline Term operator/(Operand a, Operand b) { return apply(Operation::Div, a, b); }
inline Term operator>(Operand a, Operand b) { return apply(Operation::Greater, a, b); }
inline Term operator<(Operand a, Operand b) { return apply(Operation::Greater, b, a); }

// The inputs of one node.
struct Formula {
  OpContext& op;
  std::vector<Term> inputs;
  std::vector<Shape> shapes;  // as they are to be broadcast; a formula may change them
  bool widened = false;

  // Halves come as float32, and a float32 result is narrowed again.
  Term input(size_t index);
  Term exact(size_t index) const;
  Term real();  // input 0, which must be a float

  // Inputs 0 and 1, of one type. Both functions heed the attributes `broadcast` and `axis` of opsets
  // before 7.
  std::pair<Term, Term> pair();
  void align_pair();
};

using FormulaFunction = Term (*)(Formula&);

template <Operation kOperation>
Term binary(Formula& f) {
  const auto [a, b] = f.pair();
  return apply(kOperation, a, b);
}

// Adds rows to the table of operators when the program starts.
struct FormulaRows {
  struct Row {
    std::string_view name;
    int since;
    size_t most_inputs;
    FormulaFunction formula;
    void (*function)(OpContext&) = nullptr;  // if not run_formula
  };

  FormulaRows(std::initializer_list<Row> rows);
};

// A node with more inputs is first split into several.
inline constexpr size_t kMostInputs = 16;

bool has_formula(const Node& node);

// Appends the steps of the node's formula to the program of its inputs.
Term write_formula(Formula& formula);

// A formula whose terms are the node's own inputs, as the first steps of `program`.
Formula read_inputs(OpContext& op, kernels::Program& program);

// States the output and the kernel.
void run_program(const Formula& formula, Term result, std::string name);

// The function of an operator that has a formula.
void run_formula(OpContext& op);

}  // namespace onnxrun::elementwise
