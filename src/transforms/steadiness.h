// Which values of a Loop's body are the same on every trip, or have the same shape.
#pragma once

#include "transforms/control.h"

namespace clew::transforms {

inline bool is_measure(const ir::Node& node) { return node.is("Shape") || node.is("Size"); }

/// Whether each size is a number or has a name. Names come from the model's inputs, and so never vary within a call.
bool has_settled_shape(Term x);

class Steadiness {
 public:
  explicit Steadiness(const Loop& loop) : loop_(loop) {}

  bool keeps_value(Term x);
  bool keeps_shape(Term x);

 private:
  const Loop& loop_;
  std::unordered_map<const ir::Value*, bool> values_, shapes_;
};

}  // namespace clew::transforms
