// Where a transformation's rules put their nodes. Rules are formulas, so that is this thread's state and no argument.
#pragma once

#include <unordered_map>

#include "ir/builder.h"
#include "passes/fold.h"

namespace clew::transforms {

/// What lasts while the transformations of one graph are expanded.
struct Workspace {
  /// Has the functions that nodes call.
  ir::Model& model;
  /// The main graph or a function's body. Its inputs give the named sizes.
  ir::Graph& root;
  passes::Evaluator evaluate;
  /// The bodies of Loops that were Scans, whose state keeps its shape.
  std::vector<const ir::Graph*> scan_bodies;
  /// Graphs that are done with. They are kept, so that no new value has the address of one that a table still lists.
  std::vector<std::unique_ptr<ir::Graph>> retired;
};

/// New nodes go to the end of a graph for as long as this lives.
class Writing {
 public:
  explicit Writing(Workspace& workspace);
  /// At the user's line that the enclosing one has.
  explicit Writing(ir::Graph& graph);
  /// Into the same graph, for a node of the user's.
  explicit Writing(const ir::Node& origin);
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing();

 private:
  Writing(Workspace& workspace, ir::Graph& graph, std::string location);
  friend Workspace& workspace();
  friend const ir::Builder& builder();

  const Writing* outer_;
  Workspace& workspace_;
  std::string location_;
  ir::Builder builder_;
};

Workspace& workspace();
const ir::Builder& builder();
inline ir::Graph& current_graph() { return builder().graph(); }

/// For a node that is about to go.
void retire_regions(ir::Node& node);

/// Infers the current graph's nodes from `first` on again, through calls.
void infer_from(size_t first);
/// Writes a copy of `body` into the current graph, infers its types, and gives its results.
ir::Values spliced(const ir::Graph& body, const ir::Values& arguments);

}  // namespace clew::transforms
