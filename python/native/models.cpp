// Models, and what makes other models and libraries of them.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "clew/library.h"
#include "clew/model_derivatives.h"
#include "clew/quant/int8.h"
#include "data.h"
#include "threads.h"

namespace clew::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Names = std::vector<std::string>;
using Limits = std::map<std::string, int64_t>;
const nb::call_guard<Unlocked> unlocked;

/// As ONNX's schemas spell it, such as "seq(tensor(float))".
std::string spelling_of(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::tensor: return "tensor(" + type.element().str() + ")";
    case Type::Kind::sequence: return "seq(" + spelling_of(type.element()) + ")";
    case Type::Kind::optional: return "optional(" + spelling_of(type.element()) + ")";
    case Type::Kind::map: return "map(" + Type(type.key()).str() + "," + spelling_of(type.element()) + ")";
    default: return type ? type.str() : "";
  }
}

nb::list shape_of(const Port& port) {
  nb::list shape;
  const Type type = port.type.kind() == Type::Kind::optional ? port.type.element() : port.type;
  for (const Dim& dim : type.dims())
    shape.append(dim.is_fixed() ? nb::cast(dim.size) : dim.name.empty() ? nb::none() : nb::cast(dim.name));
  return shape;
}

Model from_bytes(const nb::bytes& bytes) {
  return without_gil([view = std::string_view(bytes.c_str(), bytes.size())] { return Model::from_bytes(view); });
}

nb::bytes to_bytes(const Model& model) {
  const std::string bytes = without_gil([&] { return model.bytes(); });
  return nb::bytes(bytes.data(), bytes.size());
}

void bind_ports(nb::module_& module) {
  nb::class_<Port>(module, "NodeArg", "An input or output of a model.")
      .def_ro("name", &Port::name)
      .def_ro("has_default", &Port::has_default)
      .def_prop_ro("type", [](const Port& port) { return spelling_of(port.type); })
      .def_prop_ro("shape", shape_of)
      .def("__repr__", [](const Port& port) {
        return nb::str("NodeArg(name={!r}, type={!r}, shape={})")
            .format(port.name, spelling_of(port.type), shape_of(port));
      });
}

/// Its edits give new models, as other threads may be reading this one.
void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model", "An ONNX model, which never changes. `clew.load` gives one.")
      .def("__init__", [](Model* self, const nb::bytes& bytes) { new (self) Model(from_bytes(bytes)); })
      .def("__reduce__",
           [](const Model& self) { return nb::make_tuple(nb::type<Model>(), nb::make_tuple(to_bytes(self))); })
      .def("to_bytes", to_bytes)
      .def(
          "save",
          [](const Model& self, const Path& path, int opset, bool optimize, bool external_data) {
            self.save(path, {opset, optimize, external_data});
          },
          "path"_a, nb::kw_only(), "opset"_a = 0, "optimize"_a = true, "external_data"_a = false, unlocked)
      .def_prop_ro("inputs", [](const Model& self) { return self.info().inputs; })
      .def_prop_ro("outputs", [](const Model& self) { return self.info().outputs; })
      .def("_describe",
           [](const Model& self) {
             const ModelInfo info = self.info();
             nb::dict metadata;
             for (const auto& [key, value] : self.metadata()) metadata[to_text(key)] = to_text(value);
             return nb::make_tuple(to_text(info.producer), to_text(info.graph_name), to_text(info.domain),
                                   to_text(self.doc()), to_text(info.graph_doc), info.version, metadata);
           })
      .def("weights", [](const Model& self) { return to_python(self.weights()); })
      .def("with_weights",
           [](Model self, const nb::dict& weights) {
             if (weights.empty()) return self;
             for (const auto& [name, value] : to_values(weights, ports_of(self.weights())))
               self.set_weight(name, value, {});
             return self;
           })
      .def("pin",
           [](Model self, const Limits& sizes) {
             for (const auto& [name, size] : sizes) self.pin(name, size);
             return self;
           })
      .def("cut", &Model::cut, "inputs"_a = Names(), "outputs"_a = Names(), unlocked)
      .def("svg", &Model::svg, unlocked)
      .def("__str__", &Model::text, unlocked)
      .def("_repr_mimebundle_", [](const Model& self, const nb::kwargs& /*filters*/) {
        std::map<std::string, std::string> forms{{"text/plain", without_gil([&] { return self.text(); })}};
        try {
          forms["image/svg+xml"] = without_gil([&] { return self.svg(); });
        } catch (const Error& error) {
          forms["text/plain"] += std::string("\n# ") + error.what();
        }
        return forms;
      });
}

std::vector<std::map<std::string, Value>> samples_for(const Model& model, const std::vector<nb::dict>& calls) {
  std::vector<std::map<std::string, Value>> samples;
  for (const nb::dict& call : calls) samples.push_back(to_values(call, model.inputs()));
  return samples;
}

/// Long work tells of its progress, which is where Ctrl-C ends it.
void check_signals(int64_t /*done*/, int64_t /*total*/) {
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_quantizing(nb::module_& module) {
  using OutputError = QuantizeResult::OutputError;
  nb::class_<OutputError>(module, "OutputError", "How far an output moved, over all the samples.")
      .def_ro("name", &OutputError::name)
      .def_ro("largest", &OutputError::largest)
      .def_ro("relative", &OutputError::relative);
  nb::class_<QuantizeResult>(module, "QuantizeResult")
      .def_ro("model", &QuantizeResult::model)
      .def_ro("matrices", &QuantizeResult::matrices)
      .def_ro("spared", &QuantizeResult::spared)
      .def_ro("bytes_before", &QuantizeResult::bytes_before)
      .def_ro("bytes_after", &QuantizeResult::bytes_after)
      .def_ro("errors", &QuantizeResult::errors);
  module.def("quantize", [](const Model& model, int bits, int64_t block, bool zero_points, bool round_activations,
                            int64_t min_size, bool standard_operators, const std::vector<nb::dict>& samples) {
    const QuantizeOptions options{{bits, block, zero_points, round_activations},
                                  min_size,
                                  standard_operators,
                                  samples_for(model, samples),
                                  check_signals};
    return without_gil([&] { return quantize(model, options); });
  });
  module.def("quantize_int8", [](const Model& model, const std::vector<nb::dict>& samples, int64_t min_size) {
    const Int8Options options{samples_for(model, samples), min_size, check_signals};
    return without_gil([&] { return quantize_int8(model, options); });
  });
}

void bind_libraries(nb::module_& module) {
  nb::class_<LibraryFiles>(module, "LibraryFiles", "The paths of what `compile_library` wrote.")
      .def_ro("header", &LibraryFiles::header)
      .def_ro("library", &LibraryFiles::library)
      .def_ro("types", &LibraryFiles::types)
      .def_ro("warning", &LibraryFiles::warning);
  module.def("compile_library", [](const Model& model, const Path& path, bool shared, const std::string& target,
                                   const Names& cpus, const nb::dict& samples, const Pairs& state,
                                   const nb::dict& initial, const Limits& most, const Settings& settings) {
    const CompileOptions arithmetic = parse_options(settings.first);
    const LibraryOptions options{shared,
                                 target,
                                 cpus,
                                 to_values(samples, model.inputs()),
                                 arithmetic.winograd,
                                 arithmetic.precision,
                                 feedback_of(state, to_values(initial, model.inputs())),
                                 most,
                                 arithmetic.device};
    return without_gil([&] { return compile_library(model, path, options); });
  });
}

}  // namespace

void bind_models(nb::module_& module) {
  bind_ports(module);
  bind_model(module);
  bind_quantizing(module);
  bind_libraries(module);
  module.def("load", [](const Path& path) { return load(path); }, unlocked);
  module.def("with_gradients", with_gradients, unlocked);
  module.def("with_jacobians", with_jacobians, unlocked);
}

}  // namespace clew::python
