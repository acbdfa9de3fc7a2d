#include "native/codegen/partitions.h"

#include <llvm/Bitcode/BitcodeReader.h>

#include <algorithm>

#include "native/codegen/linker.h"
#include "native/runtime/pool.h"

namespace clew::native {
namespace {

/// LLVM takes about a twentieth of a second for this many, which dwarfs the cost of one more part.
constexpr int64_t kLeastInstructions = 4000;

/// Which part compiles each function. The entry, which has the deepest recursion, stays with the caller.
std::vector<size_t> deal_out(const llvm::Module& module, size_t parts) {
  std::vector<size_t> owners, loads(parts);
  for (const llvm::Function& function : module) {
    const bool is_entry = !function.hasLocalLinkage();
    owners.push_back(is_entry ? 0 : std::ranges::min_element(loads) - loads.begin());
    loads[owners.back()] += function.getInstructionCount();
  }
  return owners;
}

struct Job {
  std::string_view bitcode;
  const std::function<std::string(llvm::Module&)>& compile;
  std::vector<size_t> owners;
  std::vector<std::string> objects;
  std::vector<std::exception_ptr> errors;

  void run(size_t part) {
    llvm::LLVMContext context;
    const auto module = llvm::cantFail(llvm::getLazyBitcodeModule({bitcode, "model"}, context));
    for (auto owner = owners.begin(); llvm::Function& function : *module) {
      if (*owner++ != part) function.deleteBody();
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
      function.setDSOLocal(false);
    }
    llvm::cantFail(module->materializeAll());
    objects[part] = compile(*module);
  }
};

}  // namespace

std::string compile_in_parts(llvm::Module& module, std::string_view bitcode, int64_t threads,
                             const std::function<std::string(llvm::Module&)>& compile) {
  const int64_t parts = std::min<int64_t>(threads, module.getInstructionCount() / kLeastInstructions);
  if (parts < 2) return compile(module);
  Job job{bitcode, compile, deal_out(module, parts), std::vector<std::string>(parts),
          std::vector<std::exception_ptr>(parts)};
  const auto task = [](void* shared, int64_t part) {
    Job& job = *static_cast<Job*>(shared);
    try {
      job.run(part);
    } catch (...) {
      job.errors[part] = std::current_exception();
    }
  };
  run_on_pool(nullptr, task, &job, parts);
  std::vector<ObjectFile> files;
  for (int64_t part = 0; part < parts; ++part) {
    if (job.errors[part]) std::rethrow_exception(job.errors[part]);
    files.push_back({std::to_string(part) + ".o", job.objects[part]});
  }
  return link_static(files);
}

}  // namespace clew::native
