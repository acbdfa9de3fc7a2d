#include "clew/type.h"

#include <array>
#include <thread>

#include "support/errors.h"
#include "types/lattice.h"

namespace clew {
namespace {

TEST(Type, TextParsesBackToTheSamePointer) {
  for (const char* text : {"float", "?", "float[n,3,?]", "int64[]", "bool[*]", "seq(float[2])", "optional(seq(?))",
                           "map(string,double[])", "ptr(struct{a:int4,\"b c\":ptr(uint8)})", R"(float["2*n","\""])"}) {
    EXPECT_EQ(Type::parse(text).str(), text);
    EXPECT_EQ(Type::parse(text), Type::parse(text));
  }
  EXPECT_EQ(Type::parse("float[ n , 3 ]"), Type::tensor(DType::float32, {"n", 3}));
  EXPECT_NE(Type::parse("float[]"), Type::parse("float[*]"));
}

TEST(Type, ThreadsGetTheSameTypes) {
  std::array<std::vector<Type>, 4> made;
  {
    std::vector<std::jthread> threads;
    threads.reserve(made.size());
    for (auto& types : made) {
      threads.emplace_back([&types] {
        for (int i = 0; i < 500; ++i) types.push_back(Type::sequence(Type::tensor(DType::int8, {i, "raced"})));
      });
    }
  }
  for (const auto& types : made) EXPECT_EQ(types, made[0]);
}

TEST(Type, ImpossibleTypesAreErrors) {
  EXPECT_ERROR(Type::parse("flaot[2]"), "there is no type named 'flaot'");
  EXPECT_ERROR(Type::parse("float[2"), "expected ']' at column 8");
  EXPECT_ERROR(Type::parse("seq(float)[2]"), "elements must be primitives, structs or quantized types, not seq(float)");
  EXPECT_ERROR(Type::parse("map(float,float)"), "keys must be integers or strings, not float");
  EXPECT_ERROR(Type::parse("struct{a:bool,a:bool}"), "two members named 'a'");
  EXPECT_ERROR(integer_type(12), "no integer type of 12 bits");
  EXPECT_ERROR(real_type(8), "no IEEE real type of 8 bits");
  EXPECT_EQ(integer_type(4, false), DType::uint4);
}

TEST(Type, KnowledgeCombines) {
  const auto type = Type::parse;
  EXPECT_EQ(either(type("float[n,2,3]"), type("float[n,2,4]")), type("float[n,2,?]"));
  EXPECT_EQ(either(type("seq(float[2])"), type("seq(float[])")), type("seq(float[*])"));
  EXPECT_EQ(refined(type("float[?,2]"), type("float[n,?]")), type("float[n,2]"));
  EXPECT_EQ(refined(type("float[?,2]"), type("float[5,3]")), type("float[?,2]"));
  EXPECT_EQ(without_size_names(type("float[n,2]")), type("float[?,2]"));
}

TEST(Promotion, FollowsOneOrder) {
  using enum DType;
  const std::array order{boolean, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, float32, float64};
  for (size_t i = 0; i < order.size(); ++i) {
    for (size_t j = 0; j < order.size(); ++j) EXPECT_EQ(promoted(order[i], order[j]), order[std::max(i, j)]);
  }
  EXPECT_EQ(promoted(float16, bfloat16), float32);
  EXPECT_EQ(promoted(int64, bfloat16), bfloat16);
  EXPECT_EQ(promoted(string, int8), undefined);
}

}  // namespace
}  // namespace clew
