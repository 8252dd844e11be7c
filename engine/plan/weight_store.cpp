#include "plan/weight_store.h"

#include <algorithm>

#include "core/system/block_count.h"

namespace onnxrun {

WeightStore::Packed WeightStore::pack(const Tensor& weights, const std::string& form,
                                      const std::function<std::shared_ptr<const void>()>& make) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[{weights.data(), weights.dtype(), weights.shape(), form}];
  // An expired source means a new entry, or other weights that once lay at the same address.
  if (entry.source.expired()) {
    entry.packed = {};
    const int64_t before = net_block_bytes();
    entry.packed.object = make();
    entry.packed.bytes = std::max<int64_t>(net_block_bytes() - before, weights.bytes());
    entry.source = weights.storage();
    weights.evict();
  }
  return entry.packed;
}

void WeightStore::drop_orphans() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& item) { return item.second.source.expired(); });
}

}  // namespace onnxrun
