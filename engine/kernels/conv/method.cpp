// Which algorithm computes a channels-last convolution.
#include "kernels/conv/algorithms.h"

namespace onnxrun::kernels {
namespace {

using Pack = std::function<void(const Convolution&, const void* weights, float* packed)>;

PackedFilters pack_filters(const Convolution& conv, const void* weights, int64_t floats, const Pack& pack) {
  PackedFilters filters{std::make_shared<const Block>(floats * sizeof(float))};
  pack(conv, weights, reinterpret_cast<float*>(filters.memory->data()));
  return filters;
}

// For an algorithm that serves any weights.
ConvMethod method_of(const Convolution& conv, std::string form, int64_t floats, Pack pack, ConvPlan plan) {
  return {std::move(form),
          [conv, floats, pack = std::move(pack)](const void* weights) {
            return pack_filters(conv, weights, floats, pack);
          },
          [plan = std::move(plan)](const PackedFilters&) { return plan; }};
}

}  // namespace

ConvMethod matrix_method(const Convolution& conv, bool winograd) {
  auto pack = [conv](const void* weights) {
    PackedFilters filters = pack_filters(conv, weights, packed_conv_floats(conv), pack_conv_weights);
    filters.suit_winograd = suit_winograd(conv, weights, filters.data());
    return filters;
  };
  auto plan = [conv, winograd](const PackedFilters& filters) {
    if (winograd && filters.suit_winograd)
      return winograd_applies(conv) ? plan_winograd_conv(conv) : plan_winograd_line_conv(conv);
    if (conv.max_pool) return plan_direct_tiles_conv(conv);
    return is_pointwise(conv) || conv.precision == Precision::BF16 ? plan_gemm_conv(conv)
                                                                   : plan_direct_conv(conv);
  };
  return {conv.precision == Precision::BF16 ? "bf16 filters" : "filters", std::move(pack), std::move(plan)};
}

ConvMethod choose_conv_method(Convolution conv, const ConvChoices& choices) {
  if (conv.transposed) {
    return method_of(conv, "taps", packed_transposed_conv_floats(conv), pack_transposed_conv_weights,
                     plan_transposed_conv(conv));
  }
  if (is_depthwise(conv)) {
    return method_of(conv, "depthwise", packed_depthwise_floats(conv), pack_depthwise_weights,
                     plan_depthwise_conv(conv));
  }
  if (has_few_outputs(conv) && !conv.max_pool) {
    return method_of(conv, "few outputs", conv.outputs * conv.taps() * conv.inputs, pack_few_outputs_weights,
                     plan_few_outputs_conv(conv));
  }
  // Winograd would magnify the rounding to bf16.
  if (conv.max_pool || (choices.winograd && (winograd_pays(conv) || winograd_pays_along_lines(conv))))
    return matrix_method(conv, true);
  if (auto narrow = plan_narrow_groups_conv(conv, choices.has_bias, choices.has_residual))
    return method_of(conv, narrow->weights_form, narrow->packed_floats, narrow->pack, narrow->plan);
  conv.precision = choices.precision;
  return matrix_method(conv, false);
}

}  // namespace onnxrun::kernels
