// What ONNX Runtime's optimisers make of neighbouring nodes. Each is taken apart again, and left to Clew's own fusion.
#include "native/lower/fused.h"

#include <algorithm>
#include <numeric>

#include "native/lower/activations.h"
#include "native/lower/image_layouts.h"
#include "native/lower/products.h"
#include "native/lower/reductions.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using Reals = std::vector<float>;

Lazy activated(const Call& c, Lazy x, Reals alphas, Reals betas) {
  const std::string name = c.text("activation", "");
  return name.empty() ? x : each(c.b, x, activation_named(name, alphas, betas));
}

Results fused_convolution(const Call& c) {
  const auto given = c.node.get<Reals>("activation_params");
  const Lazy sums = plus(c.b, c.as("Conv", {c[0], c[1], c.optional(2)}), c.optional(3));
  return activated(c, sums, given, given.size() > 1 ? Reals{given[1]} : Reals());
}

Results fused_gemm(const Call& c) {
  const auto parameter = [&](std::string_view name) { return c.node.attribute(name) ? Reals{c.real(name)} : Reals(); };
  return activated(c, c.as("Gemm", c.inputs), parameter("activation_alpha"),
                   parameter(c.text("activation", "") == "Selu" ? "activation_gamma" : "activation_beta"));
}

Results fused_product(const Call& c) {
  const auto factor = [&](Lazy x, std::string_view moves_first, std::string_view swaps_last) {
    if (x.rank() < 2) return x;
    std::vector<int64_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    if (c.flag(moves_first)) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (c.flag(swaps_last)) std::swap(order.back(), order[x.rank() - 2]);
    return std::ranges::is_sorted(order) ? x : transpose(c.b, x, order);
  };
  const Lazy product = matmul(c.b, factor(c[0], "transBatchA", "transA"), factor(c[1], "transBatchB", "transB"));
  return each(c.b, product, [&](Expr x) { return x * like(x, c.real("alpha")); });
}

Results biased_softmax(const Call& c) {
  const Lazy x = as_matrix(c.b, c[0], c.axis(c[0].rank()));
  const Expr rows = floor_div(c[1].size(), max(x.dim(1), 1));
  c.b.require(equal(x.size(), 0) |
                  ((rows > 0) & equal(rows * x.dim(1), c[1].size()) & equal(floor_mod(x.dim(0), max(rows, 1)), 0)),
              "a bias of {} elements does not fit {} rows of {}", {c[1].size(), x.dim(0), x.dim(1)});
  const Lazy bias = reshape(c.b, c[1], {rows, x.dim(1)});
  const Lazy scores = c.b.map(x.shape(), [&](Indices at) {
    const Expr row =
        c.flag("is_inner_broadcast") ? floor_div(at[0], floor_div(x.dim(0), rows)) : floor_mod(at[0], rows);
    return x(at) + bias({row, at[1]});
  });
  return reshape(c.b, softmax(c.b, scores, 1), c[0].shape());
}

Results split_gelu(const Call& c) {
  const size_t last = resolve_axis(-1, c[0].rank());
  const Lazy x = plus(c.b, c[0], c[1]);
  const Expr half = floor_div(x.dim(last), 2);
  c.b.require(equal(half * 2, x.dim(last)), "{} channels do not make two halves", {x.dim(last)});
  return c.b.map(with(x.shape(), last, half),
                 [&](Indices at) { return x(at) * gelu(x(with(at, last, half + at[last])), false); });
}

Lazy group_norm(const Call& c, Lazy x) {
  const int64_t activation = c.integer("activation");
  if (activation != 0 && activation != 1) fail("activation must be 0 or 1, but is {}", activation);
  const Lazy y = with_channels_second(c.b, x, c.flag("channels_last"), [&](Lazy image) {
    return c.as("GroupNormalization", {image, c[1], c[2]}, {{"num_groups", c.integer("groups")}});
  });
  return activation == 1 ? each(c.b, y, [](Expr e) { return swish(e); }) : y;
}

Results skip_group_norm(const Call& c) {
  const Lazy x = c.shaped(0, "X", Exprs(4));
  const auto over_space = [&](Lazy term) {
    if (!term || term.rank() == 0 || term.rank() > 2) return term;
    const Exprs shape = with(Exprs(4, 1), c.flag("channels_last") ? 3 : 1, term.shape().back());
    return reshape(c.b, term, term.rank() == 2 ? with(shape, 0, term.dim(0)) : shape);
  };
  const Lazy sum = plus(c.b, plus(c.b, x, over_space(c[3])), over_space(c.optional(4)));
  return Lazies{group_norm(c, sum), sum};
}

}  // namespace

Lazy plus(Builder& b, Lazy x, Lazy addend) {
  return addend ? zip(b, {x, broadcast_to(b, addend, x.shape())}, [](Indices both) { return both[0] + both[1]; }) : x;
}

Lazy as_matrix(Builder& b, Lazy x, size_t axis) {
  const Indices shape = x.shape();
  return reshape(b, x, {product_of(shape.first(axis)), product_of(shape.subspan(axis))});
}

Operators fused_operators() {
  return {
      {"com.microsoft.FusedConv", fused_convolution},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_product},
      {"com.microsoft.TransposeMatMul", fused_product},
      {"com.microsoft.GemmFastGelu",
       [](const Call& c) { return c.as("com.microsoft.FastGelu", {matmul(c.b, c[0], c[1]), c.optional(2)}); }},
      {"com.microsoft.BiasAdd", [](const Call& c) { return plus(c.b, plus(c.b, c[0], c[1]), c[2]); }},
      {"com.microsoft.BiasSoftmax", biased_softmax},
      {"com.microsoft.BiasSplitGelu", split_gelu},
      {"com.microsoft.GroupNorm", [](const Call& c) { return group_norm(c, c[0]); }},
      {"com.microsoft.SkipGroupNorm", skip_group_norm},
  };
}

}  // namespace clew::native
