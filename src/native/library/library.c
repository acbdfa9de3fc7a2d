// The functions of an ahead-of-time library's header, over the runtime. This is compiled to bitcode for each platform,
// and each library gets a copy in which `clew_library_` is replaced by its name.
#define CLEW_RUNTIME static inline __attribute__((unused))
#include "native/runtime/caller.h"
// NOLINTBEGIN(bugprone-suspicious-include)
#include "native/runtime/caller.c"
#include "native/runtime/memory.c"
#include "native/runtime/messages.c"
#include "native/runtime/run.c"
#include "native/runtime/state.c"
#include "native/runtime/system.c"
#include "native/runtime/threads.c"
#ifdef CLEW_FOR_A_GPU
#include "native/library/gpu.c"
#include "native/runtime/gpu/cuda.c"
#include "native/runtime/gpu/drivers.c"
#include "native/runtime/gpu/mirrors.c"
#include "native/runtime/gpu/opencl.c"
#else
static void open_gpu(clew_caller* c) { (void)c; }
static void close_gpu(clew_caller* c) { (void)c; }
#endif
// NOLINTEND(bugprone-suspicious-include)

extern const clew_tables clew_library_tables;
static const clew_tables* const library = &clew_library_tables;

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
#elif defined(__linux__)
unsigned long getauxval(unsigned long type);

static void read_features(uint64_t* words) {
  enum { AT_HWCAP = 16, AT_HWCAP2 = 26 };
  words[CLEW_HWCAP] = getauxval(AT_HWCAP);
  words[CLEW_HWCAP2] = getauxval(AT_HWCAP2);
}
#else
/// Code for the other platforms uses only what all their processors have.
static void read_features(uint64_t* words) { (void)words; }
#endif

#ifdef _WIN32
/// Touches each page of a new frame of rax bytes, in order. MSVC and MinGW each have another name for this.
__attribute__((naked)) void clew_library_probe_stack(void) {
  __asm__(
      "push %rcx; push %rax; lea 24(%rsp), %rcx\n"
      "1: cmp $4096, %rax; jb 2f; sub $4096, %rcx; test %rcx, (%rcx); sub $4096, %rax; jmp 1b\n"
      "2: sub %rax, %rcx; test %rcx, (%rcx); pop %rax; pop %rcx; ret");
}
#endif

static void choose_processor(clew_caller* c) {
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

// The header's structs of inputs and of outputs are these, one after another, each with its shape behind it.

typedef struct input {
  const void* data;
} input;

typedef struct output {
  void *data, *buffer;
  size_t buffer_bytes;
} output;

typedef struct member {
  void* start;
  int64_t* shape;
  const void* end;
} member;

static char* aligned_to(const void* address, uintptr_t alignment) {
  return (char*)address + (-(uintptr_t)address & (alignment - 1));
}

static member member_at(const void* address, size_t bytes, const clew_parameter* parameter) {
  const int64_t rank = parameter->port->rank;
  char* start = aligned_to(address, rank > 0 ? sizeof(int64_t) : 1);
  char* shape = aligned_to(start + bytes, rank > 0 ? sizeof(int64_t) : 1);
  return (member){start, (int64_t*)shape, shape + rank * sizeof(int64_t)};
}

static bool take_inputs(clew_caller* c, const void* next) {
  if (!next && library->input_count > 0) return refuse(c, "the inputs", " are null");
  for (int64_t i = 0; i < library->input_count; ++i) {
    const member given = member_at(next, sizeof(input), &library->inputs[i]);
    if (!clew_take_input(c, i, ((const input*)given.start)->data, given.shape)) return false;
    next = given.end;
  }
  return true;
}

// The header's functions

clew_status clew_library_run(clew_caller* c, const void* inputs, void* outputs) {
  if (!c) return CLEW_ERROR_MEMORY;
  if (!outputs && library->output_count > 0) return refuse(c, "the outputs", " are null"), c->work.status;
  const void* next = outputs;
  for (int64_t i = 0; i < library->output_count; ++i) {
    const member given = member_at(next, sizeof(output), &library->outputs[i]);
    const output* wanted = given.start;
    clew_result* result = &c->results[i];
    result->buffer = wanted->buffer, result->buffer_bytes = wanted->buffer_bytes, result->shape = given.shape;
    next = given.end;
  }
  if (c->processor) *c->work.message = 0;
  const bool has_run = c->processor && take_inputs(c, inputs) && clew_call(c);
  next = outputs;
  for (int64_t i = 0; i < library->output_count; ++i) {
    const member given = member_at(next, sizeof(output), &library->outputs[i]);
    ((output*)given.start)->data = has_run ? c->results[i].data : NULL;
    next = given.end;
  }
  return c->work.status;
}

/// State never has less room than it started with.
void clew_library_reset(clew_caller* c) {
  if (c && c->processor) clew_reset(c);
}

void clew_library_free(clew_caller* c) {
  if (c) close_gpu(c), clew_close(c);
}

static clew_caller* start(const clew_setup* setup, bool reserves) {
  clew_caller* c = clew_open(library, setup);
  if (!c) return NULL;
  choose_processor(c);
  open_gpu(c);
  if (c->processor && !clew_start(c, reserves)) return clew_library_free(c), NULL;
  // Calls that have all their memory do not ask the system for a seed either.
  if (reserves && setup->seed == 0) clew_system_entropy(&c->work.setup.seed);
  return c;
}

clew_caller* clew_library_new(const clew_setup* given) {
  return start(given ? given : &(clew_setup){0}, library->reserves);
}

static void* take_from_arena(void* cursor, size_t alignment, size_t bytes) {
  char* memory = aligned_to(*(char**)cursor, alignment);
  *(char**)cursor = memory + bytes;
  return memory;
}

clew_caller* clew_library_init(void* memory, size_t bytes, const clew_setup* given) {
  if (!memory || !library->needs || (uint64_t)clew_bytes_to_start(library) + CLEW_ALIGNMENT > bytes) return NULL;
  const clew_setup setup = {.user = &memory,
                            .allocate = take_from_arena,
                            .stop = given ? given->stop : NULL,
                            .seed = given ? given->seed : 0};
  clew_caller* c = start(&setup, true);
  if (c) c->work.is_fixed = true, c->work.setup.user = NULL;
  return c;
}

const char* clew_library_error(const clew_caller* c) {
  return c ? c->work.message : "there is not enough memory for a context";
}

const char* clew_library_cpu(const clew_caller* c) { return c && c->processor ? c->processor->name : NULL; }
