#include "toolkit/check/decisions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "toolkit/formats/elements.h"

namespace onnxrun::toolkit {
namespace {

// What a test against a threshold makes of a value, and whether the value lies exactly on the threshold.
struct Test {
  double (*outcome)(double value, double other);
  bool (*is_exact)(double value, double other);
};

bool are_equal(double value, double other) { return value == other; }
bool is_whole(double value, double) { return value == std::floor(value); }

const std::map<std::string, Test> kTests = {
    {"Equal", {[](double a, double b) -> double { return a == b; }, are_equal}},
    {"Greater", {[](double a, double b) -> double { return a > b; }, are_equal}},
    {"GreaterOrEqual", {[](double a, double b) -> double { return a >= b; }, are_equal}},
    {"Less", {[](double a, double b) -> double { return a < b; }, are_equal}},
    {"LessOrEqual", {[](double a, double b) -> double { return a <= b; }, are_equal}},
    {"NonZero", {[](double a, double) -> double { return a != 0; }, are_equal}},
    {"Sign", {[](double a, double) -> double { return a > 0   ? 1
                                                      : a < 0 ? -1
                                                              : 0; }, are_equal}},
    {"Floor", {[](double a, double) { return std::floor(a); }, is_whole}},
    {"Ceil", {[](double a, double) { return std::ceil(a); }, is_whole}},
    {"Cast", {[](double a, double) { return std::trunc(a); }, is_whole}}};

// Between equals, these may choose either.
const Strings kChoices = {"ArgMax",
                          "ArgMin",
                          "Hardmax",
                          "TopK",
                          "NonMaxSuppression",
                          "Round",
                          "QuantizeLinear",
                          "DynamicQuantizeLinear"};

bool decides(const GraphInfo::Node& node) { return kTests.contains(node.op) || contains(kChoices, node.op); }

bool quantizes(const GraphInfo::Node& node) {
  const std::string_view name = std::string_view(node.op).substr(node.op.rfind('.') + 1);
  return name == "QuantizeLinear" || name == "QGemm" || name.starts_with("QLinear");
}

struct Flips {
  int64_t all = 0;
  int64_t exact = 0;
  int64_t among = 0;

  // By chance a value lies exactly on its threshold very seldom, and then in at most half of the flips. A sum
  // that counts things lies there every time.
  bool break_a_rule() const { return exact * 1000 > among || (all >= 16 && exact * 4 > all * 3); }
};

Flips count_flips(const Test& test, Tensors plain, Tensors optimised) {
  for (Tensors* operands : {&plain, &optimised}) {
    if (operands->size() == 1) operands->push_back(Tensor::scalar(0.0));
    for (Tensor& operand : *operands) operand = convert(operand.aligned(), DataType::Float64);
  }
  const Shape shape = broadcast(plain[0].shape(), plain[1].shape());
  const std::array strides = {broadcast_strides(plain[0].shape(), shape),
                              broadcast_strides(plain[1].shape(), shape)};
  Flips flips{.among = element_count(shape)};
  Ints index(shape.size());
  for (bool more = flips.among != 0; more; more = next_index(index, shape)) {
    const auto at = [&](const Tensors& operands, int which) {
      return operands[which]
          .data<double>()[std::inner_product(index.begin(), index.end(), strides[which].begin(), int64_t{0})];
    };
    const double a = at(plain, 0);
    const double b = at(plain, 1);
    if (std::isnan(a) || test.outcome(a, b) == test.outcome(at(optimised, 0), at(optimised, 1))) continue;
    ++flips.all;
    flips.exact += test.is_exact(a, b) ? 1 : 0;
  }
  return flips;
}

// The median of those that are finite and not zero, which one huge value does not move.
double usual_magnitude(const Tensor& tensor) {
  std::vector<float> sizes = values_as<float>(tensor);
  std::erase_if(sizes, [](float value) { return value == 0 || !std::isfinite(value); });
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle, {}, [](float value) { return std::abs(value); });
  return std::abs(*middle);
}

}  // namespace

std::vector<Decision> decisions_of(const ModelFile& model) {
  const GraphInfo graph = model.graph();
  const auto name_of_value = [&](int32_t value) { return value < 0 ? std::string() : graph.values[value]; };
  std::vector<Decision> decisions;
  for (const GraphInfo::Node& node : graph.nodes) {
    if (!decides(node) || node.outputs.empty()) continue;
    Decision decision{node.op};
    for (const int32_t input : node.inputs) decision.operands.push_back(name_of_value(input));
    decision.result = name_of_value(node.op == "TopK" ? node.outputs.back() : node.outputs.front());
    if (!decision.result.empty()) decisions.push_back(std::move(decision));
  }
  return decisions;
}

std::set<std::string> quantized_values(const ModelFile& model) {
  const GraphInfo graph = model.graph();
  std::set<std::string> names;
  for (const GraphInfo::Node& node : graph.nodes) {
    if (quantizes(node) && !node.outputs.empty() && node.outputs[0] >= 0)
      names.insert(graph.values[node.outputs[0]]);
  }
  return names;
}

bool differ_by_ties(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type() || !is_integer(expected.dtype())) return false;
  const std::vector<int32_t> got = values_as<int32_t>(actual);
  const std::vector<int32_t> wanted = values_as<int32_t>(expected);
  size_t further = 0;
  for (size_t i = 0; i < got.size(); ++i) further += std::abs(int64_t{got[i]} - wanted[i]) > 1 ? 1 : 0;
  return further <= got.size() / 1000;
}

ModelFile deciding_on(const ModelFile& model, const ValuesByName& given, NamedTensors& inputs) {
  const GraphInfo graph = model.graph();
  std::vector<ModelFile::Splice> splices;
  for (const auto& [name, tensor] : given) {
    ModelFile::Splice& splice = splices.emplace_back(ModelFile::Splice{name, "optimised " + name});
    inputs.push_back({splice.input, tensor});
    const int32_t value = std::ranges::find(graph.values, name) - graph.values.begin();
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
      const GraphInfo::Node& node = graph.nodes[index];
      if (std::ranges::count(node.inputs, value) != 0 && (is_integer(tensor.dtype()) || decides(node)))
        splice.nodes.push_back(index);
    }
  }
  return model.spliced(splices);
}

Ruling rule_on(const Decision& decision, const ValuesByName& given, const ValuesByName& guided,
               const Tensor& unguided, const Tolerance& tolerance) {
  const Tensor& result = guided.at(decision.result);
  if (result == unguided || (decision.op == "Cast" && is_float(result.dtype()))) return {};
  Tensors plain;
  Tensors optimised;
  for (const std::string& name : decision.operands) {
    if (name.empty()) continue;
    plain.push_back(guided.at(name));
    optimised.push_back(given.contains(name) && is_float(plain.back().dtype()) ? given.at(name)
                                                                               : plain.back());
  }
  if (plain == optimised) return {};  // it follows from an earlier decision

  for (size_t i = 0; i < plain.size(); ++i) {
    const double rtol = std::max(tolerance.rtol, is_half(plain[i].dtype()) ? 1e-2 : 0);
    const Comparison gap =
        compare(optimised[i], plain[i], {rtol, tolerance.atol + rtol * usual_magnitude(plain[i])});
    if (!gap.matches()) return {.problem = "it decides otherwise, and not on a near tie: " + gap.problem};
  }
  const auto test =
      kTests.find(decision.op == "Cast" && result.dtype() == DataType::Bool ? "NonZero" : decision.op);
  if (test == kTests.end() || plain.size() != decision.operands.size())
    return {std::max<int64_t>(compare(result, unguided, {0, 0}).differing, 1)};

  const Flips flips = count_flips(test->second, plain, optimised);
  if (is_half(plain.front().dtype()) || !flips.break_a_rule()) return {flips.all};
  return {.problem = format(
              "{} of {} values lie exactly on its threshold in the plain run, and rounding moves them across",
              flips.exact, flips.among)};
}

}  // namespace onnxrun::toolkit
