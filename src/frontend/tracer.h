// Records operators as a graph.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <span>
#include <vector>

#include "clew/eager.h"
#include "frontend/symbol.h"

namespace clew::frontend {

/// This thread's tracer; null when operators run at once.
Tracer* current_tracer();
/// What this thread's eager calls run on.
const std::shared_ptr<const CompileOptions>& eager_options();

/// It is its thread's current tracer for as long as it lives.
class Tracer {
 public:
  Tracer();

  /// Records into a new graph for as long as it lives.
  class Body {
   public:
    /// A region sees the values around it. A function cannot, so those that it reads become further inputs.
    enum class Kind : uint8_t { region, function };
    Body(Tracer& tracer, Kind kind, std::string description);
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;
    ~Body();

    /// The outer values for a function's further inputs.
    const std::vector<ir::Value*>& captured() const { return tracer_.frames_.back().captured; }
    std::unique_ptr<ir::Graph> take() { return std::move(graph_); }

   private:
    Tracer& tracer_;
    Kind kind_;
    std::unique_ptr<ir::Graph> graph_ = std::make_unique<ir::Graph>();
  };

  ir::Model& model() { return model_; }
  /// The innermost graph.
  ir::Graph& graph() { return *open_.back().graph; }
  bool is_open(const Scope& scope) const {
    return scope.depth < open_.size() && open_[scope.depth].scope.get() == &scope;
  }

  /// What stands for `value` in the innermost graph. Throws if it is traced and out of scope.
  ir::Value* use(const Value& value, Location where) { return use(value, frames_.size() - 1, where); }
  std::vector<ir::Value*> use(std::span<const Value> values, Location where);
  /// The user's handle to a value that the innermost graph can see.
  Value wrap(ir::Value* value) const;
  std::vector<Value> wrap(std::span<ir::Value* const> values) const;
  Value add_input(Type type, std::string name = {});

  /// Adds a node to the innermost graph, as `ir::Builder` does, with errors at the user's line.
  ir::Node& add_node(ir::Node node, Location where);

  /// Infers the types of the innermost graph's nodes from this one on, and tolerates shapes that clash.
  void infer_from(size_t first);

  /// The model, once its outputs are set.
  ir::Model finish();

  /// How often host code has asked for a traced value's rank, and so may have built on the answer.
  size_t rank_queries = 0;

 private:
  struct Open {
    std::shared_ptr<const Scope> scope;
    ir::Graph* graph;
  };
  /// The main graph or a function's body, with the regions in it.
  struct Frame {
    size_t depth = 0;
    boost::unordered_flat_map<const void*, std::pair<Array, ir::Value*>> constants;
    boost::unordered_flat_map<ir::Value*, ir::Value*> input_for;
    std::vector<ir::Value*> captured;
  };

  ir::Value* use(const Value& value, size_t frame, Location where);
  ir::Value* constant(const Array& array, std::string_view name, Frame& frame);
  ir::Value* composite(const Datum& datum, Location where);

  ir::Model model_;
  bool has_old_versions_ = false;
  std::vector<Open> open_;
  std::vector<Frame> frames_;
  detail::UseTracer active_{this};
};

}  // namespace clew::frontend
