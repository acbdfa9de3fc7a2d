#include "frontend/ways.h"

#include <cmath>

#include "formats/onnx.h"
#include "ir/verifier.h"
#include "ir/walk.h"
#include "types/lattice.h"

namespace clew::test {
namespace {

bool is_near(const Array& actual, const Array& expected) {
  if (actual == expected) return true;
  if (actual.type() != expected.type() || !is_real(actual.dtype())) return false;
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double got = actual.real_at(i), wanted = expected.real_at(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    if (!(std::abs(got - wanted) <= 1e-6 + 1e-5 * std::abs(wanted))) return false;
  }
  return true;
}

bool is_near(const Datum& actual, const Datum& expected) {
  if (actual.is_tensor() && expected.is_tensor()) return is_near(actual.array(), expected.array());
  return without_shapes(actual.type()) == without_shapes(expected.type()) &&
         std::ranges::equal(actual.items(), expected.items(),
                            [](const Datum& a, const Datum& b) { return is_near(a, b); });
}

std::vector<Value> with_open_sizes(const std::vector<Value>& arguments) {
  std::vector<Value> inputs;
  for (const Value& argument : arguments) {
    const std::vector<Dim> dims(argument.type().dims().size());
    inputs.push_back(
        detail::placeholder("", without_shapes(argument.type()), argument.type().has_rank() ? &dims : nullptr));
  }
  return inputs;
}

}  // namespace

void expect_values(const std::vector<Value>& actual, const std::vector<Value>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_TRUE(is_near(actual[i].datum(), expected[i].datum()))
        << "value " << i << " is " << actual[i].type() << ' ' << actual[i] << "\nexpected " << expected[i].type() << ' '
        << expected[i];
  }
}

Model saved_and_loaded(const Model& model, const SaveOptions& options) {
  ir::verify(model.ir());
  const Folder folder;
  model.save(folder / "model.onnx", options);
  formats::check_model_file(folder / "model.onnx");
  return load(folder / "model.onnx");
}

int count_nodes(const Model& model, std::string_view op) {
  int count = 0;
  for (const ir::Graph* graph : ir::roots(model.ir())) {
    ir::for_each_node(*graph, [&](const ir::Node& node) { count += node.op == op ? 1 : 0; });
  }
  return count;
}

void expect_every_way(const Untyped& function, const std::vector<Value>& arguments,
                      const std::vector<Value>& expected) {
  const Model from_file = saved_and_loaded(trace(function, with_open_sizes(arguments)));
  for (const Backend backend : {Backend::native, Backend::ort}) {
    const UseBackend chosen(backend);
    const auto check = [&](const char* way, const std::vector<Value>& actual) {
      SCOPED_TRACE(std::string(way) + (backend == Backend::ort ? " on ORT" : " natively"));
      expect_values(actual, expected);
    };
    check("eagerly", function(arguments));
    check("executed", execute(function, arguments));
    check("from a file", from_file.call(arguments).as<std::vector<Value>>());
  }
}

}  // namespace clew::test
