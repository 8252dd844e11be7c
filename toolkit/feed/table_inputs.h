// A table's columns as a model's inputs.
#pragma once

#include "core/tensor.h"
#include "onnxrun.h"
#include "toolkit/formats/table.h"

namespace onnxrun::toolkit {

// Each of `ports` takes the column of its name. One alone takes all the columns together, unless it is one
// column wide and has its namesake. The tensors have a row of the table at each position of their first axis.
NamedTensors inputs_from_table(const Table& table, const std::vector<Port>& ports,
                               const TableOptions& options);

}  // namespace onnxrun::toolkit
