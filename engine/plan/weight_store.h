// Packed weights, shared by all the plans of a model.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "core/tensor.h"

namespace onnxrun {

// An entry lasts as long as the weights that it was made from. Thread-safe.
class WeightStore {
 public:
  struct Packed {
    std::shared_ptr<const void> object;
    size_t bytes = 0;
  };

  Packed pack(const Tensor& weights, const std::string& form,
              const std::function<std::shared_ptr<const void>()>& make);

  void drop_orphans();

 private:
  struct Entry {
    std::weak_ptr<const Storage> source;
    Packed packed;
  };

  std::recursive_mutex mutex_;
  std::map<std::tuple<const std::byte*, DataType, Shape, std::string>, Entry> entries_;
};

}  // namespace onnxrun
