// Sessions and streams, which are called as ONNX Runtime's sessions are.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "clew/executable.h"
#include "clew/stop.h"
#include "clew/stream.h"
#include "data.h"
#include "threads.h"

namespace clew::python {
namespace {

using namespace nb::literals;

struct RunOptions {
  std::stop_source source;
};

std::stop_token token_of(nb::handle options) {
  if (options.is_none()) return {};
  if (nb::isinstance<RunOptions>(options)) return nb::cast<RunOptions&>(options).source.get_token();
  // ONNX Runtime's own cannot tell of a later change.
  if (nb::cast<bool>(options.attr("terminate"))) throw Stopped("the call was cancelled");
  return {};
}

class NamedPorts {
 public:
  NamedPorts(std::vector<Port> all, const char* role) : ports(std::move(all)), role_(role) {
    for (size_t i = ports.size(); i-- > 0;) positions_[nb::cast(ports[i].name)] = i;
  }

  size_t position_of(nb::handle name) const {
    if (PyObject* position = PyDict_GetItem(positions_.ptr(), name.ptr())) return PyLong_AsSize_t(position);
    std::string message = "the model has no " + role_ + " " + nb::repr(name).c_str() + "; its " + role_ + "s are: ";
    for (const Port& port : ports) message += (&port == ports.data() ? "" : ", ") + port.name;
    throw InvalidInput(message);
  }

  const std::vector<Port> ports;

 private:
  std::string role_;
  nb::dict positions_;
};

/// An `Executable` or a `Stream`, called by the names of its ports.
template <class Code>
class Caller {
 public:
  Caller(Code compiled, std::vector<Port> inputs, std::vector<Port> outputs, bool has_loop)
      : code(std::move(compiled)),
        inputs_(std::move(inputs), "input"),
        outputs_(std::move(outputs), "output"),
        has_loop_(has_loop) {}

  nb::list run(nb::handle names, nb::handle feed, nb::handle options, bool stays_on_device) {
    const size_t count = inputs_.ports.size();
    std::vector<nb::object> owners(count);
    std::vector<Datum> data(count + outputs_.ports.size());
    const std::span inputs = std::span(data).first(count), outputs = std::span(data).subspan(count);
    take(feed, inputs, owners);
    if (stays_on_device) std::ranges::generate(outputs, [] { return DeviceArray(); });
    const std::vector<size_t> wanted = positions_of(names);

    const std::stop_token token = token_of(options);
    if (has_loop_ || token.stop_possible()) {
      call_stoppably(token, [&] { code.run(inputs, outputs); });
    } else {
      const Unlocked unlocked;
      code.run(inputs, outputs);
    }

    nb::list results;
    if (wanted.empty()) {
      for (Datum& output : outputs) results.append(to_python(std::move(output)));
    }
    for (auto next = wanted.begin(); next != wanted.end(); ++next) {
      const bool is_last_use = std::find(next + 1, wanted.end(), *next) == wanted.end();
      results.append(to_python(is_last_use ? std::move(outputs[*next]) : outputs[*next]));
    }
    return results;
  }

  Code code;

 private:
  void take(nb::handle feed, std::span<Datum> inputs, std::span<nb::object> owners) const {
    nb::dict entries = nb::isinstance<nb::dict>(feed) ? nb::borrow<nb::dict>(feed) : nb::dict();
    if (!entries.is(feed)) {
      if (!nb::hasattr(feed, "keys")) throw nb::type_error("the inputs must be a dict, by their names");
      entries.update(feed);
    }
    for (const auto [name, object] : entries) {
      const size_t i = inputs_.position_of(name);
      inputs[i] = to_datum(object, inputs_.ports[i], owners[i]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Port& port = inputs_.ports[i];
      if (!inputs[i] && port.type.kind() == Type::Kind::optional) inputs[i] = to_datum(nb::none(), port, owners[i]);
    }
  }

  std::vector<size_t> positions_of(nb::handle names) const {
    std::vector<size_t> positions;
    if (names.is_none()) return positions;
    if (nb::isinstance<nb::str>(names))
      throw nb::type_error("the names of the outputs must be a list, or None for all");
    for (const nb::handle name : names) positions.push_back(outputs_.position_of(name));
    return positions;
  }

  NamedPorts inputs_, outputs_;
  bool has_loop_;
};

CompileOptions options_of(const Settings& settings) {
  CompileOptions options = parse_options(settings.first);
  options.ort.operator_libraries = settings.second;
  return options;
}

/// It may be compiled again while calls of the old code go on.
struct Session {
  std::shared_ptr<Caller<Executable>> caller() const {
    if (!current) throw Error("the session has no model");
    return current;
  }

  void compile(const Model& model, const Settings& settings) {
    ModelInfo info = model.info();
    current = std::make_shared<Caller<Executable>>(without_gil([&] { return Executable(model, options_of(settings)); }),
                                                   std::move(info.inputs), std::move(info.outputs), info.has_loop);
  }

  std::shared_ptr<Caller<Executable>> current;
};

/// Each member has the stream to itself, which is for one thread at a time.
class GuardedStream {
 public:
  GuardedStream(const Stream& stream, bool has_loop)
      : caller_(stream, stream.inputs(), stream.outputs(), has_loop), has_loop_(has_loop) {}

  auto use() {
    if (std::exchange(is_in_use_, true)) throw Error("another thread is using this stream; give each thread a copy");
    const auto release = [this](Caller<Stream>* /*caller*/) { is_in_use_ = false; };
    return std::unique_ptr<Caller<Stream>, decltype(release)>(&caller_, release);
  }
  bool has_loop() const { return has_loop_; }

 private:
  Caller<Stream> caller_;
  bool has_loop_, is_in_use_ = false;
};

template <bool stays_on_device>
nb::list run_session(const Session& self, nb::handle names, nb::handle feed, nb::handle options) {
  return self.caller()->run(names, feed, options, stays_on_device);
}

template <bool stays_on_device>
nb::list run_stream(GuardedStream& self, nb::handle names, nb::handle feed, nb::handle options) {
  return self.use()->run(names, feed, options, stays_on_device);
}

void open_stream(GuardedStream* self, const Model& model, const Pairs& pairs, const nb::dict& initial,
                 const Settings& settings) {
  const ModelInfo info = model.info();
  const auto has_same_types = [](const auto& a, const auto& b) {
    return std::ranges::equal(
        a, b, {}, [](const Port& port) { return port.type.element(); },
        [](const Port& port) { return port.type.element(); });
  };
  if (!has_same_types(info.inputs, model.inputs()) || !has_same_types(info.outputs, model.outputs()))
    throw Error("a stream in Python cannot take or give Clew's quantized types");
  const std::vector<Feedback> feedback = feedback_of(pairs, to_values(initial, info.inputs));
  new (self) GuardedStream(without_gil([&] { return Stream(model, feedback, options_of(settings)); }), info.has_loop);
}

void set_state(GuardedStream& self, const nb::dict& objects) {
  const auto caller = self.use();
  const Values old = caller->code.state();
  const std::vector<Port> ports = ports_of(old);
  const NamedPorts pieces(ports, "state");
  std::vector<Value> state(old.begin(), old.end());
  for (auto& [name, value] : to_values(objects, ports)) state[pieces.position_of(nb::cast(name))] = std::move(value);
  caller->code.set_state(Values(std::move(state)));
}

}  // namespace

void bind_sessions(nb::module_& module) {
  nb::class_<RunOptions>(module, "RunOptions", nb::dynamic_attr())
      .def(nb::init<>())
      .def_prop_rw(
          "terminate", [](const RunOptions& self) { return self.source.stop_requested(); },
          [](RunOptions& self, bool stops) {
            if (stops) self.source.request_stop();
            if (!stops && self.source.stop_requested()) self.source = {};
          });

  const auto names = "output_names"_a.none(), feed = "input_feed"_a.none();
  const auto options = "run_options"_a.none() = nb::none();
  nb::class_<Session>(module, "Session")
      .def(nb::init<>())
      .def("_compile", &Session::compile)
      .def("run", run_session<false>, names, feed, options,
           "Gives the outputs that are named, or all of them for None.")
      .def("run_on_device", run_session<true>, names, feed, options, "As `run`, but tensors stay in the GPU's memory.")
      .def(
          "explain", [](const Session& self) { return self.caller()->code.explain(); },
          "The kernels, what fused, and what falls back to ONNX Runtime and why.")
      .def_prop_ro("fallback_nodes", [](const Session& self) { return self.caller()->code.fallback_nodes(); });

  nb::class_<GuardedStream>(module, "Stream")
      .def("__init__", open_stream)
      .def("__init__", [](GuardedStream* self,
                          GuardedStream& other) { new (self) GuardedStream(other.use()->code, other.has_loop()); })
      .def("run", run_stream<false>, names, feed, options,
           "As a session's, without the inputs and outputs that feed back.")
      .def("run_on_device", run_stream<true>, names, feed, options)
      .def("get_inputs", [](GuardedStream& self) { return self.use()->code.inputs(); })
      .def("get_outputs", [](GuardedStream& self) { return self.use()->code.outputs(); })
      .def("explain", [](GuardedStream& self) { return self.use()->code.explain(); })
      .def("reset", [](GuardedStream& self) { self.use()->code.reset(); })
      .def("get_state", [](GuardedStream& self) { return to_python(self.use()->code.state()); })
      .def("set_state", set_state, "Replaces the pieces that are named.");
}

}  // namespace clew::python
