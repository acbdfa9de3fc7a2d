#include "clew/value.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/tracer.h"
#include "types/lattice.h"

namespace clew {

using frontend::fail_at;

namespace {

bool is_live(const frontend::Symbol& symbol) {
  const frontend::Tracer* tracer = frontend::current_tracer();
  return tracer && symbol.scope && tracer->is_open(*symbol.scope);
}

}  // namespace

// Out of line, so that users' files compile quickly.
Value::Value(const Value& other) = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

Value::Value(Value value, Type expected, Location where) : Value(std::move(value)) {
  if (!has_value() || (datum_.is_tensor() && datum_.array().dtype() == expected.dtype())) return;
  if (!agree_but_for_shapes(type(), expected)) {
    fail_at(where, "expected {}, but the value is {}", expected.str(), type().str());
  }
}

bool Value::is_traced() const {
  if (frontend::is_quantized(*this)) return std::ranges::any_of(symbol_->parts, &Value::is_traced);
  return !datum_ && symbol_ && !symbol_->deferred;
}

Type Value::type() const {
  if (is_traced() || frontend::is_quantized(*this)) return symbol_->type;
  return has_value() ? datum().type() : Type();
}

std::string_view Value::name() const { return symbol_ ? std::string_view(symbol_->name) : std::string_view(); }

void Value::set_name(std::string name) {
  if (!has_value()) return;
  frontend::Symbol symbol = symbol_ ? *symbol_ : frontend::Symbol();
  if (is_live(symbol) && symbol.value->producer) symbol.value->name = name;
  symbol.name = std::move(name);
  symbol_ = std::make_shared<const frontend::Symbol>(std::move(symbol));
}

const Datum& Value::resolve(Location where) const {
  if (!symbol_) fail_at(where, "a tensor is used before it has a value");
  if (symbol_->deferred) return symbol_->deferred();
  if (!is_live(*symbol_)) frontend::fail_out_of_scope(*symbol_, where);
  fail_at(where,
          "a traced value ({}) has no data yet, so the host cannot read it: return it from the traced function, or, if "
          "it depends on no input, compute it inside eagerly(...)",
          symbol_->type.str());
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  if (!value.has_value()) return out << "(no value)";
  if (value.is_traced()) return out << "(traced " << value.type() << ')';
  return frontend::is_quantized(value) ? frontend::print_quantized(out, value) : out << value.datum();
}

const Value& Values::operator[](size_t position) const {
  if (position >= size()) fail("there is no value {} among {}", position, size());
  return values_[position];
}

const Value& Values::operator[](std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) fail("there is no value named '{}'; the names are: {}", name, fmt::join(names_, ", "));
  return (*this)[static_cast<size_t>(found - names_.begin())];
}

const Value& Values::only() const {
  if (size() != 1) fail("there are {} values, not one: pick one with [], or take all with as<>()", size());
  return values_.front();
}

}  // namespace clew
