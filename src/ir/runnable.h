// What every back end makes of a model.
#pragma once

#include <span>
#include <string>

#include "ir/session.h"

namespace clew::ir {

/// A program that has threads and memory of its own, and lends them to one call.
class Lender {
 public:
  /// Runs each part, on any threads, and returns when all are done.
  virtual void run_parts(void (*task)(void* job, int64_t part), void* job, int64_t parts) noexcept = 0;
  /// Memory that no input overlaps, or null to have the back end make an array. An output that is no tensor of
  /// numbers may be asked for as one, and must get null.
  virtual void* place_output(size_t index, DType type, Sizes shape) = 0;

  /// The most parts to ask for.
  int threads = 1;

 protected:
  ~Lender() = default;
};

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
  /// As `run`. An output that is written in the lender's memory stays empty.
  virtual void run_for(Lender& /*lender*/, std::span<const Datum> inputs, std::span<Datum> outputs) const {
    run(inputs, outputs);
  }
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
