// A scheduled program in words.
#pragma once

#include <string>

#include "native/kernel/program.h"

namespace clew::native {

/// Lists the kernels within the control flow, with the nodes that each covers. `external` describes a call by its id.
std::string report(Program& program, const std::function<std::string(int id)>& external);

}  // namespace clew::native
