// How much stack the compiler gave a kernel, for the one GPU compiler that cannot be asked from inside the kernel.
#pragma once

#include <adjoin/backends/language/launch.hpp>

namespace adjoin::detail {

// Whether the optimiser knows a value. nvcc will not say, so there the value indexes a local array. That leaves the
// registers unless the index is a constant, which `stack_bytes` then shows. `unknown` is any number that it cannot
// know.
ADJOIN_INLINE bool may_be_constant([[maybe_unused]] int value, [[maybe_unused]] Index unknown) {
#if defined(__CUDA_ARCH__)
  constexpr int length = 64;
  Index table[length];
  adjoin::unrolled<length>([&](int k) ADJOIN_LAMBDA { table[k] = unknown + k; });
  return table[value % length] >= 0;
#else
  return __builtin_constant_p(value) != 0;
#endif
}

// Whether the optimiser says that it does not know a value.
ADJOIN_INLINE bool is_known_to_vary([[maybe_unused]] int value) {
#if defined(__CUDA_ARCH__)
  return false;
#else
  return __builtin_constant_p(value) == 0;
#endif
}

#if ADJOIN_BACKEND_CUDA

template <class Body>
__global__ void never_launched(const Body body) {
  body.run(static_cast<int>(blockIdx.x), nullptr);
}

template <class Form, class Kernel, class... Arguments>
Index stack_bytes() {
  cudaFuncAttributes attributes{};
  gpu::check(cudaFuncGetAttributes(&attributes, never_launched<Work<Kernel, Form, Binding<Arguments>...>>),
             "loading a kernel");
  return static_cast<Index>(attributes.localSizeBytes);
}

#else

template <class Form, class Kernel, class... Arguments>
Index stack_bytes() {
  return 0;
}

#endif

}  // namespace adjoin::detail
