// Changing which function a loaded library calls.
#pragma once

#include <string_view>

namespace clew::os {

/// From now on, the library that holds `address` calls `replacement` where it called the imported function `name`.
void redirect_import(const void* address, std::string_view name, void* replacement);

}  // namespace clew::os
