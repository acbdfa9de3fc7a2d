#include "native/precompute.h"

#include <algorithm>

#include "ir/blocks.h"
#include "native/codegen/compiler.h"
#include "native/codegen/jit.h"
#include "native/kernel/index.h"
#include "native/kernel/rewrite.h"
#include "native/runtime/parallel.h"
#include "native/runtime/policy.h"
#include "native/runtime/workspace.h"
#include "native/schedule/nest.h"
#include "native/schedule/schedule.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Takes the constant stages out of a block, in order.
void extract(Block& block, Block& found) {
  std::erase_if(block, [&](Statement& statement) {
    for_each_block(statement, [&](Block& inner) { extract(inner, found); });
    const auto* compute = std::get_if<Compute>(&statement);
    if (!compute || !compute->stage->is_constant || compute->stage->is_pinned) return false;
    found.push_back(statement);
    return true;
  });
}

bool has_constant_byte_dot(Block& block) {
  Exprs values;
  for_each_statement(block, [&](Statement& statement) {
    const auto* compute = std::get_if<Compute>(&statement);
    if (!compute || !compute->stage->is_constant) return;
    for (const Piece& piece : compute->stage->pieces) values.push_back(piece.value);
  });
  return !collect(values, Op::dot_bytes).empty();
}

/// Most of these are freed as soon as they have been packed.
Array allocate_weights(DType type, Sizes shape) {
  const size_t bytes = Array::bytes_for(type, shape);
  size_t room = bytes + CLEW_ALIGNMENT;
  std::shared_ptr<void> memory = ir::allocate_once(room);
  void* data = memory.get();
  return Array::adopt(type, shape, std::align(CLEW_ALIGNMENT, bytes, data, room), std::move(memory));
}

void run(Program& program, std::span<const clew_tensor> results, int64_t workers) {
  const ObjectCode object = compile_program(program);
  const LoadedCode code = load_code(object.bytes);
  std::vector<const void*> constants(object.constants.size());
  std::ranges::transform(object.constants, constants.begin(), &Array::data);
  Workspace workspace;
  workspace.slots.resize(program.slots);
  clew_context context{
      .constants = constants.data(), .slots = workspace.slots.data(), .workers = workers, .parallel = run_in_parallel};
  context.grow = [](clew_context* /*context*/, clew_slot* slot, int64_t bytes, int32_t keeps) noexcept {
    try {
      return grow_slot(*slot, bytes, keeps != 0), 1;
    } catch (const Error&) {
      return 0;
    }
  };
  if (code.entry(&context, results.data()) != CLEW_OK)
    fail("there is not enough memory to prepare the model's weights");
}

}  // namespace

void precompute_constants(Program& program, int64_t workers) {
  Target target = host_target();
  if (program.target.has_byte_dot && !target.has_byte_dot && has_constant_byte_dot(program.body)) return;
  Block setup;
  extract(program.body, setup);
  if (setup.empty()) return;

  // The values that the rest of the program reads are written to arrays, which the set-up gets as its inputs.
  const ReaderCounts readers = count_readers(program);
  std::vector<Stage*> wanted;
  std::vector<Array> arrays;
  std::vector<clew_tensor> results;
  for (const Statement& statement : setup) {
    Stage& stage = *std::get<Compute>(statement).stage;
    if (!readers.contains(&stage)) continue;
    std::vector<int64_t> shape;
    for (const Expr size : stage.shape) shape.push_back(size->value);
    results.push_back({const_cast<void*>(arrays.emplace_back(allocate_weights(stage.type, shape)).data()), nullptr});
    stage.buffer = &program.add_buffer(stage.type, Buffer::Kind::input, std::ssize(wanted));
    stage.strides = dense_strides(stage.shape);
    stage.is_pinned = true;
    wanted.push_back(&stage);
  }

  const auto trade_places = [&] {
    std::swap(program.body, setup);
    std::swap(program.target, target);
    std::swap(program.inputs, wanted);
  };
  trade_places();
  schedule(program, false);
  run(program, results, workers);
  trade_places();
  program.slots = program.kernels = 0;
  for (size_t i = 0; i < wanted.size(); ++i) wanted[i]->buffer = &program.add_constant(std::move(arrays[i]));
}

}  // namespace clew::native
