// A node, as rules read it.
#pragma once

#include "ops/registry.h"
#include "transforms/shapes.h"

namespace clew::transforms {

struct Step {
  ir::Node& node;

  /// None if the input is left out.
  Term operator[](size_t i) const { return node.input(i); }
  Terms inputs() const { return terms_of(node.inputs); }
  /// The node is given this output if it lacks it.
  Term result(size_t i = 0) const;

  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const {
    return ops::attribute<int64_t>(node, name, otherwise);
  }
  bool flag(std::string_view name) const { return integer(name, 0) != 0; }
  double real(std::string_view name) const { return ops::attribute<float>(node, name); }
  std::string text(std::string_view name) const { return ops::attribute<std::string>(node, name); }
  Integers list(std::string_view name, const Integers& otherwise = {}) const {
    return ops::attribute<Integers>(node, name, otherwise);
  }
  /// The attribute "axis", of the first input.
  int64_t axis() const { return (*this)[0].axis(integer("axis")); }

  /// The elements of an input, which must not depend on the model's data. Empty if it is left out.
  Integers constants(size_t i, std::string_view what) const;
  /// The same for axes of the first input. If there are none, its first `otherwise`.
  Integers axes(size_t i, int64_t otherwise) const;
  /// Those of a reduction, in order.
  Integers reduced_axes() const;
};

/// Computes a node's results with other operators.
using Definition = std::function<Terms(const Step&)>;

/// Rules by operator. Outside `ai.onnx` the domain comes first, and a row may list several with spaces between.
template <class Rule>
using Rows = std::vector<std::pair<std::string_view, Rule>>;

std::string qualified_name(const ir::Node& node);

template <class Rule>
class Table {
 public:
  Table(std::initializer_list<Rows<Rule>> groups) {
    for (const Rows<Rule>& rows : groups) {
      for (const auto& [names, rule] : rows) {
        for (const std::string_view name : ops::words_of(names)) rules_.emplace(name, rule);
      }
    }
  }

  /// Null if there is none. A node that stays at an old version may mean something else.
  const Rule* find(const ir::Node& node) const {
    const auto found = node.version == 0 ? rules_.find(qualified_name(node)) : rules_.end();
    return found == rules_.end() ? nullptr : &found->second;
  }

 private:
  std::unordered_map<std::string, Rule> rules_;
};

/// An error that names its node already.
struct NodeFailure : Error {
  using Error::Error;
};

/// Runs the work for one node, at its line. An error then starts with `what`, such as "cannot differentiate".
void for_node(const ir::Node& node, std::string_view what, const std::function<void()>& work);

}  // namespace clew::transforms
