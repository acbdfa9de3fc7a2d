// If and Loop, for items that agree about their conditions and for those that do not.
#include <algorithm>

#include "ops/sizes.h"
#include "transforms/batching/batcher.h"
#include "transforms/steadiness.h"

namespace clew::transforms {
namespace {

std::vector<ir::Region> one_region(const char* name, std::unique_ptr<ir::Graph> graph) {
  std::vector<ir::Region> regions;
  regions.push_back({name, std::move(graph)});
  return regions;
}

}  // namespace

Mappeds Batcher::one_branch(const ir::Node& node, const Live& live) {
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

Mappeds Batcher::both_branches(const ir::Node& node, const Live& live) {
  const ir::Graph &then = node.region("then_branch"), &otherwise = node.region("else_branch");
  if (!std::ranges::all_of(node.outputs, has_settled_shape)) throw Ragged();
  const Term condition = single(mapped(node.inputs[0]));
  Mappeds results = run(then, {}, {live.mask & condition, true});
  const Mappeds others = run(otherwise, {}, {live.mask & ~condition, true});
  for (size_t k = 0; k < results.size(); ++k) results[k] = {choose(condition, all(results[k]), all(others[k])), true};
  return results;
}

/// Supposes that as little as possible is batched, until the body bears that out.
Mappeds Batcher::loop(const Loop& loop, const Live& live) {
  const Mapped trips = mapped(loop.node.inputs[0]), condition = mapped(loop.node.inputs[1]);
  std::vector<bool>& is_batched = batched_state_[&loop.node];
  is_batched.resize(loop.carried());
  for (size_t i = 0; i < loop.carried(); ++i)
    is_batched[i] = is_batched[i] || mapped(loop.initial(i).value()).is_batched;
  const bool may_not_end = live.may_be_none && !ops::is_counted(loop.node);
  while (!trips.is_batched && !condition.is_batched && !may_not_end) {
    auto& body = *workspace().retired.emplace_back(std::make_unique<ir::Graph>());
    const size_t place = workspace().retired.size() - 1;
    const std::vector<bool> supposed = is_batched;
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

/// An item that has left keeps its state, and adds rows of zeros to the tapes.
Terms Batcher::loop_until_all_leave(const Loop& loop, const Mapped& trips, const Mapped& condition, const Live& live) {
  Steadiness steadiness(loop);
  for (size_t i = 0; i < loop.results(); ++i) {
    const bool is_even =
        i < loop.carried() ? steadiness.keeps_shape(loop.state(i)) : loop.result(i).value()->name == kTape;
    if (!is_even) throw Ragged();
  }
  const Term own_trips = trips.is_batched ? single(trips) : Term();
  const Term starts = expand(
      live.mask & (condition.term ? single(condition) : always()) & (own_trips ? own_trips > 0 : Term()), {count_});
  Terms initial;
  for (size_t i = 0; i < loop.carried(); ++i) initial.push_back(all(mapped(loop.initial(i).value())));
  const auto trip = [&](const ir::Builder& b, const ir::Values& inputs) {
    const Writing writing(b.graph());
    const Terms state = part(terms_of(inputs), 2, 2 + loop.carried());
    const Term mask = inputs.back();
    const Mappeds next = run(loop.body, joined(marked({inputs[0], always()}, false), marked(state, true)), {mask});
    const Term goes_on = mask & single(next[0]) & (own_trips ? Term(inputs[0]) + 1 < own_trips : Term());
    Terms kept, rows;
    for (size_t i = 0; i < loop.results(); ++i) {
      const Term y = all(next[1 + i]);
      if (i >= loop.carried()) rows.push_back(choose(mask, y, 0));
      if (i < loop.carried()) kept.push_back(y == state[i] ? y : choose(mask, y, state[i]));
    }
    return values_of(joined(joined({any(goes_on, {0})}, kept), {goes_on}, rows));
  };
  const ir::Values outputs = builder().loop(own_trips ? nullptr : trips.term.value(), any(starts, {0}).value(),
                                            values_of(joined(initial, {starts})), trip);
  Terms results = part(terms_of(outputs), 0, loop.carried());
  for (const Term stacked : part(outputs, loop.carried() + 1)) results.push_back(move_axes(stacked, 1, 0));
  return results;
}

}  // namespace clew::transforms
