#include "rewrite/passes.h"

namespace onnxrun {

void rewrite_weights(Graph& graph) { check_well_formed(graph); }

void rewrite(Graph& graph, Host& /*host*/) { check_well_formed(graph); }

}  // namespace onnxrun
