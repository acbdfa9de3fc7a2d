#include "os/imports.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

namespace clew::os {
namespace {

/// A program or library, as the loader has mapped it.
class Image {
 public:
  explicit Image(const dl_phdr_info& info) : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  bool holds(uintptr_t address, Elf64_Word kind = PT_LOAD) const {
    return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
      return segment.p_type == kind && address - (base_ + segment.p_vaddr) < segment.p_memsz;
    });
  }

  void redirect(std::string_view name, void* replacement) const {
    for (const auto& [start, bytes] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
      const auto* symbols = at<const Elf64_Sym>(entry(DT_SYMTAB));
      const auto* names = at<const char>(entry(DT_STRTAB));
      for (const Elf64_Rela& use : std::span(at<const Elf64_Rela>(entry(start)), entry(bytes) / sizeof(Elf64_Rela))) {
        const auto symbol = ELF64_R_SYM(use.r_info);
        if (symbol != STN_UNDEF && names + symbols[symbol].st_name == name) store(base_ + use.r_offset, replacement);
      }
    }
  }

 private:
  template <class T>
  static T* at(uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  /// Of the dynamic section, whose addresses the loader has made absolute. 0 if there is none.
  uintptr_t entry(Elf64_Sxword tag) const {
    const auto dynamic = std::ranges::find(segments_, PT_DYNAMIC, &Elf64_Phdr::p_type);
    const auto* each = at<const Elf64_Dyn>(base_ + dynamic->p_vaddr);
    while (each->d_tag != tag && each->d_tag != DT_NULL) ++each;
    return each->d_un.d_val;
  }

  void store(uintptr_t slot, void* function) const {
    const uintptr_t bytes = getpagesize(), page = slot / bytes * bytes;
    if (mprotect(at<void>(page), bytes, PROT_READ | PROT_WRITE) != 0) return;
    std::atomic_ref(*at<void*>(slot)).store(function);
    if (holds(page + bytes - 1, PT_GNU_RELRO)) mprotect(at<void>(page), bytes, PROT_READ);
  }

  uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace

void redirect_import(const void* address, std::string_view name, void* replacement) {
  auto visit = [&](const Image& image) {
    if (image.holds(reinterpret_cast<uintptr_t>(address))) image.redirect(name, replacement);
    return 0;
  };
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* given) { return (*static_cast<decltype(visit)*>(given))(Image(*info)); },
      &visit);
}

}  // namespace clew::os
