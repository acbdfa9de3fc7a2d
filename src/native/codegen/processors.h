// The processors that a library is compiled for, and how it recognises them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "native/codegen/platforms.h"
#include "native/machine/machine.h"

namespace clew::native {

struct Processor {
  std::string name;
  /// It has these features and no others, so the code uses nothing that the library does not check for.
  Machine target;
  std::vector<clew_feature> features;
};

/// The most demanding first. "native" is this machine's. With no names, gives the platform's usual one.
std::vector<Processor> processors_for(const Platform& platform, std::vector<std::string> names);

}  // namespace clew::native
