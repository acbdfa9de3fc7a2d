#include "os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace clew::os {

void drop_pages(std::string_view mapped) {
  const size_t into_page = reinterpret_cast<uintptr_t>(mapped.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(mapped.data() - into_page), into_page + mapped.size(), MADV_DONTNEED);
}

void touch_pages(std::string_view memory) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const volatile char* bytes = memory.data();
  for (size_t at = 0; at < memory.size(); at += page - reinterpret_cast<uintptr_t>(bytes + at) % page) (void)bytes[at];
}

}  // namespace clew::os
