// A stream's state, in memory of its own.
#include "native/runtime/runtime.h"

static char* start_of(const clew_state* state, int64_t part) { return state->parts[part].slot.data; }

static int64_t tensor_bytes(const int64_t* shape, int64_t rank, int64_t element_bytes) {
  return clew_count_elements(shape, rank) * element_bytes;
}

static int64_t state_bytes(const clew_state* state) {
  return tensor_bytes(clew_shape_of(state), state->rank, state->element_bytes);
}

/// Of one step along the slowest axis.
static int64_t row_bytes(const clew_state* state) {
  int64_t bytes = state->element_bytes;
  for (int64_t axis = 0; axis < state->rank; ++axis)
    bytes *= axis == state->layout.outermost ? 1 : clew_shape_of(state)[axis];
  return bytes;
}

static char* first_element(const clew_state* state) {
  return start_of(state, CLEW_STATE_ELEMENTS) + state->marks[CLEW_RING_START] * row_bytes(state);
}

static void* room_for(clew_workspace* w, clew_state* state, int64_t part, int64_t bytes) {
  // Never null, which generated code takes for a failure.
  return clew_grow(w, &state->parts[part], bytes == 0 ? 1 : bytes, true) ? start_of(state, part) : NULL;
}

static int64_t mirror_of(const clew_workspace* w, const clew_state* state, int64_t part) {
  return (state - w->context.states) * CLEW_MIRRORS_OF_STATE + part;
}

/// The elements may be on a GPU.
static bool bring_to_host(clew_workspace* w, const clew_state* state, bool writes) {
  return !w->context.gpu || w->context.gpu->fetch(&w->context, mirror_of(w, state, CLEW_STATE_ELEMENTS), writes);
}

/// What the part holds need never be copied to or from a GPU.
static void forget_contents(clew_workspace* w, const clew_state* state, int64_t part) {
  if (w->context.gpu) w->context.gpu->reserve(&w->context, mirror_of(w, state, part), 0, false);
}

/// Moves a ring's rows to the front, and has code ask for room before it adds any.
static bool rewind_ring(clew_workspace* w, clew_state* state) {
  if (state->marks[CLEW_RING_START] > 0) {
    if (!bring_to_host(w, state, true)) return false;
    __builtin_memmove(start_of(state, CLEW_STATE_ELEMENTS), first_element(state), state_bytes(state));
  }
  state->marks[CLEW_RING_START] = state->marks[CLEW_RING_PERIOD] = 0;
  return true;
}

/// Copies between a row-major tensor and the state, in which one axis has moved to the front.
static void copy_state(const clew_state* state, char* plain, bool is_into_state) {
  const int64_t bytes = state_bytes(state), axis = state->layout.outermost;
  if (bytes == 0) return;
  const int64_t rows = clew_count_elements(clew_shape_of(state), axis);
  const bool is_backward = state->layout.turn < 0;
  const int64_t length = axis == 0 && !is_backward ? 1 : clew_shape_of(state)[axis], run = bytes / rows / length;
  char* first = first_element(state);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < length; ++i, plain += run) {
      char* moved = first + ((is_backward ? length - 1 - i : i) * rows + row) * run;
      __builtin_memcpy(is_into_state ? moved : plain, is_into_state ? plain : moved, run);
    }
  }
}

static void swap_with_elements(clew_workspace* w, clew_state* state, int64_t part) {
  if (w->context.gpu)
    w->context.gpu->swap(&w->context, mirror_of(w, state, CLEW_STATE_ELEMENTS), mirror_of(w, state, part));
  const clew_memory other = state->parts[part];
  state->parts[part] = state->parts[CLEW_STATE_ELEMENTS];
  state->parts[CLEW_STATE_ELEMENTS] = other;
}

bool clew_set_state(clew_workspace* w, clew_state* state, const clew_port* port, int64_t element_bytes,
                    const void* data) {
  const int64_t bytes = tensor_bytes(port->sizes, port->rank, element_bytes);
  // One of two buffers that take turns has held the first value, so going back to that needs no memory.
  if (bytes > state->parts[CLEW_STATE_ELEMENTS].room && bytes <= state->parts[CLEW_STATE_SPARE].room)
    swap_with_elements(w, state, CLEW_STATE_SPARE);
  if (!room_for(w, state, CLEW_STATE_ELEMENTS, bytes) ||
      !room_for(w, state, CLEW_STATE_SIZES, 2 * port->rank * (int64_t)sizeof(int64_t)))
    return false;
  forget_contents(w, state, CLEW_STATE_ELEMENTS);
  if (!bring_to_host(w, state, true)) return false;
  w->suited = NULL;
  state->type = port->type, state->element_bytes = element_bytes, state->rank = port->rank;
  for (int mark = 0; mark < CLEW_MARKS; ++mark) state->marks[mark] = 0;
  // State of another rank is for other code, which will say how it must lie.
  if (state->layout.outermost >= port->rank) state->layout = (clew_layout){0};
  for (int64_t axis = 0; axis < port->rank; ++axis) clew_shape_of(state)[axis] = port->sizes[axis];
  data ? copy_state(state, (char*)data, true) : (void)__builtin_memset(first_element(state), 0, bytes);
  return true;
}

bool clew_get_state(clew_workspace* w, const clew_state* state, void* data) {
  if (!bring_to_host(w, state, false)) return false;
  copy_state(state, data, false);
  return true;
}

static bool lay_out(clew_workspace* w, clew_state* state, clew_layout layout) {
  const bool reorders = !clew_has_same_order(layout, state->layout);
  if (!reorders && layout.turn == state->layout.turn) return true;
  char* spare = reorders ? room_for(w, state, CLEW_STATE_SPARE, state_bytes(state)) : NULL;
  if ((reorders && !spare) || !bring_to_host(w, state, true) || !rewind_ring(w, state)) return false;
  if (spare) copy_state(state, spare, false);
  state->layout = layout;
  if (spare) copy_state(state, spare, true);
  return true;
}

bool clew_suit_state(clew_workspace* w, const clew_model* model) {
  w->suited = NULL;
  for (int64_t i = 0; i < w->state_count; ++i) {
    const clew_carry* carry = &model->carries[i];
    clew_state* state = &w->context.states[i];
    if (!carry->port) continue;
    if (!clew_fits(carry->port, state->type, state->rank, clew_shape_of(state)))
      return w->status = CLEW_ERROR_NOT_COMPILED, false;
    if (!lay_out(w, state, carry->layout)) return false;
  }
  w->suited = model->carries;
  return true;
}

/// `shape` is that of the ring and its new rows together, twice over.
static void* reserve_ring(clew_workspace* w, clew_state* state, const int64_t* shape) {
  if (!rewind_ring(w, state)) return NULL;
  void* elements = room_for(w, state, CLEW_STATE_ELEMENTS, tensor_bytes(shape, 3, state->element_bytes));
  const int64_t row = row_bytes(state), room = state->parts[CLEW_STATE_ELEMENTS].slot.bytes;
  if (elements) state->marks[CLEW_RING_PERIOD] = row == 0 ? shape[1] : room / row / 2;
  return elements;
}

/// The positions come after the values.
static void* reserve_journal(clew_workspace* w, clew_state* state, int64_t part, int64_t entries) {
  if (part == CLEW_JOURNAL_VALUES) return room_for(w, state, part, entries * state->element_bytes);
  void* start = room_for(w, state, part, entries * (int64_t)sizeof(int64_t));
  const int64_t values = state->parts[CLEW_JOURNAL_VALUES].slot.bytes / state->element_bytes;
  const int64_t positions = state->parts[part].slot.bytes / (int64_t)sizeof(int64_t);
  state->marks[CLEW_JOURNAL_ROOM] = values < positions ? values : positions;
  return start;
}

void* clew_reserve_state(clew_workspace* w, clew_state* state, int64_t part, const int64_t* shape) {
  if (part == CLEW_JOURNAL_VALUES || part == CLEW_JOURNAL_POSITIONS) return reserve_journal(w, state, part, *shape);
  if (state->layout.turn) return reserve_ring(w, state, shape);
  for (int64_t axis = 0; axis < state->rank; ++axis) clew_shape_of(state)[state->rank + axis] = shape[axis];
  state->next = part + 1;
  if (part == CLEW_STATE_SPARE) forget_contents(w, state, part);
  return room_for(w, state, part, tensor_bytes(shape, state->rank, state->element_bytes));
}

static void take_next(clew_workspace* w, clew_state* state) {
  int64_t* shape = clew_shape_of(state);
  for (int64_t axis = 0; axis < state->rank; ++axis) {
    if (shape[axis] != shape[state->rank + axis]) w->suited = NULL;
    shape[axis] = shape[state->rank + axis];
  }
  swap_with_elements(w, state, state->next - 1);
}

static void undo_scatters(clew_state* state) {
  const int64_t* positions = state->parts[CLEW_JOURNAL_POSITIONS].slot.data;
  while (state->marks[CLEW_JOURNAL_LENGTH] > 0) {
    const int64_t entry = --state->marks[CLEW_JOURNAL_LENGTH], bytes = state->element_bytes;
    __builtin_memcpy(start_of(state, CLEW_STATE_ELEMENTS) + positions[entry] * bytes,
                     start_of(state, CLEW_JOURNAL_VALUES) + entry * bytes, bytes);
  }
}

void clew_settle_state(clew_workspace* w, bool keeps_changes) {
  for (int64_t i = 0; i < w->state_count; ++i) {
    clew_state* state = &w->context.states[i];
    if (!keeps_changes) undo_scatters(state);
    if (state->next == 0) continue;
    if (keeps_changes) take_next(w, state);
    state->next = 0;
  }
}
