// Products of matrices, products along axes and determinants. None divides by an element that may be 0.
#include "transforms/definitions/definitions.h"

namespace clew::transforms {
namespace {

/// A product of up to this many factors is written out, and a longer one is a Loop.
constexpr int64_t kMostFactorsWritten = 16;

Term product_of_matrices(const Step& s) {
  const auto factor = [&](size_t i, std::string_view flag, std::string_view batch_flag) {
    const Term x = s.flag(batch_flag) ? move_axes(s[i], 0, s[i].rank() - 2) : s[i];
    return s.flag(flag) && x.rank() > 1 ? transposed(x) : x;
  };
  return op("MatMul", {factor(0, "transA", "transBatchA"), factor(1, "transB", "transBatchB")}) * s.real("alpha");
}

Terms gemm(const Step& s) {
  return {product_of_matrices(s) + (s[2] && s.real("beta") != 0 ? s[2] * s.real("beta") : Term())};
}

Term ones_for_rows(Term rows) { return filled(rows.dtype(), part(shape(rows), 1), 1); }

Terms multiply_along_axes(const Step& s) {
  Term x = s[0];
  for (const int64_t axis : s.reduced_axes()) {
    const Term rows = move_axes(x, axis, 0), count = size(rows, 0);
    if (const int64_t factors = fixed(count).value_or(0); factors > 0 && factors <= kMostFactorsWritten) {
      x = item(rows, 0);
      for (const int64_t i : range(1, factors)) x = x * item(rows, i);
    } else {
      x = repeat(count, {ones_for_rows(rows)},
                 [&](Term i, const Terms& so_far) -> Terms { return {so_far[0] * gather(rows, i)}; })[0];
    }
    x = unsqueeze(x, {axis});
  }
  return {s.flag("keepdims") ? x : squeeze(x, s.reduced_axes())};
}

Terms running_product(const Step& s) {
  const int64_t axis = s.axes(1, 1)[0];
  const auto in_order = [&](Term rows) { return s.flag("reverse") ? flip(rows, {0}) : rows; };
  const Term rows = in_order(move_axes(s[0], axis, 0));
  const Terms results = repeat(size(rows, 0), {ones_for_rows(rows)}, [&](Term i, const Terms& so_far) -> Terms {
    const Term next = so_far[0] * gather(rows, i);
    return {next, s.flag("exclusive") ? so_far[0] : next};
  });
  return {move_axes(in_order(reshape_like(results[1], rows)), 0, axis)};
}

/// Elimination with complete pivoting, which leaves pivots of 0 for last. So singular matrices have derivatives too.
Terms determinant(const Step& s) {
  const Terms batch = part(shape(s[0]), 0, s[0].rank() - 2);
  const Term count = product(batch), n = size(s[0], -1), places = iota(n);
  const DType type = s[0].dtype();
  const Term unused = filled(type, {count, n}, 1);
  const auto eliminate = [&](Term /*trip*/, const Terms& state) -> Terms {
    const Term a = state[0], free_rows = state[2], free_columns = state[3];
    const Term merits = (abs(stopped(a)) + 1e-37) * unsqueeze(free_rows, {2}) * unsqueeze(free_columns, {1});
    const Term best = op("ArgMax", {reshape(merits, {count, n * n})}, {{"axis", 1}}), r = best / n, c = best % n;
    const Term row = op("GatherND", {a, r}, {{"batch_dims", 1}});
    const Term column = op("GatherND", {transposed(a), c}, {{"batch_dims", 1}});
    const Term pivot = op("GatherElements", {row, c}, {{"axis", 1}});
    const Term passed = sum(where(places < r, free_rows, 0) + where(places < c, free_columns, 0), {1}, true);
    const Term sign = 1 - 2 * (passed - 2 * floor(passed / 2));
    return {a - unsqueeze(column / where(equal(pivot, 0), 1, pivot), {2}) * unsqueeze(row, {1}),
            state[1] * sign * pivot, where(equal(places, r), 0, free_rows), where(equal(places, c), 0, free_columns)};
  };
  const Terms first{reshape(s[0], {count, n, n}), filled(type, {count, size(1)}, 1), unused, unused};
  return {reshape(repeat(n, first, eliminate)[1], batch)};
}

}  // namespace

Rows<Definition> algebra_definitions() {
  return {
      {"Gemm", gemm},
      {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul",
       [](const Step& s) { return Terms{product_of_matrices(s)}; }},
      {"ReduceProd", multiply_along_axes},
      {"CumProd", running_product},
      {"Det", determinant},
  };
}

}  // namespace clew::transforms
