#include "native/runtime/caller.h"

static bool refuse(clew_caller* c, const char* subject, const char* fault) {
  return clew_fail(&c->work, CLEW_ERROR_ARGUMENT, subject, fault, NULL, 0);
}

static int64_t bytes_of(const clew_parameter* parameter, int64_t elements) {
  return (elements * parameter->bits + 7) >> 3;
}

// Starting and ending

static int64_t count_needs(const clew_tables* t) {
  return t->slots + t->output_count + t->state_count * CLEW_STATE_PARTS;
}

/// A caller is followed by its lists, and last by the shapes of its inputs.
static int64_t caller_bytes(const clew_tables* t) {
  int64_t bytes = sizeof(clew_caller) + t->state_count * sizeof(clew_state) + t->output_count * sizeof(clew_result);
  for (int64_t i = 0; i < t->input_count; ++i)
    bytes += sizeof(clew_tensor) + (1 + t->inputs[i].port->rank) * sizeof(int64_t);
  return bytes;
}

int64_t clew_bytes_to_start(const clew_tables* tables) {
  int64_t bytes = clew_aligned(caller_bytes(tables)) + clew_bytes_to_prepare(tables->slots, tables->longest_text);
  for (int64_t i = 0; i < count_needs(tables); ++i) bytes += clew_aligned(tables->needs[i]);
  return bytes;
}

static void* place_output(clew_workspace* w, int64_t index, const int64_t* shape);

clew_caller* clew_open(const clew_tables* tables, const clew_setup* setup) {
  clew_caller* c = clew_allocate(setup, caller_bytes(tables));
  if (!c) return NULL;
  __builtin_memset(c, 0, caller_bytes(tables));
  c->tables = tables;
  c->work.setup = *setup, c->work.place_output = place_output, c->work.context.call_number = -1;
  c->work.context.states = (clew_state*)(c + 1), c->work.state_count = tables->state_count;
  c->results = (clew_result*)(c->work.context.states + tables->state_count);
  c->inputs = (clew_tensor*)(c->results + tables->output_count);
  c->input_bytes = (int64_t*)(c->inputs + tables->input_count);
  const int64_t* sizes = c->input_bytes + tables->input_count;
  for (int64_t i = 0; i < tables->input_count; sizes += tables->inputs[i++].port->rank) c->inputs[i].shape = sizes;
  for (int64_t i = 0; i < tables->output_count; ++i)
    c->results[i].memory[0].slot.data = c->results[i].memory[1].slot.data = c;
  return clew_prepare(&c->work, tables->slots, tables->longest_text) ? c : (clew_close(c), NULL);
}

static bool reserve(clew_caller* c, clew_memory* memory, int64_t bytes) {
  if (!clew_grow(&c->work, memory, bytes, false)) return false;
  // The system may give a page only when it is first written to.
  __builtin_memset(memory->slot.data, 0, memory->room);
  return true;
}

bool clew_start(clew_caller* c, bool reserves) {
  const clew_tables* t = c->tables;
  const int64_t* need = t->needs;
  bool has_memory = true;
  for (int64_t i = 0; reserves && i < t->slots; ++i) has_memory &= reserve(c, &c->work.slots[i], *need++);
  for (int64_t i = 0; reserves && i < t->output_count; ++i) has_memory &= reserve(c, c->results[i].memory, *need++);
  for (int64_t i = 0; i < t->state_count; ++i) {
    clew_state* state = &c->work.context.states[i];
    for (int part = 0; reserves && part < CLEW_STATE_PARTS; ++part)
      has_memory &= reserve(c, &state->parts[part], *need++);
    state->layout = c->processor->variants[0].carries[i].layout;
  }
  return has_memory && clew_reset(c);
}

bool clew_reset(clew_caller* c) {
  const clew_tables* t = c->tables;
  for (int64_t i = 0; i < t->state_count; ++i) {
    const clew_port first = {t->states[i].port->type, t->states[i].port->rank, t->initial[i].shape, NULL};
    if (!clew_set_state(&c->work, &c->work.context.states[i], &first, t->states[i].bits >> 3, t->initial[i].data))
      return false;
  }
  return true;
}

void clew_close(clew_caller* c) {
  for (int64_t i = 0; i < c->tables->output_count; ++i)
    clew_empty(&c->work, &c->results[i].memory[0]), clew_empty(&c->work, &c->results[i].memory[1]);
  clew_clear(&c->work);
  clew_release(&c->work.setup, c);
}

// Inputs

static void say_shape(clew_workspace* w, const char* before, const int64_t* shape, int64_t rank) {
  clew_say(w, before);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis > 0) clew_say(w, ",");
    clew_say_number(w, shape[axis]);
  }
  clew_say(w, "]");
}

bool clew_check_shape(clew_caller* c, const clew_parameter* parameter, const int64_t* shape) {
  const clew_port* port = parameter->port;
  const bool fits = clew_fits(port, port->type, port->rank, shape);
  if (fits && clew_count_elements(shape, port->rank) >= 0) return true;
  refuse(c, parameter->name, " must be ");
  clew_say(&c->work, parameter->type);
  if (port->most) say_shape(&c->work, " of at most [", port->most, port->rank);
  say_shape(&c->work, ", but has the shape [", shape, port->rank);
  if (fits) clew_say(&c->work, ", which no tensor can have");
  return false;
}

bool clew_take_input(clew_caller* c, int64_t index, const void* data, const int64_t* shape) {
  const clew_parameter* parameter = &c->tables->inputs[index];
  const clew_port* port = parameter->port;
  int64_t* sizes = (int64_t*)c->inputs[index].shape;
  for (int64_t axis = 0; axis < port->rank; ++axis)
    sizes[axis] = shape[axis] == 0 && port->sizes[axis] > 0 ? port->sizes[axis] : shape[axis];
  if (!clew_check_shape(c, parameter, sizes)) return false;
  c->inputs[index].data = (void*)data;
  c->input_bytes[index] = bytes_of(parameter, clew_count_elements(sizes, port->rank));
  return data || c->input_bytes[index] == 0 || refuse(c, parameter->name, " has no data");
}

static bool overlaps_an_input(const clew_caller* c, const void* data, int64_t bytes) {
  for (int64_t i = 0; i < c->tables->input_count; ++i) {
    if (clew_overlap(data, bytes, c->inputs[i].data, c->input_bytes[i])) return true;
  }
  return false;
}

// Outputs

/// Whether a buffer overlaps the memory to which another output may go.
static bool overlaps_an_output(const clew_result* given, const clew_result* other) {
  const void* data = given->buffer;
  const size_t bytes = given->buffer_bytes;
  return (other->buffer && clew_overlap(data, bytes, other->buffer, other->buffer_bytes)) ||
         clew_overlap(data, bytes, other->memory[0].slot.data, other->memory[0].room) ||
         clew_overlap(data, bytes, other->memory[1].slot.data, other->memory[1].room);
}

static bool has_distinct_buffers(clew_caller* c) {
  const clew_tables* t = c->tables;
  for (int64_t i = 0; i < t->output_count; ++i) {
    for (int64_t j = 0; c->results[i].buffer && j < t->output_count; ++j) {
      if (j == i || !overlaps_an_output(&c->results[i], &c->results[j])) continue;
      refuse(c, t->outputs[i].name, " would overwrite ");
      clew_say(&c->work, t->outputs[j].name);
      return false;
    }
  }
  return true;
}

static void* place_output(clew_workspace* w, int64_t index, const int64_t* shape) {
  clew_caller* c = (clew_caller*)w;
  const clew_parameter* parameter = &c->tables->outputs[index];
  clew_result* result = &c->results[index];
  for (int64_t axis = 0; axis < parameter->port->rank; ++axis) result->shape[axis] = shape[axis];
  const int64_t elements = result->elements = clew_count_elements(shape, parameter->port->rank);
  if (elements < 0)
    return clew_fail(w, CLEW_ERROR_MEMORY, parameter->name, " is too large for any memory", NULL, 0), NULL;
  const int64_t bytes[] = {bytes_of(parameter, elements), (int64_t)result->buffer_bytes};
  if (result->buffer && result->buffer_bytes < (uint64_t)*bytes)
    return clew_fail(w, CLEW_ERROR_BUFFER, parameter->name, " takes {} bytes, but its buffer has {}", bytes, 2), NULL;
  if (result->buffer && parameter->bits >= 8 && !overlaps_an_input(c, result->buffer, *bytes))
    return result->data = result->buffer;

  clew_memory* own = result->memory;
  if (overlaps_an_input(c, own->slot.data, own->room)) {
    if (w->is_fixed || overlaps_an_input(c, own[1].slot.data, own[1].room))
      return refuse(c, parameter->name, " would overwrite an input"), NULL;
    const clew_memory last = own[0];
    own[0] = own[1], own[1] = last;
  }
  // Generated code gives elements of under 8 bits a byte each.
  return clew_grow(w, own, parameter->bits < 8 ? elements : *bytes, false) ? result->data = own->slot.data : NULL;
}

static void deliver(clew_result* result, const clew_parameter* parameter) {
  const uint8_t* made = result->data;
  uint8_t* bytes = result->data = result->buffer ? result->buffer : result->data;
  if (parameter->bits >= 8 && bytes != made) __builtin_memmove(bytes, made, bytes_of(parameter, result->elements));
  for (int64_t i = 0, bit = 0; parameter->bits < 8 && i < result->elements; ++i, bit += parameter->bits)
    bytes[bit >> 3] = (uint8_t)(((bit & 7) == 0 ? 0 : bytes[bit >> 3]) | made[i] << (bit & 7));
}

// Calls

static bool would_move_state(const clew_workspace* w, const clew_model* model) {
  for (int64_t i = 0; w->suited != model->carries && i < w->state_count; ++i) {
    const clew_layout now = w->context.states[i].layout, wanted = model->carries[i].layout;
    if (now.outermost != wanted.outermost || now.turn != wanted.turn) return true;
  }
  return false;
}

static bool run_variants(clew_caller* c) {
  clew_workspace* w = &c->work;
  ++w->context.call_number;
  // Those that take the state as it lies come first.
  for (int may_move = 0; may_move <= (w->state_count > 0); ++may_move) {
    for (int64_t i = 0; i < c->processor->variant_count; ++i) {
      const clew_model* model = &c->processor->variants[i];
      if (!may_move && would_move_state(w, model)) continue;
      if (clew_run(w, model, c->inputs) != CLEW_ERROR_NOT_COMPILED) return w->status == CLEW_SUCCESS;
    }
  }
  for (int64_t i = 0; i < w->state_count; ++i) {
    if (!clew_check_shape(c, &c->tables->states[i], clew_shape_of(&w->context.states[i]))) return false;
  }
  clew_fail(w, CLEW_ERROR_NOT_COMPILED, "there is no code for these inputs:", "", NULL, 0);
  clew_say(w, c->tables->limits);
  return false;
}

bool clew_call(clew_caller* c) {
  if (!has_distinct_buffers(c) || !run_variants(c)) return false;
  for (int64_t i = 0; i < c->tables->output_count; ++i) deliver(&c->results[i], &c->tables->outputs[i]);
  return true;
}
