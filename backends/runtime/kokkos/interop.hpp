// Lets a Kokkos application hand over its execution-space instances, its policies and its Views, with no copy.
#pragma once

#include <adjoin/backends/machine/target.hpp>

#if !ADJOIN_USE_KOKKOS
#error "adjoin: this header needs the Kokkos runtime, and the library was configured with ADJOIN_USE_KOKKOS=OFF"
#endif

#include <adjoin/backends/runtime/kokkos/spellings.hpp>
#include <adjoin/backends/runtime/kokkos/stream.hpp>
#include <adjoin/backends/runtime/observer.hpp>
#include <adjoin/backends/runtime/queue.hpp>
#include <adjoin/core/ndrange.hpp>
#include <adjoin/core/span.hpp>

namespace adjoin {

/// The execution space that kernels run in: `Kokkos::OpenMP`, `Kokkos::Cuda` or `Kokkos::HIP`.
using ExecutionSpace = detail::runtime::Space;

/// A queue that runs on the caller's instance, in order with the caller's own work there. Make it once and keep it.
inline Queue queue_on(const ExecutionSpace& instance) {
  return detail::QueueAccess::from(detail::runtime::adopt(instance));
}

/// The instance on which a queue runs.
inline const ExecutionSpace& execution_space(const Queue& queue) {
  return detail::runtime::space_of(detail::QueueAccess::stream(queue));
}

template <class... Properties>
struct detail::BoundsOf<Kokkos::RangePolicy<Properties...>> {
  using Policy = Kokkos::RangePolicy<Properties...>;
  static_assert(std::is_void_v<typename Policy::work_tag>,
                "adjoin: a kernel takes no work tag; make it a type of its own");
  static constexpr int rank = 1;

  static Indices<1> first(const Policy& policy) { return {static_cast<Index>(policy.begin())}; }
  static Indices<1> end(const Policy& policy) { return {static_cast<Index>(policy.end())}; }
};

template <class... Properties>
struct detail::BoundsOf<Kokkos::MDRangePolicy<Properties...>> {
  using Policy = Kokkos::MDRangePolicy<Properties...>;
  static_assert(std::is_void_v<typename Policy::work_tag>,
                "adjoin: a kernel takes no work tag; make it a type of its own");
  static constexpr int rank = Policy::rank;

  static Indices<rank> first(const Policy& policy) { return indices(policy.m_lower); }
  static Indices<rank> end(const Policy& policy) { return indices(policy.m_upper); }

  static Indices<rank> indices(const typename Policy::point_type& point) {
    Indices<rank> result{};
    for (int d = 0; d < rank; ++d) result[d] = point[d];
    return result;
  }
};

template <class T>
struct detail::ElementInKernels<Kokkos::complex<T>> {
  using Type = Complex<T>;
};

template <class View>
  requires Kokkos::is_view<View>::value
struct detail::SpanOf<View> {
  using Original = typename View::non_const_value_type;
  using T =
      std::conditional_t<std::is_const_v<typename View::value_type>, const InKernels<Original>, InKernels<Original>>;
  static_assert(alignof(Original) >= alignof(T), "adjoin: Kokkos must be built with its complex numbers aligned");
  using Layout = typename View::array_layout;
  static constexpr int view_rank = View::rank();
  static constexpr int rank = view_rank == 0 ? 1 : view_rank;

  // Above rank 1 even LayoutRight may have gaps, as a subview or through padding.
  static constexpr bool dense = view_rank <= 1 && !std::same_as<Layout, Kokkos::LayoutStride>;
  using Result = std::conditional_t<dense, Span<T, rank>, StridedSpan<T, rank>>;

  static Bytes memory_of(const View& view) { return detail::bytes_of(span(view)); }
  static int references(const View& view) { return view.use_count(); }

  static Result get(const View& view) {
    detail::note_borrowed(detail::foreign_array<SpanOf>(view, view.data()));
    return span(view);
  }

  static Result span(const View& view) {
    static_assert(
        Kokkos::SpaceAccessibility<ExecutionSpace, typename View::memory_space>::accessible,
        "adjoin: this View is in memory that the backend's kernels cannot reach; copy it to the device first");
    static_assert(rank <= max_rank, "adjoin: a View has at most 6 dimensions");
    T* const data = reinterpret_cast<T*>(view.data());
    if constexpr (dense) {
      return Result(data, view.size());
    } else {
      Indices<rank> extents{1};
      Indices<rank> strides{1};
      for (int d = 0; d < view_rank; ++d) {
        extents[d] = static_cast<Index>(view.extent(d));
        strides[d] = static_cast<Index>(view.stride(d));
      }
      return Result(data, extents, strides);
    }
  }
};

}  // namespace adjoin
