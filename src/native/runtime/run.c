// One call of a compiled model.
#include "native/runtime/runtime.h"

/// Loops swap slots, so the memory is found by its address.
static int32_t grow_slot(clew_context* context, clew_slot* slot, int64_t bytes, int32_t keeps_contents) {
  clew_workspace* w = (clew_workspace*)context;
  clew_memory* memory = w->slots;
  while (memory->slot.data != slot->data) ++memory;
  const bool has_grown = clew_grow(w, memory, bytes, keeps_contents);
  *slot = memory->slot;
  return has_grown;
}

static void* find_output(clew_context* context, int64_t index, const int64_t* shape) {
  clew_workspace* w = (clew_workspace*)context;
  if (index >= 0) return w->place_output(w, index, shape);
  const int32_t part = (int32_t)(-1 - index);
  return clew_reserve_state(w, &context->states[part / CLEW_STATE_PARTS], part % CLEW_STATE_PARTS, shape);
}

/// SplitMix64 from a seed. With none, each call asks the system, as the workspace may have been copied by a fork.
static uint64_t entropy_of(uint64_t seed, uint64_t call_number) {
  uint64_t x = seed + (call_number + 1) * 0x9e3779b97f4a7c15;
  if (seed == 0) clew_system_entropy(&x);
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

/// Besides its texts, a message has a few words and up to 22 characters for each number.
static int64_t message_bytes_for(int64_t longest_text) { return 2 * longest_text + 22 * CLEW_MAX_DETAILS + 512; }

static int64_t slot_table_bytes(int64_t slots) { return slots * (int64_t)(sizeof(clew_memory) + sizeof(clew_slot)); }

int64_t clew_bytes_to_prepare(int64_t slots, int64_t longest_text) {
  return clew_aligned(slot_table_bytes(slots) + message_bytes_for(longest_text));
}

bool clew_prepare(clew_workspace* w, int64_t slots, int64_t longest_text) {
  int64_t message_bytes = message_bytes_for(longest_text);
  if (slots <= w->slot_count && message_bytes <= w->message_bytes) return true;
  if (slots < w->slot_count) slots = w->slot_count;
  if (message_bytes < w->message_bytes) message_bytes = w->message_bytes;
  if (!clew_grow(w, &w->tables, slot_table_bytes(slots) + message_bytes, true)) return false;
  w->slots = w->tables.slot.data;
  for (int64_t i = 0; i < slots; ++i) {
    if (i >= w->slot_count || w->slots[i].room == 0) w->slots[i] = (clew_memory){{&w->slots[i], 0}, 0};
  }
  w->slot_count = slots, w->message_bytes = message_bytes;
  w->context.slots = (clew_slot*)(w->slots + slots);
  w->message = w->message_end = (char*)(w->context.slots + slots);
  *w->message = 0;
  w->context.grow = grow_slot, w->context.output = find_output, w->context.parallel = clew_run_in_parallel;
  return true;
}

static void report(clew_workspace* w, const clew_model* model, int32_t status) {
  if (status == CLEW_STOPPED) {
    clew_fail(w, CLEW_ERROR_STOPPED, "", "the call was stopped", NULL, 0);
  } else if (status == CLEW_HOST_FAILED) {
    if (w->status == CLEW_SUCCESS) clew_fail(w, CLEW_ERROR_OPERATOR, "", "a function of the host failed", NULL, 0);
  } else {
    const clew_failure* failure = &model->failures[status - CLEW_FIRST_FAILURE];
    w->status = CLEW_ERROR_NOT_COMPILED;
    if (failure->start)
      clew_fail(w, CLEW_ERROR_OPERATOR, failure->start, failure->rest, w->context.details, CLEW_MAX_DETAILS);
  }
}

clew_status clew_run(clew_workspace* w, const clew_model* model, const clew_tensor* inputs) {
  static const int32_t never = 0;
  if (w->state_count > 0 && w->suited != model->carries && !clew_suit_state(w, model)) return w->status;
  clew_context* context = &w->context;
  context->constants = model->constants;
  context->workers = w->setup.parallel_for && w->setup.threads > 1 ? w->setup.threads : 1;
  context->stop = w->setup.stop ? w->setup.stop : &never;
  if (model->is_random) context->entropy = entropy_of(w->setup.seed, context->call_number);
  // Each call starts from the same slots, so that a repeated call finds its memory where it grew.
  for (int64_t i = 0; i < model->slots; ++i) context->slots[i] = w->slots[i].slot;

  w->status = CLEW_SUCCESS;
  if (model->kernels && !context->gpu->begin(context, model->kernels)) return w->status;
  int32_t status = *context->stop ? CLEW_STOPPED : model->entry(context, inputs);
  if (model->kernels) status = context->gpu->end(context, status);
  clew_settle_state(w, status == CLEW_OK);
  if (status != CLEW_OK) report(w, model, status);
  return w->status;
}

void clew_clear(clew_workspace* w) {
  if (w->context.gpu) w->context.gpu->detach(&w->context);
  for (int64_t i = 0; i < w->slot_count; ++i) clew_empty(w, &w->slots[i]);
  for (int64_t i = 0; i < w->state_count; ++i) {
    for (int part = 0; part < CLEW_STATE_PARTS; ++part) clew_empty(w, &w->context.states[i].parts[part]);
  }
  clew_empty(w, &w->tables);
  w->slot_count = w->message_bytes = 0;
  w->message = NULL;
}
