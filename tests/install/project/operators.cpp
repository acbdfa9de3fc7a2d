#include <clew/clew.h>

#include "own.h"
using namespace clew;

int main() {
  trace([](Tensor<float> y) { return own::Blend(y, -y).blended; }, Input<float>{"y", {2}}).save("blend.onnx");
}
