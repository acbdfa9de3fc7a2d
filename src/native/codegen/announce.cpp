#include "native/codegen/announce.h"

#include <fcntl.h>
#include <llvm/Object/ELFObjectFile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/scope/scope_exit.hpp>
#include <cstdlib>
#include <span>
#include <system_error>

#include "os/locks.h"
#include "types/fail.h"

// GDB's JIT interface. Clew's own copy of LLVM defines these two, and never uses them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace clew::native {
namespace {

using llvm::cantFail;

constinit os::BriefMutex list_mutex;

void tell_debugger(jit_actions_t action, jit_code_entry& entry) {
  __jit_debug_descriptor.action_flag = action;
  __jit_debug_descriptor.relevant_entry = &entry;
  __jit_debug_register_code();
}

/// A debugger reads an object file in which the section of code has its address, and no other seems to be loaded.
std::string placed_at(std::string_view object, uint64_t start) {
  std::string image(object);
  const auto file = cantFail(llvm::object::ELF64LEFile::create(image));
  const auto sections = cantFail(file.sections());
  for (auto& section : std::span(const_cast<llvm::object::ELF64LE::Shdr*>(sections.data()), sections.size())) {
    if (section.sh_flags & llvm::ELF::SHF_EXECINSTR) {
      section.sh_addr = start;
    } else {
      section.sh_flags = section.sh_flags & ~uint64_t{llvm::ELF::SHF_ALLOC};
    }
  }
  return image;
}

void add_to_perf_map(std::string_view object, uint64_t start) {
  std::string lines;
  for (const DefinedFunction& function : functions_in(object))
    lines += fmt::format("{:x} {:x} {}\n", start + function.offset, function.bytes, function.name);
  // perf looks nowhere else, and anyone may have put something there.
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
  if (file < 0) fail("cannot write {}: {}", path, std::generic_category().message(errno));
  const boost::scope::scope_exit close_file([&] { close(file); });
  struct stat facts{};
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_uid != geteuid())
    fail("cannot write {}: it is not a file of this user's", path);
  if (write(file, lines.data(), lines.size()) != std::ssize(lines)) fail("cannot write all of {}", path);
}

}  // namespace

std::vector<DefinedFunction> functions_in(std::string_view object) {
  const auto file = cantFail(llvm::object::ELF64LEObjectFile::create({object, "code"}));
  std::vector<DefinedFunction> functions;
  for (const llvm::object::ELFSymbolRef symbol : file.symbols()) {
    if (symbol.getELFType() != llvm::ELF::STT_FUNC || cantFail(symbol.getFlags()) & symbol.SF_Undefined) continue;
    functions.push_back({cantFail(symbol.getName()).str(), cantFail(symbol.getValue()), symbol.getSize(),
                         symbol.getBinding() == llvm::ELF::STB_GLOBAL});
  }
  return functions;
}

bool writes_perf_map() {
  const char* setting = std::getenv("CLEW_PERF_MAP");
  return setting && *setting != 0 && std::string_view(setting) != "0";
}

Announcement::Announcement(std::string_view object, uint64_t start) : image_(placed_at(object, start)) {
  if (writes_perf_map()) add_to_perf_map(object, start);
  const std::scoped_lock lock(list_mutex);
  entry_ = {__jit_debug_descriptor.first_entry, nullptr, image_.data(), image_.size()};
  if (entry_.next_entry) entry_.next_entry->prev_entry = &entry_;
  __jit_debug_descriptor.first_entry = &entry_;
  tell_debugger(JIT_REGISTER_FN, entry_);
}

Announcement::~Announcement() {
  const std::scoped_lock lock(list_mutex);
  (entry_.prev_entry ? entry_.prev_entry->next_entry : __jit_debug_descriptor.first_entry) = entry_.next_entry;
  if (entry_.next_entry) entry_.next_entry->prev_entry = entry_.prev_entry;
  tell_debugger(JIT_UNREGISTER_FN, entry_);
}

}  // namespace clew::native
