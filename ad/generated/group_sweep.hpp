// What the generated adjoint of a workgroup kernel calls: the shadows of its local arrays, and shuffles either way.
#pragma once

#include <adjoin/backends/atomics/adjacent_adds.hpp>
#include <adjoin/backends/language/group.hpp>

namespace adjoin::detail {

template <int SlotBytes, int Array>
struct alignas(local_alignment) BoardSlot {
  char bytes[SlotBytes];
};

// At least `Bytes` of a GPU's local memory, which do not count against what a launch may ask for.
template <class Form, int Bytes, int Array>
ADJOIN_INLINE char* board_memory() {
  using Slot = BoardSlot<detail::ceil_div(Bytes, Form::capacity / Form::width), Array>;
  return reinterpret_cast<char*>(Lanes<Form>::template board<Slot>().slots());
}

template <class Form, class T>
ADJOIN_INLINE void clear_local(char* shadow, Index bytes) {
  const auto count = static_cast<int>(bytes / Index{sizeof(T)});
  for (int k = Lanes<Form>::own_thread(); k < count; k += Lanes<Form>::thread_count())
    reinterpret_cast<T*>(shadow)[k] = 0;
}

// The seed of a store to a local array. If several threads have stored the same value there, only one of them gets it.
template <class T>
ADJOIN_INLINE T take_local(char* cell) {
  if constexpr (on_gpu) {
    return AtomicRef<T, Scope::group>(reinterpret_cast<T*>(cell)).exchange(T{});
  } else {
    const T seed = *reinterpret_cast<T*>(cell);
    *reinterpret_cast<T*>(cell) = 0;
    return seed;
  }
}

// Adds to N cells of a local shadow, which lie `Stride` bytes apart. Lanes whose numbers differ only in `SharingBits`
// probably have the same cells.
template <unsigned SharingBits, int Stride, class T, int N>
ADJOIN_INLINE void add_local(char* shadow, Index offset, const Vec<T, N>& adjoints) {
  detail::add_among_some_lanes<SharingBits>(static_cast<int>(offset), adjoints, [&](int k, T sum) ADJOIN_LAMBDA {
    T* const cell = reinterpret_cast<T*>(shadow + offset + k * Stride);
    if constexpr (on_gpu) {
      AtomicRef<T, Scope::group>(cell).add(sum);
    } else {
      *cell += sum;
    }
  });
}

// The value that another thread of the sub-group has. The lane is taken modulo the width.
template <class Form, class T>
ADJOIN_INLINE T value_in_lane(const T& value, int lane) {
  const typename Lanes<Form>::template Values<T> values(0, value);
  return Lanes<Form>::shuffle(0, values, [=](int /*own*/) ADJOIN_LAMBDA { return lane; }).at(0);
}

template <class Form>
ADJOIN_INLINE std::uint64_t votes_of_lanes(bool vote) {
  return Lanes<Form>::ballot(0, [=](int /*own*/) ADJOIN_LAMBDA { return vote; }).at(0);
}

// The transpose of a shuffle: the sum of the adjoints of all lanes that had the caller's lane as their source.
template <class Form, class Real>
ADJOIN_INLINE Real shuffle_back(Real adjoint, int source) {
  constexpr int last = Form::width - 1;
  const int own = Lanes<Form>::own_thread() & last;
  const auto is_uniform = [](int number) ADJOIN_LAMBDA {
    return detail::votes_of_lanes<Form>(((number ^ detail::value_in_lane<Form>(number, 0)) & last) != 0) == 0;
  };
  if (is_uniform(source - own)) return detail::value_in_lane<Form>(adjoint, own - (source - own));
  if (is_uniform(source ^ own)) return detail::value_in_lane<Form>(adjoint, source);
  if (is_uniform(source)) {
    for (int step = 1; step <= last; step *= 2) adjoint += detail::value_in_lane<Form>(adjoint, own ^ step);
    return (source & last) == own ? adjoint : Real{};
  }
  Real sum = 0;
  for (int lane = 0; lane <= last; ++lane) {
    const Real term = detail::value_in_lane<Form>(adjoint, lane);
    if ((detail::value_in_lane<Form>(source, lane) & last) == own) sum += term;
  }
  return sum;
}

}  // namespace adjoin::detail
