#include "toolkit/formats/lists.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "core/limits.h"
#include "toolkit/formats/text.h"

namespace onnxrun::toolkit {
namespace {

using Json = nlohmann::json;

Json parse_json(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > limits::kRank + 2) fail(Fault::Input, "the JSON is nested too deeply");
    return true;
  };
  try {
    return Json::parse(text.begin(), text.end(), limit_depth);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail(Fault::Input, "is not valid JSON: {:.200}", reason.substr(reason.find(' ') + 1));
  }
}

// Of a request that cannot be read to its end, if the id comes early enough.
std::string leading_id(std::string_view line) {
  constexpr size_t kSearched = 4096;
  std::string id;
  bool is_next = false;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    using Event = Json::parse_event_t;
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (is_next && event != Event::key) id = parsed.dump(-1, ' ', true);
    is_next = event == Event::key && parsed == "id";
    return true;
  };
  std::ignore = Json::parse(line.substr(0, kSearched), watch, false);
  return id;
}

ListRequest::Files read_files(const Json& object, const std::string& key) {
  if (!object.is_object()) fail(Fault::Input, "\"{}\" must be an object of names and files", key);
  ListRequest::Files files;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    const bool is_literal = key == "inputs" && (value.is_number() || value.is_boolean() || value.is_array());
    const std::string text = value.is_string() ? value.get<std::string>() : is_literal ? value.dump() : "";
    if (text.empty() || text == "-" || text.find('\0') != std::string::npos) {
      fail(Fault::Input, "\"{}\" in \"{}\" must be the path of a file", name, key);
    }
    files.emplace_back(name, text);
  }
  return files;
}

void gather_leaves(const Json& value, std::span<const int64_t> shape, std::vector<const Json*>& leaves) {
  if (shape.empty() ? value.is_structured() : !value.is_array() || value.size() != shape.front()) {
    fail(Fault::Input, "the lists of a literal must be of equal lengths");
  }
  if (shape.empty()) return leaves.push_back(&value);
  for (const Json& element : value) gather_leaves(element, shape.subspan(1), leaves);
}

template <class T>
Tensor tensor_of(const Shape& shape, const std::vector<const Json*>& leaves) {
  Tensor tensor = Tensor::uninitialized(kDataTypeOf<T>, shape);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if constexpr (std::is_same_v<T, Text>) {
      tensor.mutable_data<T>()[i] = Text(leaves[i]->get_ref<const std::string&>());
    } else {
      tensor.mutable_data<T>()[i] = leaves[i]->get<T>();
    }
  }
  return tensor;
}

template <class T>
bool read_number(std::string_view text, T& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::vector<std::string> LineSplitter::feed(std::string_view piece) {
  std::vector<std::string> lines;
  for (const char letter : piece) {
    if (nul_separated_ ? letter == '\0' : letter == '\n' || letter == '\r') {
      end_line(lines);
    } else if (letter == '\0') {
      fail(Fault::Input, Cure{"null"},
           "holds a NUL byte, as UTF-16 text does, or a list from `find -print0`");
    } else if (line_.size() <= kLongestLine) {
      line_ += letter;
    }
  }
  if (piece.empty()) end_line(lines);
  return lines;
}

void LineSplitter::end_line(std::vector<std::string>& lines) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string line = std::exchange(line_, {});
  if (line.size() > kLongestLine) return lines.push_back(std::move(line));
  if (!nul_separated_ && line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  if (!(nul_separated_ ? line : trimmed(line)).empty()) lines.push_back(std::move(line));
}

std::vector<std::string> read_lines(std::string_view text, bool nul_separated) {
  LineSplitter splitter(nul_separated);
  std::vector<std::string> lines = splitter.feed(text);
  for (std::string& last : splitter.feed({})) lines.push_back(std::move(last));
  return lines;
}

ListRequest parse_request(std::string_view line) {
  ListRequest request;
  if (line.size() > kLongestLine)
    return {.id = leading_id(line), .problem = format("is longer than {}", format_bytes(kLongestLine))};
  try {
    if (!trimmed(line).starts_with('{'))
      fail(Fault::Input, "is not a JSON object; for an array, use `jq -c '.[]'`");
    const Json object = parse_json(line);
    if (object.contains("id")) request.id = object["id"].dump(-1, ' ', true);
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
      if (key == "id") continue;
      if (key != "inputs" && key != "outputs") {
        fail(Fault::Input, R"(has the key "{}", but only "id", "inputs" and "outputs" are known)", key);
      }
      (key == "inputs" ? request.inputs : request.outputs) = read_files(value, key);
    }
  } catch (const Error& error) {
    request.problem = error.what();
  }
  return request;
}

bool looks_like_literal(std::string_view text) {
  double number = 0;
  return (text.starts_with('[') && text.ends_with(']')) || (text.starts_with('"') && text.ends_with('"')) ||
         text == "true" || text == "false" || read_number(text, number);
}

Tensor parse_literal(std::string_view text) {
  if (int64_t whole = 0; read_number(text, whole)) return Tensor::scalar(whole);
  if (uint64_t whole = 0; read_number(text, whole)) return Tensor::scalar(whole);
  if (double number = 0; read_number(text, number)) return Tensor::scalar(number);

  const Json value = parse_json(text);
  Shape shape;
  for (const Json* level = &value; level != nullptr && level->is_array();
       level = level->empty() ? nullptr : &level->front()) {
    shape.push_back(level->size());
  }
  if (std::ssize(shape) > limits::kRank) fail(Fault::Input, "the JSON is nested too deeply");
  std::vector<const Json*> leaves;
  gather_leaves(value, shape, leaves);

  const auto is_int64 = [](const Json* leaf) {
    return leaf->is_number_unsigned() ? leaf->get<uint64_t>() <= INT64_MAX : leaf->is_number_integer();
  };
  if (std::ranges::all_of(leaves, is_int64)) return tensor_of<int64_t>(shape, leaves);
  if (std::ranges::all_of(leaves, &Json::is_number_unsigned)) return tensor_of<uint64_t>(shape, leaves);
  if (std::ranges::all_of(leaves, &Json::is_number)) return tensor_of<double>(shape, leaves);
  if (std::ranges::all_of(leaves, &Json::is_boolean)) return tensor_of<bool>(shape, leaves);
  if (std::ranges::all_of(leaves, &Json::is_string)) return tensor_of<Text>(shape, leaves);
  fail(Fault::Input, "a literal must be all numbers, all booleans or all strings");
}

}  // namespace onnxrun::toolkit
