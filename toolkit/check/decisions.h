// Nodes such as ArgMax and Greater, at which the least rounding error can change the result altogether. What
// follows them can be compared only if the plain run makes these decisions on the optimised run's values.
// Each that comes out otherwise for that must then be shown to be a near tie.
#pragma once

#include <map>
#include <set>

#include "onnxrun.h"
#include "toolkit/check/compare.h"
#include "toolkit/formats/words.h"

namespace onnxrun::toolkit {

using ValuesByName = std::map<std::string, Tensor>;

struct Decision {
  std::string op;
  Strings operands;  // empty for one that has no name
  std::string result;
};

// In the order of the graph.
std::vector<Decision> decisions_of(const ModelFile& model);

// The names of the quantised values. A fused step rounds to them from floats that it never shows, so the
// plain run goes on from the optimised run's integers instead.
std::set<std::string> quantized_values(const ModelFile& model);

// Whether two such values differ by rounding ties alone. A tie moves an element by one step; where a step
// rounds twice, as before and after a table, it may move one in a thousand further.
bool differ_by_ties(const Tensor& actual, const Tensor& expected);

// The model whose decisions, and all of whose readers of quantised values, take the `given` values from new
// inputs that are added to `inputs`. Its own values of these names are still computed.
ModelFile deciding_on(const ModelFile& model, const ValuesByName& given, NamedTensors& inputs);

struct Ruling {
  int64_t near_ties = 0;
  std::string problem;  // if the decision differs by more than those
};

// `given` are the optimised run's operands, `guided` the operands and result of the run that decided on them,
// and `unguided` the result of the untouched plain run.
Ruling rule_on(const Decision& decision, const ValuesByName& given, const ValuesByName& guided,
               const Tensor& unguided, const Tolerance& tolerance);

}  // namespace onnxrun::toolkit
