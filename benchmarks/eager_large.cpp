// Eager operators on large tensors, each beside a prepared ONNX Runtime session of that one node.
// Usage: eager_large [THREADS [NAME]]
#include <clew/clew.h>
#include <fmt/format.h>

#include <random>

#include "timing.h"

namespace {

using namespace clew;
using Floats = Tensor<float>;
using Longs = Tensor<int64_t>;

template <class T>
Tensor<T> draw(std::initializer_list<int64_t> shape, double low, double high) {
  static std::minstd_rand generator(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::uniform_real_distribution<double> uniform(low, high);
  auto tensor = Tensor<T>::zeros(shape);
  for (T& value : tensor.mutable_values()) value = static_cast<T>(uniform(generator));
  return tensor;
}

Floats reals(std::initializer_list<int64_t> shape) { return draw<float>(shape, -1, 1); }

class Comparison {
 public:
  Comparison(int threads, std::string only) : threads_(threads), only_(std::move(only)) {}

  template <class Operator, class... Operands>
  void operator()(std::string_view name, const Operator& apply, const Operands&... operands) const {
    if (!name.starts_with(only_)) return;
    const auto peer = compile(trace(apply, operands...), {.backend = Backend::ort, .threads = threads_});
    report(name, [&] { apply(operands...); }, [&] { peer(operands...); });
  }

 private:
  void report(std::string_view name, const std::function<void()>& eager, const std::function<void()>& peer) const {
    const UseBackend native({.threads = threads_, .fallback = false});
    const auto repeated = [](const std::function<void()>& call) -> cli::Rival {
      call();
      return [&call](int64_t calls) {
        while (calls-- > 0) call();
      };
    };
    const auto times = cli::race(std::array{repeated(eager), repeated(peer)}, cli::Seconds(0.3));
    fmt::println("{:<28}{:>9.0f} µs, ORT {:>7.0f} µs{:>7.2f}×", name, times[0].count() * 1e6, times[1].count() * 1e6,
                 times[1] / times[0]);
  }

  int threads_;
  std::string only_;
};

void compare_arithmetic(const Comparison& compare) {
  const Floats x = reals({1000, 1100}), y = reals({1000, 1100}), row = reals({1100});
  compare("Add", [](const Floats& a, const Floats& b) { return a + b; }, x, y);
  compare("Add, a row", [](const Floats& a, const Floats& b) { return a + b; }, x, row);
  compare("Exp", [](const Floats& a) { return op::Exp(a); }, x);
  compare("Tanh", [](const Floats& a) { return op::Tanh(a); }, x);
  compare("Gelu", [](const Floats& a) { return op::Gelu(a); }, x);
  compare(
      "Where", [](const Tensor<bool>& c, const Floats& a, const Floats& b) { return op::Where(c, a, b); }, x > 0, x, y);
  compare("ReduceSum, all", [](const Floats& a) { return op::ReduceSum(a); }, x);
  compare("ReduceSum, rows", [](const Floats& a) { return op::ReduceSum(a, {1}); }, x);
  compare("ReduceMax, columns", [](const Floats& a) { return op::ReduceMax(a, {0}); }, x);
  compare("ArgMax", [](const Floats& a) { return op::ArgMax(a, {.axis = 1}); }, x);
  compare("CumSum, rows", [](const Floats& a) { return op::CumSum(a, Longs(1)); }, x);
  compare("CumSum, columns", [](const Floats& a) { return op::CumSum(a, Longs(0)); }, x);
  compare("Softmax", [](const Floats& a) { return op::Softmax(a); }, x);
  compare(
      "LayerNormalization", [](const Floats& a, const Floats& s) { return op::LayerNormalization(a, s, s).Y; }, x, row);
  compare("DynamicQuantizeLinear", [](const Floats& a) { return op::DynamicQuantizeLinear(a).y; }, x);
}

void compare_moves(const Comparison& compare) {
  const Floats x = reals({1000, 1100}), image = reals({1, 48, 120, 136});
  const Longs rows = draw<int64_t>({700}, 0, 1000);
  compare("Transpose", [](const Floats& a) { return op::Transpose(a); }, x);
  compare("Transpose, channels", [](const Floats& a) { return op::Transpose(a, {.perm = {0, 2, 3, 1}}); }, image);
  compare("Reshape", [](const Floats& a) { return op::Reshape(a, {50, -1}); }, x);
  compare("Concat", [](const Floats& a) { return op::Concat({a, a}, {.axis = 1}); }, x);
  compare("Slice", [](const Floats& a) { return op::Slice(a, {10, 20}, {900, 1000}); }, x);
  compare("Pad", [](const Floats& a) { return op::Pad(a, {0, 0, 2, 2, 0, 0, 2, 2}); }, image);
  compare("Gather", [](const Floats& a, const Longs& i) { return op::Gather(a, i); }, x, rows);
  compare(
      "ScatterND", [](const Floats& a, const Longs& i, const Floats& u) { return op::ScatterND(a, i, u); }, x,
      op::Unsqueeze(rows, {1}), reals({700, 1100}));
  compare("TopK, 10", [](const Floats& a) { return op::TopK(a, {10}).Values; }, x);
  compare("TopK, all", [](const Floats& a) { return op::TopK(a, {1100}).Values; }, x);
  compare("NonZero", [](const Tensor<bool>& a) { return op::NonZero(a); }, x > 0);
  compare(
      "Resize", [](const Floats& a) { return op::Resize(a, none, Floats{1, 1, 2, 2}, none, {.mode = "linear"}); },
      image);
}

void compare_products(const Comparison& compare) {
  const Floats image = reals({1, 48, 60, 68});
  const auto product = [](const Floats& a, const Floats& b) { return op::MatMul(a, b); };
  compare("MatMul", product, reals({400, 700}), reals({700, 600}));
  compare("MatMul, a row", product, reals({1, 1500}), reals({1500, 1400}));
  compare("MatMul, batches", product, reals({24, 100, 64}), reals({24, 64, 100}));
  compare(
      "Gemm, transposed", [](const Floats& a, const Floats& b) { return op::Gemm(a, b, none, {.transB = 1}); },
      reals({400, 700}), reals({600, 700}));
  compare(
      "MatMulInteger", [](const Tensor<uint8_t>& a, const Tensor<int8_t>& b) { return op::MatMulInteger(a, b); },
      draw<uint8_t>({400, 704}, 0, 255), draw<int8_t>({704, 600}, -64, 64));
  compare(
      "Conv", [](const Floats& a, const Floats& w) { return op::Conv(a, w, none, {.pads = {1, 1, 1, 1}}); }, image,
      reals({64, 48, 3, 3}));
  compare(
      "Conv, pointwise", [](const Floats& a, const Floats& w) { return op::Conv(a, w); }, image, reals({96, 48, 1, 1}));
  compare(
      "Conv, depthwise", [](const Floats& a, const Floats& w) { return op::Conv(a, w, none, {.group = 48}); }, image,
      reals({48, 1, 3, 3}));
  compare(
      "ConvTranspose",
      [](const Floats& a, const Floats& w) { return op::ConvTranspose(a, w, none, {.strides = {2, 2}}); }, image,
      reals({48, 32, 4, 4}));
  compare(
      "MaxPool", [](const Floats& a) { return op::MaxPool(a, {.kernel_shape = {2, 2}, .strides = {2, 2}}).Y; }, image);
  compare("AveragePool", [](const Floats& a) { return op::AveragePool(a, {.kernel_shape = {3, 3}}); }, image);
}

}  // namespace

int main(int argc, char** argv) {
  const Comparison compare(argc > 1 ? std::stoi(argv[1]) : 1, argc > 2 ? argv[2] : "");
  compare_arithmetic(compare);
  compare_moves(compare);
  compare_products(compare);
}
