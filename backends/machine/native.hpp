// What both runtimes take straight from the vendor: devices, streams, events and pinned memory.
#pragma once

#include <adjoin/backends/machine/device.hpp>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace adjoin::detail {

// Throws NoDeviceError unless the device exists.
void require_device(int device);

namespace native {

// A stream, an event or an allocation, released with its last owner.
using Handle = std::shared_ptr<void>;

// Throws DeviceError if this process cannot use the devices, as a forked child cannot use a GPU.
void require_usable();

int device_count();
std::string why_no_device();  // The driver's own words, as the end of a sentence.
DeviceInfo describe(int device);
Index free_bytes(int device);

// A positive priority is more urgent than the default, and a negative one less.
Handle create_stream(int device, int priority);

Handle create_event(int device);
void record(void* event, void* stream);
void wait_on_stream(void* stream, void* event);
void wait_on_host(void* event);
bool is_done(void* event);

// Returns null if the memory cannot be allocated. The host sees a running kernel's writes to it, except on an AMD GPU
// if it `holds_reals`: the float adds there need memory that is coherent only once the host has waited.
Handle allocate_pinned(std::size_t bytes, bool holds_reals = false);

void clear(void* stream, void* data, std::size_t bytes);

// The work that `submit` gives the stream, as a graph. None of it runs. The host has no graphs, and returns null.
Handle make_graph(int device, void* stream, const std::function<void()>& submit);
void launch_graph(int device, void* stream, void* graph);

}  // namespace native
}  // namespace adjoin::detail
