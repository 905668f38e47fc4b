// Orders a call with the caller's stream, and brings its arrays within the device's reach.
#include "call.hpp"

namespace adjoin::python {
namespace {

void make_wait(void* stream, void* for_stream, const Device& device) {
  detail::native::record(device.event.get(), for_stream);
  detail::native::wait_on_stream(stream, device.event.get());
}

}  // namespace

Call::Call(Device& device, CallersStream stream)
    : device_(&device), lock_(device.mutex), stream_(on_gpu ? stream : std::nullopt) {
  if (stream_) make_wait(queue().native_stream(), *stream_, device);
}

// After an error Python frees the arrays, so no kernel may still be using them.
Call::~Call() {
  try {
    if (!is_finished_) queue().synchronize();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is already on its way to the caller.
  }
}

void Call::finish() {
  for (const auto& [to, from] : copies_back_) copy(queue(), to, from);
  if (stream_)
    make_wait(*stream_, queue().native_stream(), *device_);
  else
    queue().synchronize();
  is_finished_ = true;
}

Span<std::byte> Call::next_scratch(Index bytes) {
  if (scratch_used_ == device_->scratch.size()) device_->scratch.emplace_back();
  return detail::workspace_span(queue(), device_->scratch[scratch_used_++], bytes);
}

Span<std::byte> Call::reach(const Buffer& buffer, Number number, Index bytes, bool is_output) {
  if (buffer.bytes == 0) return {};
  if (buffer.number != number) throw ArgumentError("an array has another dtype than the rest");
  require_size("adjoin", "an array, in bytes,", buffer.bytes, bytes);
  auto* const data = static_cast<std::byte*>(buffer.data);
  if (!on_gpu || !buffer.is_on_host) return {data, bytes};

  wait_at_end();
  const std::span on_host(data, bytes);
  const Span<std::byte> on_device = next_scratch(bytes);
  if (is_output)
    copies_back_.emplace_back(on_host, on_device);
  else
    copy(queue(), on_device, on_host);
  return on_device;
}

}  // namespace adjoin::python
