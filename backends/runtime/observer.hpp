// How a recorded program learns what its code does to memory without going through its recorder.
//
// While that code runs, its thread has an `Observer`. Arrays, copies and launches tell it what they are about to do.
// At all other times there is none, and they pay for one test of a pointer. ad/program/run.cpp implements it.
#pragma once

#include <adjoin/backends/machine/native.hpp>
#include <adjoin/core/span.hpp>
#include <array>
#include <span>
#include <string>

namespace adjoin {

class Queue;

namespace detail {

using Bytes = Span<std::byte>;

// From the first to the last byte of an array, gaps included.
template <class T, class Layout>
Bytes bytes_of(const BasicSpan<T, Layout>& span) {
  if (span.size() == 0) return {};
  Index first = 0;
  Index last = 0;
  for (int d = 0; d < Layout::rank; ++d)
    (span.strides()[d] < 0 ? first : last) += span.strides()[d] * (span.extent(d) - 1);
  return {reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(span.data() + first)),
          (last - first + 1) * Index{sizeof(T)}};
}

// What an `Array` holds.
struct Holding {
  native::Handle memory;
  Index bytes = 0;
  std::array<Index, max_rank> extents{};
};

// The untyped part of an `Array`. It tells the observer before it gives up its memory.
class Holder {
 public:
  Holder() = default;
  explicit Holder(Holding holding);
  Holder(Holder&& other) noexcept;
  Holder& operator=(Holder&& other) noexcept;
  ~Holder();

  [[nodiscard]] const Holding& holding() const { return holding_; }

  // A reference to what this very object holds, which expires with the object.
  std::weak_ptr<Holding> track();

 private:
  Holding take() noexcept;

  Holding holding_;
  std::shared_ptr<Holding> tracked_;
};

// An array of another library that counts its references, such as a Kokkos View.
struct ForeignArray {
  const void* object;
  const void* data;
  Bytes (*memory_of)(const void* object);
  native::Handle (*copy)(const void* object);  // Another reference, which keeps the memory alive.
  int (*references)(const void* object);       // 0 if it does not own its memory.
};

// `Traits` has the static functions `memory_of` and `references` of an A.
template <class Traits, class A>
ForeignArray foreign_array(const A& array, const void* data) {
  return {
      .object = &array,
      .data = data,
      .memory_of = [](const void* object) { return Traits::memory_of(*static_cast<const A*>(object)); },
      .copy = [](const void* object) -> native::Handle { return std::make_shared<A>(*static_cast<const A*>(object)); },
      .references = [](const void* object) { return Traits::references(*static_cast<const A*>(object)); }};
}

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void allocated(const native::Handle& memory, Index bytes) = 0;
  virtual void before_moving(Holder& holder, bool is_source) = 0;
  virtual void before_destroying(Holder& holder) = 0;
  virtual void borrowed(const ForeignArray& array) = 0;

  // Every byte is about to be replaced. `upload` is the new contents, if they come from the host.
  virtual void before_replacing(const Queue& queue, Bytes memory, std::span<const std::byte> upload) = 0;
  virtual void before_copying(const Queue& queue, Bytes source, bool to_host) = 0;
  virtual void before_launching(const Queue& queue, const std::string& label, Bytes argument, bool may_write) = 0;
};

// The calling thread's observer, or null.
Observer* current_observer();

// Sets the calling thread's observer, which may be null, for as long as it lives.
class Observing {
 public:
  explicit Observing(Observer* its_observer);
  Observing(const Observing&) = delete;
  Observing& operator=(const Observing&) = delete;
  ~Observing();

 private:
  Observer* before_;
};

// Tells the observer that a span is taken from the array. Without one, the array joins those that the thread has used
// last, among which a program finds the objects behind the spans that it was given.
void note_borrowed(const ForeignArray& array);

// The latest comes last. Their objects may be gone.
std::span<const ForeignArray> lately_borrowed();

}  // namespace detail
}  // namespace adjoin
