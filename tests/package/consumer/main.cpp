// Takes a derivative itself, and another from the plugin that it is given.
#include <dlfcn.h>

#include <cstdio>

#include "factor.hpp"
#include "slope.hpp"

// Its type stays the same when the factors change.
struct Scaled {
  static constexpr int factor = factor_in_header * FACTOR_IN_FLAG;

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto x) const { sum.add(+factor * x[item.index()]); }
};

int main(int /*count*/, char** arguments) try {
  const double own = slope_of(Power<2>{}, 5);
  if (slope_of(Scaled{}, 5) != Scaled::factor) throw adjoin::Error("the adjoint is stale");
  const auto engine = IS_GENERATED ? adjoin::ReverseEngine::generated : adjoin::ReverseEngine::tape;
  if (engine_of(Scaled{}) != engine) throw adjoin::Error("another engine ran");
  void* const plugin = dlopen(arguments[1], RTLD_NOW);
  if (plugin == nullptr) throw adjoin::Error(dlerror());
  const double lent = reinterpret_cast<double (*)(double)>(dlsym(plugin, "slope_of_cube"))(2);
  std::printf("the slopes are %g and %g\n", own, lent);
  return own == 10 && lent == 12 ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
