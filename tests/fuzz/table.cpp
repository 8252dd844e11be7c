#include "fuzz/fuzzer.h"
#include "toolkit/feed/table_inputs.h"

using namespace onnxrun::toolkit;

// The length chooses what the model wants, so that each kind of cell is read.
void onnxrun::fuzz(Bytes bytes) {
  const std::vector<Dimension> column = {{}, {1}};
  const std::vector<std::vector<Port>> models = {
      {{"x", DataType::Float32}},
      {{"a", DataType::Int32, column}, {"b", DataType::String, column}, {"c", DataType::Float64, column}}};
  const Table table(bytes, {}, {"a", "b", "c"}, size_t{1} << 30);
  for (const NamedTensor& input : inputs_from_table(table, models[bytes.size() % models.size()], {}))
    promise(input.tensor.shape().front() == table.height());
}
