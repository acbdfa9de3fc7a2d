// Quantized tensors as users write them: expressions, records, control flow, models and files.
#include <random>
#include <sstream>

#include "exactly.h"

namespace clew::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Tenths = Tensor<quant::Fixed<10, quant::scale(0.1)>>;
using Quarters = Tensor<quant::Fixed<6, 8.0>>;
using Small = Tensor<quant::Int<5>>;
using Cells = Tensor<quant::Bit>;

struct Body {
  quant::UInt<3> kind;
  quant::Shared<quant::Float<5, 10>> x, y;
};
using Bodies = Tensor<quant::BitStruct<Body>>;

TEST(QuantTensor, HasTheSameTypesInCppAsAtRunTime) {
  EXPECT_EQ((quant::type_of<quant::Fixed<10, 2.0>>()), Type::quant_fixed(10, true, 1.0 / 256));
  EXPECT_EQ((quant::type_of<quant::UFixed<10, 2.0, double>>()),
            Type::quant_fixed(10, false, 1.0 / 512, DType::float64));
  EXPECT_EQ((quant::type_of<quant::UFloat<5, 2>>()), Type::quant_float(5, 2, false));
  EXPECT_EQ((quant::type_of<quant::BitArray<quant::UInt<3, uint8_t>, 5>>().str()), "qarray(16,quint(3,uint8),5)");
  EXPECT_EQ(Bodies::static_type().str(), "bits(32){kind:quint(3),x:qfloat(5,10)@1,y:qfloat(5,10)@1}[*]");
}

TEST(QuantTensor, PacksRowsIntoWordsOfTheirOwn) {
  const Tenths x = {{0.1, 0.2, 0.3, -0.1}, {0.4, 0, 0, 0.5}};
  EXPECT_THAT(x.words().to_vector(), ElementsAre(1 | 2 << 10 | 3 << 20, 0x3ff, 4, 5));
  EXPECT_EQ(x.type().str(), "qfixed(10,0.1)[2,4]");
  EXPECT_EQ(x.bytes(), 16);
  EXPECT_EQ(x.dim(1).item(), 4);
  EXPECT_EQ(Cells::zeros({64, 33}).bytes(), 64 * 8);
  EXPECT_THAT(Tenths::from_words({0xffffffff, 0xffffffff}, 4).words().to_vector(), ElementsAre(0x3fffffff, 0x3ff));
  EXPECT_THAT(Tenths::from_words({1, 2}).shape(), ElementsAre(6));
}

template <class Q, class... Others>
constexpr bool promotes_as_its_compute_type =
    ((detail::common_dtype<Tensor<Q>, Others> == detail::common_dtype<Tensor<typename Q::Compute>, Others> &&
      detail::common_dtype<Others, Tensor<Q>> == detail::common_dtype<Others, Tensor<typename Q::Compute>>) &&
     ...);

template <class... Q>
constexpr bool all_promote =
    (promotes_as_its_compute_type<Q, bool, int, double, Bools, Tensor<int8_t>, Tensor<uint8_t>, Tensor<int16_t>,
                                  Tensor<uint16_t>, Tensor<int32_t>, Tensor<uint32_t>, Ints, Tensor<uint64_t>,
                                  Tensor<float16>, Tensor<bfloat16>, Floats, Tensor<double>, Small, Cells, Tenths> &&
     ...);
static_assert(
    all_promote<quant::Int<5>, quant::Int<5, int8_t>, quant::Int<9, int64_t>, quant::UInt<4>, quant::UInt<9, uint16_t>,
                quant::Fixed<8, 1.0>, quant::UFixed<8, 1.0, double>, quant::Float<5, 4>, quant::UFloat<5, 4>>);

TEST(QuantTensor, ReadsAsItsComputeTypeInExpressions) {
  const auto compute = [](const Quarters& a, const Small& b, const Floats& c) {
    Quarters sum = a * 2 + b;
    sum += 0.3;
    return std::tuple(sum, Floats(where(a < b, -a, c)), op::Add(c, a), b + b, op::Sqrt<float>(a[-1]));
  };
  const auto [sum, chosen, added, doubled, root] =
      exactly(compute, Quarters{0.3, -1, 4}, Small{1, -2, 15}, Floats{5, 6, 7});
  EXPECT_THAT(sum.to_vector(), ElementsAre(1.75, -3.75, 7.75));
  EXPECT_THAT(chosen.to_vector(), ElementsAre(-0.25, 6, -4));
  EXPECT_THAT(added.to_vector(), ElementsAre(5.25, 5, 11));
  EXPECT_THAT(doubled.to_vector(), ElementsAre(2, -4, 30));
  EXPECT_EQ(root.item(), 2);
}

TEST(QuantTensor, ReadsAndWritesMembers) {
  const Bodies bodies = Bodies::pack({{1, 7}, {0.5, -3}, 2});
  const auto turn = [](const Bodies& b) {
    const auto [kind, x, y] = b.unpack();
    return b.with({{&Body::x, y}, {&Body::y, -x}}).with(&Body::kind, kind + 1);
  };
  std::ostringstream text;
  text << exactly(turn, bodies);
  EXPECT_EQ(text.str(), "{kind: [2, 0], x: [2, 2], y: [-0.5, 3]}");
  EXPECT_EQ(bodies[1][&Body::x].item(), -3);

  using Arrays = Tensor<quant::BitArray<quant::Int<7>, 4>>;
  const auto copy_first = [](const Arrays& a) { return a.with_element(3, a.element(0)); };
  EXPECT_THAT(exactly(copy_first, Arrays::pack({{-5, 1, 2, 3}})).unpack().to_vector(), ElementsAre(-5, 1, 2, -5));
}

TEST(QuantTensor, GoesThroughControlFlowAndFunctions) {
  const Small x = {{1, 2, 3, 4, 5, 6, 7}, {0, 0, 0, 0, 0, 0, -1}};
  const auto count = [](const Small& start) { return For(3, start, [](const Small& s) -> Small { return s + 1; }); };
  EXPECT_THAT(exactly(count, x)[1].to_vector(), ElementsAre(3, 3, 3, 3, 3, 3, 2));

  const auto branch = [](const Small& s, const Bools& all) {
    return If(all, [&] { return s[0]; }, [&] { return s[{0, slice(5)}]; });
  };
  EXPECT_EQ(exactly(branch, x, Bools(true)).size(), 7);
  EXPECT_THAT(exactly(branch, x, Bools(false)).to_vector(), ElementsAre(6, 7));

  const auto running_sums = [](const Small& s) {
    const auto add = [](const Small& sum, const Small& item) { return ScanReturn{Small(sum + item), sum}; };
    return Scan(Small(0), s[0], add).outputs;
  };
  EXPECT_THAT(exactly(running_sums, x).to_vector(), ElementsAre(0, 1, 3, 6, 10, 15, -11));

  const auto negate = function("Negate", [](const Small& s) -> Small { return -s; });
  EXPECT_EQ(exactly([&](const Small& s) { return negate(negate(s)); }, x).to_vector(), x.to_vector());
  EXPECT_EQ(execute(count, x).to_vector(), count(x).to_vector());
}

TEST(QuantTensor, KeepsItsTypeInAFile) {
  const Quarters weights = named("weights", Quarters{1, 2, 3, 4, 5, 6});
  const auto scale = [&](const Tenths& x, const Bodies& b) { return std::tuple(Tenths(x * 2), b[&Body::x] * weights); };
  Model model = saved_and_loaded(trace(scale, Input<Tenths::Element>{"x", {2, "n"}}, Input<Bodies::Element>{"b", {6}}));
  EXPECT_EQ(model.metadata().at("clew.quant.version"), "1");
  EXPECT_EQ(model.metadata().at("clew.quant.input.x"), "qfixed(10,0.1)[2,n]");
  EXPECT_THAT(model.text(), HasSubstr("x.last_size"));
  EXPECT_EQ(model.weight("weights").type().str(), "uint32[2]");
  model.rename("x", "y");
  ASSERT_EQ(model.inputs().size(), 2);
  EXPECT_EQ(model.inputs()[0].type.str(), "qfixed(10,0.1)[2,n]");
  EXPECT_EQ(model.outputs()[0].type.element(), Tenths::static_type().element());

  const auto typed = model.as<std::tuple<Tenths, Floats>(Tenths, Bodies)>();
  const Bodies bodies = Bodies::pack({0, Floats::full({6}, 2), 0});
  const auto nested = [&](const Tenths& x) { return typed(x, bodies); };
  for (const auto& [doubled, scaled] : {compile(typed)({{0.5}, {-1}}, bodies), execute(nested, Tenths{{0.5}, {-1}})}) {
    EXPECT_THAT(doubled.to_vector(), ElementsAre(1, -2));
    EXPECT_THAT(scaled.to_vector(), ElementsAre(2, 4, 6, 8, 10, 12));
  }
  EXPECT_ERROR(model(Small{{1}, {2}}, bodies), "input 'y' is qfixed(10,0.1)[2,n], but was given qint(5)[2,1]");
  EXPECT_ERROR(Model(model).set_metadata("clew.quant.version", "2").inputs(), "are of version 2, and Clew reads 1");
  EXPECT_ERROR(Model(model).set_metadata("clew.quant.input.b", "qint(5)[6]").inputs(),
               "the metadata of the input 'b' is wrong: qint(5)[6] is not stored as uint32[6]");
}

TEST(QuantTensor, PortsSurviveEdits) {
  const auto both = [](const Tenths& x) {
    return std::tuple(named("doubled", Tenths(x * 2)), named("words", x.words()));
  };
  const Model model = trace(both, Input<Tenths::Element>{"x", {2, "n"}});
  const Tenths x = {{0.5, 1, 2, 3}, {-1, 0, 0, 0}};
  const auto doubles = [&](const Model& edited) {
    return Tenths(saved_and_loaded(edited)(x)[0]).to_vector() == std::vector<float>{1, 2, 4, 6, -2, 0, 0, 0};
  };
  for (const Model& pinned : {Model(model).pin("n", 4), Model(model).pin_input("x", {2, 4})}) {
    EXPECT_EQ(pinned.inputs()[0].type.str(), "qfixed(10,0.1)[2,4]");
    EXPECT_TRUE(doubles(pinned));
    EXPECT_ERROR(Model(pinned).pin_input("x", {2, 5}), "is qfixed(10,0.1)[2,4], so it cannot become");
  }
  EXPECT_TRUE(doubles(model.cut({}, {"doubled"})));
  EXPECT_TRUE(doubles(model.cut({"x"}, {"doubled"})));
  EXPECT_EQ(model.cut({}, {"words"})(x)[0].type().str(), "uint32[2,2]");
  EXPECT_THAT(Model(model).rename("x", "y").text(), HasSubstr("y.last_size"));
}

TEST(QuantTensor, StaysPackedAsAWeight) {
  const Bodies weights = named("weights", Bodies::pack({0, {1, 2, 3}, 4}));
  const auto scale = [&](const Floats& x) { return x * weights[&Body::x] + weights[&Body::y]; };
  EXPECT_EQ(words_in(saved_and_loaded(trace(scale, Floats{1, 2, 3})).weight("weights")), words_in(weights));
}

TEST(QuantTensor, FusesItsCodecsIntoOneKernel) {
  const auto move = [](const Bodies& b) { return b.with({{&Body::x, b[&Body::x] + b[&Body::y]}, {&Body::kind, 1}}); };
  const auto blend = [](const Tenths& a, const Tenths& b) -> Tenths { return a * 0.5 + b; };
  const Tenths tenths = Tenths::zeros({1000});
  for (const Model& model : {Model(trace(move, Bodies::zeros({1000}))), Model(trace(blend, tenths, tenths))}) {
    const std::string plan = compile(model).explain();
    EXPECT_THAT(plan, HasSubstr("lanes"));
    EXPECT_EQ(plan.find("loops ["), plan.rfind("loops [")) << plan;
  }
}

TEST(QuantTensor, NamesMistakes) {
  const Small x = {1, 2, 3};
  const auto shorten = [](const Small& s) { return For(1, s, [](const Small& t) { return t[slice(1)]; }); };
  EXPECT_ERROR(shorten(x), "must have the same last size, but are qint(5)[3] and qint(5)[2]");
  const auto symbolic = trace(shorten, Input<quant::Int<5>>{"x", {"n"}});
  EXPECT_ERROR(compile(symbolic)(x), "the last size must be 3, but is 2");
  EXPECT_ERROR(compile(symbolic, {.backend = Backend::ort})(x), "indices element out of data bounds");
  EXPECT_ERROR(trace([](const Small& s) { return s; }, x)(Small{1, 2}), "is qint(5)[3], but was given qint(5)[2]");
  EXPECT_ERROR(Tenths(Value(x)), "expected qfixed(10,0.1)[*], but the value is qint(5)[3]");
  EXPECT_ERROR(QuantTensor(Floats{1}), "expected a quantized tensor, but the value is float[1]");
  EXPECT_ERROR(x.datum(), "a quantized tensor (qint(5)[3]) cannot stand here: use its words() or unpack()");
  EXPECT_ERROR(Small::from_words({1, 2}, 3), "qint(5)[3] takes the words uint32[1], not uint32[2]");
  EXPECT_ERROR(QuantTensor::pack(DType::float32, {Floats{1}}), "float is not a quantized type");
  EXPECT_ERROR(QuantTensor::pack(Bodies::static_type().element(), {x}), "is packed from 3 tensors, but 1 were given");
  EXPECT_ERROR(Bodies::zeros({1}).member("z"), "has no member 'z'");
  EXPECT_ERROR(Bodies::zeros({1}).with({{&Body::x, 1}, {&Body::x, 2}}), "member 1 is written twice");
  EXPECT_ERROR(Bodies::pack({{1, 2}, {1, 2, 3}, 0}), "the shapes do not broadcast");
  EXPECT_ERROR((Tensor<quant::BitArray<quant::Bit, 4>>::pack({1, 0})), "is packed from a last axis of 4");
  EXPECT_ERROR((Cells{1, 0} & Cells{1}), "must have the same last size, but are quint(1)[2] and quint(1)[1]");
  EXPECT_ERROR(shifted(x, 1, 1), "qint(5)[3] has no axis 1");
}

Tensor<uint32_t> random_below(uint32_t end, const Shape& shape, std::mt19937& generator) {
  auto values = Tensor<uint32_t>::zeros(shape);
  for (uint32_t& value : values.mutable_values()) value = generator() % end;
  return values;
}

TEST(QuantBits, CountsAndComparesAsIntegersDo) {
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  const Tensor<uint32_t> cells = random_below(2, {6, 3, 45}, generator);
  const auto compare = [](const Cells& bits) {
    quant::Count count = bits[0] + (bits[1] ^ ~bits[2]);
    count += (bits[3] | bits[4]) + bits[5] + (bits[0] & bits[5]);
    return std::tuple(count.unpack(), std::vector{count == 0, count != 3, count < 2, count <= 4, count > 2, count >= 5,
                                                  count > -1, count == 9});
  };
  const auto [sum, answers] = exactly(compare, Cells(cells));
  const Tensor<uint32_t> n =
      cells[0] + (cells[1] ^ cells[2] ^ 1) + (cells[3] | cells[4]) + cells[5] + (cells[0] & cells[5]);
  EXPECT_EQ(sum.to_vector(), n.to_vector());
  const std::vector expected{n == 0, n != 3, n < 2, n <= 4, n > 2, n >= 5, n >= 0, n == 9};
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(words_in(answers[i]), words_in(Cells(op::Cast<uint32_t>(expected[i])))) << "comparison " << i;
  }
}

template <class Q>
void expect_shifts(int64_t columns) {
  std::mt19937 generator(2);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  const Tensor<uint32_t> values = random_below(1U << Q::encoding.bits, {3, columns}, generator);
  const std::vector<std::pair<int, int>> moves{{0, 1}, {0, -2}, {1, 1}, {-1, -1}, {1, 32}, {1, -37}, {1, 500}};
  const auto move = [&](const Tensor<Q>& x) {
    std::vector<Tensor<Q>> results;
    results.reserve(moves.size());
    for (const auto& [axis, by] : moves) results.push_back(shifted(x, axis, by));
    return results;
  };
  const std::vector<Tensor<Q>> results = exactly(move, Tensor<Q>(values));
  for (size_t k = 0; k < moves.size(); ++k) {
    const auto [axis, by] = moves[k];
    auto expected = Tensor<uint32_t>::zeros({3, columns});
    for (int64_t at = 0; at < expected.size(); ++at) {
      const int64_t i = at / columns - (axis == 0 ? by : 0), j = at % columns - (axis == 0 ? 0 : by);
      if (i >= 0 && i < 3 && j >= 0 && j < columns) expected.mutable_values()[at] = values.at({i, j});
    }
    EXPECT_EQ(words_in(results[k]), words_in(Tensor<Q>(expected))) << "axis " << axis << ", by " << by;
    EXPECT_EQ(shifted(values, axis, by).to_vector(), expected.to_vector());
  }
}

TEST(QuantBits, ShiftsWholeWords) {
  expect_shifts<quant::Bit>(70);
  expect_shifts<quant::Bit>(0);
  expect_shifts<quant::UInt<5>>(41);
}

}  // namespace
}  // namespace clew::test
