// The graph IR as text for people.
#pragma once

#include <string>

#include "ir/graph.h"

namespace clew::ir {

/// One line a node. Small constants are shown in place, and others by name and type.
std::string print(const Model& model);

/// An attribute's value on one line, shortened if it is long.
std::string print(const AttributeValue& value);

}  // namespace clew::ir
