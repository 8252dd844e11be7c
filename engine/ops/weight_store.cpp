#include "ops/weight_store.h"

#include <algorithm>

namespace onnxrun {
namespace {

const void* address_of(const Value& value) {
  if (value.constant) return value.constant->data();
  return value.recipe.get();
}

std::span<const Value> ingredients(const Graph& recipe) {
  return std::span(recipe.values).first(recipe.nodes[0].inputs.size());
}

bool same_recipe(const Graph& a, const Graph& b) {
  return same_operation(a.nodes[0], b.nodes[0]) && a.values.back().type == b.values.back().type &&
         std::ranges::equal(ingredients(a), ingredients(b), same_constant);
}

}  // namespace

bool same_constant(const Value& a, const Value& b) {
  return a.recipe == b.recipe && (a.recipe || a.constant == b.constant);
}

std::shared_ptr<const void> WeightStore::find_or_make(
    const Value& source, const std::string& form, const std::function<std::shared_ptr<const void>()>& make) {
  // What follows from sizes belongs to its plan. A slice of a weight would be kept as long as the weight.
  if (source.slot != kFixed) return make();
  const std::scoped_lock lock(mutex_);
  const std::tuple key{address_of(source), source.type->dtype, source.type->shape, form};
  // An expired source means other weights that once lay at the same address.
  if (const auto found = entries_.find(key); found != entries_.end() && !found->second.source.expired())
    return found->second.made;

  Entry entry{source.recipe, make()};
  if (source.constant) entry.source = source.constant->storage();
  return entries_.insert_or_assign(key, std::move(entry)).first->second.made;
}

GraphPtr WeightStore::intern(Graph recipe) {
  constexpr int kMostCompared = 64;  // so that a thousand slices of one table stay cheap
  const auto bytes = [](const Value& value) { return value.type ? value.type->bytes() : 0; };
  const std::span<const Value> inputs = ingredients(recipe);
  const void* largest = inputs.empty() ? nullptr : address_of(*std::ranges::max_element(inputs, {}, bytes));

  const std::scoped_lock lock(mutex_);
  auto [entry, end] = recipes_.equal_range(largest);
  for (int compared = 0; entry != end && compared < kMostCompared; ++entry, ++compared) {
    if (GraphPtr earlier = entry->second.lock(); earlier && same_recipe(*earlier, recipe)) return earlier;
  }
  auto shared = std::make_shared<const Graph>(std::move(recipe));
  recipes_.emplace(largest, shared);
  return shared;
}

void WeightStore::drop_orphans() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& item) { return item.second.source.expired(); });
  std::erase_if(recipes_, [](const auto& item) { return item.second.expired(); });
}

}  // namespace onnxrun
