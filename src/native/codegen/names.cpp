#include "native/codegen/names.h"

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Object/ObjectFile.h>

#include "native/codegen/entry.h"
#include "native/codegen/objects.h"
#include "native/kernel/report.h"
#include "types/fail.h"

namespace clew::native {
namespace {

constexpr const char* kNoteKind = "origins";
/// A name's operators and its lines are each cut to this length. A blank also has room for the rest of the name.
constexpr size_t kMostOfPart = 44, kBlankLength = 2 * kMostOfPart + 28;

std::set<int> take_origins(llvm::Function& function) {
  llvm::SmallVector<llvm::MDNode*> notes;
  function.getMetadata(kNoteKind, notes);
  function.eraseMetadata(function.getContext().getMDKindID(kNoteKind));
  std::set<int> origins;
  for (const llvm::MDNode* note : notes)
    origins.insert(static_cast<int>(llvm::mdconst::extract<llvm::ConstantInt>(note->getOperand(0))->getZExtValue()));
  return origins;
}

/// Only letters, digits and underscores, so that any tool takes it. "main.cpp:3-5" becomes "_main_cpp_3to5".
std::string as_part_of_name(std::string_view text) {
  std::string part = "_";
  for (size_t i = 0; i < text.size(); ++i) {
    if (llvm::isAlnum(text[i])) {
      part += text[i];
    } else if (text[i] == '-' && i > 0 && llvm::isDigit(text[i - 1])) {
      part += "to";
    } else if (part.back() != '_') {
      part += '_';
    }
  }
  if (part.size() <= kMostOfPart) return text.empty() ? "" : part;
  // A number that is cut short would be another line's.
  return part.substr(0, part.rfind('_', kMostOfPart - 4)) + "_etc";
}

std::string operators_of(const Program& program, const std::set<int>& origins) {
  std::set<std::string_view> seen;
  std::string text;
  for (const int origin : origins) {
    if (const std::string& op = program.origins[origin].op; seen.insert(op).second)
      text += (text.empty() ? "" : " ") + op;
  }
  return text;
}

}  // namespace

void note_origins(llvm::Function& function, const std::set<int>& origins) {
  llvm::LLVMContext& context = function.getContext();
  for (const int origin : origins) {
    llvm::Constant* number = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), origin);
    function.addMetadata(kNoteKind, *llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(number)));
  }
}

FunctionNames::FunctionNames(llvm::Module& module, const Program& program) {
  std::map<const llvm::Function*, std::set<int>> noted;
  for (llvm::Function& function : module) noted[&function] = take_origins(function);
  std::map<std::string, int> uses;
  for (llvm::Function& function : module) {
    std::set<int> origins = noted[&function];
    for (const llvm::User* user : function.users()) {
      const auto* call = llvm::dyn_cast<llvm::Instruction>(user);
      if (call) origins.insert(noted[call->getFunction()].begin(), noted[call->getFunction()].end());
    }
    const bool is_entry = function.getName() == kEntryName;
    // WebAssembly is linked without names, and a library's entry is called by its own.
    if (module.getTargetTriple().isWasm() || !(is_entry || function.hasLocalLinkage())) continue;
    // The set-up of weights has the model's stages, but not its origins.
    if (program.origins.empty()) origins.clear();
    for (int i = 0; is_entry && i < std::ssize(program.origins); ++i) origins.insert(i);

    const std::string kind = function.getName().split('.').first.str(), lines = source_lines(program, origins);
    const std::string name = kind + (is_entry ? "" : as_part_of_name(operators_of(program, origins))) +
                             (lines.empty() ? "" : "_at") + as_part_of_name(lines);
    function.setName(fmt::format("{:_<{}}", fmt::format("{}.{}", kind, names_.size()), kBlankLength));
    const int earlier = uses[name]++;
    std::string& own = names_[function.getName().str()] = earlier == 0 ? name : fmt::format("{}.{}", name, earlier);
    ensure(own.size() <= kBlankLength, "a function's name fits its blank");
  }
}

void FunctionNames::fill_in(std::string& object) const {
  if (names_.empty()) return;
  for (const std::string_view bytes : object_files_in(object)) {
    std::vector<std::pair<size_t, std::string_view>> places;
    const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({bytes, "code"}));
    for (const llvm::object::SymbolRef& symbol : file->symbols()) {
      // Some platforms put an underscore first.
      const std::string_view blank = llvm::cantFail(symbol.getName()).take_back(kBlankLength);
      if (const auto found = names_.find(blank); found != names_.end())
        places.emplace_back(blank.data() - object.data(), found->second);
    }
    for (const auto& [place, name] : places) {
      std::fill_n(&object[place], kBlankLength, '\0');
      name.copy(&object[place], name.size());
    }
  }
}

void FunctionNames::fill_in(llvm::Module& module) const {
  for (const auto& [blank, name] : names_) module.getFunction(blank)->setName(name);
}

}  // namespace clew::native
