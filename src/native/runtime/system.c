// All that the runtime asks of a platform. A target's own headers may not be on the machine that builds Clew.
#include "native/runtime/runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are the C libraries' names
#if defined(_WIN32)
void* _aligned_malloc(size_t bytes, size_t alignment);
void _aligned_free(void* memory);
int rand_s(unsigned* number);

void* clew_system_allocate(size_t bytes) { return _aligned_malloc(bytes, CLEW_ALIGNMENT); }
void clew_system_release(void* memory) { _aligned_free(memory); }
void clew_system_entropy(uint64_t* number) {
  unsigned low = 0, high = 0;
  if (rand_s(&low) == 0 && rand_s(&high) == 0) *number = (uint64_t)high << 32 | low;
}
#elif defined(__linux__) || defined(__APPLE__) || defined(__wasm__)
// WebAssembly imports these from its module of JavaScript.
void* aligned_alloc(size_t alignment, size_t bytes);
void free(void* memory);
int getentropy(void* buffer, size_t bytes);

void* clew_system_allocate(size_t bytes) { return aligned_alloc(CLEW_ALIGNMENT, bytes); }
void clew_system_release(void* memory) { free(memory); }
void clew_system_entropy(uint64_t* number) { getentropy(number, sizeof *number); }
#else
void* clew_system_allocate(size_t bytes) { return (void)bytes, NULL; }
void clew_system_release(void* memory) { (void)memory; }
void clew_system_entropy(uint64_t* number) { (void)number; }
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#if defined(__x86_64__)
uint64_t clew_float_mode(void) {
  const uint32_t raised_flags = 0x3f;
  return __builtin_ia32_stmxcsr() & ~raised_flags;
}
void clew_set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((uint32_t)mode); }
#elif defined(__aarch64__)
uint64_t clew_float_mode(void) { return __builtin_arm_rsr64("fpcr"); }
void clew_set_float_mode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#else
// The other targets have one thread.
uint64_t clew_float_mode(void) { return 0; }
void clew_set_float_mode(uint64_t mode) { (void)mode; }
#endif
