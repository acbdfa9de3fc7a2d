// The module clew._native. The package around it has the names that users see.
#include <dlfcn.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "clew/command_line.h"
#include "clew/stop.h"
#include "threads.h"

namespace clew::python {
namespace {

/// The newest translation is tried first, so a base comes before what derives from it.
void bind_errors(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<InvalidInput> invalid(module, "InvalidArgument",
                                            nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  const nb::exception<Stopped> stopped(module, "Stopped", error);
}

std::filesystem::path library_path() {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&run_command_line), &place);
  return std::filesystem::absolute(place.dli_fname).lexically_normal();
}

/// As the file system's bytes, which need not be UTF-8.
int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<const char*> words(arguments.size());
  std::ranges::transform(arguments, words.begin(), &nb::bytes::c_str);
  return run_command_line(static_cast<int>(words.size()), words.data());
}

}  // namespace
}  // namespace clew::python

NB_MODULE(_native, module) {
  using namespace clew::python;
  // A daemon thread may hold a session until the process is gone.
  nb::set_leak_warnings(false);
  import_numpy();
  set_main_thread(nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident")));
  bind_errors(module);
  bind_devices(module);
  bind_models(module);
  bind_sessions(module);
  module.attr("__version__") = CLEW_VERSION;
  module.attr("library_path") = library_path();
  module.def("run_command", run_command);
  module.def("set_default_ort_library", [](const std::filesystem::path& path) { clew::set_default_ort_library(path); });
}
