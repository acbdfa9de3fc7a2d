#include "native/codegen/gpu/kernels.h"

#include <fmt/format.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Verifier.h>

#include <atomic>
#include <fstream>

#include "native/codegen/gpu/opencl.h"
#include "native/codegen/gpu/ptx.h"
#include "native/codegen/kernels.h"
#include "native/codegen/target_machine.h"
#include "native/kernel/own_maths.h"
#include "native/machine/gpu.h"
#include "native/runtime/gpu/abi.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using llvm::Value;

/// A look at the device's memory takes as long as hundreds of operations.
constexpr uint32_t kTripsBetweenLooks = 1024;

std::string name_of_kernel(size_t number) { return fmt::format("kernel{}", number); }

bool has_barrier(const Loop& loop) {
  const auto* inner = std::get_if<For>(&loop);
  return inner ? std::ranges::any_of(inner->body, has_barrier) : std::holds_alternative<Barrier>(loop);
}

/// Leaves the barriers outside the condition. PoCL miscompiles those that follow an early return.
Loops only_if(Expr condition, Loops loops) {
  Loops guarded;
  for (Loop& loop : loops) {
    if (has_barrier(loop)) {
      if (auto* inner = std::get_if<For>(&loop)) inner->body = only_if(condition, std::move(inner->body));
      guarded.push_back(std::move(loop));
      continue;
    }
    if (guarded.empty() || has_barrier(guarded.back())) guarded.emplace_back(When{condition});
    std::get<When>(guarded.back()).then.push_back(std::move(loop));
  }
  return guarded;
}

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, const LoopProgram& program, const Routine& routine, const std::string& name)
      : module_(module), program_(program), routine_(routine), grid_(*routine_.grid), ir_(module.getContext()) {
    std::vector<llvm::Type*> types(1 + routine.buffers.size(), ir_.getPtrTy(kGlobalMemory));
    types.resize(types.size() + routine.symbols.size() + (GpuKernels::is_replayed(routine) ? 1 : 0), ir_.getInt64Ty());
    function_ = llvm::Function::Create(llvm::FunctionType::get(ir_.getVoidTy(), types, false),
                                       llvm::Function::ExternalLinkage, name, module);
    function_->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function_->addFnAttr("nvvm.reqntid", std::to_string(grid_.threads));
    function_->setConvergent();
    ir_.SetInsertPoint(llvm::BasicBlock::Create(ir_.getContext(), "", function_));
  }

  /// `follows_checks` if some kernel may have failed before it starts.
  void emit(bool follows_checks) {
    take_arguments();
    const Expr may_run = new_symbol(DType::boolean);
    symbols_[may_run] = follows_checks ? ir_.CreateIsNull(status_word(CLEW_GPU_STATUS)) : ir_.getTrue();
    if (follows_checks) routine_.body = only_if(may_run, std::move(routine_.body));
    if (!routine_.ranges.empty()) leave_if(ir_.CreateNot(symbols_[may_run])), take_one_task();
    const Frame frame{{},
                      [&](const Buffer& b) { return buffers_.at(&b); },
                      [](const Buffer& /*any*/) { return nullptr; },
                      gpu_machine()};
    const Failing failing{[&](Values& values, int64_t status, Indices details) { record(values, status, details); },
                          [&](Values& values) { return must_stop(values); }};
    emit_work(ir_, program_, routine_, symbols_, frame, failing);
    ir_.CreateRetVoid();
  }

 private:
  Value* status_place(int64_t word) { return ir_.CreateConstGEP1_64(ir_.getInt64Ty(), function_->getArg(0), word); }
  Value* status_word(int64_t word) {
    return ir_.CreateLoad(ir_.getInt64Ty(), status_place(word), word == CLEW_GPU_STOP);
  }
  Value* special(llvm::Intrinsic::ID id) { return ir_.CreateZExt(ir_.CreateIntrinsic(id, {}), ir_.getInt64Ty()); }

  void leave_if(Value* condition) {
    sizes_.branch(condition, [&] { ir_.CreateRetVoid(); }, {});
  }

  Value* own_memory(const Buffer& buffer) {
    llvm::Type* element = memory_type(ir_.getContext(), buffer.type);
    if (const auto* local = buffer.as<place::Local>())
      return emit_stack(ir_, element, std::max<int64_t>(local->elements, 1));
    llvm::Type* type = llvm::ArrayType::get(element, buffer.as<place::Shared>()->elements);
    return new llvm::GlobalVariable(module_, type, false, llvm::GlobalValue::InternalLinkage,
                                    llvm::UndefValue::get(type), fmt::format("shared{}", module_.global_size()),
                                    nullptr, llvm::GlobalValue::NotThreadLocal, kSharedMemory);
  }

  void take_arguments() {
    llvm::Argument* next = function_->getArg(0);
    for (const Buffer* buffer : routine_.buffers) {
      buffers_[buffer] = ++next;
      // Said of a buffer that other threads write, this would let a load pass a barrier.
      if (routine_.written.contains(buffer)) continue;
      next->addAttr(llvm::Attribute::NoAlias), next->addAttr(llvm::Attribute::ReadOnly);
    }
    for (const Buffer* buffer : routine_.locals) buffers_[buffer] = own_memory(*buffer);
    for (const Expr symbol : routine_.symbols) {
      llvm::Type* type = register_type(ir_.getContext(), symbol->type);
      symbols_[symbol] =
          ir_.CreateBitCast(ir_.CreateTrunc(++next, ir_.getIntNTy(type->getPrimitiveSizeInBits())), type);
    }
    if (GpuKernels::is_replayed(routine_)) replays_ = ir_.CreateIsNotNull(++next);
    symbols_[grid_.group] = special(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x);
    symbols_[grid_.thread] = special(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x);
  }

  void take_one_task() {
    const auto& [begin, end, count] = routine_.ranges[0];
    Value *task = sizes_(grid_.group * grid_.threads + grid_.thread), *all = sizes_(count);
    if (replays_) {
      // That is past the last task for each thread but the first, and for all if no task has failed.
      const auto first_to_fail = [&] {
        return Values::Carried{
            ir_.CreateAdd(ir_.CreateSub(all, status_word(CLEW_GPU_FAILED_TASK)), ir_.CreateMul(task, all))};
      };
      task = sizes_.amend(replays_, {task}, first_to_fail)[0];
    }
    leave_if(ir_.CreateICmpSGE(task, all));
    symbols_[begin] = task, symbols_[end] = ir_.CreateAdd(task, ir_.getInt64(1));
    tasks_left_ = ir_.CreateSub(all, task);
    if (!routine_.can_fail) return;
    trips_ = emit_stack(ir_, ir_.getInt32Ty());
    // The first trip looks, so that a stop also ends a large batch of short loops.
    ir_.CreateStore(ir_.getInt32(kTripsBetweenLooks - 1), trips_);
  }

  void record(Values& values, int64_t status, Indices details) {
    const auto in_full = [&] {
      for (size_t i = 0; i < details.size(); ++i)
        ir_.CreateStore(values(details[i]), status_place(CLEW_GPU_DETAILS + static_cast<int64_t>(i)));
      ir_.CreateStore(ir_.getInt64(status), status_place(CLEW_GPU_STATUS));
    };
    if (!replays_ || status == CLEW_STOPPED) return in_full();
    values.branch(replays_, in_full, [&] {
      ir_.CreateAtomicRMW(llvm::AtomicRMWInst::Max, status_place(CLEW_GPU_FAILED_TASK), tasks_left_, llvm::Align(8),
                          llvm::AtomicOrdering::Monotonic);
    });
  }

  Value* must_stop(Values& values) {
    Value* trips = ir_.CreateAdd(ir_.CreateLoad(ir_.getInt32Ty(), trips_), ir_.getInt32(1));
    ir_.CreateStore(trips, trips_);
    return values.amend(
        ir_.CreateIsNull(ir_.CreateAnd(trips, kTripsBetweenLooks - 1)), {ir_.getFalse()},
        [&] { return Values::Carried{ir_.CreateIsNotNull(status_word(CLEW_GPU_STOP))}; }, true)[0];
  }

  llvm::Module& module_;
  const LoopProgram& program_;
  Routine routine_;
  const Grid& grid_;
  llvm::IRBuilder<> ir_;
  llvm::Function* function_;
  std::unordered_map<const Buffer*, Value*> buffers_;
  Symbols symbols_;
  Values sizes_{ir_, {[this](Expr symbol) { return symbols_.at(symbol); }, {}, {}, gpu_machine()}};
  Value *replays_ = nullptr, *tasks_left_ = nullptr, *trips_ = nullptr;
};

bool has_doubles(llvm::Module& module) {
  return std::ranges::any_of(module, [](llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function),
                        [](const llvm::Instruction& i) { return i.getType()->isDoubleTy(); });
  });
}

}  // namespace

GpuKernels::GpuKernels(LoopProgram& program)
    : program_(program), module_(make_module(context_, *target_machine_for(gpu_machine()))) {
  for_each<Kernel>(program.body, [&](const Kernel& kernel) {
    if (!kernel.routine->grid) return;
    can_fail_ |= kernel.routine->can_fail;
    for_each<WhileOf<Kernel>>(kernel.routine->procedure, [&](const WhileOf<Kernel>& s) { can_stop_ |= s.can_stop; });
  });
}

int64_t GpuKernels::number_of(Routine& routine) {
  const int64_t number = std::ranges::find(routines_, &routine) - routines_.begin();
  if (number < std::ssize(routines_)) return number;
  routines_.push_back(&routine);
  KernelEmitter(*module_, program_, routine, name_of_kernel(number)).emit(can_fail_);
  return number;
}

/// Kernels call the C library's functions as code for a processor does, and here each of those gets a body.
void GpuKernels::define_maths() {
  for (llvm::Function& function : *module_) {
    if (!function.isDeclaration() || function.isIntrinsic()) continue;
    const DType type = function.getReturnType()->isFloatTy() ? DType::float32 : DType::float64;
    const std::string name = function.getName().drop_back(type == DType::float32 ? 1 : 0).str();
    const Expr x = new_symbol(type), y = function.arg_size() > 1 ? new_symbol(type) : Expr();
    llvm::IRBuilder<> ir(llvm::BasicBlock::Create(context_, "", &function));
    Values values(ir, {[&](Expr symbol) { return function.getArg(symbol == x ? 0 : 1); }, {}, {}, gpu_machine()});
    ir.CreateRet(values(own_form_of(name, x, y)));
    function.setName("own_" + name + (type == DType::float32 ? "f" : ""));
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.addFnAttr(llvm::Attribute::NoInline);
  }
}

Array GpuKernels::finish(std::span<const int64_t> constant_bytes) {
  define_maths();
  std::string problems;
  if (llvm::raw_string_ostream out(problems); llvm::verifyModule(*module_, &out)) throw InternalError(problems);
  const Device device = program_.source.device;
  const clew_gpu_code code{static_cast<int64_t>(device),
                           std::ssize(routines_),
                           std::ssize(constant_bytes),
                           program_.mirror_count(),
                           can_stop_,
                           has_doubles(*module_)};
  const std::string source = device == Device::cuda ? as_ptx(*module_) : as_opencl(*module_);
  if (const char* folder = std::getenv("CLEW_DUMP_DIR")) {
    static std::atomic<int> dumps;
    std::ofstream(fmt::format("{}/kernels{}.{}", folder, dumps++, device == Device::cuda ? "ptx" : "cl")) << source;
  }
  std::string bytes(reinterpret_cast<const char*>(&code), sizeof code);
  bytes.append(reinterpret_cast<const char*>(constant_bytes.data()), constant_bytes.size_bytes());
  for (size_t i = 0; i < routines_.size(); ++i) bytes += name_of_kernel(i) + '\0';
  bytes += source + '\0';
  return Array::copy_of(DType::uint8, std::array{std::ssize(bytes)}, bytes.data());
}

}  // namespace clew::native
