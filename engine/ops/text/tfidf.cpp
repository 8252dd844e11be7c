// TfIdfVectorizer.
#include <algorithm>
#include <bit>
#include <map>

#include "core/system/deadline.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

int64_t token_of(int64_t number) { return number; }
int64_t token_of(Text text) { return std::bit_cast<int64_t>(text); }

// The pool of n-grams as a trie, whose root is node 0.
class Vocabulary {
 public:
  static constexpr int64_t kNone = -1;

  Vocabulary(const Ints& pool, Ints starts, const Ints& columns) {
    starts.push_back(std::ssize(pool));
    require(starts[0] >= 0 && std::ranges::is_sorted(starts),
            "ngram_counts must rise and stay within the pool");
    size_t gram = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      require((starts[length] - starts[length - 1]) % length == 0, "the pool's {}-grams are incomplete",
              length);
      for (int64_t first = starts[length - 1]; first < starts[length]; first += length) {
        require(gram < columns.size(), "the pool has more n-grams than ngram_indexes");
        add(std::span(pool).subspan(first, length), columns[gram++]);
      }
    }
  }

  int64_t next(int64_t node, int64_t token) const {
    const auto found = edges_.find({node, token});
    return found == edges_.end() ? kNone : found->second;
  }
  int64_t column(int64_t node) const { return columns_[node]; }

 private:
  void add(std::span<const int64_t> tokens, int64_t column) {
    int64_t node = 0;
    for (const int64_t token : tokens) {
      node = edges_.try_emplace({node, token}, std::ssize(columns_)).first->second;
      if (node == std::ssize(columns_)) columns_.push_back(kNone);
    }
    columns_[node] = column;
  }

  std::map<std::pair<int64_t, int64_t>, int64_t> edges_;
  Ints columns_ = {kNone};
};

struct Grams {
  int64_t shortest;
  int64_t longest;
  int64_t most_skips;

  template <class T>
  void count(const Vocabulary& vocabulary, std::span<const T> tokens, float* counts) const {
    const int64_t size = std::ssize(tokens);
    for (int64_t skip = 0; skip <= std::min(most_skips, size); ++skip) {
      check_deadline();
      const int64_t least = std::max<int64_t>(shortest, skip == 0 ? 1 : 2);  // a 1-gram counts only once
      for (int64_t first = 0; first < size; ++first) {
        int64_t node = 0;
        for (int64_t length = 1, at = first; length <= longest && at < size; ++length, at += skip + 1) {
          node = vocabulary.next(node, token_of(tokens[at]));
          if (node == Vocabulary::kNone) break;
          if (length >= least && vocabulary.column(node) != Vocabulary::kNone)
            ++counts[vocabulary.column(node)];
        }
      }
    }
  }
};

void tfidf_vectorizer(OpContext& op) {
  enum Mode { Tf, Idf, TfIdf };
  const size_t mode = op.choice("mode", {"TF", "IDF", "TFIDF"});
  const Grams grams{op.attribute<int64_t>("min_gram_length"), op.attribute<int64_t>("max_gram_length"),
                    op.attribute<int64_t>("max_skip_count")};
  const auto& columns = op.attribute<Ints>("ngram_indexes");
  const auto weights = op.attribute("weights", std::vector<float>(columns.size(), 1));
  require(grams.shortest > 0 && grams.shortest <= grams.longest && grams.most_skips >= 0,
          "the n-grams' lengths must be positive and in order, and max_skip_count not negative");
  require(!columns.empty() && std::ranges::min(columns) >= 0, "ngram_indexes must hold indices from 0 up");
  require(weights.size() == columns.size(), "there must be as many weights as ngram_indexes");
  require(op.rank(0) == 1 || op.rank(0) == 2, "the input must be [C] or [N, C], but is {}", op.shape(0));
  Ints pool;
  if (op.dtype(0) == DataType::String) {
    for (const std::string& word : op.attribute<Strings>("pool_strings"))
      pool.push_back(token_of(Text(word)));
  } else {
    pool = op.attribute<Ints>("pool_int64s");
  }
  const auto vocabulary =
      std::make_shared<const Vocabulary>(pool, op.attribute<Ints>("ngram_counts"), columns);

  Shape shape = op.shape(0);
  const int64_t length = shape.back();
  const int64_t width = shape.back() = checked_add(std::ranges::max(columns), 1);
  const int64_t rows = op.rank(0) == 1 ? 1 : shape[0];
  op.output(DataType::Float32, shape);
  std::map<int64_t, float> weight_of_column;
  for (size_t gram = 0; mode != Tf && gram < columns.size(); ++gram)
    weight_of_column[columns[gram]] = weights[gram];
  op.run<Types<int32_t, int64_t, Text>>(op.dtype(0), "count n-grams", [=]<class T>(const Buffers& io) {
    for (int64_t row = 0; row < rows; ++row) {
      float* counts = io.out<float>() + row * width;
      std::fill_n(counts, width, 0.0F);
      grams.count(*vocabulary, std::span(io.in<T>(0) + row * length, length), counts);
      for (const auto& [column, weight] : weight_of_column) {
        counts[column] = (mode == Idf ? std::min(counts[column], 1.0F) : counts[column]) * weight;
      }
    }
  });
}

const OperatorRows kRows{{"TfIdfVectorizer", 9, 1, tfidf_vectorizer}};

}  // namespace
}  // namespace onnxrun
