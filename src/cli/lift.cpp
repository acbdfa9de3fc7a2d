#include "commands.h"
#include "formats/files.h"
#include "formats/onnx.h"
#include "formats/source/project.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "print.h"
#include "types/fail.h"

namespace clew::cli {

void lift(const LiftArguments& arguments) {
  ir::Model model = formats::read_model(arguments.model);
  passes::inline_functions(model);
  passes::remove_dead_code(model);
  formats::FileBatch files(arguments.out);
  formats::write_project(model, arguments.name.empty() ? arguments.model.stem().string() : arguments.name,
                         arguments.out);
  // Lifted source is there to be edited, and any project has a main.cpp and a CMakeLists.txt.
  for (const auto& target : files.paths()) {
    if (!arguments.force && std::filesystem::exists(target))
      fail("{} exists; give --force to replace it", target.string());
  }
  files.commit();
  for (const auto& path : files.paths()) print_line("{}", path.string());
}

}  // namespace clew::cli
