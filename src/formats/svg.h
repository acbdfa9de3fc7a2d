// Has Graphviz lay a graph out. It runs as a program, so that Clew links none of its many libraries.
#pragma once

#include <string>
#include <string_view>

namespace clew::formats {

/// Uses the `dot` that Clew was built with or, where that is gone, the one on the PATH.
std::string render_svg(std::string_view dot_text);

}  // namespace clew::formats
