// A plug-in that uses Clew. The standard library's types cross from its host, through it, into Clew and back.
#include "plugin.h"

#include <clew/clew.h>
using namespace clew;

void use_clew(const std::string& name, const std::function<float()>& number, std::ostream& out) {
  const Tensor<float> x = {0, 1};
  const auto model = trace([&](Tensor<float> y) { return op::Sin(y * 0) + y * number(); }, x);
  const auto native = compile(model);
  out << native(x) << ' ' << native.fallback_nodes() << ' ' << compile(model, {.backend = Backend::ort})(x) << ' '
      << op::Cast<float>(op::Cast<bfloat16>(Tensor<double>{1.001, 3})) << ' ';
  load(name);
}

extern "C" [[gnu::visibility("default")]] double tangent(double x) { return op::Tan(Tensor<double>{x}).values()[0]; }
