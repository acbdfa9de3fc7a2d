#include "native/library/library.h"

#include <algorithm>

#include "native/codegen/linker.h"
#include "native/codegen/objects.h"
#include "native/codegen/runtime_object.h"
#include "native/codegen/tables.h"
#include "native/runtime/caller.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Names that start with two underscores are those of a compiler's own library, unless the linker defines them.
std::set<std::string> imports_of(std::span<const ObjectFile> objects, const LibraryRequest& request) {
  std::set<std::string> all;
  for (const ObjectFile& object : objects) all.merge(undefined_symbols(object.bytes));
  std::erase_if(all, [&](const std::string& name) {
    return name.starts_with(request.name + ".") || name == "__stack_pointer" || name == "__indirect_function_table";
  });
  for (const std::string& name : all) {
    if (name.starts_with("__") && !request.platform.has_helpers)
      fail("the processor has no instruction for {}, which is not in libc; choose a later one", name);
  }
  return all;
}

/// No function calls itself, and only the parts of an entry lie between that and one kernel.
int64_t stack_of(std::span<const ObjectFile> objects) {
  int64_t runtime = 0, deepest = 0;
  for (const StackFrame& frame : stack_frames(objects[0].bytes)) runtime += frame.bytes;
  for (const ObjectFile& object : objects.subspan(1)) {
    std::map<bool, int64_t> leaves;
    int64_t callers = 0;
    for (const auto& [function, bytes] : stack_frames(object.bytes)) {
      const bool is_launch = function.starts_with("launch");
      if (is_launch || function.starts_with("kernel")) {
        leaves[is_launch] = std::max(leaves[is_launch], bytes);
      } else {
        callers += bytes;
      }
    }
    // Each of the three may skip some bytes to align its frame.
    deepest = std::max(deepest, callers + leaves[true] + leaves[false] + int64_t{3} * CLEW_ALIGNMENT);
  }
  return runtime + deepest;
}

std::string link(std::span<const ObjectFile> objects, const LibraryRequest& request, const Machine& target) {
  if (request.is_shared) return link_shared(objects, "lib" + request.name + ".so", target);
  if (request.platform.form != Platform::wasm_module) return link_static(objects, request.platform.form);
  std::vector<std::string> exports;
  for (const char* function : {"new", "run", "reset", "error"}) exports.push_back(request.name + "_" + function);
  return link_module(objects, exports);
}

}  // namespace

Library compile_library(ir::Model& model, const Host& host, const LibraryRequest& request) {
  const Platform& platform = request.platform;
  if (request.is_shared && !platform.has_shared_libraries) fail("a library for {} cannot be shared", platform.name);
  if (host.device != Device::cpu && platform.runtime_with_gpu.empty())
    fail("a library for {} cannot use a GPU; one for Linux can", platform.name);
  const bool has_state = !request.initial.empty();
  ContentsRequest wanted{"a library",  request.name,    processors_for(platform, request.cpus), request.samples,
                         request.most, request.initial, has_state && !platform.is_bare};
  for (Processor& processor : wanted.processors) {
    if (platform.form == Platform::coff) processor.target.stack_probe = request.name + "_probe_stack";
  }
  Contents contents = compile_contents(model, host, wanted);
  if (!request.most.empty() && !contents.needs.unlimited.empty())
    fail("the library's memory has no limit, as {}", contents.needs.unlimited);
  const Tables tables(contents, has_state || !request.most.empty());

  std::string runtime = compile_runtime(request.name, platform, contents, tables.root());
  const std::string suffix = platform.form == Platform::coff ? ".obj" : ".o";
  if (platform.is_bare) drop_stack_note(runtime);
  std::vector<ObjectFile> objects{{request.name + suffix, runtime}};
  Library library{.inputs = contents.inputs,
                  .outputs = contents.outputs,
                  .limits = contents.limits,
                  .unlimited = contents.needs.unlimited};
  for (auto& [processor, variants] : contents.codes) {
    library.cpus.push_back(processor.name);
    for (auto& [entry, code] : variants) {
      if (platform.is_bare) drop_stack_note(code.object);
      objects.push_back({entry + suffix, code.object});
    }
  }
  library.imports = imports_of(objects, request);
  library.bytes = link(objects, request, wanted.processors[0].target);
  // No target's structs are larger than this machine's.
  if (tables.root().needs) library.memory = clew_bytes_to_start(&tables.root()) + CLEW_ALIGNMENT;
  if (wanted.processors[0].target.pointer_bytes < 8 && library.memory > INT32_MAX) {
    if (tables.root().reserves)
      fail("the library needs {} bytes, which is too many for {}", *library.memory, platform.name);
    library.memory.reset(), library.unlimited = "calls may need more than there is";
  }
  if (platform.is_bare) library.stack = stack_of(objects);
  return library;
}

std::string_view library_interface() {
  static constexpr char text[] =
#include "interface.h.inc"
      ;
  return {text, sizeof text - 1};
}

}  // namespace clew::native
