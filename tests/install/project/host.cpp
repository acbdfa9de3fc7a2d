// Knows nothing of Clew. It loads, calls and unloads PLUGIN three times, and uses LLVM's library in between if given
// one.
//   host PLUGIN [LLVM]
#include <dlfcn.h>

#include <iostream>
#include <stdexcept>

#include "plugin.h"

void* open_library(const char* path, int scope) {
  void* library = dlopen(path, RTLD_NOW | scope);
  if (!library) throw std::runtime_error(dlerror());
  return library;
}

template <class Result = void*, class... Args>
Result call(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_DEFAULT, name))(args...);
}

/// Compiles and runs a function that returns `value`, through LLVM's C API.
int through_llvm(unsigned long long value) {
  for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
    call<void>((std::string("LLVMInitializeX86") + part).c_str());
  void* module = call("LLVMModuleCreateWithName", "host");
  void* integer = call("LLVMInt32Type");
  void* function = call("LLVMAddFunction", module, "answer", call("LLVMFunctionType", integer, nullptr, 0, 0));
  void* builder = call("LLVMCreateBuilder");
  call<void>("LLVMPositionBuilderAtEnd", builder, call("LLVMAppendBasicBlock", function, ""));
  call("LLVMBuildRet", builder, call("LLVMConstInt", integer, value, 0));
  void* engine = nullptr;
  char* error = nullptr;
  if (call<int>("LLVMCreateJITCompilerForModule", &engine, module, 2, &error)) throw std::runtime_error(error);
  return call<int (*)()>("LLVMGetFunctionAddress", engine, "answer")();
}

struct Refusal {};

int main(int argc, char** argv) {
  const bool has_llvm = argc > 2;
  if (has_llvm) open_library(argv[2], RTLD_GLOBAL);
  for (int round = 1; round <= 3; ++round) {
    if (has_llvm) std::cout << "LLVM gives " << through_llvm(round) << '\n';
    void* plugin = open_library(argv[1], RTLD_LOCAL);
    const auto use = reinterpret_cast<decltype(&use_clew)>(dlsym(plugin, "use_clew"));
    try {
      use("missing.onnx", [&] { return round; }, std::cout);
    } catch (const std::runtime_error& error) {
      std::cout << error.what() << '\n';
    }
    try {
      use("", []() -> float { throw Refusal(); }, std::cout);
    } catch (const Refusal&) {
      std::cout << "refused, with " << std::uncaught_exceptions() << " in flight\n";
    }
    dlclose(plugin);
    std::cout << (dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) ? "still loaded\n" : "unloaded\n");
  }
}
