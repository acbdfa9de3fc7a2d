// One operator without bodies, as the C++ expression that a person would write for it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/source/constants.h"
#include "ir/graph.h"

namespace clew::formats::source {

struct Call {
  /// What the expression gives: the node's one output, a struct, a vector, or `Values`, which have no static type.
  enum class Result : uint8_t { single, record, list, untyped };

  Expression expression;
  Result result = Result::single;
  /// Of a record: one for each output that the operator can have.
  std::vector<std::string> members;
};

/// `operands` has an entry for each input of the node.
Call spell_call(const ir::Node& node, std::span<const Expression> operands, Constants& constants);

/// The node's attributes with these names, as `.name = value`, in this order.
std::vector<std::string> spell_fields(const ir::Node& node, std::span<const std::string> names, Constants& constants);

}  // namespace clew::formats::source
