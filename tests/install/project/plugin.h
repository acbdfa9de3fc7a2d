#pragma once

#include <functional>
#include <ostream>
#include <string>

/// Prints what a model that multiplies by `number()` gives, and then loads the file `name`.
extern "C" [[gnu::visibility("default")]] void use_clew(const std::string& name, const std::function<float()>& number,
                                                        std::ostream& out);
