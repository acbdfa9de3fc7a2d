#include "transforms/checks.h"

#include <cmath>

#include "clew/transforms.h"
#include "frontend/bodies.h"
#include "frontend/shorthand.h"
#include "ir/verifier.h"
#include "ir/walk.h"
#include "types/lattice.h"

namespace clew::test {
namespace {

using frontend::concatenated;

const Array& array_of(const Value& x) { return x.datum().array(); }

Value mapped(const Value& x, const std::function<double(double element, int64_t place)>& formula) {
  const Array& array = array_of(x);
  std::vector<double> values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) values[i] = formula(array.real_at(i), i);
  return Value(Array::from_reals(array.dtype(), array.shape(), values));
}

Leaves noise_like(const Leaves& models, oracle::Dice& dice) {
  Leaves all;
  for (const Value& x : models) all.push_back(mapped(x, [&](double, int64_t) { return 2 * dice.fraction() - 1; }));
  return all;
}

Leaves moved(Leaves x, const Leaves& along, double step) {
  for (size_t i = 0; i < x.size(); ++i)
    x[i] =
        mapped(x[i], [&](double element, int64_t place) { return element + step * array_of(along[i]).real_at(place); });
  return x;
}

Leaves part(const Leaves& all, size_t first, size_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

Model traced(const Subject& subject) {
  Leaves examples = subject.x;
  for (Value& example : examples) {
    const std::vector<Dim> dims(example.type().dims().size());
    if (subject.is_open) example = detail::placeholder("", without_shapes(example.type()), &dims);
  }
  const Model model = trace(subject.function, examples);
  ir::verify(model.ir());
  return model;
}

Leaves run(const Executable& code, const Leaves& inputs) { return code.call(inputs).as<Leaves>(); }
Executable native(const Subject& subject) { return {traced(subject), {.threads = 1}}; }

/// The tolerance is relative to each tensor's largest element, and to 1.
void expect_near(const Leaves& actual, const Leaves& expected, double tolerance, const char* what) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(actual[i].type(), expected[i].type()) << what << ' ' << i;
    const Array &a = array_of(actual[i]), &b = array_of(expected[i]);
    double scale = 1;
    for (int64_t k = 0; k < b.size(); ++k)
      scale = std::isfinite(b.real_at(k)) ? std::max(scale, std::abs(b.real_at(k))) : scale;
    for (int64_t k = 0; k < b.size(); ++k) {
      const double got = a.real_at(k), wanted = b.real_at(k);
      ASSERT_TRUE(got == wanted || std::abs(got - wanted) <= tolerance * scale)
          << what << ' ' << i << " has " << got << " at " << k << ", and not " << wanted;
    }
  }
}

/// The sum of the products, and that of their magnitudes.
std::pair<double, double> dot(const Leaves& a, const Leaves& b) {
  double total = 0, magnitude = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    EXPECT_EQ(a[i].type(), b[i].type());
    for (int64_t k = 0; k < array_of(a[i]).size() && a[i].type() == b[i].type(); ++k) {
      const double term = array_of(a[i]).real_at(k) * array_of(b[i]).real_at(k);
      total += term, magnitude += std::abs(term);
    }
  }
  return {total, magnitude};
}

/// From x, dx and dy to the tangents of y and the adjoints of x.
Subject both_modes(const Subject& subject, const Leaves& y, oracle::Dice& dice) {
  const auto function = [f = subject.function, count = subject.x.size()](const Leaves& all) {
    const Leaves x = part(all, 0, count), dy = part(all, 2 * count, all.size() - 2 * count);
    return concatenated(jvp(f, x, part(all, count, count)).second, vjp(f, x, dy).second);
  };
  const Leaves dx = noise_like(subject.x, dice);
  return {function, concatenated(concatenated(subject.x, dx), noise_like(y, dice)), subject.is_open};
}

Value stacked(const std::vector<Leaves>& items, size_t i) {
  const Array& first = array_of(items[0][i]);
  Shape shape{std::ssize(items)};
  shape.insert(shape.end(), first.shape().begin(), first.shape().end());
  Array all = Array::allocate(first.dtype(), shape);
  int64_t position = 0;
  for (const Leaves& item : items) position = frontend::copy_elements(array_of(item[i]), all, position);
  return Value(all);
}

}  // namespace

Value jittered(const Value& x, oracle::Dice& dice, double relative, double absolute) {
  return mapped(x, [&](double element, int64_t) {
    return element * (1 - relative * dice.fraction()) + absolute * dice.fraction();
  });
}

Value noise(const std::vector<int64_t>& shape, oracle::Dice& dice, DType type) {
  const std::vector<double> zeros(Array::bytes_for(DType::uint8, shape));
  return noise_like({Value(Array::from_reals(type, shape, zeros))}, dice)[0];
}

void expect_right_derivatives(const Subject& subject, oracle::Dice& dice, int order) {
  SCOPED_TRACE(fmt::format("{} order(s) to go, {} sizes", order, subject.is_open ? "open" : "fixed"));
  const Executable code = native(subject);
  const Leaves y = run(code, subject.x);
  const Subject both = both_modes(subject, y, dice);
  const size_t count = subject.x.size();
  const Leaves found = run(native(both), both.x), dx = part(both.x, count, count),
               dy = part(both.x, 2 * count, y.size());
  const Leaves tangents = part(found, 0, y.size()), adjoints = part(found, y.size(), count);

  const bool is_double = y[0].type().dtype() == DType::float64;
  const double step = is_double ? 1e-7 : 2e-3, epsilon = is_double ? 1e-15 : 2e-7;
  const Leaves ahead = run(code, moved(subject.x, dx, step)), behind = run(code, moved(subject.x, dx, -step));
  Leaves differences;
  double largest = 1;
  for (size_t i = 0; i < y.size(); ++i) {
    differences.push_back(mapped(ahead[i], [&](double element, int64_t place) {
      const double other = array_of(behind[i]).real_at(place);
      if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
      return element == other ? 0 : (element - other) / (2 * step);
    }));
  }
  // The differences lose as many digits as the step has, of the arguments and of the results.
  for (const Value& x : subject.x) {
    for (int64_t i = 0; i < array_of(x).size(); ++i) largest = std::max(largest, std::abs(array_of(x).real_at(i)));
  }
  expect_near(tangents, differences, (is_double ? 1e-5 : 1e-3) + epsilon * largest / step, "tangent");
  const auto [forward, magnitude] = dot(tangents, dy);
  EXPECT_NEAR(dot(adjoints, dx).first, forward, (is_double ? 1e-10 : 1e-5) * (magnitude + 1))
      << "reverse mode is not the transpose of forward";
  if (order > 1 && !testing::Test::HasFatalFailure()) expect_right_derivatives(both, dice, order - 1);
}

void expect_derivatives_on_ort(const Subject& subject, oracle::Dice& dice) {
  const Subject both = both_modes(subject, run(native(subject), subject.x), dice);
  const Model saved = saved_and_loaded(traced(both));
  ir::for_each_node(*saved.ir().graph, [](const ir::Node& node) { EXPECT_EQ(node.domain, ""); });
  expect_near(run({saved, {.backend = Backend::ort, .threads = 1}}, both.x), run(native(both), both.x), 1e-3,
              "derivative on ORT");
}

void expect_batch_as_loop(const Subject& subject, const std::vector<Leaves>& items,
                          const std::vector<bool>& is_batched) {
  SCOPED_TRACE(
      fmt::format("batched {}, {} sizes", testing::PrintToString(is_batched), subject.is_open ? "open" : "fixed"));
  const Executable code = native(subject);
  std::vector<Leaves> results;
  for (const Leaves& item : items) results.push_back(run(code, item));
  Leaves inputs = items[0], expected;
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = is_batched[i] ? stacked(items, i) : inputs[i];
  for (size_t i = 0; i < results[0].size(); ++i) expected.push_back(stacked(results, i));

  const auto batch = [&](const Leaves& all) {
    Leaves own;
    for (size_t i = 0; i < all.size(); ++i) {
      if (is_batched[i]) own.push_back(all[i]);
    }
    return vmap([&](const Leaves& item) {
      Leaves arguments = all;
      for (size_t i = 0, next = 0; i < all.size(); ++i) arguments[i] = is_batched[i] ? item[next++] : all[i];
      return subject.function(arguments);
    })(own);
  };
  const bool is_double = std::ranges::all_of(inputs, [](const Value& x) { return x.type().dtype() == DType::float64; });
  expect_near(run(native({batch, inputs, subject.is_open}), inputs), expected, is_double ? 1e-11 : 1e-5,
              "batched result");
}

}  // namespace clew::test
