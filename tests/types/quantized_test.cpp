// The quantized kinds of the type factory. This file needs only src/types, so it also builds with ThreadSanitizer.
#include <barrier>
#include <cmath>
#include <thread>

#include "clew/quant/encoding.h"
#include "support/errors.h"

namespace clew::test {
namespace {

TEST(QuantizedType, PrintsAndParses) {
  const Type half = Type::quant_float(5, 11), tenths = Type::quant_fixed(9, false, 0.1, DType::float64);
  const std::pair<Type, const char*> cases[] = {
      {Type::quant_int(5), "qint(5)"},
      {Type::quant_int(5, false, DType::uint8), "quint(5,uint8)"},
      {Type::quant_fixed(10, true, 1.0 / 3), "qfixed(10,0.3333333333333333)"},
      {tenths, "qufixed(9,0.1,double)"},
      {Type::quant_float(8, 23, false), "qufloat(8,23)"},
      {Type::bit_struct(64, {{"x", half, 7}, {"a b", tenths}, {"y", half, 7}}),
       "bits(64){x:qfloat(5,11)@1,\"a b\":qufixed(9,0.1,double),y:qfloat(5,11)@1}"},
      {Type::quant_array(32, half, 2), "qarray(32,qfloat(5,11),2)"},
      {Type::bit_pointer(half), "bitptr(qfloat(5,11))"},
      {Type::tensor(half, {"n", 3}), "qfloat(5,11)[n,3]"},
  };
  for (const auto& [type, text] : cases) {
    EXPECT_EQ(type.str(), text);
    EXPECT_EQ(Type::parse(text), type);
  }
  EXPECT_EQ(cases[5].first.encoding().bits, 5 + 11 + 9 + 11);
  EXPECT_EQ(Type::quant_int(5), Type::quant_int(5, true, DType::int32));
  EXPECT_NE(Type::quant_fixed(8, true, 0.1), Type::quant_fixed(8, true, std::nextafter(0.1, 1)));
}

TEST(QuantizedType, RefusesWhatIsImpossible) {
  const std::pair<const char*, const char*> cases[] = {
      {"qint(0)", "a quant int has 1 to 32 bits"},
      {"quint(33)", "a quant int has 1 to 32 bits"},
      {"qint(9,int8)", "no wider than its compute type"},
      {"qint(4,float)", "computes in an integer of 8 bits or more"},
      {"qfixed(33,1)", "a quant fixed has 1 to 32 bits"},
      {"qfixed(8,0)", "a scale is positive"},
      {"qfixed(8,nan)", "a scale is positive"},
      {"qfixed(8,1e-50)", "within its compute type's range"},
      {"qfixed(8,1,float16)", "computes in float or double"},
      {"qfloat(1,4)", "2 to 8 exponent bits"},
      {"qufloat(5,24)", "1 to 23 fraction bits, or 24 with a sign"},
      {"bits(24){a:qint(3)}", "a word has 8, 16, 32 or 64 bits"},
      {"bits(8){}", "a bit struct has 1 to 64 members"},
      {"bits(8){a:qint(5),b:qint(4)}", "the members have more bits than their word"},
      {"bits(32){a:float}", "a bit struct takes a quant int, fixed or float, not float"},
      {"bits(8){a:qint(1),a:qint(1)}", "two members named 'a'"},
      {"bits(32){a:qint(4)@1,b:qint(4)@1}", "only floats can share an exponent"},
      {"bits(32){a:qfloat(5,4)@1,b:qfloat(5,4)@2}", "it takes two floats to share an exponent"},
      {"bits(32){a:qfloat(5,4)@1,b:qfloat(6,4)@1}", "agree on its width"},
      {"bits(32){a:qfloat(5,1)@1,b:qfloat(5,4)@1}", "needs a digit besides its sign"},
      {"struct{a:qfloat(5,4)@1}", "'a' can share an exponent only in a bit struct"},
      {"qarray(32,qint(7),5)", "the members have more bits than their word"},
      {"qarray(32,qint(7),0)", "a quant array has 1 to 64 elements"},
      {"qarray(32,qarray(8,qint(1),8),2)", "a quant array takes a quant int, fixed or float"},
      {"bitptr(int8)", "a bit pointer takes a quant int, fixed or float, not int8"},
      {"qfixed(8)", "expected ','"},
      {"qfloat(5,x)", "expected a number of bits"},
  };
  for (const auto& mistake : cases) EXPECT_ERROR(Type::parse(mistake.first), mistake.second);
}

TEST(QuantizedType, IsOnePointerFromEveryThread) {
  constexpr int threads = 8;
  std::vector<std::vector<Type>> made(threads);
  std::barrier start(threads);
  const auto make = [&](std::vector<Type>& types) {
    start.arrive_and_wait();
    for (int i = 0; i < 200; ++i) {
      const Type fixed = Type::quant_fixed(1 + i % 16, i % 2 == 0, 1.0 + i),
                 real = Type::quant_float(2 + i % 7, 2 + i % 11);
      const Type word =
          Type::bit_struct(64, {{"a", fixed}, {"b", real, 1}, {"c", real, 1}, {"d", Type::quant_int(1 + i % 8)}});
      const Type record =
          Type::structure({{"array", Type::quant_array(64, fixed, 4)}, {"at", Type::bit_pointer(real)}});
      types.push_back(Type::parse(Type::map(DType::int64, Type::sequence(Type::tensor(word, {i, "n"}))).str()));
      types.push_back(Type::optional(Type::pointer(record)));
    }
  };
  {
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (std::vector<Type>& types : made) workers.emplace_back(make, std::ref(types));
  }
  for (const std::vector<Type>& types : made) EXPECT_EQ(types, made[0]);
}

}  // namespace
}  // namespace clew::test
