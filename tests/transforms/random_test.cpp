// Random functions with nested control flow: their derivatives, their batches, and each of the other.
#include "clew/transforms.h"
#include "oracle/seeds.h"
#include "transforms/checks.h"

namespace clew::test {
namespace {

using T = Tensor<double>;
constexpr int64_t kWidth = 3;

/// Makes vectors of `kWidth` from earlier ones, and from a matrix and a table that all depths capture.
class Writer {
 public:
  Writer(uint64_t seed, T matrix, T table, bool may_be_ragged)
      : dice_(seed), matrix_(std::move(matrix)), table_(std::move(table)), may_be_ragged_(may_be_ragged) {}

  T block(std::vector<T> pool, int depth) {
    for (int64_t steps = dice_.between(1, 3); steps-- > 0;)
      pool.push_back(depth > 0 && dice_.chance(2) ? control(pool, depth - 1) : formula(pool));
    return op::Tanh(pool.back() + 0.5 * pick(pool));
  }

 private:
  T pick(const std::vector<T>& pool) { return pool[dice_.between(0, std::ssize(pool) - 1)]; }
  static T total(const T& x) { return op::ReduceSum(x, {0}, {.keepdims = 0}); }
  static std::vector<T> with(std::vector<T> pool, const T& more) { return pool.push_back(more), pool; }
  /// From 0 to 3.
  static Ints count_from(const T& x) { return op::Cast<int64_t>(2 + 1.99 * op::Sin(7 * x[0])); }

  T formula(const std::vector<T>& pool) {
    const T a = pick(pool), b = pick(pool);
    switch (dice_.between(0, 9)) {
      case 0: return a * b;
      case 1: return op::Sin(a) - b[dice_.between(-kWidth, kWidth - 1)];
      case 2: return op::MatMul(a, matrix_);
      case 3: return op::MatMul(matrix_, a) * total(b);
      case 4: return op::Concat({a[slice(1)], b[slice(0, 1)]}, {.axis = 0});
      case 5: return where(a > 0.1, op::Sqrt(a), b);
      case 6: return table_[count_from(a)] * b;
      case 7: return op::Softmax(a) / (2 + b * b);
      case 8: return a.with(count_from(b) % kWidth, b[1]);
      default: return a + op::ReduceMax(b);
    }
  }

  T control(const std::vector<T>& pool, int depth) {
    const T a = pick(pool), b = pick(pool);
    const auto step = [&](const T& state) { return block(with(pool, state), depth) + 0.3 * state; };
    switch (dice_.between(0, may_be_ragged_ ? 7 : 4)) {
      case 0: return If(a[0] > b[1], [&] { return step(a); }, [&] { return step(b); });
      case 1:
        return For(dice_.between(0, 3), a, [&](const Ints& i, const T& state) { return step(state * table_[i]); });
      case 2:
        return For(count_from(b), std::pair(a, b),
                   [&](const std::pair<T, T>& s) { return std::pair(s.second, step(s.first)); })
            .first;
      case 3:
        return While(
                   std::pair(a, T(b[0])), [](const std::pair<T, T>& s) { return s.second < 1; },
                   [&](const std::pair<T, T>& s) {
                     return std::pair(step(s.first), s.second + 0.7 + s.first[0] * s.first[0]);
                   })
            .first;
      case 4: {
        const int64_t direction = dice_.between(0, 1);
        const auto [last, rows] =
            Scan(a, table_, [&](const T& state, const T& row) { return ScanReturn{step(state + row), state * row}; },
                 {.scan_input_directions = {direction}});
        return last + total(rows);
      }
      case 5:
        return total(For(count_from(b), T(a[new_axis]), [&](const T& all) {
          return op::Concat({all, step(total(all * all))[new_axis]}, {.axis = 0});
        }));
      case 6:
        return total(
            For(count_from(b), table_, [&](const T& rows) { return op::Sin(rows[slice(1)] * step(rows[0])); }));
      default:
        // After no trips, rows of an open size would have none.
        return total(
            For(count_from(b) + 1, a, [&](const T& state) { return ScanReturn{step(state), state * b}; }).outputs);
    }
  }

  oracle::Dice dice_;
  T matrix_, table_;
  bool may_be_ragged_;
};

Leaves arguments(oracle::Dice& dice) {
  return {noise({kWidth}, dice), noise({kWidth}, dice), noise({kWidth, kWidth}, dice), noise({4, kWidth}, dice)};
}

Untyped random_function(uint64_t seed, bool may_be_ragged) {
  return [=](const Leaves& x) {
    return Leaves{Writer(seed, T(x[2]), T(x[3]), may_be_ragged).block({T(x[0]), T(x[1])}, 2)};
  };
}

void expect_batches(const Subject& subject, oracle::Dice& dice) {
  const std::vector<bool> is_batched{true, dice.chance(2), dice.chance(4), dice.chance(4)};
  std::vector<Leaves> items(dice.one_of<int64_t>({1, 5, 37, 150}), subject.x);
  for (Leaves& item : items) {
    const Leaves own = arguments(dice);
    for (size_t i = 0; i < item.size(); ++i) item[i] = is_batched[i] ? own[i] : item[i];
  }
  expect_batch_as_loop(subject, items, is_batched);
}

/// Each takes longer than a case of the other random tests, so it runs on a share of their seeds.
void for_some_seeds(uint64_t one_in, const std::function<void(uint64_t, oracle::Dice&)>& check) {
  oracle::for_each_seed([&](uint64_t seed) {
    if (seed % one_in != 0) return;
    SCOPED_TRACE(fmt::format("seed {}", seed));
    oracle::Dice dice(~seed);
    EXPECT_EQ(error_of([&] { check(seed, dice); }), "(no error was thrown)");
  });
}

TEST(RandomFunctions, HaveRightDerivatives) {
  for_some_seeds(15, [](uint64_t seed, oracle::Dice& dice) {
    const Subject subject{random_function(seed, true), arguments(dice), dice.chance(3)};
    expect_right_derivatives(subject, dice, dice.chance(4) ? 2 : 1);
    expect_derivatives_on_ort(subject, dice);
  });
}

TEST(RandomFunctions, MapAsAHostLoopDoes) {
  for_some_seeds(10, [](uint64_t seed, oracle::Dice& dice) {
    expect_batches({random_function(seed, dice.chance(4)), arguments(dice), dice.chance(3)}, dice);
  });
}

TEST(RandomFunctions, HaveBatchesOfGradients) {
  for_some_seeds(20, [](uint64_t seed, oracle::Dice& dice) {
    const Untyped gradient = grad([=](const Leaves& x) { return T(random_function(seed, false)(x)[0])[1]; });
    expect_batches({gradient, arguments(dice)}, dice);
  });
}

TEST(RandomFunctions, HaveGradientsOfBatches) {
  for_some_seeds(20, [](uint64_t seed, oracle::Dice& dice) {
    const Untyped batch = [=](const Leaves& x) {
      return vmap([&](const T& a, const T& b) { return random_function(seed, false)({a, b, x[2], x[3]}); })(T(x[0]),
                                                                                                            T(x[1]));
    };
    Leaves x = arguments(dice);
    x[0] = noise({6, kWidth}, dice), x[1] = noise({6, kWidth}, dice);
    expect_right_derivatives({batch, x}, dice);
  });
}

}  // namespace
}  // namespace clew::test
