#include "kernels/copy/padding.h"

#include <algorithm>

namespace onnxrun::kernels {

Range Padding::interior(int64_t input_size, int64_t output_size, int64_t before) {
  return {std::clamp<int64_t>(before, 0, output_size),
          std::clamp<int64_t>(checked_add(before, input_size), 0, output_size)};
}

Padding::Padding(const Shape& input, const Shape& output, const Ints& before, PadMode mode,
                 int64_t element_size)
    : mode_(mode), element_size_(element_size), strides_(strides_of(output)) {
  // The block of the output that is finished so far, and the offset of its first element.
  Shape block;
  int64_t corner = 0;
  const Ints input_strides = strides_of(input);
  int64_t input_corner = 0;
  std::vector<Range> interiors;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Range kept = interior(input[axis], output[axis], before[axis]);
    if (kept.size() == 0) {
      steps_.push_back({Source::Constant, 0, 0, {output, Ints(output.size(), 0), element_size}});
      return;
    }
    interiors.push_back(kept);
    block.push_back(kept.size());
    corner += kept.begin * strides_[axis];
    input_corner += (kept.begin - before[axis]) * input_strides[axis];
  }
  steps_.push_back({Source::Input,
                    input_corner * element_size,
                    corner * element_size,
                    {block, input_strides, strides_, element_size}});

  // Each axis grows the block, so later ones copy the corners along with the rest.
  for (size_t axis = input.size(); axis-- > 0;) {
    const Range kept = interiors[axis];
    add_border(block, corner, axis, kept.begin, -1);
    add_border(block, corner + (kept.size() - 1) * strides_[axis], axis, output[axis] - kept.end, 1);
    block[axis] = output[axis];
    corner -= kept.begin * strides_[axis];
  }
}

// Adds `width` layers beyond the block's layer at `edge`. Reflection and wrapping also read the layers that
// they have added, which doubles their reach with each step.
void Padding::add_border(Shape block, int64_t edge, size_t axis, int64_t width, int64_t direction) {
  const int64_t outward = direction * strides_[axis];
  const PadMode mode = mode_ != PadMode::Constant && block[axis] == 1 ? PadMode::Edge : mode_;
  for (int64_t finished = block[axis]; width > 0;) {
    int64_t layers = width;
    int64_t from = edge;
    Ints source_strides = strides_;
    switch (mode) {
      case PadMode::Constant:
        from = 0;
        source_strides.assign(strides_.size(), 0);
        break;
      case PadMode::Edge:
        source_strides[axis] = 0;
        break;
      case PadMode::Reflect:
        layers = std::min(width, finished - 1);
        from = edge - outward;
        source_strides[axis] = -outward;
        break;
      case PadMode::Wrap:
        layers = std::min(width, finished);
        from = edge - (finished - 1) * outward;
        source_strides[axis] = outward;
        break;
    }
    // Written in rising order, so that neighbouring layers merge into one run.
    int64_t to = edge + outward;
    if (direction < 0) {
      to += (layers - 1) * outward;
      from += (layers - 1) * source_strides[axis];
      source_strides[axis] = -source_strides[axis];
    }
    block[axis] = layers;
    steps_.push_back({mode == PadMode::Constant ? Source::Constant : Source::Output,
                      from * element_size_,
                      to * element_size_,
                      {block, source_strides, strides_, element_size_}});
    edge += layers * outward;
    finished += layers;
    width -= layers;
  }
}

void Padding::operator()(const std::byte* input, const std::byte* constant, std::byte* output) const {
  for (const Step& step : steps_) {
    const std::byte* source = step.source == Source::Input      ? input
                              : step.source == Source::Constant ? constant
                                                                : output;
    step.copy(source + step.source_offset, output + step.target_offset);
  }
}

}  // namespace onnxrun::kernels
