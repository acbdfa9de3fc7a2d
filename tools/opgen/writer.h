// Writes the C++ header and source for a set of operator schemas.
#pragma once

#include <string>
#include <vector>

#include "ops/schema.h"

namespace clew::opgen {

struct Request {
  std::vector<const ops::Schema*> schemas;
  /// Inside `clew`, such as "op::ml".
  std::string name_space;
  /// How the source includes the header.
  std::string header_name;
  /// The opset that calls are pinned to; 0 for the newest.
  int opset = 0;
  /// A schema file that the program must register before it calls the operators; empty if Clew knows them.
  std::string schema_json;
};

struct Generated {
  std::string header, source;
};

Generated generate(const Request& request);

}  // namespace clew::opgen
