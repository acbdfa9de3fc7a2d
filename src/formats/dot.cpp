#include "formats/dot.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "formats/schema.h"
#include "ir/printer.h"
#include "ir/walk.h"

namespace clew::formats {
namespace {

constexpr size_t longest_line = 44;

constexpr std::string_view preamble = R"(digraph model {
graph [fontname="Helvetica", fontsize=12, labeljust=l, nodesep=0.3, ranksep=0.25, newrank=true, pad=0.2]
node [fontname="Helvetica", fontsize=12, shape=box, style="rounded,filled", color="#8494a7", width=0, height=0, margin="0.1,0.05"]
edge [fontname="Helvetica", fontsize=9, color="#44505e", fontcolor="#5b6875", arrowsize=0.6]
)";

constexpr std::string_view operator_fill = "#ffffff", constant_fill = "#eeeeee", input_fill = "#d3f0d6",
                           output_fill = "#ffe1c7";

struct Colours {
  std::string_view box, head;
};
Colours colours_of(const ir::Node& node) {
  return node.is("If") ? Colours{"#fff8dc", "#f7dd7e"} : Colours{"#e8f1fc", "#aecdf5"};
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

std::string constant_text(const ir::Value& value) {
  const std::string text = ir::print(value.constant);
  return text.ends_with("{...}") && value.constant.size() > 0 ? value.type.str() + ' ' + value.name : text;
}

/// What a Loop's body gives at a position.
std::string loop_role(const ir::Node& loop, size_t i) {
  const size_t states = std::max<size_t>(loop.inputs.size(), 2) - 2;
  if (i == 0) return "condition";
  return i <= states ? fmt::format("state {}", i - 1) : fmt::format("collected {}", i - 1 - states);
}

std::string input_name(const ir::Node& node, size_t i) {
  if (node.is("Loop")) return i == 0 ? "trips" : loop_role(node, i - 1);
  const Schema* schema = find_schema(node);
  if (!schema || schema->inputs.empty()) return fmt::format("#{}", i);
  const size_t last = schema->inputs.size() - 1;
  const Parameter& parameter = schema->inputs[std::min(i, last)];
  return parameter.arity == Parameter::Arity::variadic ? fmt::format("#{}", i - last) : parameter.name;
}

std::string label_of(const ir::Node& node) {
  std::string label = title(node.domain.empty() ? node.op : node.domain + '.' + node.op);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ir::Value* input = node.inputs[i];
    if (input && input->constant) label += detail(input_name(node, i) + " = " + constant_text(*input));
  }
  for (const Attribute& attribute : node.attributes)
    label += detail(attribute.name + " = " + ir::print(attribute.value));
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
        "subgraph cluster{} {{\ngraph [label={}, style=\"rounded,filled\", color=\"#b4bcc6\", fillcolor=\"{}\"]\n",
        boxes_++, name.empty() ? "\"\"" : '<' + title(name) + '>', fill);
  }
  void close_box() { nodes_ += "}\n"; }

  /// Dashed if the value comes from an enclosing graph.
  void connect(const ir::Value& value, const ir::Graph& reader, Id to, const std::string& role = {}) {
    if (value.constant) return;
    add_edge(
        sources_.at(&value), to,
        fmt::format("label=< {}>{}", escaped(role + value.type.str()), value.owner == &reader ? "" : ", style=dashed"));
  }

  /// The order of operands shows only where there is something to confuse.
  void connect_inputs(const ir::Node& node, const ir::Graph& graph, Id to) {
    const auto edges = std::ranges::count_if(node.inputs, [](const ir::Value* v) { return v && !v->constant; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i]) connect(*node.inputs[i], graph, to, edges > 1 ? input_name(node, i) + ": " : "");
    }
  }

  void draw_graph(ir::Graph& graph, std::span<const std::string> output_names) {
    ir::for_each_use(graph, [&](const ir::Value* use) { read_.insert(use); });
    for (const ir::Value* input : graph.inputs) sources_[input] = add_node(title(input->name), input_fill);
    draw_nodes(graph);
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const ir::Value& output = *graph.outputs[i];
      const std::string name = title(i < output_names.size() ? output_names[i] : fmt::format("#{}", i));
      connect(output, graph, add_node(name + (output.constant ? detail(constant_text(output)) : ""), output_fill));
    }
  }

  void draw_nodes(const ir::Graph& graph) {
    for (const auto& node : graph.nodes) {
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
    const Colours colours = colours_of(node);
    open_box("", colours.box);
    const Id head = draw_operator(node, graph, colours.head);
    const Id foot = add_node("end " + escaped(node.op), colours.head);
    for (const ir::Region& region : node.regions) {
      if (node.is("If")) {
        draw_branch(*region.graph, region.name.substr(0, region.name.find('_')), head, foot);
      } else {
        draw_body(node, *region.graph, head, foot);
      }
    }
    close_box();
    return foot;
  }

  void draw_branch(const ir::Graph& branch, const std::string& name, Id head, Id foot) {
    const bool is_boxed = branch.nodes.size() > 1;
    if (is_boxed) open_box("", "#ffffff90");
    const Id first = count_;
    draw_nodes(branch);
    if (is_boxed) close_box();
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
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      draw_result(body, i, foot, node.is("Loop") ? loop_role(node, i) : fmt::format("#{}", i));
    }
    if (!is_attached && count_ > first) add_edge(head, first, "style=dotted");
  }

  void draw_result(const ir::Graph& body, size_t i, Id foot, const std::string& role) {
    const ir::Value& result = *body.outputs[i];
    if (!result.constant) return connect(result, body, foot, role + ": ");
    add_edge(add_node(small(constant_text(result)), constant_fill), foot, fmt::format("label=< {}>", escaped(role)));
  }

  std::string nodes_, edges_;
  Id count_ = 0;
  int boxes_ = 0;
  std::unordered_map<const ir::Value*, Id> sources_;
  std::unordered_set<const ir::Value*> read_;
};

}  // namespace

std::string dot_text(const ir::Model& model) { return Drawing().draw(model); }

}  // namespace clew::formats
