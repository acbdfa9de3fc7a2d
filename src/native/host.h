// What the native back end needs from the layers beside and above it.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "clew/options.h"
#include "ir/graph.h"
#include "ir/runnable.h"
#include "native/cache/store.h"

namespace clew::native {

struct Host {
  /// Rewrites the model before it is first lowered, which it need never be if the cache has its code.
  std::function<void(ir::Model&)> prepare;
  /// Stands for the model and the options in the cache. Without it, compiled models are not kept there.
  std::optional<Digest> key;
  /// Compiles a model of one node that has no native code. If this is empty, such nodes are an error.
  std::function<std::shared_ptr<const ir::Runnable>(const ir::Model&)> fall_back;
  /// Gives element types and ranks to the outputs of such a model that have none. It goes with `fall_back`.
  std::function<void(ir::Model&)> ask_for_types;
  /// Compiles natively the readers of a result whose rank only a call shows. It too goes with `fall_back`.
  std::function<std::shared_ptr<const ir::Runnable>(const ir::Model&)> compile_postponed;
  /// 0 for one a core.
  int threads = 0;
  bool profile = false, winograd = true;
  Precision precision = Precision::exact;
  Device device = Device::cpu;
  /// Whether the model works in memory common to all such models, as single operators do, and keeps none of its own.
  bool shares_memory = false;
  /// Set for a stream: how many of the last inputs and outputs are its state.
  std::optional<size_t> states;
  /// Empty, or for each input the largest value of each size, to which the host holds calls.
  std::vector<std::vector<int64_t>> most_sizes;
  /// Whether a stream may scatter into its state in place. What that saves has no limit if the trips of a Loop have
  /// none.
  bool keeps_journals = true;
  /// Whether the code calls the host for a `Print`. If not, it leaves those out.
  bool prints = true;
  /// For tests: the passes then choose at random among the ways that are right.
  std::optional<uint64_t> schedule_seed;
  /// If set, the program is verified after each pass and shown to this, which may ask for its text.
  std::function<void(std::string_view pass, const std::function<std::string()>& text)> observe;
};

}  // namespace clew::native
