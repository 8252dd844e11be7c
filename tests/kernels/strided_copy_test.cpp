#include "kernels/copy/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "core/system/thread_pool.h"
#include "kernels/copy/concatenation.h"
#include "support/samples.h"

namespace onnxrun::kernels {
namespace {

using Storage = std::vector<std::byte>;

Storage random_storage(int64_t count, uint32_t seed) {
  std::minstd_rand random(seed + 1);
  Storage bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random() >> 8);
  return bytes;
}

// A way of laying a shape out in a buffer of `extent` elements.
struct Layout {
  Ints strides;
  int64_t offset = 0;
  int64_t extent = 1;

  int64_t at(const Ints& index) const {
    int64_t position = offset;
    for (size_t axis = 0; axis < index.size(); ++axis) position += index[axis] * strides[axis];
    return position;
  }
};

Layout dense(const Shape& shape) { return {strides_of(shape), 0, element_count(shape)}; }

Layout random_layout(const Shape& shape, bool may_broadcast, std::mt19937& random) {
  Ints order = iota(std::ssize(shape));
  if (random() % 2 == 0) std::ranges::shuffle(order, random);
  Layout layout{Ints(shape.size(), 0)};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (may_broadcast && random() % 6 == 0) continue;
    if (random() % 6 == 0) layout.extent *= 2;
    const bool backwards = random() % 6 == 0;
    layout.strides[*axis] = backwards ? -layout.extent : layout.extent;
    if (backwards) layout.offset += (shape[*axis] - 1) * layout.extent;
    layout.extent *= shape[*axis];
  }
  return layout;
}

// Also proves that nothing else is written, and that the source may lie at an odd address.
void expect_plain_result(const Shape& shape, const Layout& from, const Layout& to, int64_t size) {
  const Storage storage = random_storage(from.extent * size + 1, 1);
  const std::byte* source = storage.data() + 1;
  Storage expected = random_storage(to.extent * size, 2);
  Storage actual = expected;
  Ints index(shape.size(), 0);
  do {
    std::memcpy(&expected[to.at(index) * size], source + from.at(index) * size, size);
  } while (next_index(index, shape));

  StridedCopy(shape, from.strides, to.strides, size)(source + from.offset * size, &actual[to.offset * size]);
  EXPECT_TRUE(actual == expected) << to_string(shape) << " from " << to_string(from.strides) << " to "
                                  << to_string(to.strides) << " in elements of " << size;
}

TEST(StridedCopy, TransposesWordsAtEverySize) {
  const Ints sizes{1, 2, 3, 4, 5, 7, 8, 9, 17, 64, 67, 131};
  testing::for_each_instruction_set([&] {
    for (const int64_t rows : sizes) {
      for (const int64_t columns : sizes) {
        const Shape shape{2, rows, columns};
        expect_plain_result(shape, {{rows * columns, 1, rows}, 0, element_count(shape)}, dense(shape), 4);
      }
    }
  });
}

TEST(StridedCopy, MatchesAPlainLoopForAnyStrides) {
  const ThreadPool pool(3);
  const ThreadPool::Scope scope(pool);
  std::mt19937 random(7);
  const Ints lengths{1, 2, 3, 5, 8, 13, 70, 300, 5000};
  const Ints sizes{1, 2, 3, 4, 4, 4, 8, 16};
  for (int round = 0; round < 400; ++round) {
    Shape shape(random() % 5);
    do {
      for (int64_t& length : shape) length = lengths[random() % 8 + (shape.size() < 3 ? random() % 2 : 0)];
    } while (element_count(shape) > 60'000);
    const Layout from = random_layout(shape, true, random);
    const Layout to = random_layout(shape, false, random);
    expect_plain_result(shape, from, to, sizes[random() % sizes.size()]);
  }
}

TEST(StridedCopy, TouchesNothingForAnEmptyShape) {
  int32_t target = 5;
  StridedCopy({3, 0}, {1, 3}, 4)(nullptr, &target);
  EXPECT_EQ(target, 5);
}

TEST(Fill, WritesExactlyTheCount) {
  for (const int64_t count : {0, 1, 16, 17, 1000, 40'001}) {
    const int16_t value = 0x1234;
    std::vector<int16_t> expected(count, value);
    expected.push_back(0);
    std::vector<int16_t> actual(count + 1, 0);
    fill(&value, sizeof(value), actual.data(), count);
    EXPECT_TRUE(actual == expected) << count;
  }
}

TEST(Concatenation, JoinsShortAndLongRows) {
  for (const Ints& widths : {Ints{4, 12, 0, 1}, Ints{0, 40'000, 3, 0, 16'384, 0}, Ints{16'384, 16'384}}) {
    for (const int64_t rows : {int64_t{1}, 20'000 / widths[1] + 3}) {
      std::vector<Storage> parts;
      std::vector<const std::byte*> pointers;
      for (const int64_t width : widths) {
        pointers.push_back(parts.emplace_back(random_storage(rows * width, parts.size())).data());
      }
      Storage expected;
      for (int64_t row = 0; row < rows; ++row) {
        for (size_t part = 0; part < parts.size(); ++part) {
          std::copy_n(pointers[part] + row * widths[part], widths[part], std::back_inserter(expected));
        }
      }
      Storage actual(expected.size());
      Concatenation(rows, widths)(pointers, actual.data());
      EXPECT_TRUE(actual == expected) << rows << " rows of " << to_string(widths);
    }
  }
}

}  // namespace
}  // namespace onnxrun::kernels
