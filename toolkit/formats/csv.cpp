#include "toolkit/formats/csv.h"

#include "toolkit/formats/elements.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {

std::string csv_text(std::string_view text) {
  std::string field = printable(text);
  if (trimmed(field).find_first_of("=+-@") == 0) field.insert(0, "'");
  if (field.find_first_of(",;\"") == std::string::npos && trimmed(field).size() == field.size()) return field;
  std::string quoted = "\"";
  for (const char letter : field) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_element(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DataType::Bool) return tensor.data<uint8_t>()[index] != 0 ? "1" : "0";
  const std::string text = element_text(tensor, index);
  return tensor.dtype() == DataType::String ? csv_text(text) : text;
}

void write_csv(OutputFile& file, const Tensor& tensor) {
  if (tensor.kind() != Kind::Tensor)
    fail(Fault::Usage, "a csv file cannot hold {}; write a .pb file", tensor.type());
  constexpr size_t kBuffer = 1 << 16;
  const int64_t columns = tensor.rank() > 1 ? tensor.shape().back() : 1;
  std::string text;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const std::string cell = csv_element(tensor, i);
    text += cell.empty() && columns == 1 ? "\"\"" : cell;  // readers pass over a blank line
    text += (i + 1) % columns == 0 ? '\n' : ',';
    if (text.size() < kBuffer) continue;
    file.write(text);
    text.clear();
  }
  file.write(text);
}

}  // namespace onnxrun::toolkit
