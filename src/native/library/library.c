// The functions of an ahead-of-time library's header, over the runtime. This is compiled to bitcode for each
// architecture, and each library gets a copy in which `clew_library_` is replaced by its name.
#define CLEW_RUNTIME static inline
#include "native/runtime/library_tables.h"
// NOLINTBEGIN(bugprone-suspicious-include)
#include "native/runtime/memory.c"
#include "native/runtime/messages.c"
#include "native/runtime/run.c"
#include "native/runtime/state.c"
#include "native/runtime/threads.c"
// NOLINTEND(bugprone-suspicious-include)

unsigned long getauxval(unsigned long type);

extern const clew_tables clew_library_tables;
static const clew_tables* const library = &clew_library_tables;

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
  clew_memory memory[2];
} result;

typedef struct context {
  clew_workspace work;
  /// Null if this processor can run none of the code.
  const clew_processor* processor;
  clew_tensor* inputs;
  int64_t* input_bytes;
  result* results;
} context;

static bool refuse(context* c, const char* subject, const char* fault) {
  return clew_fail(&c->work, CLEW_ERROR_ARGUMENT, subject, fault, NULL, 0);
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
  for (int64_t i = 0; i < library->processor_count && !c->processor; ++i) {
    const clew_processor* processor = c->processor = &library->processors[i];
    clew_fail(&c->work, CLEW_ERROR_CPU, "the library was compiled for ", processor->name, NULL, 0);
    for (int64_t j = 0; j < processor->feature_count; ++j) {
      const clew_feature* feature = &processor->features[j];
      if (words[feature->word] >> feature->bit & 1) continue;
      clew_say(&c->work, c->processor ? ", but this processor lacks " : ", ");
      clew_say(&c->work, feature->name);
      c->processor = NULL;
    }
  }
  if (c->processor) *c->work.message = 0;
}

// Inputs and outputs

static int64_t bytes_of(const clew_parameter* parameter, int64_t elements) {
  return (elements * parameter->bits + 7) / 8;
}

static bool refuse_shape(context* c, const clew_parameter* parameter, const int64_t* shape) {
  refuse(c, parameter->name, " must be ");
  clew_say(&c->work, parameter->type);
  clew_say(&c->work, ", but has the shape [");
  for (int64_t axis = 0; axis < parameter->port->rank; ++axis) {
    if (axis > 0) clew_say(&c->work, ",");
    clew_say_number(&c->work, shape[axis]);
  }
  clew_say(&c->work, "]");
  return false;
}

static bool take_inputs(context* c, const input* given) {
  if (!given && library->input_count > 0) return refuse(c, "the inputs", " are null");
  for (int64_t i = 0; i < library->input_count; ++i) {
    const clew_parameter* parameter = &library->inputs[i];
    const clew_port* port = parameter->port;
    const int64_t elements = clew_count_elements(given->shape, port->rank);
    if (elements < 0 || !clew_fits(port, port->type, port->rank, given->shape))
      return refuse_shape(c, parameter, given->shape);
    if (!given->data && elements > 0) return refuse(c, parameter->name, " has no data");
    c->inputs[i] = (clew_tensor){(void*)given->data, given->shape};
    c->input_bytes[i] = bytes_of(parameter, elements);
    given = (const input*)(given->shape + port->rank);
  }
  return true;
}

/// Whether a buffer overlaps the memory to which another output may go.
static bool overlaps_an_output(const output* given, const result* other) {
  const void* data = given->buffer;
  const size_t bytes = given->buffer_bytes;
  if (other->given->buffer) return clew_overlap(data, bytes, other->given->buffer, other->given->buffer_bytes);
  return clew_overlap(data, bytes, other->memory[0].slot.data, other->memory[0].room) ||
         clew_overlap(data, bytes, other->memory[1].slot.data, other->memory[1].room);
}

static bool has_distinct_buffers(context* c) {
  for (int64_t i = 0; i < library->output_count; ++i) {
    const output* given = c->results[i].given;
    for (int64_t j = 0; given->buffer && j < library->output_count; ++j) {
      if (j == i || !overlaps_an_output(given, &c->results[j])) continue;
      refuse(c, library->outputs[i].name, " would overwrite ");
      clew_say(&c->work, library->outputs[j].name);
      return false;
    }
  }
  return true;
}

static bool overlaps_an_input(const context* c, const void* data, int64_t bytes) {
  for (int64_t i = 0; i < library->input_count; ++i) {
    if (clew_overlap(data, bytes, c->inputs[i].data, c->input_bytes[i])) return true;
  }
  return false;
}

static bool is_writable(context* c, const clew_parameter* parameter, const void* data, int64_t bytes) {
  return !overlaps_an_input(c, data, bytes) || refuse(c, parameter->name, " would overwrite an input");
}

static bool fits_buffer(context* c, const clew_parameter* parameter, const output* given, int64_t bytes) {
  if (given->buffer_bytes >= (size_t)bytes) return is_writable(c, parameter, given->buffer, bytes);
  return clew_fail(&c->work, CLEW_ERROR_BUFFER, parameter->name, " takes {} bytes, but its buffer has {}",
                   (int64_t[]){bytes, (int64_t)given->buffer_bytes}, 2);
}

static void* place_output(clew_workspace* w, int64_t index, const int64_t* shape) {
  context* c = (context*)w;
  const clew_parameter* parameter = &library->outputs[index];
  result* result = &c->results[index];
  output* given = result->given;
  for (int64_t axis = 0; axis < parameter->port->rank; ++axis) given->shape[axis] = shape[axis];
  const int64_t elements = result->elements = clew_count_elements(shape, parameter->port->rank);
  if (elements < 0)
    return clew_fail(w, CLEW_ERROR_MEMORY, parameter->name, " is too large for any memory", NULL, 0), NULL;
  if (given->buffer && !fits_buffer(c, parameter, given, bytes_of(parameter, elements))) return NULL;
  if (given->buffer && parameter->bits >= 8) return given->data = given->buffer;

  clew_memory* own = result->memory;
  if (overlaps_an_input(c, own->slot.data, own->room)) {
    const clew_memory last = own[0];
    own[0] = own[1], own[1] = last;
  }
  if (!is_writable(c, parameter, own->slot.data, own->room)) return NULL;
  // Generated code gives elements of under 8 bits a byte each.
  const int64_t bytes = parameter->bits < 8 ? elements : bytes_of(parameter, elements);
  return clew_grow(w, own, bytes, false) ? given->data = own->slot.data : NULL;
}

static void pack(const result* result, int64_t bits) {
  const uint8_t* codes = result->given->data;
  if (result->given->buffer) result->given->data = result->given->buffer;
  uint8_t* bytes = result->given->data;
  for (int64_t i = 0, bit = 0; i < result->elements; ++i, bit += bits)
    bytes[bit / 8] = (uint8_t)((bit % 8 == 0 ? 0 : bytes[bit / 8]) | codes[i] << bit % 8);
}

// The header's functions

static bool run_variants(context* c) {
  ++c->work.context.call_number;
  for (int64_t i = 0; i < c->processor->variant_count; ++i) {
    const clew_status status = clew_run(&c->work, &c->processor->variants[i], c->inputs);
    if (status != CLEW_ERROR_NOT_COMPILED) return status == CLEW_SUCCESS;
  }
  clew_fail(&c->work, CLEW_ERROR_NOT_COMPILED, "the library has no code for these inputs:", "", NULL, 0);
  clew_say(&c->work, library->limits);
  return false;
}

clew_status clew_library_run(context* c, const input* inputs, output* outputs) {
  if (!c) return CLEW_ERROR_MEMORY;
  if (!outputs && library->output_count > 0) return refuse(c, "the outputs", " are null"), c->work.status;
  for (int64_t i = 0; i < library->output_count; ++i) {
    c->results[i].given = outputs;
    outputs = (output*)(outputs->shape + library->outputs[i].port->rank);
  }
  if (c->processor) *c->work.message = 0;
  const bool has_run = c->processor && take_inputs(c, inputs) && has_distinct_buffers(c) && run_variants(c);
  for (int64_t i = 0; i < library->output_count; ++i) {
    if (!has_run) c->results[i].given->data = NULL;
    if (has_run && library->outputs[i].bits < 8) pack(&c->results[i], library->outputs[i].bits);
  }
  return c->work.status;
}

void clew_library_free(context* c) {
  if (!c) return;
  for (int64_t i = 0; i < 2 * library->output_count; ++i) clew_empty(&c->work, &c->results[i / 2].memory[i % 2]);
  clew_clear(&c->work);
  clew_release(&c->work.setup, c);
}

context* clew_library_new(const clew_setup* given) {
  const clew_setup setup = given ? *given : (clew_setup){0};
  context* c = clew_allocate(&setup, sizeof(context) + library->input_count * (sizeof(clew_tensor) + sizeof(int64_t)) +
                                         library->output_count * sizeof(result));
  if (!c) return NULL;
  *c = (context){.work = {.context.call_number = -1, .setup = setup, .place_output = place_output}};
  c->inputs = (clew_tensor*)(c + 1);
  c->input_bytes = (int64_t*)(c->inputs + library->input_count);
  c->results = (result*)(c->input_bytes + library->input_count);
  for (int64_t i = 0; i < library->output_count; ++i) c->results[i] = (result){.memory = {{{c, 0}, 0}, {{c, 0}, 0}}};
  if (!clew_prepare(&c->work, library->slots, library->longest_text)) return clew_library_free(c), NULL;
  choose_processor(c);
  return c;
}

const char* clew_library_error(const context* c) {
  return c ? c->work.message : "there is not enough memory for a context";
}

const char* clew_library_cpu(const context* c) { return c && c->processor ? c->processor->name : NULL; }
