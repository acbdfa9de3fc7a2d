// Which values have a derivative that matters: they depend on a source, and a result depends on them.
#pragma once

#include <unordered_set>

#include "transforms/derivatives/rules.h"

namespace clew::transforms {

class Activity {
 public:
  /// For the current graph's nodes from `first` on. Writes out the definitions of active operators that have no rule,
  /// and throws if one has neither. Of the sources and results, none stands for one to leave out.
  Activity(size_t first, const Terms& sources, const Terms& results);

  bool operator()(Term x) const { return active_.contains(x.value()); }
  bool operator()(const ir::Node& node) const;

 private:
  std::unordered_set<const ir::Value*> active_;
};

inline constexpr std::string_view kCannotDifferentiate = "cannot differentiate";

}  // namespace clew::transforms
