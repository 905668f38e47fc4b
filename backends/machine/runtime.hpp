// The seam between the library and its runtime. Kokkos and the standalone runtime each implement these operations, and
// a `run_workers` template in their launch.hpp. Its one data structure is `Stream`, which a `Queue` wraps.
//
// This folder wraps the hardware and knows nothing of launches. Read this file first, and then:
// - target.hpp for `Target` and `on_gpu`, the constants by which other code chooses a path;
// - native.hpp for devices, events and pinned memory, which host/ and gpu/ implement;
// - table.hpp for which atomic operations have an instruction;
// - math.hpp for the functions that a kernel may call, and packs/ for their vector forms on the host.
#pragma once

#include <adjoin/backends/machine/native.hpp>
#include <cstddef>
#include <memory>
#include <string>

namespace adjoin::detail::runtime {

struct Capture;

// An ordered sequence of work on one device. Each runtime derives a struct of its own from it.
struct Stream {
  int device = 0;
  int concurrency = 1;  // Host threads; unused on a GPU.
  void* native = nullptr;
  mutable const void* lent = nullptr;  // The Queue object that a running program must not use in place of its recorder.
  mutable Capture* capture = nullptr;  // Set while work is kept for a replay.
};

enum class Direction { on_device, to_device, to_host };

// A negative device means the runtime's default.
std::shared_ptr<Stream> open(int device, int priority);

// Returns null if the device is out of memory. Freeing waits for the device.
native::Handle allocate(const Stream& stream, std::size_t bytes);

void copy(const Stream& stream, void* to, const void* from, std::size_t bytes, Direction direction);

void fence(const Stream& stream);

std::string kokkos_version();

}  // namespace adjoin::detail::runtime
