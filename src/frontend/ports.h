// Matching a call's arguments to a model's inputs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clew/model.h"

namespace clew::frontend {

/// Where each of `count` arguments goes: they are for every input, or just for those without a default.
std::vector<size_t> positions_for(const std::vector<Port>& ports, size_t count, const char* what);

/// One value for each port. One that takes its default has no value.
std::vector<Value> arrange(const std::vector<Port>& ports, const std::vector<Value>& arguments);
std::vector<Value> arrange(const std::vector<Port>& ports, const std::map<std::string, Value>& arguments);

size_t position_of(const std::vector<Port>& inputs, const std::string& name);
std::vector<std::string> names_of(const std::vector<Port>& ports);

/// Throws if a value, which may be traced, is known not to have its port's type or sizes.
void check_argument(const Port& port, const Value& value);

}  // namespace clew::frontend
