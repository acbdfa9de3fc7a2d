// Guesses: conditions on a call's inputs, on which code relies and which it checks before it does any work.
#pragma once

#include <unordered_map>

#include "native/kernel/program.h"

namespace clew::native {

/// Which guesses code may make, beside those that the call at hand bears out.
struct Guessing {
  /// Whether to take what is likely for granted where no call shows it. Code that may do so also waits for a call if
  /// it needs one.
  bool beyond_the_call = true;
  /// Whether to build in sizes that only make the code faster, such as the length of a filter.
  bool builds_in_sizes = true;
  /// Whether to add up an input for a guess. Only a stream gains enough from that, as its cache can stay in place.
  bool folds_inputs = false;
  /// Whether the code is for a batch of one.
  bool has_single_items = false;
  /// Whether it is for single steps: every open size of an input is 1, but for those of state.
  bool has_single_steps = false;
  /// Whether a miss leads to a new compilation, so that a guess may turn away calls that other code would do faster.
  bool compiles_again = false;
};

/// The scalars that follow from the inputs with no kernel, and so are the only ones that a guess may be about.
class Givens {
 public:
  explicit Givens(Program& program) : program_(program) {}

  /// `sample` is what the input holds in the call at hand, if there is one.
  void add_input(const Buffer& buffer, const Exprs& shape, const Array& sample);
  /// For a symbol that is assigned nothing else.
  void define(Expr symbol, Expr value);

  bool contains(Expr value) const;
  /// The value with the formulas of a few integer stages in place of their elements, so that it may be a given.
  Expr traced_to_inputs(Expr value) const;
  /// The constant that a value is in the call at hand. Empty if that does not show it.
  Expr sample_of(Expr value) const;
  /// It is checked even if the block that made it is thrown away, since an error found there may follow from it.
  void add_guess(Check guess) { guesses_.push_back(std::move(guess)); }
  /// Puts the checks of all guesses at the start of the program.
  void check_guesses() const;

 private:
  struct Symbol {
    /// The size of an input has no definition.
    Expr definition, sample;
    bool is_given = true;
  };
  class Prologue;

  Program& program_;
  std::unordered_map<const Buffer*, Array> inputs_;
  std::unordered_map<Expr, Symbol> symbols_;
  std::vector<Check> guesses_;
  /// The samples of folds, as each layer of a model asks for the same ones.
  mutable std::unordered_map<Expr, Expr> folds_;
};

}  // namespace clew::native
