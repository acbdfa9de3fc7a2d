#include "svg.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "formats/files.h"
#include "staging.h"
#include "types/fail.h"

namespace clew::cli {

std::string render_svg(std::string_view dot_text) {
  const Staging scratch(std::filesystem::temp_directory_path());
  std::string source = scratch.path() / "graph", program = std::filesystem::exists(CLEW_DOT) ? CLEW_DOT : "dot";
  std::string format = "-Tsvg", beside_source = "-O";
  formats::write_file(source, dot_text);

  const std::array<char*, 5> arguments{program.data(), format.data(), beside_source.data(), source.data()};
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ)) {
    fail("cannot run Graphviz's dot, which --svg needs: {}", std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail("Graphviz's dot could not lay the graph out");
  return std::string(formats::read_file(source + ".svg").bytes);
}

}  // namespace clew::cli
