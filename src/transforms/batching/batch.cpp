#include <algorithm>

#include "ir/own_derivatives.h"
#include "ir/retype.h"
#include "ir/rewrite.h"
#include "ir/splice.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "transforms/batching/batcher.h"
#include "transforms/definitions/definitions.h"
#include "transforms/steadiness.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::transforms {
namespace {

/// An If must have a result, which nothing reads.
void only_if(Term condition, const std::function<void()>& write) {
  const auto nothing = [](const ir::Builder& b) { return ir::Values{b.integer(DType::boolean, 0)}; };
  builder().branch(
      condition.value(),
      [&](const ir::Builder& b) {
        const Writing writing(b.graph());
        write();
        return nothing(b);
      },
      nothing);
}

Terms copy(const ir::Node& node, const std::function<Term(ir::Value*)>& operand) {
  ir::ValueMap replacements;
  for (ir::Value* x : ir::operands_of(node)) {
    if (const Term other = operand(x); other != Term(x)) replacements[x] = other.value();
  }
  ir::Node& copied = ir::copy_node(node, current_graph());
  for (ir::Value*& input : copied.inputs) input = ir::resolve(replacements, input);
  for (const ir::Region& region : copied.regions) ir::replace_uses(*region.graph, replacements);
  return terms_of(copied.outputs);
}

/// Always right, and as slow as a loop on the host.
Mappeds one_at_a_time(const ir::Graph& function, const Mappeds& arguments, Term count) {
  const auto body = [&](Term item, const Terms& /*state*/) {
    Terms own;
    for (const auto& [x, is_batched] : arguments) own.push_back(is_batched ? gather(x, item) : x);
    const Terms results = terms_of(ir::splice(function, current_graph(), values_of(own)));
    infer_from(0);
    return results;
  };
  return marked(repeat(count, {}, body), true);
}

}  // namespace

Mappeds marked(const Terms& terms, bool is_batched) {
  Mappeds all;
  for (const Term term : terms) all.push_back({term, is_batched});
  return all;
}

Mappeds Batcher::run(const ir::Graph& graph, const Mappeds& arguments, const Live& live) {
  own_graphs_.push_back(&graph);
  for (size_t i = 0; i < arguments.size(); ++i) mapped_[graph.inputs[i]] = arguments[i];
  for (const auto& node : graph.nodes) {
    for_node(*node, "cannot map", [&] {
      const Mappeds results = map_node(*node, live);
      for (size_t i = 0; i < node->outputs.size(); ++i) {
        if (!node->outputs[i]) continue;
        mapped_[node->outputs[i]] = results[i];
        typed_as(results[i].term,
                 results[i].is_batched ? batched_type(node->outputs[i]->type) : node->outputs[i]->type);
      }
    });
  }
  return mapped(graph.outputs);
}

Type Batcher::batched_type(Type item) const {
  if (!item.has_rank()) return item;
  const std::vector<Dim> items{fixed(count_) ? Dim(*fixed(count_)) : ops::sizes_in(*count_.value())->front().dim()};
  return Type::tensor(item.element(), joined(items, {item.dims().begin(), item.dims().end()}));
}

Mapped Batcher::mapped(ir::Value* value) {
  if (const auto found = mapped_.find(value); found != mapped_.end()) return found->second;
  if (!value || std::ranges::count(own_graphs_, value->owner) == 0 || !value->constant) return {value};
  return mapped_[value] = {home_.add_constant(value->constant, value->name)};
}

Mappeds Batcher::mapped(const ir::Values& values) {
  Mappeds all;
  for (ir::Value* value : values) all.push_back(mapped(value));
  return all;
}

Term Batcher::all(const Mapped& x) const {
  if (!x.term.type().is_tensor()) throw Ragged();
  return for_all_items(x, count_);
}

Mappeds Batcher::map_node(ir::Node& node, const Live& live) {
  const bool draws = draws_ == Draws::own && is_random(node);
  const bool must_mask =
      live.may_be_none && (!fallible_inputs(node).empty() || !node.regions.empty() || ops::has_effect(node));
  if (!draws && !must_mask && std::ranges::none_of(mapped(ir::operands_of(node)), &Mapped::is_batched))
    return marked(copy(node, [&](ir::Value* x) { return mapped(x).term; }), false);
  if (node.is("If")) return mapped(node.inputs[0]).is_batched ? both_branches(node, live) : one_branch(node, live);
  if (node.is("Loop")) return loop(Loop(node), live);
  if (ops::has_effect(node) && node.regions.empty()) return effect(node, live), Mappeds();

  Batch b{{node}, mapped(node.inputs), count_};
  if (is_measure(node) || node.is("EyeLike")) {
    const Term item = filled(node.is("EyeLike") ? b[0].dtype() : DType::float32, b.item_shape(0), 0);
    return marked(again(node, {item}), false);
  }
  if (node.domain == ir::stopped_domain) return {{stopped(b.term(0)), true}};
  if (workspace().model.function_called_by(node)) return marked(call(b, live), true);
  const bool is_masked = mask_operands(b, live);
  const BatchRule* rule = batch_rule_of(node);
  if (const Terms results = rule ? (*rule)(b) : Terms(); !results.empty()) return marked(results, true);
  if (Mappeds results = is_masked ? Mappeds() : by_definition(node, live); !results.empty()) return results;
  return marked(item_by_item(node, live), true);
}

/// Idle items read place 0 and divide by 1.
bool Batcher::mask_operands(Batch& b, const Live& live) const {
  bool has_masked = false;
  for (const size_t i : fallible_inputs(b.node)) {
    if (!live.mask || (!b.is_batched(i) && !live.may_be_none)) continue;
    const Term x = b.all(i), wide = x.dtype() == DType::int32 ? x : cast(x, DType::int64);
    b.in[i] = {cast(choose(live.mask, wide, is_pointwise(b.node) ? 1 : 0), x.dtype()), true};
    has_masked = true;
  }
  return has_masked;
}

Mappeds Batcher::by_definition(ir::Node& node, const Live& live) {
  ir::Graph& definition = *workspace().retired.emplace_back(std::make_unique<ir::Graph>());
  {
    const Writing writing(definition);
    definition.outputs = values_of(write_definition(node));
    simplify_control(0);
  }
  return run(definition, {}, live);
}

Terms Batcher::copy_for_item(const ir::Node& node, Term item) {
  return copy(node, [&](ir::Value* x) { return mapped(x).is_batched ? gather(mapped(x).term, item) : mapped(x).term; });
}

/// For what has no rule. Idle items might make it fail.
Terms Batcher::item_by_item(const ir::Node& node, const Live& live) {
  if (live.mask || !std::ranges::all_of(node.outputs, [](Term y) { return !y || has_settled_shape(y); }))
    throw Ragged();
  const Terms stacks = repeat(count_, {}, [&](Term item, const Terms& /*state*/) {
    Terms results = copy_for_item(node, item);
    std::erase(results, Term());
    return results;
  });
  Terms results;
  auto next = stacks.begin();
  for (const ir::Value* output : node.outputs) results.push_back(output ? *next++ : Term());
  return results;
}

/// A print shows each live item in turn, and a check names the first that fails.
void Batcher::effect(const ir::Node& node, const Live& live) {
  Term shown = live.mask;
  if (ops::is_check(node)) {
    const Term fails = ~all(mapped(node.inputs[0]));
    shown = shown & any(fails, range(1, fails.rank()));
  }
  only_if(shown ? any(shown, {0}) : always(), [&] {
    repeat(count_, {}, [&](Term item, const Terms& /*state*/) {
      only_if(shown ? gather(shown, item) : always(), [&] { copy_for_item(node, item); });
      return Terms{always()};
    });
  });
}

/// A function with its own rule stays one, so that the batch has that rule too.
Terms Batcher::call(const Batch& b, const Live& live) {
  const ir::Function& function = *workspace().model.function_called_by(b.node);
  auto& source = *workspace().retired.emplace_back(ir::clone(*function.body));
  const bool is_rule = b.node.domain == ir::rule_domain;
  const size_t arguments = ir::count_arguments(is_rule ? b.node : ir::call_of_rule(source));
  Mappeds given = b.in;
  for (size_t i = 0; i < given.size(); ++i) {
    source.inputs[i]->type = without_size_names(b[i].type());
    if (i < arguments || (is_rule && b[i].value()->producer)) given[i] = {b.all(i), true};
  }
  if (live.mask) given.push_back({live.mask, true});

  auto made = std::make_unique<ir::Graph>();
  ir::Graph& body = *made;
  {
    Workspace inside{workspace().model, body, workspace().evaluate};
    const Writing outermost(inside);
    {
      const Writing writing(source);
      infer_from(0);
      simplify_control(0);
    }
    Mappeds inputs;
    for (const Mapped& x : given) inputs.push_back({body.add_input(without_size_names(x.term.type())), x.is_batched});
    Batcher inner(size(inputs[0].term, 0), draws_);
    const Live own{live.mask ? inputs.back().term : Term(), live.may_be_none};
    for (const Mapped& y : inner.run(source, part(inputs, 0, b.in.size()), own))
      body.outputs.push_back(inner.all(y).value());
  }
  return add_call(b.node, std::move(made), Batch{{b.node}, given, count_}.terms());
}

Terms Batcher::add_call(const ir::Node& like, std::unique_ptr<ir::Graph> body, const Terms& inputs) const {
  ir::weaken_types(*body, without_shapes);
  ir::Node node{.domain = like.domain, .op = like.op, .inputs = values_of(inputs)};
  for (int number = 2; workspace().model.function_called_by(node); ++number)
    node.op = fmt::format("{}_{}", like.op, number);
  workspace().model.functions.push_back({node.domain, node.op, std::move(body)});
  for (const ir::Value* output : like.outputs)
    node.outputs.push_back(current_graph().add_value(batched_type(output->type)));
  return terms_of(builder().add(std::move(node)).outputs);
}

Mappeds batch(ir::Graph& function, const Mappeds& arguments, Term count, Draws draws) {
  for (const Term y : function.outputs) {
    if (!y.type().is_tensor()) fail("the items cannot each give their own {}", y.type().str());
  }
  {
    const Writing writing(function);
    simplify_control(0);
  }
  const size_t first = current_graph().nodes.size();
  try {
    return Batcher(count, draws).run(function, arguments, {});
  } catch (const Ragged&) {
    for (const auto& node : ir::take_nodes(current_graph(), first)) retire_regions(*node);
  }
  if (draws == Draws::shared && std::ranges::any_of(function.nodes, [](const auto& node) { return is_random(*node); }))
    fail("this function draws random numbers, so its Jacobian must be taken with Mode::reverse");
  return one_at_a_time(function, arguments, count);
}

}  // namespace clew::transforms
