// Lets a Kokkos application hand over its execution-space instances and its Views, with no copy.
#pragma once

#include <adjoin/backends/machine/target.hpp>

#if !ADJOIN_USE_KOKKOS
#error "adjoin: this header needs the Kokkos runtime, and the library was configured with ADJOIN_USE_KOKKOS=OFF"
#endif

#include <adjoin/backends/runtime/kokkos/stream.hpp>
#include <adjoin/backends/runtime/observer.hpp>
#include <adjoin/backends/runtime/queue.hpp>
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

template <class View>
  requires Kokkos::is_view<View>::value
struct detail::SpanOf<View> {
  using T = typename View::value_type;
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
    if constexpr (dense) {
      return Result(view.data(), view.size());
    } else {
      Indices<rank> extents{1};
      Indices<rank> strides{1};
      for (int d = 0; d < view_rank; ++d) {
        extents[d] = static_cast<Index>(view.extent(d));
        strides[d] = static_cast<Index>(view.stride(d));
      }
      return Result(view.data(), extents, strides);
    }
  }
};

}  // namespace adjoin
