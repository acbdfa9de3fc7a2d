#include "native/codegen/entry.h"

#include <llvm/IR/InlineAsm.h>

#include <cstddef>
#include <ctime>
#include <map>

#include "native/codegen/gpu/kernels.h"
#include "native/codegen/kernels.h"
#include "native/codegen/locals.h"
#include "native/codegen/names.h"
#include "native/kernel/arithmetic.h"
#include "native/runtime/gpu/abi.h"

namespace clew::native {
namespace {

using llvm::Value;

/// Constants of up to this many bytes become part of the code, where LLVM can fold them.
constexpr size_t kMaxEmbeddedBytes = 256;
/// LLVM's time grows faster than a function's length, so a longer block is cut into functions of half as many.
constexpr size_t kMaxStatements = 512;

class EntryEmitter {
 public:
  EntryEmitter(llvm::Module& module, LoopProgram& program)
      : module_(module),
        loops_(program),
        program_(program.source),
        ir_(module.getContext()),
        locals_(ir_),
        values_(ir_, {[this](Expr s) { return ir_.CreateLoad(register_type(ir_.getContext(), s->type), variable(s)); },
                      [this](const Buffer& b) { return start_of(b); }, [](const Buffer& /*any*/) { return nullptr; },
                      program.machine}) {
    if (program_.is_for_a_gpu()) gpu_kernels_.emplace(program);
  }

  ObjectCode emit() {
    begin_function(llvm::Function::ExternalLinkage, kEntryName);
    ir_.CreateStore(integer_at(context_, offsetof(clew_context, workers)), variable(program_.workers));
    ir_.CreateStore(integer_at(context_, offsetof(clew_context, entropy)), variable(program_.entropy));
    ir_.CreateStore(integer_at(context_, offsetof(clew_context, call_number)), variable(program_.call_number));
    for (const Expr count : {program_.worker, program_.draws}) ir_.CreateStore(ir_.getInt64(0), variable(count));
    for (size_t i = 0; i < program_.inputs.size(); ++i) {
      if (program_.inputs[i]) receive(*program_.inputs[i], at(function_->getArg(1), i * sizeof(clew_tensor)));
    }
    emit(loops_.body);
    if (loops_.clocks) add_to_clock(0, ir_.getInt64(1));
    ir_.CreateRet(ir_.getInt32(CLEW_OK));
    bytes_on_device_.resize(constants_.size());
    return {.constants = std::move(constants_),
            .gpu_code = gpu_kernels_ ? gpu_kernels_->finish(bytes_on_device_) : Array()};
  }

 private:
  /// The entry and its parts all take the context and one more pointer, and give a status.
  void begin_function(llvm::Function::LinkageTypes linkage, const char* name) {
    auto* type = llvm::FunctionType::get(ir_.getInt32Ty(), {ir_.getPtrTy(), ir_.getPtrTy()}, false);
    function_ = llvm::Function::Create(type, linkage, name, module_);
    ir_.SetInsertPoint(llvm::BasicBlock::Create(ir_.getContext(), "", function_));
    context_ = function_->getArg(0);
    stop_ = pointer_at(context_, offsetof(clew_context, stop));
    slots_ = pointer_at(context_, offsetof(clew_context, slots));
    states_ = pointer_at(context_, offsetof(clew_context, states));
  }

  Value* at(Value* base, size_t bytes) { return ir_.CreateConstGEP1_64(ir_.getInt8Ty(), base, bytes); }
  Value* pointer_at(Value* base, size_t bytes) { return ir_.CreateLoad(ir_.getPtrTy(), at(base, bytes)); }
  Value* integer_at(Value* base, size_t bytes) { return ir_.CreateLoad(ir_.getInt64Ty(), at(base, bytes)); }

  /// Writes values of up to 8 bytes each to the stack, a word apart. The memory serves every call in turn.
  Value* words(int purpose, const std::vector<Value*>& values) {
    llvm::AllocaInst*& memory = scratch_[{function_, purpose, values.size()}];
    if (!memory) memory = emit_stack(ir_, ir_.getInt64Ty(), std::max<int64_t>(std::ssize(values), 1));
    for (size_t i = 0; i < values.size(); ++i) ir_.CreateStore(values[i], at(memory, 8 * i));
    return memory;
  }
  std::vector<Value*> emit_each(const Exprs& exprs) {
    std::vector<Value*> values;
    for (const Expr e : exprs) values.push_back(values_(e));
    return values;
  }

  Value* call_host(size_t member, llvm::Type* result, std::vector<Value*> arguments) {
    return call_with_context(pointer_at(context_, member), result, std::move(arguments));
  }

  Value* call_gpu(size_t member, llvm::Type* result, std::vector<Value*> arguments) {
    return call_with_context(pointer_at(pointer_at(context_, offsetof(clew_context, gpu)), member), result,
                             std::move(arguments));
  }

  Value* call_with_context(Value* function, llvm::Type* result, std::vector<Value*> arguments) {
    arguments.insert(arguments.begin(), context_);
    std::vector<llvm::Type*> types;
    types.reserve(arguments.size());
    for (const Value* argument : arguments) types.push_back(argument->getType());
    return ir_.CreateCall(llvm::FunctionType::get(result, types, false), function, arguments);
  }
  void stop_if_null(Value* result) {
    values_.branch(ir_.CreateIsNull(result), [&] { ir_.CreateRet(ir_.getInt32(CLEW_HOST_FAILED)); }, {}, true);
  }

  Value* variable(Expr symbol) {
    return locals_.find(symbol.operator->(), register_type(ir_.getContext(), symbol->type));
  }

  /// The memory of a buffer that lies in the code or on the stack; for any other, the variable that points to it.
  Value* home(const Buffer& buffer) {
    const auto* stack = buffer.as<place::Stack>();
    if (const auto* local = buffer.as<place::Local>(); stack || local) {
      const int64_t count = std::max<int64_t>(stack ? stack->elements : local->elements, 1);
      return locals_.find(&buffer, memory_type(ir_.getContext(), buffer.type), count, stack != nullptr);
    }
    const auto* constant = buffer.as<place::Constant>();
    if (!constant) return locals_.find(&buffer, ir_.getPtrTy());
    Value*& memory = embedded_[&buffer];
    if (memory) return memory;
    const llvm::StringRef bytes(static_cast<const char*>(constant->array.data()), constant->array.bytes());
    llvm::Constant* data = llvm::ConstantDataArray::getString(ir_.getContext(), bytes, false);
    auto* global = llvm::cast<llvm::GlobalVariable>(
        module_.getOrInsertGlobal("constant" + std::to_string(embedded_.size()), data->getType()));
    global->setInitializer(data);
    global->setConstant(true);
    global->setLinkage(llvm::GlobalValue::PrivateLinkage);
    global->setAlignment(llvm::Align(bytes.size() >= 64 ? 64 : 8));
    return memory = global;
  }

  Value* start_of(const place::State& state) {
    Value* record = at(states_, state.number * sizeof(clew_state));
    if (state.part == Resident::marks) return at(record, offsetof(clew_state, marks));
    return pointer_at(record, offsetof(clew_state, parts) + state.part * sizeof(clew_memory));
  }

  int64_t number_of_constant(const Buffer& buffer) {
    const auto [entry, is_new] = constant_numbers_.emplace(&buffer, constants_.size());
    if (is_new) constants_.push_back(buffer.as<place::Constant>()->array);
    return static_cast<int64_t>(entry->second);
  }

  Value* start_of(const Buffer& buffer) {
    if (const auto* state = buffer.as<place::State>()) return start_of(*state);
    const auto* constant = buffer.as<place::Constant>();
    if (constant && (constant->array.bytes() > kMaxEmbeddedBytes || &buffer == loops_.clocks)) {
      return pointer_at(pointer_at(context_, offsetof(clew_context, constants)),
                        module_.getDataLayout().getPointerSize() * number_of_constant(buffer));
    }
    const bool is_direct = constant || buffer.as<place::Stack>() || buffer.as<place::Local>();
    return is_direct ? home(buffer) : ir_.CreateLoad(ir_.getPtrTy(), home(buffer));
  }

  Value* slot_of(const Buffer& buffer) { return at(slots_, sizeof(clew_slot) * buffer.as<place::Slot>()->number); }

  /// Takes the address and the sizes of a stage from a `clew_tensor`, unless it is resident state.
  void receive(const Stage& stage, Value* tensor) {
    if (stage.type == DType::undefined) return;
    const Buffer& buffer = *program_.buffer_of(stage);
    const auto* state = buffer.as<place::State>();
    if (!state) ir_.CreateStore(pointer_at(tensor, offsetof(clew_tensor, data)), home(buffer));
    for (size_t axis = 0; axis < stage.shape.size(); ++axis) {
      if (stage.shape[axis]->op != Op::symbol) continue;
      Value* sizes = state ? start_of(place::State{state->number, Resident::sizes})
                           : pointer_at(tensor, offsetof(clew_tensor, shape));
      ir_.CreateStore(integer_at(sizes, 8 * axis), variable(stage.shape[axis]));
    }
    if (state || !loops_.mirror_of(buffer)) return;
    const Expr bytes = ceil_div(product_of(stage.shape) * bits_of(stage.type), 8);
    lend(buffer, start_of(buffer), evaluate(bytes), buffer.as<place::Input>() ? CLEW_LENT_INPUT : CLEW_LENT_RESULT);
  }

  Value* mirror_of(const Buffer& buffer) { return ir_.getInt64(loops_.mirror_of(buffer).value()); }

  void lend(const Buffer& buffer, Value* data, Value* bytes, int lender) {
    call_gpu(offsetof(clew_gpu_calls, lend), ir_.getVoidTy(), {mirror_of(buffer), data, bytes, ir_.getInt32(lender)});
  }

  void emit(std::span<StatementOf<Kernel>> block) {
    // The arms of a branch count, but a loop's body is cut for itself.
    std::vector<size_t> ends;
    size_t count = 0;
    for (size_t i = 0; i < block.size(); ++i) {
      const auto* branch = std::get_if<BranchOf<Kernel>>(&block[i]);
      count += 1 + (branch ? std::min(branch->then.size() + branch->otherwise.size(), kMaxStatements / 8) : 0);
      if (count >= (ends.size() + 1) * kMaxStatements / 2) ends.push_back(i + 1);
    }
    if (count > kMaxStatements) {
      for (size_t begin = 0; const size_t end : ends) emit_part(block.subspan(begin, end - begin)), begin = end;
      block = block.subspan(ends.back());
    }
    for (StatementOf<Kernel>& statement : block) {
      // Symbols and memory change between statements, so no value outlives one.
      values_.scoped([&] { match(statement, [&](auto& s) { emit_statement(s); }); });
    }
  }

  void emit_part(std::span<StatementOf<Kernel>> statements) {
    Value* frame = locals_.frame();
    const std::tuple caller(function_, context_, stop_, slots_, states_);
    llvm::BasicBlock* place = ir_.GetInsertBlock();
    begin_function(llvm::Function::InternalLinkage, "part");
    llvm::Function* part = function_;
    emit(statements);
    ir_.CreateRet(ir_.getInt32(CLEW_OK));

    std::tie(function_, context_, stop_, slots_, states_) = caller;
    ir_.SetInsertPoint(place);
    pass_on(ir_.CreateCall(part, {context_, frame}));
  }

  void pass_on(Value* status) {
    values_.branch(ir_.CreateICmpNE(status, ir_.getInt32(CLEW_OK)), [&] { ir_.CreateRet(status); }, {}, true);
  }

  /// Evaluates without remembering, ahead of statements that may change what it read.
  Value* evaluate(Expr e) {
    Value* value = nullptr;
    values_.scoped([&] { value = values_(e); });
    return value;
  }

  void emit_statement(Assign& s) {
    Value* value = values_(s.value);
    // A size was named to keep formulas short, and LLVM's analysis of loops would expand it again.
    if (!s.is_update && s.symbol->is_size && loops_.machine.pointer_bytes == 8) {
      auto* type = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
      llvm::CallInst* hidden = ir_.CreateCall(llvm::InlineAsm::get(type, "", "=r,0", false), {value});
      hidden->setDoesNotAccessMemory();
      value = hidden;
    }
    ir_.CreateStore(value, variable(s.symbol));
  }

  void emit_statement(Stores& s) { values_.store_all(s); }

  void emit_statement(Check& s) {
    const auto stop = [&] {
      for (size_t i = 0; i < std::min<size_t>(s.details.size(), CLEW_MAX_DETAILS); ++i) {
        ir_.CreateStore(values_(s.details[i]), at(context_, offsetof(clew_context, details) + 8 * i));
      }
      ir_.CreateRet(ir_.getInt32(CLEW_FIRST_FAILURE + s.failure));
    };
    values_.branch(values_(~s.condition), stop, {}, true);
  }

  void emit_statement(BranchOf<Kernel>& s) {
    values_.branch(evaluate(s.condition), [&] { emit(s.then); }, [&] { emit(s.otherwise); }, s.is_rare);
  }

  void emit_statement(WhileOf<Kernel>& s) {
    auto* head = llvm::BasicBlock::Create(ir_.getContext(), "", function_);
    ir_.CreateBr(head);
    ir_.SetInsertPoint(head);
    values_.branch(evaluate(s.condition), [&] {
      if (s.can_stop) {
        Value* stop = ir_.CreateLoad(ir_.getInt32Ty(), stop_, true);
        values_.branch(ir_.CreateIsNotNull(stop), [&] { ir_.CreateRet(ir_.getInt32(CLEW_STOPPED)); }, {}, true);
      }
      emit(s.body);
      ir_.CreateBr(head);
    });
  }

  void emit_statement(Advance& s) {
    const Buffer &current = *program_.buffer_of(*s.current), &next = *program_.buffer_of(*s.next);
    if (const auto* stack = current.as<place::Stack>()) {
      const llvm::Align align(bits_of(current.type) / 8);
      ir_.CreateMemCpy(start_of(current), align, start_of(next), align, stack->elements * align.value());
      return;
    }
    if (current.as<place::Mirrored>()) {
      call_gpu(offsetof(clew_gpu_calls, swap), ir_.getVoidTy(), {mirror_of(current), mirror_of(next)});
      return;
    }
    ir_.CreateStore(start_of(next), home(current));
    llvm::Type* slot = llvm::StructType::get(ir_.getPtrTy(), ir_.getInt64Ty());
    Value *old = ir_.CreateLoad(slot, slot_of(current)), *made = ir_.CreateLoad(slot, slot_of(next));
    ir_.CreateStore(made, slot_of(current));
    ir_.CreateStore(old, slot_of(next));
  }

  /// -1 if the product overflows.
  Value* bytes_of(const Reserve& s) {
    Value *bytes = ir_.getInt64(bits_of(s.buffer->type) / 8), *overflows = ir_.getFalse();
    long double most = 8;
    for (const Expr size : s.shape) {
      most *= size->bounds.high;
      if (most < 0x1p63L) {
        bytes = ir_.CreateMul(bytes, values_(size));
        continue;
      }
      if (loops_.machine.pointer_bytes < 8) {
        // There, checked multiplication would call a compiler's own library, and no size has room for 32 bits.
        overflows =
            ir_.CreateOr(overflows, ir_.CreateIsNotNull(ir_.CreateLShr(ir_.CreateOr(bytes, values_(size)), 31)));
        bytes = ir_.CreateMul(bytes, values_(size));
        continue;
      }
      Value* product = ir_.CreateBinaryIntrinsic(llvm::Intrinsic::smul_with_overflow, bytes, values_(size));
      bytes = ir_.CreateExtractValue(product, 0);
      overflows = ir_.CreateOr(overflows, ir_.CreateExtractValue(product, 1));
    }
    return ir_.CreateSelect(overflows, ir_.getInt64(-1), bytes);
  }

  void emit_statement(Reserve& s) {
    const Buffer& buffer = *s.buffer;
    const auto* output = buffer.as<place::Output>();
    if (const auto* state = buffer.as<place::State>(); output || state) {
      const int64_t index = output ? output->number : Resident::output_index(state->number, state->part);
      Value* start = call_host(offsetof(clew_context, output), ir_.getPtrTy(),
                               {ir_.getInt64(index), words(0, emit_each(s.shape))});
      stop_if_null(start);
      if (output) ir_.CreateStore(start, home(buffer));
      if (output && gpu_kernels_) lend(buffer, start, bytes_of(s), CLEW_LENT_OUTPUT);
    } else if (buffer.as<place::Mirrored>()) {
      stop_if_null(call_gpu(offsetof(clew_gpu_calls, reserve), ir_.getInt32Ty(),
                            {mirror_of(buffer), bytes_of(s), ir_.getInt32(s.keeps_contents ? 1 : 0)}));
    } else if (buffer.as<place::Slot>()) {
      Value *slot = slot_of(buffer), *bytes = bytes_of(s);
      const auto grow = [&] {
        stop_if_null(call_host(offsetof(clew_context, grow), ir_.getInt32Ty(),
                               {slot, bytes, ir_.getInt32(s.keeps_contents ? 1 : 0)}));
      };
      values_.branch(ir_.CreateICmpUGT(bytes, integer_at(slot, offsetof(clew_slot, bytes))), grow, {}, true);
      ir_.CreateStore(pointer_at(slot, offsetof(clew_slot, data)), home(buffer));
    }
  }

  void wait_for_gpu(bool only_for_checks) {
    stop_if_null(call_gpu(offsetof(clew_gpu_calls, wait), ir_.getInt32Ty(), {ir_.getInt32(only_for_checks ? 1 : 0)}));
  }

  void emit_statement(Fetch& s) {
    if (!s.buffer) return wait_for_gpu(true);
    Value* start = call_gpu(offsetof(clew_gpu_calls, fetch), ir_.getPtrTy(),
                            {mirror_of(*s.buffer), ir_.getInt32(s.writes ? 1 : 0)});
    stop_if_null(start);
    if (!s.buffer->as<place::State>()) ir_.CreateStore(start, home(*s.buffer));
  }

  void emit_statement(External& s) {
    std::vector<Value*> operands;
    Value* nothing = llvm::ConstantPointerNull::get(ir_.getPtrTy());
    for (const Stage* stage : s.operands) {
      operands.push_back(stage->type == DType::undefined ? nothing : start_of(*program_.buffer_of(*stage)));
      operands.push_back(words(static_cast<int>(operands.size()) + 1, emit_each(stage->shape)));
    }
    Value* results = words(1, std::vector(2 * s.results.size(), nothing));
    stop_if_null(call_host(offsetof(clew_context, external), ir_.getInt32Ty(),
                           {ir_.getInt64(s.id), words(0, operands), results}));
    for (size_t i = 0; i < s.results.size(); ++i) receive(*s.results[i], at(results, i * sizeof(clew_tensor)));
  }

  Value* nanoseconds() {
    Value* time = words(-1, {ir_.getInt64(0), ir_.getInt64(0)});
    ir_.CreateCall(module_.getOrInsertFunction("clock_gettime", ir_.getInt32Ty(), ir_.getInt32Ty(), ir_.getPtrTy()),
                   {ir_.getInt32(CLOCK_MONOTONIC), time});
    return ir_.CreateAdd(ir_.CreateMul(integer_at(time, 0), ir_.getInt64(1'000'000'000)), integer_at(time, 8));
  }
  void add_to_clock(size_t index, Value* amount) {
    Value* clock = at(start_of(*loops_.clocks), 8 * index);
    ir_.CreateStore(ir_.CreateAdd(integer_at(clock, 0), amount), clock);
  }

  void emit_statement(Kernel& s) {
    if (s.routine->is_tiny()) return emit_loops(values_, ir_, s.routine->body);
    Value* start = loops_.clocks ? nanoseconds() : nullptr;
    s.routine->grid ? launch(s) : call_kernel(s);
    if (start) add_to_clock(s.number + 1, ir_.CreateSub(nanoseconds(), start));
  }

  /// As a `clew_launch` takes it.
  int64_t as_argument(const Buffer& buffer, bool is_written) {
    const auto* constant = buffer.as<place::Constant>();
    if (!constant)
      return loops_.mirror_of(buffer).value() * CLEW_USES + (is_written ? CLEW_WRITES_MIRROR : CLEW_READS_MIRROR);
    const int64_t number = number_of_constant(buffer);
    bytes_on_device_.resize(constants_.size());
    bytes_on_device_[number] = static_cast<int64_t>(constant->array.bytes());
    return number * CLEW_USES + CLEW_READS_CONSTANT;
  }

  void launch(Kernel& s) {
    Routine& routine = *s.routine;
    const bool is_replayed = GpuKernels::is_replayed(routine);
    Exprs launch{gpu_kernels_->number_of(routine),
                 s.in_own_symbols(routine.grid->groups),
                 routine.grid->threads,
                 routine.can_fail ? 1 : 0,
                 s.buffers.size(),
                 s.symbols.size() + (is_replayed ? 1 : 0)};
    static_assert(sizeof(clew_launch) == 6 * sizeof(int64_t));
    for (size_t i = 0; i < s.buffers.size(); ++i)
      launch.emplace_back(as_argument(*s.buffers[i], routine.written.contains(routine.buffers[i])));
    std::ranges::copy(s.symbols, std::back_inserter(launch));
    const auto start = [&] {
      stop_if_null(call_gpu(offsetof(clew_gpu_calls, launch), ir_.getInt32Ty(), {words(0, emit_each(launch))}));
    };
    if (is_replayed) {
      launch.emplace_back(0), start();
      launch[1] = min(launch[1], 1), launch.back() = 1;
    }
    start();
    if (loops_.clocks) wait_for_gpu(false);
  }

  void call_kernel(Kernel& s) {
    llvm::Function*& routine = routines_[s.routine.get()];
    if (!routine) routine = emit_routine(module_, *s.routine, loops_);
    note_origins(*routine, s.origins);
    std::vector<Value*> passed;
    passed.reserve(s.buffers.size() + s.symbols.size());
    for (const Buffer* buffer : s.buffers) passed.push_back(start_of(*buffer));
    for (const Expr symbol : s.symbols) passed.push_back(values_(symbol));
    if (s.routine->can_fail) passed.insert(passed.end(), {context_, ir_.getInt64(0)});
    Value* arguments = words(0, passed);
    ir_.CreateCall(routine, {arguments, context_, ir_.getInt64(0)});
    if (s.routine->can_fail) pass_on(ir_.CreateTrunc(integer_at(arguments, 8 * (passed.size() - 1)), ir_.getInt32Ty()));
  }

  llvm::Module& module_;
  LoopProgram& loops_;
  const Program& program_;
  llvm::IRBuilder<> ir_;
  std::unordered_map<const Routine*, llvm::Function*> routines_;
  Locals locals_;
  Values values_;
  llvm::Function* function_ = nullptr;
  Value *context_ = nullptr, *slots_ = nullptr, *states_ = nullptr, *stop_ = nullptr;
  std::unordered_map<const Buffer*, Value*> embedded_;
  std::map<std::tuple<llvm::Function*, int, size_t>, llvm::AllocaInst*> scratch_;
  std::unordered_map<const Buffer*, size_t> constant_numbers_;
  std::vector<Array> constants_;
  std::optional<GpuKernels> gpu_kernels_;
  /// For each constant.
  std::vector<int64_t> bytes_on_device_;
};

}  // namespace

ObjectCode emit_entry(llvm::Module& module, LoopProgram& program) { return EntryEmitter(module, program).emit(); }

}  // namespace clew::native
