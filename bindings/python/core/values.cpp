#include "values.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <utility>

namespace onnxrun::python {
namespace {

using Owner = std::shared_ptr<const void>;
constexpr const char* kOwnerCapsule = "onnxrun.owner";

// The NumPy types that need no other package, in the order of DataType.
constexpr int kNone = -1;
constexpr std::array<int, 14> kNumpyTypes = {kNone,     NPY_FLOAT32, NPY_UINT8,  NPY_INT8,  NPY_UINT16,
                                             NPY_INT16, NPY_INT32,   NPY_INT64,  kNone,     NPY_BOOL,
                                             NPY_HALF,  NPY_FLOAT64, NPY_UINT32, NPY_UINT64};

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// What is rare is written in Python.
nb::object helper(const char* name) { return nb::module_::import_("onnxrun._values").attr(name); }

PyArrayObject* as_array(nb::handle value) { return reinterpret_cast<PyArrayObject*>(value.ptr()); }

DataType plain_type_of(nb::handle value) {
  const bool is_dense = PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(as_array(value));
  if (!is_dense) return DataType::Undefined;
  for (size_t dtype = 0; dtype < kNumpyTypes.size(); ++dtype) {
    if (kNumpyTypes[dtype] == PyArray_TYPE(as_array(value))) return static_cast<DataType>(dtype);
  }
  return DataType::Undefined;
}

// An output that comes back keeps its owner, by which the engine knows its own memory.
Owner owner_of(PyArrayObject* array) {
  PyObject* base = PyArray_BASE(array);
  if (base != nullptr && PyArray_Check(base)) base = PyArray_BASE(as_array(base));
  if (base == nullptr || PyCapsule_IsValid(base, kOwnerCapsule) == 0) return nullptr;
  return *static_cast<const Owner*>(PyCapsule_GetPointer(base, kOwnerCapsule));
}

Array borrow(nb::handle value, DataType dtype) {
  PyArrayObject* array = as_array(value);
  return {.dtype = dtype,
          .shape = {PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array)},
          .data = PyArray_DATA(array),
          .owner = owner_of(array)};
}

// From a pair of an element type and a dense array, which _values.py has made.
Array from_pair(nb::handle pair) {
  const nb::object value = pair[1];
  Array array = borrow(value, static_cast<DataType>(nb::cast<int>(pair[0])));
  if (array.dtype != DataType::String) return array;
  std::vector<std::string> strings;
  for (const nb::handle item : value.attr("flat"))
    strings.push_back(PyBytes_Check(item.ptr()) ? from_str(item) : from_str(nb::str(item)));
  const std::vector<std::string_view> views(strings.begin(), strings.end());
  array.data = views.data();
  return array.copy();
}

nb::object new_array(const Array& array, PyArray_Descr* type, const void* data) {
  return checked(PyArray_NewFromDescr(&PyArray_Type, type, static_cast<int>(array.shape.size()),
                                      array.shape.data(), nullptr, const_cast<void*>(data),
                                      data != nullptr ? NPY_ARRAY_CARRAY : 0, nullptr));
}

nb::object numbers_to_python(const Array& array) {
  const auto index = static_cast<size_t>(array.dtype);
  const bool is_plain = index < kNumpyTypes.size() && kNumpyTypes[index] != kNone;
  PyArray_Descr* type = is_plain
                            ? PyArray_DescrFromType(kNumpyTypes[index])
                            : reinterpret_cast<PyArray_Descr*>(helper("numpy_type")(index).release().ptr());
  nb::object result = new_array(array, type, array.data);
  if (array.data == nullptr) return result;
  auto owner = std::make_unique<Owner>(array.owner);
  nb::object capsule = checked(PyCapsule_New(owner.get(), kOwnerCapsule, [](PyObject* dying) {
    delete static_cast<Owner*>(PyCapsule_GetPointer(dying, kOwnerCapsule));
  }));
  [[maybe_unused]] const Owner* the_capsules = owner.release();
  PyArray_SetBaseObject(as_array(result), capsule.release().ptr());
  return result;
}

nb::object strings_to_python(const Array& array) {
  nb::object result = new_array(array, PyArray_DescrFromType(NPY_OBJECT), nullptr);
  auto** items = static_cast<PyObject**>(PyArray_DATA(as_array(result)));
  const auto* views = static_cast<const std::string_view*>(array.data);
  for (int64_t i = 0, count = array.count(); i < count; ++i)
    Py_XDECREF(std::exchange(items[i], to_str(views[i]).release().ptr()));
  return result;
}

nb::object maps_to_python(const Array& map) {
  const nb::object keys = to_python(map.parts[0]).attr("tolist")();
  const nb::object values = to_python(map.parts[1]).attr("tolist")();
  const auto zipped = [&](nb::handle row) {
    nb::dict result;
    for (Py_ssize_t i = 0; i < PyList_Size(keys.ptr()); ++i)
      result[nb::handle(PyList_GetItem(keys.ptr(), i))] = nb::handle(PyList_GetItem(row.ptr(), i));
    return result;
  };
  if (map.parts[1].shape.size() == 1) return zipped(values);
  nb::list rows;
  for (const nb::handle row : values) rows.append(zipped(row));
  return rows;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::object to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape"));
}

std::string from_str(nb::handle text) {
  if (PyBytes_Check(text.ptr())) return std::string(PyBytes_AsString(text.ptr()), PyBytes_Size(text.ptr()));
  if (!PyUnicode_Check(text.ptr()))
    throw Error(Fault::Input, std::string("expected a string, but got ") + nb::inst_name(text).c_str());
  Py_ssize_t size = 0;
  if (const char* letters = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return std::string(letters, size);
  PyErr_Clear();
  return from_str(checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
}

Array to_input(nb::handle value, const Port& port, std::vector<nb::object>& borrowed) {
  Array array;
  if (const DataType dtype = plain_type_of(value); dtype != DataType::Undefined && !port.is_sequence) {
    array = borrow(borrowed.emplace_back(nb::borrow(value)), dtype);
  } else {
    const nb::object converted = helper("convert")(value, to_str(port.name), static_cast<int>(port.dtype),
                                                   static_cast<int>(port.key_dtype), port.is_sequence);
    borrowed.push_back(converted);
    array.kind = static_cast<Array::Kind>(nb::cast<int>(converted[0]));
    for (const nb::handle pair : nb::object(converted[1])) array.parts.push_back(from_pair(pair));
    if (array.kind == Array::Kind::Tensor) array = Array(array.parts.at(0));
  }
  // Programs written for ONNX Runtime give [1] where a scalar is declared.
  if (port.shape && port.shape->empty() && array.count() == 1) array.shape.clear();
  array.name = port.name;
  return array;
}

Array to_destination(nb::handle value, std::string name) {
  const bool is_writable = PyArray_Check(value.ptr()) && PyArray_ISCARRAY(as_array(value));
  if (!is_writable)
    throw Error(Fault::Input,
                "output \"" + name + "\" must be bound to a contiguous array that can be written");
  Array array =
      borrow(value, static_cast<DataType>(nb::cast<int>(helper("element_type")(value.attr("dtype")))));
  array.name = std::move(name);
  return array;
}

nb::object to_python(const Array& array) {
  if (array.kind == Array::Kind::Tensor)
    return array.dtype == DataType::String ? strings_to_python(array) : numbers_to_python(array);
  if (array.kind == Array::Kind::Map) return maps_to_python(array);
  if (array.kind == Array::Kind::None) return nb::none();
  nb::list elements;
  for (const Array& part : array.parts) elements.append(to_python(part));
  return elements;
}

}  // namespace onnxrun::python
