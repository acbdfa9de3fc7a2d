#include "support/allocations.h"

#include <cstddef>

namespace {

constinit thread_local int allocations = 0;

}  // namespace

#if __has_feature(address_sanitizer)
#include <sanitizer/allocator_interface.h>

static const int hooks = __sanitizer_install_malloc_and_free_hooks([](const volatile void*, size_t) { ++allocations; },
                                                                   [](const volatile void*) {});
#else
// A program's own malloc takes the place of glibc's in every library, and `new` ends there too.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are glibc's names
extern "C" {

void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t nmemb, size_t size) noexcept { return ++allocations, __libc_calloc(nmemb, size); }
void* realloc(void* ptr, size_t size) noexcept { return ++allocations, __libc_realloc(ptr, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return ++allocations, __libc_memalign(alignment, size); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

int clew::test::count_allocations(const std::function<void()>& action) {
  const int before = allocations;
  action();
  return allocations - before;
}
