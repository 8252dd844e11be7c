// The table of operators as callers see it, and the rows that they add.
#include <map>
#include <mutex>

#include "core/array.h"
#include "ops/contrib/left_out.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

std::mutex mutex;

// Never destroyed: a function may belong to an interpreter that has ended by then.
std::map<std::string, OperatorFunction>& registered() {
  static auto& functions = *new std::map<std::string, OperatorFunction>;
  return functions;
}

const OperatorFunction& function_named(const std::string& name) {
  const std::scoped_lock lock(mutex);
  return registered().at(name);
}

Tensor tensor_of(const Attribute::Value& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return Tensor::scalar(*number);
  if (const auto* number = std::get_if<float>(&value)) return Tensor::scalar(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return Tensor::scalar(Text(*text));
  if (const auto* numbers = std::get_if<Ints>(&value)) return Tensor::list(*numbers);
  if (const auto* numbers = std::get_if<std::vector<float>>(&value)) return Tensor::list(*numbers);
  if (const auto* texts = std::get_if<Strings>(&value))
    return Tensor::list(std::vector<Text>(texts->begin(), texts->end()));
  require(std::holds_alternative<Tensor>(value), "a registered operator cannot take a graph");
  return std::get<Tensor>(value);
}

Tensor take_result(const Array& result) {
  try {
    return owned(to_tensor(result));
  } catch (const Error& error) {
    fail(Fault::Run, error.cure(), "an output of the registered function: {}", error.what());
  }
}

void call_registered(OpContext& op) {
  std::vector<Array> attributes;
  for (const auto& [name, value] : op.node().attributes) {
    op.ignore(name);
    attributes.push_back(to_array(tensor_of(value), name));
  }
  op.evaluate([&function = function_named(op.node().op), attributes](const Tensors& inputs) {
    std::vector<Array> arguments;
    for (const Tensor& input : inputs) arguments.push_back(to_array(input));
    Tensors results;
    for (const Array& result : function(arguments, attributes)) results.push_back(take_result(result));
    return results;
  });
}

}  // namespace

void register_operator(const std::string& domain, const std::string& name, OperatorFunction function) {
  if (name.empty() || !function) fail(Fault::Usage, "an operator needs a name and a function");
  const std::string full_name = domain.empty() || domain == "ai.onnx" ? name : domain + "." + name;
  const std::scoped_lock lock(mutex);
  if (find_operator(full_name) != nullptr) fail(Fault::Usage, "there is an operator {} already", full_name);
  const std::string& lasting_name = registered().emplace(full_name, std::move(function)).first->first;
  // Random, since nothing says that it gives the same result twice.
  const OperatorRows row{{lasting_name, 1, kVariadic, call_registered, Random, "registered by the program"}};
}

std::vector<OperatorInfo> supported_operators() {
  std::vector<OperatorInfo> operators;
  for (const Operator& row : public_operators())
    operators.push_back({std::string(row.name), row.since, std::string(row.note)});
  return operators;
}

std::vector<RefusedOperators> refused_operators() {
  std::vector<RefusedOperators> all;
  for (const LeftOut& entry : left_out_operators())
    all.push_back(
        {std::string(entry.domain), {entry.names.begin(), entry.names.end()}, std::string(entry.reason)});
  return all;
}

int latest_opset() { return kLatestOpset; }

}  // namespace onnxrun
