// What the C interface's handles stand for, and how failures become its errors.
#pragma once

#include <type_traits>

#include "onnxrun.h"
#include "onnxrun_c.h"

namespace onnxrun::c {

struct Request {
  std::atomic<bool> is_cancelled = false;
  RunOptions options{.cancel = &is_cancelled};
};

// Only declared, for their types. A handle is a pointer to the object itself.
Error object_of(const onnxrun_error*);
Array object_of(const onnxrun_value*);
std::vector<Array> object_of(const onnxrun_list*);
Options object_of(const onnxrun_options*);
Session object_of(const onnxrun_session*);
Port object_of(const onnxrun_port*);
Request object_of(const onnxrun_request*);
PlanReport object_of(const onnxrun_plan*);
StepReport object_of(const onnxrun_step*);

template <class Handle>
using Object = std::conditional_t<std::is_const_v<Handle>, const decltype(object_of(std::declval<Handle*>())),
                                  decltype(object_of(std::declval<Handle*>()))>;

template <class Handle>
Object<Handle>* unwrap(Handle* handle) {
  return reinterpret_cast<Object<Handle>*>(handle);
}

template <class Handle>
Handle* wrap(Object<Handle>* object) {
  return reinterpret_cast<Handle*>(object);
}

template <class T>
T* required(T* pointer) {
  if (pointer == nullptr) throw Error(Fault::Usage, "an argument that is needed is NULL");
  return pointer;
}

template <class T>
const T* element_at(const std::vector<T>& list, size_t index) {
  return index < list.size() ? &list[index] : nullptr;
}

// For a catch block.
onnxrun_error* current_error() noexcept;

template <class Work>
onnxrun_error* attempt(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

// Sets `*result` to a new object that `make` returns, or to NULL.
template <class Handle, class Make>
onnxrun_error* create(Handle** result, const Make& make) noexcept {
  return attempt([&] {
    *required(result) = nullptr;
    *result = wrap<Handle>(new Object<Handle>(make()));
  });
}

// It borrows `data`.
Array array_of(const char* name, onnxrun_dtype dtype, const int64_t* shape, size_t rank, const void* data);

}  // namespace onnxrun::c
