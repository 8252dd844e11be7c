// Seeded data, and ways to compare a fast kernel with a plain one.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace onnxrun::testing {

// Uniform in [-1, 1).
std::vector<float> random_floats(int64_t count, uint32_t seed);

// Each element is within `tolerance * (1 + |expected|)`; NaN matches NaN.
::testing::AssertionResult all_close(std::span<const float> actual, std::span<const float> expected,
                                     double tolerance = 1e-5);

// Calls `test` once for each instruction set that the machine has, with Highway dispatching to that one.
void for_each_instruction_set(const std::function<void()>& test);

}  // namespace onnxrun::testing
