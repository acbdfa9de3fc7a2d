#include "native/codegen/linker.h"

#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <boost/scope/scope_exit.hpp>
#include <fstream>

#include "native/codegen/machine.h"
#include "types/fail.h"

namespace clew::native {
namespace {

namespace fs = llvm::sys::fs;

std::string contents_of(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFile(path, false, false);
  if (!file) fail("cannot read '{}': {}", path, file.getError().message());
  return (*file)->getBuffer().str();
}

/// Gives the path.
std::string write(const std::string& folder, const ObjectFile& object) {
  std::string path = folder + '/' + object.name;
  if (!(std::ofstream(path, std::ios::binary) << object.bytes << std::flush)) fail("cannot write '{}'", path);
  return path;
}

/// Gives the path of the result.
std::string run_linker(const std::string& folder, const std::string& soname, const std::vector<std::string>& inputs) {
  const auto linker = llvm::sys::findProgramByName(fs::can_execute(CLEW_LLD) ? CLEW_LLD : "ld.lld");
  if (!linker) fail("cannot find LLVM's ld.lld, which a shared library needs");
  const std::string log = folder + "/log";
  std::string path = folder + '/' + soname, problem;
  std::vector<llvm::StringRef> arguments{*linker, "--shared", "--eh-frame-hdr", "-z", "now", "-h", soname, "-o", path};
  arguments.insert(arguments.end(), inputs.begin(), inputs.end());
  if (llvm::sys::ExecuteAndWait(*linker, arguments, std::nullopt, {std::nullopt, log, log}, 0, 0, &problem) != 0)
    fail("ld.lld could not link {}: {}", soname, problem.empty() ? contents_of(log) : problem);
  return path;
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

std::string link_shared(std::span<const ObjectFile> objects, const std::string& soname, const Target& target) {
  llvm::SmallString<128> made;
  if (const std::error_code error = fs::createUniqueDirectory("clew", made))
    fail("cannot make a temporary folder: {}", error.message());
  const std::string folder(made);
  const boost::scope::scope_exit remove([&] { std::ignore = fs::remove_directories(folder); });

  std::vector<std::string> inputs;
  for (const ObjectFile& object : objects) inputs.push_back(write(folder, object));
  // Empty stand-ins make the library ask for these when it is loaded, whichever versions the machine has.
  const auto machine = machine_for(target);
  llvm::LLVMContext context;
  const std::string nothing = write(folder, {"no-code.o", emit_object(*make_module(context, *machine), *machine)});
  for (const char* needed : {"libm.so.6", "libc.so.6"}) inputs.push_back(run_linker(folder, needed, {nothing}));
  return contents_of(run_linker(folder, soname, inputs));
}

}  // namespace clew::native
