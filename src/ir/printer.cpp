#include "ir/printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "ir/names.h"
#include "types/printable.h"

namespace clew::ir {
namespace {

constexpr int64_t most_items_shown = 8;

bool is_shown_in_place(const Array& array) { return array.size() <= most_items_shown; }

std::string text_of(int64_t value) { return fmt::to_string(value); }
std::string text_of(float value) { return fmt::to_string(value); }
std::string text_of(const std::string& value) { return fmt::format("{:?}", value); }
std::string text_of(Type value) { return value.str(); }

std::string text_of(const Array& array) {
  if (!is_shown_in_place(array) || array.size() == 0) return array.type().str() + "{...}";
  std::ostringstream out;
  const int64_t size = array.size();
  out << array.reshaped({&size, 1});
  const std::string list = out.str();
  return fmt::format("{}{{{}}}", array.type().str(), list.substr(1, list.size() - 2));
}

template <class T>
std::string text_of(const std::vector<T>& values) {
  std::vector<std::string> items;
  for (const T& value : values) {
    if (std::ssize(items) == 2 * most_items_shown) {
      items.push_back(fmt::format("... {} in all", values.size()));
      break;
    }
    items.push_back(text_of(value));
  }
  return fmt::format("[{}]", fmt::join(items, ", "));
}

class Printer {
 public:
  std::string print(const std::string& title, const Graph& graph, std::span<const std::string> output_names = {}) {
    for (const Value* input : graph.inputs) name(*input);
    for (size_t i = 0; i < std::min(output_names.size(), graph.outputs.size()); ++i) {
      if (!names_.contains(graph.outputs[i])) names_[graph.outputs[i]] = plain(taken_.claim(output_names[i]));
    }
    print_graph(title, graph, "");
    return std::move(text_);
  }

 private:
  void print_graph(const std::string& title, const Graph& graph, const std::string& indent) {
    text_ += fmt::format("{}{}({}) {{\n", indent, title, definitions(graph.inputs));
    const std::string inner = indent + "  ";
    for (const auto& node : graph.nodes) print_node(*node, inner);
    const std::string results = uses(graph.outputs, inner);
    text_ += fmt::format("{}return {}\n{}}}\n", inner, results, indent);
  }

  void print_node(const Node& node, const std::string& indent) {
    const std::string operands = uses(node.inputs, indent);
    text_ += fmt::format("{}{}{}", indent, node.outputs.empty() ? "" : definitions(node.outputs) + " = ",
                         plain(node.domain.empty() ? node.op : node.domain + '.' + node.op));
    if (node.version != 0) text_ += fmt::format("@{}", node.version);
    text_ += fmt::format("({})", operands);
    for (const Attribute& attribute : node.attributes) {
      text_ += fmt::format(" {}={}", plain(attribute.name), ir::print(attribute.value));
    }
    text_ += '\n';
    for (const Region& region : node.regions) print_graph(plain(region.name), *region.graph, indent + "  ");
  }

  std::string definitions(const std::vector<Value*>& values) {
    std::vector<std::string> items;
    for (const Value* value : values) {
      items.push_back(value ? fmt::format("%{}: {}", name(*value), value->type.str()) : "_");
      if (value && value->default_value) items.back() += " = " + text_of(value->default_value);
    }
    return fmt::to_string(fmt::join(items, ", "));
  }

  /// Also declares the large constants that are met for the first time.
  std::string uses(const std::vector<Value*>& values, const std::string& indent) {
    std::vector<std::string> items;
    for (const Value* value : values) {
      if (!value) {
        items.emplace_back("_");
      } else if (value->constant && is_shown_in_place(value->constant)) {
        items.push_back(text_of(value->constant));
      } else {
        if (value->constant && !names_.contains(value)) {
          text_ += fmt::format("{}%{}: {} = constant\n", indent, name(*value), value->type.str());
        }
        items.push_back('%' + name(*value));
      }
    }
    return fmt::to_string(fmt::join(items, ", "));
  }

  const std::string& name(const Value& value) {
    std::string& name = names_[&value];
    if (name.empty()) name = plain(taken_.claim(value.name.empty() ? std::to_string(unnamed_++) : value.name));
    return name;
  }

  std::string text_;
  Names taken_;
  std::unordered_map<const Value*, std::string> names_;
  int unnamed_ = 0;
};

}  // namespace

std::string plain(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~' && c != ',' && c != '"'; });
  return is_plain ? text : text_of(text);
}

std::string print(const AttributeValue& value) {
  return std::visit([](const auto& held) { return text_of(held); }, value);
}

std::string print(const Model& model) {
  const std::string& name = model.graph->name;
  std::string text = Printer().print(name.empty() ? "graph" : "graph " + plain(name), *model.graph, model.output_names);
  for (const Function& function : model.functions) {
    text += '\n' + Printer().print("function " + plain(function.domain + '.' + function.name), *function.body);
  }
  // The names of sizes are as the model has them.
  return printable(text);
}

}  // namespace clew::ir
