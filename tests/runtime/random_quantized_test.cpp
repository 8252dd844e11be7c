// Random quantised graphs and their near misses, against the plain path. Scales are powers of two and sums
// are short, so float32 is exact too, and both paths must round every tie alike.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "core/convert.h"
#include "core/system/thread_pool.h"
#include "graph_builder.h"

namespace onnxrun::testing {
namespace {

// Each motif turns the floats `x` into other floats. One that does not suit its input throws.
class QuantizedGenerator {
 public:
  explicit QuantizedGenerator(uint32_t seed) : random_(seed), g_(seed) {}

  GraphBuilder build() && {
    using G = QuantizedGenerator;
    Shape shape{between(1, 2), pick<int64_t>({1, 3, 8, 16, 19})};
    for (int64_t spatial = pick<int64_t>({0, 1, 2, 2, 2, 3}); spatial > 0; --spatial)
      shape.push_back(between(1, 7));
    values_.push_back(requantized(g_.input(shape, 4)));
    const int64_t length = between(1, 6);
    for (int tries = 0; std::ssize(values_) <= length && tries < 50; ++tries) {
      const auto motif =
          pick({&G::conv, &G::conv, &G::product, &G::function, &G::arithmetic, &G::arithmetic, &G::pool,
                &G::move, &G::concat, &G::dynamic, &G::qlinear_conv, &G::conv_transpose});
      try {
        const ValueId y = (this->*motif)(chance(80) ? values_.back() : earlier());
        if (element_count(g_.shape(y)) < 20'000) values_.push_back(requantized(chance(25) ? limited(y) : y));
      } catch (const Error&) {
        continue;
      }
    }
    g_.output(values_.back());
    // A further reader stops a fusion.
    for (const Node& node : g_.graph().nodes) {
      if (chance(3) && element_count(g_.shape(node.outputs[0])) < 20'000) g_.output(node.outputs[0]);
    }
    return std::move(g_);
  }

 private:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  ValueId earlier() { return values_[between(0, std::ssize(values_) - 1)]; }
  DataType byte_type() { return chance(50) ? DataType::Int8 : DataType::UInt8; }

  // Within `reach` of the middle of the type.
  ValueId integers(DataType dtype, const Shape& shape, int64_t reach) {
    Ints values(element_count(shape));
    for (int64_t& value : values) value = between(-reach, reach) + (dtype == DataType::UInt8 ? 128 : 0);
    return g_.constant(convert(Tensor::of(shape, values), dtype));
  }

  ValueId scales(const Shape& shape, int64_t exponent) {
    std::vector<float> values(element_count(shape));
    for (float& value : values) value = std::ldexp(1.0F, static_cast<int>(exponent + between(0, 1)));
    return g_.constant(Tensor::of(shape, values));
  }

  ValueId requantized(ValueId x) {
    const DataType dtype = chance(4) ? DataType::Int16 : byte_type();
    const bool by_channel = chance(4);
    const Shape shape = by_channel ? Shape{g_.shape(x).at(1)} : Shape{};
    const ValueId scale = by_channel || chance(95) ? scales(shape, -5) : g_.input(Tensor::scalar(0.0625F));
    const ValueId zero = integers(dtype, shape, 60);
    const ValueId bounded = dtype == DataType::Int16 ? g_("Clip", {x, g_.scalar(-4), g_.scalar(4)}) : x;
    return g_("DequantizeLinear", {g_("QuantizeLinear", {bounded, scale, zero}), scale, zero});
  }

  // Scales along any axis but `axis` keep a product in floats.
  ValueId weights(const Shape& shape, int64_t axis) {
    if (chance(8)) axis = between(0, std::ssize(shape) - 1);
    const DataType dtype = byte_type();
    const Shape each = chance(50) ? Shape{shape[axis]} : Shape{};
    return g_("DequantizeLinear",
              {integers(dtype, shape, pick({9, 127})), scales(each, -9), integers(dtype, each, 5)},
              {{"axis", axis}});
  }

  ValueId bias(int64_t count) {
    if (chance(30)) return kNoValue;
    return g_("DequantizeLinear", {integers(DataType::Int32, {count}, 999), scales({}, -11)});
  }

  ValueId limited(ValueId x) {
    return chance(50) ? g_("Relu", {x}) : g_("Clip", {x, g_.scalar(-0.3F), g_.scalar(1.7F)});
  }

  // Gives the shape of the weights.
  Shape convolution(ValueId x, Attributes& attributes) {
    const int64_t spatial = g_.rank(x) - 2;
    require(spatial > 0, "not an image");
    const int64_t channels = g_.shape(x)[1];
    const int64_t groups = chance(65) ? 1 : channels % 2 == 0 && chance(40) ? 2 : channels;
    const int64_t kernel = pick({1, 2, 3, 3});
    attributes = {{"group", groups},
                  {"pads", Ints(2 * spatial, kernel / 2)},
                  {"strides", Ints(spatial, pick({1, 1, 2}))},
                  {"dilations", Ints(spatial, pick({1, 1, 1, 2}))}};
    Shape shape(spatial + 2, kernel);
    shape[0] = groups * (groups > 2 ? pick({1, 1, 2}) : pick({3, 8, 16, 19}));
    shape[1] = channels / groups;
    require(element_count(shape) / shape[0] < 200, "the sums are too long");
    return shape;
  }

  ValueId conv(ValueId x) {
    Attributes attributes;
    const Shape shape = convolution(x, attributes);
    return g_("Conv", {x, weights(shape, 0), bias(shape[0])}, attributes);
  }

  ValueId conv_transpose(ValueId x) {
    require(g_.rank(x) == 4 && g_.shape(x)[1] < 50, "not a narrow picture");
    const Shape shape{g_.shape(x)[1], pick({1, 6, 16}), between(1, 2), between(1, 3)};
    return g_("ConvTranspose", {x, weights(shape, 1), bias(shape[1])},
              {{"strides", Ints{shape[2], chance(80) ? shape[3] : 2}},
               {"pads", Ints{0, chance(15) ? 1 : 0, 0, 0}}});
  }

  ValueId qlinear_conv(ValueId x) {
    Attributes attributes;
    const Shape shape = convolution(x, attributes);
    const ValueId scale = scales({}, -4);
    const ValueId zero = integers(byte_type(), {}, 60);
    const ValueId y =
        g_("QLinearConv",
           {g_("QuantizeLinear", {x, scale, zero}), scale, zero, integers(DataType::Int8, shape, 127),
            scales({shape[0]}, -9), integers(DataType::Int8, {}, 5), scale, zero,
            integers(DataType::Int32, {shape[0]}, 999)},
           attributes);
    return g_("DequantizeLinear", {y, scale, zero});
  }

  ValueId product(ValueId x) {
    const int64_t depth = g_.shape(x).back();
    const int64_t columns = pick({1, 5, 16, 21});
    require(depth < 200, "the sums are too long");
    if (g_.rank(x) == 2 && chance(70)) {
      const bool transposed = chance(50);
      return g_("Gemm",
                {x, transposed ? weights({columns, depth}, 0) : weights({depth, columns}, 1), bias(columns)},
                {{"transB", int64_t{transposed}}, {"alpha", chance(10) ? 0.5F : 1.0F}});
    }
    if (chance(25)) {
      Ints order = iota(g_.rank(x));
      std::swap(order.end()[-1], order.end()[-2]);
      return g_("MatMul", {x, g_("Transpose", {requantized(x)}, {{"perm", order}})});
    }
    const ValueId y = g_("MatMul", {x, chance(25) ? g_("Transpose", {weights({columns, depth}, 0)})
                                                  : weights({depth, columns}, 1)});
    return chance(50) ? g_("Add", {y, weights({columns}, 0)}) : y;
  }

  ValueId dynamic(ValueId x) {
    const bool convolves = g_.rank(x) > 2 && chance(50);
    Attributes attributes;
    const Shape shape = convolves ? convolution(x, attributes) : Shape{g_.shape(x).back(), pick({1, 7, 18})};
    Shape each = convolves ? Shape(shape.size() - 1, 1) : Shape{1};
    each[0] = shape[convolves ? 0 : 1];
    const ValueIds bytes = g_.dynamic_quantize(x);
    const auto multiplied = [&] {
      const DataType dtype = byte_type();
      const ValueId sums = g_(
          convolves ? "ConvInteger" : "MatMulInteger",
          {bytes[0], integers(dtype, shape, 127), chance(90) ? bytes[2] : kNoValue, integers(dtype, {}, 20)},
          attributes);
      // A scale for each row is no scale of the weights.
      const Shape varying = chance(15) ? Shape{g_.shape(sums).end()[-2], 1} : chance(50) ? each : Shape{};
      const ValueId floats = g_("Cast", {sums}, {{"to", static_cast<int64_t>(DataType::Float32)}});
      return g_("Mul", {floats, g_("Mul", {bytes[1], scales(varying, -9)})});
    };
    const ValueId y = multiplied();
    return g_("Add", {y, chance(30) ? multiplied() : g_.weights(each)});
  }

  ValueId function(ValueId x) {
    if (chance(30)) return g_("Mul", {x, requantized(g_("Sigmoid", {x}))});
    if (chance(30))
      return g_("Sub", {g_("Abs", {x}), chance(70) ? g_.scalar(0.75F) : g_.weights({g_.shape(x).back()})});
    return g_(pick({"Tanh", "LeakyRelu", "Neg", "Relu"}), {x});
  }

  ValueId arithmetic(ValueId x) {
    Shape shape = g_.shape(x);
    for (int64_t& size : shape) size = chance(30) ? 1 : size;
    const ValueId other = chance(60) ? earlier() : requantized(g_.input(shape, 2));
    return g_(pick({"Add", "Add", "Mul", "Sub"}), chance(50) ? ValueIds{x, other} : ValueIds{other, x});
  }

  ValueId pool(ValueId x) {
    const int64_t spatial = g_.rank(x) - 2;
    require(spatial > 0, "not an image");
    const int64_t pixels = element_count(g_.shape(x), 2, g_.rank(x));
    if ((pixels & (pixels - 1)) == 0) return g_("GlobalAveragePool", {x});
    Attributes attributes{{"kernel_shape", Ints(spatial, 2)},
                          {"pads", Ints(2 * spatial, between(0, 1))},
                          {"strides", Ints(spatial, between(1, 2))}};
    if (chance(50)) return g_("MaxPool", {x}, attributes);
    attributes.set("count_include_pad", between(0, 1));
    return g_("AveragePool", {x}, attributes);
  }

  ValueId move(ValueId x) {
    const Shape shape = g_.shape(x);
    if (chance(25)) return g_("Flatten", {x});
    if (chance(30)) return g_("Transpose", {x});
    if (chance(40)) return g_("Slice", {x, g_.ints({shape[1] / 2}), g_.ints({shape[1]}), g_.ints({1})});
    std::vector<float> factors(shape.size(), 1);
    factors.back() = 2;
    return g_("Resize", {x, kNoValue, g_.constant(Tensor::list(factors))},
              {{"mode", std::string(chance(70) ? "nearest" : "linear")}});
  }

  ValueId concat(ValueId x) {
    return g_("Concat", {x, chance(50) ? earlier() : function(x)}, {{"axis", int64_t{1}}});
  }

  std::mt19937 random_;
  GraphBuilder g_;
  ValueIds values_;
};

TEST(RandomQuantizedGraphs, AgreeWithThePlainPath) {
  const ThreadPool pool(2);
  const ThreadPool::Scope scope(pool);
  std::set<std::string> seen;
  const Range range = seeds(500);
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    const GraphBuilder graph = QuantizedGenerator(seed).build();
    SCOPED_TRACE(format("seed {}\n{}", seed, graph.listing()));
    const Outcome plain = run_checked(graph, Optimize::Off);
    // Winograd in floats is not exact, and a near miss might reach it at the next level.
    const Outcome fast = run_checked(graph, Optimize::Direct, seed % 3 == 0 ? 256 : kUsualBandBytes);
    ASSERT_EQ(find_difference(fast.outputs, plain.outputs), "");
    for (const StepInfo& step : fast.plan.steps) seen.insert(step.kernel.substr(0, step.kernel.find(':')));
  }
  if (range.size() < 500) return;
  for (const char* kernel :
       {"int8_gemm", "int8_conv", "int8_depthwise", "int8_table", "int8_add", "int8_mul", "int8_pool"})
    EXPECT_TRUE(seen.contains(kernel)) << "no graph reached " << kernel;
}

// Doubling keeps the averages exact.
TEST(RandomQuantizedGraphs, AgreeAtOtherShapes) {
  const Range range = seeds(200);
  int64_t rebound = 0;
  for (int64_t seed = range.begin; seed < range.end; ++seed) {
    GraphBuilder builder = QuantizedGenerator(seed).build();
    SCOPED_TRACE(format("seed {}\n{}", seed, builder.listing()));
    Graph source = builder.graph();
    for (const Tensor& input : builder.inputs()) source.freedoms.push_back({iota(input.rank())});
    Engine engine(options_for(Optimize::Direct));
    const GraphPtr graph = engine.simplify(source);
    engine.run(graph, builder.inputs());
    for (const int64_t size : builder.inputs()[0].shape()) {
      const Tensors inputs = builder.inputs_resized({{size, size % 3 == 0 ? 1 : 2 * size}});
      const std::optional<Tensors> expected = plain_outputs(builder.graph(), inputs);
      if (!expected) continue;
      const size_t compilations = engine.compilations();
      ASSERT_EQ(find_difference(engine.run(graph, inputs), *expected), "") << to_string(inputs[0].shape());
      rebound += engine.compilations() == compilations ? 1 : 0;
    }
  }
  EXPECT_GE(rebound, range.size() / 2) << "too few new shapes were served by an earlier compilation";
}

}  // namespace
}  // namespace onnxrun::testing
