// Memory for arrays. Large freed blocks are kept for a while, so that repeated calls do not fault their pages in again.
#pragma once

#include <cstddef>
#include <memory>

namespace clew::ir {

struct Block {
  void* start = nullptr;
  size_t capacity = 0;
};

/// At least `bytes` long. Throws `Error` if there is not enough memory.
Block allocate_block(size_t bytes);
void free_block(Block block) noexcept;
/// Gives back all that are kept, after work that will not be repeated.
void free_kept_blocks();

/// Memory that is not kept for the next array once it is freed, as its size will not be asked for again.
std::shared_ptr<void> allocate_once(size_t bytes);

}  // namespace clew::ir
