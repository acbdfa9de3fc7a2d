// The standard operators as libonnx defines them.
#pragma once

#include <memory>
#include <set>

#include "ops/schema.h"

namespace clew::ops {

/// Every version of an operator.
std::vector<Schema> libonnx_schemas(std::string_view domain, std::string_view op);
std::set<std::string> libonnx_names(std::string_view domain);
/// 0 for a domain that is not ONNX's.
int libonnx_newest_opset(std::string_view domain);

/// The body for the node's attributes and input types, untyped and at its own opset; null if there is none for them.
std::unique_ptr<ir::Graph> libonnx_function_body(const ir::Node& node, const Schema& schema);

}  // namespace clew::ops
