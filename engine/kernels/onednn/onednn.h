// oneDNN on our own threads and in our own memory. A heavy header: include it from .cpp files alone.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <vector>

#include "core/shape.h"

namespace onnxrun::kernels::onednn {

// Also tells oneDNN to plan for the calling thread's pool, so call it for each primitive descriptor.
const dnnl::engine& engine();

// What every primitive descriptor must be made with: the caller supplies the scratchpad.
dnnl::primitive_attr attributes();

// A dense float32 image of that logical shape, [batch, channels, spatial...], in either layout.
dnnl::memory::desc describe_image(const Shape& shape, bool channels_last);

// False for a descriptor that is empty, as one made with allow_empty may be, or that names a slow reference
// implementation.
bool is_fast(const dnnl::primitive_desc_base& descriptor);

// A primitive that any thread may run, and several at once.
class Primitive {
 public:
  struct Argument {
    int role;  // DNNL_ARG_SRC and so on
    const void* data;
  };

  explicit Primitive(const dnnl::primitive_desc_base& descriptor);

  std::string name() const;  // "onednn:jit:avx2"
  size_t scratch_bytes() const;

  // Arguments whose data is null are left out.
  void run(std::initializer_list<Argument> arguments, std::byte* scratch) const;

 private:
  dnnl::primitive_desc_base descriptor_;
  dnnl::primitive primitive_;
};

}  // namespace onnxrun::kernels::onednn
