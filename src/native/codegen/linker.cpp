#include "native/codegen/linker.h"

#include <llvm/Object/ArchiveWriter.h>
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
  if (!contents) fail("cannot read what the linker wrote: {}", contents.getError().message());
  return (*contents)->getBuffer().str();
}

os::Descriptor run_linker(const std::string& program, std::vector<std::string> arguments,
                          std::span<const os::Descriptor> inputs) {
  const std::string own = CLEW_LLVM_TOOLS "/" + program;
  const auto linker = llvm::sys::findProgramByName(fs::can_execute(own) ? own : program);
  if (!linker) fail("cannot find LLVM's {}, which this kind of library needs", program);
  arguments.insert(arguments.begin(), {*linker, "-o", "-"});
  for (const os::Descriptor& input : inputs) arguments.push_back(input.path());
  os::Descriptor library = os::memory_file();
  const os::Descriptor log = os::memory_file();
  std::string problem;
  if (llvm::sys::ExecuteAndWait(*linker, std::vector<llvm::StringRef>(arguments.begin(), arguments.end()), std::nullopt,
                                {std::nullopt, library.path(), log.path()}, 0, 0, &problem) != 0)
    fail("{} could not link the library: {}", program, problem.empty() ? contents_of(log) : problem);
  return library;
}

std::vector<os::Descriptor> files_of(std::span<const ObjectFile> objects) {
  std::vector<os::Descriptor> files;
  for (const ObjectFile& object : objects) files.push_back(os::memory_file(object.bytes));
  return files;
}

os::Descriptor link_elf(const std::string& soname, std::span<const os::Descriptor> inputs) {
  return run_linker("ld.lld", {"--shared", "--eh-frame-hdr", "-z", "now", "-h", soname}, inputs);
}

}  // namespace

std::string link_static(std::span<const ObjectFile> objects, Platform::Form form) {
  using Archive = llvm::object::Archive;
  const auto kind = form == Platform::coff     ? Archive::K_COFF
                    : form == Platform::mach_o ? Archive::K_DARWIN
                                               : Archive::K_GNU;
  std::vector<llvm::NewArchiveMember> members;
  for (const ObjectFile& object : objects) members.emplace_back(llvm::MemoryBufferRef(object.bytes, object.name));
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab, kind, true, false);
  if (!archive) fail("cannot make a static library: {}", llvm::toString(archive.takeError()));
  return (*archive)->getBuffer().str();
}

std::string link_shared(std::span<const ObjectFile> objects, const std::string& soname, const Machine& target) {
  std::vector<os::Descriptor> inputs = files_of(objects);
  // Empty stand-ins make the library ask for these when it is loaded, whichever versions the machine has.
  const auto machine = target_machine_for(target);
  llvm::LLVMContext context;
  const os::Descriptor nothing = os::memory_file(emit_object(*make_module(context, *machine), *machine));
  for (const char* needed : {"libm.so.6", "libc.so.6"}) inputs.push_back(link_elf(needed, {&nothing, 1}));
  return contents_of(link_elf(soname, inputs));
}

std::string link_module(std::span<const ObjectFile> objects, std::span<const std::string> exports) {
  // With the stack first, one that overflows traps, and does not run into the data.
  std::vector<std::string> arguments{
      "--no-entry", "--strip-all",        "--import-undefined",     "--stack-first",
      "-z",         "stack-size=1048576", "--compress-relocations", "--export=__heap_base"};
  for (const std::string& name : exports) arguments.push_back("--export=" + name);
  return contents_of(run_linker("wasm-ld", std::move(arguments), files_of(objects)));
}

}  // namespace clew::native
