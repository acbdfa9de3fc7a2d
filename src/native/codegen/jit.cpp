#include "native/codegen/jit.h"

#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/Object/Archive.h>

#include <atomic>

#include "native/codegen/entry.h"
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

std::vector<llvm::StringRef> files_of(llvm::StringRef object) {
  if (!object.starts_with(llvm::object::ArchiveMagic)) return {object};
  const auto archive = checked(llvm::object::Archive::create({object, "model"}));
  std::vector<llvm::StringRef> files;
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& member : archive->children(error))
    files.push_back(checked(member.getBuffer()));
  llvm::cantFail(std::move(error));
  return files;
}

llvm::orc::LLJIT& jit() {
  static const auto instance = make_jit();
  return *instance;
}

}  // namespace

LoadedCode load_code(std::string_view object) {
  static std::atomic<uint64_t> count;
  llvm::orc::JITDylib& library = checked(jit().createJITDylib(std::to_string(count++)));
  LoadedCode code{.owner = {&library, [](llvm::orc::JITDylib* loaded) {
                              const os::Busy busy;
                              llvm::consumeError(jit().getExecutionSession().removeJITDylib(*loaded));
                            }}};
  for (const llvm::StringRef file : files_of(object))
    llvm::cantFail(jit().addObjectFile(library, llvm::MemoryBuffer::getMemBufferCopy(file)));
  code.entry = checked(jit().lookup(library, kEntryName)).toPtr<clew_entry>();
  return code;
}

}  // namespace clew::native
