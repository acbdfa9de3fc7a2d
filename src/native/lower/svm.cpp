// Support vector machines, laid out as libsvm lays them out.
#include <algorithm>
#include <numeric>

#include "native/lower/ml.h"
#include "native/lower/procedure.h"
#include "native/lower/products.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

using enum DType;

/// The kernel of each sample with each of `count` vectors, which an attribute lists.
Lazy kernel_with(const Call& c, const std::string& name, int64_t count) {
  enum Kind : uint8_t { linear, polynomial, radial, sigmoid };
  const size_t kind = name == "coefficients" ? 0 : c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Numbers parameters = numbers(c, "kernel_params");
  parameters.resize(3);
  const auto parameter = [&](size_t i) { return real_constant(float32, parameters[i]); };
  const Numbers listed = numbers(c, name);
  const Lazy vectors = table(c.b, name, listed, {count, std::ssize(listed) / count});
  const Lazy x = require_shape(c.b, features(c), "the input", {Expr(), vectors.dim(1)});
  return c.b.map({x.dim(0), count}, [&](Indices at) {
    const Expr sum = fold(Op::add, float32, {vectors.dim(1)}, [&](Indices k) {
      const Expr u = x({at[0], k[0]}), v = vectors({at[1], k[0]});
      return kind == radial ? (u - v) * (u - v) : u * v;
    });
    const Expr scaled = parameter(0) * sum;
    if (kind == linear || kind == radial) return kind == linear ? sum : call("exp", -scaled);
    return kind == sigmoid ? call("tanh", scaled + parameter(1)) : call("pow", scaled + parameter(1), parameter(2));
  });
}

Lazy plus_first_rho(const Call& c, Lazy scores) {
  const Numbers rho = numbers(c, "rho");
  if (rho.empty()) fail("rho is empty");
  return each(c.b, scores, [&](Expr x) { return x + like(x, rho[0]); });
}

Results regress(const Call& c) {
  const int64_t count = c.integer("n_supports");
  Lazy sum = count > 0 ? kernel_with(c, "support_vectors", count) : kernel_with(c, "coefficients", 1);
  if (count > 0) sum = matmul(c.b, sum, table(c.b, "coefficients", numbers(c, "coefficients"), {count, 1}));
  Lazy score = plus_first_rho(c, sum);
  if (c.flag("one_class")) score = each(c.b, score, [](Expr x) { return select(x > 0, like(x, 1), like(x, -1)); });
  return transformed(c.b, score, post_transform(c));
}

/// The position of two different classes in the list (0, 1), (0, 2) … (1, 2) … For equal ones, any position.
Expr pair_of(Expr one, Expr other, int64_t classes) {
  const Expr i = min(one, other), j = max(one, other);
  return max(floor_div(i * (2 * classes - 3 - i), 2) + j - 1, 0);
}

/// For each pair of classes, a score that is positive if the first wins.
Lazy contests(const Call& c, const std::vector<int64_t>& sizes) {
  const auto classes = std::ssize(sizes);
  const int64_t count = std::reduce(sizes.begin(), sizes.end());
  const Lazy kernel = kernel_with(c, "support_vectors", count);
  const Lazy weights = table(c.b, "coefficients", numbers(c, "coefficients"), {classes - 1, count});
  // What the vectors of each class add against each other class.
  std::vector<Builder::Part> parts;
  Numbers firsts, seconds;
  for (int64_t i = 0, start = 0; i < classes; start += sizes[i++]) {
    parts.push_back({{0, i, 0}, {kernel.dim(0), 1, classes - 1}, [=, size = sizes[i]](Indices at) {
                       return fold(Op::add, float32, {size}, [&](Indices k) {
                         return kernel({at[0], start + k[0]}) * weights({at[2], start + k[0]});
                       });
                     }});
  }
  const Lazy shares = c.b.join(float32, {kernel.dim(0), classes, classes - 1}, parts);
  const Lazy rho = table(c.b, "rho", numbers(c, "rho"), {classes * (classes - 1) / 2});
  for (int i = 0; i < classes; ++i) {
    for (int j = i + 1; j < classes; ++j) firsts.push_back(i), seconds.push_back(j);
  }
  const Lazy first = table(c.b, "", firsts, {std::ssize(firsts)}, int64);
  const Lazy second = table(c.b, "", seconds, {std::ssize(firsts)}, int64);
  return c.b.map({kernel.dim(0), rho.dim(0)}, [&](Indices at) {
    const Expr i = first({at[1]}), j = second({at[1]});
    return shares({at[0], i, j - 1}) + shares({at[0], j, i}) + rho({at[1]});
  });
}

/// The probabilities of the classes from those within pairs, by the second method of Wu, Lin and Weng (2004).
Lazy couple(Builder& b, Lazy pairwise, int64_t classes) {
  const auto beats = [&](Expr row, Expr i, Expr j) {
    const Expr p = pairwise({row, min(pair_of(i, j, classes), pairwise.dim(1) - 1)});
    return select(equal(i, j), 0, select(i < j, p, 1 - p));
  };
  const auto sum = [&](const std::function<Expr(Expr)>& term) {
    return fold(Op::add, float32, {classes}, [&](Indices k) { return term(k[0]); });
  };
  const Expr rows = pairwise.dim(0), zero = constant(float32, 0);
  const Lazy lost = b.map({rows, classes}, [&](Indices at) {
    return sum([&](Expr j) { return beats(at[0], j, at[1]) * beats(at[0], j, at[1]); });
  });
  const Lazy q = b.map({rows, classes, classes}, [&](Indices at) {
    return select(equal(at[1], at[2]), lost(at.first(2)), -beats(at[0], at[1], at[2]) * beats(at[0], at[2], at[1]));
  });
  const Table p(b, b.map({rows, classes}, [&](Indices /*at*/) { return like(zero, 1) / classes; }));
  const Table qp(b, float32, {classes});
  const auto each_class = [&](const std::function<void(Expr)>& body) {
    for_each_index(b, {classes}, [&](Indices at) { body(at[0]); });
  };
  for_each_index(b, {rows}, [&](Indices at) {
    const Expr row = at[0];
    const Variable rounds(b, 0), pqp(b, zero), error(b, zero);
    const auto is_unsettled = [&] {
      pqp.set(zero), error.set(zero);
      each_class([&](Expr t) {
        qp.set({t}, zero);
        each_class([&](Expr j) { qp.set({t}, qp.get({t}) + q({row, t, j}) * p.get({row, j})); });
        pqp.set(pqp.get() + p.get({row, t}) * qp.get({t}));
      });
      each_class([&](Expr t) { error.set(max(error.get(), abs(qp.get({t}) - pqp.get()))); });
      return (error.get() >= like(zero, 0.005) / classes) & (rounds.get() < std::max<int64_t>(classes, 100));
    };
    repeat_while(b, is_unsettled, [&] {
      rounds.set(rounds.get() + 1);
      each_class([&](Expr t) {
        const Expr own = q({row, t, t}), step = b.bind((pqp.get() - qp.get({t})) / own), growth = step + 1;
        p.set({row, t}, p.get({row, t}) + step);
        pqp.set((pqp.get() + step * (step * own + 2 * qp.get({t}))) / growth / growth);
        each_class([&](Expr j) {
          qp.set({j}, (qp.get({j}) + step * q({row, t, j})) / growth);
          p.set({row, j}, p.get({row, j}) / growth);
        });
      });
    });
  });
  return p.result();
}

Results classify(const Call& c) {
  const Lazy labels = class_labels(c, "classlabels_ints");
  const int64_t classes = labels.dim(0)->value;
  const std::vector<int64_t> sizes = c.integers("vectors_per_class");
  if (std::ranges::all_of(sizes, std::logical_not())) {
    const Lazy scores = plus_first_rho(c, kernel_with(c, "coefficients", classes));
    return Lazies{best_labels(c.b, scores, labels), transformed(c.b, scores, post_transform(c))};
  }
  if (classes < 2 || std::ssize(sizes) != classes || std::ranges::min(sizes) < 0 || std::ranges::max(sizes) > INT32_MAX)
    fail("vectors_per_class must give a count for each of two or more classes");
  Lazy scores = contests(c, sizes);
  const Expr last_pair = scores.dim(1) - 1;
  const Lazy votes = c.b.map({scores.dim(0), classes}, [&](Indices at) {
    return fold(Op::add, int32, {classes}, [&](Indices rival) {
      const Expr first_wins = scores({at[0], min(pair_of(at[1], rival[0], classes), last_pair)}) > 0;
      return cast(int32, ~equal(at[1], rival[0]) & equal(first_wins, at[1] < rival[0]));
    });
  });
  if (!numbers(c, "prob_a").empty()) {
    const auto fitted = [&](const std::string& name) {
      return table(c.b, name, numbers(c, name), {scores.dim(1)->value});
    };
    const Lazy pairwise = zip(c.b, {scores, fitted("prob_a"), fitted("prob_b")}, [](Indices x) {
      return clamp(1 / (call("exp", x[0] * x[1] + x[2]) + 1), like(x[0], 1e-7), like(x[0], 1 - 1e-7));
    });
    scores = couple(c.b, pairwise, classes);
  } else if (classes == 2) {
    scores = for_both_classes(c.b, scores);
  }
  return Lazies{best_labels(c.b, votes, labels), transformed(c.b, scores, post_transform(c))};
}

}  // namespace

Operators svm_operators() {
  return {{"ai.onnx.ml.SVMRegressor", regress}, {"ai.onnx.ml.SVMClassifier", unless(has_strings, classify)}};
}

}  // namespace clew::native
