// A static object that is older than all of LLVM's and ONNX's lazy ones loads and compiles a model as it is destroyed.
#include <clew/clew.h>

#include <iostream>
using namespace clew;

void compile_and_run(const std::string& op) {
  const Model model =
      Model::parse(R"(<ir_version: 10, opset_import: ["": 21]> g (float[2] x) => (float[2] y) { y = )" + op + "(x) }");
  std::cout << compile(model)(Tensor<float>{-1, 2})[0] << '\n';
}

const struct LastWords {
  ~LastWords() { compile_and_run("Neg"); }
} last_words;

int main(int argc, char** argv) {
  if (argc > 1) compile_and_run(argv[1]);
}
