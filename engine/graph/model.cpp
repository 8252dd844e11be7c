#include "graph/model.h"

#include "graph/onnx/parse.h"

namespace onnxrun {
namespace {

std::string describe_shape(const std::vector<Dimension>& shape) {
  std::string text;
  for (const Dimension& dimension : shape) {
    if (!text.empty()) text += ", ";
    text += !dimension.is_free()     ? std::to_string(dimension.size)
            : dimension.name.empty() ? "?"
                                     : dimension.name;
  }
  return "[" + text + "]";
}

}  // namespace

std::string describe_type(const Port& port) {
  const std::string wrapping =
      format("{}{}", port.is_optional ? "optional " : "", port.is_sequence ? "sequence of " : "");
  const std::string_view dtype = port.dtype == DataType::Undefined ? "any" : name_of(port.dtype);
  if (port.key_dtype != DataType::Undefined)
    return format("{}map{} from {} to {}", wrapping, port.is_sequence ? "s" : "", port.key_dtype, dtype);
  return format("{}{}{}", wrapping, dtype, port.shape ? describe_shape(*port.shape) : "[...]");
}

Model load_model(const std::string& path, const Options& options) {
  const auto load = [&] {
    const auto file = map_file(path, Fault::Model);
    Model model = parse_model(file->bytes(), file, path, options);
    file->evict(file->bytes().data(), file->bytes().size());  // the scan has touched pages all over it
    return model;
  };
  return with_context([&] { return path; }, load);
}

}  // namespace onnxrun
