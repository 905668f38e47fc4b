// Takes a derivative itself, and another from the plugin that it is given.
#include <dlfcn.h>

#include <cstdio>

#include "slope.hpp"

int main(int /*count*/, char** arguments) try {
  const double own = slope_of_power<2>(5);
  void* const plugin = dlopen(arguments[1], RTLD_NOW);
  if (plugin == nullptr) throw adjoin::Error(dlerror());
  const double lent = reinterpret_cast<double (*)(double)>(dlsym(plugin, "slope_of_cube"))(2);
  std::printf("the slopes are %g and %g\n", own, lent);
  return own == 10 && lent == 12 ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
