#include "native/lower/lower.h"

#include <algorithm>
#include <boost/scope/scope_exit.hpp>
#include <map>

#include "ir/splice.h"
#include "native/kernel/narrow.h"
#include "native/lower/boundary.h"
#include "native/lower/open_sizes.h"
#include "native/lower/operators.h"
#include "native/lower/postponed.h"
#include "native/lower/quantized.h"
#include "native/lower/tensors.h"
#include "ops/expand.h"
#include "ops/infer.h"
#include "ops/traits.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::native {
namespace {

constexpr const char* kNoLowering = "the operator has no native lowering";

bool is_short_real(DType type) { return is_real(declared(type)) && bits_of(type) <= 16; }
bool is_native_tensor(Type type) { return type.is_tensor() && is_native(type.dtype()); }

/// Whether generated code could read this result of the host's, if it were the input of a call.
bool shows_in_a_call(Lazy x) {
  if (!x.is_opaque() || x.container) return false;
  const Type type = *x.host_type;
  return !type || is_native_tensor(type) || Form{type}.dtype() != DType::undefined;
}

Type type_of(Lazy x) {
  if (x.is_opaque()) return *x.host_type;
  std::vector<Dim> dims;
  for (const Expr size : x.shape()) dims.push_back(size.integer() ? Dim(size->value) : Dim());
  return Type::tensor(declared(x.type()), std::move(dims));
}

/// The type in which an operator's results are stored, if it works in float instead.
DType type_to_widen(const Call& c, Operator::Halves halves) {
  if (halves == Operator::as_they_are || !c.has(0)) return DType::undefined;
  if (halves == Operator::widened) return c[0].type();
  // What is added to a cache on its way to an output has to round anyway, and the cache can then stay in place.
  const ir::Value* result = c.node.output(0);
  const bool only_moves = c.node.get<std::string>("reduction", "none") == "none";
  const bool is_cache = is_short_real(c[0].type()) && !c[0].unrounded && result && only_moves;
  if (is_cache && std::ranges::count(result->owner->outputs, result) > 0) return DType::undefined;
  const auto found = std::ranges::find_if(c.inputs, [](Lazy x) { return x && x.unrounded; });
  return found == c.inputs.end() ? DType::undefined : found->type();
}

/// An `Error` that names its node already.
struct NodeError : Error {
  using Error::Error;
};

/// Refuses the whole model: no branch or fallback may take it for a fault of its own.
struct TooComplex : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class GraphLowering {
 public:
  GraphLowering(Program& program, Guessing guessing, bool can_wait, const Host& host)
      : program_(program), b_(program, guessing), guessing_(guessing), can_wait_(can_wait), host_(host) {}

  bool has_guessed_blindly() const { return b_.has_guessed_blindly(); }

  Lowered run(const ir::Graph& graph, std::span<const Datum> call) {
    const size_t states = host_.states.value_or(0);
    Lazies arguments;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      is_state_ = i + states >= graph.inputs.size();
      most_sizes_ = host_.most_sizes.empty() ? Sizes() : host_.most_sizes[i];
      arguments.push_back(take_input(*graph.inputs[i], i < call.size() ? call[i] : Datum()));
      if (!arguments.back()) return {.needs_call = true};
    }
    const Results results = lower_graph(graph, arguments);
    if (results.refusal) return {.fallbacks = std::move(fallbacks_), .needs_call = true};
    Lowered lowered{std::move(fallbacks_), forms_of(arguments), forms_of(results)};

    const Lazies parts = to_parts(results);
    program_.outputs.resize(parts.size());
    // A stream's state comes first, as it can only stay in place if it is not a copy of another output.
    for (size_t i = states, end = parts.size(); i-- > 0;) {
      const Lazy current = arguments[arguments.size() - states + i], next = results[results.size() - states + i];
      end -= to_parts({next}).size();
      StreamState& state = *program_.states.emplace(program_.states.begin());
      if (is_input(current) && next.type() == current.type() && next.rank() == current.rank() && !next.is_opaque())
        state = {&current.stage(), give_output(next, end)};
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!program_.outputs[i]) give_output(parts[i], i);
    }
    b_.givens().check_guesses();
    return lowered;
  }

 private:
  bool is_input(Lazy x) const {
    const Buffer* buffer = program_.buffer_of(x.stage());
    return buffer && buffer->as<place::Input>();
  }

  Stage* give_output(Lazy x, size_t index) {
    const place::Output output{static_cast<int64_t>(index)};
    Buffer* table = x.is_table && x.stage().scope == b_.scope() ? program_.buffer_of(x.stage()) : nullptr;
    // A table is built in the output itself, unless it may yet be moved into a stream's state.
    if (table && table->as<place::Temporary>() && !host_.states) {
      table->place = output;
    } else if (!x.is_opaque()) {
      x = b_.deliver(x, program_.add_buffer(x.type(), output));
    }
    return program_.outputs[index] = &x.stage();
  }

  /// Empty if it takes a call to say enough about the input.
  Lazy take_input(const ir::Value& input, const Datum& given) {
    if (!given && input.default_value) {
      program_.inputs.emplace_back();
      return constant(input.default_value);
    }
    const bool is_declared = input.type && (input.type.has_rank() || !is_native_tensor(input.type));
    if (!is_declared && !given) return {};
    const Type type = is_declared ? input.type : given.type();
    if (is_native_tensor(type)) return take_tensor(type, is_declared, given);
    if (Form{type}.dtype() != DType::undefined) return take_container(type, given);
    const Lazy x = b_.opaque(type);
    program_.inputs.push_back(&x.stage());
    return x;
  }

  /// The rank of the items is built in, and nothing else.
  Lazy take_container(Type type, const Datum& given) {
    Form form = given ? form_of(given) : Form{without_shapes(type)};
    const Type item = type.element().is_tensor() ? type.element() : type.element().element();
    if (form.rank == Form::kNoItems && item.has_rank()) form.rank = static_cast<int>(item.dims().size());
    if (form.rank == Form::kNoItems && !given) return {};
    std::vector<Datum> samples;
    if (given) take_apart({&given, 1}, {form}, samples);
    samples.resize(Form::parts);
    Lazies parts;
    const auto take = [&](DType dtype, std::vector<Dim> dims) {
      parts.push_back(take_tensor(Type::tensor(dtype, std::move(dims)), true, samples[parts.size()]));
    };
    take(form.dtype(), {Dim()});
    take(DType::int64, {Dim()});
    take(DType::int64, {Dim(), int{Form::columns}});
    take(DType::boolean, {});
    return std::ranges::count(parts, Lazy()) > 0 ? Lazy() : b_.make_container({form, parts});
  }

  Lazy take_tensor(Type type, bool is_declared, const Datum& given) {
    if (type.dims().size() > max_rank) fail("an input has {} axes, but the limit is {}", type.dims().size(), max_rank);
    Buffer& buffer = program_.add_buffer(type.dtype(), place::Input{std::ssize(program_.inputs)});
    Stage*& stage = program_.inputs.emplace_back();
    Exprs sizes = sizes_of_input(type, is_declared, most_sizes_);
    b_.givens().add_input(buffer, sizes, given ? given.array() : Array());
    if (is_packed(type.dtype())) return contents(*(stage = &provided(buffer, sizes)));
    const Lazy x = b_.stored_in(buffer, sizes);
    stage = &x.stage();
    build_in_small_sizes(b_, type, guessing_, sizes);
    for (size_t i = 0; i < sizes.size(); ++i) {
      // A stream mostly takes one token, frame or channel at a time, so a size of 1 gets code of its own.
      if (!is_state_ && !sizes[i].integer() && host_.states && guessing_.compiles_again) {
        const auto is_one = b_.known(equal(sizes[i], 1), "which sizes are 1");
        if (!is_one) return {};
        if (*is_one != 0) sizes[i] = 1;
      } else if (!is_state_ && !sizes[i].integer() && guessing_.has_single_steps) {
        if (b_.assume(equal(sizes[i], 1), "a single step")) sizes[i] = 1;
      }
      // Sizes of one name are equal in nearly every call, but nothing makes a caller keep to that.
      const std::string name(type.dims()[i].name);
      if (name.empty()) continue;
      const Expr first = named_sizes_.emplace(name, sizes[i]).first->second;
      if (sizes[i].integer() && !first.integer()) continue;
      if (b_.assume(equal(first, sizes[i]), fmt::format("the sizes named '{}' are equal", name))) sizes[i] = first;
    }
    return sizes == x.shape() ? x : b_.stored_in(buffer, sizes);
  }

  Stage& provided(Buffer& buffer, const Exprs& shape) {
    Stage& stage = program_.add_stage({.type = buffer.type, .shape = shape});
    program_.storage[&stage] = {&buffer, dense_strides(shape)};
    return stage;
  }

  /// The elements of a tensor that the host provides.
  Lazy contents(Lazy x) {
    if (!is_packed(x.type())) return x;
    Buffer& bytes = *program_.buffer_of(x.stage());
    bytes.type = DType::uint8;
    return unpack(b_, bytes, x.type(), x.shape());
  }

  Lazy constant(const Array& array) {
    program_.weight_bytes += array.bytes();
    return is_native(array.dtype()) ? native_constant(b_, array) : b_.opaque(array.type(), array);
  }

  Lazy find(const ir::Value* value) {
    if (!value) return {};
    // Such a constant is a view, which belongs to the block that it is made in.
    if (value->constant && is_packed(value->constant.dtype())) return constant(value->constant);
    Lazy& found = values_[value];
    if (!found && value->constant) found = constant(value->constant);
    ensure(static_cast<bool>(found), "a value is used before it is defined");
    return found;
  }

  Results lower_graph(const ir::Graph& graph, const Lazies& arguments) {
    if (arguments.size() != graph.inputs.size()) {
      fail("the body takes {} values, but is given {}", graph.inputs.size(), arguments.size());
    }
    const boost::scope::scope_exit leave([&] { --nesting_; });
    if (nesting_++ > kMaxNesting)
      throw TooComplex(fmt::format("its control flow nests more than {} deep", kMaxNesting));
    if (++lowerings_[&graph] > kMaxLowerings) throw TooComplex("too many loops nest whose state changes in size");
    for (size_t i = 0; i < arguments.size(); ++i) values_[graph.inputs[i]] = arguments[i];
    Postponed postponed;
    for (const auto& node : graph.nodes) {
      if (postpones(*node, postponed, graph)) continue;
      if (const auto refusal = lower_node(*node)) return *refusal;
    }
    hand_over(postponed, graph);
    Lazies results;
    for (const ir::Value* output : graph.outputs) results.push_back(find(output));
    return results;
  }

  /// If not, the node's operands are ready.
  bool postpones(const ir::Node& node, Postponed& postponed, const ir::Graph& graph) {
    if (fallbacks_.empty()) return false;
    if (ops::has_effect(node)) hand_over(std::exchange(postponed, {}), graph);
    const std::vector<ir::Value*> operands = operands_of(node);
    const auto is_made = [&](const ir::Value* x) { return postponed.makes(x); };
    const auto is_unknown = [&](const ir::Value* x) {
      return !x->constant && shows_in_a_call(find(x)) && !(is_made(x) && Postponed::ends_the_wait(type_of(find(x))));
    };
    if (std::ranges::none_of(operands, is_unknown) || !Postponed::may_wait(node)) {
      if (std::ranges::any_of(operands, is_made)) hand_over(std::exchange(postponed, {}), graph);
      return false;
    }
    postponed.add(node);
    // Until they are handed over, its results are only types.
    const std::vector<ir::Value*> outputs = present(node.outputs);
    const std::vector<Type> types = result_types(model_of(node, arguments_for(operands)), outputs);
    for (size_t i = 0; i < outputs.size(); ++i) values_[outputs[i]] = b_.opaque(types[i]);
    return true;
  }

  /// A node that is refused falls back, unless a call may help or it is part of a function body.
  std::optional<Refusal> lower_node(const ir::Node& node) {
    // The nodes of a function body count as the node that they define.
    const bool is_own = expansions_ == 0;
    if (is_own) program_.origins.push_back({node.op, node.describe(), node.location});
    const int outer = is_own ? b_.set_origin(static_cast<int>(program_.origins.size()) - 1) : 0;
    const boost::scope::scope_exit restore([&] {
      if (is_own) b_.set_origin(outer);
    });
    try {
      Results results = lower_natively(node);
      if (const auto refusal = results.refusal) {
        if (!is_own || (refusal->lacks_a_value && can_wait_)) return refusal;
        results = fall_back(node, refusal->reason);
      }
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        if (!node.outputs[i]) continue;
        if (i >= results.size()) fail("there is no output {}", i);
        if (results[i].rank() > max_rank)
          fail("a result has {} axes, but the limit is {}", results[i].rank(), max_rank);
        values_[node.outputs[i]] =
            with_plain_sizes(results[i], is_own && nesting_ == 1 ? node.outputs[i]->type : Type());
      }
      return {};
    } catch (const Error& error) {
      if (!is_own || dynamic_cast<const NodeError*>(&error)) throw;
      throw NodeError(fmt::format("{}: {}", node.describe(), error.what()));
    }
  }

  /// Builds in the sizes that a type fixes, and names those that have grown long. Types inside a body often hold for
  /// its first trip only, and are not given.
  Lazy with_plain_sizes(Lazy x, Type type) {
    if (x.is_opaque()) return x;
    const bool has_dims = type.has_rank() && type.dims().size() == x.rank();
    Exprs shape = x.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Expr& size = shape[axis];
      const int64_t fixed = has_dims && !size.integer() ? type.dims()[axis].size : -1;
      const bool is_fixed = fixed >= 0 && b_.assume(equal(size, fixed), "a result has its declared size");
      size = is_fixed ? Expr(fixed) : b_.shortened(size);
    }
    if (shape == x.shape()) return x;
    return x.unrounded ? convert(b_, b_.map(shape, Lazy(*x.unrounded)), x.type()) : b_.map(shape, x);
  }

  Results lower_natively(const ir::Node& node) {
    if (ops::is_print(node)) return host_.prints ? print(node) : Lazies();
    Call call{
        b_, node, {}, [&](const ir::Graph& graph, const Lazies& arguments) { return lower_graph(graph, arguments); }};
    const Operator* row = find_operator(node);
    if (row && node.version != 0) return Refusal{"it has an attribute, an input or a type that Clew does not know"};
    const bool takes_containers = node.is("Identity") || (row && row->takes_containers);
    for (const ir::Value* input : node.inputs) {
      const Lazy x = call.inputs.emplace_back(find(input));
      // A node that could have waited for such an input has done so.
      if (x && shows_in_a_call(x)) return Refusal{kNoLowering};
      if (x && x.is_opaque() && !(x.container && takes_containers))
        return Refusal{"an input " + why_opaque(type_of(x))};
    }
    if (!row) return lower_definition(node, call.inputs);

    const DType narrow = type_to_widen(call, row->halves);
    for (Lazy& x : call.inputs) {
      if (x && is_short_real(x.type()) && (row->halves == Operator::widened || x.type() == narrow))
        x = convert(b_, x, DType::float32);
    }
    Results results = row->lower(call);
    for (Lazy& x : results) {
      if (is_short_real(narrow) && x.type() == DType::float32) x = convert(b_, x, narrow);
    }
    return results;
  }

  Results lower_definition(const ir::Node& node, Lazies inputs) {
    std::erase(inputs, Lazy());
    std::unique_ptr<ir::Graph> body;
    if (node.regions.empty()) {
      std::vector<Type> types(inputs.size());
      std::ranges::transform(inputs, types.begin(), type_of);
      ir::Model single = ir::isolate(node, types);
      ops::infer(single);
      body = ops::expand(*single.graph->nodes.back());
    }
    if (!body) return Refusal{kNoLowering};
    ++expansions_;
    const boost::scope::scope_exit leave([&] { --expansions_; });
    const Results results = lower_graph(*definitions_.emplace_back(std::move(body)), inputs);
    return results.refusal ? results : Results(spread_over_outputs(node, results));
  }

  static Lazies spread_over_outputs(const ir::Node& node, const Lazies& given) {
    Lazies results;
    size_t next = 0;
    for (const ir::Value* output : node.outputs) results.push_back(output ? given.at(next++) : Lazy());
    return results;
  }

  Lazy held_tensor(Type type) {
    Exprs shape;
    for (const Dim& dim : type.dims()) shape.push_back(new_size(0, dim.is_fixed() ? dim.size : 128));
    return provided(program_.add_buffer(type.dtype(), place::Held{program_.handles++, type}), shape);
  }

  void require_sizes(Lazy x, Type type) {
    for (size_t axis = 0; type.has_rank() && axis < x.rank(); ++axis) {
      const Dim& dim = type.dims()[axis];
      if (dim.is_fixed())
        b_.require(equal(x.dim(axis), dim.size), "a result has a size of {}, where its schema gives {}",
                   {x.dim(axis), dim.size});
    }
  }

  /// What a model that the host runs is made for, and what a call then passes to it.
  struct Arguments {
    std::vector<Type> types;
    std::vector<Array> constants;
    Lazies passed;
  };

  Arguments arguments_for(const std::vector<ir::Value*>& operands) {
    Arguments all;
    for (const ir::Value* operand : operands) {
      const Lazy x = find(operand);
      all.types.push_back(type_of(x));
      const Array fixed = operand->constant ? operand->constant : x.literal();
      if (!all.constants.emplace_back(fixed ? packed(fixed) : fixed)) all.passed.push_back(x);
    }
    return all;
  }

  static ir::Model model_of(const ir::Node& node, const Arguments& arguments) {
    ir::Model model = ir::isolate(node, arguments.types, arguments.constants);
    ops::infer(model);
    return model;
  }

  /// The results have these types. The host holds those whose rank is not known.
  Lazies call_host(Fallback work, const Lazies& passed, const std::vector<Type>& types) {
    External call{static_cast<int>(fallbacks_.size())};
    for (Lazy x : to_parts(passed)) {
      // The layout of a stream's state is not settled yet.
      const auto stored = program_.storage.find(&x.stage());
      const bool is_dense = stored != program_.storage.end() && stored->second.strides == dense_strides(x.shape());
      if (!is_dense || (host_.states && is_input(x))) x = b_.deliver(x, program_.add_buffer(x.type()));
      call.operands.push_back(&x.stage());
    }
    fallbacks_.emplace_back(std::move(work)).operands = forms_of(passed);
    Lazies results;
    for (const Type& type : types) {
      results.push_back(is_native_tensor(type) && type.has_rank() ? held_tensor(type) : b_.opaque(type));
      call.results.push_back(&results.back().stage());
    }
    b_.emit(std::move(call));
    for (Lazy& x : results) x = contents(x);
    return results;
  }

  /// A model's outputs, which stand for `values`, have their inferred types or else those that were declared.
  static std::vector<Type> result_types(const ir::Model& model, const std::vector<ir::Value*>& values) {
    std::vector<Type> types;
    for (const ir::Value* output : model.graph->outputs) {
      const Type own = output->type, given = values[types.size()]->type;
      types.push_back(own && (own.has_rank() || !given.has_rank()) ? own : given);
    }
    return types;
  }

  Lazies fall_back(const ir::Node& node, std::string reason) {
    const Arguments arguments = arguments_for(operands_of(node));
    ir::Model model = model_of(node, arguments);
    const std::vector<ir::Value*> outputs = present(node.outputs);
    const bool is_known = ops::find_schema(node) != nullptr;
    const auto is_vague = [&](Type type) { return !type || (!is_known && is_native_tensor(type) && !type.has_rank()); };
    if (host_.ask_for_types && std::ranges::any_of(result_types(model, outputs), is_vague)) host_.ask_for_types(model);

    std::vector<Type> inferred(outputs.size());
    std::ranges::transform(model.graph->outputs, inferred.begin(), &ir::Value::type);
    const std::vector<Type> types = result_types(model, outputs);
    const Lazies results = call_host({node.describe(), std::move(reason), std::move(model)}, arguments.passed, types);
    if (nesting_ == 1) fallbacks_.back().outer_node = &node;
    // Sizes that the operator's own rule gives are facts. Those that a model only declares are often stale.
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].is_opaque() && node.version == 0) require_sizes(results[i], inferred[i]);
    }
    return spread_over_outputs(node, results);
  }

  Lazies print(const ir::Node& node) {
    const Arguments arguments = arguments_for(node.inputs);
    return call_host({"Print", node.location, model_of(node, arguments), {}, false, true}, arguments.passed, {});
  }

  void hand_over(const Postponed& postponed, const ir::Graph& graph) {
    const std::vector<const ir::Node*>& nodes = postponed.nodes();
    if (nodes.empty()) return;
    const std::vector<ir::Value*> operands = postponed.operands(), outputs = postponed.results(graph);
    const Arguments arguments = arguments_for(operands);
    ir::Model model = ir::isolate(nodes, operands, outputs, arguments.types, arguments.constants);
    ops::infer(model);
    std::vector<Type> types = result_types(model, outputs);
    // What a body gives must have a rank.
    for (Type& type : types) type = nesting_ > 1 || Postponed::ends_the_wait(type) ? type : without_shapes(type);
    const std::string name =
        nodes[0]->describe() + (nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "");
    const Lazies results =
        call_host({name, "compiled when a call has shown the results of ONNX Runtime", std::move(model), {}, true},
                  arguments.passed, types);
    for (size_t i = 0; i < outputs.size(); ++i) values_[outputs[i]] = results[i];
  }

  Program& program_;
  Builder b_;
  Guessing guessing_;
  bool can_wait_;
  const Host& host_;
  std::unordered_map<const ir::Value*, Lazy> values_;
  std::map<std::string, Expr> named_sizes_;
  std::vector<std::unique_ptr<ir::Graph>> definitions_;
  /// Of the input that is being taken.
  bool is_state_ = false;
  Sizes most_sizes_;
  int expansions_ = 0, nesting_ = 0;
  std::unordered_map<const ir::Graph*, int> lowerings_;
  std::vector<Fallback> fallbacks_;
};

}  // namespace

Lowered lower(const ir::Graph& graph, std::span<const Datum> call, Guessing guessing, const Host& host,
              Program& program) {
  const bool can_wait = guessing.beyond_the_call && std::ranges::none_of(call, [](const Datum& x) { return bool(x); });
  guessing.folds_inputs = host.states.has_value();
  const Program blank = program;
  try {
    GraphLowering first(program, guessing, can_wait, host);
    try {
      return first.run(graph, call);
    } catch (const Error&) {
      if (!first.has_guessed_blindly()) throw;
    }
    // The model is wrong for the inputs that were thought likely, but there may be others for which it is right.
    guessing.beyond_the_call = false;
    program = blank;
    return GraphLowering(program, guessing, can_wait, host).run(graph, call);
  } catch (const TooComplex& reason) {
    fail("the model cannot be compiled: {}", reason.what());
  }
}

}  // namespace clew::native
