#include "clew/model.h"

#include <algorithm>
#include <optional>
#include <ostream>

#include "clew/executable.h"
#include "engine/engine.h"
#include "formats/dot.h"
#include "formats/onnx.h"
#include "formats/svg.h"
#include "frontend/location.h"
#include "frontend/ports.h"
#include "frontend/quant/boundary.h"
#include "frontend/quant/edits.h"
#include "frontend/tracer.h"
#include "ir/printer.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "os/locks.h"
#include "os/shelter.h"
#include "passes/edit.h"
#include "passes/simplify.h"
#include "quant/layout.h"
#include "types/printable.h"

namespace clew {

struct Model::State {
  explicit State(ir::Model model) : model(std::move(model)) {}

  ir::Model model;
  /// What the last eager call compiled, and the options that it was for.
  os::Mutex mutex;
  std::shared_ptr<const CompileOptions> options;
  std::shared_ptr<const Executable> executable;
};

namespace {

std::vector<Port> stored_inputs(const ir::Model& model) {
  std::vector<Port> ports;
  for (const ir::Value* input : model.graph->inputs)
    ports.push_back({input->name, input->type, static_cast<bool>(input->default_value)});
  return ports;
}

std::vector<Port> stored_outputs(const ir::Model& model) {
  std::vector<Port> ports;
  for (const ir::Value* output : model.graph->outputs)
    ports.push_back({model.output_names[ports.size()], output->type});
  return ports;
}

Values record_call(frontend::Tracer& tracer, const Model& model, const std::vector<Value>& arguments) {
  const std::vector<Port> ports = model.inputs();
  for (size_t i = 0; i < ports.size(); ++i) {
    if (arguments[i].has_value()) frontend::check_argument(ports[i], arguments[i]);
  }
  std::vector<ir::Value*> inputs;
  for (const Value& argument : frontend::to_words(ports, arguments)) {
    inputs.push_back(argument.has_value() ? tracer.use(argument, {}) : nullptr);
  }
  ir::Graph& graph = tracer.graph();
  const size_t first = graph.nodes.size();
  const os::Busy busy;
  const std::vector<ir::Value*> outputs = ir::splice(model.ir(), graph, inputs, tracer.model().functions);
  tracer.infer_from(first);
  const std::vector<Port> results = model.outputs();
  return Values(frontend::from_words(results, tracer.wrap(outputs)), frontend::names_of(results));
}

}  // namespace

Model::Model(ir::Model model) : state_(std::make_shared<State>(std::move(model))) {}

Model Model::parse(std::string_view text) {
  return Model(os::sheltered([&] { return formats::parse_model_text(text); }));
}

Model Model::from_bytes(std::string_view bytes) {
  return Model(os::sheltered([&] { return engine::load_bytes(bytes); }));
}

Model load(const std::string& path) {
  return Model(os::sheltered([&] { return engine::load(path); }));
}

const ir::Model& Model::ir() const { return state_->model; }

std::vector<Port> Model::inputs() const { return frontend::with_quantized_types(ir(), "input", stored_inputs(ir())); }

std::vector<Port> Model::outputs() const {
  return frontend::with_quantized_types(ir(), "output", stored_outputs(ir()));
}

ModelInfo Model::info() const {
  const ir::Graph& graph = *ir().graph;
  ModelInfo info{stored_inputs(ir()), stored_outputs(ir()), ir().producer, ir().domain, graph.name};
  if (graph.notes) info.graph_doc = graph.notes->doc;
  info.version = ir().version;
  for (const ir::Graph* root : ir::roots(ir()))
    ir::for_each_node(*root, [&](const ir::Node& node) { info.has_loop |= node.is("Loop"); });
  // Inference has names of its own for open sizes, while callers look for the file's.
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    Type& type = info.outputs[i].type;
    const Type declared = graph.declared_type(i);
    if (!type.has_rank() || !declared.has_rank() || declared.dims().size() != type.dims().size()) continue;
    std::vector<Dim> dims(type.dims().begin(), type.dims().end());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (!dims[axis].is_fixed() && !declared.dims()[axis].name.empty()) dims[axis] = declared.dims()[axis];
    }
    type = Type::tensor(type.element(), std::move(dims));
  }
  return info;
}

std::string Model::text() const {
  return os::sheltered([&] { return ir::print(ir()); });
}

std::string Model::svg() const {
  return formats::render_svg(os::sheltered([&] { return printable(formats::dot_text(ir())); }));
}

std::string Model::bytes() const {
  return os::sheltered([&] { return formats::serialize_model(ir()); });
}

std::ostream& operator<<(std::ostream& out, const Model& model) { return out << model.text(); }

void Model::save(const std::string& path, const SaveOptions& options) const {
  formats::WriteOptions write{.opset = options.opset};
  if (options.external_data) write.external_data_above = 0;
  os::run_sheltered([&] {
    if (!options.optimize) return formats::write_model(ir(), path, write);
    ir::Model simplified = ir::clone(ir());
    passes::simplify(simplified, engine::evaluate);
    formats::write_model(simplified, path, write);
  });
}

Values Model::call(const std::vector<Value>& arguments) const {
  if (frontend::Tracer* tracer = frontend::current_tracer()) {
    return record_call(*tracer, *this, frontend::arrange(inputs(), arguments));
  }
  std::unique_lock lock(state_->mutex);
  if (const auto& options = frontend::eager_options(); state_->options != options) {
    state_->executable = std::make_shared<const Executable>(*this, *options);
    state_->options = options;
  }
  const std::shared_ptr<const Executable> executable = state_->executable;
  lock.unlock();
  return executable->call(arguments);
}

Values Model::call_named(const std::map<std::string, Value>& arguments) const {
  return call(frontend::arrange(inputs(), arguments));
}

/// Other copies keep the old graph, and code that was compiled for it is dropped.
ir::Model& Model::editable() {
  const auto take = [&] { return state_.use_count() == 1 ? std::move(state_->model) : ir::clone(ir()); };
  state_ = std::make_shared<State>(os::sheltered(take));
  return state_->model;
}

Model Model::cut(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) const {
  return os::sheltered([&] {
    ir::Model part =
        passes::cut(ir(), frontend::with_companions(ir(), inputs), frontend::with_companions(ir(), outputs));
    frontend::restore_companions(part);
    return Model(std::move(part));
  });
}

Model& Model::pin(const std::string& size_name, int64_t size) {
  const auto has_it = [&](const Type& type) { return std::ranges::count(type.dims(), Dim(size_name)) > 0; };
  // The words of a packed input have a last size of another name.
  Model pinned = *this;
  bool was_packed = false;
  for (const Port& port : inputs()) {
    if (!quant::has_companion(port.type) || !has_it(port.type) || size < 0) continue;
    std::vector<Dim> dims(port.type.dims().begin(), port.type.dims().end());
    std::ranges::replace(dims, Dim(size_name), Dim(size));
    pinned.pin_input(port.name, dims);
    was_packed = true;
  }
  if (!was_packed || std::ranges::any_of(pinned.inputs(), has_it, &Port::type))
    os::run_sheltered([&] { passes::pin_size(pinned.editable(), size_name, size); });
  return *this = pinned;
}

Model& Model::pin_input(const std::string& input, const std::vector<Dim>& dims) {
  const std::vector<Port> ports = inputs();
  const Port& port = ports[frontend::position_of(ports, input)];
  if (!port.type.is_tensor()) fail("the input '{}' is {}, which has no sizes", input, port.type.str());
  const Type type = Type::tensor(port.type.element(), dims);
  os::run_sheltered([&] {
    quant::is_quantized_tensor(type) ? frontend::pin_quantized_input(editable(), port, type)
                                     : passes::pin_input(editable(), input, type);
  });
  return *this;
}

Model& Model::rename(const std::string& from, const std::string& to) {
  frontend::rename_value(editable(), std::string(from), to);
  return *this;
}

Values Model::weights() const {
  std::vector<Value> values;
  std::vector<std::string> names;
  for (auto& [name, array] : passes::weights(ir())) {
    values.push_back(named(name, Value(std::move(array))));
    names.push_back(name);
  }
  return Values(std::move(values), std::move(names));
}

Value Model::weight(const std::string& name) const { return named(name, Value(passes::weight(ir(), name))); }

Model& Model::set_weight(const std::string& name, const Value& weight, Location where) {
  const Datum& datum = weight.datum(where);
  if (!datum.is_tensor()) frontend::fail_at(where, "a weight must be a tensor, but this is {}", datum.type().str());
  frontend::located(
      where, [&] { os::run_sheltered([&] { passes::replace_weight(editable(), name, datum.array().snapshot()); }); });
  return *this;
}

const std::string& Model::doc() const { return ir().doc; }

Model& Model::set_doc(std::string doc) {
  editable().doc = std::move(doc);
  return *this;
}

const std::map<std::string, std::string>& Model::metadata() const { return ir().metadata; }

Model& Model::set_metadata(const std::string& key, std::string value) {
  editable().metadata[key] = std::move(value);
  return *this;
}

}  // namespace clew
