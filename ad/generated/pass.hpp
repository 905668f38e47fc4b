// Launches one pass of a generated adjoint, and looks after the workers' copies of shadows.
#pragma once

#include <adjoin/ad/generated/group_sweep.hpp>
#include <adjoin/ad/generated/sweep.hpp>
#include <adjoin/backends/language/launch.hpp>
#include <cstring>

namespace adjoin::detail {

// Adds the host workers' copies of a shadow to it. A gap or an integer field in the shadow must keep its bits.
template <class T>
struct AddCopies {
  static constexpr const char* label = "adjoin::reverse::add_copies";
  static constexpr Index cells_per_item = 1024;

  ADJOIN_KERNEL void operator()(WorkItem auto item, ArraySlot shadow, const std::byte* copies, Index stride,
                                int count) const {
    T* const cells = reinterpret_cast<T*>(shadow.begin);
    const Index first = item.index() * cells_per_item;
    const Index end = adjoin::min(first + cells_per_item, reinterpret_cast<T*>(shadow.end) - cells);
    for (int copy = 0; copy < count; ++copy) {
      const T* const terms = reinterpret_cast<const T*>(copies + copy * stride + shadow.copy_offset);
      if (shadow.holds_only_reals) {
        for (Index k = first; k < end; ++k) cells[k] += terms[k];
      } else {
        for (Index k = first; k < end; ++k) {
          if (terms[k] != 0) cells[k] += terms[k];
        }
      }
    }
  }
};

// The one argument of an adjoint's launch. `Adjoint` is a struct that the generator has written.
template <class Adjoint>
struct PassOf {
  const AdjointPass* pass;
  Queue* queue;
};

template <class Adjoint>
struct Binding<PassOf<Adjoint>> {
  static constexpr int count = Adjoint::array_count;
  static constexpr bool uses_local_memory = Adjoint::has_local_arrays || (on_gpu && Adjoint::may_use_copies);

  struct State {
    Sweep<count> sweep;
    typename Adjoint::Totals totals;
    bool takes_part;
  };

  alignas(Adjoint::payload_alignment) char payload[Adjoint::payload_bytes];
  ArraySlot arrays[count];
  Allowance allowance;
  Allowance earlier;
  HighWaterMark mark;
  Index scratch_bytes;
  int first_thread;
  int threads;

  Binding(const PassOf<Adjoint>& argument, Request& request)
      : allowance(argument.pass->allowance),
        earlier(argument.pass->earlier),
        mark(*argument.queue),
        scratch_bytes(argument.pass->resources.scratch_bytes),
        first_thread(argument.pass->first_thread),
        threads(argument.pass->threads) {
    std::memcpy(payload, argument.pass->payload, sizeof(payload));
    std::ranges::copy(argument.pass->arrays, arrays);
    request.resources = argument.pass->resources;
  }

  template <class Form>
  ADJOIN_INLINE State* view(State& state, const Context<Form>& context) const {
    const int thread = detail::thread_in_worker() - first_thread;
    state.takes_part = Adjoint::record_words == 0 || (thread >= 0 && thread < threads);
    Sweep<count>& sweep = state.sweep;
    sweep.payload = payload;
    sweep.arrays = arrays;
    sweep.local_memory = reinterpret_cast<char*>(context.local_memory);
    sweep.allowance = allowance;
    sweep.earlier = earlier;
    if constexpr (Adjoint::record_words > 0) {
      std::byte* const stacks = context.scratch + scratch_bytes * detail::threads_in_worker() * context.worker;
      sweep.stack = reinterpret_cast<std::uint32_t*>(stacks) + thread;
      sweep.stack_stride = threads;
    }
    // The first worker on the host has no copies, and adds to the shadows themselves.
    char* const copies = reinterpret_cast<char*>(on_gpu ? context.local_memory : context.private_copies);
    adjoin::unrolled<count>([&](int k) ADJOIN_LAMBDA {
      const ArraySlot& array = arrays[k];
      const bool in_copy = on_gpu || (array.route == Route::copy && copies != nullptr);
      const Index own_copy =
          array.copy_offset + (Lanes<Form>::own_thread() & (array.copy_count - 1)) * array.copy_stride;
      sweep.sinks[k] = in_copy ? copies + own_copy + (array.data - array.begin) : array.data;
    });
    for_each_copy<Form>(copies, [](auto* copy, const ArraySlot& array, Index length) ADJOIN_LAMBDA {
      const Index end = on_gpu ? array.copy_count * (length | 1) : length;
      for (Index k = Lanes<Form>::own_thread(); k < end; k += Lanes<Form>::thread_count()) copy[k] = 0;
    });
    return &state;
  }

  template <class Form>
  ADJOIN_INLINE void finish(State& state, const Context<Form>& context) const {
    Adjoint::add_totals(state.sweep, state.totals);
    if (state.sweep.mark > 0) mark.raise(state.sweep.mark);
    if constexpr (on_gpu && Adjoint::may_use_copies) {
      char* const copies = reinterpret_cast<char*>(context.local_memory);
      for_each_copy<Form>(copies, []<class T>(T* copy, const ArraySlot& array, Index length) ADJOIN_LAMBDA {
        for (Index k = Lanes<Form>::own_thread(); k < length; k += Lanes<Form>::thread_count()) {
          T sum = 0;
          for (int which = 0; which < array.copy_count; ++which) sum += copy[which * (length | 1) + k];
          if (sum != 0) AtomicRef<T>(reinterpret_cast<T*>(array.begin) + k).add(sum);
        }
      });
    }
  }

  void after([[maybe_unused]] const Launched& launched) const {
    if constexpr (!on_gpu) {
      adjoin::unrolled<count>([&]<int K>(std::integral_constant<int, K> k) {
        if constexpr (may_be_copied<K>) {
          if (arrays[k].route != Route::copy) return;
          using Add = AddCopies<RealOfArray<K>>;
          const Index cells = (arrays[k].end - arrays[k].begin) / Index{sizeof(RealOfArray<K>)};
          adjoin::launch(launched.queue, Add{}, detail::ceil_div(cells, Add::cells_per_item), arrays[k],
                         static_cast<const std::byte*>(launched.private_copies), launched.private_bytes,
                         launched.workers - 1);
        }
      });
    }
  }

 private:
  template <int K>
  using RealOfArray = std::conditional_t<Adjoint::uses[K].real_bytes == sizeof(float), float, double>;

  template <int K>
  static constexpr bool may_be_copied =
      Adjoint::uses[K].adds_per_item > 0 && !Adjoint::uses[K].is_own && !(on_gpu && Adjoint::uses[K].item_stride > 0);

  // Calls `visit(copies, array, cells in the array)` for each shadow that the worker has copies of, between two
  // barriers.
  template <class Form, class Visit>
  ADJOIN_INLINE void for_each_copy(char* copies, const Visit& visit) const {
    adjoin::unrolled<count>([&]<int K>(std::integral_constant<int, K>) ADJOIN_LAMBDA {
      if constexpr (may_be_copied<K>) {
        const ArraySlot& array = arrays[K];
        if (array.route != Route::copy || (!on_gpu && copies == nullptr)) return;
        using T = RealOfArray<K>;
        Lanes<Form>::barrier();
        visit(reinterpret_cast<T*>(copies + array.copy_offset), array, (array.end - array.begin) / Index{sizeof(T)});
        Lanes<Form>::barrier();
      }
    });
  }
};

template <class Adjoint>
struct SweepItems {
  // A group that waits at a barrier needs another beside it, so a large one must not take all the registers.
  static constexpr int least_launch_bound = Adjoint::Form::phased && Adjoint::Form::fixed_size > 128 ? 512 : 0;
  static constexpr int groups_in_turn = Adjoint::groups_in_turn;

  template <class ItemOrGroup, class State>
  ADJOIN_KERNEL void operator()(const ItemOrGroup& item, State* state) const {
    if (!Adjoint::Form::phased && !state->takes_part) return;
    state->sweep.poison = -0.0F;
    Adjoint::sweep_item(item, state->sweep, state->totals);
  }
};

template <class Adjoint>
void launch_pass(Queue& queue, const AdjointPass& pass) {
  using Form = typename Adjoint::Form;
  NDRange<Form::rank> range{Indices<Form::rank>{}};
  std::ranges::copy(pass.extents, range.extents.components);
  std::ranges::copy(pass.origin, range.origin.components);
  std::ranges::copy(pass.group_shape, range.group_shape.components);
  range.has_group_shape = true;
  detail::launch_labelled<Form>(queue, pass.label, SweepItems<Adjoint>{}, range, PassOf<Adjoint>{&pass, &queue});
}

// The entry of an adjoint in its file's table.
template <class Adjoint>
inline AdjointHistory history_of;

template <class Adjoint>
constexpr GeneratedAdjoint entry_of() {
  return {.probe = Adjoint::probe,
          .layout = Adjoint::layout,
          .uses = Adjoint::uses,
          .record_words = Adjoint::record_words,
          .may_store_twice = Adjoint::may_store_twice,
          .asks_about_groups = Adjoint::asks_about_groups,
          .total_count = Adjoint::total_count,
          .launch = &launch_pass<Adjoint>,
          .history = &history_of<Adjoint>};
}

}  // namespace adjoin::detail
