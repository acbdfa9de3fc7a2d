// Expressions as LLVM instructions.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "native/kernel/loops.h"
#include "native/machine/costs.h"

namespace clew::native {

/// Where the function being written finds what expressions refer to.
struct Frame {
  std::function<llvm::Value*(Expr symbol)> symbol;
  std::function<llvm::Value*(const Buffer&)> buffer;
  /// A tag that tells LLVM that different buffers do not overlap; may give null.
  std::function<llvm::MDNode*(const Buffer&)> alias_tag;
  const Machine& machine;
};

/// The type in a register, or in memory, where a bool is a byte.
llvm::Type* register_type(llvm::LLVMContext& context, DType type, int lanes = 1);
llvm::Type* memory_type(llvm::LLVMContext& context, DType type, int lanes = 1);

/// Emits each expression once within a scope.
class Values {
 public:
  Values(llvm::IRBuilder<>& ir, Frame frame) : ir_(ir), frame_(std::move(frame)) {}

  /// A scalar, unless the expression has lanes.
  llvm::Value* operator()(Expr e);
  /// Repeats a scalar if there is more than one lane.
  llvm::Value* widened(Expr e, int lanes);
  void store_all(const Stores& stores);

  /// What `body` emits is forgotten afterwards.
  void scoped(const std::function<void()>& body);
  void branch(llvm::Value* condition, const std::function<void()>& then, const std::function<void()>& otherwise = {},
              bool is_rare = false);
  using Carried = std::vector<llvm::Value*>;
  /// The usual values, or those that `instead` emits if the condition holds.
  Carried amend(llvm::Value* condition, const Carried& usual, const std::function<Carried()>& instead,
                bool is_rare = false);
  /// Counts `axis` up to `end`. The body turns the carried values into those of the next trip; gives the last ones.
  Carried loop(Expr axis, llvm::Value* begin, llvm::Value* end, const Carried& first,
               const std::function<Carried(const Carried&)>& body);

 private:
  /// More expressions than this at once would run out of registers.
  static constexpr size_t kMaxInStep = 8;

  // values.cpp
  void remember(Expr e, llvm::Value* value);
  llvm::Value* emit(Expr e);
  /// Whether this is an int64 that fits a machine's indices of 32 bits, and so is worked out in those.
  bool is_short_index(Expr e) const;
  /// As wide as a pointer.
  llvm::Value* as_index(Expr e);
  llvm::Value* emit_polynomial(Expr e, DType type);
  llvm::Value* emit_wrap(Expr e);
  llvm::Value* emit_call(Expr e);
  llvm::Value* call_library(Expr e);
  void emit_in_step(Indices roots, Indices prefetches = {});
  // reductions.cpp
  class ReductionLoops;
  void emit_reductions(Indices roots, Indices prefetches = {});
  llvm::Value* emit_reduce_lanes(Expr e);
  // lookup.cpp
  /// Null unless the load is from a small table.
  llvm::Value* try_look_up(Expr e);
  // access.cpp
  llvm::Value* address(DType type, const Buffer& buffer, Expr position);
  llvm::Value* emit_load(Expr e);
  llvm::Value* load_run(Expr load, Expr first, int lanes, int step, llvm::Value* mask);
  void emit_transposed_loads(Indices roots);
  /// Strided stores to neighbouring positions, which are shuffled into wider ones; or a single store.
  using Interleaved = std::vector<const Store*>;
  static std::vector<Interleaved> interleave(std::span<const Store> stores);
  void emit_store(const Interleaved& group);
  void emit_transposed_store(const Interleaved& group, int live_lanes);
  llvm::Value* tagged(llvm::Instruction* access, const Buffer& buffer) const;

  llvm::IRBuilder<>& ir_;
  Frame frame_;
  std::unordered_map<Expr, llvm::Value*> known_;
  Exprs learnt_;
  /// The axes whose loops are open, outermost first.
  Exprs open_axes_;
};

}  // namespace clew::native
