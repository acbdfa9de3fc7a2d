#include "formats/svg.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "formats/files.h"
#include "os/unnamed_files.h"
#include "types/fail.h"

namespace clew::formats {

std::string render_svg(std::string_view dot_text) {
  const os::Descriptor graph = os::memory_file(dot_text), picture = os::memory_file();
  std::string program = std::filesystem::exists(CLEW_DOT) ? CLEW_DOT : "dot";
  std::string format = "-Tsvg", target = "-o" + picture.path(), source = graph.path();

  const std::array<char*, 5> arguments{program.data(), format.data(), target.data(), source.data()};
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ)) {
    fail("cannot run Graphviz's dot, which draws graphs: {}", std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail("Graphviz's dot could not lay the graph out");
  return std::string(formats::read_file(picture.path()).bytes);
}

}  // namespace clew::formats
