#include "native/precompute.h"

#include <algorithm>

#include "ir/blocks.h"
#include "native/kernel/index.h"
#include "native/loaded_model.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Takes the constant stages that have no place out of a block, in order.
void extract(const Program& program, Block& block, Block& found) {
  std::erase_if(block, [&](Statement& statement) {
    for_each_block(statement, [&](Block& inner) { extract(program, inner, found); });
    const auto* compute = std::get_if<Compute>(&statement);
    if (!compute || !compute->stage->is_constant || program.buffer_of(*compute->stage)) return false;
    found.push_back(statement);
    return true;
  });
}

/// Most of these are freed as soon as they have been packed.
Array allocate_weights(DType type, Sizes shape) {
  const size_t bytes = Array::bytes_for(type, shape);
  size_t room = bytes + CLEW_ALIGNMENT;
  std::shared_ptr<void> memory = ir::allocate_once(room);
  void* data = memory.get();
  return Array::adopt(type, shape, std::align(CLEW_ALIGNMENT, bytes, data, room), std::move(memory));
}

}  // namespace

void run_set_up(LoopProgram& program, std::span<const Array> arrays, int64_t workers) {
  std::vector<clew_tensor> results;
  for (const Array& array : arrays) results.push_back({const_cast<void*>(array.data()), nullptr});
  const LoadedModel code(compile_loops(program));
  Workspace workspace;
  workspace.setup.threads = static_cast<int32_t>(workers);
  code.prepare(workspace);
  if (code.run(workspace, results.data()) != CLEW_SUCCESS)
    fail("cannot prepare the model's weights: {}", workspace.message);
}

SetUp split_off_constants(Program& program) {
  SetUp set_up{{.storage = program.storage, .weight_bytes = program.weight_bytes}};
  extract(program, program.body, set_up.program.body);
  Exprs rest;
  for_each_statement(program.body, [&](Statement& s) { std::ranges::copy(exprs_of(s), std::back_inserter(rest)); });
  for_each<Compute>(program.body, [&](Compute& s) { std::ranges::copy(s.stage->values(), std::back_inserter(rest)); });
  for (Stage* stage : stages_read_by(rest)) {
    if (!stage->is_constant || program.buffer_of(*stage)) continue;
    std::vector<int64_t> shape;
    for (const Expr size : stage->shape) shape.push_back(size->value);
    const Array& array = set_up.results.emplace_back(allocate_weights(stage->type, shape));
    Buffer& written = set_up.program.add_buffer(stage->type, place::Input{std::ssize(set_up.program.inputs)});
    set_up.program.inputs.push_back(stage);
    set_up.program.storage[stage] = {&written, dense_strides(stage->shape)};
    program.storage[stage] = {&program.add_constant(array), dense_strides(stage->shape)};
  }
  return set_up;
}

}  // namespace clew::native
