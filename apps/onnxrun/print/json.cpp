#include "print/json.h"

#include <cmath>

#include "core/error.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {

Json::Json(double value) {
  if (std::isfinite(value)) text_ = format("{}", value);
}

Json::Json(std::string_view value) : text_("\"") {
  while (!value.empty()) {
    const uint32_t character = take_character(value);
    if (is_control(character)) {
      text_ += format("\\u{:04x}", character);
      continue;
    }
    if (character == '"' || character == '\\') text_ += '\\';
    append_character(text_, character);
  }
  text_ += '"';
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json = verbatim("{}");
  for (const auto& [key, value] : members) json.add(key, value);
  return json;
}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

Json& Json::add(std::string_view key, const Json& value) {
  append(Json(key).text_ + ": " + value.text_);
  return *this;
}

void Json::append(const std::string& part) {
  text_.insert(text_.size() - 1, text_.size() == 2 ? part : ", " + part);
}

}  // namespace onnxrun::cli
