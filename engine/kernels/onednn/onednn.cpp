#include "kernels/onednn/onednn.h"

#include <oneapi/dnnl/dnnl_threadpool.hpp>
#include <string_view>
#include <unordered_map>

#include "core/system/threads.h"
#include "kernels/onednn/version.h"

namespace onnxrun::kernels::onednn {
namespace {

// Plans hold their own primitives. The cache only spares the bands of one layer from compiling the same code.
constexpr int kCachedPrimitives = 64;

// Stateless: each call goes to the pool of the thread that makes it.
class CurrentPool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return thread_count(); }
  bool get_in_parallel() const override { return in_parallel_loop(); }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& task) override {
    onnxrun::parallel_for(count, [&](int64_t index, int) { task(static_cast<int>(index), count); });
  }
};

dnnl::stream& stream() {
  static CurrentPool pool;
  thread_local dnnl::stream stream = dnnl::threadpool_interop::make_stream(engine(), &pool);
  return stream;
}

[[noreturn]] void report(const dnnl::error& error) { fail(Fault::Run, "oneDNN failed: {}", error.what()); }

}  // namespace

std::optional<std::string> version() {
  const dnnl_version_t& own = *dnnl_version();
  return format("{}.{}.{}", own.major, own.minor, own.patch);
}

const dnnl::engine& engine() {
  static const dnnl::engine cpu = [] {
    dnnl::set_primitive_cache_capacity(kCachedPrimitives);
    return dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  dnnl_threadpool_interop_set_max_concurrency(thread_count());
  return cpu;
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr result;
  result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return result;
}

dnnl::memory::desc describe_image(const Shape& shape, bool channels_last) {
  Ints strides = strides_of(shape);
  if (channels_last) {
    for (size_t axis = 2; axis < shape.size(); ++axis) strides[axis] *= shape[1];
    strides[1] = 1;
  }
  return {shape, dnnl::memory::data_type::f32, strides};
}

bool is_fast(const dnnl::primitive_desc_base& descriptor) {
  return descriptor && std::string_view(descriptor.impl_info_str()).find("ref") == std::string_view::npos;
}

Primitive::Primitive(const dnnl::primitive_desc_base& descriptor) : descriptor_(descriptor) {
  try {
    primitive_ = dnnl::primitive(descriptor.get());
  } catch (const dnnl::error& error) {
    report(error);
  }
}

std::string Primitive::name() const { return format("onednn:{}", descriptor_.impl_info_str()); }

size_t Primitive::scratch_bytes() const { return descriptor_.scratchpad_desc().get_size(); }

void Primitive::run(std::initializer_list<Argument> arguments, std::byte* scratch) const {
  try {
    std::unordered_map<int, dnnl::memory> memories;
    const auto add = [&](int role, const void* data) {
      if (data == nullptr) return;
      memories.try_emplace(role, descriptor_.query_md(dnnl::query::exec_arg_md, role), engine(),
                           const_cast<void*>(data));
    };
    for (const Argument& argument : arguments) add(argument.role, argument.data);
    add(DNNL_ARG_SCRATCHPAD, scratch);
    primitive_.execute(stream(), memories);
  } catch (const dnnl::error& error) {
    report(error);
  }
}

}  // namespace onnxrun::kernels::onednn
