#include "optimize/passes.h"

#include <cstdlib>
#include <string>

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

template <class... Context>
void apply(std::string_view name, void (*pass)(Graph&, Context&...), Graph& graph, Context&... context) {
  if (is_skipped(name)) return;
  pass(graph, context...);
#ifdef ONNXRUN_CHECKED
  with_context([&] { return name; }, [&] { check_well_formed(graph); });
#endif
}

}  // namespace

void rewrite_weights(Graph& graph) { apply("conv_scales", fold_scales_into_conv, graph); }

void rewrite(Graph& graph, Host& host) {
  apply("views", simplify_views, graph, host);
  apply("duplicates", merge_duplicates, graph);
  apply("batch_norm", expand_batch_norm, graph);
  apply("conv_pad", fold_pad_into_conv, graph);
  apply("activations", recognise_activations, graph);
  apply("layer_norm", recognise_layer_norm, graph);
  apply("attention", recognise_attention, graph);
  apply("linear", recognise_linear, graph);
  apply("layouts", choose_layouts, graph);
  // The layouts leave reshapes behind, and the same transpose before each of its readers.
  apply("views", simplify_views, graph, host);
  apply("duplicates", merge_duplicates, graph);
  // A normalisation over the channels is now over the last axis.
  apply("layer_norm", recognise_layer_norm, graph);
  apply("epilogues", fuse_epilogues, graph, host);
  apply("parallel_linears", merge_parallel_linears, graph);
  apply("elementwise_chains", fuse_elementwise_chains, graph);
}

}  // namespace onnxrun
