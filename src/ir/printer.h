// The graph IR as text for people.
#pragma once

#include <string>

#include "ir/graph.h"

namespace clew::ir {

/// One line a node. Small constants are shown in place, and others by name and type.
std::string print(const Model& model);

/// An attribute's value on one line, shortened if it is long.
std::string print(const AttributeValue& value);

/// The element at a row-major position. Strings are quoted.
std::string element_text(const Array& array, int64_t position);

/// A name as it is, or quoted if it could be taken for something else or could steer a terminal.
std::string plain(const std::string& text);

}  // namespace clew::ir
