#include "native/codegen/kernels.h"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Transforms/Utils/FunctionComparator.h>

#include <algorithm>
#include <map>

#include "native/kernel/rewrite.h"

namespace clew::native {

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
  llvm::LLVMContext& context = module_.getContext();
  llvm::IRBuilder<> ir(context);
  auto* type = llvm::FunctionType::get(ir.getVoidTy(), {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty()}, false);
  OutlinedKernel result{llvm::Function::Create(type, llvm::Function::InternalLinkage, "kernel", module_)};
  llvm::Function& function = *result.function;
  ir.SetInsertPoint(llvm::BasicBlock::Create(context, "", &function));
  const auto word = [&](unsigned list, size_t index, llvm::Type* as) {
    return ir.CreateLoad(as, ir.CreateConstGEP1_64(ir.getInt64Ty(), function.getArg(list), index));
  };

  // Buffers that are live together never overlap. Giving each a type of its own tells LLVM so.
  llvm::MDBuilder metadata(context);
  llvm::MDNode* root = metadata.createTBAARoot("buffers");
  std::map<const Buffer*, std::pair<llvm::Value*, llvm::MDNode*>> buffers;
  for (Buffer* buffer : kernel.buffers()) {
    llvm::MDNode* own = metadata.createTBAAScalarTypeNode(std::to_string(buffers.size()), root);
    const auto* local = buffer->as<place::Local>();
    llvm::Value* start =
        local ? static_cast<llvm::Value*>(emit_stack(ir, memory_type(context, buffer->type), local->elements))
              : word(0, result.buffers.size(), ir.getPtrTy());
    buffers[buffer] = {start, metadata.createTBAAStructTagNode(own, own, 0)};
    if (!local) result.buffers.push_back(buffer);
  }
  std::unordered_map<Expr, llvm::Value*> symbols{{worker, function.getArg(2)}};
  for (size_t i = 0; i < kernel.ranges.size(); ++i) {
    symbols[kernel.ranges[i].begin] = word(1, 2 * i, ir.getInt64Ty());
    symbols[kernel.ranges[i].end] = word(1, 2 * i + 1, ir.getInt64Ty());
  }
  for (const Expr symbol : collect(kernel.exprs(), Op::symbol)) {
    if (symbols.contains(symbol)) continue;
    symbols[symbol] = word(0, result.buffers.size() + result.symbols.size(), register_type(context, symbol->type));
    result.symbols.push_back(symbol);
  }

  Values values(ir,
                {[&](Expr symbol) { return symbols.at(symbol); }, [&](const Buffer& b) { return buffers.at(&b).first; },
                 [&](const Buffer& b) { return buffers.at(&b).second; }, machine_});
  emit_loops(values, ir, kernel.body);
  ir.CreateRetVoid();
  result.function = share(&function);
  return result;
}

llvm::Function* KernelOutliner::share(llvm::Function* function) {
  const uint64_t hash = llvm::StructuralHash(*function);
  for (auto [same, end] = by_hash_.equal_range(hash); same != end; ++same) {
    llvm::GlobalNumberState numbers;
    if (llvm::FunctionComparator(function, same->second, &numbers).compare() != 0) continue;
    function->eraseFromParent();
    return same->second;
  }
  by_hash_.emplace(hash, function);
  return function;
}

}  // namespace clew::native
