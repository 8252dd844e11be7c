// Writing JSON.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxrun::cli {

// A value, held as its text on one line. NaN and infinity become null, and text is always valid UTF-8.
class Json {
 public:
  Json() = default;  // null
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}
  template <class T>
  Json(const std::vector<T>& values) : text_("[]") {
    for (const T& value : values) append(Json(value).text_);
  }

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json verbatim(std::string text);

  // Adds a member to an object.
  Json& add(std::string_view key, const Json& value);

  std::string line() const { return text_ + "\n"; }

 private:
  void append(const std::string& part);

  std::string text_ = "null";
};

}  // namespace onnxrun::cli
