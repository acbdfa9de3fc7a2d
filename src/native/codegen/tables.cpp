#include "native/codegen/tables.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>

#include <algorithm>
#include <unordered_map>

#include "native/codegen/target_machine.h"
#include "types/printable.h"

namespace clew::native {
namespace {

using llvm::Constant;

// Bitcode is read in words.
alignas(4) constexpr char kX86Runtime[] =
#include "runtime_x86_64.bc.inc"
    ;
alignas(4) constexpr char kArmRuntime[] =
#include "runtime_aarch64.bc.inc"
    ;
constexpr std::string_view kRuntimePrefix = "clew_library";

/// Writes the structs of `runtime/library_tables.h`.
class TableWriter {
 public:
  explicit TableWriter(llvm::Module& module) : module_(module), context_(module.getContext()) {}

  Constant* tables(const LibraryContents& contents) {
    const auto port_of = [&](const LibraryPort& each) { return parameter(each); };
    Constant *inputs = list(contents.inputs, port_of), *outputs = list(contents.outputs, port_of),
             *processors = list(contents.codes, [&](const auto& code) { return processor(code); }),
             *limits = text(contents.limits);
    return global(row<clew_tables>(number(contents.inputs.size()), inputs, number(contents.outputs.size()), outputs,
                                   number(contents.codes.size()), processors, number(slots_), limits,
                                   number(longest_text_)));
  }

 private:
  template <class Row, class... Members>
  Constant* row(Members*... members) {
    return llvm::ConstantStruct::getAnon({members...});
  }

  Constant* number(int64_t value) { return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context_), value); }
  Constant* null() { return llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(context_)); }

  /// LLVM interns constants, so variants share whatever they have in common, their weights above all.
  llvm::GlobalVariable* global(Constant* value) {
    llvm::GlobalVariable*& variable = globals_[value];
    if (!variable) {
      variable = new llvm::GlobalVariable(module_, value->getType(), true, llvm::GlobalValue::PrivateLinkage, value);
      variable->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    }
    return variable;
  }

  template <class Items, class Write>
  Constant* list(const Items& items, const Write& write) {
    std::vector<Constant*> rows;
    for (const auto& item : items) rows.push_back(write(item));
    if (rows.empty()) return null();
    return global(llvm::ConstantArray::get(llvm::ArrayType::get(rows[0]->getType(), rows.size()), rows));
  }

  Constant* text(const std::string& text) {
    longest_text_ = std::max(longest_text_, std::ssize(text));
    llvm::GlobalVariable* variable = global(llvm::ConstantDataArray::getString(context_, text));
    if (!variable->getAlign()) variable->setAlignment(llvm::Align(1));
    return variable;
  }

  Constant* weight(const Array& array) {
    const llvm::StringRef bytes(static_cast<const char*>(array.data()), array.bytes());
    llvm::GlobalVariable* variable = global(llvm::ConstantDataArray::getString(context_, bytes, false));
    variable->setAlignment(llvm::Align(CLEW_ALIGNMENT));
    // Linkers put such data last, so that gigabytes of it leave a program's code within reach of its other data.
    if (module_.getTargetTriple().isX86()) variable->setCodeModel(llvm::CodeModel::Large);
    return variable;
  }

  Constant* parameter(const LibraryPort& given) {
    const Type type = given.type;
    Constant* port = row<clew_port>(number(static_cast<int>(type.dtype())), number(type.dims().size()),
                                    list(type.dims(), [&](const Dim& dim) { return number(dim.size); }), null());
    return row<clew_parameter>(text(given.name), text(printable(type.str())), number(bits_of(type.dtype())),
                               global(port));
  }

  Constant* failure(const Failure& failure) {
    if (failure.is_miss) return row<clew_failure>(null(), null());
    const Wording words = wording_of(failure);
    return row<clew_failure>(text(words.start), text(words.rest));
  }

  Constant* variant(const LibraryVariant& variant) {
    const CompiledModel& model = variant.model;
    slots_ = std::max(slots_, model.slots);
    auto* entry = llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context_), false),
                                         llvm::Function::ExternalLinkage, variant.entry, module_);
    entry->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return row<clew_model>(entry, list(model.constants, [&](const Array& each) { return weight(each); }),
                           list(model.failures, [&](const Failure& each) { return failure(each); }), null(),
                           number(model.slots), number(model.is_random));
  }

  Constant* processor(const LibraryContents::Code& code) {
    const auto feature = [&](const clew_feature& each) {
      return row<clew_feature>(text(each.name), number(each.word), number(each.bit));
    };
    const std::vector<clew_feature>& features = code.processor.features;
    return row<clew_processor>(text(code.processor.name), number(features.size()), list(features, feature),
                               number(code.variants.size()),
                               list(code.variants, [&](const LibraryVariant& each) { return variant(each); }));
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  std::unordered_map<Constant*, llvm::GlobalVariable*> globals_;
  int64_t slots_ = 0;
  int64_t longest_text_ = 0;
};

}  // namespace

std::string compile_tables(const LibraryContents& contents) {
  // The runtime has to work on any processor, if only to say that the rest does not.
  const Machine& target = contents.codes[0].processor.target;
  const auto machine = target_machine_for({target.triple, target.cpu});
  const llvm::StringRef bitcode = machine->getTargetTriple().isX86()
                                      ? llvm::StringRef(kX86Runtime, sizeof kX86Runtime - 1)
                                      : llvm::StringRef(kArmRuntime, sizeof kArmRuntime - 1);
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> module = llvm::cantFail(llvm::parseBitcodeFile({bitcode, "runtime"}, context));
  module->setSourceFileName(contents.name);

  llvm::GlobalVariable* declared = module->getNamedGlobal(std::string(kRuntimePrefix) + "_tables");
  for (llvm::Function& function : *module) {
    const std::string name = function.getName().str();
    if (name.starts_with(kRuntimePrefix)) function.setName(contents.name + name.substr(kRuntimePrefix.size()));
  }
  declared->replaceAllUsesWith(TableWriter(*module).tables(contents));
  declared->eraseFromParent();
  return emit_object(*module, *machine);
}

}  // namespace clew::native
