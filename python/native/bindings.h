// What the parts of the module share.
#pragma once

#include <nanobind/nanobind.h>

#include "clew/options.h"

namespace clew::python {

namespace nb = nanobind;

/// The Python side's form of `CompileOptions`: its entries as text, and the libraries of custom operators.
using Settings = std::pair<std::map<std::string, std::string>, std::vector<std::string>>;

void bind_devices(nb::module_& module);
void bind_models(nb::module_& module);
void bind_sessions(nb::module_& module);

/// Takes a new reference from the C API, which gives null on failure.
inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace clew::python
