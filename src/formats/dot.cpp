#include "formats/dot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "ir/printer.h"
#include "ir/walk.h"
#include "ops/schema.h"

namespace clew::formats {
namespace {

constexpr size_t longest_line = 44;
constexpr int64_t most_elements_shown = 8;

constexpr std::string_view preamble = R"(digraph model {
graph [fontname="Helvetica", fontsize=12, labeljust=l, nodesep=0.25, ranksep=0.15, newrank=true, pad=0.2]
node [fontname="Helvetica", fontsize=12, shape=box, style="rounded,filled", color="#8494a7", width=0, height=0, margin="0.1,0.05"]
edge [fontname="Helvetica", fontsize=10, color="#44505e", fontcolor="#5b6875", arrowsize=0.6]
)";

constexpr std::string_view operator_fill = "#ffffff", constant_fill = "#eeeeee", input_fill = "#d3f0d6",
                           output_fill = "#ffe1c7";

struct Colours {
  std::string_view box, head;
};
/// Shades alternate with depth, so that a box stands out from the one around it.
Colours colours_of(const ir::Node& node, int depth) {
  const bool is_light = depth % 2 == 0;
  if (node.is("If")) return {is_light ? "#fffae3" : "#fcefbd", "#f5d561"};
  return {is_light ? "#eef5fd" : "#d3e4f8", "#9cc2f2"};
}

/// Any text, as itself, on one line of an HTML-like label.
std::string escaped(const std::string& text) {
  const std::string quoted = fmt::format("{:?}", text);
  const std::string printable = quoted.size() - 2 == text.size() + std::ranges::count(text, '"') ? text : quoted;
  const std::string line = fmt::format("{:.{}}", printable, longest_line);
  std::string html;
  for (const char c : line) {
    switch (c) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case ']': html += "&#93;"; break;  // Graphviz's lexer takes "]" alone in an element for markup
      case '\\': html += "\\\\"; break;
      default: html += c;
    }
  }
  return line.size() < printable.size() ? html + "…" : html;
}

std::string title(const std::string& text) { return fmt::format("<b>{} </b>", escaped(text)); }
std::string small(const std::string& text) { return fmt::format("<font point-size=\"10\">{} </font>", escaped(text)); }
std::string detail(const std::string& text) { return "<br/>" + small(text); }

/// A short list is written out. For anything else, the type and name say more than the numbers would.
std::string constant_text(const ir::Value& value) {
  const Array& array = value.constant;
  if (array.rank() > 1 || array.size() > most_elements_shown) return array.type().str() + ' ' + value.name;
  std::vector<std::string> items;
  for (int64_t i = 0; i < array.size(); ++i) {
    const bool is_end = array.dtype() == DType::int64 && array.integer_at(i) == INT64_MAX;
    items.push_back(is_end ? "max" : ir::element_text(array, i));
  }
  return array.rank() == 0 ? items[0] : fmt::format("[{}]", fmt::join(items, ", "));
}

std::string attribute_text(const ir::Node& node, const Attribute& attribute) {
  const bool names_type = node.is("Cast") && attribute.name == "to" && node.output(0) && node.outputs[0]->type;
  return names_type ? std::string(name_of(node.outputs[0]->type.dtype())) : ir::print(attribute.value);
}

/// Identity, which ONNX needs around many results, is drawn as no more than an edge.
const ir::Value* origin(const ir::Value* value) {
  while (value && value->producer && value->producer->is("Identity")) value = value->producer->inputs[0];
  return value;
}

bool has_operators(const ir::Region& region) {
  return std::ranges::any_of(region.graph->nodes, [](const auto& node) { return !node->is("Identity"); });
}

/// What a Loop's body gives at a position.
std::string loop_role(const ir::Node& loop, size_t i) {
  const size_t states = std::max<size_t>(loop.inputs.size(), 2) - 2;
  if (i == 0) return "condition";
  return i <= states ? fmt::format("state {}", i - 1) : fmt::format("collected {}", i - 1 - states);
}

/// A Loop's condition that is only handed on is left out.
size_t first_result(const ir::Node& node, const ir::Graph& body) {
  return node.is("Loop") && origin(body.outputs[0]) == body.inputs[1] ? 1 : 0;
}

std::string input_name(const ir::Node& node, size_t i) {
  if (node.is("Loop")) return i == 0 ? "trips" : loop_role(node, i - 1);
  const ops::Schema* schema = ops::find_schema(node);
  if (!schema || schema->inputs.empty()) return fmt::format("#{}", i);
  const size_t last = schema->inputs.size() - 1;
  const ops::Parameter& parameter = schema->inputs[std::min(i, last)];
  return parameter.arity == ops::Parameter::Arity::variadic ? fmt::format("#{}", i - last) : parameter.name;
}

std::string label_of(const ir::Node& node) {
  std::string label = title(node.domain.empty() ? node.op : node.domain + '.' + node.op);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ir::Value* input = origin(node.inputs[i]);
    if (input && input->constant) label += detail(input_name(node, i) + " = " + constant_text(*input));
  }
  for (const Attribute& attribute : node.attributes) {
    label += detail(attribute.name + " = " + attribute_text(node, attribute));
  }
  return label;
}

class Drawing {
 public:
  std::string draw(const ir::Model& model) {
    draw_graph(*model.graph, model.output_names);
    for (const ir::Function& function : model.functions) {
      open_box("function " + function.domain + '.' + function.name, "#f3f3f3");
      draw_graph(*function.body, {});
      close_box();
    }
    return fmt::format("{}{}{}}}\n", preamble, nodes_, edges_);
  }

 private:
  using Id = int;

  Id add_node(const std::string& label, std::string_view fill) {
    fmt::format_to(std::back_inserter(nodes_), "n{} [label=<{}>, fillcolor=\"{}\"]\n", count_, label, fill);
    return count_++;
  }

  /// Edges come after all nodes: one that is written inside a box draws both its ends into it.
  void add_edge(Id from, Id to, const std::string& style) {
    fmt::format_to(std::back_inserter(edges_), "n{} -> n{} [{}]\n", from, to, style);
  }

  void open_box(const std::string& name, std::string_view fill) {
    fmt::format_to(
        std::back_inserter(nodes_),
        "subgraph cluster{} {{\ngraph [label={}, style=\"rounded,filled\", color=\"#8494a7\", fillcolor=\"{}\"]\n",
        boxes_++, name.empty() ? "\"\"" : '<' + title(name) + '>', fill);
    ++depth_;
  }
  void close_box() {
    nodes_ += "}\n";
    --depth_;
  }

  /// Dashed if the value comes from an enclosing graph.
  void connect(const ir::Value& value, const ir::Graph& reader, Id to, const std::string& role = {}) {
    if (value.constant) return;
    add_edge(
        sources_.at(&value), to,
        fmt::format("label=< {}>{}", escaped(role + value.type.str()), value.owner == &reader ? "" : ", style=dashed"));
  }

  /// The order of operands shows only where there is something to confuse.
  void connect_inputs(const ir::Node& node, const ir::Graph& graph, Id to) {
    const auto edges = std::ranges::count_if(node.inputs, [](const ir::Value* v) { return v && !origin(v)->constant; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) connect(*origin(node.inputs[i]), graph, to, edges > 1 ? input_name(node, i) + ": " : "");
    }
  }

  void note_reads(const ir::Node& node) {
    if (node.is("Identity")) return;
    for (const ir::Value* input : node.inputs) read_.insert(origin(input));
    for (const ir::Region& region : node.regions) {
      const auto& results = region.graph->outputs;
      for (size_t i = first_result(node, *region.graph); i < results.size(); ++i) read_.insert(origin(results[i]));
    }
  }

  void draw_graph(const ir::Graph& graph, std::span<const std::string> output_names) {
    ir::for_each_node(graph, [&](const ir::Node& node) { note_reads(node); });
    for (const ir::Value* input : graph.inputs) sources_[input] = add_node(title(input->name), input_fill);
    draw_nodes(graph);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const ir::Value& output = *origin(graph.outputs[i]);
      const std::string name = title(i < output_names.size() ? output_names[i] : fmt::format("#{}", i));
      connect(output, graph, add_node(name + (output.constant ? detail(constant_text(output)) : ""), output_fill));
    }
  }

  void draw_nodes(const ir::Graph& graph) {
    for (const auto& node : graph.nodes) {
      if (node->is("Identity")) continue;
      const Id source = node->regions.empty() ? draw_operator(*node, graph, operator_fill) : draw_control(*node, graph);
      for (const ir::Value* output : node->outputs) sources_[output] = source;
    }
  }

  Id draw_operator(const ir::Node& node, const ir::Graph& graph, std::string_view fill) {
    const Id id = add_node(label_of(node), fill);
    connect_inputs(node, graph, id);
    return id;
  }

  /// A box with the operator at its top, the bodies inside and the results at its foot.
  Id draw_control(const ir::Node& node, const ir::Graph& graph) {
    const Colours colours = colours_of(node, depth_);
    open_box("", colours.box);
    const Id head = draw_operator(node, graph, colours.head);
    const Id foot = add_node("end " + escaped(node.op), colours.head);
    // Where only one body has operators, there is no doubt whose they are.
    const bool needs_boxes = std::ranges::count_if(node.regions, has_operators) > 1;
    for (const ir::Region& region : node.regions) {
      if (needs_boxes) open_box("", "#ffffff80");
      if (node.is("If")) {
        draw_branch(*region.graph, region.name.substr(0, region.name.find('_')), head, foot);
      } else {
        draw_body(node, *region.graph, head, foot);
      }
      if (needs_boxes) close_box();
    }
    close_box();
    return foot;
  }

  void draw_branch(const ir::Graph& branch, const std::string& name, Id head, Id foot) {
    const Id first = count_;
    draw_nodes(branch);
    for (size_t i = 0; i < branch.outputs.size(); ++i) {
      draw_result(branch, i, foot, branch.outputs.size() > 1 ? fmt::format("{} {}", name, i) : name);
    }
    if (count_ > first) add_edge(head, first, fmt::format("style=dotted, label=< {}>", escaped(name)));
  }

  void draw_body(const ir::Node& node, const ir::Graph& body, Id head, Id foot) {
    const Id first = count_;
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const ir::Value* input = body.inputs[i];
      if (!read_.contains(input)) continue;
      const std::string role = !node.is("Loop") ? fmt::format("#{}", i) : i == 0 ? "trip" : loop_role(node, i - 1);
      sources_[input] = add_node(title(role) + (input->name.empty() ? "" : detail(input->name)), input_fill);
      add_edge(head, sources_[input], "style=dotted");
    }
    const bool is_attached = count_ > first;
    draw_nodes(body);
    for (size_t i = first_result(node, body); i < body.outputs.size(); ++i) {
      draw_result(body, i, foot, node.is("Loop") ? loop_role(node, i) : fmt::format("#{}", i));
    }
    if (!is_attached && count_ > first) add_edge(head, first, "style=dotted");
  }

  void draw_result(const ir::Graph& body, size_t i, Id foot, const std::string& role) {
    const ir::Value& result = *origin(body.outputs[i]);
    if (!result.constant) return connect(result, body, foot, role + ": ");
    add_edge(add_node(small(constant_text(result)), constant_fill), foot, fmt::format("label=< {}>", escaped(role)));
  }

  std::string nodes_, edges_;
  Id count_ = 0;
  int boxes_ = 0, depth_ = 0;
  std::unordered_map<const ir::Value*, Id> sources_;
  std::unordered_set<const ir::Value*> read_;
};

}  // namespace

std::string dot_text(const ir::Model& model) { return Drawing().draw(model); }

}  // namespace clew::formats
