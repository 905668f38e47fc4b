// The host as a device. Its queues finish each operation before they return, so streams and events have no state.
//
// It implements machine/native.hpp, which is the file to read first. instructions.hpp has the host's atomics.
#include <omp.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <adjoin/backends/machine/fork.hpp>
#include <adjoin/backends/machine/native.hpp>
#include <algorithm>
#include <cstring>
#include <fstream>
#include <new>

namespace adjoin::detail::native {
namespace {

constexpr std::align_val_t cache_line{64};

std::string processor_name() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "host";
}

Index physical_bytes() { return Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace

void require_usable() {}

int device_count() { return 1; }

std::string why_no_device() { return ""; }

DeviceInfo describe(int /*device*/) {
  static const std::string name = processor_name();
  utsname system{};
  uname(&system);
  return {.name = name,
          .architecture = system.machine,
          .compute_units = omp_get_max_threads(),
          .max_local_bytes = Index{1} << 20,
          .memory_bytes = physical_bytes(),
          .shares_host_memory = true};
}

Index free_bytes(int /*device*/) { return physical_bytes(); }

Handle create_stream(int /*device*/, int /*priority*/) { return nullptr; }
Handle create_event(int /*device*/) { return nullptr; }
void record(void* /*event*/, void* /*stream*/) {}
void wait_on_stream(void* /*stream*/, void* /*event*/) {}
void wait_on_host(void* /*event*/) {}
bool is_done(void* /*event*/) { return true; }

Handle make_graph(int /*device*/, void* /*stream*/, const std::function<void()>& /*submit*/) { return nullptr; }
void launch_graph(int /*device*/, void* /*stream*/, void* /*graph*/) {}

Handle allocate_pinned(std::size_t bytes, bool /*holds_reals*/) {
  void* data = ::operator new(bytes, cache_line, std::nothrow);
  if (data == nullptr) return nullptr;
  return {data, [](void* done) { ::operator delete(done, cache_line); }};
}

void clear(void* /*stream*/, void* data, std::size_t bytes) {
  constexpr std::size_t chunk = std::size_t{1} << 18;
  if (bytes <= chunk || is_forked_child()) {
    std::memset(data, 0, bytes);
    return;
  }
#pragma omp parallel for schedule(static)
  for (std::size_t first = 0; first < bytes; first += chunk) {
    std::memset(static_cast<std::byte*>(data) + first, 0, std::min(chunk, bytes - first));
  }
}

}  // namespace adjoin::detail::native
