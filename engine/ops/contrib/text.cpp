// What scikit-learn's text vectorisers and feature hashers are converted to.
#include <re2/re2.h>

#include <algorithm>
#include <bit>

#include "core/system/deadline.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

using Tokens = std::vector<std::string_view>;

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

// Where the UTF-8 character at `at` ends.
size_t after_character(std::string_view text, size_t at) {
  if (at == text.size()) return at + 1;
  return std::find_if(text.begin() + at + 1, text.end(), starts_character) - text.begin();
}

class Tokenizer {
 public:
  explicit Tokenizer(OpContext& op) : least_characters_(op.attribute<int64_t>("mincharnum")) {
    const auto expression = op.attribute<std::string>("tokenexp", "");
    Strings patterns = op.attribute("separators", Strings());
    require(expression.empty() != patterns.empty(), "exactly one of tokenexp and separators must be given");
    require(least_characters_ > 0, "mincharnum is {}, but must be positive", least_characters_);
    separates_ = !patterns.empty() && patterns != Strings{""};
    if (!separates_) patterns = {expression.empty() || expression == "." ? "(?s:.)" : expression};
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    for (const std::string& pattern : patterns) {
      patterns_.push_back(std::make_shared<const RE2>(pattern, options));
      require(patterns_.back()->ok(), "the pattern is not valid: {}", patterns_.back()->error());
    }
  }

  Tokens operator()(std::string_view text) const {
    Tokens tokens{text};
    for (const auto& pattern : patterns_) {
      Tokens parts;
      for (const std::string_view token : tokens) scan(token, *pattern, parts);
      tokens = std::move(parts);
    }
    return tokens;
  }

 private:
  bool keep(std::string_view token, Tokens& tokens) const {
    const bool is_long_enough = std::ranges::count_if(token, starts_character) >= least_characters_;
    if (is_long_enough) tokens.push_back(token);
    return is_long_enough;
  }

  // Keeps the matches, or what lies between them.
  void scan(std::string_view text, const RE2& pattern, Tokens& tokens) const {
    for (size_t at = 0; at < text.size();) {
      check_deadline();
      std::string_view match;
      if (!pattern.Match(text, at, text.size(), RE2::UNANCHORED, &match, 1)) {
        if (separates_) keep(text.substr(at), tokens);
        return;
      }
      const size_t begin = match.data() - text.data();
      if (separates_) keep(text.substr(at, begin - at), tokens);
      const bool is_consumed = separates_ ? !match.empty() : keep(match, tokens);
      at = is_consumed ? begin + match.size() : after_character(text, begin);
    }
  }

  int64_t least_characters_;
  bool separates_;
  std::vector<std::shared_ptr<const RE2>> patterns_;
};

void tokenizer(OpContext& op) {
  if (op.dtype(0) != DataType::String) refuse_type(op.dtype(0));
  const bool marks = op.flag("mark");
  const auto filler = op.attribute<std::string>("pad_value");
  op.evaluate([=, tokenize = Tokenizer(op)](const Tensors& inputs) -> Tensors {
    if (inputs[0].count() == 0) return {inputs[0]};
    std::vector<Tokens> rows;
    size_t width = 0;
    for (const Text& text : inputs[0].values<Text>()) {
      width = std::max(width, rows.emplace_back(tokenize(text.view())).size());
    }
    if (marks && width > 0) {
      width += 2;
      for (Tokens& row : rows) {
        row.insert(row.begin(), "\x02");
        row.emplace_back("\x03");
      }
    }
    Shape shape = inputs[0].shape();
    shape.push_back(static_cast<int64_t>(width));
    Tensor tokens = Tensor::uninitialized(DataType::String, shape);
    Text* next = tokens.mutable_data<Text>();
    const Text padding(filler);
    for (const Tokens& row : rows) {
      for (const std::string_view token : row) *next++ = Text(token);
      next = std::fill_n(next, width - row.size(), padding);
    }
    return {tokens};
  });
}

// MurmurHash3_x86_32.
uint32_t murmur_hash(std::string_view bytes, uint32_t hash) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    uint32_t word = 0;
    const size_t size = bytes.copy(reinterpret_cast<char*>(&word), sizeof word, at);
    hash ^= std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
    if (size == sizeof word) hash = std::rotl(hash, 13) * 5 + 0xE6546B64U;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
  return hash ^ hash >> 16;
}

void murmur_hash3(OpContext& op) {
  const auto seed = static_cast<uint32_t>(op.attribute<int64_t>("seed", 0));
  const bool is_text = op.dtype(0) == DataType::String;
  const size_t width = size_of(op.dtype(0));
  op.output(op.flag("positive", true) ? DataType::UInt32 : DataType::Int32, op.shape(0));
  op.run("hash", [=, count = op.count(0)](const Buffers& io) {
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view bytes(io.in<char>(0) + i * width, width);
      io.out<uint32_t>()[i] = murmur_hash(is_text ? io.in<Text>(0)[i].view() : bytes, seed);
    }
  });
}

const OperatorRows kRows{
    {"com.microsoft.Tokenizer", 1, 1, tokenizer},
    {"com.microsoft.MurmurHash3", 1, 1, murmur_hash3},
};

}  // namespace
}  // namespace onnxrun
