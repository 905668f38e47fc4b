// How much stack the compiler gave a kernel, for the one GPU compiler that cannot be asked from inside the kernel.
#pragma once

#include <adjoin/backends/language/launch.hpp>

namespace adjoin::detail {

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
