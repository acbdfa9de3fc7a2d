#include "native/codegen/linker.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include "native/codegen/target_machine.h"
#include "os/unnamed_files.h"
#include "types/fail.h"

namespace clew::native {
namespace {

namespace fs = llvm::sys::fs;

std::string contents_of(const os::Descriptor& file) {
  const auto contents = llvm::MemoryBuffer::getFile(file.path(), false, false);
  if (!contents) fail("cannot read what ld.lld wrote: {}", contents.getError().message());
  return (*contents)->getBuffer().str();
}

os::Descriptor run_linker(const std::string& soname, std::span<const os::Descriptor> inputs) {
  const auto linker = llvm::sys::findProgramByName(fs::can_execute(CLEW_LLD) ? CLEW_LLD : "ld.lld");
  if (!linker) fail("cannot find LLVM's ld.lld, which a shared library needs");
  std::vector<std::string> arguments{*linker, "--shared", "--eh-frame-hdr", "-z", "now", "-h", soname, "-o", "-"};
  for (const os::Descriptor& input : inputs) arguments.push_back(input.path());
  os::Descriptor library = os::memory_file();
  const os::Descriptor log = os::memory_file();
  std::string problem;
  if (llvm::sys::ExecuteAndWait(*linker, std::vector<llvm::StringRef>(arguments.begin(), arguments.end()), std::nullopt,
                                {std::nullopt, library.path(), log.path()}, 0, 0, &problem) != 0)
    fail("ld.lld could not link {}: {}", soname, problem.empty() ? contents_of(log) : problem);
  return library;
}

}  // namespace

void check_is_self_contained(std::string_view object, const std::string& cpu) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object, "code"}));
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    const llvm::StringRef name = llvm::cantFail(symbol.getName());
    if (!(llvm::cantFail(symbol.getFlags()) & symbol.SF_Undefined) || !name.starts_with("__")) continue;
    fail("{} has no instruction for {}, which is not in libc; choose a later processor", cpu,
         name.contains("hf") ? fmt::format("converting float16 ({})", name.str()) : name.str());
  }
}

std::string link_static(std::span<const ObjectFile> objects) {
  std::vector<llvm::NewArchiveMember> members;
  for (const ObjectFile& object : objects) members.emplace_back(llvm::MemoryBufferRef(object.bytes, object.name));
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                            llvm::object::Archive::K_GNU, true, false);
  if (!archive) fail("cannot make a static library: {}", llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

std::string link_shared(std::span<const ObjectFile> objects, const std::string& soname, const Machine& target) {
  std::vector<os::Descriptor> inputs;
  for (const ObjectFile& object : objects) inputs.push_back(os::memory_file(object.bytes));
  // Empty stand-ins make the library ask for these when it is loaded, whichever versions the machine has.
  const auto machine = target_machine_for(target);
  llvm::LLVMContext context;
  const os::Descriptor nothing = os::memory_file(emit_object(*make_module(context, *machine), *machine));
  for (const char* needed : {"libm.so.6", "libc.so.6"}) inputs.push_back(run_linker(needed, {&nothing, 1}));
  return contents_of(run_linker(soname, inputs));
}

}  // namespace clew::native
