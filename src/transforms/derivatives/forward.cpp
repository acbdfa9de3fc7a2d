// Forward mode: each node is followed by those for its tangents, and control flow carries them beside their values.
#include "ir/rewrite.h"
#include "transforms/control.h"
#include "transforms/derivatives/activity.h"
#include "transforms/derivatives/modes.h"

namespace clew::transforms {
namespace {

class Forward {
 public:
  explicit Forward(Activity is_active) : is_active_(std::move(is_active)) {}

  void set(Term x, Term tangent) {
    if (x && tangent && is_active_(x)) tangents_[x.value()] = typed_as(tangent, x.type());
  }
  Term of(Term x) const { return tangents_.contains(x.value()) ? tangents_.at(x.value()) : Term(); }

  void run(size_t first) {
    for (auto& taken : ir::take_nodes(current_graph(), first)) {
      ir::Node& node = *taken;
      const bool is_active = is_active_(node);
      if (is_active && node.is("Loop")) for_node(node, kCannotDifferentiate, [&] { loop(Loop(node)); });
      if (is_active && node.is("If")) for_node(node, kCannotDifferentiate, [&] { branches(node); });
      current_graph().nodes.push_back(std::move(taken));
      if (is_active && node.regions.empty()) for_node(node, kCannotDifferentiate, [&] { apply_rule(node); });
    }
  }

 private:
  Term or_zeros(Term x) const { return of(x) ? of(x) : zeros_like(x); }

  void apply_rule(ir::Node& node) {
    Terms given;
    for (const Term input : node.inputs) given.push_back(of(input));
    if (std::ranges::count(given, Term()) == std::ssize(given)) return;
    const Terms found = derivative_of(node)->forward({node}, given);
    for (size_t i = 0; i < found.size(); ++i) set(node.output(i), found[i]);
  }

  void branches(ir::Node& node) {
    for (const ir::Region& branch : node.regions) {
      const Writing writing(*branch.graph);
      run(0);
    }
    for (const int64_t i : range(0, std::ssize(node.outputs))) {
      if (!is_active_(node.outputs[i])) continue;
      for (const ir::Region& branch : node.regions) {
        const Writing writing(*branch.graph);
        branch.graph->outputs.push_back(or_zeros(branch.graph->outputs[i]).value());
      }
      set(node.outputs[i], add_output(node, node.outputs.size(), node.outputs[i]->type));
    }
  }

  void loop(const Loop& loop) {
    std::vector<std::pair<size_t, size_t>> with_tangents;
    for (const int64_t i : range(0, loop.carried())) {
      if (!is_active_(loop.state(i)) && !is_active_(loop.result(i))) continue;
      const size_t added =
          with_tangents.emplace_back(i, loop.add_state(or_zeros(loop.initial(i)), loop.state(i).type())).second;
      set(loop.state(i), loop.state(added));
      set(loop.result(i), loop.result(added));
    }
    const Writing writing(loop.body);
    run(0);
    for (const auto& [own, added] : with_tangents) loop.set_next(added, or_zeros(loop.next(own)));
    for (const int64_t i : range(loop.carried(), loop.results())) {
      if (is_active_(loop.result(i)))
        set(loop.result(i), loop.stack(or_zeros(loop.next(i)), loop.result(i).value()->name == kTape ? kTape : ""));
    }
  }

  Activity is_active_;
  std::unordered_map<const ir::Value*, Term> tangents_;
};

}  // namespace

Terms push_forward(size_t first, const Terms& sources, const Terms& tangents, const Terms& results) {
  Terms varied = sources;
  for (size_t i = 0; i < varied.size(); ++i) varied[i] = tangents[i] ? varied[i] : Term();
  Forward forward(Activity(first, varied, results));
  for (size_t i = 0; i < varied.size(); ++i) forward.set(varied[i], tangents[i]);
  forward.run(first);
  Terms found;
  for (const Term result : results) found.push_back(forward.of(result));
  return found;
}

}  // namespace clew::transforms
