#include "formats/source/statements.h"

#include <algorithm>
#include <unordered_map>

#include "formats/cpp_text.h"
#include "formats/source/calls.h"
#include "ops/effects.h"
#include "types/fail.h"

namespace clew::formats::source {
namespace {

using Values = std::span<ir::Value* const>;
using Types = std::vector<Type>;

/// A value that is read once is written where it is read, if it is this short.
bool fits_in_place(const std::string& text) { return text.size() <= 60 && text.find('\n') == std::string::npos; }

Types types_of(Values values) {
  Types types;
  for (const ir::Value* value : values) types.push_back(value ? value->type : Type());
  return types;
}

/// Several values travel as a tuple, one as itself, and none as `none`.
std::string packed_type(const Types& types) {
  std::vector<std::string> names;
  for (const Type& type : types) names.push_back(cpp_type(type));
  if (names.size() > 1) return "std::tuple<" + commas(names) + '>';
  return names.empty() ? "None" : names[0];
}

/// C++ wants the same type on every path, where ONNX lets a value stand for an optional one, or leaves a type unsaid.
Expression converted(Expression expression, Type from, Type to) {
  const std::string have = cpp_type(from), want = cpp_type(to);
  if (have == want) return expression;
  if (have == "Value" || want == "Value") return {fmt::format("{}({})", want, expression.text)};
  return {fmt::format("op::{}({})", to.kind() == Type::Kind::optional ? "Optional" : "OptionalGetElement",
                      expression.text)};
}

std::string declaration(const std::string& identifier, const std::string& text) {
  return fmt::format("const auto {} = {};\n", identifier, text);
}

class Writer {
 public:
  Writer(Identifiers& identifiers, Constants& constants) : identifiers_(identifiers), constants_(constants) {}

  std::string write(const ir::Graph& graph, std::span<const std::string> parameters) {
    count_reads(graph);
    for (size_t i = 0; i < parameters.size(); ++i) expressions_[graph.inputs[i]] = {parameters[i]};
    write_nodes(graph);
    const auto results = read_all(graph.outputs, types_of(graph.outputs));
    const std::string result = undeclared(results.size() == 1 ? results[0] : braced(results));
    return fmt::format("{}return {};\n", lines_, result);
  }

 private:
  /// A read from inside a body counts twice, so that no work moves into the body.
  void count_reads(const ir::Graph& graph) {
    const auto count = [&](Values values) {
      for (const ir::Value* value : values) {
        if (value) reads_[value] += value->owner == &graph ? 1 : 2;
      }
    };
    for (const auto& node : graph.nodes) {
      count(node->inputs);
      for (const ir::Region& region : node->regions) count_reads(*region.graph);
    }
    count(graph.outputs);
  }

  bool is_read(const ir::Value* value) const { return reads_.contains(value); }

  Expression read(const ir::Value* value) {
    if (!value) return {"none"};
    const auto [entry, is_new] = expressions_.try_emplace(value);
    if (is_new) entry->second = {constants_.tensor(value->constant, value->name)};
    return entry->second;
  }

  std::vector<std::string> read_all(Values values, const Types& types) {
    std::vector<std::string> items;
    for (size_t i = 0; i < values.size(); ++i)
      items.push_back(converted(read(values[i]), values[i]->type, types[i]).text);
    return items;
  }

  std::string read_packed(Values values, const Types& types) {
    const auto items = read_all(values, types);
    if (items.size() > 1) return "std::tuple" + braced(items);
    return items.empty() ? "none" : items[0];
  }

  /// A trip count or a condition.
  std::string read_scalar(const ir::Value* value, DType dtype) {
    if (!value) return "none";
    if (value->constant && value->constant.size() == 1) {
      if (const auto text = literal(value->constant.reshaped({}))) return *text;
    }
    return converted(read(value), value->type, value->type ? value->type : Type::tensor(dtype)).text;
  }

  std::string declare(const std::string& text, std::string_view name, std::string_view otherwise) {
    const std::string identifier = identifiers_.claim(name, otherwise);
    lines_ += declaration(identifier, text);
    last_declared_ = {identifier, text};
    return identifier;
  }

  /// Takes back the last statement if it only names the result.
  std::string undeclared(std::string result) {
    const auto& [identifier, text] = last_declared_;
    const std::string statement = declaration(identifier, text);
    if (result != identifier || !lines_.ends_with(statement)) return result;
    lines_.resize(lines_.size() - statement.size());
    return text;
  }

  /// `otherwise` names a value whose own name says nothing.
  void define(const ir::Value* value, Expression expression, std::string_view otherwise) {
    if (!is_read(value)) return;
    const std::string& text = expression.text;
    const bool is_name = text.find_first_of("( ") == std::string::npos && !expression.is_infix;
    if (!is_name && (reads_.at(value) > 1 || !fits_in_place(text))) {
      expression = {declare(text, value->name, otherwise)};
    }
    expressions_[value] = std::move(expression);
  }

  /// Defines the values from `packed`, a tuple or struct whose members have the types `held`.
  void unpack(Values values, const Types& held, const std::string& packed, std::string_view otherwise) {
    if (std::ranges::none_of(values, [&](const ir::Value* value) { return is_read(value); })) return;
    if (values.size() == 1) return define(values[0], converted({packed}, held[0], values[0]->type), otherwise);
    std::vector<std::string> names;
    for (const ir::Value* value : values) {
      names.push_back(is_read(value) ? identifiers_.claim(value->name, otherwise) : identifiers_.claim("unused"));
    }
    lines_ += fmt::format("const auto [{}] = {};\n", commas(names), packed);
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i]) define(values[i], converted({names[i]}, held[i], values[i]->type), otherwise);
    }
  }

  void write_nodes(const ir::Graph& graph) {
    for (const auto& node : graph.nodes) {
      // Control flow with a check in it is written where it stands, whoever reads its results.
      if (ops::has_effect(*node) && node->output(0)) reads_[node->outputs[0]] += 2;
      if (ops::is_check(*node)) {
        write_check(*node);
      } else if (node->regions.empty()) {
        write_operator(*node);
      } else if (node->is("If")) {
        write_if(*node);
      } else if (node->is("Loop")) {
        write_loop(*node);
      } else if (node->is("Scan")) {
        write_scan(*node);
      } else if (node->is("SequenceMap")) {
        write_sequence_map(*node);
      } else {
        fail("{} has a body, and Clew has no way to write one for this operator", node->describe());
      }
    }
  }

  void write_check(const ir::Node& node) {
    std::vector<std::string> pieces;
    for (const std::string& piece : ops::effect_of(node).pieces) {
      std::string& escaped = pieces.emplace_back();
      for (const char c : piece) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
    }
    std::vector<std::string> arguments = read_all(node.inputs, types_of(node.inputs));
    arguments.insert(arguments.begin() + 1, cpp_string(fmt::to_string(fmt::join(pieces, "{}"))));
    lines_ += fmt::format("clew::check({});\n", commas(arguments));
  }

  void write_operator(const ir::Node& node) {
    std::vector<Expression> operands;
    for (const ir::Value* input : node.inputs) operands.push_back(read(input));
    const Call call = spell_call(node, operands, constants_);
    const std::string& text = call.expression.text;
    const auto is_wanted = [&](const ir::Value* output) { return is_read(output); };
    const bool has_one = std::ranges::count_if(node.outputs, is_wanted) == 1;
    if (call.result == Call::Result::single) return define(node.outputs[0], call.expression, node.op);
    if (call.result == Call::Result::record && !has_one) {
      std::vector<ir::Value*> outputs = node.outputs;
      outputs.resize(call.members.size());
      return unpack(outputs, types_of(outputs), text, node.op);
    }
    const std::string whole = has_one && call.result == Call::Result::record ? text : declare(text, "", node.op);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ir::Value* output = node.outputs[i];
      if (!output) continue;
      const Expression part{call.result == Call::Result::record ? whole + '.' + call.members[i]
                                                                : fmt::format("{}[{}]", whole, i)};
      define(output, call.result == Call::Result::untyped ? converted(part, {}, output->type) : part, node.op);
    }
  }

  struct Lambda {
    std::string parameters, statements, result;

    bool is_short() const { return statements.empty() && fits_in_place(result); }
    std::string text(bool on_one_line) const {
      const std::string head = parameters.empty() ? "[&] {" : "[&](" + parameters + ") {";
      if (on_one_line) return fmt::format("{} return {}; }}", head, result);
      return fmt::format("{}\n{}}}", head, indented(statements + "return " + result + ';'));
    }
  };

  /// Each group of the body's inputs is one parameter. `spell_result` is called once the body's nodes are written.
  template <class SpellResult>
  Lambda lambda(const ir::Graph& body, const std::vector<std::pair<Values, const char*>>& groups,
                const SpellResult& spell_result) {
    std::string outer_lines = std::exchange(lines_, {});
    std::vector<std::string> parameters;
    for (const auto& [values, role] : groups) {
      parameters.push_back("const " + packed_type(types_of(values)) + '&');
      if (std::ranges::none_of(values, [&](const ir::Value* value) { return is_read(value); })) continue;
      const std::string name = identifiers_.claim(values.size() == 1 ? values[0]->name : "", role);
      parameters.back() += ' ' + name;
      unpack(values, types_of(values), name, role);
    }
    write_nodes(body);
    std::string result = undeclared(spell_result());
    return {commas(parameters), std::exchange(lines_, std::move(outer_lines)), std::move(result)};
  }

  void write_if(const ir::Node& node) {
    const Types types = types_of(node.outputs);
    const auto branch = [&](const ir::Graph& body) {
      return lambda(body, {}, [&] { return read_packed(body.outputs, types); });
    };
    const Lambda then = branch(node.region("then_branch")), otherwise = branch(node.region("else_branch"));
    const bool is_short = then.is_short() && otherwise.is_short();
    const std::string condition = read_scalar(node.inputs[0], DType::boolean);
    unpack(node.outputs, types, fmt::format("If({}, {}, {})", condition, then.text(is_short), otherwise.text(is_short)),
           "choice");
  }

  /// Defines the outputs of a Loop or Scan: the last state, and then what the body's `slices` were stacked into.
  void finish_loop(const ir::Node& node, const std::string& call, const Types& state, Values slices) {
    std::vector<ir::Value*> outputs = node.outputs;
    outputs.resize(state.size() + slices.size());
    if (slices.empty()) return unpack(outputs, state, call, "last");
    const std::string whole = declare(call, "", node.op);
    unpack(Values(outputs).first(state.size()), state, whole + ".state", "last");
    unpack(Values(outputs).subspan(state.size()), types_of(slices), whole + ".outputs", "stacked");
  }

  void write_loop(const ir::Node& node) {
    const ir::Graph& body = node.region("body");
    const Values carried = Values(body.inputs).subspan(2), slices = Values(body.outputs).subspan(1 + carried.size());
    const Types state = types_of(carried);
    // A body runs only while its condition holds.
    expressions_[body.inputs[1]] = {"Tensor<bool>(true)"};
    const Lambda step = lambda(body, {{Values(body.inputs).first(1), "trip"}, {carried, "state"}}, [&] {
      std::vector parts{read_scalar(body.outputs[0], DType::boolean),
                        read_packed(Values(body.outputs).subspan(1, carried.size()), state)};
      if (!slices.empty()) parts.push_back(read_packed(slices, types_of(slices)));
      const bool goes_on = parts[0] == "true" || parts[0] == expressions_[body.inputs[1]].text;
      if (!goes_on) return "LoopReturn" + braced(parts);
      return slices.empty() ? parts[1] : "ScanReturn" + braced(std::span(parts).subspan(1));
    });
    const std::string count = read_scalar(node.input(0), DType::int64),
                      condition = read_scalar(node.input(1), DType::boolean);
    const std::string first = read_packed(Values(node.inputs).last(carried.size()), state);
    finish_loop(node, fmt::format("Loop({}, {}, {}, {})", count, condition, first, step.text(false)), state, slices);
  }

  void write_scan(const ir::Node& node) {
    static const std::vector<std::string> attributes{"scan_input_axes", "scan_input_directions", "scan_output_axes",
                                                     "scan_output_directions"};
    const ir::Graph& body = node.region("body");
    const size_t count = body.inputs.size() - node.get<int64_t>("num_scan_inputs");
    const Values carried = Values(body.inputs).first(count), items = Values(body.inputs).subspan(count);
    const Values slices = Values(body.outputs).subspan(count);
    const Types state = types_of(carried);
    const Lambda step = lambda(body, {{carried, "state"}, {items, "item"}}, [&] {
      const std::string next = read_packed(Values(body.outputs).first(count), state);
      return slices.empty() ? next : fmt::format("ScanReturn{{{}, {}}}", next, read_packed(slices, types_of(slices)));
    });
    std::vector arguments{read_packed(Values(node.inputs).first(count), state),
                          read_packed(Values(node.inputs).subspan(count), types_of(items)), step.text(false)};
    if (const auto fields = spell_fields(node, attributes, constants_); !fields.empty())
      arguments.push_back(braced(fields));
    finish_loop(node, "Scan(" + commas(arguments) + ')', state, slices);
  }

  void write_sequence_map(const ir::Node& node) {
    const ir::Graph& body = node.region("body");
    std::vector<std::pair<Values, const char*>> items;
    for (size_t i = 0; i < body.inputs.size(); ++i) items.emplace_back(Values(body.inputs).subspan(i, 1), "item");
    const Lambda step = lambda(body, items, [&] { return read_packed(body.outputs, types_of(body.outputs)); });
    const std::string inputs = read_packed(node.inputs, types_of(node.inputs));
    unpack(node.outputs, types_of(node.outputs), fmt::format("SequenceMap({}, {})", inputs, step.text(false)),
           "mapped");
  }

  Identifiers& identifiers_;
  Constants& constants_;
  std::unordered_map<const ir::Value*, int> reads_;
  std::unordered_map<const ir::Value*, Expression> expressions_;
  /// The statements so far of the function or lambda that is being written.
  std::string lines_;
  std::pair<std::string, std::string> last_declared_;
};

}  // namespace

std::string spell_statements(const ir::Graph& graph, std::span<const std::string> parameters, Identifiers& identifiers,
                             Constants& constants) {
  return Writer(identifiers, constants).write(graph, parameters);
}

}  // namespace clew::formats::source
