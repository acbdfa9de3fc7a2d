#include "clew/quant/value.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "clew/quant/types.h"
#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "quant/layout.h"

namespace clew {
namespace {

using frontend::call_quant;
using frontend::fail_at;
using frontend::integer;
using frontend::Shorthand;
using Kind = Type::Kind;

/// Lends `AnyTensor`'s answers about shapes to words of any width.
struct Words : AnyTensor {
  Words(const Value& quantized, Location where) { static_cast<Value&>(*this) = frontend::words_of(quantized, where); }
};

const Type::Encoding& encoding_of(const Type& element, Location where) {
  return frontend::located(where, [&]() -> const Type::Encoding& { return element.encoding(); });
}

Value decode(Type type, size_t field, const Value& words, Location where) {
  return call_quant("Decode", {words}, {{"type", type}, {"field", static_cast<int64_t>(field)}}, where);
}

void check_position(Type type, size_t position, Location where) {
  if (std::cmp_greater_equal(position, type.encoding().count))
    fail_at(where, "{} has no member {}", type.str(), position);
}

Value encode(Type type, const std::vector<QuantTensor::Write>& writes, const Value& old, Location where) {
  const std::vector<quant::Field> fields = quant::fields_of(type);
  std::vector<Value> inputs;
  std::vector<int64_t> positions;
  for (const auto& [position, value] : writes) {
    if (!value.has_value()) fail_at(where, "a tensor is packed before it has a value");
    if (std::ranges::count(positions, position) != 0) fail_at(where, "member {} is written twice", position);
    positions.push_back(static_cast<int64_t>(position));
    inputs.push_back(Shorthand{where}.cast(value, fields[position].number.compute));
  }
  if (old.has_value()) inputs.push_back(old);
  return call_quant("Encode", inputs, {{"type", type}, {"fields", positions}}, where);
}

/// One word for each row of `count` numbers.
Value pack_arrays(Type type, const Value& values, Location where) {
  const Type::Encoding& array = type.encoding();
  const Type given = values.type();
  if (given.has_rank() &&
      (given.dims().empty() || (given.dims().back().is_fixed() && given.dims().back().size != array.count))) {
    fail_at(where, "{} is packed from a last axis of {}, but the tensor is {}", type.str(), array.count, given.str());
  }
  const Shorthand op{where};
  Value fields = encode(type.element(), {{0, values}}, {}, where);
  if (given.dims().empty() || !given.dims().back().is_fixed()) {
    fields = call_quant("Expect", {fields, op("Gather", {op("Shape", {fields}), integer(-1)}), integer(array.count)},
                        {}, where);
  }
  const std::vector<Attribute> widths{{"bits", int64_t{type.element().encoding().bits}},
                                      {"word_bits", int64_t{array.word_bits}}};
  return op("Squeeze", {call_quant("Pack", {fields}, widths, where), frontend::integers({-1})});
}

}  // namespace

Type quant::detail::number_type(const Encoding& number) {
  if (number.kind == Kind::quant_int) return Type::quant_int(number.bits, number.is_signed, number.compute);
  if (number.kind == Kind::quant_fixed)
    return Type::quant_fixed(number.bits, number.is_signed, number.scale, number.compute);
  return Type::quant_float(number.exponent_bits, number.bits - number.exponent_bits, number.is_signed);
}

QuantTensor::QuantTensor(Value value, Location where) : Value(std::move(value)) {
  if (has_value() && !quant::is_quantized_tensor(type())) {
    fail_at(where, "expected a quantized tensor, but the value is {}", type().str());
  }
}

QuantTensor QuantTensor::pack(Type element, const std::vector<Value>& values, Location where) {
  const Type::Encoding& encoding = encoding_of(element, where);
  const size_t wanted = encoding.kind == Kind::bit_struct ? element.members().size() : 1;
  if (values.size() != wanted) {
    fail_at(where, "{} is packed from {} tensors, but {} were given", element.str(), wanted, values.size());
  }
  if (encoding.kind == Kind::quant_array) return frontend::from_parts(element, pack_arrays(element, values[0], where));
  std::vector<Write> writes;
  writes.reserve(wanted);
  for (const Value& value : values) writes.push_back({writes.size(), value});
  return frontend::gather(element, encode(element, writes, {}, where), where);
}

QuantTensor QuantTensor::zeros(Type element, const Shape& shape, Location where) {
  encoding_of(element, where);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) fail_at(where, "a size cannot be negative");
  const Type type = quant::words_of(Type::tensor(element, {shape.begin(), shape.end()}));
  Shape sizes(shape.size());
  std::ranges::transform(type.dims(), sizes.begin(), &Dim::size);
  Array words = Array::allocate(type.dtype(), sizes);
  std::fill_n(static_cast<uint8_t*>(words.mutable_data()), words.bytes(), 0);
  return frontend::from_parts(element, Value(std::move(words)), integer(shape.empty() ? 1 : shape.back()));
}

QuantTensor QuantTensor::from_words(Type element, const Value& words, const Tensor<int64_t>& last_size,
                                    Location where) {
  const int64_t per_word = encoding_of(element, where).per_word();
  const Type given = words.type();
  if (!given.is_tensor() || given.dtype() != quant::word_of(element)) {
    fail_at(where, "the words of {} are {}, not {}", element.str(), name_of(quant::word_of(element)), given.str());
  }
  Tensor<int64_t> size = last_size;
  const Dim row = given.dims().empty() ? Dim() : given.dims().back();
  if (!quant::shares_words(quant::with_element(given, element))) {
    size = {};
  } else if (!size.has_value()) {
    size = row.is_fixed() ? row.size * per_word : Tensor<uint32_t>(words).dim(-1, where) * per_word;
  } else if (size.rank(where) != 0 || (!size.is_traced() && size.item() < 0)) {
    fail_at(where, "a last size is one integer that is not negative");
  }
  QuantTensor tensor = frontend::from_parts(element, words, size);
  if (!frontend::may_be_equal(quant::words_of(tensor.type()), given)) {
    fail_at(where, "{} takes the words {}, not {}", tensor.type().str(), quant::words_of(tensor.type()).str(),
            given.str());
  }
  return frontend::like(tensor, frontend::without_spare_bits(words, tensor, where));
}

Value QuantTensor::words(Location where) const { return frontend::words_of(*this, where); }

Value QuantTensor::unpack(Location where) const {
  const Value fields = frontend::spread(*this, where);
  const Type element = type().element();
  if (element.kind() == Kind::bit_struct) fail_at(where, "{} is read a member at a time", element.str());
  if (element.kind() != Kind::quant_array) return decode(element, 0, fields, where);
  const Value rows = Shorthand{where}("Unsqueeze", {fields, frontend::integers({-1})});
  const Value each = call_quant("Unpack", {rows, integer(element.encoding().count)},
                                {{"bits", int64_t{element.element().encoding().bits}}}, where);
  return decode(element.element(), 0, each, where);
}

Value QuantTensor::member(size_t position, Location where) const {
  const Value stored = words(where);
  check_position(type().element(), position, where);
  return decode(type().element(), position, stored, where);
}

Value QuantTensor::member(std::string_view name, Location where) const {
  const auto members = type().element().members();
  const auto found = std::ranges::find(members, name, &Type::Member::name);
  if (found == members.end()) fail_at(where, "{} has no member '{}'", type().element().str(), name);
  return member(static_cast<size_t>(found - members.begin()), where);
}

QuantTensor QuantTensor::with_members(const std::vector<Write>& writes, Location where) const {
  const Value old = words(where);
  const Type element = type().element();
  for (const Write& write : writes) check_position(element, write.position, where);
  return writes.empty() ? *this : frontend::from_parts(element, encode(element, writes, old, where));
}

size_t QuantTensor::rank(Location where) const { return Words(*this, where).rank(where); }

Shape QuantTensor::shape(Location where) const {
  Shape sizes(rank(where));
  std::ranges::transform(type().dims(), sizes.begin(), &Dim::size);
  if (std::ranges::count(sizes, -1) != 0) {
    fail_at(where, "the shape of {} is not fixed while tracing: use dim(axis), which gives a tensor", type().str());
  }
  return sizes;
}

int64_t QuantTensor::size(Location where) const {
  const Shape sizes = shape(where);
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Tensor<int64_t> QuantTensor::dim(int64_t axis, Location where) const {
  const bool is_last = axis == -1 || (axis >= 0 && std::cmp_equal(axis + 1, rank(where)));
  if (is_last && quant::shares_words(type())) return Tensor<int64_t>(frontend::last_size_of(*this, where));
  return Words(*this, where).dim(axis, where);
}

Value QuantTensor::pick(std::span<const Index> index) const {
  const Location where = index.empty() ? Location() : index[0].where;
  Value fields;
  detail::read_indexed(frontend::spread(*this, where), index, fields);
  return frontend::gather(type().element(), fields, where);
}

Value QuantTensor::replace(std::span<const Index> index, const QuantTensor& update) const {
  const Location where = index.empty() ? Location() : index[0].where;
  const Shorthand op{where};
  // ONNX Runtime selects among signed integers only.
  const DType word = quant::word_of(type().element()), wide = word == DType::uint64 ? DType::int64 : DType::int32;
  Value fields;
  detail::write_indexed(op.cast(frontend::spread(*this, where), wide), index,
                        op.cast(frontend::spread(update, where), wide), fields);
  return frontend::gather(type().element(), op.cast(fields, word), where);
}

}  // namespace clew
