#include "commands.h"
#include "formats/onnx.h"
#include "formats/source/project.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "staging.h"
#include "types/fail.h"

namespace clew::cli {

void lift(const LiftArguments& arguments) {
  ir::Model model = formats::read_model(arguments.model);
  passes::inline_functions(model);
  passes::remove_dead_code(model);
  const Staging staging(arguments.out);
  formats::write_project(model, arguments.name.empty() ? arguments.model.stem().string() : arguments.name,
                         staging.path());
  // Lifted source is there to be edited, and any project has a main.cpp and a CMakeLists.txt.
  for (const auto& file : std::filesystem::directory_iterator(staging.path())) {
    const auto target = arguments.out / file.path().filename();
    if (!arguments.force && std::filesystem::exists(target))
      fail("{} exists; give --force to replace it", target.string());
  }
  staging.commit();
}

}  // namespace clew::cli
