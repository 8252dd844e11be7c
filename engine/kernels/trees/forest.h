// Ensembles of decision trees. Every kind of test becomes "is this integer above that one", so that many rows
// go through a tree at once, without a branch.
#pragma once

#include <cstdint>
#include <vector>

#include "core/shape.h"

namespace onnxrun::kernels {

// Trees as a model describes them. Branches and leaves may be shared.
struct Ensemble {
  enum class Test { LessOrEqual, Less, GreaterOrEqual, Greater, Equal, NotEqual, Member };
  enum class Aggregate { Sum, Min, Max };

  // An edge is the position of a branch, or the complement (~) of a leaf's number.
  struct Branch {
    Test test = Test::LessOrEqual;
    int64_t feature = 0;
    std::vector<double> values;  // one, or the members
    bool missing_is_true = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };
  struct Vote {
    int64_t leaf;
    int64_t target;
    double weight;
  };

  Ints roots;
  std::vector<Branch> branches;
  int64_t leaves = 0;
  std::vector<Vote> votes;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::Sum;
};

// Edges, leaves and targets must be in range. A cycle is refused.
class Forest {
 public:
  static constexpr int64_t kMostRows = 64;  // the most in one call

  // The rows will be float32 if `narrow`, and otherwise float64.
  Forest(const Ensemble& ensemble, bool narrow);

  int64_t features() const { return features_; }  // the least that a row must have
  size_t scratch_bytes() const { return columns_.size() * kMostRows * sizeof(int32_t); }

  // Fills `scores`, which is [count, targets]. A target that gets no vote is 0. Runs on the calling thread.
  void score(const void* rows, int64_t stride, int64_t count, double* scores, std::byte* scratch) const;

  // A feature as integers in the same order, with NaN below or above them all.
  struct Column {
    int64_t feature;
    int32_t missing;
    Ints bounds;  // for float64, whose code is the number of these that its key exceeds
  };
  // A node lies after those that it leads to. An edge is a node's position, or the complement of a vote's.
  struct Node {
    int32_t codes;  // where its column starts
    int32_t bound;
    int32_t next[2];  // for a code up to the bound, and above it
  };
  struct Vote {
    double weight;
    int32_t target;
    bool is_last;  // of its leaf
  };
  struct Tree {
    int32_t root;
    int32_t lowest;  // of the nodes that it reaches
  };

 private:
  class Builder;

  void encode(const void* rows, int64_t stride, int64_t count, int32_t* codes) const;
  void tally(const int32_t* leaves, int64_t count, double* scores) const;

  bool narrow_;
  int64_t features_ = 0;
  int64_t targets_;
  Ensemble::Aggregate aggregate_;
  bool one_vote_each_ = true;
  std::vector<Column> columns_;
  std::vector<Node> nodes_;
  std::vector<Vote> votes_;
  std::vector<Tree> trees_;
};

}  // namespace onnxrun::kernels
