#include "random_graph.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace onnxrun::testing {
namespace {

// Each motif adds a few nodes after `x`. One that does not suit its input throws, and another is tried.
// Values stay finite and functions continuous, so that honest rounding cannot be mistaken for a fault.
class Generator {
 public:
  using Motif = ValueId (Generator::*)(ValueId x);

  explicit Generator(uint32_t seed) : random_(seed), g_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  GraphBuilder build(const Shape& shape, const std::vector<Motif>& motifs, int64_t length) {
    constexpr int64_t kMostElements = 60'000;
    values_.push_back(g_.input(shape));
    for (int tries = 0; std::ssize(values_) <= length && tries < 100; ++tries) {
      try {
        const ValueId x = chance(85) ? values_.back() : values_[between(0, std::ssize(values_) - 1)];
        const ValueId y = (this->*motifs[between(0, std::ssize(motifs) - 1)])(x);
        if (element_count(g_.shape(y)) <= kMostElements) values_.push_back(y);
      } catch (const Error&) {
        continue;
      }
    }
    g_.output(values_.back());
    for (const Node& node : g_.graph().nodes) {
      if (chance(4) && element_count(g_.shape(node.outputs[0])) <= kMostElements) g_.output(node.outputs[0]);
    }
    return std::move(g_);
  }

  ValueId conv(ValueId x) {
    const int64_t channels = image_channels(x);
    const int64_t groups = chance(75) ? 1 : (channels % 2 == 0 && chance(50) ? 2 : channels);
    const bool usual = chance(50);
    Attributes attributes{{"pads", Ints(2 * (g_.rank(x) - 2), 1)}};
    if (!usual) attributes = window(x, 3);
    const Ints kernel = usual ? Ints(g_.rank(x) - 2, 3) : each_spatial(x, 1, 4);
    attributes.set("group", groups);
    Shape shape{groups * (groups > 2 ? between(1, 2) : pick<int64_t>({1, 3, 8, 16, 20, 32})),
                channels / groups};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    return g_("Conv", {x, matrix(shape, element_count(shape) / shape[0]), maybe_bias(shape[0])}, attributes);
  }

  ValueId conv_transpose(ValueId x) {
    Shape shape = each_spatial(x, 1, 3);
    shape.insert(shape.begin(), {image_channels(x), between(1, 5)});
    return g_("ConvTranspose", {x, matrix(shape, element_count(shape) / shape[1]), maybe_bias(shape[1])},
              {{"strides", each_spatial(x, 1, 2)}});
  }

  ValueId pool(ValueId x) {
    image_channels(x);
    const Ints twos(g_.rank(x) - 2, 2);
    if (chance(40))
      return g_("MaxPool", {x}, {{"kernel_shape", twos}, {"strides", twos}, {"ceil_mode", between(0, 1)}});
    // Padding narrower than the kernel, and no dilation, keep every window on the image.
    Attributes attributes = window(x, 1);
    attributes.erase("dilations");
    attributes.set("kernel_shape", each_spatial(x, 2, 3));
    attributes.set("ceil_mode", between(0, 1));
    if (chance(50)) return g_("MaxPool", {x}, attributes);
    attributes.set("count_include_pad", between(0, 1));
    return g_("AveragePool", {x}, attributes);
  }

  ValueId conv_block(ValueId x) {
    ValueId y = conv(x);
    if (chance(40)) y = chance(60) ? batch_norm(y) : broadcast_constant(y);
    if (chance(40)) y = residual(y);
    if (chance(70)) y = activation(y);
    return chance(30) ? pool(y) : y;
  }

  ValueId padded_window(ValueId x) {
    Ints pads(2 * g_.rank(x));
    for (int64_t axis = chance(90) ? 2 : 1; axis < g_.rank(x); ++axis) {
      pads[axis] = between(chance(10) ? -1 : 0, 2);
      pads[g_.rank(x) + axis] = between(0, 2);
    }
    const ValueId padded =
        g_("Pad", {x, g_.ints(pads), chance(70) ? kNoValue : g_.scalar(pick({0.0F, 0.5F}))},
           {{"mode", std::string(pick({"constant", "constant", "constant", "edge"}))}});
    return chance(60) ? conv(padded) : pool(padded);
  }

  ValueId resize(ValueId x) {
    image_channels(x);
    std::vector<float> scales{1, 1};
    Shape sizes = g_.shape(x);
    for (int64_t axis = 2; axis < g_.rank(x); ++axis) {
      scales.push_back(pick({0.5F, 1.0F, 1.5F, 2.0F, 2.0F}));
      sizes[axis] = between(1, 2 * sizes[axis] + 1);
    }
    const ValueIds inputs = chance(70) ? ValueIds{x, kNoValue, g_.constant(Tensor::list(scales))}
                                       : ValueIds{x, kNoValue, kNoValue, g_.ints(sizes)};
    return g_("Resize", inputs,
              {{"mode", std::string(pick({"nearest", "linear", "linear", "cubic"}))},
               {"coordinate_transformation_mode",
                std::string(pick({"half_pixel", "align_corners", "asymmetric"}))}});
  }

  ValueId batch_norm(ValueId x) {
    require(g_.rank(x) >= 2, "no channels");
    const Shape channels{g_.shape(x)[1]};
    const ValueId variance = g_("Add", {g_.weights(channels, 0.5), g_.scalar(1)});
    return g_("BatchNormalization",
              {x, g_.weights(channels), g_.weights(channels), g_.weights(channels), variance});
  }

  ValueId activation(ValueId x) {
    const auto times = [&](ValueId a, ValueId b) { return commuted("Mul", a, b); };
    const auto near = [&](float value) { return g_.scalar(chance(85) ? value : value * 1.1F); };
    switch (between(0, 7)) {
      case 0:
        return g_("Clip",
                  {x, chance(80) ? g_.scalar(-0.2F) : kNoValue, chance(80) ? g_.scalar(0.6F) : kNoValue});
      case 1:
        return times(times(x, commuted("Add", g_("Erf", {g_("Div", {x, near(std::sqrt(2.0F))})}), near(1))),
                     near(0.5));
      case 2: {
        const ValueId cubic = commuted("Add", x, times(g_("Pow", {x, g_.scalar(3)}), near(0.044715F)));
        return times(times(x, near(0.5)),
                     commuted("Add", g_("Tanh", {times(cubic, near(0.7978846F))}), near(1)));
      }
      case 3:
        return times(x, g_("Sigmoid", {chance(50) ? x : times(chance(80) ? x : like(x), near(1.702F))}));
      case 4:
        return times(x, g_("HardSigmoid", {x}, {{"alpha", pick({1.0F / 6, 0.2F})}}));
      default:
        return g_(
            pick({"Relu", "Relu", "LeakyRelu", "Tanh", "Sigmoid", "Gelu", "HardSwish", "Neg", "Identity"}),
            {x});
    }
  }

  ValueId residual(ValueId x) {
    return commuted(pick({"Add", "Add", "Add", "Sum", "Sub", "Max"}), x, like(x));
  }

  ValueId branches(ValueId x) {
    const int64_t channels = image_channels(x);
    Shape shape(g_.rank(x), 3);
    shape[0] = shape[1] = channels;
    const int64_t dilation = between(1, 2);
    const ValueId branch =
        g_("Conv", {x, matrix(shape, element_count(shape) / channels)},
           {{"pads", Ints(2 * (g_.rank(x) - 2), dilation)}, {"dilations", Ints(g_.rank(x) - 2, dilation)}});
    if (chance(50)) return commuted("Add", x, activation(branch));
    return g_("Concat", {x, branch}, {{"axis", int64_t{1}}});
  }

  ValueId broadcast_constant(ValueId x) {
    return commuted(pick({"Add", "Mul", "Sub"}), x, operand(broadcastable(g_.shape(x))));
  }

  ValueId concat(ValueId x) {
    ValueIds parts{x, like(x)};
    if (chance(30)) parts.push_back(activation(like(x)));
    std::ranges::shuffle(parts, random_);
    return g_("Concat", parts, {{"axis", chance(40) ? 0 : axis_of(x)}});
  }

  ValueId slice(ValueId x) {
    const int64_t axis = axis_of(x);
    return g_("Slice", {x, g_.ints({between(0, 2)}), g_.ints({pick<int64_t>({-1, 3, 1000})}), g_.ints({axis}),
                        g_.ints({chance(85) ? 1 : 2})});
  }

  ValueId transpose(ValueId x) {
    require(g_.rank(x) > 1, "nothing to permute");
    Ints order = iota(g_.rank(x));
    std::shuffle(order.begin() + between(0, 1), order.end(), random_);
    return g_("Transpose", {x}, {{"perm", order}});
  }

  ValueId reshape(ValueId x) {
    Shape shape = g_.shape(x);
    const int64_t axis = normalize_axis(axis_of(x), g_.rank(x));
    if (chance(60)) return computed_reshape(x, axis);
    if (chance(45) && axis > 0) {
      shape[axis - 1] *= shape[axis];
      shape.erase(shape.begin() + axis);
    } else {
      const int64_t factor = between(1, 4);
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + between(0, 1), factor);
    }
    return g_("Reshape", {x, g_.ints(shape)}, {{"allowzero", int64_t{1}}});
  }

  ValueId reduce(ValueId x) {
    require(element_count(g_.shape(x)) > 0, "the mean of nothing");
    switch (between(0, 3)) {
      case 0:
        return g_(pick({"GlobalAveragePool", "GlobalMaxPool"}), {x});
      case 1:
        return g_(pick({"Softmax", "LogSoftmax"}), {x}, {{"axis", axis_of(x)}}, pick({11, 21}));
      default:
        return g_(pick({"ReduceMean", "ReduceMax"}), {x, g_.ints({axis_of(x)})},
                  {{"keepdims", between(0, 1)}});
    }
  }

  ValueId linear(ValueId x) {
    require(g_.rank(x) > 0, "no rows");
    const int64_t depth = g_.shape(x).back();
    const int64_t width = chance(30) ? depth : between(1, 40);
    ValueId y = kNoValue;
    if (g_.rank(x) == 2 && chance(70)) {
      const int64_t transposed = between(0, 1);
      y = g_(
          "Gemm",
          {x, matrix(transposed != 0 ? Shape{width, depth} : Shape{depth, width}, depth),
           operand(broadcastable({g_.shape(x)[0], width}))},
          {{"transB", transposed}, {"alpha", pick({1.0F, 1.0F, 0.5F})}, {"beta", pick({1.0F, 1.0F, 2.0F})}});
    } else {
      y = g_("MatMul", {x, matrix({depth, width}, depth)});
    }
    if (chance(20)) y = reshape(y);
    if (chance(70))
      y = commuted("Add", y, operand(chance(70) ? Shape{g_.shape(y).back()} : broadcastable(g_.shape(y))));
    if (chance(30)) y = residual(y);
    return chance(40) ? activation(y) : y;
  }

  ValueId layer_norm(ValueId x) {
    require(g_.rank(x) > 0 && element_count(g_.shape(x)) > 0, "nothing to normalise");
    const auto mean = [&](ValueId of) {
      return g_("ReduceMean", {of, g_.ints({chance(85) ? -1 : axis_of(x)})});
    };
    const ValueId centred = g_("Sub", {x, mean(x)});
    const ValueId square = chance(50) ? g_("Pow", {centred, g_.scalar(2)}) : g_("Mul", {centred, centred});
    ValueId y = g_("Div", {centred, g_("Sqrt", {commuted("Add", mean(square), g_.scalar(0.1F))})});
    for (const char* op : {"Mul", "Add", "Mul"}) {
      if (chance(70))
        y = commuted(op, y, operand(chance(70) ? Shape{g_.shape(y).back()} : broadcastable(g_.shape(y))));
    }
    return y;
  }

  ValueId attention(ValueId x) {
    require(g_.rank(x) >= 2, "no tokens");
    const int64_t heads = between(1, 3);
    const int64_t depth = pick<int64_t>({3, 8, 16});
    const int64_t rank = g_.rank(x) + 1;
    const auto swapped = [&](ValueId value, int64_t axis) {
      Ints order = iota(rank);
      std::swap(order[axis], order[axis + 1]);
      return g_("Transpose", {value}, {{"perm", order}});
    };
    const auto project = [&] {
      const Shape shape = g_.shape(x);
      ValueId y = g_("MatMul", {x, matrix({shape.back(), heads * depth}, shape.back())});
      if (chance(60)) y = g_("Add", {y, g_.weights({heads * depth})});
      const ValueId split = g_.ints({chance(80) ? heads : -1, depth});
      y = swapped(g_("Reshape", {y, g_("Concat", {g_.sizes(x, 0, -1), split}, {{"axis", int64_t{0}}})}),
                  rank - 3);
      return chance(25) ? commuted("Mul", y, g_.scalar(0.7F)) : y;
    };
    const ValueId queries = project();
    ValueId scores = g_("MatMul", {queries, swapped(project(), rank - 2)});
    if (chance(70))
      scores = g_(pick({"Div", "Mul"}), {scores, chance(90) ? g_.scalar(0.9F) : g_("Exp", {operand({1})})});
    if (chance(40)) scores = commuted("Add", scores, operand(broadcastable(g_.shape(scores))));
    if (chance(20)) {
      const ValueId hidden = g_("Less", {g_.input(broadcastable(g_.shape(scores))), g_.scalar(-0.5)});
      scores = g_("Where", {hidden, g_.scalar(pick({-3e38F, -1.0F})), scores});
    }
    ValueId weights = g_("Softmax", {scores}, {{"axis", chance(90) ? -1 : axis_of(scores)}});
    if (chance(20)) weights = g_("Where", {g_("IsNaN", {weights}), g_.scalar(0), weights});
    const ValueId attended = g_("MatMul", {weights, project()});
    return chance(70) ? swapped(attended, rank - 3) : attended;
  }

  // Data that follows from sizes, and bounds that do.
  ValueId sized(ValueId x) {
    const int64_t axis = normalize_axis(axis_of(x), g_.rank(x));
    const ValueId size = g_.sizes(x, axis, axis + 1);
    const auto as_float = [&](ValueId id) { return g_("Cast", {id}, {{"to", int64_t{1}}}); };
    switch (between(0, 3)) {
      case 0:
        return g_("Div", {x, g_("Sqrt", {g_("Add", {as_float(size), g_.scalar(1)})})});
      case 1: {
        const ValueId length = g_("Squeeze", {g_.sizes(x, -1, g_.rank(x))});
        const auto number = [&](int64_t value) { return g_.constant(Tensor::scalar(value)); };
        return commuted("Add", x, g_("Sin", {as_float(g_("Range", {number(0), length, number(1)}))}));
      }
      case 2:
        return g_("Slice", {x, g_("Div", {size, g_.ints({between(2, 9)})}), size, g_.ints({axis})});
      default:
        return commuted("Mul", x, g_("Expand", {g_.weights({1}), g_("Shape", {x})}));
    }
  }

  // Keys and values that are repeated for the query heads that share them.
  ValueId grouped_attention(ValueId x) {
    require(g_.rank(x) == 4, "no heads");
    const int64_t repeats = between(2, 3);
    const auto joined = [&](ValueIds parts) {
      return g_("Concat", std::move(parts), {{"axis", int64_t{0}}});
    };
    const auto repeated = [&](ValueId value) {
      // On the axis before, this is Tile, which pairs the heads differently.
      const int64_t axis = chance(85) ? 2 : 1;
      const ValueId spread =
          g_("Expand", {g_("Unsqueeze", {value, g_.ints({axis})}),
                        joined({g_.sizes(x, 0, axis), g_.ints({repeats}), g_.sizes(x, axis, 4)})});
      return g_("Reshape", {spread, joined({g_.sizes(x, 0, 1), g_.ints({-1}), g_.sizes(x, 2, 4)})});
    };
    ValueIds heads;
    while (std::ssize(heads) < repeats) heads.push_back(g_("Mul", {x, g_.weights({1})}));
    const ValueId keys = g_("Transpose", {repeated(x)}, {{"perm", Ints{0, 1, 3, 2}}});
    ValueId scores = g_("MatMul", {g_("Concat", heads, {{"axis", int64_t{1}}}), keys});
    if (chance(60)) scores = commuted("Add", scores, operand(broadcastable(g_.shape(scores))));
    return g_("MatMul", {g_("Softmax", {scores}), repeated(activation(x))});
  }

  ValueId col2im(ValueId x) {
    require(g_.rank(x) == 3, "no tokens");
    const Shape shape = g_.shape(x);
    const int64_t rows = shape[1] % 2 == 0 ? 2 : 1;
    const int64_t block = between(1, 3);
    const int64_t stride = between(1, 3);
    const ValueId patches = g_("MatMul", {x, matrix({shape[2], between(1, 9) * block * block}, shape[2])});
    return g_("Col2Im",
              {g_("Transpose", {patches}, {{"perm", Ints{0, 2, 1}}}),
               g_.ints({(rows - 1) * stride + block, (shape[1] / rows - 1) * stride + block}),
               g_.ints({block, block})},
              {{"strides", Ints{stride, stride}}});
  }

 private:
  // As exporters write it for sizes that vary.
  ValueId computed_reshape(ValueId x, int64_t axis) {
    const ValueId size = g_.sizes(x, axis, axis + 1);
    const bool merges = chance(45) && axis > 0;
    ValueIds parts{g_.sizes(x, 0, merges ? axis - 1 : axis)};
    if (merges) {
      parts.push_back(chance(50) ? g_.ints({-1}) : g_("Mul", {g_.sizes(x, axis - 1, axis), size}));
    } else {
      const ValueId factor = g_.ints({between(1, 4)});
      parts.insert(parts.end(), {factor, chance(50) ? g_.ints({-1}) : g_("Div", {size, factor})});
      if (chance(50)) std::swap(parts[1], parts[2]);
    }
    parts.push_back(g_.sizes(x, axis + 1, g_.rank(x)));
    return g_("Reshape", {x, g_("Concat", parts, {{"axis", int64_t{0}}})}, {{"allowzero", between(0, 1)}});
  }

  int64_t image_channels(ValueId x) {
    require(g_.rank(x) >= 3 && g_.rank(x) <= 5 && element_count(g_.shape(x), 1, g_.rank(x)) > 0, "no image");
    require(g_.shape(x)[1] <= 64, "too wide");
    return g_.shape(x)[1];
  }

  int64_t axis_of(ValueId x) {
    require(g_.rank(x) > 0, "no axes");
    return between(-g_.rank(x), g_.rank(x) - 1);
  }

  Ints each_spatial(ValueId x, int64_t low, int64_t high) {
    Ints values;
    for (int64_t axis = 2; axis < g_.rank(x); ++axis) values.push_back(between(low, high));
    return values;
  }

  Attributes window(ValueId x, int64_t most_padding) {
    Attributes attributes{{"strides", each_spatial(x, 1, pick<int64_t>({1, 2, 3}))},
                          {"dilations", each_spatial(x, 1, pick<int64_t>({1, 1, 2}))}};
    if (chance(20)) {
      attributes.set("auto_pad", std::string(pick({"SAME_UPPER", "SAME_LOWER", "VALID"})));
    } else {
      Ints pads = each_spatial(x, 0, most_padding);
      for (const int64_t end : each_spatial(x, 0, most_padding)) pads.push_back(end);
      attributes.set("pads", pads);
    }
    return attributes;
  }

  ValueId operand(const Shape& shape, float scale = 1) {
    return chance(88) ? g_.weights(shape, scale) : g_.input(shape, scale);
  }
  ValueId maybe_bias(int64_t channels) { return chance(70) ? operand({channels}, 0.3F) : kNoValue; }

  // Often the very weights that another node uses.
  ValueId matrix(const Shape& shape, int64_t fan_in) {
    require(element_count(shape) < 50'000, "too large");
    if (!matrices_.contains(shape) || chance(50))
      matrices_[shape] = operand(shape, 1.5F / std::sqrt(fan_in + 1.0F));
    return matrices_[shape];
  }

  // A shape that broadcasts to `shape`, or now and then makes it grow.
  Shape broadcastable(Shape shape) {
    for (int64_t& size : shape) size = size == 1 && chance(8) ? 2 : (chance(60) ? 1 : size);
    shape.erase(shape.begin(), shape.begin() + between(0, std::min<int64_t>(2, std::ssize(shape))));
    if (chance(5)) shape.insert(shape.begin(), 1);
    return shape;
  }

  ValueId like(ValueId x) {
    ValueIds candidates;
    std::ranges::copy_if(values_, std::back_inserter(candidates),
                         [&](ValueId id) { return g_.shape(id) == g_.shape(x); });
    if (candidates.empty() || chance(15)) return chance(70) ? g_.input(g_.shape(x)) : x;
    return candidates[between(0, std::ssize(candidates) - 1)];
  }

  ValueId commuted(const std::string& op, ValueId a, ValueId b) {
    return chance(50) ? g_(op, {a, b}) : g_(op, {b, a});
  }

  std::mt19937 random_;
  GraphBuilder g_;
  ValueIds values_;
  std::map<Shape, ValueId> matrices_;
};

using G = Generator;

}  // namespace

GraphBuilder random_graph(uint32_t seed) {
  Generator dice(seed);
  Shape shape{dice.chance(3) ? 0 : dice.between(1, 2), dice.pick<int64_t>({1, 3, 4, 6, 16, 32})};
  for (int64_t spatial = dice.pick<int64_t>({0, 1, 1, 2, 2, 2, 2, 3}), axis = 0; axis < spatial; ++axis) {
    shape.push_back(dice.between(1, spatial == 3 ? 5 : 14));
  }
  return dice.build(shape, {&G::conv_block, &G::conv_block,    &G::conv_block,       &G::conv_transpose,
                            &G::pool,       &G::padded_window, &G::resize,           &G::batch_norm,
                            &G::activation, &G::residual,      &G::branches,         &G::broadcast_constant,
                            &G::concat,     &G::slice,         &G::transpose,        &G::transpose,
                            &G::reshape,    &G::reshape,       &G::reduce,           &G::linear,
                            &G::linear,     &G::layer_norm,    &G::attention,        &G::col2im,
                            &G::sized,      &G::sized,         &G::grouped_attention},
                    dice.between(1, 7));
}

GraphBuilder random_chain(uint32_t seed) {
  Generator dice(seed);
  const Shape shape{dice.pick<int64_t>({1, 1, 1, 2, 5}), dice.pick<int64_t>({1, 3, 8, 32}),
                    dice.between(17, 70), dice.between(3, 13)};
  return dice.build(shape,
                    {&G::conv_block, &G::conv_block, &G::conv, &G::pool, &G::resize, &G::activation,
                     &G::residual, &G::branches, &G::branches, &G::broadcast_constant, &G::padded_window},
                    dice.between(3, 8));
}

}  // namespace onnxrun::testing
