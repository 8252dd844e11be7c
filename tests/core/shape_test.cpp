#include "core/shape.h"

#include <gtest/gtest.h>

namespace onnxrun {
namespace {

constexpr int64_t kHuge = int64_t{1} << 40;

TEST(Shape, CountsElements) {
  EXPECT_EQ(element_count(Shape{}), 1);
  EXPECT_EQ(element_count(Shape{2, 3, 4}), 24);
  EXPECT_EQ(element_count(Shape{2, 0, 4}), 0);
  EXPECT_EQ(element_count(Shape{2, 3, 4}, 1, 3), 12);
}

TEST(Shape, RefusesImpossibleSizesEvenWhenEmpty) {
  EXPECT_THROW(element_count(Shape{2, -1}), Error);
  EXPECT_THROW(element_count(Shape{kHuge, kHuge}), Error);
  EXPECT_THROW(element_count(Shape{0, kHuge, kHuge}), Error);
  EXPECT_THROW(element_count(Shape(33, 1)), Error);
  EXPECT_THROW(checked_mul(kHuge, kHuge), Error);
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(broadcast({3, 1}, {2, 1, 4}), (Shape{2, 3, 4}));
  EXPECT_EQ(broadcast({1}, {0}), Shape{0});
  EXPECT_EQ(broadcast_strides({3, 1}, {2, 3, 4}), (Ints{0, 1, 0}));
  EXPECT_THROW(broadcast({2}, {3}), Error);
}

TEST(Shape, NormalisesAxes) {
  EXPECT_EQ(normalize_axes({-1, 0}, 3), (Ints{2, 0}));
  EXPECT_THROW(normalize_axes({-1, 2}, 3), Error);
  EXPECT_THROW(normalize_axis(3, 3), Error);
}

}  // namespace
}  // namespace onnxrun
