// What a node's attributes mean: a struct of its operator's choice, with the opset's defaults settled.
#pragma once

#include <concepts>
#include <memory>

namespace onnxrun {

// Immutable, and cheap to copy.
class Parameters {
 public:
  template <class T>
  static Parameters of(T value) {
    Parameters parameters;
    parameters.value_ = std::make_shared<const T>(std::move(value));
    parameters.equal_ = &kEqual<T>;
    return parameters;
  }

  explicit operator bool() const { return value_ != nullptr; }

  // Null unless they are a T.
  template <class T>
  const T* as() const {
    return equal_ == &kEqual<T> ? static_cast<const T*>(value_.get()) : nullptr;
  }

  // Those of a type without == are equal only to their own copies.
  bool operator==(const Parameters& other) const {
    return value_ == other.value_ || (equal_ == other.equal_ && (*equal_)(value_.get(), other.value_.get()));
  }

 private:
  using Equal = bool (*)(const void*, const void*);

  // Its address names the type. It is not const, so that no linker merges two of them.
  template <class T>
  static inline Equal kEqual = []([[maybe_unused]] const void* a, [[maybe_unused]] const void* b) {
    if constexpr (std::equality_comparable<T>) return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    return false;
  };

  std::shared_ptr<const void> value_;
  const Equal* equal_ = nullptr;
};

}  // namespace onnxrun
