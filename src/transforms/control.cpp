#include "transforms/control.h"

#include <algorithm>

#include "ir/own_derivatives.h"
#include "ir/rewrite.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/sizes.h"
#include "ops/traits.h"
#include "transforms/steadiness.h"

namespace clew::transforms {
namespace {

Terms scan_as_loop(const Step& s) {
  const size_t scanned = s.integer("num_scan_inputs"), carried = s.node.inputs.size() - scanned;
  const auto entry = [&](std::string_view name, size_t i) { return i < s.list(name).size() ? s.list(name)[i] : 0; };
  const Term steps = size(s[carried], entry("scan_input_axes", 0));
  Terms sequences = part(s.inputs(), carried);
  for (size_t i = 0; i < scanned; ++i) {
    const int64_t axis = sequences[i].axis(entry("scan_input_axes", i));
    Term rows = move_axes(sequences[i], axis, 0);
    // This fails unless the lengths agree.
    if (!same_size(sequences[i], axis, s[carried], entry("scan_input_axes", 0)))
      rows = reshape(rows, joined({steps}, part(shape(rows), 1)));
    sequences[i] = entry("scan_input_directions", i) != 0 ? flip(rows, {0}) : rows;
  }
  Terms results = repeat(steps, part(s.inputs(), 0, carried), [&](Term trip, Terms arguments) {
    workspace().scan_bodies.push_back(&current_graph());
    for (const Term rows : sequences) arguments.push_back(gather(rows, trip));
    const ir::Values outputs = ir::splice(s.node.region("body"), current_graph(), values_of(arguments));
    infer_from(0);
    return terms_of(outputs);
  });
  for (size_t i = carried; i < results.size(); ++i) {
    if (entry("scan_output_directions", i - carried) != 0) results[i] = flip(results[i], {0});
    if (const int64_t axis = entry("scan_output_axes", i - carried))
      results[i] = move_axes(results[i], 0, results[i].axis(axis));
  }
  return results;
}

Terms simpler(ir::Node& node) {
  if (const ir::Function* function = workspace().model.function_called_by(node))
    return ir::has_own_derivative(node) || node.domain == ir::rule_domain
               ? Terms()
               : terms_of(spliced(*function->body, node.inputs));
  if (node.is("Scan") && node.version == 0) return scan_as_loop({node});
  const Array condition = node.is("If") ? known(node.inputs[0]) : Array();
  if (!condition || condition.size() != 1) return {};
  return terms_of(spliced(node.region(condition.integer_at(0) != 0 ? "then_branch" : "else_branch"), {}));
}

/// Exporters compute even axes from constants, which hides them from inference. Tells whether any became a constant.
bool fold_settings(ir::Node& node) {
  constexpr std::string_view kShapedByIntegers =
      "ConstantOfShape Expand Pad Range Reshape Slice Split Squeeze Tile Unsqueeze";
  if (!ops::lists(kShapedByIntegers, node.op) && !node.op.starts_with("Reduce")) return false;
  if (std::ranges::all_of(node.outputs, [](Term y) { return !y || has_settled_shape(y); })) return false;
  bool has_changed = false;
  for (ir::Value*& input : node.inputs) {
    const Array elements = input && input->producer && is_integer(input->type.dtype()) ? known(input) : Array();
    if (elements) input = builder().constant(elements), has_changed = true;
  }
  return has_changed;
}

/// Whether the second input is a constant whose places all lie within the first.
bool has_safe_places(const ir::Node& node) {
  const Term data = node.inputs[0];
  const Array& places = node.inputs[1]->constant;
  if (!places || !data.type().has_rank()) return false;
  const bool has_tuples = node.op.ends_with("ND");
  return std::ranges::all_of(range(0, places.size()), [&](int64_t i) {
    const int64_t axis =
        has_tuples ? node.get<int64_t>("batch_dims") + i % places.shape().back() : node.get<int64_t>("axis");
    const int64_t count = data.type().dims()[data.axis(axis)].size;
    return places.integer_at(i) >= -count && places.integer_at(i) < count;
  });
}

bool is_safe_to_hoist(const ir::Node& node, const ir::Graph& body) {
  const auto is_outer = [&](const ir::Value* input) { return !input || input->constant || input->owner != &body; };
  if (!ops::is_pure(node) || !std::ranges::all_of(node.inputs, is_outer)) return false;
  const bool has_fixed_shapes = std::ranges::all_of(node.inputs, [](Term x) { return !x || fixed_count(x); });
  const bool needs_no_fit =
      ops::lists("Gather Shape Slice Transpose Unsqueeze", node.op) || (is_pointwise(node) && node.inputs.size() == 1);
  // Inference has checked fixed shapes, if it found those of the results.
  const bool is_checked =
      has_fixed_shapes && std::ranges::all_of(node.outputs, [](Term y) { return !y || fixed_count(y); });
  return !may_fail_on_data(node) && (needs_no_fit || is_checked);
}

void hoist_from(ir::Graph& body) {
  ir::ValueMap moved;
  for (auto& node : ir::take_nodes(body)) {
    for (ir::Value*& input : node->inputs) input = ir::resolve(moved, input);
    if (!is_safe_to_hoist(*node, body)) {
      body.nodes.push_back(std::move(node));
      continue;
    }
    for (ir::Value*& input : node->inputs) {
      if (input && input->owner == &body) input = current_graph().add_constant(input->constant, input->name);
    }
    const ir::Node& copy = ir::copy_node(*node, current_graph());
    for (size_t i = 0; i < copy.outputs.size(); ++i) {
      if (copy.outputs[i]) moved[node->outputs[i]] = copy.outputs[i];
    }
  }
  ir::replace_uses(body, moved);
}

}  // namespace

void simplify_control(size_t first) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    const auto rule = [&](const ir::Builder& b, ir::Node& node) {
      const Writing writing(b.graph());
      Terms results;
      for_node(node, "cannot transform", [&] {
        has_changed |= fold_settings(node);
        results = simpler(node);
      });
      if (results.empty()) return ir::Values();
      retire_regions(node);
      has_changed = true;
      return values_of(results);
    };
    ir::replace_nodes(current_graph(), rule, nullptr, first);
    if (has_changed) infer_from(first);
  }
}

void hoist_invariants(size_t first) {
  for (auto& node : ir::take_nodes(current_graph(), first)) {
    for (const ir::Region& region : node->regions) {
      const Writing writing(*region.graph);
      hoist_invariants(0);
    }
    if (node->is("Loop")) hoist_from(node->region("body"));
    current_graph().nodes.push_back(std::move(node));
  }
}

bool may_fail_on_data(const ir::Node& node) {
  if (!node.domain.empty()) return false;
  if (node.is("Div") || node.is("Mod"))
    return !is_real(node.inputs[1]->type.dtype()) && fixed(node.inputs[1]).value_or(0) == 0;
  if (ops::lists("Gather GatherElements GatherND ScatterElements ScatterND", node.op)) return !has_safe_places(node);
  return ops::lists("MaxUnpool ReverseSequence SequenceAt", node.op);
}

bool is_random(const ir::Node& node) {
  const ops::Schema* schema = ops::find_schema(node);
  if (schema && schema->traits.is_random && !ops::is_pure(node)) return true;
  const auto draws = [](const ir::Graph& graph) {
    return std::ranges::any_of(graph.nodes, [](const auto& inner) { return is_random(*inner); });
  };
  const ir::Function* function = schema ? nullptr : workspace().model.function_called_by(node);
  return function ? draws(*function->body)
                  : std::ranges::any_of(node.regions, [&](const ir::Region& region) { return draws(*region.graph); });
}

Loop::Loop(ir::Node& node) : node(node), body(node.region("body")) {
  node.inputs.resize(std::max<size_t>(node.inputs.size(), 2));
  for (size_t i = 0; i < results(); ++i) {
    if (!node.outputs[i]) Step{node}.result(i);
  }
}

size_t Loop::add_state(Term initial, Type inside) const {
  const size_t position = carried();
  node.inputs.push_back(initial.value());
  body.outputs.insert(body.outputs.begin() + 1 + position, body.add_input(inside));
  add_output(node, position, inside);
  return position;
}

Term Loop::stack(Term row, std::string_view name) const {
  for (size_t i = carried(); i < results(); ++i) {
    if (next(i) == row && (name == kTape || result(i).value()->name != kTape)) return result(i);
  }
  const auto count = ops::is_counted(node) ? ops::sizes_in(*node.inputs[0]) : std::nullopt;
  std::vector<Dim> dims{count ? count->front().dim() : Dim()};
  dims.insert(dims.end(), row.type().dims().begin(), row.type().dims().end());
  body.outputs.push_back(row.value());
  const Term rows =
      add_output(node, results(), row.type().has_rank() ? Type::tensor(row.type().element(), dims) : row.type());
  rows.value()->name = name;
  return rows;
}

Term add_output(ir::Node& node, size_t position, Type type) {
  ir::Value* output = (*std::ranges::find_if(node.outputs, std::identity()))->owner->add_value(type);
  output->producer = &node;
  node.outputs.insert(node.outputs.begin() + position, output);
  for (const ir::Region& region : node.regions)
    region.graph->declared_inputs.clear(), region.graph->declared_outputs.clear();
  return output;
}

}  // namespace clew::transforms
