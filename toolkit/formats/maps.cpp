#include "toolkit/formats/maps.h"

#include <map>

#include "toolkit/formats/elements.h"

namespace onnxrun::toolkit {

std::optional<Tensor> values_in_order(const Tensor& map, const Tensor& keys) {
  if (map.keys() == keys) return map.mapped();
  if (map.keys().type() != keys.type()) return std::nullopt;
  const int64_t width = keys.count();
  std::map<std::string, int64_t> columns;
  for (int64_t column = 0; column < width; ++column) columns[element_text(map.keys(), column)] = column;

  Tensor table = Tensor::uninitialized(map.dtype(), map.shape());
  const int64_t size = size_of(table.dtype());
  for (int64_t column = 0; column < width; ++column) {
    const auto source = columns.extract(element_text(keys, column));
    if (!source) return std::nullopt;
    for (int64_t row = 0, count = table.count(); row < count; row += width) {
      std::memcpy(table.mutable_data() + (row + column) * size,
                  map.mapped().data() + (row + source.mapped()) * size, size);
    }
  }
  return table;
}

Tensor stacked(const Tensors& parts, Shape shape) {
  const int64_t count = element_count(shape);
  shape.insert(shape.begin(), std::ssize(parts));
  Tensor all = Tensor::uninitialized(parts.empty() ? DataType::Float32 : parts.front().dtype(), shape);
  std::byte* target = all.mutable_data();
  for (const Tensor& part : parts) {
    require(part.dtype() == all.dtype() && part.count() == count, "{} does not fit in a table of {}",
            part.type(), all.type());
    target = std::copy_n(part.data(), part.bytes(), target);
  }
  return all;
}

}  // namespace onnxrun::toolkit
