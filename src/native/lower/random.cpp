// Operators that draw random numbers. Each number is a hash of its position and a key, so drawing is a formula like
// any other: it vectorises, fuses, and does not depend on the number of threads.
#include <bit>
#include <numbers>

#include "native/lower/operators.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

Expr word(uint64_t value) { return constant(uint64, static_cast<int64_t>(value)); }

/// Number `counter` of the SplitMix64 stream that starts at `key`.
Expr hash(Expr key, Expr counter) {
  Expr z = key + (cast(uint64, counter) + 1) * word(0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * word(0xbf58476d1ce4e5b9);
  z = (z ^ (z >> 27)) * word(0x94d049bb133111eb);
  return z ^ (z >> 31);
}

/// Numbers in [0, 1), which are new each time that the code gets here.
Lazy uniform(const Call& c, const Exprs& shape, DType type) {
  const Program& program = c.b.program();
  Expr seed = program.entropy;
  if (c.node.attribute("seed"))
    seed = word(c.node.is("Dropout") ? c.integer("seed", 0) : std::bit_cast<uint32_t>(c.real("seed", 0)));
  const Expr key = new_symbol(uint64);
  c.b.emit(Assign{key, hash(hash(hash(seed, 0), program.call_number), program.draws), true});
  c.b.emit(Assign{program.draws, program.draws + 1, true});
  return c.b.map(shape, [&](Indices at) {
    const Expr bits = hash(key, dot(at, dense_strides(shape)));
    if (type == float64) return cast(float64, cast(int64, bits >> 11)) * real_constant(float64, 0x1p-53);
    return cast(float32, cast(int32, bits >> 40)) * real_constant(float32, 0x1p-24);
  });
}

DType result_type(const Call& c, DType otherwise) {
  const auto type = static_cast<DType>(c.integer("dtype", static_cast<int64_t>(otherwise)));
  if (!is_native(type)) fail("dtype must be a type of number");
  return type;
}

Exprs result_shape(const Call& c) {
  const std::vector<int64_t> sizes = c.integers("shape");
  return c.has(0) ? c[0].shape() : c.b.as_shape({sizes.begin(), sizes.end()});
}

Results draw_uniform(const Call& c) {
  const DType type = result_type(c, c.has(0) ? c[0].type() : float32);
  const double low = c.real("low"), high = c.real("high");
  return each(c.b, uniform(c, result_shape(c), type),
              [&](Expr u) { return cast(type, u * like(u, high - low) + like(u, low)); });
}

/// By the method of Box and Muller.
Results draw_normal(const Call& c) {
  const DType type = result_type(c, c.has(0) ? c[0].type() : float32);
  const Exprs shape = result_shape(c);
  return zip(c.b, {uniform(c, shape, type), uniform(c, shape, type)}, [&](Indices u) {
    const Expr x = sqrt(call("log", 1 - u[0]) * -2) * call("cos", u[1] * like(u[1], 2 * std::numbers::pi));
    return cast(type, x * like(x, c.real("scale")) + like(x, c.real("mean")));
  });
}

Results bernoulli(const Call& c) {
  return zip(c.b, {uniform(c, c[0].shape(), c[0].type()), c[0]},
             [&](Indices x) { return cast(result_type(c, c[0].type()), x[0] < cast(x[0]->type, x[1])); });
}

/// The largest of the logarithms of the weights, each with Gumbel noise added, falls on a class as often as it should.
Results multinomial(const Call& c) {
  const Lazy logits = c.shaped(0, "the input", {Expr(), Expr()});
  const Exprs shape = c.b.as_shape({logits.dim(0), c.integer("sample_size")});
  const Lazy u = uniform(c, concat(shape, Exprs{logits.dim(1)}), logits.type());
  const Lazy noisy = c.b.map(u.shape(), [&](Indices at) {
    const Expr above_zero = max(u(at), like(u(at), 0x1p-60));
    return cast(u.type(), logits({at[0], at[2]})) - call("log", -call("log", above_zero));
  });
  return convert(c.b, reshape(c.b, position_of_extreme(c.b, Op::max, noisy, 2, false), shape), result_type(c, int32));
}

Results dropout(const Call& c) {
  const Lazy x = c[0];
  const Expr trains = c.has(2) ? c.b.only_element(c[2], "training_mode") : native::boolean(false);
  if (trains.is(0)) return Lazies{x, c.b.map(x.shape(), [](Indices /*at*/) { return native::boolean(true); })};
  const DType wide = x.type() == float64 ? float64 : float32;
  const Expr given = c.has(1) ? cast(wide, c.b.only_element(c[1], "the ratio")) : real_constant(wide, 0.5);
  const Expr ratio = c.b.bind(select(trains, given, 0));
  c.b.require((ratio >= 0) & (ratio < 1), "the ratio must be at least 0 and less than 1");
  const Expr scale = c.b.bind(1 / (1 - ratio));
  const Lazy kept = each(c.b, uniform(c, x.shape(), wide), [&](Expr u) { return u >= ratio; });
  const auto scaled = [&](Indices e) { return cast(x.type(), select(e[0], cast(wide, e[1]) * scale, 0)); };
  return Lazies{zip(c.b, {kept, x}, scaled), kept};
}

}  // namespace

Operators random_operators() {
  Operators rows{{"RandomUniform", draw_uniform},
                 {"RandomUniformLike", draw_uniform},
                 {"RandomNormal", draw_normal},
                 {"RandomNormalLike", draw_normal},
                 {"Bernoulli", bernoulli},
                 {"Multinomial", multinomial},
                 {"Dropout", dropout}};
  for (Operator& row : rows) row.halves = Operator::as_they_are;
  return rows;
}

}  // namespace clew::native
