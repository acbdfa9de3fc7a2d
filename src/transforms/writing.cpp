#include "transforms/writing.h"

#include "ir/splice.h"
#include "ops/infer.h"

namespace clew::transforms {
namespace {

thread_local const Writing* innermost = nullptr;

}  // namespace

Writing::Writing(Workspace& workspace, ir::Graph& graph, std::string location)
    : outer_(std::exchange(innermost, this)),
      workspace_(workspace),
      location_(std::move(location)),
      builder_(graph, ops::infer, location_) {}

Writing::Writing(Workspace& workspace) : Writing(workspace, workspace.root, {}) {}
Writing::Writing(ir::Graph& graph) : Writing(workspace(), graph, innermost->location_) {}
Writing::Writing(const ir::Node& origin)
    : Writing(workspace(), current_graph(), origin.location.empty() ? innermost->location_ : origin.location) {}
Writing::~Writing() { innermost = outer_; }

Workspace& workspace() { return innermost->workspace_; }
const ir::Builder& builder() { return innermost->builder_; }

void retire_regions(ir::Node& node) {
  for (ir::Region& region : node.regions) workspace().retired.push_back(std::move(region.graph));
}

void infer_from(size_t first) { ops::infer(current_graph(), first, workspace().model, ops::ShapeErrors::tolerate); }

ir::Values spliced(const ir::Graph& body, const ir::Values& arguments) {
  const size_t first = current_graph().nodes.size();
  ir::Values results = ir::splice(body, current_graph(), arguments);
  infer_from(first);
  return results;
}

}  // namespace clew::transforms
