#include "graph/onnx/wire_scan.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "core/dtype.h"
#include "graph/onnx/bounds.h"

namespace onnxrun {
namespace {

enum class Message { Model, Function, Graph, Node, Attribute, SparseTensor, Tensor };

struct Nesting {
  Message parent;
  uint64_t field;
  Message child;
};

// Every way from a model to a tensor that the loader reads, by the field numbers of onnx.proto.
constexpr auto kNestings = std::to_array<Nesting>({
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Function, 11, Message::Attribute},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Graph, 15, Message::SparseTensor},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
    {Message::Attribute, 22, Message::SparseTensor},
    {Message::SparseTensor, 1, Message::Tensor},
    {Message::SparseTensor, 2, Message::Tensor},
});

constexpr uint64_t kDataTypeField = 2;
constexpr uint64_t kFloatDataField = 4;
constexpr uint64_t kRawDataField = 9;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Extent {
  uint64_t offset;
  uint64_t size;
};

struct Malformed {};

struct Field {
  uint64_t number = 0;
  uint64_t wire_type = 0;
  uint64_t value = 0;  // of a varint
  Bytes tag;
  Bytes payload;
  Bytes whole;
};

// Each take_ function removes what it reads from the front of `bytes`.
Bytes take(Bytes& bytes, uint64_t size) {
  if (size > bytes.size()) throw Malformed{};
  const Bytes front = bytes.first(size);
  bytes = bytes.subspan(size);
  return front;
}

uint64_t take_varint(Bytes& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<uint64_t>(take(bytes, 1)[0]);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed{};
}

Field take_field(Bytes& bytes) {
  const std::byte* start = bytes.data();
  const uint64_t tag = take_varint(bytes);
  if (tag < 8 || tag > UINT32_MAX) throw Malformed{};
  Field field{.number = tag >> 3, .wire_type = tag & 7, .tag = {start, bytes.data()}};
  switch (field.wire_type) {
    case kVarint:
      field.value = take_varint(bytes);
      break;
    case kFixed64:
      field.payload = take(bytes, 8);
      break;
    case kDelimited:
      field.payload = take(bytes, take_varint(bytes));
      break;
    case kFixed32:
      field.payload = take(bytes, 4);
      break;
    default:
      throw Malformed{};
  }
  field.whole = {start, bytes.data()};
  return field;
}

// The field that holds a tensor's elements as plain bytes. A lone packed float_data is as good as raw_data.
uint64_t field_with_elements(Bytes tensor) {
  bool is_float = false;
  bool is_packed = false;
  int64_t data_fields = 0;
  while (!tensor.empty()) {
    const Field field = take_field(tensor);
    if (field.number == kDataTypeField) is_float = field.value == static_cast<uint64_t>(DataType::Float32);
    if (field.number == kFloatDataField) is_packed = field.wire_type == kDelimited;
    if (field.number == kFloatDataField || field.number == kRawDataField) ++data_fields;
  }
  return is_float && is_packed && data_fields == 1 ? kFloatDataField : kRawDataField;
}

class Stripper {
 public:
  explicit Stripper(Bytes file) : file_(file) {}

  std::string strip() && {
    copy(Message::Model, file_, 0);
    return std::move(output_);
  }

 private:
  // `depth` counts the graphs around the message.
  void copy(Message message, Bytes bytes, int64_t depth) {
    if (message == Message::Graph) check_nesting(depth++, "subgraphs");
    if (message == Message::Node) check_node_count(++nodes_);
    const uint64_t elements = message == Message::Tensor ? field_with_elements(bytes) : 0;
    while (!bytes.empty()) {
      const Field field = take_field(bytes);
      const auto nesting = std::ranges::find_if(
          kNestings, [&](const Nesting& row) { return row.parent == message && row.field == field.number; });
      if (field.wire_type == kDelimited && nesting != kNestings.end()) {
        copy_nested(field, nesting->child, depth);
      } else if (field.wire_type == kDelimited && field.number == elements) {
        write_extent(field.payload);
      } else {
        write(field.whole);
      }
    }
  }

  // The new length is known only afterwards, so it is written as a varint padded to a fixed width.
  void copy_nested(const Field& field, Message message, int64_t depth) {
    constexpr size_t kWidth = 5;
    write(field.tag);
    const size_t place = output_.size();
    output_.append(kWidth, '\0');
    copy(message, field.payload, depth);
    const size_t length = output_.size() - place - kWidth;
    for (size_t i = 0; i < kWidth; ++i) {
      output_[place + i] = static_cast<char>((length >> (7 * i) & 0x7f) | (i + 1 < kWidth ? 0x80 : 0));
    }
  }

  void write_extent(Bytes elements) {
    const Extent extent{static_cast<uint64_t>(elements.data() - file_.data()), elements.size()};
    output_ += static_cast<char>(kRawDataField << 3 | kDelimited);
    output_ += static_cast<char>(sizeof(extent));
    write(std::as_bytes(std::span(&extent, 1)));
  }

  void write(Bytes bytes) {
    require(output_.size() + bytes.size() < INT_MAX, "the model takes 2 GiB or more besides its raw weights");
    output_ += as_text(bytes);
  }

  Bytes file_;
  std::string output_;
  int64_t nodes_ = 0;
};

}  // namespace

std::optional<std::string> strip_tensor_data(Bytes file) {
  try {
    return Stripper(file).strip();
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

Bytes stripped_data(std::string_view raw_data, Bytes file) {
  Extent extent{};
  require(raw_data.size() == sizeof(extent), "internal error: a tensor escaped the scan");
  std::memcpy(&extent, raw_data.data(), sizeof(extent));
  require(extent.offset <= file.size() && extent.size <= file.size() - extent.offset,
          "internal error: a tensor lies outside the file");
  return file.subspan(extent.offset, extent.size);
}

}  // namespace onnxrun
