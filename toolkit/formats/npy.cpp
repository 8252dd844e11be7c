#include "toolkit/formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/log.h"
#include "toolkit/formats/elements.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct NumpyType {
  std::string_view code;
  DataType dtype;
};

constexpr auto kNumpyTypes = std::to_array<NumpyType>({
    {"f4", DataType::Float32},
    {"f8", DataType::Float64},
    {"f2", DataType::Float16},
    {"b1", DataType::Bool},
    {"i1", DataType::Int8},
    {"i2", DataType::Int16},
    {"i4", DataType::Int32},
    {"i8", DataType::Int64},
    {"u1", DataType::UInt8},
    {"u2", DataType::UInt16},
    {"u4", DataType::UInt32},
    {"u8", DataType::UInt64},
});

// The header is a Python dictionary of strings, booleans and a tuple of integers.
class HeaderText {
 public:
  explicit HeaderText(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse();
  }

  std::string_view string() {
    const char quote = take("\"") ? '"' : (expect("'"), '\'');
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) refuse();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() { return take("True") || (expect("False"), false); }

  Shape tuple() {
    Shape shape;
    for (expect("("); !take(")"); take(",")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) refuse();
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2 wrote its long integers so
    }
    return shape;
  }

  [[noreturn]] void refuse() const { fail("the npy header is malformed at \"{:.20}\"", rest_); }

 private:
  std::string_view rest_;
};

void read_descriptor(std::string_view descriptor, NpyHeader& header) {
  header.big_endian = descriptor.starts_with('>');
  const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
  header.kind = code.empty() ? '?' : code.front();
  require(header.kind != 'O',
          "holds pickled Python objects, which are never loaded; save an array of numbers or strings");
  require(header.kind != 'c', "holds complex numbers, which are not supported");

  if (const auto known = std::ranges::find(kNumpyTypes, code, &NumpyType::code); known != kNumpyTypes.end()) {
    header.type.dtype = known->dtype;
    header.item_bytes = size_of(known->dtype);
    return;
  }
  int32_t length = 0;
  const char* const end = code.data() + code.size();
  const bool is_text =
      (header.kind == 'U' || header.kind == 'S') && std::from_chars(code.data() + 1, end, length).ptr == end;
  require(is_text && length > 0, "the NumPy type \"{:.20}\" is not supported", descriptor);
  header.type.dtype = DataType::String;
  header.item_bytes = int64_t{length} * (header.kind == 'U' ? 4 : 1);
}

NpyHeader parse_header(HeaderText text) {
  NpyHeader header;
  bool has_shape = false;
  for (text.expect("{"); !text.take("}"); text.take(",")) {
    const std::string_view key = text.string();
    text.expect(":");
    if (key == "descr") {
      require(!text.take("["), "holds a structured array; save each field as an array of its own");
      read_descriptor(text.string(), header);
    } else if (key == "fortran_order") {
      header.fortran_order = text.boolean();
    } else if (key == "shape") {
      header.type.shape = text.tuple();
      has_shape = true;
    } else {
      text.refuse();
    }
  }
  require(has_shape && header.item_bytes != 0, "the npy header lacks a type or a shape");
  return header;
}

NpyHeader checked_header(Bytes start, size_t file_size) {
  require(is_npy(start), "is not an npy file");
  require(start.size() >= kMagic.size() + 6, "is cut short inside its header");
  const int version = static_cast<int>(start[kMagic.size()]);
  require(version >= 1 && version <= 3, "has npy version {}, but only 1 to 3 are known", version);

  uint32_t length = 0;
  const size_t text_offset = kMagic.size() + (version == 1 ? 4 : 6);
  std::memcpy(&length, start.data() + kMagic.size() + 2, version == 1 ? 2 : 4);
  const size_t data_offset = text_offset + length;
  require(data_offset <= file_size, "is cut short inside its header");
  require(data_offset <= std::min(start.size(), kLongestNpyHeader), "the npy header is too long");

  NpyHeader header = parse_header(HeaderText(as_text(start).substr(text_offset, length)));
  header.data_offset = data_offset;
  header.data_bytes = checked_mul(header.type.count(), header.item_bytes);
  require(header.data_bytes <= file_size - data_offset,
          "is cut short: {} needs {} bytes, but the file holds {}", header.type, header.data_bytes,
          file_size - data_offset);
  return header;
}

Tensor decode_strings(const NpyHeader& header, const Shape& shape, std::string_view data) {
  Tensor tensor = Tensor::uninitialized(DataType::String, shape);
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const std::string_view item = data.substr(i * header.item_bytes, header.item_bytes);
    std::u32string characters;
    for (size_t at = 0; header.kind == 'U' && at < item.size(); at += 4) {
      uint32_t character = 0;
      std::memcpy(&character, item.data() + at, 4);
      characters.push_back(header.big_endian ? __builtin_bswap32(character) : character);
    }
    std::string text = header.kind == 'S' ? std::string(item) : utf8_of(characters);
    text.erase(text.find_last_not_of('\0') + 1);
    tensor.mutable_data<Text>()[i] = Text(text);
  }
  return tensor;
}

Tensor decode_numbers(const NpyHeader& header, const Tensor& stored) {
  const bool is_bool = stored.dtype() == DataType::Bool;
  if (stored.storage() && !header.big_endian && !is_bool) return stored.aligned();
  Tensor tensor = stored.clone();
  auto* const data = tensor.mutable_data<uint8_t>();
  for (size_t at = 0; (is_bool || header.big_endian) && at < header.data_bytes; at += header.item_bytes) {
    std::reverse(data + at, data + at + header.item_bytes);
    if (is_bool) data[at] = data[at] != 0 ? 1 : 0;
  }
  return tensor;
}

// Padded with zeros to the longest string.
Tensor encode_byte_strings(const Tensor& tensor) {
  int64_t width = 1;
  for (const Text& text : tensor.values<Text>()) width = std::max<int64_t>(width, text.view().size());
  Tensor body = Tensor::zeros(DataType::UInt8, {tensor.count(), width});
  for (int64_t i = 0; i < body.shape()[0]; ++i) {
    std::ranges::copy(tensor.data<Text>()[i].view(), body.mutable_data<char>() + i * width);
  }
  return body;
}

// UTF-32, padded likewise.
Tensor encode_strings(const Tensor& tensor) {
  std::vector<std::u32string> strings;
  int64_t width = 1;
  for (const Text& text : tensor.values<Text>()) {
    width = std::max<int64_t>(width, strings.emplace_back(characters_of(text.view())).size());
  }
  Tensor body = Tensor::zeros(DataType::UInt32, {tensor.count(), width});
  for (size_t i = 0; i < strings.size(); ++i)
    std::ranges::copy(strings[i], body.mutable_data<uint32_t>() + i * width);
  return body;
}

std::string header_for(const std::string& descriptor, const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += format("{}, ", size);
  std::string text = format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descriptor, sizes);
  const size_t prefix = kMagic.size() + 4;
  text.resize(round_up(prefix + text.size() + 1, kAlignment) - prefix, ' ');
  text.back() = '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size()) +
         static_cast<char>(text.size() >> 8) + text;
}

}  // namespace

bool is_npy(Bytes bytes) { return as_text(bytes).starts_with(kMagic); }

NpyHeader read_npy_header(Bytes start, size_t file_size) {
  try {
    return checked_header(start, file_size);
  } catch (const Error& error) {
    throw Error(Fault::Input, error.what());
  }
}

Tensor read_npy(Bytes bytes, std::shared_ptr<const Storage> storage) {
  const NpyHeader header = read_npy_header(bytes, bytes.size());
  const Bytes data = bytes.subspan(header.data_offset, header.data_bytes);
  Ints order = iota(header.type.rank());
  if (header.fortran_order) std::ranges::reverse(order);
  const Shape stored_shape = permute(header.type.shape, order);
  const Tensor stored =
      header.type.dtype == DataType::String
          ? decode_strings(header, stored_shape, as_text(data))
          : decode_numbers(header, {{header.type.dtype, stored_shape}, data.data(), std::move(storage)});
  return permute_axes(stored, order);
}

NpyParts encode_npy(const Tensor& tensor) {
  if (tensor.kind() != Kind::Tensor)
    fail(Fault::Usage, "an npy file cannot hold {}; write a .pb file", tensor.type());
  const DataType dtype = tensor.dtype();
  if (dtype == DataType::String) {
    const bool is_text = std::ranges::all_of(tensor.values<Text>(), is_utf8, &Text::view);
    const Tensor body = is_text ? encode_strings(tensor) : encode_byte_strings(tensor);
    return {header_for(format("{}{}", is_text ? "<U" : "|S", body.shape().back()), tensor.shape()), body};
  }
  const auto known = std::ranges::find(kNumpyTypes, dtype, &NumpyType::dtype);
  if (known != kNumpyTypes.end()) {
    return {header_for(format("{}{}", size_of(dtype) == 1 ? '|' : '<', known->code), tensor.shape()), tensor};
  }
  const DataType wider = is_float(dtype)            ? DataType::Float32
                         : is_signed_integer(dtype) ? DataType::Int8
                                                    : DataType::UInt8;
  log(Severity::Notice, format("NumPy has no {}, so it is written as {}", dtype, wider));
  return encode_npy(convert(tensor.aligned(), wider));
}

}  // namespace onnxrun::toolkit
