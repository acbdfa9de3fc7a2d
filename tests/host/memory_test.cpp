// What a long-lived program's memory holds: its own buffers, weights, working memory, variants and types.
#include <malloc.h>

#include <fstream>
#include <future>
#include <latch>
#include <thread>

#include "clew/clew.h"
#include "clew/stream.h"
#include "host/children.h"
#include "support/allocations.h"
#include "support/errors.h"
#include "support/folder.h"

namespace clew::test {
namespace {

using Floats = Tensor<float>;

constexpr int64_t kMebibyte = 1 << 20;

int64_t heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int variants_of(const Executable& code) {
  const std::string text = code.explain();
  int count = 1;
  for (size_t at = 0; (at = text.find("Compiled again", at)) != std::string::npos; ++at) ++count;
  return count;
}

TEST(BorrowedResults, AreRefusedAndStayAsTheyWere) {
  std::vector<float> memory{1, 2};
  Floats borrowed = Floats::borrow({2}, memory);
  const Floats x = {3, 4};
  const auto model = trace([](const Floats& a) { return a * 2; }, x);
  const char* refusal = "a result cannot go into a borrowed tensor";
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const auto code = compile(model, {.backend = backend});
    auto steps = Stream(model, {}, {.backend = backend}).as<Floats(Floats)>();
    EXPECT_ERROR(code.into(borrowed, x), refusal);
    EXPECT_ERROR(code.into(borrowed, borrowed), refusal);
    EXPECT_ERROR(steps.into(borrowed, x), refusal);
    std::vector<Datum> inputs{x.datum()}, outputs{borrowed.datum()};
    EXPECT_ERROR(code.run(inputs, outputs), refusal);
    EXPECT_ERROR(steps.run(inputs, outputs), refusal);
  }
  EXPECT_EQ(borrowed.values().data(), memory.data());
  EXPECT_EQ(memory, std::vector<float>({1, 2}));
}

TEST(BorrowedResults, NeverComeFromACall) {
  const std::vector<float> memory(1000, 1);
  const Floats borrowed = Floats::borrow({1000}, memory);
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const auto same = compile(trace([](const Floats& a) { return a; }, borrowed), {.backend = backend});
    EXPECT_FALSE(same(borrowed).datum().array().is_borrowed());
  }
}

TEST(Weights, DoNotFollowTheirFiles) {
  const Folder folder;
  const Floats weight = Floats::full({1 << 16}, 2), x = Floats::full({1 << 16}, 1);
  save_safetensors(folder / "w", Values({weight}, {"w"}));
  const Floats loaded(load_safetensors(folder / "w")["w"]);
  const auto traced = trace([&](const Floats& a) { return a + loaded; }, Input<float>{"x"});
  traced.save(folder / "m.onnx", {.external_data = true});
  const Model model = load(folder / "m.onnx");
  const std::vector<Executable> codes{compile(traced), compile(model), compile(model, {.backend = Backend::ort})};
  for (const Executable& code : codes) code(x);

  for (const bool truncates : {false, true}) {
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      const std::string zeros(truncates ? 0 : file.file_size(), 0);
      std::ofstream(file.path(), truncates ? std::ios::trunc : std::ios::in) << zeros;
    }
    // The second rank compiles again.
    for (const Executable& code : codes) {
      EXPECT_EQ(Floats(code(x)).values().back(), 3);
      EXPECT_EQ(Floats(code(Floats::full({1, 1}, 1))).values().back(), 3);
    }
    EXPECT_EQ(loaded.values().back(), 2);
  }
}

/// Needs working memory that is several times as large as `x`.
Floats median(const Floats& x) { return op::TopK(x, {(x.dim(0) + 1) / 2}).Values[-1]; }

TEST(WorkingMemory, IsGivenBackOnceCallsStaySmall) {
  const auto compiled = compile(trace(median, Input<float>{"x", {"n"}}));
  const std::vector<std::function<Floats(const Floats&)>> ways{median, compiled,
                                                               [](const Floats& x) { return execute(median, x); }};
  const Floats small = {1, 2, 3, 4, 5};
  for (const auto& way : ways) {
    EXPECT_EQ(way(small).item(), 3);
    const int64_t before = heap_bytes();
    way(Floats::zeros({1 << 20}));
    for (int i = 0; i < 17'000; ++i) way(small);
    EXPECT_LT(heap_bytes() - before, kMebibyte);
  }
}

TEST(WorkingMemory, OfThreadsThatHaveEndedIsGivenBack) {
  const auto compiled = compile(trace(median, Input<float>{"x", {"n"}}), {.threads = 1});
  const Floats large = Floats::zeros({1 << 20}), small = {1, 2, 3};
  const int64_t before = heap_bytes();
  {
    std::latch start(4);
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) thread = std::jthread([&] { start.arrive_and_wait(), compiled(large); });
  }
  for (int i = 0; i < 17'000; ++i) compiled(small);
  EXPECT_LT(heap_bytes() - before, kMebibyte);
}

TEST(WorkingMemory, StaysForCallsThatGoOnNeedingIt) {
  const auto model = trace(median, Input<float>{"x", {"n"}});
  const auto compiled = compile(model, {.threads = 1});
  auto steps = Stream(model, {}, {.threads = 1}).as<Floats(Floats)>();
  const Floats large = Floats::zeros({1 << 17}), small = {1, 2, 3};
  Floats result;
  const auto calls = [&] {
    for (int i = 0; i <= 20'000; ++i) {
      compiled.into(result, i % 4000 == 0 ? large : small);
      steps.into(result, i % 20'000 == 0 ? large : small);
    }
  };
  calls();
  EXPECT_EQ(count_allocations(calls), 0);
}

TEST(Variants, ASizeThatKeepsChangingGetsGeneralCode) {
  const auto correlate = compile(
      trace([](const Floats& x, const Floats& w) { return op::Conv(x, w); }, Input<float>{"x"}, Input<float>{"w"}));
  const Floats ramp = op::Reshape(op::Range<float>(0, 200, 1), {1, 1, 200});
  for (int length = 10; length < 110; ++length) {
    const Floats sums = correlate(ramp, Floats::full({1, 1, length}, 1));
    ASSERT_EQ(sums.size(), 201 - length);
    for (int i = 0; i < sums.size(); ++i) ASSERT_EQ(sums.values()[i], length * (2 * i + length - 1) / 2) << length;
  }
  EXPECT_EQ(variants_of(correlate), 9);
}

TEST(Variants, AreCappedWhileThreadsAndStreamsRunThem) {
  const auto model = trace([](const Floats& x) { return x + 1; }, Input<float>{"x"});
  const auto code = compile(model);
  const Stream first(model, {});
  std::vector<std::future<int>> faults;
  for (const int step : {1, 5, 7}) {
    faults.push_back(std::async(std::launch::async, [&, step] {
      Stream steps = first;
      int wrong = 0;
      for (int call = 0; call < 48; ++call) {
        // Each rank needs code of its own.
        Shape shape(call * step % 24, 1);
        shape.push_back(1 << 14);
        const Floats x = Floats::full(shape, call);
        for (const Floats& y : {code(x), Floats(steps(x))})
          wrong += y.shape() == shape && y.values().back() == call + 1 ? 0 : 1;
      }
      return wrong;
    }));
  }
  for (auto& count : faults) EXPECT_EQ(count.get(), 0);
  EXPECT_EQ(variants_of(code), 16);
}

TEST(Variants, ShareTheirPackedWeights) {
  // With no cache, from which they would be mapped.
  EXPECT_TRUE(holds_in_child([] {
    setenv("CLEW_CACHE_DIR", "", 1);
    const Floats weights = Floats::full({1024, 2048}, 1), x = Floats::full({16, 1024}, 1);
    const auto code = compile(trace(
        [&](const Floats& a, const Floats& b) { return std::pair(op::MatMul(a, weights), -b); }, x, Input<float>{"b"}));
    code(x, Floats{1});
    const int64_t before = heap_bytes();
    for (int rank = 2; rank < 7; ++rank) code(x, Floats::full(Shape(rank, 1), 1));
    // One copy may wait to be used again.
    return variants_of(code) == 6 && heap_bytes() - before < 12 * kMebibyte;
  }));
}

TEST(Types, DoNotPileUpWithTheShapesOfCalls) {
  const auto work = [](const Floats& x) {
    const auto [state, rows] =
        Scan(x, x[new_axis], [](const Floats& sum, const Floats& row) { return ScanReturn{sum + row, row}; });
    const Floats more = For(2, state, [](const Floats& y) { return y + op::Cast<float>(y.dim(1)); });
    return op::Relu(more + rows[0]).shaped({0, "n", 3}) * x.rank() + op::Cast<int32_t>(x);
  };
  const auto fixed = compile(trace([](const Floats& x) { return -x; }, Floats{1}));
  const auto call = [&](int n) {
    const Floats x = Floats::zeros({0, n, 3});
    EXPECT_EQ(execute(work, x).shape(), work(x).shape());
    EXPECT_THROW(fixed(x), Error);
    EXPECT_THROW(x + Floats::zeros({2}), Error);
  };
  for (int n = 2; n < 10; ++n) call(n);
  const int64_t before = heap_bytes();
  for (int n = 10; n < 1010; ++n) call(n);
  EXPECT_LT(heap_bytes() - before, 50'000);
}

TEST(Types, GoWithTheirModelsAndQuantizedTensors) {
  const Folder folder;
  const auto use = [&](int n) {
    const Floats x = Floats::zeros({n, 3});
    const auto model = trace([](const Floats& a) { return op::Tile(op::Transpose(a), {2, 1}); }, x);
    model.save(folder / "m.onnx");
    EXPECT_EQ(load(folder / "m.onnx").outputs()[0].type.str(), "float[6," + std::to_string(n) + "]");
    if (n % 4 == 0) compile(model, {.backend = Backend::ort, .threads = 1});
    const Type scaled = Type::quant_fixed(10, true, n);
    EXPECT_EQ(Tensor<quant::Int<5>>(op::Cast<int32_t>(x)).type().dims()[0].size, n);
    EXPECT_EQ(Type::sequence(Type::tensor(scaled, {n})).element().element(), scaled);
  };
  for (int n = 2; n < 100; ++n) use(n);
  const int64_t before = heap_bytes();
  for (int n = 100; n < 600; ++n) use(n);
  EXPECT_LT(heap_bytes() - before, 100'000);
}

TEST(Types, StayOneAndWholeWhileOthersComeAndGo) {
  const Type held = Type::tensor(DType::int8, {12345, "n"});
  const auto dims = Floats::zeros({0, 54321}).type().dims();
  const auto churn = [] {
    int wrong = 0;
    for (int i = 0; i < 50'000; ++i) {
      const Type type = Type::optional(Type::tensor(DType::int8, {i % 300, "n"}));
      wrong +=
          type.element() == Type::tensor(DType::int8, {i % 300, "n"}) && type.element().dims()[0] == i % 300 ? 0 : 1;
    }
    return wrong;
  };
  auto other = std::async(std::launch::async, churn);
  EXPECT_EQ(churn() + other.get(), 0);
  EXPECT_EQ(held, Type::parse("int8[12345,n]"));
  EXPECT_EQ(dims[1].size, 54321);
}

TEST(Types, ThatAUserHasSeenLast) {
  std::vector<Type> seen;
  Floats leaked;
  const auto look = [&](const Floats& x) {
    leaked = op::Transpose(x);
    return For(1, x, [&](const Floats& y) { return seen.push_back(op::Tile(x, {1, 2}).type()), y; });
  };
  for (int n = 71; n < 75; ++n) execute(look, Floats::zeros({n, 7}));
  for (int n = 71; n < 75; ++n) EXPECT_EQ(seen[n - 71], Type::tensor(DType::float32, {n, 14}));
  EXPECT_EQ(leaked.type().str(), "float[7,74]");
}

}  // namespace
}  // namespace clew::test
