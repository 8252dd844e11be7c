// A mixture of experts: each token goes through the k feed-forward networks that its router scores highest.
#include <limits>

#include "ops/contrib/codes.h"

namespace onnxrun::mixture_of_experts {
namespace {

constexpr size_t kAbsent = SIZE_MAX;
enum Input : size_t { kX, kRouter };

// Where one layer of all the experts is among the node's inputs.
struct Layer {
  size_t weights;
  size_t bias;
  size_t scales = kAbsent;
  size_t zero_points = kAbsent;
  int64_t bits = 0;  // or floats
};

class Mixture {
 public:
  explicit Mixture(OpContext& op) : op_(op), e_(op) {
    require(!op.flag("use_sparse_mixer"), "use_sparse_mixer is for ONNX Runtime on a GPU");
    require_rank(op, kRouter, "router_probs", 2);
    require(op.rank(kX) >= 2, "the input must have 2 or 3 dimensions, but has {}", op.rank(kX));
    const ValueId count = e_.ints({op.attribute<int64_t>("k", 1)});
    const ValueIds best = e_.with_outputs(2, "TopK", {e_.input(kRouter), count});
    scores_ = best[0];
    choices_ = best[1];
  }

  // Each chosen expert's share, by a softmax over the chosen ones or over all.
  ValueId shares(bool over_chosen) {
    return over_chosen ? e_("Softmax", {scores_}) : chosen(e_("Softmax", {e_.input(kRouter)}));
  }

  // The same, where an input gives them.
  ValueId given_shares(size_t index, bool normalizes) {
    const ValueId own = chosen(e_.input(index));
    return normalizes ? e_("Div", {own, e_("ReduceSum", {own, e_.ints({1})})}) : own;
  }

  void finish(const Layer& first, const Layer& second, ValueId shares, const Attributes& quantization = {}) {
    const ValueId tokens = reshaped(e_, e_.input(kX), {-1, 1, depth_of(first)});
    const ValueId hidden = activated(apply(first, tokens, quantization));
    const ValueId mixed = e_("MatMul", {unsqueezed(e_, shares, {1}), apply(second, hidden, quantization)});
    e_.finish({e_("Reshape", {mixed, e_("Shape", {e_.input(kX)})})});
  }

 private:
  ValueId chosen(ValueId values) { return e_("GatherElements", {values, choices_}, {{"axis", int64_t{1}}}); }

  int64_t depth_of(const Layer& layer) const {
    require_rank(op_, layer.weights, "the experts' weights", 3);
    const Shape& shape = op_.shape(layer.weights);
    require(shape[0] == op_.shape(kRouter)[1] && op_.count(layer.weights) > 0,
            "weights of {} do not suit {} experts", shape, op_.shape(kRouter)[1]);
    require(op_.dtype(layer.weights) == (layer.bits != 0 ? DataType::UInt8 : DataType::Float32),
            "the experts' weights cannot be {}", op_.dtype(layer.weights));
    return layer.bits != 0 ? shape[2] * 8 / layer.bits : shape[2];
  }

  ValueId apply(const Layer& layer, ValueId rows, Attributes attributes) {
    attributes.set("depth", depth_of(layer));
    const Shape& shape = op_.shape(layer.weights);
    attributes.set("columns", shape[1]);
    if (layer.bits != 0) {
      require_inputs(op_, {layer.scales});
      attributes.set("packed_bits", layer.bits);
      attributes.set("zero_point", int64_t{1} << (layer.bits - 1));
    }
    const auto by_column = [&](size_t index) {
      if (!op_.has_input(index)) return kNoValue;
      require(index == layer.bias || op_.is_fixed(index), "input {} must be a constant", index);
      ValueId value = e_.input(index);
      // One zero point for each column is packed with those of its neighbours.
      if (index == layer.zero_points && op_.rank(index) == 2)
        value = sliced(e_, unpacked(e_, value, 2, layer.bits), 1, {0, shape[1]});
      return reshaped(e_, value, {shape[0] * shape[1], -1});
    };
    return e_("ExpertLinear",
              {rows, by_column(layer.weights), by_column(layer.bias), choices_, by_column(layer.scales),
               by_column(layer.zero_points)},
              std::move(attributes));
  }

  ValueId activated(ValueId x) {
    enum Kind : size_t { kRelu, kGelu, kSilu, kIdentity, kSwiglu };
    const size_t kind = op_.choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
    const auto fusion = op_.attribute<int64_t>("swiglu_fusion", 0);
    const float alpha = op_.attribute("activation_alpha", 1.0F);
    const float beta = op_.attribute("activation_beta", 0.0F);
    const float limit = op_.attribute("swiglu_limit", std::numeric_limits<float>::infinity());
    require(!op_.flag("swiglu_limit_after_activation"), "swiglu_limit_after_activation is for a GPU");
    if (kind == kIdentity) return x;
    if (kind == kGelu) return e_("Gelu", {x}, {{"approximate", std::string("tanh")}});
    if (kind != kSwiglu) return e_(kind == kRelu ? "Relu" : "Swish", {x});

    require(fusion == 1, "swiglu_fusion is {}, but must be 1, with gates and values interleaved", fusion);
    const auto number = [&](float value) { return e_.scalar(value, DataType::Float32); };
    const auto every_other = [&](int64_t first) {
      return e_("Slice", {x, e_.ints({first}), e_.ints({INT64_MAX}), e_.ints({2}), e_.ints({2})});
    };
    const ValueId gate = e_("Swish", {e_("Min", {every_other(0), number(limit)})}, {{"alpha", alpha}});
    return e_("Mul",
              {gate, e_("Add", {e_("Clip", {every_other(1), number(-limit), number(limit)}), number(beta)})});
  }

  OpContext& op_;
  Expansion e_;
  ValueId scores_;
  ValueId choices_;
};

void refuse_third_layer(const OpContext& op, size_t index) {
  require(!op.has_input(index),
          "fc3_experts_weights is for ONNX Runtime on a GPU; export the model for a CPU");
}

void mixture(OpContext& op) {
  refuse_third_layer(op, 6);
  Mixture experts(op);
  experts.finish({2, 3}, {4, 5}, experts.shares(op.flag("normalize_routing_weights")));
}

void quantized_mixture(OpContext& op) {
  constexpr size_t kShares = 14;
  refuse_third_layer(op, 8);
  op.choice("quant_type", {"int"});
  op.ignore("fc3_expert_weight_bits");
  require(op.attribute<int64_t>("weights_prepacked", -1) != 1,
          "the weights are packed for a GPU; export the model for a CPU");
  const int64_t bits = code_bits(op, "expert_weight_bits");
  const int64_t block = op.attribute<int64_t>("block_size", 0) != 0 ? block_size(op) : 0;
  const bool normalizes = op.flag("normalize_routing_weights");
  Mixture experts(op);
  experts.finish({2, 4, 3, 11, code_bits(op, "fc1_expert_weight_bits", bits)},
                 {5, 7, 6, 12, code_bits(op, "fc2_expert_weight_bits", bits)},
                 op.has_input(kShares) ? experts.given_shares(kShares, normalizes) : experts.shares(true),
                 {{"block_size", block}, {"may_quantize", int64_t{may_quantize(op)}}});
}

const OperatorRows kRows{
    {"com.microsoft.MoE", 1, 8, mixture, WidensHalves, "no third layer; weights are held in float32"},
    {"com.microsoft.QMoE", 1, 15, quantized_mixture, WidensHalves, "no third layer; integer weights only"},
};

}  // namespace
}  // namespace onnxrun::mixture_of_experts
