#include "native/runtime/guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "types/fail.h"

namespace clew::native {
namespace {

std::string_view guarded_side() {
  static const char* const given = std::getenv("CLEW_GUARD_PAGES");
  const std::string_view side = given ? given : "";
  if (!side.empty() && side != "after" && side != "before")
    fail("CLEW_GUARD_PAGES must be after or before, but is \"{}\"", side);
  return side;
}

/// Bytes that `source` does not fill read as NaN or -1, so that using them shows.
Array guarded(DType type, Sizes shape, const Array& source) {
  const size_t page = sysconf(_SC_PAGESIZE), bytes = Array::bytes_for(type, shape);
  const size_t usable = (bytes + page - 1) / page * page, mapped = usable + 2 * page;
  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::shared_ptr<void> owner(start, [mapped](void* pages) { munmap(pages, mapped); });
  if (start == MAP_FAILED || mprotect(static_cast<std::byte*>(start) + page, usable, PROT_READ | PROT_WRITE) != 0)
    fail("there is not enough memory for a tensor of {} bytes", bytes);
  std::byte* data = static_cast<std::byte*>(start) + page + (guarded_side() == "after" ? usable - bytes : 0);
  std::memset(data, 0xff, bytes);
  if (source) std::copy_n(static_cast<const std::byte*>(source.data()), std::min(bytes, source.bytes()), data);
  return Array::adopt(type, shape, data, owner);
}

}  // namespace

bool uses_guard_pages() {
  static const bool uses = !guarded_side().empty();
  return uses;
}

Array guarded_copy(const Array& source) { return guarded(source.dtype(), source.shape(), source); }

void GuardedMemory::resize(clew_slot& slot, int64_t bytes, bool keeps_contents) {
  if (bytes < 0) fail("a tensor is too large for any memory");
  const auto old = arrays_.extract(slot.data);
  const Array array = guarded(DType::uint8, std::array{bytes}, keeps_contents && old ? old.mapped() : Array());
  slot = {const_cast<void*>(array.data()), 0};
  arrays_.emplace(slot.data, array);
}

}  // namespace clew::native
