// A stream of the Kokkos runtime: an execution-space instance.
#pragma once

#include <Kokkos_Core.hpp>
#include <adjoin/backends/machine/runtime.hpp>
#include <adjoin/backends/machine/target.hpp>

namespace adjoin::detail::runtime {

#if ADJOIN_BACKEND_CUDA
using Space = Kokkos::Cuda;
#elif ADJOIN_BACKEND_HIP
using Space = Kokkos::HIP;
#else
using Space = Kokkos::OpenMP;
#endif

struct KokkosStream : Stream {
  // Members are destroyed from last to first: the instance, then its native stream, then Kokkos itself.
  std::shared_ptr<void> session;
  native::Handle owned_stream;
  Space space;
};

inline const Space& space_of(const Stream& stream) { return static_cast<const KokkosStream&>(stream).space; }

// A stream that runs on the caller's own instance.
std::shared_ptr<Stream> adopt(const Space& space);

}  // namespace adjoin::detail::runtime
