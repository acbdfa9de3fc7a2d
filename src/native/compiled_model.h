// What compiling gives: plain data, which this process loads, the cache keeps and a library is written from.
#pragma once

#include "ir/graph.h"
#include "native/kernel/loops.h"
#include "native/lower/containers.h"
#include "native/runtime/runtime.h"

namespace clew::native {

struct Scheduled;

struct CompiledModel {
  /// How a value passes between the host and the code.
  struct Port {
    bool is_left_out = true;
    /// Undefined if only the host can look into the value.
    DType type{};
    /// -1 for a size that may vary.
    std::vector<int64_t> shape;
    /// Where the host holds the value, if it does, and what is known of it.
    int64_t handle = -1;
    Type held_type;
    /// Which piece of state this is, if it stays in the stream's memory.
    int64_t state = -1;

    clew_port for_runtime() const { return {static_cast<int>(type), std::ssize(shape), shape.data(), nullptr}; }
  };
  /// What the code has the host run: a node on ONNX Runtime, postponed ones natively, or a print.
  struct External {
    int id = 0;
    std::string node, reason;
    std::shared_ptr<const ir::Model> model;
    Forms forms;
    std::vector<Port> operands, results;
    bool is_postponed = false, is_print = false;
  };

  /// An object file that defines a `clew_entry`, and the packed weights that it expects.
  std::string object;
  std::vector<Array> constants;
  std::vector<Failure> failures;
  int64_t slots = 0;
  /// For a GPU: a `clew_gpu_code`.
  Array gpu_code;
  bool is_random = false;

  /// The ports are the parts of the graph's inputs and outputs.
  std::vector<Port> inputs, outputs;
  Forms input_forms, output_forms;
  /// For each piece of a stream's state.
  std::vector<Carry> carries;
  std::vector<External> externals;
  /// What the host holds when a call starts, by handle.
  std::vector<Array> held;
  /// For `explain`.
  std::string kernels_report, state_report;
};

/// With a `hidden_name`, the entry has that name and is seen only within the library that it is linked into.
CompiledModel compile_model(Scheduled& scheduled, const ir::Graph& graph, const std::string& hidden_name = {});
/// Only as much as the runtime needs: no ports.
CompiledModel compile_loops(LoopProgram& loops, const std::string& hidden_name = {});

/// Has a model use those of another's packed weights that equal its own.
void share_constants(CompiledModel& model, const CompiledModel& other);

/// By their numbers. Those of code that lowering threw away are blank.
std::vector<Failure> failures_in(LoopProgram& loops);

/// The texts of a `clew_failure`.
struct Wording {
  std::string start, rest;
};
Wording wording_of(const Failure& failure);

}  // namespace clew::native
