// StringConcat, StringSplit and StringNormalizer.
#include <algorithm>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>
#include <unordered_set>

#include "ops/op.h"

namespace onnxrun {
namespace {

void require_strings(const OpContext& op) {
  if (op.common_dtype() != DataType::String) refuse_type(op.dtype(0));
}

void string_concat(OpContext& op) {
  require_strings(op);
  const Shape shape = broadcast(op.shape(0), op.shape(1));
  op.output(DataType::String, shape);
  const Ints left_strides = broadcast_strides(op.shape(0), shape);
  const Ints right_strides = broadcast_strides(op.shape(1), shape);
  op.run("concatenate strings", [=](const Buffers& io) {
    Ints index(shape.size());
    Text* output = io.out<Text>();
    do {
      const Text* left = io.in<Text>(0);
      const Text* right = io.in<Text>(1);
      for (size_t axis = 0; axis < index.size(); ++axis) {
        left += index[axis] * left_strides[axis];
        right += index[axis] * right_strides[axis];
      }
      *output++ = Text(std::string(left->view()).append(right->view()));
    } while (next_index(index, shape));
  });
}

// As Python's str.split does it.
std::vector<Text> split(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::vector<Text> parts;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.size(), text.find_first_not_of(kSpaces)));
      if (text.empty()) return parts;
    }
    size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (std::ssize(parts) == most_splits) end = std::string_view::npos;
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + delimiter.size());
  }
}

void string_split(OpContext& op) {
  require_strings(op);
  const auto delimiter = op.attribute<std::string>("delimiter", "");
  const auto most_splits = op.attribute<int64_t>("maxsplit", -1);
  op.evaluate([=](const Tensors& inputs) -> Tensors {
    std::vector<std::vector<Text>> rows;
    Ints counts;
    for (const Text& text : inputs[0].values<Text>()) {
      counts.push_back(std::ssize(rows.emplace_back(split(text.view(), delimiter, most_splits))));
    }
    Shape shape = inputs[0].shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Tensor parts = Tensor::zeros(DataType::String, shape);
    for (size_t row = 0; row < rows.size(); ++row) {
      std::ranges::copy(rows[row], parts.mutable_data<Text>() + row * shape.back());
    }
    return {parts, Tensor::of(inputs[0].shape(), counts)};
  });
}

enum class LetterCase { Unchanged, Lower, Upper };

// By Unicode's one-to-one mappings, whatever the process's locale. Bytes that are not UTF-8 stay as they are.
std::string in_case(std::string_view text, LetterCase wanted) {
  if (wanted == LetterCase::Unchanged) return std::string(text);
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr) fail(Fault::Run, "changing case needs the C.UTF-8 locale, which is not installed");
  std::string changed(text.size() * MB_LEN_MAX, '\0');
  size_t written = 0;
  const locale_t previous = uselocale(unicode);
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    if (length == 0 || length > text.size()) {
      length = 1;
      changed[written++] = text[0];
    } else {
      const wint_t other = wanted == LetterCase::Lower ? std::towlower(letter) : std::towupper(letter);
      written += std::wcrtomb(&changed[written], static_cast<wchar_t>(other), &state);
    }
    text.remove_prefix(length);
  }
  uselocale(previous);
  return changed.substr(0, written);
}

void string_normalizer(OpContext& op) {
  require_strings(op);
  const auto output_case =
      static_cast<LetterCase>(op.choice("case_change_action", {"NONE", "LOWER", "UPPER"}));
  const Strings words = op.attribute<Strings>("stopwords", {});
  const bool exact = op.flag("is_case_sensitive") || words.empty();
  const LetterCase compared_case = exact ? LetterCase::Unchanged : LetterCase::Lower;
  op.ignore("locale");
  require(op.rank(0) == 1 || (op.rank(0) == 2 && op.shape(0)[0] == 1),
          "the input must be [C] or [1, C], but is {}", op.shape(0));
  std::unordered_set<std::string> stopwords;
  for (const std::string& word : words) stopwords.insert(in_case(word, compared_case));
  op.evaluate([=](const Tensors& inputs) -> Tensors {
    std::vector<Text> kept;
    for (const Text& text : inputs[0].values<Text>()) {
      if (stopwords.contains(in_case(text.view(), compared_case))) continue;
      kept.emplace_back(in_case(text.view(), output_case));
    }
    if (kept.empty()) kept.emplace_back();
    Shape shape = inputs[0].shape();
    shape.back() = std::ssize(kept);
    return {Tensor::of(shape, kept)};
  });
}

const OperatorRows kRows{
    {"StringConcat", 20, 2, string_concat},
    {"StringSplit", 20, 1, string_split},
    {"StringNormalizer", 10, 1, string_normalizer, 0, "Unicode's case mapping, whatever the `locale`"},
};

}  // namespace
}  // namespace onnxrun
