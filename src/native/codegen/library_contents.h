// What goes into a library, once its code is compiled.
#pragma once

#include "native/codegen/processors.h"
#include "native/compiled_model.h"

namespace clew::native {

struct LibraryPort {
  /// As messages call it.
  std::string name;
  Type type;
};

struct LibraryVariant {
  std::string entry;
  CompiledModel model;
};

struct LibraryContents {
  struct Code {
    Processor processor;
    /// In the order to try them.
    std::vector<LibraryVariant> variants;
  };
  std::string name;
  std::vector<LibraryPort> inputs, outputs;
  /// The most demanding first.
  std::vector<Code> codes;
  /// Why some valid inputs have no code, if so.
  std::string limits;
};

}  // namespace clew::native
