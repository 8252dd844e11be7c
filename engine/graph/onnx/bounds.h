// The refusals that go with core/limits.h, for the stages of loading to share.
#pragma once

#include <string_view>

#include "core/error.h"
#include "core/limits.h"

namespace onnxrun {

inline void check_nesting(int64_t depth, std::string_view of_what) {
  require(depth <= limits::kNesting, "{} are nested more than {} deep", of_what, limits::kNesting);
}

inline void check_node_count(int64_t count) {
  require(count <= limits::kNodes,
          "the model has more than {} nodes, counting each call of a function in full", limits::kNodes);
}

}  // namespace onnxrun
