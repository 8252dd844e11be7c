// What has been made of a model's constants, shared by all its plans.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "graph/graph.h"

namespace onnxrun {

// Whether two values are the same constant: the same elements, or the same recipe.
bool same_constant(const Value& a, const Value& b);

// An entry lasts as long as the constant that it was made from. Thread-safe.
class WeightStore {
 public:
  std::shared_ptr<const void> find_or_make(const Value& source, const std::string& form,
                                           const std::function<std::shared_ptr<const void>()>& make);

  // An earlier recipe that computes the same, or else this one.
  GraphPtr intern(Graph recipe);

  void drop_orphans();

 private:
  struct Entry {
    std::weak_ptr<const void> source;
    std::shared_ptr<const void> made;
  };

  std::recursive_mutex mutex_;
  std::map<std::tuple<const void*, DataType, Shape, std::string>, Entry> entries_;
  std::multimap<const void*, std::weak_ptr<const Graph>> recipes_;  // by their largest input
};

}  // namespace onnxrun
