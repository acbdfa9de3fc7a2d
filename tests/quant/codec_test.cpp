// The bits that each type stores and the values that it reads back: known vectors, and random types.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "exactly.h"
#include "reference.h"

namespace clew::test {
namespace {

using Kind = Type::Kind;
using ::testing::ElementsAre;
using ::testing::NanSensitiveDoubleEq;
using ::testing::Pointwise;

/// One value for each number of a word.
using Row = std::vector<double>;

Value tensor_of(Type number, const Shape& shape, const std::vector<double>& values) {
  return Value(Array::from_reals(number.encoding().compute, shape, values));
}

/// What `QuantTensor::pack` takes to make a tensor of this shape from a row for each element.
std::vector<Value> columns_of(Type type, Shape shape, const std::vector<Row>& rows) {
  const std::vector<Type::Member> members = numbers_of(type);
  const bool is_array = type.kind() == Kind::quant_array;
  if (is_array) shape.push_back(std::ssize(members));
  std::vector<std::vector<double>> columns(is_array ? 1 : members.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) columns[is_array ? 0 : i].push_back(row[i]);
  }
  std::vector<Value> tensors;
  tensors.reserve(columns.size());
  for (const auto& column : columns) tensors.push_back(tensor_of(members[tensors.size()].type, shape, column));
  return tensors;
}

/// The packed tensor, then each of its numbers read back.
Untyped round_trip(Type type) {
  return [type](const std::vector<Value>& columns) {
    const QuantTensor packed = QuantTensor::pack(type, columns);
    std::vector<Value> results{packed};
    if (type.kind() != Kind::bit_struct) results.push_back(packed.unpack());
    for (const Type::Member& member : type.members()) results.push_back(packed.member(member.name));
    return results;
  };
}

void expect_round_trip(Type type, const Shape& shape, const std::vector<Row>& stored,
                       const std::vector<uint64_t>& words, const std::vector<Row>& loaded, bool is_symbolic) {
  const std::vector<Value> results = run_exactly(round_trip(type), columns_of(type, shape, stored), is_symbolic);
  EXPECT_EQ(words_in(results[0]), words);
  EXPECT_EQ(QuantTensor(results[0]).shape(), shape);
  const std::vector<Value> expected = columns_of(type, shape, loaded);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(results[i + 1].type(), expected[i].type());
    EXPECT_THAT(reals_in(results[i + 1]), Pointwise(NanSensitiveDoubleEq(), reals_in(expected[i]))) << "member " << i;
  }
}

struct Vector {
  const char* type;
  Row stored;
  uint64_t word;
  Row loaded = stored;
};

// The words of values in range are those that Taichi's source (commit ba0e81dc) gives.
TEST(QuantCodec, GivesTheKnownVectors) {
  const char* unsigned_pair = "bits(32){a:qufloat(5,10)@1,b:qufloat(5,14)@1}";
  const char* mixed_pair = "bits(32){a:qufloat(5,10)@1,b:qfloat(5,14)@1}";
  const std::vector<Vector> vectors = {
      {"qint(5)", {17}, 0x11, {-15}},
      {"bits(32){a:qint(13),b:quint(14),c:qint(5)}", {4095, 16383, -8}, 0xc7ffefff},
      {"bits(8){a:qint(3),b:quint(3),c:qint(2)}", {3, 7, -2}, 0xbb},
      {"qarray(32,qint(7),4)", {0, -1, -2, -3}, 0xfbfbf80},
      {"qarray(32,qfixed(8,0.015625),4)", {0, 0.5, 1, 1.5}, 0x60402000},
      {"qfixed(32,9.313225746154785e-10)", {0.64}, 0x28f5c280, {0.639999986}},
      {"qfixed(15,0.1)", {0.7}, 0x7, {0.699999988}},
      {"qufixed(19,0.1)", {123.4}, 0x4d2, {123.400002}},
      {"qfixed(16,3.662109375e-05)", {1}, 0x6aab, {1.00001228}},
      {"qfixed(8,1)", {-2.5}, 0xfd, {-3}},
      {"qfixed(8,0.015625)", {2}, 0x7f, {1.984375}},
      {"qfloat(5,2)", {1.5}, 0x2f},
      {"qfloat(5,2)", {1.75}, 0x10, {2}},
      {"qufloat(5,2)", {1.625}, 0x6f, {1.75}},
      {"qfloat(6,13)", {-9}, 0x48022},
      {"qfloat(6,13)", {0.01}, 0x11ed8, {0.0100002289}},
      {"qfloat(6,13)", {-1e-10}, 0, {0}},
      {"qfloat(8,23)", {3.14159274}, 0x2487ee80, {3.14159298}},
      {"qfloat(5,11)", {65536}, 0x1f},
      {"qfloat(5,11)", {262144}, 0x7fff, {131008}},
      {unsigned_pair, {3.2, 0.25}, 0x2006670, {3.19921875, 0.25}},
      {unsigned_pair, {1000, 1e-6}, 0x7d18, {1000, 0}},
      {unsigned_pair, {1.9999, 0}, 0x7fef, {1.99804688, 0}},
      {mixed_pair, {37, -123}, 0x1f602515},
      {mixed_pair, {1000, -1e-6}, 0x7d18, {1000, 0}},
      {"bits(32){a:qfloat(6,8)@1,b:qfloat(6,8)@1,c:qfloat(6,8)@1}", {1, -0.5, 0.1}, 0x1a8101f, {1, -0.5, 0.09375}},
  };
  for (const Vector& vector : vectors) {
    SCOPED_TRACE(fmt::format("{} of {}", vector.type, vector.stored[0]));
    const Type type = Type::parse(vector.type);
    expect_round_trip(type, {1}, {vector.stored}, {vector.word}, {vector.loaded}, false);
  }
}

TEST(QuantCodec, PassesInfinityAndNaNUnderASharedExponentOfEightBits) {
  const Type type = Type::parse("bits(16){a:qfloat(8,4)@1,b:qfloat(8,4)@1}");
  expect_round_trip(type, {3}, {{-HUGE_VAL, 3e38}, {1, NAN}, {HUGE_VAL, NAN}}, {0x0cff, 0x60ff, 0x64ff},
                    {{-HUGE_VAL, 0}, {0, NAN}, {HUGE_VAL, NAN}}, false);
}

TEST(QuantCodec, DoesNotFuseTheProductOfAFixedStoreWithItsRounding) {
  // Here x * r rounds up to the float just below a half, whose sum with a half rounds to 1. Fused, it stays below.
  int telling = 0;
  for (int i = 3; i < 200 && telling < 2; ++i) {
    const auto r = static_cast<float>(i);
    const float x = std::nextafter(0.5F, 0.0F) / r;
    const Type type = Type::quant_fixed(20, true, 1.0 / i);
    const uint64_t word = reference_store(type, {x});
    if (word == static_cast<uint64_t>(std::fma(x, r, 0.5F))) continue;
    ++telling;
    expect_round_trip(type, {1}, {{x}}, {word}, {reference_load(type, word)}, false);
  }
  EXPECT_EQ(telling, 2);
}

class Random {
 public:
  explicit Random(int seed) : generator_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(generator_() % (high - low + 1)); }
  bool coin() { return between(0, 1) == 0; }
  double unit() { return static_cast<double>(generator_()) * 0x1p-32; }

  Type number(int most_bits) {
    const int bits = between(0, 5) == 0 ? most_bits : between(1, most_bits), kind = between(0, bits < 3 ? 1 : 2);
    const bool is_signed = coin();
    if (kind == 0) return Type::quant_int(bits, is_signed, integer_type(coin() ? 64 : bits <= 8 ? 8 : 32, is_signed));
    if (kind == 1) {
      const double scale = std::ldexp(coin() ? 1 : 1 + unit(), between(-20, 4));
      return Type::quant_fixed(bits, is_signed, scale, between(0, 2) == 0 ? DType::float64 : DType::float32);
    }
    const int exponent = between(2, std::min(8, bits - 1));
    return Type::quant_float(exponent, std::min(bits - exponent, is_signed ? 24 : 23), is_signed);
  }

  Type bit_struct() {
    const int word = 8 << between(0, 3), exponent = between(2, word == 8 ? 4 : 8), sharers = word < 32 ? 2 : 3;
    std::vector<Type::Member> members;
    int left = word;
    if (between(0, 3) > 0) {
      left -= exponent;
      for (int i = 0, most = left / sharers; i < sharers; ++i) {
        members.push_back({"", Type::quant_float(exponent, between(2, most), coin()), 1});
        left -= members.back().type.encoding().bits - exponent;
      }
    }
    while (left > 0 && members.size() < 4) {
      const Type type = number(std::min(left, 32));
      members.insert(members.begin() + between(0, static_cast<int>(members.size())), {"", type});
      left -= type.encoding().bits;
    }
    for (size_t i = 0; i < members.size(); ++i) members[i].name = fmt::format("m{}", i);
    return Type::bit_struct(word, members);
  }

  Type array() {
    const int word = 8 << between(0, 3);
    const Type element = number(std::min(word / 2, 20));
    return Type::quant_array(word, element, word / element.encoding().bits - between(0, 1));
  }

  /// Mostly within the range, with ties, both ends and what is not a number.
  double value(const Type::Member& member) {
    const Type::Encoding& type = member.type.encoding();
    if (type.kind == Kind::quant_int) {
      return std::floor(
          std::ldexp(unit() - (type.is_signed ? 0.5 : 0), std::min(type.bits + 1, bits_of(type.compute))));
    }
    const bool has_own_test = member.exponent_group != 0 && type.exponent_bits == 8;
    const std::array special{0.0, -0.0, 1e-42, 3.4e38, -3.4e38, HUGE_VAL, -HUGE_VAL, double{NAN}};
    if (between(0, 7) == 0) return static_cast<float>(special[between(0, has_own_test ? 4 : 7)]);
    const double sign = between(0, type.is_signed ? 1 : 7) == 0 ? -1 : 1;
    const auto with_ties = [&](double x) { return coin() ? std::floor(x) + 0.5 : x; };
    if (type.kind == Kind::quant_fixed) {
      const double x = sign * with_ties(std::ldexp(unit(), between(0, type.bits + 1))) * type.scale;
      return type.compute == DType::float32 ? static_cast<float>(x) : x;
    }
    const int reach = std::min((1 << (type.exponent_bits - 1)) + 1, 126), m = type.mantissa_bits();
    const int exponent = coin() ? between(-1, 1) : between(-reach, reach);
    return static_cast<float>(sign * std::ldexp(with_ties(std::ldexp(1 + unit(), m)), exponent - m));
  }

  std::vector<Row> rows(Type type, int64_t count) {
    std::vector<Row> result(count);
    for (Row& row : result) {
      for (const Type::Member& member : numbers_of(type)) row.push_back(value(member));
    }
    return result;
  }

 private:
  std::mt19937 generator_;
};

/// For a number that has its own exponent or scale, and a value that its range holds.
void expect_within_half_a_step(const Type::Member& member, double stored, double loaded) {
  const Type::Encoding& type = member.type.encoding();
  const double size = std::abs(stored);
  if (type.kind == Kind::quant_int || member.exponent_group != 0 || (stored < 0 && !type.is_signed)) return;
  if (type.kind == Kind::quant_fixed) {
    if (!(size < (std::ldexp(1.0, type.bits - (type.is_signed ? 1 : 0)) - 1) * type.scale)) return;
    // The compute type rounds the scale, its inverse, two products and a sum.
    EXPECT_NEAR(loaded, stored,
                type.scale / 2 + 5 * (size + type.scale) * (type.compute == DType::float32 ? 0x1p-24 : 0x1p-53));
  } else if (const int bias = (1 << (type.exponent_bits - 1)) - 1;
             size >= std::ldexp(1.0, 1 - bias) && size <= std::ldexp(1.0, bias)) {
    EXPECT_NEAR(loaded, stored, std::ldexp(0.5, std::ilogb(stored) - type.mantissa_bits()));
  }
}

/// `CLEW_QUANT_SEEDS` asks for a longer search.
int seeds(int usual) {
  const char* given = std::getenv("CLEW_QUANT_SEEDS");
  return given ? std::stoi(given) : usual;
}

TEST(QuantCodec, FollowsTheRulesForRandomTypes) {
  const std::vector<Shape> shapes{{67}, {3, 33}, {128}, {2, 1, 45}, {}};
  for (int seed = 0; seed < seeds(40) && !HasFailure(); ++seed) {
    Random random(seed);
    const Type type = seed % 5 < 3 ? random.number(32) : seed % 5 == 3 ? random.bit_struct() : random.array();
    const Shape& shape = shapes[random.between(0, 4)];
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, type.str()));
    EXPECT_EQ(Type::parse(type.str()), type);

    const std::vector<Row> stored = random.rows(type, Tensor<bool>::zeros(shape).size());
    const std::vector<Type::Member> members = numbers_of(type);
    std::vector<uint64_t> words;
    std::vector<Row> loaded;
    for (size_t i = 0; i < stored.size(); ++i) {
      const uint64_t bits = reference_store(type, stored[i]);
      const int64_t place = (shape.empty() ? 0 : i % shape.back()) % type.encoding().per_word();
      if (place == 0) words.push_back(0);
      words.back() |= bits << place * type.encoding().bits;
      loaded.push_back(reference_load(type, bits));
      for (size_t j = 0; j < members.size(); ++j) expect_within_half_a_step(members[j], stored[i][j], loaded[i][j]);
    }
    expect_round_trip(type, shape, stored, words, loaded, random.coin());
  }
}

TEST(QuantCodec, TakesEmptyTensors) {
  for (const char* type : {"qfixed(10,0.5)", "bits(8){a:qint(3),b:qfloat(2,3)}", "qarray(64,qint(7),9)"}) {
    for (const Shape& shape : {Shape{0}, Shape{2, 0}, Shape{0, 5}}) {
      for (const bool is_symbolic : {false, true}) expect_round_trip(Type::parse(type), shape, {}, {}, {}, is_symbolic);
    }
  }
}

TEST(QuantCodec, WritesMembersWithoutTouchingTheirNeighbours) {
  for (int seed = 0; seed < seeds(10) && !HasFailure(); ++seed) {
    Random random(1000 + seed);
    const Type type = seed % 3 == 2 ? random.array() : random.bit_struct();
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, type.str()));
    const std::vector<Type::Member> members = numbers_of(type);
    const int64_t count = 37;
    const QuantTensor before = QuantTensor::pack(type, columns_of(type, {count}, random.rows(type, count)));
    const size_t target = random.between(0, static_cast<int>(members.size()) - 1);
    std::vector<double> update(count);
    for (double& value : update) value = random.value(members[target]);

    const auto write = [&](const std::vector<Value>& given) {
      return std::vector<Value>{QuantTensor(given[0]).with_members({{target, given[1]}})};
    };
    const Value after =
        run_exactly(write, {before, tensor_of(members[target].type, {count}, update)}, random.coin())[0];
    const std::vector<uint64_t> old_words = words_in(before), new_words = words_in(after);
    for (int64_t i = 0; i < count; ++i) {
      const Row old = reference_load(type, old_words[i]);
      Row changed = old;
      changed[target] = update[i];
      Row expected = reference_load(type, reference_store(type, changed));
      // Only those who share the target's exponent are rounded again.
      for (size_t j = 0; j < members.size(); ++j) {
        if (j != target && (members[j].exponent_group == 0 || members[target].exponent_group == 0))
          expected[j] = old[j];
      }
      EXPECT_THAT(reference_load(type, new_words[i]), Pointwise(NanSensitiveDoubleEq(), expected));
    }
  }
}

TEST(QuantCodec, WritesElementsWithoutRoundingTheOthersAgain) {
  // A float cannot hold these, so loading and storing would change them.
  using Wide = Tensor<quant::Fixed<32, 2.0>>;
  const Wide wide = Wide::from_words({0x12345677, 0x7654321f, 0xfedcba99});
  EXPECT_THAT(words_in(exactly([](const Wide& x) { return x.with(1, 1.0); }, wide)),
              ElementsAre(0x12345677, 0x40000000, 0xfedcba99));
  using Narrow = Tensor<quant::Int<5>>;
  const auto write = [](const Narrow& x) { return x.with(slice(5, 7), -1); };
  EXPECT_THAT(exactly(write, Narrow{1, 2, 3, 4, 5, 6, 7, 8}).to_vector(), ElementsAre(1, 2, 3, 4, 5, -1, -1, 8));
}

}  // namespace
}  // namespace clew::test
