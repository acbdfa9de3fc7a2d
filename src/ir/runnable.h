// What every back end makes of a model.
#pragma once

#include <span>
#include <string>

#include "ir/session.h"

namespace clew::ir {

/// All members may be called from many threads at once.
class Runnable {
 public:
  Runnable() = default;
  Runnable(const Runnable&) = delete;
  Runnable& operator=(const Runnable&) = delete;
  virtual ~Runnable() = default;

  /// One entry for each of the graph's inputs and outputs. An empty input takes its default. An output that already
  /// holds an exclusive array of the right type and shape may be written in place; the spans must not overlap.
  /// Throws `Error` for inputs of the wrong number, type or shape.
  virtual void run(std::span<const Datum> inputs, std::span<Datum> outputs) const = 0;
  /// How the model runs, for people: kernels, what fused, and what fell back and why.
  virtual std::string explain() const = 0;
  /// The nodes that the native back end hands to ONNX Runtime.
  virtual int fallback_nodes() const { return 0; }
  /// As `Session::prepare`.
  virtual std::unique_ptr<Session> prepare(const Preparation& /*preparation*/) const {
    throw Error("`prepare` needs the native back end, as ONNX Runtime allocates in each call");
  }
};

}  // namespace clew::ir
