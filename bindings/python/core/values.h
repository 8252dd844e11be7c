// Between Python's objects and Arrays. All of it needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "onnxrun.h"

namespace onnxrun::python {

namespace nb = nanobind;

void import_numpy();

// Bytes that are not UTF-8 survive the way there and back.
nb::object to_str(std::string_view text);
std::string from_str(nb::handle text);

// Borrows from `value`, or from what it has to be converted to. That is added to `borrowed`.
Array to_input(nb::handle value, const Port& port, std::vector<nb::object>& borrowed);

// Borrows a NumPy array that can be written as it is.
Array to_destination(nb::handle value, std::string name);

// A NumPy array that shares the data, a list, a dict or None.
nb::object to_python(const Array& array);

}  // namespace onnxrun::python
