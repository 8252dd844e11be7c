// The names of a model's values, and the way from a subgraph to those of the graphs around it.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "graph/graph.h"

namespace onnxrun {

// The outer values that the subgraphs of one node read.
struct Captures {
  ValueIds values;
  std::unordered_set<ValueId> seen;
};

// A graph that is being built.
class Draft {
 public:
  Draft() = default;
  Draft(Draft& outer, Captures& captures) : outer_(&outer), captures_(&captures), depth_(outer.depth_ + 1) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int64_t depth() const { return depth_; }

  // The value in this graph that stands for one of `owner`, which is this graph or one around it. Constants
  // are shared, and other values captured.
  ValueId reach(const Draft& owner, ValueId id);

  // Sorts the nodes and adds the captures to the inputs, so it must wait for all of the node's subgraphs.
  Graph finish();

  Graph graph;

 private:
  Draft* outer_ = nullptr;
  Captures* captures_ = nullptr;
  int64_t depth_ = 0;
  std::unordered_map<ValueId, ValueId> stand_ins_;  // by the outer graph's value
};

// The names of a graph, or of one call of a function. They hide those of the outer scope.
class Scope {
 public:
  Scope(Draft& draft, const Scope* outer) : draft_(draft), outer_(outer) {}

  Draft& draft() const { return draft_; }
  bool defines(std::string_view name) const { return values_.contains(name); }

  // `name` must outlive the scope.
  void define(std::string_view name, ValueId id);

  // kNoValue for the empty name.
  ValueId find(std::string_view name) const;

 private:
  Draft& draft_;
  const Scope* outer_;
  std::unordered_map<std::string_view, ValueId> values_;
};

}  // namespace onnxrun
