// Each function has one mistake, and its comment has a pattern that the compiler's message must match.
#include <clew/clew.h>

using namespace clew;
using Floats = Tensor<float>;
using Ints = Tensor<int64_t>;

void wrong_element(Ints x) {
  op::Sqrt(x);  // error: OneOf<T, .*float.*with T = long
}

void strict_operator(Floats x, Ints y) {
  op::Add(x, y);  // error: In<float>.* from expression of type .*Tensor<long int>
}

void real_literal_for_integers(Ints x) {
  op::Add(x, 0.5);  // error: In<long int>.* from expression of type 'double'
}

void real_in_integer_list() {
  const Ints x = {1, 2.5};  // error: could not convert .* to .*Tensor<long int>
}

void real_indices(Floats x) {
  op::Gather(x, x);  // error: Tensor<float>.* to .*In<long int, int>
}

void unknown_attribute(Floats x) {
  op::Softmax(x, {.axes = 1});  // error: SoftmaxAttributes
}

void positional_attribute(Floats x) {
  op::Softmax(x, {1});  // error: cannot convert '\{1\}'.* to type .*SoftmaxAttributes
}

void missing_attributes(Floats x) {
  op::Concat({x, x});  // error: candidate: .*ConcatAttributes
}

void missing_required_attribute(Floats x) {
  op::MaxPool(x, {.strides = {2}});  // error: use of deleted function 'clew::Required<T>
}

void cast_without_target(Floats x) {
  op::Cast(x);  // error: couldn't deduce template parameter 'T2'
}

void no_silent_conversion(Ints x) {
  const Floats y = x;  // error: conversion from 'Tensor<long int>' to non-scalar type 'Tensor<float>'
}

void arithmetic_on_strings(Tensor<std::string> x) {
  x = x * x;  // error: PromoteToNumber
}

void bits_of_reals(Floats x) {
  x = x & 1;  // error: PromoteToBits
}

void narrowing_compound_assignment(Ints x) {
  x += 0.5;  // error: no match for 'operator\+='
}

void assignment_to_an_index(Floats x) {
  x[0] = x;  // error: static assertion failed: .*write x = x.with\(0, 5\)
}

void number_assigned_to_an_index(Floats x) {
  x[0] = 5;  // error: static assertion failed: .*write x = x.with\(0, 5\)
}

void compound_assignment_to_an_index(Floats x) {
  x[0] += 1.5;  // error: static assertion failed: .*write x = x.with\(0, x\[0\] \+ 1\)
}

void maximum_without_a_list(Floats x) {
  x = op::Max(x, 0);  // error: static assertion failed: op::Max takes a list.*write np::maximum\(x, 0\)
}

void minimum_without_a_list(Floats x) {
  x = op::Min(1.0, x);  // error: static assertion failed: op::Min takes a list.*write np::minimum\(x, 0\)
}

void sum_as_a_reduction(Floats x) {
  x = op::Sum(x);  // error: static assertion failed: op::Sum takes a list.*write np::sum\(x, axis\)
}

void mean_as_a_reduction(Floats x) {
  x = op::Mean(x, {0, 1});  // error: static assertion failed: op::Mean takes a list.*write np::mean\(x, axis\)
}

void condition_that_is_not_bool(Floats x) {
  If(x, [&] { return x; }, [&] { return x; });  // error: const clew::Tensor<bool>&
}

void branches_of_different_types(Floats x, Ints y) {
  If(true, [&] { return x; }, [&] { return y; });  // error: the branches of an If must return the same type
}

void state_that_changes_type(Ints x) {
  Loop(3, true, x, [](Ints y) { return y * 0.5; });  // error: must return state of the type that the loop started with
}

void host_data_in_state(std::pair<Floats, int> state) {
  Loop(3, true, state, [](std::pair<Floats, int> s) { return s; });  // error: loop state may hold only tensors
}

void host_data_as_an_input(Floats x) {
  trace([](Floats y, int) { return y; }, x, 3);  // error: a model's inputs are tensors
}

void compiled_call_of_another_type(const Compiled<Floats(Floats)>& function, Ints x) {
  function(x);  // error: no known conversion for argument 1 from .*Tensor<long int>
}

void quant_int_too_wide() {
  static_cast<void>(Tensor<quant::Int<33>>());  // error: a quant int has 1 to 32 bits
}

void quant_array_past_its_word() {
  static_cast<void>(Tensor<quant::BitArray<quant::Int<7>, 5, uint32_t>>());  // error: more bits than their word
}
