// The host of generated code in an ahead-of-time library. It is compiled to bitcode for each architecture, and each
// library gets a copy in which `clew_library_` is replaced by its name.
#include "native/library/interface.h"
#include "native/runtime/library_tables.h"
#include "native/runtime/policy.h"

// A target's own headers may not be on the machine that builds Clew.
void* aligned_alloc(size_t alignment, size_t bytes);
void free(void* memory);
int getentropy(void* buffer, size_t bytes);
unsigned long getauxval(unsigned long type);

extern const clew_tables clew_library_tables;
static const clew_tables* const model = &clew_library_tables;

// The header's structs of inputs and of outputs are these, one after another.
typedef struct input {
  const void* data;
  int64_t shape[];
} input;

typedef struct output {
  void *data, *buffer;
  size_t buffer_bytes;
  int64_t shape[];
} output;

typedef struct result {
  output* given;
  int64_t elements;
  /// The second keeps the last call's result while that is an input of this one.
  clew_slot memory[2];
} result;

typedef struct context {
  clew_context base;
  clew_setup setup;
  /// Null if this processor can run none of the code.
  const clew_processor* processor;
  /// Loops swap slots. Each call starts from these, so that a repeated call finds its memory where it grew.
  clew_slot* home_slots;
  clew_tensor* inputs;
  int64_t* input_bytes;
  result* results;
  clew_status status;
  char *message, *message_end;
} context;

// Messages

/// A message holds two of the tables' texts, up to two shapes, and a few words.
static int64_t message_bytes(void) { return 2 * model->longest_text + 22 * CLEW_MAX_DETAILS + 512; }

static void say_character(context* c, char character) {
  if (c->message_end < c->message + message_bytes() - 1) *c->message_end++ = character;
  *c->message_end = 0;
}

static void say(context* c, const char* text) {
  while (*text) say_character(c, *text++);
}

static void say_digits(context* c, uint64_t number) {
  if (number >= 10) say_digits(c, number / 10);
  say_character(c, (char)('0' + number % 10));
}

static void say_number(context* c, int64_t number) {
  if (number < 0) say(c, "-");
  say_digits(c, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

static void say_shape(context* c, const int64_t* shape, int64_t rank) {
  say(c, "[");
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axis > 0) say(c, ",");
    say_number(c, shape[axis]);
  }
  say(c, "]");
}

/// Starts a message, and gives false.
static bool fail(context* c, clew_status status, const char* start, const char* rest) {
  c->status = status;
  c->message_end = c->message;
  say(c, start);
  say(c, rest);
  return false;
}

static void fail_at_node(context* c, const clew_failure* failure) {
  fail(c, CLEW_ERROR_OPERATOR, failure->start, "");
  int64_t details = 0;
  for (const char* next = failure->rest; *next; ++next) {
    if (next[0] != '{' || next[1] != '}') {
      say_character(c, *next);
      continue;
    }
    details < CLEW_MAX_DETAILS ? say_number(c, c->base.details[details++]) : say(c, "?");
    ++next;
  }
}

// The processor

#ifdef __x86_64__
#include <cpuid.h>

static void read_features(uint64_t* words) {
  unsigned a, b, c, d;
  if (__get_cpuid(1, &a, &b, &c, &d)) words[CLEW_CPUID_1_ECX] = c;
  if (__get_cpuid(0x80000001, &a, &b, &c, &d)) words[CLEW_CPUID_AMD_ECX] = c;
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d)) {
    words[CLEW_CPUID_7_EBX] = b, words[CLEW_CPUID_7_ECX] = c, words[CLEW_CPUID_7_EDX] = d;
    if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d)) words[CLEW_CPUID_7_1_EAX] = a;
  }
  // Wide registers are of no use unless the system saves them.
  unsigned saved = 0;
  if (words[CLEW_CPUID_1_ECX] & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if ((saved & 0x06) != 0x06) words[CLEW_CPUID_1_ECX] &= ~(uint64_t)bit_AVX;
  if ((saved & 0xe0) != 0xe0) words[CLEW_CPUID_7_EBX] &= ~(uint64_t)bit_AVX512F;
}
#else
static void read_features(uint64_t* words) {
  enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
  words[CLEW_HWCAP] = getauxval(AT_HWCAP);
  words[CLEW_HWCAP2] = getauxval(AT_HWCAP2);
}
#endif

static void choose_processor(context* c) {
  uint64_t words[CLEW_FEATURE_WORDS] = {0};
  read_features(words);
  for (int64_t i = 0; i < model->processor_count && !c->processor; ++i) {
    const clew_processor* processor = c->processor = &model->processors[i];
    fail(c, CLEW_ERROR_CPU, "the library was compiled for ", processor->name);
    for (int64_t j = 0; j < processor->feature_count; ++j) {
      const clew_feature* feature = &processor->features[j];
      if (words[feature->word] >> feature->bit & 1) continue;
      say(c, c->processor ? ", but this processor lacks " : ", ");
      say(c, feature->name);
      c->processor = NULL;
    }
  }
  if (c->processor) *c->message = 0;
}

// Memory

static void* allocate(const clew_setup* setup, int64_t bytes) {
  return setup->allocate ? setup->allocate(setup->user, CLEW_ALIGNMENT, bytes) : aligned_alloc(CLEW_ALIGNMENT, bytes);
}

static void release(const clew_setup* setup, void* memory) {
  if (!setup->allocate) {
    free(memory);
  } else if (setup->release) {
    setup->release(setup->user, memory);
  }
}

/// An empty slot points to itself, so that it can be told from the others after a swap.
static void empty(context* c, clew_slot* slot) {
  if (slot->bytes > 0) release(&c->setup, slot->data);
  *slot = (clew_slot){slot, 0};
}

static bool grow(context* c, clew_slot* slot, int64_t bytes, bool keeps_contents) {
  if (bytes < 0 || bytes > CLEW_MAX_BYTES)
    return fail(c, CLEW_ERROR_MEMORY, "a tensor is too large for any memory", "");
  const int64_t capacity = clew_capacity(slot, bytes, keeps_contents);
  if (!keeps_contents) empty(c, slot);
  void* data = allocate(&c->setup, capacity);
  if (!data) {
    fail(c, CLEW_ERROR_MEMORY, "there is not enough memory for a tensor of ", "");
    say_number(c, bytes);
    say(c, " bytes");
    return false;
  }
  __builtin_memcpy(data, slot->data, slot->bytes);
  empty(c, slot);
  *slot = (clew_slot){data, capacity};
  return true;
}

static int32_t grow_slot(clew_context* base, clew_slot* slot, int64_t bytes, int32_t keeps_contents) {
  context* c = (context*)base;
  clew_slot* home = c->home_slots;
  while (home->data != slot->data) ++home;
  const bool has_grown = grow(c, home, bytes, keeps_contents);
  *slot = *home;
  return has_grown;
}

// Inputs and outputs

/// -1 if a size is negative or the tensor too large.
static int64_t count_elements(const int64_t* shape, int64_t rank) {
  int64_t count = 1;
  bool overflows = false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0 || shape[axis] > CLEW_MAX_BYTES) return -1;
    overflows = __builtin_mul_overflow(count, shape[axis], &count) || (overflows && shape[axis] != 0);
  }
  return overflows || count > CLEW_MAX_BYTES ? -1 : count;
}

static int64_t bytes_of(const clew_port* port, int64_t elements) { return (elements * port->bits + 7) / 8; }

static bool take_inputs(context* c, const input* given) {
  for (int64_t i = 0; i < model->input_count; ++i) {
    const clew_port* port = &model->inputs[i];
    const int64_t elements = count_elements(given->shape, port->rank);
    bool fits = elements >= 0;
    for (int64_t axis = 0; axis < port->rank; ++axis)
      fits &= port->sizes[axis] < 0 || port->sizes[axis] == given->shape[axis];
    if (!fits) {
      fail(c, CLEW_ERROR_ARGUMENT, port->name, " must be ");
      say(c, port->type);
      say(c, ", but has the shape ");
      say_shape(c, given->shape, port->rank);
      return false;
    }
    if (!given->data && elements > 0) return fail(c, CLEW_ERROR_ARGUMENT, port->name, " has no data");
    c->inputs[i] = (clew_tensor){(void*)given->data, given->shape};
    c->input_bytes[i] = bytes_of(port, elements);
    given = (const input*)(given->shape + port->rank);
  }
  return true;
}

static bool overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
  return a_bytes > 0 && b_bytes > 0 && (first < second ? second - first < a_bytes : first - second < b_bytes);
}

/// Whether a buffer overlaps the memory to which another output may go.
static bool overlaps_an_output(const output* given, const result* other) {
  const void* data = given->buffer;
  const size_t bytes = given->buffer_bytes;
  if (other->given->buffer) return overlap(data, bytes, other->given->buffer, other->given->buffer_bytes);
  return overlap(data, bytes, other->memory[0].data, other->memory[0].bytes) ||
         overlap(data, bytes, other->memory[1].data, other->memory[1].bytes);
}

static bool has_distinct_buffers(context* c) {
  for (int64_t i = 0; i < model->output_count; ++i) {
    const output* given = c->results[i].given;
    for (int64_t j = 0; given->buffer && j < model->output_count; ++j) {
      if (j == i || !overlaps_an_output(given, &c->results[j])) continue;
      fail(c, CLEW_ERROR_ARGUMENT, model->outputs[i].name, " would overwrite ");
      say(c, model->outputs[j].name);
      return false;
    }
  }
  return true;
}

static bool overlaps_an_input(const context* c, const void* data, int64_t bytes) {
  for (int64_t i = 0; i < model->input_count; ++i) {
    if (overlap(data, bytes, c->inputs[i].data, c->input_bytes[i])) return true;
  }
  return false;
}

static bool is_writable(context* c, const clew_port* port, const void* data, int64_t bytes) {
  return !overlaps_an_input(c, data, bytes) || fail(c, CLEW_ERROR_ARGUMENT, port->name, " would overwrite an input");
}

static bool fits_buffer(context* c, const clew_port* port, const output* given, int64_t bytes) {
  if (given->buffer_bytes >= (size_t)bytes) return is_writable(c, port, given->buffer, bytes);
  fail(c, CLEW_ERROR_BUFFER, port->name, " takes ");
  say_number(c, bytes);
  say(c, " bytes, but its buffer has ");
  say_digits(c, given->buffer_bytes);
  return false;
}

static void* place_output(clew_context* base, int64_t index, const int64_t* shape) {
  context* c = (context*)base;
  const clew_port* port = &model->outputs[index];
  result* result = &c->results[index];
  output* given = result->given;
  for (int64_t axis = 0; axis < port->rank; ++axis) given->shape[axis] = shape[axis];
  const int64_t elements = result->elements = count_elements(shape, port->rank);
  if (elements < 0) return fail(c, CLEW_ERROR_MEMORY, port->name, " is too large for any memory"), NULL;
  if (given->buffer && !fits_buffer(c, port, given, bytes_of(port, elements))) return NULL;
  if (given->buffer && port->bits >= 8) return given->data = given->buffer;

  clew_slot* own = result->memory;
  if (overlaps_an_input(c, own->data, own->bytes)) {
    const clew_slot last = own[0];
    own[0] = own[1], own[1] = last;
  }
  if (!is_writable(c, port, own->data, own->bytes)) return NULL;
  // Generated code gives elements of under 8 bits a byte each.
  const int64_t bytes = port->bits < 8 ? elements : bytes_of(port, elements);
  return bytes <= own->bytes || grow(c, own, bytes, false) ? given->data = own->data : NULL;
}

static void pack(const result* result, int64_t bits) {
  const uint8_t* codes = result->given->data;
  if (result->given->buffer) result->given->data = result->given->buffer;
  uint8_t* bytes = result->given->data;
  for (int64_t i = 0, bit = 0; i < result->elements; ++i, bit += bits)
    bytes[bit / 8] = (uint8_t)((bit % 8 == 0 ? 0 : bytes[bit / 8]) | codes[i] << bit % 8);
}

// Running

static void run_part(void* job, int64_t part) { clew_run_part(job, part); }

static void run_in_parallel(clew_context* base, clew_kernel kernel, const void* arguments, const int64_t* counts,
                            int64_t loops) {
  const clew_setup* setup = &((context*)base)->setup;
  clew_job job = clew_share(kernel, arguments, counts, loops, base->workers);
  if (job.parts > 1) setup->parallel_for(setup->user, run_part, &job, job.parts);
  if (job.parts == 1) run_part(&job, 0);
}

/// SplitMix64 from a seed. With none, each call asks the system, as the context may have been copied by a fork.
static uint64_t next_entropy(context* c) {
  uint64_t x = c->setup.seed + (c->base.call_number + 1) * 0x9e3779b97f4a7c15;
  if (c->setup.seed == 0) getentropy(&x, sizeof x);
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

static bool run_variants(context* c) {
  if (model->is_random) ++c->base.call_number, c->base.entropy = next_entropy(c);
  for (int64_t i = 0; i < c->processor->variant_count; ++i) {
    const clew_variant* variant = &c->processor->variants[i];
    c->base.constants = variant->constants;
    __builtin_memcpy(c->base.slots, c->home_slots, model->slots * sizeof(clew_slot));
    const int32_t status = *c->base.stop ? CLEW_STOPPED : variant->entry(&c->base, c->inputs);
    if (status == CLEW_OK || status == CLEW_HOST_FAILED) return status == CLEW_OK;
    if (status == CLEW_STOPPED) return fail(c, CLEW_ERROR_STOPPED, "the call was stopped", "");
    const clew_failure* failure = &variant->failures[status - CLEW_FIRST_FAILURE];
    if (failure->start) return fail_at_node(c, failure), false;
  }
  return fail(c, CLEW_ERROR_NOT_COMPILED, "the library has no code for these inputs:", model->limits);
}

clew_status clew_library_run(context* c, const input* inputs, output* outputs) {
  if (!c) return CLEW_ERROR_MEMORY;
  if (!outputs && model->output_count > 0) return fail(c, CLEW_ERROR_ARGUMENT, "the outputs are null", ""), c->status;
  for (int64_t i = 0; i < model->output_count; ++i) {
    c->results[i].given = outputs;
    outputs = (output*)(outputs->shape + model->outputs[i].rank);
  }
  if (c->processor) c->status = CLEW_SUCCESS, *c->message = 0;
  const bool has_inputs = inputs || model->input_count == 0 || fail(c, CLEW_ERROR_ARGUMENT, "the inputs are null", "");
  const bool has_run =
      has_inputs && c->processor && take_inputs(c, inputs) && has_distinct_buffers(c) && run_variants(c);
  for (int64_t i = 0; i < model->output_count; ++i) {
    if (!has_run) c->results[i].given->data = NULL;
    if (has_run && model->outputs[i].bits < 8) pack(&c->results[i], model->outputs[i].bits);
  }
  return c->status;
}

context* clew_library_new(const clew_setup* given) {
  static const int32_t never = 0;
  const clew_setup setup = given ? *given : (clew_setup){0};
  const int64_t bytes = sizeof(context) + 2 * model->slots * sizeof(clew_slot) +
                        model->input_count * (sizeof(clew_tensor) + sizeof(int64_t)) +
                        model->output_count * sizeof(result) + message_bytes();
  context* c = allocate(&setup, clew_capacity(&(clew_slot){0}, bytes, false));
  if (!c) return NULL;
  *c = (context){.setup = setup};
  c->base = (clew_context){.slots = (clew_slot*)(c + 1),
                           .workers = setup.parallel_for && setup.threads > 1 ? setup.threads : 1,
                           .stop = setup.stop ? setup.stop : &never,
                           .call_number = -1,
                           .grow = grow_slot,
                           .output = place_output,
                           .parallel = run_in_parallel};
  c->home_slots = c->base.slots + model->slots;
  c->inputs = (clew_tensor*)(c->home_slots + model->slots);
  c->input_bytes = (int64_t*)(c->inputs + model->input_count);
  c->results = (result*)(c->input_bytes + model->input_count);
  c->message = (char*)(c->results + model->output_count);
  for (int64_t i = 0; i < model->slots; ++i) c->home_slots[i] = (clew_slot){&c->home_slots[i], 0};
  for (int64_t i = 0; i < model->output_count; ++i) c->results[i] = (result){.memory = {{c, 0}, {c, 0}}};
  choose_processor(c);
  return c;
}

void clew_library_free(context* c) {
  if (!c) return;
  for (int64_t i = 0; i < model->slots; ++i) empty(c, &c->home_slots[i]);
  for (int64_t i = 0; i < 2 * model->output_count; ++i) empty(c, &c->results[i / 2].memory[i % 2]);
  release(&c->setup, c);
}

const char* clew_library_error(const context* c) { return c ? c->message : "there is not enough memory for a context"; }

const char* clew_library_cpu(const context* c) { return c && c->processor ? c->processor->name : NULL; }
