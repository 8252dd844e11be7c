// Running one node, internal operators included, straight from its operator's function.
#pragma once

#include <random>
#include <string>

#include "ops/kernel.h"
#include "support/samples.h"

namespace onnxrun::testing {

// A node whose inputs are all constants.
struct TestNode {
  std::string op;
  Tensors inputs;
  Attributes attributes;
  Parameters parameters;

  Lowering lower(bool shapes_only = false) const;
  // The first output, computed in dirty memory.
  Tensor run() const;
};

// Seeded choices.
class Dice {
 public:
  explicit Dice(uint32_t seed) : random_(seed) {}

  // From `least` to `most`, both included.
  int64_t operator()(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % (most - least + 1));
  }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[(*this)(0, std::ssize(choices) - 1)];
  }
  Ints list(int64_t count, int64_t least, int64_t most);
  Ints permutation(int64_t count);
  Tensor floats(const Shape& shape);

 private:
  std::mt19937 random_;
};

Tensor transposed(const Tensor& tensor, const Ints& order);

// The same shape, and values that are all_close once both are float32.
::testing::AssertionResult tensors_close(const Tensor& actual, const Tensor& expected,
                                         double tolerance = 1e-5);

// Takes a random band of the node along each of `axes` in turn, and expects those rows of the whole each
// time. Returns how many of the axes the node agreed to divide.
int64_t expect_bands_match(TestNode node, const Ints& axes, Dice& dice);

}  // namespace onnxrun::testing
