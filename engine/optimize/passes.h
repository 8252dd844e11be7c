// The rewrites, one to a file. Each leaves the graph's results as they were, but for rounding.
#pragma once

#include "ops/kernel.h"

namespace onnxrun {

// Those that make new weights. They need no shapes and run once, so that all plans share what they make.
void rewrite_weights(Graph& graph);

// All the others, in order, on a graph in which every value has a type.
void rewrite(Graph& graph, Host& host);

void fold_scales_into_conv(Graph& graph);

void simplify_views(Graph& graph, Host& host);
void merge_duplicates(Graph& graph);
void expand_batch_norm(Graph& graph);
void fold_pad_into_conv(Graph& graph);
void recognise_activations(Graph& graph);
void recognise_layer_norm(Graph& graph);
void recognise_attention(Graph& graph);
void recognise_linear(Graph& graph);
void choose_layouts(Graph& graph);
void fuse_epilogues(Graph& graph, Host& host);
void merge_parallel_linears(Graph& graph);
void fuse_elementwise_chains(Graph& graph);

}  // namespace onnxrun
