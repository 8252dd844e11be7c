// The C interface: errors, values and lists.
#include "handles.h"

namespace onnxrun::c {
namespace {

// For when not even an error can be allocated.
Error out_of_memory(Fault::Run, "out of memory");

onnxrun_error* new_error(Fault fault, const char* message, const Cure& cure = {}) noexcept {
  try {
    return wrap<onnxrun_error>(new Error(fault, message, cure));
  } catch (...) {
    return wrap<onnxrun_error>(&out_of_memory);
  }
}

}  // namespace

onnxrun_error* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return new_error(error.fault(), error.what(), error.cure());
  } catch (const std::bad_alloc&) {
    return wrap<onnxrun_error>(&out_of_memory);
  } catch (const std::exception& error) {
    return new_error(Fault::Run, error.what());
  } catch (...) {
    return new_error(Fault::Run, "an unknown exception was thrown");
  }
}

Array array_of(const char* name, onnxrun_dtype dtype, const int64_t* shape, size_t rank, const void* data) {
  if (dtype == ONNXRUN_STRING && data != nullptr)
    throw Error(Fault::Usage, "strings are given by onnxrun_list_add_strings");
  Array array{.name = name != nullptr ? name : "", .dtype = static_cast<DataType>(dtype), .data = data};
  if (rank != 0) array.shape.assign(required(shape), shape + rank);
  try {
    array.count();
  } catch (const Error& error) {
    throw Error(Fault::Input, error.what());
  }
  return array;
}

}  // namespace onnxrun::c

using namespace onnxrun;
using namespace onnxrun::c;

int onnxrun_error_fault(const onnxrun_error* error) { return static_cast<int>(unwrap(error)->fault()); }
const char* onnxrun_error_message(const onnxrun_error* error) { return unwrap(error)->what(); }
const char* onnxrun_error_cure(const onnxrun_error* error) { return unwrap(error)->cure().setting.c_str(); }

onnxrun_error* onnxrun_error_create(int fault, const char* message) {
  return new_error(static_cast<Fault>(fault), message != nullptr ? message : "");
}

void onnxrun_error_free(onnxrun_error* error) {
  if (unwrap(error) != &out_of_memory) delete unwrap(error);
}

const char* onnxrun_value_name(const onnxrun_value* value) { return unwrap(value)->name.c_str(); }
int onnxrun_value_kind(const onnxrun_value* value) { return static_cast<int>(unwrap(value)->kind); }
onnxrun_dtype onnxrun_value_dtype(const onnxrun_value* value) {
  return static_cast<onnxrun_dtype>(unwrap(value)->dtype);
}
size_t onnxrun_value_rank(const onnxrun_value* value) { return unwrap(value)->shape.size(); }
const int64_t* onnxrun_value_shape(const onnxrun_value* value) { return unwrap(value)->shape.data(); }
size_t onnxrun_value_count(const onnxrun_value* value) { return unwrap(value)->count(); }

const void* onnxrun_value_data(const onnxrun_value* value) {
  return unwrap(value)->dtype == DataType::String ? nullptr : unwrap(value)->data;
}

const char* onnxrun_value_string(const onnxrun_value* value, size_t index, size_t* length) {
  const Array& array = *unwrap(value);
  *length = 0;
  if (array.dtype != DataType::String || array.data == nullptr || index >= array.count()) return nullptr;
  const std::string_view text = static_cast<const std::string_view*>(array.data)[index];
  *length = text.size();
  return text.data();
}

const onnxrun_list* onnxrun_value_parts(const onnxrun_value* value) {
  return wrap<const onnxrun_list>(&unwrap(value)->parts);
}

onnxrun_error* onnxrun_list_create(onnxrun_list** list) {
  return create(list, [] { return std::vector<Array>(); });
}

void onnxrun_list_free(onnxrun_list* list) { delete unwrap(list); }
size_t onnxrun_list_size(const onnxrun_list* list) { return unwrap(list)->size(); }

const onnxrun_value* onnxrun_list_at(const onnxrun_list* list, size_t index) {
  return wrap<const onnxrun_value>(element_at(*unwrap(list), index));
}

onnxrun_error* onnxrun_list_add_tensor(onnxrun_list* list, const char* name, onnxrun_dtype dtype,
                                       const int64_t* shape, size_t rank, const void* data) {
  return attempt([&] { unwrap(required(list))->push_back(array_of(name, dtype, shape, rank, data)); });
}

onnxrun_error* onnxrun_list_allocate(onnxrun_list* list, const char* name, onnxrun_dtype dtype,
                                     const int64_t* shape, size_t rank, void** data) {
  return attempt([&] {
    const Array type = array_of(name, dtype, shape, rank, nullptr);
    Array array = Array::zeros(type.dtype, type.shape);
    array.name = type.name;
    *required(data) = const_cast<void*>(array.data);
    unwrap(required(list))->push_back(std::move(array));
  });
}

onnxrun_error* onnxrun_list_add_strings(onnxrun_list* list, const char* name, const int64_t* shape,
                                        size_t rank, const char* const* strings, const size_t* lengths) {
  return attempt([&] {
    Array array = array_of(name, ONNXRUN_STRING, shape, rank, nullptr);
    std::vector<std::string_view> views(array.count());
    for (size_t i = 0; i < views.size(); ++i) {
      const char* text = required(required(strings)[i]);
      views[i] = lengths != nullptr ? std::string_view(text, lengths[i]) : std::string_view(text);
    }
    array.data = views.data();
    unwrap(required(list))->push_back(array.copy());
  });
}

onnxrun_error* onnxrun_list_add_parts(onnxrun_list* list, const char* name, int kind,
                                      const onnxrun_list* parts) {
  return attempt([&] {
    if (kind != ONNXRUN_SEQUENCE && kind != ONNXRUN_MAP && kind != ONNXRUN_NONE)
      throw Error(Fault::Usage, "the kind must be ONNXRUN_SEQUENCE, ONNXRUN_MAP or ONNXRUN_NONE");
    Array array{.name = name != nullptr ? name : "", .kind = static_cast<Array::Kind>(kind)};
    if (kind != ONNXRUN_NONE) array.parts = *unwrap(required(parts));
    if (!array.parts.empty()) array.dtype = array.parts.back().dtype;
    unwrap(required(list))->push_back(std::move(array));
  });
}

onnxrun_error* onnxrun_list_add(onnxrun_list* list, const char* name, const onnxrun_value* value) {
  return attempt([&] {
    Array array = *unwrap(required(value));
    array.name = name != nullptr ? name : "";
    unwrap(required(list))->push_back(std::move(array));
  });
}
