// Types for the values of a graph: control flow and calls here, other operators through their schemas.
#include "ops/infer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/libonnx/inference.h"
#include "ops/registry.h"
#include "ops/shape_rules.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "ops/transformations.h"
#include "quant/operators.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ops {
namespace {

using Types = std::vector<Type>;

/// An error that names its node already, and passes through the nodes around it.
struct NodeError : Error {
  using Error::Error;
};

Types types_of(const std::vector<ir::Value*>& values) {
  Types types;
  types.reserve(values.size());
  for (const ir::Value* value : values) types.push_back(value ? value->type : Type());
  return types;
}

[[noreturn]] void fail_at(const ir::Node& node, std::string_view rule) {
  constexpr size_t most_listed = 12;
  std::vector<std::string> received;
  received.reserve(node.inputs.size());
  for (const ir::Value* input : node.inputs) received.push_back(input ? input->type.str() : "nothing");
  if (received.size() > most_listed) {
    received.resize(most_listed);
    received.emplace_back("...");
  }
  if (received.empty()) received.emplace_back("no inputs");
  throw NodeError(fmt::format("{}: {}; received {}", node.describe(), rule, fmt::join(received, ", ")));
}

void check_single(const ir::Value* value, DType dtype, std::string_view role) {
  if (!value || !value->type) return;
  const auto is_not_one = [](const Dim& dim) { return dim.is_fixed() && dim.size != 1; };
  if (value->type.dtype() != dtype || std::ranges::any_of(value->type.dims(), is_not_one)) {
    fail("{} must be one {}, but is {}", role, name_of(dtype), value->type.str());
  }
}

/// What the schema alone says of an output's element type.
Type type_by_schema(const ir::Node& node, const Schema& schema, const Parameter& output) {
  if (output.allowed.size() == 1) return output.allowed[0];
  Type type;
  bool is_bound = false;
  for (size_t i = 0; i < node.inputs.size() && output.is_homogeneous; ++i) {
    if (!node.inputs[i] || parameter_at(schema.inputs, i)->type_variable != output.type_variable) continue;
    is_bound = true;
    if (!type || output.is_quantized_as(node.inputs[i]->type)) type = without_shapes(node.inputs[i]->type);
  }
  // ONNX Runtime's operators have their first type where the input that would choose another is left out.
  return is_bound || !schema.is_borrowed ? type : output.allowed[0];
}

/// Some of libonnx's rules compute with an open size as if it were 0.
Type without_doubtful_zeros(Type result, const ir::Node& node) {
  if (!is_real(result.dtype()) || std::ranges::count(result.dims(), Dim(0)) == 0) return result;
  bool has_open_size = false;
  for (const ir::Value* input : node.inputs) {
    for (const Dim& dim : input ? input->type.dims() : std::span<const Dim>()) {
      if (dim.size == 0) return result;
      has_open_size |= !dim.is_fixed();
    }
  }
  std::vector<Dim> dims(result.dims().begin(), result.dims().end());
  if (has_open_size) std::ranges::replace(dims, Dim(0), Dim());
  return Type::tensor(result.element(), std::move(dims));
}

bool is_empty_sequence(const ir::Value* value) {
  return value && value->producer && value->producer->is("SequenceEmpty");
}

/// An empty sequence has items of any shape, so those that a body inserts are as good a start as any.
Type filled_by(const ir::Graph& body, const ir::Value& sequence, Type otherwise) {
  std::unordered_set<const ir::Value*> same{&sequence};
  Type filled;
  ir::for_each_node(body, [&](const ir::Node& node) {
    if (filled || !same.contains(node.input(0))) return;
    if (node.is("Identity")) same.insert(node.outputs[0]);
    if (node.is("SequenceInsert") && node.inputs[1]->type.has_rank()) filled = Type::sequence(node.inputs[1]->type);
  });
  return filled ? filled : otherwise;
}

/// ONNX Runtime lets an empty input of a Concat have any sizes. ONNX does not, so such a constant goes.
void drop_empty_misfits(ir::Node& concat) {
  const auto is_empty = [](const ir::Value* input) { return input->constant && input->constant.size() == 0; };
  const auto full = std::ranges::find_if_not(concat.inputs, is_empty);
  if (full == concat.inputs.end()) return;
  const auto dims = (*full)->type.dims();
  const auto axis = concat.get<int64_t>("axis");
  std::erase_if(concat.inputs, [&](const ir::Value* input) {
    if (!is_empty(input) || input->type.dims().size() != dims.size()) return false;
    bool adds_nothing = false, may_clash = false, clashes = false;
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      const Dim& own = input->type.dims()[i];
      const bool is_axis = i == axis || i == axis + std::ssize(dims);
      adds_nothing |= is_axis && own.size == 0;
      may_clash |= !is_axis && own != dims[i];
      clashes |= !is_axis && own != dims[i] && dims[i].is_fixed();
    }
    return clashes || (may_clash && adds_nothing);
  });
}

class Inference {
 public:
  /// With `regions_are_typed`, a region is looked into only if the types of its inputs change.
  Inference(const ir::Model* model, ShapeErrors shape_errors, bool regions_are_typed)
      : model_(model), shape_errors_(shape_errors), regions_are_typed_(regions_are_typed) {}

  void infer_nodes(const ir::Graph& graph, size_t first = 0) {
    for (size_t i = first; i < graph.nodes.size(); ++i) infer_node(*graph.nodes[i]);
  }

  void infer_node(ir::Node& node) {
    Types types;
    try {
      types = results(node);
    } catch (const NodeError&) {
      throw;
    } catch (const Error& error) {
      fail_at(node, error.what());
    }
    for (size_t i = 0; i < std::min(types.size(), node.outputs.size()); ++i) {
      if (node.outputs[i]) assign(*node.outputs[i], types[i]);
    }
  }

 private:
  Types results(ir::Node& node) {
    if (const ir::Function* function = model_ ? model_->function_called_by(node) : nullptr)
      return call(node, *function);
    if (is_check(node) || is_print(node)) return {};
    if (quant::is_operator(node)) return {quant::result_type(node)};
    if (is_transformation(node)) return transformation(node);
    const Schema* schema = find_schema(node);
    // Inside a function, the types that do not fit show only at a call.
    if (schema && schema->is_borrowed && shape_errors_ == ShapeErrors::tolerate && !fits(node, *schema)) {
      node.version = std::exchange(schema, nullptr)->version;
    }
    if (!schema) return unknown(node);
    if (auto fault = signature_fault(node, *schema, false); !fault.empty()) throw Error(fault);
    if (auto fault = attribute_fault(node, *schema); !fault.empty()) throw Error(fault);
    if (auto fault = settle_choices(node, *schema); !fault.empty()) throw Error(fault);
    if (auto fault = precondition_fault(node, *schema); !fault.empty()) throw Error(fault);
    if (schema->is_borrowed && has_undeclared_attribute(node, *schema)) node.version = schema->version;
    if (node.is("Concat")) drop_empty_misfits(node);
    if (node.is("If")) return branches(node);
    if (node.is("Loop")) return loop(node);
    Types types = apply(node, *schema);
    if (node.is("SequenceInsert") && is_empty_sequence(node.inputs[0]) && node.inputs[1]->type.has_rank()) {
      types[0] = Type::sequence(node.inputs[1]->type);
    }
    return types;
  }

  Types transformation(const ir::Node& node) {
    ir::Graph& body = node.region("body");
    const Types inputs = types_of(node.inputs);
    infer_region(body, transformed_arguments(node.op, std::span(inputs).first(body.inputs.size())));
    return transformed_results(node);
  }

  Types unknown(const ir::Node& node) {
    for (const ir::Region& region : node.regions) {
      Types inputs = types_of(region.graph->inputs);
      const auto& declared = region.graph->declared_inputs;
      if (declared.size() == inputs.size()) std::ranges::transform(declared, inputs.begin(), &ir::Declaration::type);
      infer_region(*region.graph, inputs);
    }
    return {};
  }

  Types apply(const ir::Node& node, const Schema& schema) {
    Types types(node.outputs.size());
    const auto is_typed = [](const ir::Value* input) { return !input || input->type; };
    if (schema.original && std::ranges::all_of(node.inputs, is_typed)) types = ask_libonnx(node, schema);
    for (size_t i = 0; i < types.size(); ++i) {
      const Parameter* output = parameter_at(schema.outputs, i);
      types[i] = without_doubtful_zeros(types[i], node);
      if (!node.outputs[i] || types[i].has_rank()) continue;
      if (!types[i]) types[i] = type_by_schema(node, schema, *output);
      if (!types[i].is_tensor()) continue;
      if (auto dims = shape_by_rules(*output, schema, node)) types[i] = Type::tensor(types[i].element(), *dims);
    }
    return types;
  }

  Types ask_libonnx(const ir::Node& node, const Schema& schema) {
    const InferRegion on_region = [&](ir::Graph& region, std::span<const Type> inputs) {
      infer_region(region, inputs);
    };
    try {
      return infer_with_libonnx(node, schema, true, on_region);
    } catch (const NodeError&) {
      throw;
    } catch (const Error&) {
      if (shape_errors_ == ShapeErrors::report) throw;
    }
    return infer_with_libonnx(node, schema, false, on_region);
  }

  Types branches(const ir::Node& node) {
    check_single(node.input(0), DType::boolean, "the condition");
    ir::Graph& yes = node.region("then_branch");
    ir::Graph& no = node.region("else_branch");
    if (yes.outputs.size() != node.outputs.size() || no.outputs.size() != node.outputs.size()) {
      fail("each branch must give {} results, but they give {} and {}", node.outputs.size(), yes.outputs.size(),
           no.outputs.size());
    }
    infer_region(yes, {});
    infer_region(no, {});
    Types types;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Type a = yes.outputs[i]->type;
      const Type b = no.outputs[i]->type;
      if (!agree_but_for_shapes(a, b)) {
        fail("the branches must give the same types, but result {} is {} and {}", i, a.str(), b.str());
      }
      types.push_back(either(a, b));
    }
    return types;
  }

  Types loop(const ir::Node& node) {
    ir::Graph& body = node.region("body");
    const size_t carried = node.inputs.size() - std::min<size_t>(node.inputs.size(), 2);
    if (body.inputs.size() != carried + 2 || body.outputs.size() != node.outputs.size() + 1 ||
        node.outputs.size() < carried) {
      fail("with {} carried values and {} results, the body cannot have {} inputs and {} outputs", carried,
           node.outputs.size(), body.inputs.size(), body.outputs.size());
    }
    check_single(node.input(0), DType::int64, "the trip count");
    check_single(node.input(1), DType::boolean, "the condition");
    const Types inputs = settle_state(node, body);
    check_single(body.outputs[0], DType::boolean, "the body's condition");
    Types types(inputs.begin() + 2, inputs.end());
    for (size_t i = 0; i < carried; ++i) {
      // An optional that the body fills comes out filled.
      const Type next = body.outputs[i + 1]->type;
      if (next && next.kind() != types[i].kind()) types[i] = without_shapes(next);
    }
    const auto count = is_counted(node) ? sizes_in(*node.inputs[0]) : std::nullopt;
    for (size_t i = carried + 1; i < body.outputs.size(); ++i) {
      const Type step = body.outputs[i]->type;
      std::vector<Dim> dims{count ? count->front().dim() : Dim()};
      dims.insert(dims.end(), step.dims().begin(), step.dims().end());
      types.push_back(step.has_rank() ? Type::tensor(step.element(), dims) : step);
    }
    return types;
  }

  /// Widens the types of a body's inputs until they hold on every trip.
  Types settle_state(const ir::Node& node, ir::Graph& body) {
    Types inputs{Type::tensor(DType::int64, {}), Type::tensor(DType::boolean, {})};
    // Types only widen, so going on from an earlier visit is right, and keeps nested loops from taking exponential
    // time.
    const bool resume = !settled_.insert(&body).second || regions_are_typed_;
    for (size_t i = 2; i < node.inputs.size(); ++i) {
      const Type first = node.inputs[i]->type;
      const Type old = body.inputs[i]->type;
      inputs.push_back(resume && old && agree_but_for_shapes(first, old) ? either(first, old) : first);
    }
    if (std::ranges::any_of(node.inputs, is_empty_sequence)) {
      infer_region(body, inputs);
      for (size_t i = 2; i < inputs.size(); ++i) {
        if (is_empty_sequence(node.inputs[i])) inputs[i] = filled_by(body, *body.inputs[i], inputs[i]);
      }
    }
    for (Types before; before != inputs;) {
      before = inputs;
      infer_region(body, inputs);
      for (size_t i = 2; i < inputs.size(); ++i) {
        Type next = body.outputs[i - 1]->type;
        if (inputs[i].kind() == Type::Kind::optional && next.kind() != Type::Kind::optional)
          next = Type::optional(next);
        if (!agree_but_for_shapes(inputs[i], next)) {
          fail("carried value {} starts as {}, but the body gives {}", i - 2, inputs[i].str(), next.str());
        }
        inputs[i] = either(inputs[i], next);
      }
    }
    return inputs;
  }

  void infer_region(ir::Graph& region, std::span<const Type> inputs) {
    if (inputs.size() != region.inputs.size()) {
      fail("its body must have {} inputs, but has {}", inputs.size(), region.inputs.size());
    }
    if (regions_are_typed_ && std::ranges::equal(inputs, types_of(region.inputs))) return;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) region.inputs[i]->type = inputs[i];
    }
    const bool were_typed = std::exchange(regions_are_typed_, false);
    ++depth_;
    infer_nodes(region);
    --depth_;
    regions_are_typed_ = were_typed;
  }

  /// A body may be called with many types, so a copy of it is inferred for each.
  Types call(const ir::Node& node, const ir::Function& function) {
    const Types arguments = types_of(node.inputs);
    auto& known = calls_[&function];
    for (const auto& [inputs, outputs] : known) {
      if (inputs == arguments) return outputs;
    }
    ir::Graph copy;
    for (const Type& type : arguments) copy.add_input(type);
    copy.outputs = ir::splice(*function.body, copy, copy.inputs);
    Inference inner(model_, shape_errors_, false);
    inner.calls_ = std::move(calls_);
    inner.infer_nodes(copy);
    calls_ = std::move(inner.calls_);
    return calls_[&function].emplace_back(arguments, types_of(copy.outputs)).second;
  }

  void assign(ir::Value& value, Type inferred) const {
    // A body is visited many times, and a shape that an earlier visit found may no longer hold.
    if (inferred) value.type = inferred.has_rank() || depth_ > 0 ? inferred : refined(inferred, value.type);
  }

  const ir::Model* model_;
  ShapeErrors shape_errors_;
  bool regions_are_typed_;
  int depth_ = 0;
  std::unordered_set<const ir::Graph*> settled_;
  std::unordered_map<const ir::Function*, std::vector<std::pair<Types, Types>>> calls_;
};

}  // namespace

void infer(ir::Node& node) { Inference(nullptr, ShapeErrors::report, true).infer_node(node); }

void infer(ir::Graph& graph, size_t first_node, const ir::Model& model, ShapeErrors shape_errors) {
  Inference(&model, shape_errors, false).infer_nodes(graph, first_node);
}

void infer(ir::Model& model, ShapeErrors shape_errors) {
  const Types declared = types_of(model.graph->outputs);
  infer(*model.graph, 0, model, shape_errors);
  for (size_t i = 0; i < declared.size(); ++i) {
    Type& type = model.graph->outputs[i]->type;
    type = refined(type, declared[i]);
  }
}

}  // namespace clew::ops
