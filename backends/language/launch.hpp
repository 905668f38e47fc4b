// Launching a kernel over a range.
//
// This folder is the kernel language. Read `launch` at the end of this file first, and then `launch_labelled`. It turns
// each argument into a `Binding` (binding.hpp) and packs them with the kernel into a `Work`, which the runtime copies
// to the device. There `Work::run` makes the views that the kernel sees (array_view.hpp), and `Lanes` (gpu_lanes.hpp or
// host_lanes.hpp) hands it each `Item` (item.hpp) or `Group` (group.hpp).
#pragma once

#include <adjoin/backends/language/bundle.hpp>
#include <adjoin/backends/runtime/array.hpp>
#include <adjoin/backends/runtime/capture.hpp>

#if ADJOIN_USE_KOKKOS
#include <adjoin/backends/runtime/kokkos/launch.hpp>
#else
#include <adjoin/backends/runtime/standalone/launch.hpp>
#endif

#if !ADJOIN_BACKEND_OPENMP && !defined(__CUDACC__) && !defined(__HIP__)
#error "adjoin: a file with kernels needs the GPU compiler; call adjoin_compile_kernels(<target>) in CMake"
#endif

namespace adjoin {
namespace detail {

template <int I, class T>
struct Slot {
  T value;
};

// A tuple that a device can use, and that is cheap to compile.
template <class Sequence, class... T>
struct Slots;
template <int... I, class... T>
struct Slots<std::integer_sequence<int, I...>, T...> : Slot<I, T>... {};

template <int I, class T>
ADJOIN_INLINE const T& slot(const Slot<I, T>& holder) {
  return holder.value;
}

// The name in error messages and in Kokkos Tools: the kernel's `label` if it has one, or else its type.
template <class Kernel>
const std::string& label_of() {
  static const std::string label = [] {
    if constexpr (requires { std::string(Kernel::label()); }) {
      return std::string(Kernel::label());
    } else if constexpr (requires { std::string(Kernel::label); }) {
      return std::string(Kernel::label);
    } else {
      return detail::type_name(typeid(Kernel));
    }
  }();
  return label;
}

// A kernel whose groups do very little may declare `groups_in_turn`, to spread the cost of starting a GPU's block.
template <class Kernel>
inline constexpr int groups_in_turn = 1;
template <class Kernel>
  requires(Kernel::groups_in_turn > 0)
inline constexpr int groups_in_turn<Kernel> = Kernel::groups_in_turn;

// All that a worker needs. It is what the runtime copies to the device.
template <class Kernel, class Form, class... Bindings>
struct Work {
  static constexpr bool uses_local_memory = (Bindings::uses_local_memory || ...);

  Kernel kernel;
  Slots<Upto<sizeof...(Bindings)>, Bindings...> bindings;
  Grid<Form::rank> grid;
  Reporter reporter;
  FaultChannel* channel;
  int workers;
  int local_bytes;  // Of one group.
  std::byte* host_local_memory;
  std::byte* private_copies;
  Index private_bytes;
  std::byte* scratch;

  ADJOIN_DETAIL_FLATTEN ADJOIN_INLINE void run(int worker, std::byte* local_memory) const {
    Cursor<Form::rank> cursor;
    Context<Form> context{&cursor, worker, reporter, channel, nullptr, nullptr, scratch};
    if constexpr (on_gpu) {
      context.local_memory = local_memory + Lanes<Form>::slot_in_worker() * local_bytes;
    } else {
      context.local_memory = host_local_memory + Index{worker} * local_bytes;
      if (worker > 0) context.private_copies = private_copies + (worker - 1) * private_bytes;
    }
    // The copy tells the host's compiler that no store of the kernel changes its arguments.
    const std::conditional_t<on_gpu, const Work&, Work> work = *this;
    work.run_with(worker, context, Upto<sizeof...(Bindings)>{}, typename Bindings::State{}...);
  }

  template <int... I, class... States>
  ADJOIN_INLINE void run_with(int worker, const Context<Form>& context, std::integer_sequence<int, I...> /*indices*/,
                              States&&... states) const {
    run_groups(worker, *context.cursor, detail::slot<I>(bindings).view(states, context)...);
    (detail::slot<I>(bindings).finish(states, context), ...);
  }

  template <class... Views>
  ADJOIN_INLINE void run_groups(int worker, Cursor<Form::rank>& cursor, const Views&... views) const {
    Lanes<Form>::for_groups(worker, workers, grid.group_count, [&](Index group) ADJOIN_LAMBDA {
      const GroupGeometry<Form> geometry(grid, group, grid.position_of(group));
      if constexpr (Form::phased) {
        static_cast<void>(kernel(Group<Form>(geometry, cursor), views...));
      } else {
        Lanes<Form>::for_items(geometry, [&](const Item<Form>& item) ADJOIN_LAMBDA {
          cursor.item = item.indices();
          static_cast<void>(kernel(item, views...));
        });
      }
    });
  }

  template <int... I>
  void after([[maybe_unused]] const Launched& launched, std::integer_sequence<int, I...> /*indices*/) const {
    (detail::slot<I>(bindings).after(launched), ...);
  }
};

template <class Argument, class Form>
using ViewOf = decltype(std::declval<const Binding<Argument>&>().view(
    std::declval<typename Binding<Argument>::State&>(), std::declval<const Context<Form>&>()));

template <class Kernel, class First, class Form, class... Arguments>
concept Accepts = std::is_invocable_v<const Kernel&, First, const ViewOf<Arguments, Form>&...>;

template <class Kernel, int Rank, class... Arguments>
constexpr bool is_phased() {
  using Plain = FormOf<Kernel, Rank, false>;
  using Phased = FormOf<Kernel, Rank, true>;
  if constexpr (Accepts<Kernel, Item<Plain>, Plain, Arguments...>) {
    return false;
  } else {
    static_assert(Accepts<Kernel, Group<Phased>, Phased, Arguments...>,
                  "adjoin: the kernel's const call operator must take an item or a group, and then these arguments");
    return true;
  }
}

// Host workers are kept a page apart, or their prefetchers would take each other's cache lines.
inline std::byte* host_workspace(Queue& queue, Workspace which, Index& bytes, int workers) {
  if (on_gpu || bytes == 0) return nullptr;
  bytes = detail::round_up(bytes, 64) + 4096;
  return QueueAccess::launch_workspace(queue, which, bytes * workers);
}

template <class Form>
inline constexpr Vec<int, Form::rank> fixed_shape_of = Form::fixed_shape();

template <class Form, class Kernel>
inline constexpr GroupNeeds needs_of{
    {fixed_shape_of<Form>.components, Form::fixed_size > 0 ? std::size_t{Form::rank} : 0},
    Form::width,
    Form::groups_per_worker,
    Form::phased,
    groups_in_turn<Kernel>};

// Cuts a range into groups. Throws LaunchError.
template <class Form, class Kernel>
Grid<Form::rank> plan_grid(const Queue& queue, const std::string& label, const NDRange<Form::rank>& range) {
  Grid<Form::rank> grid{range.extents, {}, {}, 0, range.origin, {}};
  grid.group_count = detail::plan_groups(queue, label, needs_of<Form, Kernel>, detail::extents_of(range.extents),
                                         range.has_group_shape ? detail::extents_of(range.group_shape) : Extents{},
                                         grid.shape.components, grid.groups.components);
  for (int d = 1; d < Form::rank; ++d) grid.divisors[d] = Divisor(grid.groups[d]);
  return grid;
}

// The threads of a block, or 0 if the launch chooses. A kernel may give a higher bound, which makes the compiler leave
// registers for that many.
template <class Form, class Kernel>
constexpr int launch_bound() {
  constexpr int threads = detail::round_up(Form::fixed_size * Form::groups_per_worker, int{native_subgroup_width});
  if constexpr (on_gpu && threads > 0 && requires { Kernel::least_launch_bound; })
    return std::max(threads, Kernel::least_launch_bound);
  else
    return threads;
}

template <class Form, class Kernel, class... Arguments>
void launch_labelled(Queue& queue, const std::string& label, const Kernel& kernel, const NDRange<Form::rank>& range,
                     const Arguments&... arguments) {
  constexpr int rank = Form::rank;
  constexpr int max_threads = detail::launch_bound<Form, Kernel>();
  const Grid<rank> grid = detail::plan_grid<Form, Kernel>(queue, label, range);
  Request request{queue, label, detail::extents_of(range.extents), detail::extents_of(range.origin)};
  const Slots<Upto<sizeof...(Arguments)>, Binding<Arguments>...> bindings{{Binding<Arguments>(arguments, request)}...};
  Resources& resources = request.resources;
  const Schedule schedule = detail::plan_workers(queue, label, needs_of<Form, Kernel>, resources, grid.group_count,
                                                 detail::product(grid.shape));
  if (schedule.workers == 0) return;

  std::byte* const local_memory =
      detail::host_workspace(queue, Workspace::local_memory, resources.local_bytes, schedule.workers);
  std::byte* const copies =
      detail::host_workspace(queue, Workspace::private_copies, resources.private_bytes, schedule.workers - 1);
  std::byte* const scratch =
      resources.scratch_bytes == 0
          ? nullptr
          : QueueAccess::launch_workspace(queue, Workspace::scratch,
                                          resources.scratch_bytes * schedule.workers * schedule.threads);
  const Work<Kernel, Form, Binding<Arguments>...> work{kernel,
                                                       bindings,
                                                       grid,
                                                       Reporter(queue, label.c_str(), detail::language_faults()),
                                                       QueueAccess::faults(queue),
                                                       schedule.workers,
                                                       static_cast<int>(resources.local_bytes),
                                                       local_memory,
                                                       copies,
                                                       resources.private_bytes,
                                                       scratch};
  const runtime::Stream& stream = QueueAccess::launch_stream(queue);
  // Registers limit the size of a group, but never below 256.
  if (max_threads == 0 && schedule.threads > 256) {
    static const int limit = runtime::max_threads<max_threads>(stream, work);
    if (schedule.threads > limit) detail::throw_group_too_large(label, detail::product(grid.shape), limit);
  }
  detail::submit(stream, label, schedule, std::addressof(work), sizeof(work),
                 [](const runtime::Stream& on, const std::string& name, const Schedule& plan, const void* body) {
                   runtime::run_workers<max_threads>(on, name, plan, *static_cast<decltype(work)*>(body));
                 });
  work.after({queue, schedule.workers, copies, resources.private_bytes}, Upto<sizeof...(Arguments)>{});
}

template <class Form, class Kernel, class... Arguments>
void launch_as(Queue& queue, const Kernel& kernel, const NDRange<Form::rank>& range, const Arguments&... arguments) {
  static_assert(Form::phased || !(Binding<Arguments>::uses_local_memory || ...),
                "adjoin: local memory needs a kernel whose first parameter is 'Workgroup auto group'");
  detail::launch_labelled<Form>(queue, detail::label_of<Kernel>(), kernel, range, arguments...);
}

}  // namespace detail

/// Runs `kernel(item, arguments...)` for each item of the range, or `kernel(group, arguments...)` for each group if the
/// kernel takes a `Workgroup`. Throws `LaunchError` before anything runs if the range or its groups cannot be had.
template <class Kernel, RangeLike Range, class... Arguments>
  requires std::is_class_v<Kernel>
void launch(Queue& queue, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const NDRange items{range};
  constexpr int rank = decltype(items.extents)::size();
  const auto run = [&]<class K, class... A>(const K& its_kernel, const A&... its_arguments) {
    detail::launch_as<detail::FormOf<K, rank, detail::is_phased<K, rank, A...>()>>(queue, its_kernel, items,
                                                                                   its_arguments...);
  };
  detail::unbundled(run, kernel, detail::as_argument(arguments)...);
}

}  // namespace adjoin
