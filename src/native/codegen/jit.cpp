#include "native/codegen/jit.h"

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>

#include <atomic>
#include <list>

#include "native/codegen/announce.h"
#include "native/codegen/entry.h"
#include "native/codegen/objects.h"
#include "os/locks.h"
#include "types/fail.h"

namespace clew::native {
namespace {

template <class T>
T checked(llvm::Expected<T> result) {
  if (!result) fail("cannot load generated code: {}", llvm::toString(result.takeError()));
  return std::forward<T>(*result);
}

std::unique_ptr<llvm::orc::LLJIT> make_jit() {
  auto made = checked(llvm::orc::LLJITBuilder().setPlatformSetUp(llvm::orc::setUpInactivePlatform).create());
  // Generated code calls these. A C host that loads Clew in a plug-in does not have them among its own symbols.
  for (const char* library : {"libm.so.6", "libgcc_s.so.1"})
    made->getProcessSymbolsJITDylib()->addGenerator(
        checked(llvm::orc::DynamicLibrarySearchGenerator::Load(library, 0)));
  return made;
}

llvm::orc::LLJIT& jit() {
  static const auto instance = make_jit();
  return *instance;
}

struct Loaded {
  explicit Loaded(llvm::orc::JITDylib& library) : library(library) {}
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() {
    const os::Busy busy;
    announcements.clear();
    if (!stays) llvm::consumeError(jit().getExecutionSession().removeJITDylib(library));
  }

  llvm::orc::JITDylib& library;
  bool stays = writes_perf_map();
  std::list<Announcement> announcements;
};

}  // namespace

LoadedCode load_code(std::string_view object) {
  static std::atomic<uint64_t> count;
  const auto loaded = std::make_shared<Loaded>(checked(jit().createJITDylib(std::to_string(count++))));
  const std::vector<std::string_view> files = object_files_in(object);
  for (const std::string_view file : files)
    llvm::cantFail(jit().addObjectFile(loaded->library, llvm::MemoryBuffer::getMemBufferCopy(file)));

  LoadedCode code{.owner = loaded};
  for (const std::string_view file : files) {
    uint64_t start = 0;
    for (const DefinedFunction& function : functions_in(file)) {
      const bool is_entry = function.name.starts_with(kEntryName);
      if (!function.is_global || (start != 0 && !is_entry)) continue;
      const llvm::orc::ExecutorAddr address = checked(jit().lookup(loaded->library, function.name));
      start = address.getValue() - function.offset;
      if (is_entry) code.entry = address.toPtr<clew_entry>();
    }
    if (start != 0) loaded->announcements.emplace_back(file, start);
  }
  ensure(code.entry != nullptr, "generated code has an entry");
  return code;
}

}  // namespace clew::native
