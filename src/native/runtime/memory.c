// Memory that grows on demand, and that calls keep between them.
#include "native/runtime/runtime.h"

enum { LEAST_BYTES_TRIMMED = 256 << 10 };

int64_t clew_count_elements(const int64_t* shape, int64_t rank) {
  int64_t count = 1;
  bool overflows = false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0 || shape[axis] > CLEW_MAX_BYTES) return -1;
    // Checked multiplication would call a compiler's own library on some targets.
    const bool is_too_large = __builtin_clzll(count | 1) + __builtin_clzll(shape[axis] | 1) <= 64;
    overflows = (overflows || is_too_large) && shape[axis] != 0;
    count = is_too_large ? 1 : count * shape[axis];
  }
  return overflows || count > CLEW_MAX_BYTES ? -1 : count;
}

void* clew_allocate(const clew_setup* setup, int64_t bytes) {
  return setup->allocate ? setup->allocate(setup->user, CLEW_ALIGNMENT, clew_aligned(bytes))
                         : clew_system_allocate(clew_aligned(bytes));
}

void clew_release(const clew_setup* setup, void* memory) {
  if (!setup->allocate) {
    clew_system_release(memory);
  } else if (setup->release) {
    setup->release(setup->user, memory);
  }
}

void clew_empty(clew_workspace* w, clew_memory* memory) {
  if (memory->room > 0) clew_release(&w->setup, memory->slot.data);
  w->bytes -= memory->room;
  *memory = (clew_memory){{memory, 0}, 0};
}

bool clew_grow(clew_workspace* w, clew_memory* memory, int64_t bytes, bool keeps_contents) {
  if (bytes < 0 || bytes > CLEW_MAX_BYTES)
    return clew_fail(w, CLEW_ERROR_MEMORY, "", "a tensor is too large for any memory", NULL, 0);
  clew_slot* slot = &memory->slot;
  if (bytes <= slot->bytes) return true;
  // Doubling keeps the cost of appending linear; the same goes for tensors that grow a little on each trip.
  const int64_t ample = slot->bytes + (keeps_contents ? slot->bytes : slot->bytes / 4);
  const int64_t wanted = clew_aligned(bytes > ample || ample > CLEW_MAX_BYTES ? bytes : ample);
  if (bytes <= memory->room) {
    slot->bytes = wanted < memory->room ? wanted : memory->room;
    return true;
  }
  if (w->is_fixed)
    return clew_fail(w, CLEW_ERROR_MEMORY, "", "a tensor of {} bytes needs more memory than was set aside", &bytes, 1);
  if (!keeps_contents) clew_empty(w, memory);
  void* data = clew_allocate(&w->setup, wanted);
  if (!data)
    return clew_fail(w, CLEW_ERROR_MEMORY, "", "there is not enough memory for a tensor of {} bytes", &bytes, 1);
  if (slot->bytes > 0) __builtin_memcpy(data, slot->data, slot->bytes);
  clew_empty(w, memory);
  *memory = (clew_memory){{data, wanted}, wanted};
  w->bytes += wanted;
  return true;
}

void clew_trim(clew_workspace* w) {
  for (int64_t i = 0; i < w->slot_count; ++i) {
    clew_memory* memory = &w->slots[i];
    if (memory->room < LEAST_BYTES_TRIMMED) continue;
    if (memory->slot.bytes < memory->room / 4) clew_empty(w, memory);
    memory->slot.bytes = 0;
  }
}
