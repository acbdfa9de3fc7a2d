// Scan and SequenceMap, run on the host or recorded.
#include <algorithm>
#include <numeric>

#include "clew/control.h"
#include "frontend/bodies.h"
#include "frontend/location.h"
#include "frontend/quant/carrier.h"
#include "frontend/shorthand.h"

namespace clew::detail {
namespace {

using frontend::concatenated;
using frontend::fail_at;
using frontend::Tracer;

int64_t entry(const std::vector<int64_t>& list, size_t i) { return list.empty() ? 0 : list[i]; }

void require_entries(const std::vector<int64_t>& axes, const std::vector<int64_t>& directions, size_t count,
                     const char* what, Location where) {
  for (const std::vector<int64_t>* list : {&axes, &directions}) {
    if (!list->empty() && list->size() != count) {
      fail_at(where, "Scan: there are {} scan {}, but an attribute lists {}", count, what, list->size());
    }
  }
}

/// The types of one trip's slices, and the number of trips, which is negative if it is not fixed.
std::pair<std::vector<Type>, int64_t> slice_types(const std::vector<Value>& inputs, const ScanAttributes& attributes,
                                                  Location where) {
  std::vector<Type> types = frontend::types_of(inputs);
  int64_t length = -1;
  for (size_t i = 0; i < types.size(); ++i) {
    if (!types[i].is_tensor()) fail_at(where, "Scan: input {} is not a tensor", i);
    if (!types[i].has_rank()) continue;
    std::vector<Dim> dims(types[i].dims().begin(), types[i].dims().end());
    const auto axis = dims.begin() + frontend::checked_axis(entry(attributes.scan_input_axes, i), types[i], where);
    if (length >= 0 && axis->is_fixed() && axis->size != length) {
      fail_at(where, "Scan: the inputs must have one length, but one has {} slices and another {}", length, axis->size);
    }
    length = std::max(length, axis->size);
    dims.erase(axis);
    types[i] = Type::tensor(types[i].element(), std::move(dims));
  }
  return {types, length};
}

void check_trip(const std::vector<Value>& state, const Trip& trip, const ScanAttributes& attributes, Location where) {
  if (trip.keep_going.has_value()) fail_at(where, "Scan: a body cannot stop early; use a Loop");
  frontend::require_same_state("Scan", state, trip.state, where);
  require_entries(attributes.scan_output_axes, attributes.scan_output_directions, trip.slices.size(), "outputs", where);
  for (size_t i = 0; i < state.size(); ++i) {
    const Type before = state[i].type(), after = trip.state[i].type();
    if (frontend::may_be_equal(before, after)) continue;
    fail_at(where, "Scan: the state must keep its shape, but {} becomes {}; a Loop's may change", before.str(),
            after.str());
  }
}

std::vector<Attribute> scan_attributes(const ScanAttributes& attributes, size_t inputs) {
  std::vector<Attribute> list{{"num_scan_inputs", static_cast<int64_t>(inputs)}};
  const auto add = [&](const char* name, const std::vector<int64_t>& entries) {
    if (!entries.empty()) list.push_back({name, entries});
  };
  add("scan_input_axes", attributes.scan_input_axes);
  add("scan_input_directions", attributes.scan_input_directions);
  add("scan_output_axes", attributes.scan_output_axes);
  add("scan_output_directions", attributes.scan_output_directions);
  return list;
}

Value with_first_axis_at(const Value& tensor, int64_t axis, Location where) {
  const Type type = tensor.type();
  std::vector<int64_t> order(type.dims().size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + 1, order.begin() + 1 + frontend::checked_axis(axis, type, where));
  return order[0] == 0 ? tensor : frontend::Shorthand{where}("Transpose", {tensor}, {{"perm", order}});
}

std::vector<Value> record_with_body(Tracer& tracer, const char* op, const std::vector<Value>& inputs,
                                    const std::vector<Type>& body_inputs, const Body& body,
                                    const frontend::Finish& finish, std::vector<Attribute> attributes, Location where) {
  std::vector<ir::Value*> used = tracer.use(inputs, where);
  std::vector<ir::Region> regions;
  const std::string description = fmt::format("the body of the {}", op);
  regions.push_back({"body", record_body(tracer, description.c_str(), body_inputs, body, finish, where)});
  const size_t outputs = regions[0].graph->outputs.size();
  return record_control(tracer, op, std::move(used), outputs, std::move(regions), std::move(attributes), where);
}

bool is_sequence(Type type) { return type.kind() == Type::Kind::sequence; }

std::vector<Value> scan_over_words(std::vector<Value> state, const std::vector<Value>& inputs, const Body& body,
                                   const ScanAttributes& attributes, Location where) {
  if (inputs.empty()) fail_at(where, "Scan: there must be at least one tensor to scan");
  require_entries(attributes.scan_input_axes, attributes.scan_input_directions, inputs.size(), "inputs", where);
  const auto [item_types, length] = slice_types(inputs, attributes, where);
  const std::vector<Type> body_inputs = concatenated(frontend::types_of(state), item_types);
  if (Tracer* tracer = frontend::current_tracer()) {
    const auto finish = [&](const std::vector<Value>&, const Trip& trip) {
      check_trip(state, trip, attributes, where);
      return concatenated(trip.state, trip.slices);
    };
    return record_with_body(*tracer, "Scan", concatenated(state, inputs), body_inputs, body, finish,
                            scan_attributes(attributes, inputs.size()), where);
  }

  for (const Value& input : inputs) input.datum(where);
  frontend::Slices slices("Scan", where);
  for (int64_t number = 0; number < length; ++number) {
    std::vector<Value> values = state;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t position = entry(attributes.scan_input_directions, i) == 0 ? number : length - 1 - number;
      values.push_back(frontend::Shorthand{where}("Gather", {inputs[i], frontend::integer(position)},
                                                  {{"axis", entry(attributes.scan_input_axes, i)}}));
    }
    Trip trip = body(values.data());
    check_trip(state, trip, attributes, where);
    state = std::move(trip.state);
    slices.add(trip.slices);
  }
  slices.settle(body_inputs, body);
  require_entries(attributes.scan_output_axes, attributes.scan_output_directions, slices.size(), "outputs", where);
  for (size_t i = 0; i < slices.size(); ++i) {
    const Value stacked = slices.stack(i, entry(attributes.scan_output_directions, i) != 0);
    state.push_back(with_first_axis_at(stacked, entry(attributes.scan_output_axes, i), where));
  }
  return state;
}

}  // namespace

std::vector<Value> run_scan(std::vector<Value> state, const std::vector<Value>& inputs, const Body& body,
                            const ScanAttributes& attributes, Location where) {
  frontend::Carrier carrier("Scan", std::move(state), inputs, where);
  return carrier.after_trips(
      scan_over_words(carrier.state(), carrier.scanned(), carrier.around_trip(body, 0), attributes, where));
}

std::vector<Value> run_sequence_map(const std::vector<Value>& inputs, const Body& body, Location where) {
  const std::vector<Type> types = frontend::types_of(inputs);
  std::vector<Type> item_types = types;
  for (Type& type : item_types) type = is_sequence(type) ? type.element() : type;
  if (Tracer* tracer = frontend::current_tracer()) {
    const auto finish = [](const std::vector<Value>&, Trip trip) { return std::move(trip.slices); };
    return record_with_body(*tracer, "SequenceMap", inputs, item_types, body, finish, {}, where);
  }

  const size_t length = inputs[0].datum(where).items().size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const size_t other = inputs[i].datum(where).items().size();
    if (is_sequence(types[i]) && other != length) {
      fail_at(where, "SequenceMap: the sequences must have one length, but one has {} items and another {}", length,
              other);
    }
  }
  frontend::Slices slices("SequenceMap", where);
  std::vector<Value> values = inputs;
  for (size_t number = 0; number < length; ++number) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_sequence(types[i])) values[i] = Value(inputs[i].datum().items()[number]);
    }
    slices.add(body(values.data()).slices);
  }
  slices.settle(item_types, body);
  std::vector<Value> results;
  results.reserve(slices.size());
  for (size_t i = 0; i < slices.size(); ++i) results.push_back(slices.sequence(i));
  return results;
}

}  // namespace clew::detail
