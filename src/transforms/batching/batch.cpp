// Where items disagree about a condition, all of them go on, and a mask says which ones count. The rest are idle.
#include "transforms/batching/batch.h"

#include <algorithm>

#include "ir/own_derivatives.h"
#include "ir/retype.h"
#include "ir/rewrite.h"
#include "ir/splice.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "transforms/control.h"
#include "transforms/definitions/definitions.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::transforms {
namespace {

using Flags = std::vector<bool>;

Term yes() { return number(DType::boolean, 1); }

Term choose(Term mask, Term taken, const Operand& otherwise) {
  return where(with_trailing(mask, taken.rank()), taken, otherwise);
}

std::vector<ir::Region> one_region(const char* name, std::unique_ptr<ir::Graph> graph) {
  std::vector<ir::Region> regions;
  regions.push_back({name, std::move(graph)});
  return regions;
}

Terms branch(Term condition, const std::function<Terms()>& then, const std::function<Terms()>& otherwise) {
  const auto arm = [](const std::function<Terms()>& write) {
    return [&write](const ir::Builder& b) {
      const Writing writing(b.graph());
      return values_of(write());
    };
  };
  return terms_of(builder().branch(condition.value(), arm(then), arm(otherwise)));
}

/// Which items count.
struct Live {
  /// None if all do.
  Term mask;
  /// A loop runs only while one does. A branch may run for none.
  bool may_be_none = false;
};

class Batcher {
 public:
  Batcher(Term count, Draws draws) : home_(current_graph()), count_(count), draws_(draws) {}

  Mappeds run(const ir::Graph& graph, const Mappeds& arguments, const Live& live) {
    own_graphs_.push_back(&graph);
    for (size_t i = 0; i < arguments.size(); ++i) mapped_[graph.inputs[i]] = arguments[i];
    for (const auto& node : graph.nodes) {
      for_node(*node, "cannot map", [&] {
        const Mappeds results = map_node(*node, live);
        for (size_t i = 0; i < node->outputs.size(); ++i) {
          if (node->outputs[i]) mapped_[node->outputs[i]] = typed(results[i], node->outputs[i]->type);
        }
      });
    }
    return mapped(graph.outputs);
  }

 private:
  Type batched_type(Type item) const {
    if (!item.has_rank()) return item;
    const std::vector<Dim> items{fixed(count_) ? Dim(*fixed(count_)) : ops::sizes_in(*count_.value())->front().dim()};
    return Type::tensor(item.element(), joined(items, {item.dims().begin(), item.dims().end()}));
  }
  Mapped typed(const Mapped& x, Type item) const {
    return {typed_as(x.term, x.is_batched ? batched_type(item) : item), x.is_batched};
  }

  Mapped mapped(ir::Value* value) {
    if (const auto found = mapped_.find(value); found != mapped_.end()) return found->second;
    if (!value || std::ranges::count(own_graphs_, value->owner) == 0 || !value->constant) return {value};
    return mapped_[value] = {home_.add_constant(value->constant, value->name)};
  }
  Mappeds mapped(const ir::Values& values) {
    Mappeds all;
    for (ir::Value* value : values) all.push_back(mapped(value));
    return all;
  }
  static Mappeds marked(const Terms& terms, bool is_batched) {
    Mappeds all;
    for (const Term term : terms) all.push_back({term, is_batched});
    return all;
  }

  Term all(const Mapped& x) const {
    if (!x.term.type().is_tensor()) fail("the items would each have their own {}", x.term.type().str());
    return for_all_items(x, count_);
  }
  /// A condition or a count, with one element for each item or for all.
  Term single(const Mapped& x) const { return x.is_batched ? reshape(x.term, {count_}) : scalar(x.term); }

  Mappeds map_node(ir::Node& node, const Live& live) {
    const bool draws = draws_ == Draws::own && is_random(node);
    const bool must_mask =
        live.may_be_none && (!fallible_inputs(node).empty() || !node.regions.empty() || ops::has_effect(node));
    if (!draws && !must_mask && std::ranges::none_of(mapped(ir::operands_of(node)), &Mapped::is_batched))
      return marked(copy(node, [&](ir::Value* x) { return mapped(x).term; }), false);
    if (node.is("If")) return mapped(node.inputs[0]).is_batched ? both_branches(node, live) : one_branch(node, live);
    if (node.is("Loop")) return loop(Loop(node), live);
    if (ops::has_effect(node) && node.regions.empty()) return effect(node, live), Mappeds();

    Batch b{{node}, mapped(node.inputs), count_};
    if (node.is("Shape") || node.is("Size") || node.is("EyeLike")) {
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

  static Terms copy(const ir::Node& node, const std::function<Term(ir::Value*)>& operand) {
    ir::ValueMap replacements;
    for (ir::Value* x : ir::operands_of(node)) {
      if (const Term other = operand(x); other != Term(x)) replacements[x] = other.value();
    }
    ir::Node& copied = ir::copy_node(node, current_graph());
    for (ir::Value*& input : copied.inputs) input = ir::resolve(replacements, input);
    for (const ir::Region& region : copied.regions) ir::replace_uses(*region.graph, replacements);
    return terms_of(copied.outputs);
  }

  /// Idle items read place 0 and divide by 1.
  bool mask_operands(Batch& b, const Live& live) const {
    bool has_masked = false;
    for (const size_t i : fallible_inputs(b.node)) {
      if (!live.mask || (!b.is_batched(i) && !live.may_be_none)) continue;
      const Term x = b.all(i), wide = x.dtype() == DType::int32 ? x : cast(x, DType::int64);
      b.in[i] = {cast(choose(live.mask, wide, is_pointwise(b.node) ? 1 : 0), x.dtype()), true};
      has_masked = true;
    }
    return has_masked;
  }

  Mappeds by_definition(ir::Node& node, const Live& live) {
    ir::Graph& definition = *workspace().retired.emplace_back(std::make_unique<ir::Graph>());
    {
      const Writing writing(definition);
      definition.outputs = values_of(write_definition(node));
      simplify_control(0);
    }
    return run(definition, {}, live);
  }

  /// The body gets the number of an item and its operands, and gives results to stack.
  Terms each_item(const ir::Node& node, const std::function<Term(Term)>& which,
                  const std::function<Terms(Term, const std::function<Terms()>&)>& around) {
    return repeat(count_, {}, [&](Term trip, const Terms& /*state*/) {
      const Term item = which(trip);
      return around(item, [&] {
        return copy(node,
                    [&](ir::Value* x) { return mapped(x).is_batched ? gather(mapped(x).term, item) : mapped(x).term; });
      });
    });
  }

  /// For what has no rule. An idle item takes the operands of a live one.
  Terms item_by_item(const ir::Node& node, const Live& live) {
    for (const Term operand : ir::operands_of(node)) {
      if (mapped(operand.value()).is_batched) all(mapped(operand.value()));
    }
    for (const Term output : node.outputs) {
      if (output && !output.type().is_tensor()) fail("the items would each have their own {}", output.type().str());
    }
    needs_live_item_ |= live.may_be_none;
    const Term first_live = live.mask ? op("ArgMax", {cast(live.mask, DType::int32)}, {{"keepdims", 0}}) : Term();
    const Terms stacks = each_item(
        node, [&](Term trip) { return first_live ? where(gather(live.mask, trip), trip, first_live) : trip; },
        [](Term /*item*/, const std::function<Terms()>& write) {
          Terms results = write();
          std::erase(results, Term());
          return results;
        });
    Terms results;
    auto next = stacks.begin();
    for (const ir::Value* output : node.outputs) results.push_back(output ? *next++ : Term());
    return results;
  }

  /// A print shows each live item in turn, and a check names the first that fails.
  void effect(const ir::Node& node, const Live& live) {
    Term shown = live.mask;
    if (ops::is_check(node)) {
      const Term fails = ~all(mapped(node.inputs[0]));
      shown = shown & any(fails, range(1, fails.rank()));
    }
    const auto nothing = [] { return Terms{yes()}; };
    const auto show = [&] {
      each_item(node, std::identity(), [&](Term item, const std::function<Terms()>& write) {
        return branch(shown ? gather(shown, item) : yes(), [&] { return write(), nothing(); }, nothing);
      });
      return nothing();
    };
    branch(shown ? any(shown, {0}) : yes(), show, nothing);
  }

  /// A function with its own rule stays one, so that the batch has that rule too.
  Terms call(const Batch& b, const Live& live) {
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
      needs_live_item_ |= inner.needs_live_item_;
    }
    return add_call(b.node, std::move(made), Batch{{b.node}, given, count_}.terms());
  }

  Terms add_call(const ir::Node& like, std::unique_ptr<ir::Graph> body, const Terms& inputs) const {
    ir::weaken_types(*body, without_shapes);
    ir::Node node{.domain = like.domain, .op = like.op, .inputs = values_of(inputs)};
    for (int number = 2; workspace().model.function_called_by(node); ++number)
      node.op = fmt::format("{}_{}", like.op, number);
    workspace().model.functions.push_back({node.domain, node.op, std::move(body)});
    for (const ir::Value* output : like.outputs)
      node.outputs.push_back(current_graph().add_value(batched_type(output->type)));
    return terms_of(builder().add(std::move(node)).outputs);
  }

  Mappeds one_branch(const ir::Node& node, const Live& live) {
    std::vector<ir::Region> regions;
    std::vector<Mappeds> results;
    for (const ir::Region& region : node.regions) {
      const Writing writing(*regions.emplace_back(region.name, std::make_unique<ir::Graph>()).graph);
      results.push_back(run(*region.graph, {}, live));
    }
    Mappeds merged;
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      const bool is_batched =
          merged.emplace_back(Term(), results[0][k].is_batched || results[1][k].is_batched).is_batched;
      for (const size_t i : {0, 1}) {
        const Writing writing(*regions[i].graph);
        current_graph().outputs.push_back((is_batched ? all(results[i][k]) : results[i][k].term).value());
      }
    }
    const ir::Values outputs =
        builder().several(merged.size(), "If", {mapped(node.inputs[0]).term.value()}, {}, std::move(regions));
    for (size_t k = 0; k < merged.size(); ++k) merged[k].term = outputs[k];
    return merged;
  }

  /// A branch for some of the items. If it cannot do without a live item, it runs only when there is one.
  Terms masked_branch(const ir::Graph& arm, Term mask) {
    const auto write = [&] {
      Terms results;
      for (const Mapped& y : run(arm, {}, {mask, true})) results.push_back(all(y));
      return results;
    };
    const bool was_needed = std::exchange(needs_live_item_, false);
    const size_t first = current_graph().nodes.size();
    Terms results = write();
    if (std::exchange(needs_live_item_, was_needed)) {
      for (auto& unguarded : ir::take_nodes(current_graph(), first)) {
        for (ir::Region& region : unguarded->regions) workspace().retired.push_back(std::move(region.graph));
      }
      results = branch(any(mask, {0}), write, [&] {
        Terms unused;
        for (const Term y : arm.outputs) {
          Terms sizes{count_};
          for (const Dim& dim : y.type().dims()) sizes.push_back(size(dim.is_fixed() ? dim.size : 1));
          unused.push_back(filled(y.dtype(), sizes, 0));
        }
        return unused;
      });
      needs_live_item_ = was_needed;
    }
    return results;
  }

  Mappeds both_branches(const ir::Node& node, const Live& live) {
    const Term condition = single(mapped(node.inputs[0]));
    Terms results = masked_branch(node.region("then_branch"), live.mask & condition);
    const Terms others = masked_branch(node.region("else_branch"), live.mask & ~condition);
    for (size_t k = 0; k < results.size(); ++k) {
      const auto may_be_equal = [](const Dim& a, const Dim& b) { return !a.is_fixed() || !b.is_fixed() || a == b; };
      if (!std::ranges::equal(results[k].type().dims(), others[k].type().dims(), may_be_equal))
        fail("items take different branches, so those must give one shape, but they give {} and {}",
             node.region("then_branch").outputs[k]->type.str(), node.region("else_branch").outputs[k]->type.str());
      results[k] = choose(condition, results[k], others[k]);
    }
    return marked(results, true);
  }

  /// Supposes that as little as possible is batched, until the body bears that out.
  Mappeds loop(const Loop& loop, const Live& live) {
    const Mapped trips = mapped(loop.node.inputs[0]), condition = mapped(loop.node.inputs[1]);
    Flags& is_batched = batched_state_[&loop.node];
    is_batched.resize(loop.carried());
    for (size_t i = 0; i < loop.carried(); ++i)
      is_batched[i] = is_batched[i] || mapped(loop.initial(i).value()).is_batched;
    const bool may_not_end = live.may_be_none && !ops::is_counted(loop.node);
    while (!trips.is_batched && !condition.is_batched && !may_not_end) {
      auto& body = *workspace().retired.emplace_back(std::make_unique<ir::Graph>());
      const size_t place = workspace().retired.size() - 1;
      const Flags supposed = is_batched;
      Mappeds next;
      {
        const Writing writing(body);
        Mappeds inputs{{body.add_input(loop.trip().type())}, {body.add_input(loop.body.inputs[1]->type)}};
        for (size_t i = 0; i < loop.carried(); ++i)
          inputs.push_back(
              {body.add_input(supposed[i] ? batched_type(loop.state(i).type()) : loop.state(i).type()), supposed[i]});
        next = run(loop.body, inputs, live);
        if (next[0].is_batched) break;
        for (size_t i = 0; i < loop.carried(); ++i) {
          is_batched[i] = is_batched[i] || next[1 + i].is_batched;
          if (is_batched[i]) next[1 + i] = {all(next[1 + i]), true};
        }
      }
      if (is_batched != supposed) continue;
      for (const Mapped& y : next) body.outputs.push_back(y.term.value());
      Terms inputs{trips.term, condition.term};
      for (size_t i = 0; i < loop.carried(); ++i) {
        const Mapped first = mapped(loop.initial(i).value());
        inputs.push_back(is_batched[i] ? all(first) : first.term);
      }
      const ir::Values outputs = builder().several(loop.results(), "Loop", values_of(inputs), {},
                                                   one_region("body", std::move(workspace().retired[place])));
      Mappeds results = part(next, 1);
      for (size_t i = 0; i < results.size(); ++i)
        results[i].term = i >= loop.carried() && results[i].is_batched ? move_axes(outputs[i], 1, 0) : outputs[i];
      return results;
    }
    return marked(loop_until_all_leave(loop, trips, condition, live), true);
  }

  /// An item that has left keeps its state, and adds rows of zeros to what is stacked.
  Terms loop_until_all_leave(const Loop& loop, const Mapped& trips, const Mapped& condition, const Live& live) {
    const Term own_trips = trips.is_batched ? single(trips) : Term();
    const Term starts = expand(
        live.mask & (condition.term ? single(condition) : yes()) & (own_trips ? own_trips > 0 : Term()), {count_});
    Terms initial;
    for (size_t i = 0; i < loop.carried(); ++i) initial.push_back(all(mapped(loop.initial(i).value())));
    const auto trip = [&](const ir::Builder& b, const ir::Values& inputs) {
      const Writing writing(b.graph());
      const Terms state = part(terms_of(inputs), 2, 2 + loop.carried());
      const Term mask = inputs.back();
      // The first trip's sizes may not hold for the others.
      for (size_t i = 0; i < state.size(); ++i) state[i].value()->type = batched_type(loop.state(i).type());
      const Mappeds next = run(loop.body, joined(marked({inputs[0], yes()}, false), marked(state, true)), {mask});
      const Term goes_on = mask & single(next[0]) & (own_trips ? Term(inputs[0]) + 1 < own_trips : Term());
      Terms kept, rows;
      for (size_t i = 0; i < loop.results(); ++i) {
        const Term y = all(next[1 + i]);
        if (i >= loop.carried()) rows.push_back(choose(mask, y, 0));
        if (i < loop.carried())
          kept.push_back(
              y == state[i] ? y : choose(mask, same_shape(y, state[i]) ? y : reshape_like(y, state[i]), state[i]));
      }
      return values_of(joined(joined({any(goes_on, {0})}, kept), {goes_on}, rows));
    };
    const ir::Values outputs = builder().loop(own_trips ? nullptr : trips.term.value(), any(starts, {0}).value(),
                                              values_of(joined(initial, {starts})), trip);
    Terms results = part(terms_of(outputs), 0, loop.carried());
    for (const Term stacked : part(outputs, loop.carried() + 1)) results.push_back(move_axes(stacked, 1, 0));
    return results;
  }

  ir::Graph& home_;
  Term count_;
  Draws draws_;
  std::unordered_map<const ir::Value*, Mapped> mapped_;
  std::vector<const ir::Graph*> own_graphs_;
  /// What earlier attempts found, so that nested loops do not take exponential time.
  std::unordered_map<const ir::Node*, Flags> batched_state_;
  bool needs_live_item_ = false;
};

}  // namespace

Mappeds batch(ir::Graph& function, const Mappeds& arguments, Term count, Draws draws) {
  {
    const Writing writing(function);
    simplify_control(0);
  }
  return Batcher(count, draws).run(function, arguments, {});
}

}  // namespace clew::transforms
