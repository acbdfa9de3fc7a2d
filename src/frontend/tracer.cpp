#include "frontend/tracer.h"

#include "frontend/location.h"
#include "ir/builder.h"
#include "ops/infer.h"
#include "ops/upgrade.h"
#include "os/locks.h"
#include "passes/dead_code.h"

namespace clew::frontend {
namespace {

/// Axes, shapes and scalars are part of what a function does; anything larger is a weight that it is given.
bool belongs_in_function(const Array& array) {
  return array.rank() == 0 || (array.rank() == 1 && is_integer(array.dtype()) && array.size() <= 16);
}

}  // namespace

void fail_out_of_scope(const Symbol& symbol, Location where) {
  const std::string type = symbol.type.str();
  if (!symbol.parts.empty())
    fail_at(where, "a quantized tensor ({}) cannot stand here: use its words() or unpack()", type);
  if (!symbol.scope) {
    fail_at(where, "the Input '{}' ({}) only describes a value: pass it to trace, and use the function's parameter",
            symbol.name, type);
  }
  const Tracer* tracer = current_tracer();
  if (tracer && symbol.scope->root && tracer->is_open(*symbol.scope->root)) {
    fail_at(where, "a value ({}) was made in {} and is used outside it: return it from that body instead", type,
            symbol.scope->description);
  }
  fail_at(where,
          "a traced value ({}) is used outside the trace that made it: return it from the traced function, or, to keep "
          "a constant for later, compute it inside eagerly(...)",
          type);
}

Tracer::Tracer() : frames_(1) { open_.push_back({std::make_shared<const Scope>(), model_.graph.get()}); }

Tracer::Body::Body(Tracer& tracer, Kind kind, std::string description) : tracer_(tracer), kind_(kind) {
  const size_t depth = tracer.open_.size();
  auto scope = std::make_shared<const Scope>(Scope{tracer.open_.front().scope, depth, std::move(description)});
  tracer.open_.push_back({std::move(scope), graph_.get()});
  if (kind == Kind::function) tracer.frames_.push_back({.depth = depth});
}

Tracer::Body::~Body() {
  if (kind_ == Kind::function) tracer_.frames_.pop_back();
  tracer_.open_.pop_back();
}

ir::Value* Tracer::use(const Value& value, size_t frame_number, Location where) {
  Frame& frame = frames_[frame_number];
  if (value.is_traced()) {
    const Symbol& symbol = *Access::symbol(value);
    if (!symbol.scope || !is_open(*symbol.scope)) fail_out_of_scope(symbol, where);
    if (symbol.scope->depth >= frame.depth) return symbol.value;
  } else {
    const Datum& datum = value.datum(where);
    if (!datum.is_tensor()) return composite(datum, where);
    if (frame_number == 0 || belongs_in_function(datum.array())) return constant(datum.array(), value.name(), frame);
  }
  ir::Value* outer = use(value, frame_number - 1, where);
  ir::Value*& input = frame.input_for[outer];
  if (!input) {
    input = open_[frame.depth].graph->add_input(outer->type);
    frame.captured.push_back(outer);
  }
  return input;
}

std::vector<ir::Value*> Tracer::use(std::span<const Value> values, Location where) {
  std::vector<ir::Value*> used;
  used.reserve(values.size());
  for (const Value& value : values) used.push_back(use(value, where));
  return used;
}

ir::Value* Tracer::constant(const Array& array, std::string_view name, Frame& frame) {
  // Holding the array keeps its identity from passing to another.
  auto& [held, value] = frame.constants[array.identity()];
  // Host code may rewrite or free borrowed memory before the trace ends.
  if (!value || (array.is_borrowed() && value->constant != array)) {
    held = array;
    value = open_[frame.depth].graph->add_constant(array.snapshot());
  }
  if (value->name.empty()) value->name = name;
  return value;
}

/// ONNX has no constant sequences or optionals, so operators build them.
ir::Value* Tracer::composite(const Datum& datum, Location where) {
  const Type type = datum.type();
  const bool is_sequence = type.kind() == Type::Kind::sequence;
  if (type.kind() == Type::Kind::map || (is_sequence && !type.element().is_tensor())) {
    fail_at(where, "a model cannot hold a constant {}: make it an input", type.str());
  }
  std::vector<ir::Value*> items;
  for (const Datum& item : datum.items()) items.push_back(use(Value(item), where));
  const bool is_empty = items.empty();
  const char* op = !is_sequence ? "Optional" : is_empty ? "SequenceEmpty" : "SequenceConstruct";
  ir::Node node{.op = op, .inputs = std::move(items), .outputs = {graph().add_value()}};
  if (is_empty && is_sequence) node.set("dtype", static_cast<int64_t>(type.element().dtype()));
  if (is_empty && !is_sequence) node.set("type", type.element());
  return add_node(std::move(node), where).outputs[0];
}

Value Tracer::wrap(ir::Value* value) const {
  return Access::make({.type = value->type, .scope = open_.back().scope, .value = value});
}

std::vector<Value> Tracer::wrap(std::span<ir::Value* const> values) const {
  std::vector<Value> wrapped;
  wrapped.reserve(values.size());
  for (ir::Value* value : values) wrapped.push_back(wrap(value));
  return wrapped;
}

Value Tracer::add_input(Type type, std::string name) { return wrap(graph().add_input(type, std::move(name))); }

void Tracer::infer_from(size_t first) {
  const os::Busy busy;
  ops::infer(graph(), first, model_, ops::ShapeErrors::tolerate);
}

ir::Node& Tracer::add_node(ir::Node node, Location where) {
  const os::Busy busy;
  node.location = location(where);
  has_old_versions_ |= node.version != 0;
  try {
    return ir::Builder(graph(), ops::infer).add(std::move(node));
  } catch (const Error& error) {
    fail_at(where, "{}", error.what());
  }
}

ir::Model Tracer::finish() {
  const os::Busy busy;
  passes::remove_dead_code(model_);
  if (has_old_versions_) ops::upgrade(model_);
  return std::move(model_);
}

}  // namespace clew::frontend
