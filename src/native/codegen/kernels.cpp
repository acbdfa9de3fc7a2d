#include "native/codegen/kernels.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <map>

#include "clew/error.h"
#include "native/kernel/arithmetic.h"
#include "native/runtime/abi.h"

namespace clew::native {
namespace {

using Symbols = std::unordered_map<Expr, llvm::Value*>;

llvm::Function* begin_function(llvm::IRBuilder<>& ir, llvm::Module& module, const char* name,
                               llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* function = llvm::Function::Create(llvm::FunctionType::get(ir.getVoidTy(), parameters, false),
                                                    llvm::Function::InternalLinkage, name, module);
  ir.SetInsertPoint(llvm::BasicBlock::Create(ir.getContext(), "", function));
  return function;
}

llvm::Value* word_at(llvm::IRBuilder<>& ir, llvm::Value* list, size_t index, llvm::Type* type) {
  return ir.CreateLoad(type, ir.CreateConstGEP1_64(ir.getInt64Ty(), list, index));
}

Symbols symbols_in(llvm::IRBuilder<>& ir, llvm::Value* arguments, const Routine& routine) {
  Symbols symbols;
  for (size_t next = routine.buffers.size(); const Expr symbol : routine.symbols)
    symbols[symbol] = word_at(ir, arguments, next++, register_type(ir.getContext(), symbol->type));
  return symbols;
}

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

/// A `clew_kernel`.
llvm::Function* emit_body(llvm::Module& module, Routine& routine, const LoopProgram& program) {
  llvm::LLVMContext& context = module.getContext();
  llvm::IRBuilder<> ir(context);
  llvm::Function* function = begin_function(ir, module, "kernel", {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty()});

  // Buffers that are live together never overlap. Giving each a type of its own tells LLVM so.
  llvm::MDBuilder metadata(context);
  llvm::MDNode* root = metadata.createTBAARoot("buffers");
  std::map<const Buffer*, std::pair<llvm::Value*, llvm::MDNode*>> buffers;
  const auto add = [&](const Buffer* buffer, llvm::Value* start) {
    llvm::MDNode* own = metadata.createTBAAScalarTypeNode(std::to_string(buffers.size()), root);
    buffers[buffer] = {start, metadata.createTBAAStructTagNode(own, own, 0)};
  };
  for (const Buffer* buffer : routine.buffers)
    add(buffer, word_at(ir, function->getArg(0), buffers.size(), ir.getPtrTy()));
  for (const Buffer* buffer : routine.locals)
    add(buffer, emit_stack(ir, memory_type(context, buffer->type), buffer->as<place::Local>()->elements));

  Symbols symbols = symbols_in(ir, function->getArg(0), routine);
  symbols[program.source.worker] = function->getArg(2);
  for (size_t i = 0; i < routine.ranges.size(); ++i) {
    symbols[routine.ranges[i].begin] = word_at(ir, function->getArg(1), 2 * i, ir.getInt64Ty());
    symbols[routine.ranges[i].end] = word_at(ir, function->getArg(1), 2 * i + 1, ir.getInt64Ty());
  }
  Symbols variables;
  for_each<Assign>(routine.procedure, [&](const Assign& s) {
    llvm::Value*& memory = variables[s.symbol];
    if (memory) return;
    memory = emit_stack(ir, register_type(context, s.symbol->type));
    if (symbols.contains(s.symbol)) ir.CreateStore(symbols[s.symbol], memory);
  });

  const auto value_of = [&](Expr symbol) -> llvm::Value* {
    if (!variables.contains(symbol)) return symbols.at(symbol);
    return ir.CreateLoad(register_type(context, symbol->type), variables[symbol]);
  };
  Values values(ir, {value_of, [&](const Buffer& b) { return buffers.at(&b).first; },
                     [&](const Buffer& b) { return buffers.at(&b).second; }, program.machine});
  emit_loops(values, ir, routine.body);
  emit_procedure(values, ir, variables, routine.procedure);
  ir.CreateRetVoid();
  return function;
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

llvm::Function* emit_routine(llvm::Module& module, Routine& routine, const LoopProgram& program) {
  llvm::Function* body = emit_body(module, routine, program);
  if (routine.ranges.empty()) return body;

  llvm::IRBuilder<> ir(module.getContext());
  llvm::Function* function = begin_function(ir, module, "launch", {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty()});
  llvm::Value *arguments = function->getArg(0), *context = function->getArg(1);
  const auto member = [&](size_t offset, llvm::Type* type) { return word_at(ir, context, offset / 8, type); };
  Symbols symbols = symbols_in(ir, arguments, routine);
  symbols[program.source.workers] = member(offsetof(clew_context, workers), ir.getInt64Ty());
  Values values(ir, {[&](Expr symbol) { return symbols.at(symbol); }, {}, {}, program.machine});
  const auto list_of = [&](const Exprs& numbers) {
    llvm::Value* list = emit_stack(ir, ir.getInt64Ty(), std::ssize(numbers));
    for (size_t i = 0; i < numbers.size(); ++i)
      ir.CreateStore(values(numbers[i]), ir.CreateConstGEP1_64(ir.getInt64Ty(), list, i));
    return list;
  };
  Exprs counts, whole;
  for (const Routine::Range& range : routine.ranges)
    counts.push_back(range.count), whole.insert(whole.end(), {0, range.count});
  const auto together = [&] {
    llvm::Type* pointer = ir.getPtrTy();
    ir.CreateCall(llvm::FunctionType::get(ir.getVoidTy(), {pointer, pointer, pointer, pointer, ir.getInt64Ty()}, false),
                  member(offsetof(clew_context, parallel), pointer),
                  {context, body, arguments, list_of(counts), ir.getInt64(counts.size())});
  };
  values.branch(values((routine.work >= int64_t{CLEW_PARALLEL_WORK}) & (program.source.workers > 1)), together,
                [&] { ir.CreateCall(body, {arguments, list_of(whole), ir.getInt64(0)}); });
  ir.CreateRetVoid();
  return function;
}

}  // namespace clew::native
