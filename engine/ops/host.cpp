#include "ops/host.h"

#include "core/system/account.h"
#include "ops/evaluate.h"
#include "ops/weight_store.h"

namespace onnxrun {
namespace {

// What reading the constant brings into memory from the model's file.
size_t mapped_bytes(const Value& value) {
  if (!value.constant || value.slot != kFixed) return 0;
  return dynamic_cast<const Block*>(value.constant->storage().get()) == nullptr ? value.constant->bytes() : 0;
}

}  // namespace

Host::Host(const Options& options, Compiler compiler)
    : options_(options), compiler_(std::move(compiler)), weights_(std::make_unique<WeightStore>()) {}

Host::~Host() = default;

Tensor Host::elements(const Value& constant) {
  if (constant.constant) return *constant.constant;
  const Graph& recipe = *constant.recipe;
  const Node& node = recipe.nodes[0];
  size_t read = 0;
  for (const Value& value : recipe.values) read += mapped_bytes(value);
  const Charge reading(read);
  Tensor result = with_context([&] { return describe(node); },
                               [&] { return evaluate_constant_node(recipe, node, *this)[0]; });
  evict_inputs(recipe, node);
  return result;
}

std::shared_ptr<const void> Host::pack(
    const Value& constant, const std::string& form,
    const std::function<std::shared_ptr<const void>(const Tensor&)>& make) {
  return weights_->find_or_make(constant, form, [&] {
    const Charge reading(mapped_bytes(constant));
    const Tensor source = elements(constant);
    std::shared_ptr<const void> made = make(source);
    source.evict();
    return made;
  });
}

Tensor Host::resident(const Value& constant, bool may_be_unaligned) {
  if (!constant.constant || !(may_be_unaligned || constant.constant->is_aligned())) {
    const auto copy = pack(constant, "resident", [](const Tensor& source) {
      return std::make_shared<const Tensor>(source.aligned());
    });
    return *static_cast<const Tensor*>(copy.get());
  }
  constexpr size_t kPage = 4096;
  if (const size_t bytes = mapped_bytes(constant); bytes >= kPage)
    weights_->find_or_make(constant, "mapped", [&] { return std::make_shared<const Charge>(bytes); });
  return *constant.constant;
}

Trip Host::compile(Subgraph subgraph) const {
  require(compiler_ != nullptr, "a subgraph cannot run here");
  return compiler_(std::move(subgraph));
}

}  // namespace onnxrun
