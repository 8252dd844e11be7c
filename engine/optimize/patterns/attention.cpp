// Softmax(scale * Q Kt + mask) V becomes FusedAttention, which never stores the scores. The scale may sit on
// Q, on K or on their product, and the mask may be added, or written with Where over a constant.
#include <algorithm>
#include <cmath>

#include "ops/parameters.h"
#include "optimize/match.h"
#include "optimize/passes.h"

namespace onnxrun {
namespace {

class AttentionMatch {
 public:
  explicit AttentionMatch(Editor& editor) : editor_(editor) {}

  void rewrite(const Node& weighted_sum) {
    const Node* softmax = find_softmax(weighted_sum.inputs[0]);
    if (softmax == nullptr) return;
    scores_ = editor_.shape(softmax->inputs[0]);
    const int64_t rank = std::ssize(scores_);
    if (rank < 2 || softmax->as<SoftmaxParameters>()->axes != Range{rank - 1, rank} ||
        editor_.shape(weighted_sum.inputs[0]) != scores_)
      return;
    matched_.push_back(softmax);

    const Node* product = find_masked_product(softmax->inputs[0]);
    if (product == nullptr) return;
    ValueIds inputs{unscaled(product->inputs[0]), unscaled(product->inputs[1]), weighted_sum.inputs[1]};
    if (!std::isnormal(attention_.scale) || editor_.rank(weighted_sum.outputs[0]) != rank) return;
    if (std::ranges::any_of(inputs,
                            [&](ValueId id) { return editor_.rank(id) < 2 || !editor_.is_float32(id); }))
      return;

    for (ValueId& id : inputs) {
      Dims dims = editor_.dims(id);
      dims.insert(dims.begin(), rank - dims.size(), 1);
      id = editor_.reshape(id, dims);
    }
    if (mask_ != kNoValue) inputs.push_back(mask_);
    std::ranges::reverse(matched_);
    editor_.become({"FusedAttention", attention_}, inputs, matched_);
  }

 private:
  // PyTorch follows the softmax with Where(IsNaN(p), 0, p), for rows that are masked throughout.
  const Node* find_softmax(ValueId weights) {
    const Node* where = editor_.sole_producer(weights, "Where");
    if (where == nullptr) return editor_.sole_producer(weights, "Softmax");
    const Node* is_nan = editor_.sole_producer(where->inputs[0], "IsNaN");
    const ValueId raw = where->inputs[2];
    if (is_nan == nullptr || is_nan->inputs[0] != raw || editor_.readers(raw) != 2) return nullptr;
    if (editor_.scalar(where->inputs[1]) != 0.0F) return nullptr;
    attention_.zero_nan_rows = true;
    matched_ = {where, is_nan};
    return editor_.producer(raw, "Softmax");
  }

  const Node* find_masked_product(ValueId scores) {
    const Node* node = editor_.sole_producer(scores);
    for (const auto& [rest, mask] : either_order(node, "Add")) {
      if (const Node* product = find_product(rest, node)) {
        mask_ = mask;
        return product;
      }
    }
    if (node == nullptr || node->op != "Where") return find_product(scores, nullptr);
    for (const size_t filled : {1, 2}) {
      if (const std::optional<float> fill = editor_.scalar(node->inputs[filled])) {
        mask_ = node->inputs[0];
        attention_.fill = *fill;
        attention_.fill_where_true = filled == 1;
        return find_product(node->inputs[3 - filled], node);
      }
    }
    return nullptr;
  }

  const Node* find_product(ValueId scores, const Node* masking) {
    Matched matched{masking};
    const Product scaled = as_product(editor_, scores, matched);
    if (scaled.factors.size() != 1 || editor_.shape(scaled.factors[0]) != scores_) return nullptr;
    const Node* product = editor_.sole_producer(scaled.factors[0], "MatMul");
    if (product == nullptr) return nullptr;
    attention_.scale = scaled.coefficient;
    matched_.insert(matched_.end(), matched.begin(), matched.end());
    matched_.push_back(product);
    return product;
  }

  ValueId unscaled(ValueId operand) {
    Matched matched;
    const Product scaled = as_product(editor_, operand, matched);
    if (scaled.factors.size() != 1 || editor_.type(scaled.factors[0]) != editor_.type(operand))
      return operand;
    attention_.scale *= scaled.coefficient;
    attention_.scales_first |= scaled.coefficient != 1;
    matched_.insert(matched_.end(), matched.begin(), matched.end());
    return scaled.factors[0];
  }

  Editor& editor_;
  Matched matched_;
  Shape scores_;
  ValueId mask_ = kNoValue;
  AttentionParameters attention_;
};

}  // namespace

void recognise_attention(const Draft& draft) {
  Editor::apply(draft, [](Editor& editor, Node& node) {
    if (node.op == "MatMul" && editor.is_float32(node.outputs[0])) AttentionMatch(editor).rewrite(node);
  });
}

}  // namespace onnxrun
