#include "optimize/passes.h"

#include <cstdlib>
#include <string>

#include "optimize/quantized/passes.h"

namespace onnxrun {
namespace {

// ONNXRUN_SKIP_REWRITES=layouts,attention finds out which rewrite is to blame for a fault.
bool is_skipped(std::string_view name) {
  static const std::string list = [] {
    const char* names = std::getenv("ONNXRUN_SKIP_REWRITES");
    return format(",{},", names != nullptr ? names : "");
  }();
  return list.find(format(",{},", name)) != std::string::npos;
}

struct Pass {
  std::string_view name;
  void (*apply)(const Draft&);
};

constexpr Pass kPasses[] = {
    {"views", merge_views},
    {"conv_pad", fold_pad_into_conv},
    // Before anything takes a quantised graph for one of floats.
    {"byte_moves", move_bytes},
    {"integer_products", recognise_integer_products},
    {"integer_sums", scale_integer_sums},
    {"conv_scales", fold_scales_into_conv},
    {"duplicates", merge_duplicates},
    {"batch_norm", expand_batch_norm},
    {"activations", recognise_activations},
    {"layer_norm", recognise_layer_norm},
    {"attention", recognise_attention},
    {"grouped_heads", share_grouped_heads},
    {"linear", recognise_linear},
    {"layouts", choose_layouts},
    {"layouts", transpose_before_growth},
    // The layouts leave views behind, and the same transpose before each of its readers.
    {"views", merge_views},
    {"duplicates", merge_duplicates},
    // A normalisation over the channels is now over the last axis.
    {"layer_norm", recognise_layer_norm},
    {"byte_moves", move_bytes},
    {"epilogues", fuse_epilogues},
    {"compact_weights", keep_weights_compact},
    {"requantize", fuse_quantization},
    {"mobile_blocks", fuse_mobile_blocks},
    {"parallel_linears", merge_parallel_linears},
    {"elementwise_chains", fuse_elementwise_chains},
};

}  // namespace

void rewrite(const Draft& draft) {
  for (const Pass& pass : kPasses) {
    if (is_skipped(pass.name)) continue;
    pass.apply(draft);
#ifdef ONNXRUN_CHECKED
    with_context([&] { return pass.name; }, [&] { check_well_formed(draft.graph); });
#endif
  }
}

}  // namespace onnxrun
