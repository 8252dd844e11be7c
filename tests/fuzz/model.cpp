// Loads a model, plans it for small made-up inputs, and runs it if that is cheap.
#include <algorithm>

#include "core/array.h"
#include "core/convert.h"
#include "core/log.h"
#include "fuzz/fuzzer.h"
#include "graph/onnx/parse.h"

namespace onnxrun {
namespace {

constexpr int64_t kMostElements = 1 << 14;
constexpr size_t kMostBytesToRun = 1 << 20;

// Small integers, which have a chance of being valid as indices, axes and sizes.
Tensor make_up(const Port& port, size_t seed) {
  Shape shape;
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>(1))) {
    shape.push_back(dimension.is_free() ? static_cast<int64_t>(seed % 4) : dimension.size);
  }
  require(element_count(shape) <= kMostElements, "too large to be quick");
  Ints values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int64_t>((i + seed) % 5) - 1;
  const DataType dtype = port.dtype == DataType::Undefined ? DataType::Float32 : port.dtype;
  const Tensor tensor = convert(Tensor::of(shape, values), dtype);
  return port.is_sequence ? Tensor::sequence(dtype, {tensor, tensor}) : tensor;
}

}  // namespace

void fuzz(Bytes bytes) {
  set_log_sink([](Severity, const std::string&) {});
  const Options options{.threads = 1,
                        .optimize = bytes.size() % 4 == 0 ? Optimize::Off : Optimize::Full,
                        .memory_limit = 32 << 20,
                        .timeout = 0.1};
  Model model = parse_model(bytes, nullptr, "tests/fuzz/no-such-folder/model.onnx", options);
  check_well_formed(model.graph);

  std::vector<Array> inputs;
  for (const Port& port : model.inputs) {
    if (!port.has_default) inputs.push_back(to_array(make_up(port, bytes.size() / 4), port.name));
  }
  const Session session(ModelFile(std::make_shared<const Model>(std::move(model))), options);
  if (session.plan(inputs).memory_bytes <= kMostBytesToRun) session.run(inputs);
}

}  // namespace onnxrun
