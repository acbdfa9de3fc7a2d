// The rules that the bodies of If, Loop, Scan and SequenceMap obey, whether they are run or recorded.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "clew/control.h"
#include "frontend/tracer.h"

namespace clew::frontend {

/// Throws if `value` is known not to be a tensor of one element. `what` is such as "the condition of an If".
void require_single(const Value& value, const char* what, Location where);

/// Throws unless a body returned as many values as it was given, of the same types but for their sizes.
void require_same_state(const char* op, std::span<const Value> before, std::span<const Value> after, Location where);

/// Records a body with inputs of the given types. `finish` checks its result and lists the graph's outputs.
using Finish = std::function<std::vector<Value>(const std::vector<Value>& inputs, detail::Trip trip)>;
std::unique_ptr<ir::Graph> record_body(Tracer& tracer, const char* description, std::span<const Type> inputs,
                                       const detail::Body& body, const Finish& finish, Location where);

/// Appends a node that has regions, and gives its outputs.
std::vector<Value> record_control(Tracer& tracer, const char* op, std::vector<ir::Value*> inputs, size_t outputs,
                                  std::vector<ir::Region> regions, std::vector<Attribute> attributes, Location where);

/// The slices that the trips of an eager loop give: a list for each scan output.
class Slices {
 public:
  Slices(const char* op, Location where) : op_(op), where_(where) {}

  void add(const std::vector<Value>& slices);
  /// If there was no trip, traces the body to learn how many outputs it has and of which types.
  void settle(std::span<const Type> inputs, const detail::Body& body);

  size_t size() const { return columns_.size(); }
  /// Along a new first axis.
  Value stack(size_t output, bool is_backward = false) const;
  Value sequence(size_t output) const;

 private:
  struct Column {
    Type type;
    std::vector<Datum> items;
  };
  const char* op_;
  Location where_;
  bool has_trip_ = false;
  std::vector<Column> columns_;
};

std::vector<Type> types_of(std::span<const Value> values);

template <class T>
std::vector<T> concatenated(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace clew::frontend
