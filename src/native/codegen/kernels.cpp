#include "native/codegen/kernels.h"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <map>

#include "clew/error.h"
#include "native/kernel/arithmetic.h"
#include "native/machine/costs.h"
#include "native/runtime/abi.h"

namespace clew::native {
namespace {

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

/// A routine that can fail gets two more arguments: the context, and a status of 0 for it to change.
llvm::Value* status_in(llvm::IRBuilder<>& ir, llvm::Value* arguments, const Routine& routine) {
  return ir.CreateConstGEP1_64(ir.getInt64Ty(), arguments, routine.buffers.size() + routine.symbols.size() + 1);
}

/// The statements of tasks. No value outlives a statement, which may change it.
class Procedure {
 public:
  Procedure(llvm::IRBuilder<>& ir, const LoopProgram& program, Routine& routine, Symbols symbols, const Frame& frame,
            const Failing& failing)
      : ir_(ir),
        symbols_(std::move(symbols)),
        worker_(program.source.worker),
        failing_(failing),
        values_(ir, {[this](Expr symbol) { return value_of(symbol); }, frame.buffer, frame.alias_tag, frame.machine}) {
    for_each<Assign>(routine.procedure, [&](const Assign& s) {
      llvm::Value*& memory = variables_[s.symbol];
      if (memory) return;
      memory = emit_stack(ir, register_type(ir.getContext(), s.symbol->type));
      if (symbols_.contains(s.symbol)) ir.CreateStore(symbols_[s.symbol], memory);
    });
  }

  void emit(Routine& routine) { emit_loops(values_, ir_, routine.body), emit(routine.procedure); }

 private:
  llvm::Value* value_of(Expr symbol) {
    if (!variables_.contains(symbol)) return symbols_.at(symbol);
    return ir_.CreateLoad(register_type(ir_.getContext(), symbol->type), variables_[symbol]);
  }

  llvm::Value* evaluate(Expr e) {
    llvm::Value* value = nullptr;
    values_.scoped([&] { value = values_(e); });
    return value;
  }

  void fail_if(llvm::Value* condition, int64_t status, Indices details) {
    const auto fail = [&] {
      failing_.record(values_, status, details.first(std::min<size_t>(details.size(), CLEW_MAX_DETAILS)));
      ir_.CreateRetVoid();
    };
    values_.branch(condition, fail, {}, true);
  }

  void emit_loop(WhileOf<Kernel>& s) {
    auto* top = llvm::BasicBlock::Create(ir_.getContext(), "", ir_.GetInsertBlock()->getParent());
    values_.branch(evaluate(s.condition), [&] {
      ir_.CreateBr(top);
      ir_.SetInsertPoint(top);
      emit(s.body);
      if (s.can_stop) fail_if(failing_.must_stop(values_), CLEW_STOPPED, {});
      values_.branch(evaluate(s.condition), [&] { ir_.CreateBr(top); }, {});
    });
  }

  /// Its memory is on this thread's stack, so it is the first and only worker there.
  void emit_kernel(Kernel& s) {
    llvm::Value* own = std::exchange(symbols_[worker_], ir_.getInt64(0));
    values_.scoped([&] { emit_loops(values_, ir_, s.routine->body); });
    symbols_[worker_] = own;
  }

  void emit(BlockOf<Kernel>& block) {
    for (StatementOf<Kernel>& statement : block) {
      match(
          statement, [&](Assign& s) { ir_.CreateStore(evaluate(s.value), variables_.at(s.symbol)); },
          [&](Stores& s) { values_.scoped([&] { values_.store_all(s); }); },
          [&](Check& s) { fail_if(evaluate(~s.condition), CLEW_FIRST_FAILURE + s.failure, s.details); },
          [&](BranchOf<Kernel>& s) {
            values_.branch(evaluate(s.condition), [&] { emit(s.then); }, [&] { emit(s.otherwise); });
          },
          [&](WhileOf<Kernel>& s) { emit_loop(s); }, [&](Kernel& s) { emit_kernel(s); },
          [](auto& /*other*/) { throw InternalError("a task may not reserve memory or call the host"); });
    }
  }

  llvm::IRBuilder<>& ir_;
  /// What the routine is given, and the memory of each symbol that its statements set.
  Symbols symbols_, variables_;
  Expr worker_;
  const Failing& failing_;
  Values values_;
};

/// A failure goes to the context and to the status among the arguments.
Failing failing_on_the_host(llvm::IRBuilder<>& ir, llvm::Value* arguments, const Routine& routine) {
  if (!routine.can_fail) return {};
  llvm::Value* context = word_at(ir, arguments, routine.buffers.size() + routine.symbols.size(), ir.getPtrTy());
  llvm::Value* status = status_in(ir, arguments, routine);
  llvm::Value* stop = word_at(ir, context, offsetof(clew_context, stop) / 8, ir.getPtrTy());
  const auto record = [&ir, context, status](Values& values, int64_t code, Indices details) {
    for (size_t i = 0; i < details.size(); ++i) {
      ir.CreateStore(values(details[i]),
                     ir.CreateConstGEP1_64(ir.getInt64Ty(), context, offsetof(clew_context, details) / 8 + i));
    }
    ir.CreateStore(ir.getInt64(code), status);
  };
  return {record,
          [&ir, stop](Values& /*values*/) { return ir.CreateIsNotNull(ir.CreateLoad(ir.getInt32Ty(), stop, true)); }};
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
  const Frame frame{{},
                    [&](const Buffer& b) { return buffers.at(&b).first; },
                    [&](const Buffer& b) { return buffers.at(&b).second; },
                    program.machine};
  emit_work(ir, program, routine, std::move(symbols), frame, failing_on_the_host(ir, function->getArg(0), routine));
  ir.CreateRetVoid();
  return function;
}

/// A `clew_kernel` that leaves its own range aside, and takes the next few tasks for as long as there are any. Its
/// arguments are those of the body, the next task, their count, and how many to take.
llvm::Function* emit_dealer(llvm::Module& module, llvm::Function* body) {
  llvm::IRBuilder<> ir(module.getContext());
  llvm::Function* function = begin_function(ir, module, "dealer", {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty()});
  llvm::Value *shared = function->getArg(0), *range = emit_stack(ir, ir.getInt64Ty(), 2);
  llvm::Value *count = word_at(ir, shared, 2, ir.getInt64Ty()), *few = word_at(ir, shared, 3, ir.getInt64Ty());
  const auto block = [&] { return llvm::BasicBlock::Create(ir.getContext(), "", function); };
  llvm::BasicBlock *take = block(), *run = block(), *done = block();
  ir.CreateBr(take);
  ir.SetInsertPoint(take);
  llvm::Value* first = ir.CreateAtomicRMW(llvm::AtomicRMWInst::Add, ir.CreateConstGEP1_64(ir.getInt64Ty(), shared, 1),
                                          few, llvm::Align(8), llvm::AtomicOrdering::Monotonic);
  ir.CreateCondBr(ir.CreateICmpSLT(first, count), run, done);
  ir.SetInsertPoint(run);
  ir.CreateStore(first, range);
  ir.CreateStore(ir.CreateBinaryIntrinsic(llvm::Intrinsic::smin, ir.CreateAdd(first, few), count),
                 ir.CreateConstGEP1_64(ir.getInt64Ty(), range, 1));
  ir.CreateCall(body, {word_at(ir, shared, 0, ir.getPtrTy()), range, function->getArg(2)});
  ir.CreateBr(take);
  ir.SetInsertPoint(done);
  ir.CreateRetVoid();
  return function;
}

}  // namespace

void emit_work(llvm::IRBuilder<>& ir, const LoopProgram& program, Routine& routine, Symbols symbols, const Frame& frame,
               const Failing& failing) {
  Procedure(ir, program, routine, std::move(symbols), frame, failing).emit(routine);
}

void emit_loops(Values& values, llvm::IRBuilder<>& ir, Loops& loops) {
  for (Loop& loop : loops) {
    match(
        loop, [&](Stores& s) { values.store_all(s); },
        [&](Barrier& /*s*/) {
          ir.CreateIntrinsic(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {ir.getInt32(0)});
        },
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
  const auto alone = [&] { ir.CreateCall(body, {arguments, list_of(whole), ir.getInt64(0)}); };
  const auto together = [&] {
    llvm::Value *kernel = body, *shared = arguments;
    if (routine.is_uneven && program.machine.has_threads) {
      const Expr few = ceil_div(counts[0], program.source.workers * cost::kTurnsPerThread);
      kernel = emit_dealer(module, body), shared = list_of({0, 0, counts[0], few});
      ir.CreateStore(arguments, shared);
    }
    llvm::Type* pointer = ir.getPtrTy();
    ir.CreateCall(llvm::FunctionType::get(ir.getVoidTy(), {pointer, pointer, pointer, pointer, ir.getInt64Ty()}, false),
                  member(offsetof(clew_context, parallel), pointer),
                  {context, kernel, shared, list_of(counts), ir.getInt64(counts.size())});
    if (!routine.can_fail) return;
    // Threads may have failed in any order. One that does the tasks again finds the first failure.
    llvm::Value* status = status_in(ir, arguments, routine);
    const auto again = [&] { ir.CreateStore(ir.getInt64(0), status), alone(); };
    values.branch(ir.CreateIsNotNull(ir.CreateLoad(ir.getInt64Ty(), status)), again, {}, true);
  };
  values.branch(values((routine.work >= int64_t{CLEW_PARALLEL_WORK}) & (program.source.workers > 1)), together, alone);
  ir.CreateRetVoid();
  return function;
}

}  // namespace clew::native
