// A host in C, which has no maths library of its own.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** arguments) {
  void* plugin = dlopen(arguments[count - 1], RTLD_NOW | RTLD_LOCAL);
  if (!plugin) return puts(dlerror()), 1;
  double (*tangent)(double) = (double (*)(double))dlsym(plugin, "tangent");
  printf("%.6f\n", tangent(1));
  return 0;
}
