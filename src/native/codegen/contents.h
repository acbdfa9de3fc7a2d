// All the code of a model that will never compile again, and what its tables say: a library, or a prepared model.
#pragma once

#include "native/codegen/processors.h"
#include "native/compiled_model.h"
#include "native/loops/needs.h"

namespace clew::native {

struct Contents {
  struct Port {
    /// As messages call it.
    std::string name;
    Type type;
    /// The largest value of each size. Empty if none is open, or if none has a limit.
    std::vector<int64_t> most;
  };
  struct Variant {
    std::string entry;
    CompiledModel model;
  };
  struct Code {
    Processor processor;
    /// In the order to try them.
    std::vector<Variant> variants;
  };

  std::vector<Port> inputs, outputs, states;
  std::vector<Array> initial;
  /// The most demanding first.
  std::vector<Code> codes;
  /// Why some valid inputs have no code, if so.
  std::string limits;
  Needs needs;
};

}  // namespace clew::native
