#include "native/codegen/kernels.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <map>

#include "clew/error.h"
#include "native/kernel/fingerprint.h"
#include "native/kernel/rewrite.h"

namespace clew::native {
namespace {

using Symbols = std::unordered_map<Expr, llvm::Value*>;

/// `variables` has the memory of each symbol that the block sets. No value outlives a statement, which may change it.
void emit_procedure(Values& values, llvm::IRBuilder<>& ir, const Symbols& variables, BlockOf<Kernel>& block) {
  const auto evaluate = [&](Expr e) {
    llvm::Value* value = nullptr;
    values.scoped([&] { value = values(e); });
    return value;
  };
  const auto emit = [&](BlockOf<Kernel>& inner) { emit_procedure(values, ir, variables, inner); };
  for (StatementOf<Kernel>& statement : block) {
    match(
        statement, [&](Assign& s) { ir.CreateStore(evaluate(s.value), variables.at(s.symbol)); },
        [&](Stores& s) { values.scoped([&] { values.store_all(s); }); },
        [&](BranchOf<Kernel>& s) {
          values.branch(evaluate(s.condition), [&] { emit(s.then); }, [&] { emit(s.otherwise); });
        },
        [&](WhileOf<Kernel>& s) {
          auto* top = llvm::BasicBlock::Create(ir.getContext(), "", ir.GetInsertBlock()->getParent());
          values.branch(evaluate(s.condition),
                        [&] {
                          ir.CreateBr(top);
                          ir.SetInsertPoint(top);
                          emit(s.body);
                          values.branch(evaluate(s.condition), [&] { ir.CreateBr(top); }, {});
                        },
                        {});
        },
        [](auto& /*other*/) { throw InternalError("a task may only assign, store, branch and loop"); });
  }
}

}  // namespace

void emit_loops(Values& values, llvm::IRBuilder<>& ir, Loops& loops) {
  for (Loop& loop : loops) {
    match(
        loop, [&](Stores& s) { values.store_all(s); },
        [&](For& s) {
          values.loop(s.axis, values(s.begin), values(s.end), {}, [&](const Values::Carried& nothing) {
            emit_loops(values, ir, s.body);
            return nothing;
          });
        },
        [&](When& s) {
          values.branch(
              values(s.condition), [&] { emit_loops(values, ir, s.then); },
              [&] { emit_loops(values, ir, s.otherwise); });
        });
  }
}

llvm::AllocaInst* emit_stack(llvm::IRBuilder<>& ir, llvm::Type* type, int64_t count) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* memory =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(count == 1 ? type : llvm::ArrayType::get(type, count));
  if (count >= 16) memory->setAlignment(llvm::Align(64));
  return memory;
}

OutlinedKernel KernelOutliner::outline(Kernel& kernel, Expr worker) {
  OutlinedKernel result{nullptr, kernel.buffers(), collect(kernel.exprs(), Op::symbol)};
  std::erase_if(result.buffers, [](const Buffer* buffer) { return buffer->as<place::Local>() != nullptr; });
  std::erase(result.symbols, worker);
  for_each<Assign>(kernel.procedure, [&](const Assign& s) { std::erase(result.symbols, s.symbol); });
  for (const Kernel::Range& range : kernel.ranges)
    std::erase(result.symbols, range.begin), std::erase(result.symbols, range.end);
  llvm::Function*& function = by_fingerprint_[fingerprint_of(kernel, worker)];
  if (!function) function = emit(kernel, result, worker);
  result.function = function;
  return result;
}

llvm::Function* KernelOutliner::emit(Kernel& kernel, const OutlinedKernel& arguments, Expr worker) {
  llvm::LLVMContext& context = module_.getContext();
  llvm::IRBuilder<> ir(context);
  auto* type = llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty()}, false);
  llvm::Function* function = llvm::Function::Create(type, llvm::Function::InternalLinkage, "kernel", module_);
  ir.SetInsertPoint(llvm::BasicBlock::Create(context, "", function));
  const auto word = [&](unsigned list, size_t index, llvm::Type* as) {
    return ir.CreateLoad(as, ir.CreateConstGEP1_64(ir.getInt64Ty(), function->getArg(list), index));
  };

  // Buffers that are live together never overlap. Giving each a type of its own tells LLVM so.
  llvm::MDBuilder metadata(context);
  llvm::MDNode* root = metadata.createTBAARoot("buffers");
  std::map<const Buffer*, std::pair<llvm::Value*, llvm::MDNode*>> buffers;
  size_t next = 0;
  for (Buffer* buffer : kernel.buffers()) {
    llvm::MDNode* own = metadata.createTBAAScalarTypeNode(std::to_string(buffers.size()), root);
    const auto* local = buffer->as<place::Local>();
    llvm::Value* start =
        local ? static_cast<llvm::Value*>(emit_stack(ir, memory_type(context, buffer->type), local->elements))
              : word(0, next++, ir.getPtrTy());
    buffers[buffer] = {start, metadata.createTBAAStructTagNode(own, own, 0)};
  }
  Symbols symbols{{worker, function->getArg(2)}}, variables;
  for (size_t i = 0; i < kernel.ranges.size(); ++i) {
    symbols[kernel.ranges[i].begin] = word(1, 2 * i, ir.getInt64Ty());
    symbols[kernel.ranges[i].end] = word(1, 2 * i + 1, ir.getInt64Ty());
  }
  for (const Expr symbol : arguments.symbols) symbols[symbol] = word(0, next++, register_type(context, symbol->type));
  for_each<Assign>(kernel.procedure, [&](const Assign& s) {
    llvm::Value*& memory = variables[s.symbol];
    if (memory) return;
    memory = emit_stack(ir, register_type(context, s.symbol->type), 1);
    if (symbols.contains(s.symbol)) ir.CreateStore(symbols[s.symbol], memory);
  });

  const auto value_of = [&](Expr symbol) -> llvm::Value* {
    if (!variables.contains(symbol)) return symbols.at(symbol);
    return ir.CreateLoad(register_type(context, symbol->type), variables[symbol]);
  };
  Values values(ir, {value_of, [&](const Buffer& b) { return buffers.at(&b).first; },
                     [&](const Buffer& b) { return buffers.at(&b).second; }, machine_});
  emit_loops(values, ir, kernel.body);
  emit_procedure(values, ir, variables, kernel.procedure);
  ir.CreateRetVoid();
  return function;
}

}  // namespace clew::native
