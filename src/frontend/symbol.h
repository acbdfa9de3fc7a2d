// What a Value holds besides plain data.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "clew/value.h"
#include "ir/graph.h"

namespace clew::frontend {

/// A graph that is, or once was, being recorded. Values keep it alive, so that a stale one is told from a live one.
struct Scope {
  /// The outermost scope of the same trace; null for that scope itself.
  std::shared_ptr<const Scope> root;
  size_t depth = 0;
  /// For messages, such as "the body of the Loop at main.cpp:12".
  std::string description;
};

struct Symbol {
  std::string name;
  /// Set unless the value is concrete and plain.
  Type type;

  /// Of a traced value. `value` dangles once the trace has ended.
  std::shared_ptr<const Scope> scope;
  ir::Value* value = nullptr;

  /// Of an `Input`, which has neither a scope nor data.
  Array default_value;

  /// Of an optional output of an eager call: computes it, the first time that it is read.
  std::function<const Datum&()> deferred;

  /// Of a quantized tensor, concrete or not: its words, then its last size if elements share a word.
  std::vector<Value> parts;
};

struct Access {
  static Datum& datum(Value& value) { return value.datum_; }
  static const Datum& datum(const Value& value) { return value.datum_; }
  static const Symbol* symbol(const Value& value) { return value.symbol_.get(); }
  static void set(Value& value, Datum datum) {
    value.datum_ = std::move(datum);
    value.symbol_.reset();
  }
  static Value make(Symbol symbol) {
    Value value;
    value.symbol_ = std::make_shared<const Symbol>(std::move(symbol));
    return value;
  }
};

/// Says why a traced value cannot be used here, and what to write instead.
[[noreturn]] void fail_out_of_scope(const Symbol& symbol, Location where);

}  // namespace clew::frontend
