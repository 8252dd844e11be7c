#include "optimize/match.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "core/system/threads.h"
#include "ops/parameters.h"

namespace onnxrun {

struct Pattern::Term {
  enum class Kind { Variable, Number, Literal, Product, Call };

  Kind kind;
  std::string_view op;
  std::vector<Pattern> operands;  // a product's Number, if it has one, comes last
  float number = 1;               // a literal, or the coefficient of a product
  bool is_shared = false;
};

namespace {

using Term = Pattern::Term;

constexpr int kDeepestProduct = 3;

bool multiply_by(const Editor& editor, const Node& node, int depth, Product& product, Matched& matched);

void multiply_by(const Editor& editor, ValueId id, int depth, Product& product, Matched& matched) {
  const Node* node = depth < kDeepestProduct ? editor.sole_producer(id) : nullptr;
  if (const auto value = editor.scalar(id)) {
    product.coefficient *= *value;
  } else if (node != nullptr && multiply_by(editor, *node, depth + 1, product, matched)) {
    matched.push_back(node);
  } else {
    product.factors.push_back(id);
  }
}

bool multiply_by(const Editor& editor, const Node& node, int depth, Product& product, Matched& matched) {
  const std::optional<float> right = editor.scalar(node.input(1));
  if (is_binary(&node, "Mul")) {
    for (const ValueId id : node.inputs) multiply_by(editor, id, depth, product, matched);
  } else if (is_binary(&node, "Div") && right) {
    product.coefficient /= *right;
    multiply_by(editor, node.inputs[0], depth, product, matched);
  } else if (is_binary(&node, "Pow") && (right == 2.0F || right == 3.0F)) {
    product.factors.insert(product.factors.end(), static_cast<size_t>(*right), node.inputs[0]);
  } else {
    return false;
  }
  return true;
}

void add_factors(Term& product, const Pattern& factor) {
  const Term& term = factor.term();
  if (term.kind == Term::Kind::Product) {
    product.operands.insert(product.operands.end(), term.operands.begin(), term.operands.end());
  } else if (term.kind != Term::Kind::Literal) {
    product.operands.push_back(factor);
  }
  product.number *= term.number;
}

bool is_number(const Pattern& pattern) { return pattern.term().kind == Term::Kind::Number; }

}  // namespace

Pattern::Pattern(float number) : Pattern(Term{.kind = Term::Kind::Literal, .number = number}) {}
Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}
Variable::Variable() : Pattern(Term{Term::Kind::Variable}) {}
Number::Number() : Pattern(Term{Term::Kind::Number}) {}

Pattern call(std::string_view op, std::vector<Pattern> operands) {
  return Pattern({Term::Kind::Call, op, std::move(operands)});
}

Pattern shared(const Pattern& node) {
  Term term = node.term();
  term.is_shared = true;
  return Pattern(std::move(term));
}

Pattern operator+(const Pattern& a, const Pattern& b) { return call("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return call("Sub", {a, b}); }

Pattern operator*(const Pattern& a, const Pattern& b) {
  Term product{Term::Kind::Product};
  add_factors(product, a);
  add_factors(product, b);
  std::ranges::stable_partition(product.operands, std::not_fn(is_number));
  return Pattern(std::move(product));
}

Pattern operator/(const Pattern& a, const Pattern& b) {
  return b.term().kind == Term::Kind::Literal ? a * (1 / b.term().number) : call("Div", {a, b});
}

const Match::Binding* Match::find(const Pattern& pattern) const {
  const auto found = std::ranges::find(bindings_, &pattern.term(), &Binding::term);
  return found != bindings_.end() ? &*found : nullptr;
}

// A search with backtracking: each function matches its part and then calls `rest`, and undoes its bindings
// unless the whole has matched.
class Matcher {
 public:
  explicit Matcher(const Editor& editor) : editor_(editor) {}

  std::optional<Match> run(const Node& node, const Pattern& pattern) && {
    const auto finish = [&] { is_done_ = true; };
    if (pattern.term().kind == Term::Kind::Call) {
      match_node(node, pattern, finish);
    } else if (Product product; multiply_by(editor_, node, 0, product, match_.nodes)) {
      match_product(product, pattern.term(), finish);
    }
    return is_done_ ? std::optional(std::move(match_)) : std::nullopt;
  }

 private:
  using Rest = Callback<>;

  void bind(Match::Binding binding, const Rest& rest) {
    match_.bindings_.push_back(binding);
    rest();
    if (!is_done_) match_.bindings_.pop_back();
  }

  void match_value(ValueId id, const Pattern& pattern, const Rest& rest) {
    const Term& term = pattern.term();
    const size_t matched = match_.nodes.size();
    if (const Match::Binding* earlier = match_.find(pattern)) {
      if (earlier->value == id) rest();
    } else if (term.kind == Term::Kind::Variable) {
      bind({&term, id}, rest);
    } else if (term.kind == Term::Kind::Product) {
      match_product(as_product(editor_, id, match_.nodes), term, rest);
    } else if (term.kind == Term::Kind::Call) {
      const Node* node = term.is_shared ? editor_.producer(id) : editor_.sole_producer(id);
      if (node == nullptr) return;
      match_node(*node, pattern, [&] {
        match_.nodes.push_back(node);
        rest();
      });
    } else if (const std::optional<float> number = editor_.scalar(id)) {
      if (term.kind == Term::Kind::Number || is_about(*number, term.number)) bind({&term, id, *number}, rest);
    }
    if (!is_done_) match_.nodes.resize(matched);
  }

  void match_node(const Node& node, const Pattern& pattern, const Rest& rest) {
    const Term& term = pattern.term();
    if (node.op != term.op || node.inputs.size() < term.operands.size() || node.as<AlignedAtAxis>()) return;
    const auto finish = [&] { bind({&term, node.outputs[0], 0, &node}, rest); };
    if (node.op == "Add") return match_any_order(node.inputs, term.operands, finish);
    match_each(node.inputs, term.operands, finish);
  }

  void match_product(const Product& product, const Term& term, const Rest& rest) {
    const std::span<const Pattern> operands = term.operands;
    if (is_number(operands.back())) {
      bind({&operands.back().term(), kNoValue, product.coefficient / term.number},
           [&] { match_any_order(product.factors, operands.first(operands.size() - 1), rest); });
    } else if (is_about(product.coefficient, term.number)) {
      match_any_order(product.factors, operands, rest);
    }
  }

  void match_any_order(ValueIds ids, std::span<const Pattern> patterns, const Rest& rest) {
    if (ids.size() != patterns.size()) return;
    std::ranges::sort(ids);
    do {
      match_each(ids, patterns, rest);
    } while (!is_done_ && std::ranges::next_permutation(ids).found);
  }

  void match_each(std::span<const ValueId> ids, std::span<const Pattern> patterns, const Rest& rest) {
    if (patterns.empty()) return rest();
    match_value(ids[0], patterns[0], [&] { match_each(ids.subspan(1), patterns.subspan(1), rest); });
  }

  const Editor& editor_;
  Match match_;
  bool is_done_ = false;
};

std::optional<Match> match(const Editor& editor, const Node& node, const Pattern& pattern) {
  return Matcher(editor).run(node, pattern);
}

bool is_binary(const Node* node, std::string_view op) {
  return node != nullptr && node->op == op && node->inputs.size() == 2 && !node->as<AlignedAtAxis>();
}

std::vector<std::pair<ValueId, ValueId>> either_order(const Node* node, std::string_view op) {
  if (!is_binary(node, op)) return {};
  return {{node->inputs[0], node->inputs[1]}, {node->inputs[1], node->inputs[0]}};
}

Product as_product(const Editor& editor, ValueId id, Matched& matched) {
  Product product;
  multiply_by(editor, id, 0, product, matched);
  return product;
}

bool is_about(float value, float wanted) { return std::abs(value - wanted) <= 2e-6F * std::abs(wanted); }

std::vector<float> constant_floats(const Editor& editor, ValueId id) {
  if (!editor.graph().is_fixed(id) || !editor.is_float32(id)) return {};
  return values_as<float>(*editor.elements(id));
}

}  // namespace onnxrun
