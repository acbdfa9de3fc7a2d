#include "frontend/quant/carrier.h"

#include <algorithm>

#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "quant/layout.h"
#include "types/lattice.h"

namespace clew::frontend {
namespace {

Type element_of(const Value& value) { return is_quantized(value) ? value.type().element() : Type(); }

/// Slices may cut across words, so they are taken and stacked with a word for each element.
std::vector<Type> spread_all(std::vector<Value>& values, Location where) {
  std::vector<Type> elements;
  for (Value& value : values) {
    if (elements.emplace_back(element_of(value))) value = spread(value, where);
  }
  return elements;
}

void gather_all(std::span<Value> values, const std::vector<Type>& elements, Location where) {
  for (size_t i = 0; i < std::min(values.size(), elements.size()); ++i) {
    if (elements[i]) values[i] = gather(elements[i], values[i], where);
  }
}

void restore_all(std::span<Value> words, const std::vector<Value>& models) {
  for (size_t i = 0; i < models.size(); ++i) {
    if (is_quantized(models[i])) words[i] = like(models[i], words[i]);
  }
}

}  // namespace

Carrier::Carrier(const char* op, std::vector<Value> state, const std::vector<Value>& scanned, Location where)
    : op_(op), where_(where), state_(std::move(state)), words_(state_), scanned_(scanned) {
  has_quantized_inputs_ = std::ranges::any_of(state_, is_quantized) || std::ranges::any_of(scanned, is_quantized);
  scanned_elements_ = spread_all(scanned_, where);
  for (Value& value : words_) {
    if (is_quantized(value)) value = words_of(value, where);
  }
}

detail::Trip Carrier::enter(const detail::Body& body, const Value* inputs, size_t leading) const {
  if (!has_quantized_inputs_) return body(inputs);
  std::vector<Value> given(inputs, inputs + leading + state_.size() + scanned_.size());
  restore_all(std::span(given).subspan(leading), state_);
  gather_all(std::span(given).last(scanned_.size()), scanned_elements_, where_);
  return body(given.data());
}

detail::Body Carrier::around_trip(const detail::Body& body, size_t leading) {
  return [this, &body, leading](const Value* inputs) {
    detail::Trip trip = enter(body, inputs, leading);
    for (size_t i = 0; i < trip.state.size(); ++i) {
      Value& next = trip.state[i];
      if (i < state_.size() && element_of(state_[i]) != element_of(next)) {
        fail_at(where_, "{}: value {} of the state starts as {}, but the body returns {}", op_, i,
                state_[i].type().str(), next.type().str());
      }
      if (!is_quantized(next)) continue;
      const std::string what = fmt::format("{}: packed state and what the body returns for it", op_);
      next = i < state_.size() ? words_as_long_as(next, state_[i], what, where_) : words_of(next, where_);
    }
    slice_elements_ = spread_all(trip.slices, where_);
    return trip;
  };
}

std::vector<Value> Carrier::after_trips(std::vector<Value> results) const {
  restore_all(results, state_);
  gather_all(std::span(results).subspan(state_.size()), slice_elements_, where_);
  return results;
}

detail::Body Carrier::around_branch(const detail::Body& body) {
  return [this, &body](const Value* inputs) {
    detail::Trip trip = enter(body, inputs, 0);
    const bool is_first = !std::exchange(has_results_, true);
    const size_t count = trip.state.size();
    result_types_.resize(count);
    for (size_t i = 0; i < count; ++i) {
      const Value result = trip.state[i];
      const Type type = is_quantized(result) ? result.type() : Type(), other = is_first ? type : result_types_[i];
      if (other.element() != type.element() || quant::shares_words(other) != quant::shares_words(type)) {
        fail_at(where_, "{}: the branches must return the same types, but one gives {} and the other {}", op_,
                other ? other.str() : "a plain tensor", result.type().str());
      }
      if (!type) continue;
      result_types_[i] = either(other, type);
      trip.state[i] = words_of(result, where_);
      if (quant::shares_words(type)) trip.state.push_back(last_size_of(result, where_));
    }
    return trip;
  };
}

std::vector<Value> Carrier::after_branches(std::vector<Value> results) const {
  size_t next = result_types_.size();
  for (size_t i = 0; i < result_types_.size(); ++i) {
    const Type type = result_types_[i];
    if (!type) continue;
    Value size = quant::shares_words(type) ? results[next++] : Value();
    if (size.has_value() && !quant::has_companion(type)) size = integer(type.dims().back().size);
    results[i] = from_parts(type.element(), results[i], size);
  }
  results.resize(result_types_.size());
  return results;
}

}  // namespace clew::frontend
