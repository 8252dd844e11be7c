// The rewrites, one to a file. Each leaves the graph's results as they were, but for rounding.
#pragma once

#include "optimize/editor.h"

namespace onnxrun {

// This one needs no types, and runs once for each model.
void capture_loop_constants(Graph& graph);

// All the others, in order.
void rewrite(const Draft& draft);

void merge_views(const Draft& draft);
void merge_duplicates(const Draft& draft);
void fold_scales_into_conv(const Draft& draft);
void expand_batch_norm(const Draft& draft);
void fold_pad_into_conv(const Draft& draft);

void recognise_activations(const Draft& draft);
void recognise_layer_norm(const Draft& draft);
void recognise_attention(const Draft& draft);
void share_grouped_heads(const Draft& draft);
void recognise_linear(const Draft& draft);
void keep_weights_compact(const Draft& draft);

void choose_layouts(const Draft& draft);
void transpose_before_growth(const Draft& draft);

void fuse_epilogues(const Draft& draft);
void fuse_mobile_blocks(const Draft& draft);
void merge_parallel_linears(const Draft& draft);
void fuse_elementwise_chains(const Draft& draft);

}  // namespace onnxrun
