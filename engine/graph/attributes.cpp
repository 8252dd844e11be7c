#include "graph/attributes.h"

#include <algorithm>
#include <array>

namespace onnxrun {
namespace {

// In the order of Attribute::Value.
constexpr std::array kTypeNames = {"an integer",       "a float",          "a string",
                                   "a tensor",         "a graph",          "a list of integers",
                                   "a list of floats", "a list of strings"};

}  // namespace

Attributes::Attributes(std::initializer_list<Attribute> list) : list_(list) {}

const Attribute::Value* Attributes::find(std::string_view name) const {
  const auto found = std::ranges::find(list_, name, &Attribute::name);
  return found == list_.end() ? nullptr : &found->value;
}

template <class T>
const T& Attributes::get(std::string_view name) const {
  const Attribute::Value* value = find(name);
  if (value == nullptr) fail("the attribute \"{}\" is missing", name);
  if (const T* typed = std::get_if<T>(value)) return *typed;
  fail("the attribute \"{}\" must be {}, but is {}", name, kTypeNames[Attribute::Value(T{}).index()],
       kTypeNames[value->index()]);
}

template const int64_t& Attributes::get(std::string_view) const;
template const float& Attributes::get(std::string_view) const;
template const std::string& Attributes::get(std::string_view) const;
template const Tensor& Attributes::get(std::string_view) const;
template const GraphPtr& Attributes::get(std::string_view) const;
template const Ints& Attributes::get(std::string_view) const;
template const std::vector<float>& Attributes::get(std::string_view) const;
template const Strings& Attributes::get(std::string_view) const;

void Attributes::set(std::string_view name, Attribute::Value value) {
  const auto found = std::ranges::find(list_, name, &Attribute::name);
  if (found == list_.end()) {
    list_.push_back({std::string(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(list_, [&](const Attribute& attribute) { return attribute.name == name; });
}

}  // namespace onnxrun
