// A stream's state, in memory of its own.
#include "native/runtime/runtime.h"

static char* start_of(const clew_state* state, int64_t part) { return state->parts[part].slot.data; }

static int64_t tensor_bytes(const int64_t* shape, int64_t rank, int64_t element_bytes) {
  return clew_count_elements(shape, rank) * element_bytes;
}

static void* room_for(clew_workspace* w, clew_state* state, int64_t part, int64_t bytes) {
  // Never null, which generated code takes for a failure.
  return clew_grow(w, &state->parts[part], bytes == 0 ? 1 : bytes, true) ? start_of(state, part) : NULL;
}

/// Copies between a row-major tensor and the state, in which one axis has moved to the front.
static void copy_state(const clew_state* state, char* plain, bool is_into_state) {
  const int64_t bytes = tensor_bytes(state->shape, state->rank, state->element_bytes), axis = state->outermost;
  if (bytes == 0) return;
  const int64_t rows = clew_count_elements(state->shape, axis), length = axis == 0 ? 1 : state->shape[axis];
  const int64_t run = bytes / rows / length;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < length; ++i, plain += run) {
      char* moved = start_of(state, CLEW_STATE_ELEMENTS) + (i * rows + row) * run;
      __builtin_memcpy(is_into_state ? moved : plain, is_into_state ? plain : moved, run);
    }
  }
}

bool clew_set_state(clew_workspace* w, clew_state* state, const clew_port* port, int64_t element_bytes,
                    int64_t outermost, const void* data) {
  if (!room_for(w, state, CLEW_STATE_ELEMENTS, tensor_bytes(port->sizes, port->rank, element_bytes))) return false;
  state->type = port->type, state->element_bytes = element_bytes, state->rank = port->rank;
  // State of another rank is for other code, which will say where it belongs.
  state->outermost = outermost < port->rank ? outermost : 0;
  for (int64_t axis = 0; axis < port->rank; ++axis) state->shape[axis] = state->next_shape[axis] = port->sizes[axis];
  copy_state(state, (char*)data, true);
  return true;
}

void clew_get_state(const clew_state* state, void* data) { copy_state(state, data, false); }

void* clew_reserve_state(clew_workspace* w, clew_state* state, int64_t part, const int64_t* shape) {
  if (part == CLEW_JOURNAL_VALUES) return room_for(w, state, part, *shape * state->element_bytes);
  if (part == CLEW_JOURNAL_POSITIONS) {
    void* positions = room_for(w, state, part, *shape * (int64_t)sizeof(int64_t));
    if (positions) state->saved = *shape;
    return positions;
  }
  for (int64_t axis = 0; axis < state->rank; ++axis) state->next_shape[axis] = shape[axis];
  return room_for(w, state, part, tensor_bytes(shape, state->rank, state->element_bytes));
}

void clew_settle_state(clew_state* state, bool keeps_changes) {
  for (int64_t axis = 0; axis < state->rank; ++axis)
    state->shape[axis] = state->next_shape[axis] = keeps_changes ? state->next_shape[axis] : state->shape[axis];
  if (keeps_changes) state->saved = 0;
  while (state->saved > 0) {
    const int64_t entry = --state->saved, bytes = state->element_bytes;
    const int64_t* positions = state->parts[CLEW_JOURNAL_POSITIONS].slot.data;
    __builtin_memcpy(start_of(state, CLEW_STATE_ELEMENTS) + positions[entry] * bytes,
                     start_of(state, CLEW_JOURNAL_VALUES) + entry * bytes, bytes);
  }
}
