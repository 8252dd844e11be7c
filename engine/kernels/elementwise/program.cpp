#include "kernels/elementwise/program.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/limits.h"
#include "core/system/threads.h"

namespace onnxrun::kernels {
namespace {

constexpr int64_t kWorkspaceBytes = 32 * 1024;
constexpr int64_t kLongestBlock = 1024;

using enum ProgramStep::Kind;

// Writes out `rows` positions of the first axis of a broadcast operand, and returns the end of what it wrote.
template <class Bits>
Bits* spread(const Bits* source, Bits* target, int64_t rows, std::span<const int64_t> shape,
             const int64_t* strides) {
  if (shape.size() == 1) {
    return strides[0] == 0 ? std::fill_n(target, rows, Bits{*source}) : std::copy_n(source, rows, target);
  }
  for (int64_t row = 0; row < rows; ++row, source += strides[0]) {
    if (shape.size() == 2 && strides[1] == 0) {
      target = std::fill_n(target, shape[1], Bits{*source});
    } else {
      target = spread(source, target, shape[1], shape.subspan(1), strides + 1);
    }
  }
  return target;
}

void spread(int64_t item_size, const void* source, void* target, int64_t rows, std::span<const int64_t> shape,
            const int64_t* strides) {
  const auto as = [&]<class Bits>(Bits) {
    spread(static_cast<const Bits*>(source), static_cast<Bits*>(target), rows, shape, strides);
  };
  if (item_size == 1) as(uint8_t{});
  if (item_size == 2) as(uint16_t{});
  if (item_size == 4) as(uint32_t{});
  if (item_size == 8) as(uint64_t{});
}

}  // namespace

BroadcastLoop::BroadcastLoop(Program program, const std::vector<Shape>& input_shapes, const Shape& shape)
    : program_(std::move(program)), placements_(program_.size()) {
  require(program_.size() <= kLongestProgram, "a chain of {} steps is too long", program_.size());
  placements_.back().is_needed = true;
  int64_t widest = 1;
  for (size_t step = program_.size(); step-- > 0;) {
    if (!placements_[step].is_needed) continue;
    widest = std::max(widest, program_[step].item_size);
    for (const int argument : program_[step].arguments) placements_[argument].is_needed = true;
  }
  merge_axes(input_shapes, shape);

  // Shorter blocks never need more buffers.
  choose_blocks(kLongestBlock);
  const int64_t share = kWorkspaceBytes / std::max(assign_buffers(), 1) / kAlignment * kAlignment;
  buffer_bytes_ = std::min(share, kLongestBlock * widest);
  choose_blocks(buffer_bytes_ / widest);
  assign_buffers();
}

// Neighbouring axes become one where every input is broadcast along both or along neither.
void BroadcastLoop::merge_axes(const std::vector<Shape>& input_shapes, const Shape& shape) {
  std::vector<std::pair<Ints, Ints*>> operands;
  for (size_t step = 0; step < program_.size(); ++step) {
    if (program_[step].kind == Function) continue;
    const Shape& own = program_[step].kind == Input ? input_shapes[program_[step].input] : Shape();
    operands.emplace_back(broadcast_strides(own, shape), &placements_[step].strides);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = !shape_.empty() && std::ranges::all_of(operands, [&](const auto& operand) {
      return operand.second->back() == operand.first[axis] * shape[axis];
    });
    if (!merges) shape_.push_back(1);
    shape_.back() *= shape[axis];
    for (auto& [strides, merged] : operands) {
      merged->resize(shape_.size());
      merged->back() = strides[axis];
    }
  }
  if (!shape_.empty()) return;
  shape_ = {1};
  for (auto& operand : operands) *operand.second = {1};
}

void BroadcastLoop::choose_blocks(int64_t longest) {
  block_axis_ = std::ssize(shape_) - 1;
  row_length_ = 1;
  while (block_axis_ > 0 && row_length_ * shape_[block_axis_] <= longest)
    row_length_ *= shape_[block_axis_--];
  block_rows_ = longest / row_length_;
  grid_.assign(shape_.begin(), shape_.begin() + block_axis_ + 1);
  grid_.back() = ceil_div(grid_.back(), block_rows_);
}

// A broadcast operand keeps its buffer, since the next block often needs the same elements. The results of
// functions take turns.
int BroadcastLoop::assign_buffers() {
  std::vector<size_t> last_reader(program_.size());
  for (size_t step = 0; step < program_.size(); ++step) {
    if (!placements_[step].is_needed) continue;
    for (const int argument : program_[step].arguments) last_reader[argument] = step;
  }
  std::vector<size_t> busy_until;
  for (size_t step = 0; step + 1 < program_.size(); ++step) {
    Placement& placement = placements_[step];
    placement.buffer = -1;
    if (!placement.is_needed) continue;
    if (program_[step].kind == Function) {
      const auto idle = std::ranges::find_if(busy_until, [&](size_t until) { return until < step; });
      placement.buffer = idle - busy_until.begin();
      if (idle == busy_until.end()) busy_until.emplace_back();
      busy_until[placement.buffer] = last_reader[step];
    } else if (std::count(placement.strides.begin() + block_axis_, placement.strides.end(), 0) > 0) {
      placement.buffer = std::ssize(busy_until);
      busy_until.push_back(SIZE_MAX);
    }
  }
  return std::ssize(busy_until);
}

void BroadcastLoop::run(std::span<std::byte* const> inputs, std::byte* output) const {
  // Handing a range to another thread costs about as much as a few blocks of one step.
  const int64_t cost = block_rows_ * row_length_ * std::ssize(program_) / 4;
  parallel_ranges(element_count(grid_), cost,
                  [&](int64_t begin, int64_t end) { run_blocks(inputs, output, {begin, end}); });
}

void BroadcastLoop::run_blocks(std::span<std::byte* const> inputs, std::byte* output, Range blocks) const {
  alignas(kAlignment) std::array<std::byte, kWorkspaceBytes> workspace;
  std::array<const void*, kLongestProgram> rows;
  std::array<const void*, kLongestProgram> spread_from;  // what each buffer holds
  std::fill_n(spread_from.begin(), program_.size(), nullptr);

  std::array<int64_t, limits::kRank> index;
  for (int64_t axis = block_axis_, rest = blocks.begin; axis >= 0; rest /= grid_[axis--]) {
    index[axis] = rest % grid_[axis];
  }
  const int64_t axis_length = shape_[block_axis_];
  const int64_t result_size = program_.back().item_size;
  output += (blocks.begin / grid_.back() * axis_length + index[block_axis_] * block_rows_) * row_length_ *
            result_size;

  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    const int64_t first_row = index[block_axis_] * block_rows_;
    const int64_t row_count = std::min(block_rows_, axis_length - first_row);
    for (size_t position = 0; position < program_.size(); ++position) {
      const ProgramStep& step = program_[position];
      const Placement& placement = placements_[position];
      if (!placement.is_needed) continue;
      std::byte* target = placement.buffer < 0 ? output : &workspace[placement.buffer * buffer_bytes_];
      rows[position] = target;
      if (step.kind == Function) {
        Row row{{}, target, row_count * row_length_, step.settings};
        for (size_t i = 0; i < step.arguments.size(); ++i) row.arguments[i] = rows[step.arguments[i]];
        step.function(row);
        continue;
      }
      const int64_t* strides = &placement.strides[block_axis_];
      int64_t offset = first_row * strides[0];
      for (int64_t axis = 0; axis < block_axis_; ++axis) offset += index[axis] * placement.strides[axis];
      const void* source = step.kind == Input
                               ? static_cast<const void*>(inputs[step.input] + offset * step.item_size)
                               : &step.constant;
      if (placement.buffer < 0) {
        rows[position] = source;
      } else if (std::exchange(spread_from[position], source) != source) {
        // Along a broadcast axis, a short last block may be followed by full ones from the same source.
        const int64_t wanted = strides[0] == 0 ? std::min(block_rows_, axis_length) : row_count;
        spread(step.item_size, source, target, wanted, std::span(shape_).subspan(block_axis_), strides);
      }
    }
    output += row_count * row_length_ * result_size;
    next_index(std::span(index).first(grid_.size()), grid_);
  }
}

}  // namespace onnxrun::kernels
