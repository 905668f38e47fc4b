// The seam between the library and its runtime. Kokkos and the standalone runtime each implement these operations,
// and a `run_workers` template in their launch.hpp.
#pragma once

#include <adjoin/backends/machine/native.hpp>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace adjoin::detail::runtime {

// Allocations, with their sizes, that someone keeps alive.
using Retained = std::vector<std::pair<native::Handle, Index>>;

// An ordered lane of work on one device. A runtime derives its own.
struct Stream {
  int device = 0;
  int concurrency = 1;  // Host threads; unused on a GPU.
  void* native = nullptr;
  mutable Retained* retained = nullptr;  // Where arrays are noted while a program is being recorded.
  mutable const void* lent = nullptr;    // The Queue object that such a program must not use in place of its recorder.
};

enum class Direction { on_device, to_device, to_host };

// A negative device means the runtime's default.
std::shared_ptr<Stream> open(int device, int priority);

// Null if there is no room. Freeing waits for the device.
native::Handle allocate(const Stream& stream, std::size_t bytes);

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction direction);

void fence(const Stream& stream);

std::string kokkos_version();

}  // namespace adjoin::detail::runtime
