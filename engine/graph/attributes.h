// A node's attributes.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/tensor.h"

namespace onnxrun {

struct Graph;
using GraphPtr = std::shared_ptr<const Graph>;
using Strings = std::vector<std::string>;

struct Attribute {
  // A TypeProto is held as the number of its element type.
  using Value =
      std::variant<int64_t, float, std::string, Tensor, GraphPtr, Ints, std::vector<float>, Strings>;

  std::string name;
  Value value;
};

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> list);

  const Attribute::Value* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  // T is one of Attribute::Value's types. An attribute of another type is an error, and so is a missing one
  // that has no fallback.
  template <class T>
  const T& get(std::string_view name) const;
  template <class T>
  T get(std::string_view name, T fallback) const {
    return has(name) ? get<T>(name) : std::move(fallback);
  }

  void set(std::string_view name, Attribute::Value value);
  void erase(std::string_view name);

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

 private:
  std::vector<Attribute> list_;
};

}  // namespace onnxrun
