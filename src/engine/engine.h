// Picks the back end that runs a model, and caches what has been compiled.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "clew/options.h"
#include "ir/graph.h"
#include "ir/runnable.h"
#include "ir/session.h"

namespace clew::engine {

/// As `formats::read_model`. What that gives for a large file is kept on disk, and found again by the file's contents.
ir::Model load(const std::filesystem::path& path);
/// From the contents of a file that has no external data.
ir::Model load_bytes(std::string_view bytes);
/// As `ops::register_schemas`, for a schema file's text. What is kept on disk is told apart by these too.
void register_schemas(std::string_view json);

/// Takes a snapshot of the model and its weights.
std::shared_ptr<const ir::Runnable> compile(const ir::Model& model, const CompileOptions& options);

/// As `compile`, but gives an earlier result again if the graph, the options and every weight are the same. Native
/// code is made for inputs of any sizes. No weight may be borrowed.
///
/// The model may still have its transformations. Its code is then made for the sizes and weights at hand, and again
/// with those left open that a later call changes. Such weights become further inputs, which are added to `inputs`.
std::shared_ptr<const ir::Runnable> compile_cached(ir::Model model, const CompileOptions& options,
                                                   std::vector<Datum>& inputs);

/// Replaces the derivatives and batches in a graph of the model, if it has any, by standard operators.
void expand_transformations(ir::Graph& root, ir::Model& model);
/// Runs a node of a graph, for the passes that fold constants.
void evaluate(const ir::Node& node, std::span<const Datum> inputs, std::span<Datum> outputs);

/// One eager call of an operator at its newest version.
struct OperatorCall {
  std::string_view domain, op;
  std::span<const Attribute> attributes;
  /// An empty entry is an optional input that is left out.
  std::span<const Datum> inputs;
};

/// Runs the call as a one-node graph with `outputs.size()` outputs. Compiles only on the first call of its kind.
void run_operator(const OperatorCall& call, std::span<Datum> outputs, const CompileOptions& options);

/// Compiles a model whose last `states` outputs feed its last inputs. Takes over a model that nobody else holds.
std::unique_ptr<ir::Session> open_session(ir::Model model, size_t states, const CompileOptions& options);

}  // namespace clew::engine
