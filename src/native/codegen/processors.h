// The processors that a library is compiled for, and how it recognises them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "native/machine/machine.h"
#include "native/runtime/library_tables.h"

namespace clew::native {

struct Processor {
  std::string name;
  /// It has these features and no others, so the code uses nothing that the library does not check for.
  Machine target;
  std::vector<clew_feature> features;
};

/// The most demanding first. An empty triple is this machine's, and "native" is its processor. With no names, gives
/// the one that nearly all of the target's machines can stand in for.
std::vector<Processor> processors_for(const std::string& triple, std::vector<std::string> names);

}  // namespace clew::native
