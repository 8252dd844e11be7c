// The tools of the layout rewrite. A value "lies in" a permutation p when it is Transpose(stored, p), so that
// its axis i is axis p[i] of the stored value.
#pragma once

#include "optimize/editor.h"

namespace onnxrun {

// The permutation of the Transpose that makes this value, if one does.
std::optional<Ints> layout_of(const Editor& editor, ValueId id);

// Whether `stored_as` would move no data.
bool lies_in(const Editor& editor, ValueId id, const Ints& layout);

// The value that gives `id` when transposed by `layout`. One of lower rank first gets leading axes of size 1.
ValueId stored_as(Editor& editor, ValueId id, const Ints& layout);

// Puts `stored`, whose inputs are in their new layouts, before the current node, which becomes the Transpose
// that restores its result.
void produce_in(Editor& editor, const Node& current, Node stored, const Ints& layout);

// Whether a Transpose moves axes of size 1 alone.
bool is_a_reshape(const Editor& editor, const Node& transpose);

// These rewrite the current node if it reads a Transpose and can do without it.
void merge_transposes(Editor& editor, const Node& transpose);
void sink_below_reshape(Editor& editor, const Node& reshape);

// Makes one Transpose of the current one and another that it reads through a View, if it can.
void merge_across_reshape(Editor& editor, const Node& transpose);

}  // namespace onnxrun
