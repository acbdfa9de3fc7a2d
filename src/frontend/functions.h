// Records a body as a model-local function, and a call of it.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "clew/value.h"

namespace clew::frontend {

/// What the body captures becomes further arguments.
std::vector<Value> call_as_function(std::string_view domain, const std::string& name,
                                    const std::vector<Value>& arguments,
                                    const std::function<std::vector<Value>(const Value* inputs)>& body, Location where);

}  // namespace clew::frontend
