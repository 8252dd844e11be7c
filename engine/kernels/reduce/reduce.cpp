// A reduction is a pass for each run of neighbouring axes, the longest first, which leaves least for the
// rest.
#include "kernels/reduce/reduce.h"

#include <algorithm>
#include <array>

#include "core/system/storage.h"
#include "core/system/threads.h"

namespace onnxrun::kernels {
namespace {

constexpr int64_t kTile = 1024;  // totals that are folded together
constexpr int64_t kTotalSize = 8;
constexpr int64_t kEnoughTasks = 32;
constexpr int64_t kLeastPart = 16'384;

template <Fold kFold, class T>
void fold_plainly(const FoldTask& task) {
  const auto* source = static_cast<const T*>(task.source);
  auto* totals = static_cast<Total<T>*>(task.totals);
  std::fill_n(totals, task.count, empty_total<kFold, T>());
  if (task.stride == 1) {
    for (int64_t i = 0; i < task.count; ++i, source += task.step) {
      Total<T> total = totals[i];
      for (int64_t j = 0; j < task.length; ++j) total = fold_one<kFold, Total<T>>(total, source[j]);
      totals[i] = total;
    }
    return;
  }
  for (int64_t j = 0; j < task.length; ++j, source += task.stride) {
    for (int64_t i = 0; i < task.count; ++i) totals[i] = fold_one<kFold, Total<T>>(totals[i], source[i]);
  }
}

template <class T>
FoldFunction fold_function(Fold fold) {
  if constexpr (std::is_same_v<T, float>) {
    return float32_fold_function(fold);
  } else {
    return with_fold(fold, []<Fold kFold>() -> FoldFunction { return fold_plainly<kFold, T>; });
  }
}

template <class T>
void finish_totals(const void* totals, void* output, int64_t count, Finish finish, int64_t folded) {
  for (int64_t i = 0; i < count; ++i) {
    Total<T> total = static_cast<const Total<T>*>(totals)[i];
    if (finish == Finish::Mean && folded > 0) total /= static_cast<Total<T>>(folded);
    if constexpr (std::is_floating_point_v<T>) {
      if (finish == Finish::Sqrt) total = std::sqrt(total);
      if (finish == Finish::Log) total = std::log(total);
    }
    static_cast<T*>(output)[i] = static_cast<T>(total);
  }
}

// Sizes that are kept at the even positions, and sizes that are folded at the odd ones. Both ends are kept.
Shape alternating_sizes(const Shape& shape, const Ints& axes) {
  Shape sizes{1};
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) continue;
    const bool is_folded = std::ranges::find(axes, axis) != axes.end();
    if (is_folded != (sizes.size() % 2 == 0)) sizes.push_back(1);
    sizes.back() *= shape[axis];
  }
  if (sizes.size() % 2 == 0) sizes.push_back(1);
  const bool folds_nothing = sizes.size() == 1;
  if (folds_nothing || std::ranges::count(sizes, 0) > 0) {
    int64_t kept = 1;
    for (size_t i = 0; i < sizes.size(); i += 2) kept *= sizes[i];
    return {1, folds_nothing ? 1 : 0, kept};
  }
  return sizes;
}

// A long axis is folded in parts if there would otherwise be too few tasks to share among threads.
int64_t part_count(int64_t outer, int64_t length, int64_t inner) {
  const int64_t wanted = ceil_div(kEnoughTasks, outer * ceil_div(inner, kTile));
  const int64_t parts = std::min(wanted, length * std::min(inner, kTile) / kLeastPart);
  return parts > 1 ? ceil_div(length, ceil_div(length, parts)) : 1;
}

}  // namespace

Reduction::Reduction(DataType dtype, const Shape& shape, const Ints& axes, Fold fold, Finish finish)
    : finish_(finish) {
  FoldFunction first = nullptr;
  FoldFunction later = nullptr;
  Numbers::And<bool>::dispatch(dtype, [&]<class T>() {
    first = fold_function<T>(fold);
    later = fold_function<Total<T>>(joining(fold));
    finish_function_ = finish_totals<T>;
  });
  for (const int64_t axis : axes) folded_ *= shape[axis];

  Shape sizes = alternating_sizes(shape, axes);
  for (;;) {
    int64_t longest = 1;
    for (int64_t i = 3; i < std::ssize(sizes); i += 2) longest = sizes[i] > sizes[longest] ? i : longest;
    if (!passes_.empty() && sizes[longest] == 1) return;

    if (!passes_.empty()) scratch_bytes_ += element_count(sizes) * kTotalSize;
    const int64_t outer = element_count(sizes, 0, longest);
    const int64_t inner = element_count(sizes, longest + 1, std::ssize(sizes));
    const int64_t parts = part_count(outer, sizes[longest], inner);
    passes_.push_back({outer, sizes[longest], inner, parts, passes_.empty() ? size_of(dtype) : kTotalSize,
                       passes_.empty() ? first : later, scratch_bytes_});
    sizes[longest] = parts;
  }
}

void Reduction::run(const std::byte* input, std::byte* output, std::byte* scratch) const {
  for (const Pass& pass : passes_) {
    std::byte* target = &pass == &passes_.back() ? output : scratch + pass.scratch_offset;
    run_pass(pass, input, target);
    input = target;
  }
}

void Reduction::run_pass(const Pass& pass, const std::byte* source, std::byte* target) const {
  const auto fold = [&](int64_t from, int64_t to, int64_t count, int64_t step, int64_t length) {
    alignas(kAlignment) std::array<std::byte, kTile * kTotalSize> totals;
    const bool is_last = &pass == &passes_.back();
    pass.fold({source + from * pass.item_size, is_last ? totals.data() : target + to * kTotalSize, count,
               step, length, pass.inner});
    if (is_last) finish_function_(totals.data(), target + to * passes_[0].item_size, count, finish_, folded_);
  };

  if (pass.inner == 1 && pass.parts == 1) {
    parallel_ranges(pass.outer, pass.length, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kTile) {
        fold(row * pass.length, row, std::min(kTile, end - row), pass.length, pass.length);
      }
    });
    return;
  }
  const int64_t tiles = ceil_div(pass.inner, kTile);
  const int64_t part_length = ceil_div(pass.length, pass.parts);
  const int64_t cost = part_length * std::min(pass.inner, kTile);
  parallel_ranges(pass.outer * pass.parts * tiles, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % tiles * kTile;
      const int64_t part = task / tiles;
      const int64_t start = part % pass.parts * part_length;
      fold((part / pass.parts * pass.length + start) * pass.inner + column, part * pass.inner + column,
           std::min(kTile, pass.inner - column), 1, std::min(part_length, pass.length - start));
    }
  });
}

}  // namespace onnxrun::kernels
