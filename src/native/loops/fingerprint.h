// Tells equal groups from others, so that the layers of a network share one routine and it is only written once.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

struct Fingerprint {
  /// Equal for two groups just if they differ only in which buffers, symbols and axes they name.
  std::vector<int64_t> words;
  /// In order of first mention.
  std::vector<Buffer*> buffers;
  Exprs symbols;
};

/// The weights must have been packed.
Fingerprint fingerprint_of(const Group& group, Expr worker);

}  // namespace clew::native
