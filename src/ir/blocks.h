// Memory for arrays. A few large freed blocks are kept, so that repeated calls do not fault their pages in again.
#pragma once

#include <cstddef>

namespace clew::ir {

struct Block {
  void* start = nullptr;
  size_t capacity = 0;
};

/// At least `bytes` long. Throws `Error` if there is not enough memory.
Block allocate_block(size_t bytes);
void free_block(Block block) noexcept;

}  // namespace clew::ir
