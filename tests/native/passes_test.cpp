// The passes of the native back end, seen from between them: pinned schedules, and the verifier.
#include <gmock/gmock.h>

#include <random>

#include "engine/backends.h"
#include "formats/files.h"
#include "native/kernel/verifier.h"
#include "native/pipeline.h"
#include "support/models.h"

namespace clew::native {
namespace {

// These are fixed, so that neither a new LLVM nor the processor at hand moves a golden file.
const Machine kAvx2{.vector_bytes = 32, .has_fma = true, .dots = Machine::Dots::pairs, .level2_cache = 512 << 10};
const Machine kAvx512{
    .vector_bytes = 64, .vector_registers = 32, .has_fma = true, .has_scalb = true, .dots = Machine::Dots::mixed_quads};
const Machine kNeon{
    .vector_registers = 32, .address_registers = 28, .has_fma = true, .dots = Machine::Dots::signed_quads};

/// Inputs whose names start with "w" become weights.
ir::Model model_with_weights(std::string_view graph) {
  ir::Model model = test::model_of(graph);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::erase_if(model.graph->inputs, [&](ir::Value* input) {
    if (!input->name.starts_with('w')) return false;
    std::vector<int64_t> shape;
    for (const Dim& dim : input->type.dims()) shape.push_back(dim.size);
    const DType type = input->type.dtype();
    std::vector<int64_t> values(Array::bytes_for(DType::uint8, shape));
    for (int64_t& value : values) value = static_cast<int64_t>(random() % 256) - (type == DType::uint8 ? 0 : 128);
    input->constant = is_real(type) ? Array::from_reals(type, shape, std::vector<double>(values.begin(), values.end()))
                                    : Array::from_integers(type, shape, values);
    return true;
  });
  return model;
}

std::string schedule_of(std::string_view graph, const Machine& machine, std::optional<uint64_t> seed = {}) {
  ir::Model model = model_with_weights(graph);
  Host host = engine::prepare_for_native(model, {.fallback = false});
  host.schedule_seed = seed;
  std::string schedule;
  host.observe = [&](std::string_view pass, const auto& text) {
    if (pass == "choose a schedule") schedule = text();
  };
  const Scheduled scheduled(*model.graph, {}, Guessing(), host, machine);
  return schedule;
}

// Each file is a graph, and then its schedules. `make golden` rewrites those.
TEST(Golden, SchedulesAreAsPinned) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CLEW_SOURCE_DIR "/tests/native/golden")) {
    const std::string pinned(formats::read_file(entry).bytes), graph = pinned.substr(0, pinned.find("\n== "));
    const std::string chosen =
        fmt::format("{}\n== AVX2\n{}\n== AVX-512 with VNNI\n{}\n== NEON\n{}", graph, schedule_of(graph, kAvx2),
                    schedule_of(graph, kAvx512), schedule_of(graph, kNeon));
    if (std::getenv("CLEW_UPDATE_GOLDEN")) {
      formats::write_file(entry, chosen);
    } else {
      EXPECT_EQ(chosen, pinned) << entry;
    }
    ++files;
  }
  EXPECT_GE(files, 30);
}

TEST(Picker, SeedsGiveDifferentSchedulesAndEachAlwaysTheSame) {
  const char* graph = "(float[n,64] x, float[64,48] w) => (float[n,48] y) { p = MatMul(x, w)  y = Softmax(p) }";
  std::set<std::string> schedules;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const std::string schedule = schedule_of(graph, kAvx2, seed);
    EXPECT_EQ(schedule, schedule_of(graph, kAvx2, seed));
    schedules.insert(schedule);
  }
  EXPECT_GE(schedules.size(), 8);
}

/// A right program of one input and one stage, which each test then spoils.
class Verifier : public testing::Test {
 protected:
  Verifier() {
    program.storage[&input] = {&program.add_buffer(DType::float32, place::Input{0}), dense_strides(input.shape)};
    program.inputs.push_back(&input);
    copy.pieces.push_back({{0}, axes, read(input, axes)});
    program.body.emplace_back(Compute{&copy});
    verify(program);
  }

  static void expect_refusal(auto& spoilt, const char* reason) {
    EXPECT_THAT([&] { verify(spoilt); }, testing::ThrowsMessage<InternalError>(testing::HasSubstr(reason)));
  }

  ExprPool pool;
  Program program;
  Stage& input = program.add_stage({.type = DType::float32, .shape = {8}});
  Stage& copy = program.add_stage({.type = DType::float32, .shape = {8}});
  const Exprs axes = new_axes(copy.shape);
};

TEST_F(Verifier, RefusesAnAxisOfAnotherLoop) {
  copy.pieces[0].value = read(input, new_axes(copy.shape));
  expect_refusal(program, "an axis outside its loop");
}

TEST_F(Verifier, RefusesAStageThatIsReadBeforeItIsComputed) {
  copy.pieces[0].value = read(program.add_stage({.type = DType::float32, .shape = {8}}), axes);
  expect_refusal(program, "a stage that is not defined here");
}

TEST_F(Verifier, RefusesASymbolThatNothingSets) {
  copy.pieces[0].value = new_symbol(DType::float32);
  expect_refusal(program, "a symbol that is not set");
}

TEST_F(Verifier, RefusesAFormulaOfAnotherType) {
  copy.type = DType::float64;
  expect_refusal(program, "refuses a piece");
}

TEST_F(Verifier, RefusesAStoreBeforeItsBufferHasRoom) {
  Buffer& buffer = program.add_buffer(DType::int64, place::Output{0});
  LoopProgram loops{program, kAvx2};
  loops.body.emplace_back(Reserve{&buffer, {1}});
  loops.body.emplace_back(Stores{{{&buffer, 0, 7}}});
  verify(loops);
  std::ranges::reverse(loops.body);
  expect_refusal(loops, "a buffer that has no room yet");
}

}  // namespace
}  // namespace clew::native
