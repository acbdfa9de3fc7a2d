#include "native/codegen/runtime_object.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>
#include <unordered_map>

#include "native/codegen/target_machine.h"

namespace clew::native {
namespace {

using llvm::Constant;

constexpr std::string_view kRuntimePrefix = "clew_library";

/// Writes the structs of `runtime/tables.h` again for the target, whose pointers may be narrower.
class TableWriter {
 public:
  TableWriter(llvm::Module& module, const Contents& contents, const clew_tables& tables)
      : module_(module), context_(module.getContext()), contents_(contents), tables_(tables) {}

  Constant* write() {
    const clew_tables& t = tables_;
    const auto parameters = [&](const clew_parameter* rows, int64_t count) {
      return list(count, [&](int64_t i) { return parameter(rows[i]); });
    };
    const int64_t needs = t.slots + t.output_count + t.state_count * CLEW_STATE_PARTS + 1;
    return global(row(number(t.input_count), parameters(t.inputs, t.input_count), number(t.output_count),
                      parameters(t.outputs, t.output_count), number(t.state_count), parameters(t.states, t.state_count),
                      list(t.state_count, [&](int64_t i) { return initial(i); }), number(t.processor_count),
                      list(t.processor_count, [&](int64_t i) { return processor(i); }), number(t.slots),
                      numbers(t.needs, needs), number(t.reserves), text(t.limits), number(t.longest_text)));
  }

 private:
  template <class... Members>
  static Constant* row(Members*... members) {
    return llvm::ConstantStruct::getAnon({members...});
  }

  Constant* number(int64_t value) { return llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context_), value); }
  llvm::PointerType* pointer() { return llvm::PointerType::getUnqual(context_); }
  Constant* null() { return llvm::ConstantPointerNull::get(pointer()); }

  /// LLVM interns constants, so variants share whatever they have in common, their weights above all.
  llvm::GlobalVariable* global(Constant* value) {
    llvm::GlobalVariable*& variable = globals_[value];
    if (!variable) {
      variable = new llvm::GlobalVariable(module_, value->getType(), true, llvm::GlobalValue::PrivateLinkage, value);
      variable->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
    }
    return variable;
  }

  template <class Write>
  Constant* list(int64_t count, const Write& write) {
    std::vector<Constant*> rows(count);
    for (int64_t i = 0; i < count; ++i) rows[i] = write(i);
    if (rows.empty()) return null();
    return global(llvm::ConstantArray::get(llvm::ArrayType::get(rows[0]->getType(), rows.size()), rows));
  }

  Constant* numbers(const int64_t* values, int64_t count) {
    return list(values ? count : 0, [&](int64_t i) { return number(values[i]); });
  }

  Constant* text(const char* text) {
    if (!text) return null();
    llvm::GlobalVariable* variable = global(llvm::ConstantDataArray::getString(context_, text));
    if (!variable->getAlign()) variable->setAlignment(llvm::Align(1));
    return variable;
  }

  Constant* weight(const Array& array) {
    const llvm::StringRef bytes(static_cast<const char*>(array.data()), array.bytes());
    llvm::GlobalVariable* variable = global(llvm::ConstantDataArray::getString(context_, bytes, false));
    variable->setAlignment(llvm::Align(CLEW_ALIGNMENT));
    // Linkers put such data last, so that gigabytes of it leave a program's code within reach of its other data.
    const llvm::Triple& triple = module_.getTargetTriple();
    if (triple.isX86() && triple.isOSBinFormatELF()) variable->setCodeModel(llvm::CodeModel::Large);
    return variable;
  }

  Constant* port(const clew_port& p) {
    return global(row(number(p.type), number(p.rank), numbers(p.sizes, p.rank), numbers(p.most, p.rank)));
  }

  Constant* parameter(const clew_parameter& p) {
    return row(text(p.name), text(p.type), number(p.bits), port(*p.port));
  }

  Constant* initial(int64_t state) {
    const Array& first = contents_.initial[state];
    return row(numbers(first.shape().data(), std::ssize(first.shape())),
               tables_.initial[state].data ? weight(first) : null());
  }

  Constant* variant(const clew_model& model, const Contents::Variant& code) {
    auto* type = llvm::FunctionType::get(llvm::Type::getInt32Ty(context_), {pointer(), pointer()}, false);
    auto* entry = llvm::Function::Create(type, llvm::Function::ExternalLinkage, code.entry, module_);
    if (!module_.getTargetTriple().isOSWindows()) entry->setVisibility(llvm::GlobalValue::HiddenVisibility);
    const auto failure = [&](int64_t i) { return row(text(model.failures[i].start), text(model.failures[i].rest)); };
    const auto carry = [&](int64_t i) {
      const auto& [own, layout] = model.carries[i];
      return row(port(*own), number(layout.outermost), number(layout.turn));
    };
    const std::vector<Array>& constants = code.model.constants;
    return row(entry, list(std::ssize(constants), [&](int64_t i) { return weight(constants[i]); }),
               list(std::ssize(code.model.failures), failure), list(tables_.state_count, carry), number(model.slots),
               number(model.is_random), code.model.gpu_code ? weight(code.model.gpu_code) : null(), null());
  }

  Constant* processor(int64_t which) {
    const clew_processor& p = tables_.processors[which];
    const auto feature = [&](int64_t i) {
      return row(text(p.features[i].name), number(p.features[i].word), number(p.features[i].bit));
    };
    return row(
        text(p.name), number(p.feature_count), list(p.feature_count, feature), number(p.variant_count),
        list(p.variant_count, [&](int64_t i) { return variant(p.variants[i], contents_.codes[which].variants[i]); }));
  }

  llvm::Module& module_;
  llvm::LLVMContext& context_;
  const Contents& contents_;
  const clew_tables& tables_;
  std::unordered_map<Constant*, llvm::GlobalVariable*> globals_;
};

/// Only a user's checks have slots with letters, and the code that fills them would be a tenth of a small library.
void drop_unused_wording(llvm::Module& module, const Contents& contents) {
  for (const Contents::Code& code : contents.codes) {
    for (const Contents::Variant& variant : code.variants) {
      if (std::ranges::any_of(variant.model.failures, &Failure::shows_values)) return;
    }
  }
  llvm::Function& function = *module.getFunction("say_value");
  function.deleteBody();
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::ReturnInst::Create(module.getContext(), Constant::getNullValue(function.getReturnType()),
                           llvm::BasicBlock::Create(module.getContext(), "", &function));
  for (llvm::GlobalVariable& text : llvm::make_early_inc_range(module.globals())) {
    text.removeDeadConstantUsers();
    if (text.hasPrivateLinkage() && text.use_empty()) text.eraseFromParent();
  }
}

}  // namespace

std::string compile_runtime(const std::string& name, const Platform& platform, const Contents& contents,
                            const clew_tables& tables) {
  // The runtime has to work on any processor, if only to say that the rest does not.
  const auto machine = target_machine_for({contents.codes[0].processor.target.triple, std::string(platform.least_cpu)});
  machine->Options.FunctionSections = platform.form != Platform::coff;
  llvm::LLVMContext context;
  const bool has_gpu = static_cast<bool>(contents.codes[0].variants[0].model.gpu_code);
  const auto module = llvm::cantFail(
      llvm::parseBitcodeFile({has_gpu ? platform.runtime_with_gpu : platform.runtime, "runtime"}, context));
  module->setSourceFileName(name);
  // The flags tell Arm's linkers the size of enums, on which compilers differ and nothing here depends.
  if (platform.is_bare) module->getModuleFlagsMetadata()->eraseFromParent();

  drop_unused_wording(*module, contents);
  llvm::GlobalVariable* declared = module->getNamedGlobal(std::string(kRuntimePrefix) + "_tables");
  for (llvm::Function& function : *module) {
    const std::string own = function.getName().str();
    if (own.starts_with(kRuntimePrefix)) function.setName(name + own.substr(kRuntimePrefix.size()));
  }
  declared->replaceAllUsesWith(TableWriter(*module, contents, tables).write());
  declared->eraseFromParent();
  return emit_object(*module, *machine);
}

}  // namespace clew::native
