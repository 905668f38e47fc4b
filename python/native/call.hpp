// One call from Python: its arrays as spans, and its place in the caller's stream.
//
// This folder is the compiled half of the Python package, `adjoin._core`. The Python half checks shapes and allocates
// the results, so a `Buffer` here is only dense memory.
// - `Model` (model.hpp) evaluates and differentiates one system or a batch, and segments.hpp scatters and gathers.
// - module.cpp and the bind_*.cpp files are all that know of Python. They release the GIL around the work.
// Read `Call` first, and then model.hpp.
#pragma once

#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/core/half.hpp>
#include <mutex>
#include <optional>

namespace adjoin::python {

enum class Number { float16, bfloat16, float32, float64, int32, int64, other };

template <class T>
inline constexpr Number number_of = std::same_as<T, Half>           ? Number::float16
                                    : std::same_as<T, BFloat16>     ? Number::bfloat16
                                    : std::same_as<T, float>        ? Number::float32
                                    : std::same_as<T, double>       ? Number::float64
                                    : std::same_as<T, std::int32_t> ? Number::int32
                                                                    : Number::int64;

// A dense array of the caller's. As it stands it is one that was not given.
struct Buffer {
  void* data = nullptr;
  Index bytes = 0;
  Number number = Number::other;
  bool is_on_host = true;
};

// A queue, and what lasts between the calls that use it.
struct Device {
  explicit Device(int index) : queue({.device = index}) {}

  Queue queue;
  std::mutex mutex;
  detail::native::Handle event = detail::native::create_event(queue.device());
  std::vector<Array<std::byte>> scratch;
};

// A `cudaStream_t` or `hipStream_t`. Without one, a call waits for its results.
using CallersStream = std::optional<void*>;

// It holds the device for as long as it lives. On a GPU, arrays of the host are copied there and back.
class Call {
 public:
  Call(Device& device, CallersStream stream);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] Queue& queue() const { return device_->queue; }

  // The buffer must have `count` elements of type T, whose scalars are of type `Scalar`, or must not have been given.
  template <class Scalar, class T = Scalar>
  Span<const T> input(const Buffer& buffer, Index count) {
    return typed<T>(reach(buffer, number_of<Scalar>, count * Index{sizeof(T)}, false));
  }
  template <class Scalar, class T = Scalar>
  Span<T> output(const Buffer& buffer, Index count) {
    return typed<T>(reach(buffer, number_of<Scalar>, count * Index{sizeof(T)}, true));
  }
  template <class T>
  Span<T> scratch(Index count) {
    return typed<T>(next_scratch(count * Index{sizeof(T)}));
  }

  // Makes `finish` wait for the queue, and so throw any error that a kernel has met.
  void wait_at_end() { stream_.reset(); }
  void finish();

 private:
  template <class T>
  static Span<T> typed(Span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / Index{sizeof(T)}};
  }

  Span<std::byte> reach(const Buffer& buffer, Number number, Index bytes, bool is_output);
  Span<std::byte> next_scratch(Index bytes);

  Device* device_;
  std::scoped_lock<std::mutex> lock_;
  CallersStream stream_;
  std::size_t scratch_used_ = 0;
  std::vector<std::pair<std::span<std::byte>, Span<std::byte>>> copies_back_;
  bool is_finished_ = false;
};

}  // namespace adjoin::python
