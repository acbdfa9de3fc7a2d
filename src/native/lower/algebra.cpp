// Einsum and Det.
#include <algorithm>
#include <boost/algorithm/string/split.hpp>

#include <map>
#include <set>

#include "native/kernel/bounds.h"
#include "native/lower/operators.h"
#include "native/lower/procedure.h"
#include "native/lower/tensors.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// One for each axis: a letter, or a negative number for the axes of an ellipsis, counted from its end.
using Labels = std::vector<int>;

/// `rank` is empty for the result, whose ellipsis has `spread` axes.
Labels labels_of(std::string term, std::optional<size_t> rank, size_t spread = 0) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); })) {
    fail("a term of the equation may hold only letters and one ellipsis");
  }
  if (rank && (dots == std::string::npos ? term.size() != *rank : term.size() > *rank)) {
    fail("the term \"{}\" does not fit a tensor of rank {}", term, *rank);
  }
  Labels labels(term.begin(), term.end());
  for (size_t i = 1; dots != std::string::npos && i <= (rank ? *rank - term.size() : spread); ++i) {
    labels.insert(labels.begin() + static_cast<ptrdiff_t>(dots), -static_cast<int>(i));
  }
  return labels;
}

struct Factor {
  Lazy tensor;
  Labels labels;
};

class Einsum {
 public:
  explicit Einsum(const Call& c) : b_(c.b) {
    std::string equation = c.text("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::vector<std::string> terms;
    boost::split(terms, equation.substr(0, arrow), [](char letter) { return letter == ','; });
    if (terms.size() != c.inputs.size()) fail("the equation has {} terms for {} inputs", terms.size(), c.inputs.size());
    std::map<int, int> counts;
    for (size_t i = 0; i < terms.size(); ++i) {
      const Factor& factor = factors_.emplace_back(c[i], labels_of(terms[i], c[i].rank()));
      for (size_t axis = 0; axis < c[i].rank(); ++axis) {
        Expr& size = sizes_.emplace(factor.labels[axis], 1).first->second;
        size = broadcast_shapes(b_, std::array{Exprs{size}, Exprs{c[i].dim(axis)}})[0];
        ++counts[factor.labels[axis]];
      }
    }
    for (const auto& [label, count] : counts) {
      if (label < 0 || count == 1) result_.push_back(label);
    }
    if (arrow == std::string::npos) return;
    result_ =
        labels_of(equation.substr(arrow + 2), {}, std::ranges::count_if(result_, [](int label) { return label < 0; }));
    for (const int label : result_) {
      if (!sizes_.contains(label) || std::ranges::count(result_, label) > 1) {
        fail("the result must name \"{}\" once, and only if an input does", static_cast<char>(label));
      }
    }
  }

  /// Multiplies two factors at a time, the cheapest pair first, and sums over each label as soon as it can.
  Lazy result() {
    for (Factor& factor : factors_) factor.tensor = broadcast_to(b_, factor.tensor, shape_of(factor.labels));
    for (size_t i = 0; i < factors_.size(); ++i) contract({0});
    while (factors_.size() > 1) contract(cheapest_pair());
    return factors_[0].tensor;
  }

 private:
  Exprs shape_of(const auto& labels) const {
    Exprs shape;
    for (const int label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// In order of first mention.
  Labels labels_in(const std::vector<size_t>& chosen) const {
    Labels all;
    for (const size_t i : chosen) {
      for (const int label : factors_[i].labels) {
        if (std::ranges::count(all, label) == 0) all.push_back(label);
      }
    }
    return all;
  }

  std::vector<size_t> cheapest_pair() const {
    std::map<double, std::vector<size_t>> pairs;
    for (size_t j = 1; j < factors_.size(); ++j) {
      for (size_t i = 0; i < j; ++i)
        pairs.emplace(estimate(product_of(shape_of(labels_in({i, j})))), std::vector{i, j});
    }
    return pairs.begin()->second;
  }

  /// Replaces the factors at these rising positions by their product, which goes last.
  void contract(const std::vector<size_t>& chosen) {
    Labels kept, summed;
    const Labels all = labels_in(chosen);
    std::vector<Factor> taken;
    for (const size_t i : chosen) {
      const auto factor = factors_.begin() + static_cast<ptrdiff_t>(i - taken.size());
      taken.push_back(*factor);
      factors_.erase(factor);
    }
    std::set<int> needed(result_.begin(), result_.end());
    for (const Factor& other : factors_) needed.insert(other.labels.begin(), other.labels.end());
    for (const int label : all) (needed.contains(label) ? kept : summed).push_back(label);
    if (factors_.empty()) kept = result_;

    const DType type = taken[0].tensor.type();
    const Lazy product = b_.map(shape_of(kept), [&](Indices at) {
      return fold(Op::add, type, shape_of(summed), [&](Indices k) {
        std::map<int, Expr> indices;
        for (size_t i = 0; i < at.size(); ++i) indices[kept[i]] = at[i];
        for (size_t i = 0; i < k.size(); ++i) indices[summed[i]] = k[i];
        Expr term = constant(type, 1);
        for (const Factor& factor : taken) {
          Exprs place;
          for (const int label : factor.labels) place.push_back(indices.at(label));
          term = apply(Op::mul, term, factor.tensor(place));
        }
        return term;
      });
    });
    factors_.emplace_back(product, kept);
  }

  Builder& b_;
  std::vector<Factor> factors_;
  std::map<int, Expr> sizes_;
  Labels result_;
};

/// Gaussian elimination with partial pivoting, in double.
Results determinant(const Call& c) {
  Builder& b = c.b;
  if (c[0].rank() < 2) fail("the input must have rank 2 or more, but has rank {}", c[0].rank());
  const Expr size = c[0].shape().back();
  const Lazy x = c.shaped(0, "the input", with(Exprs(c[0].rank()), c[0].rank() - 2, size));
  const Exprs batch(x.shape().begin(), x.shape().end() - 2);
  const Table matrix(b, DType::float64, {size, size}), results(b, x.type(), batch);
  for_each_index(b, batch, [&](Indices outer) {
    for_each_index(b, {size, size}, [&](Indices at) { matrix.set({at[0], at[1]}, x(concat(outer, at))); });
    const Variable product(b, constant(DType::float64, 1));
    for_each_index(b, {size}, [&](Indices step) {
      const Expr k = step[0];
      const Variable largest(b, k);
      for_each_index(b, {size - k}, [&](Indices i) {
        const Expr best = largest.get(), candidate = matrix.get({k + i[0], k});
        largest.set(select((abs(candidate) > abs(matrix.get({best, k}))) | is_nan(candidate), k + i[0], best));
      });
      const Expr row = largest.get(), pivot = matrix.get({row, k});
      product.set(product.get() * select(equal(row, k), pivot, -pivot));
      for_each_index(b, {size}, [&](Indices j) {
        const Expr displaced = matrix.get({k, j[0]});
        matrix.set({k, j[0]}, matrix.get({row, j[0]}));
        matrix.set({row, j[0]}, displaced);
      });
      for_each_index(b, {size - k - 1}, [&](Indices i) {
        const Expr below = k + 1 + i[0], ratio = b.bind(select(equal(pivot, 0), pivot, matrix.get({below, k}) / pivot));
        for_each_index(b, {size - k - 1}, [&](Indices j) {
          matrix.set({below, k + 1 + j[0]}, matrix.get({below, k + 1 + j[0]}) - ratio * matrix.get({k, k + 1 + j[0]}));
        });
      });
    });
    results.set({outer.begin(), outer.end()}, product.get());
  });
  return results.result();
}

}  // namespace

Operators algebra_operators() {
  return {{"Einsum", [](const Call& c) { return Einsum(c).result(); }}, {"Det", determinant}};
}

}  // namespace clew::native
