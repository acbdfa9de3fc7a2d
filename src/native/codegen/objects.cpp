#include "native/codegen/objects.h"

#include <llvm/Object/Archive.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/LEB128.h>

namespace clew::native {

using llvm::cantFail;

std::vector<std::string_view> object_files_in(std::string_view bytes) {
  if (!bytes.starts_with(llvm::object::ArchiveMagic)) return {bytes};
  const auto archive = cantFail(llvm::object::Archive::create({bytes, "model"}));
  std::vector<std::string_view> files;
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child& member : archive->children(error))
    files.push_back(cantFail(member.getBuffer()));
  cantFail(std::move(error));
  return files;
}

std::set<std::string> undefined_symbols(std::string_view object) {
  const auto file = cantFail(llvm::object::ObjectFile::createObjectFile({object, "code"}));
  std::set<std::string> names;
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    if (cantFail(symbol.getFlags()) & symbol.SF_Undefined) names.emplace(cantFail(symbol.getName()));
  }
  return names;
}

std::vector<StackFrame> stack_frames(std::string_view object) {
  const auto file = cantFail(llvm::object::ELF32LEFile::create(object));
  const auto sections = cantFail(file.sections());
  std::vector<StackFrame> frames;
  // Each function has a section of its own, to which one with its address and its frame's size is linked.
  for (const auto& section : sections) {
    if (cantFail(file.getSectionName(section)) != ".stack_sizes") continue;
    llvm::StringRef name = cantFail(file.getSectionName(sections[section.sh_link]));
    name.consume_front(".text.");
    const uint8_t* size = cantFail(file.getSectionContents(section)).data() + sizeof(uint32_t);
    frames.push_back({name.str(), static_cast<int64_t>(llvm::decodeULEB128(size))});
  }
  return frames;
}

void drop_stack_note(std::string& object) {
  const auto file = cantFail(llvm::object::ELF32LEFile::create(object));
  const auto sections = cantFail(file.sections());
  for (const auto& section : sections) {
    // The section is empty, so it is enough to change its name.
    const llvm::StringRef name = cantFail(file.getSectionName(section));
    if (name == ".note.GNU-stack") object.replace(name.data() - object.data(), name.size(), ".note.unchecked");
  }
}

}  // namespace clew::native
