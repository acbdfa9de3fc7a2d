// The small language in which a schema file gives the shapes of outputs. `docs/files.md` describes it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ops/schema.h"

namespace clew::ops {

/// What the first of the output's rules that applies gives; nothing if that depends on what is not known.
std::optional<std::vector<Dim>> shape_by_rules(const Parameter& output, const Schema& schema, const ir::Node& node);

/// Throws if the rule is malformed or names something that the schema lacks.
void check_shape_rule(std::string_view rule, const Schema& schema);

}  // namespace clew::ops
