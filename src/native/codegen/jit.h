// Loads object code into this process.
#pragma once

#include <memory>
#include <string_view>

#include "native/runtime/abi.h"

namespace clew::native {

struct LoadedCode {
  clew_entry entry = nullptr;
  /// The code is unloaded when this goes.
  std::shared_ptr<void> owner;
};

LoadedCode load_code(std::string_view object);

}  // namespace clew::native
