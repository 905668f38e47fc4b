// The queue of a differentiated program. It runs each operation as it comes, and records its adjoint in the journal.
//
// Overloads of `launch`, `copy` and the like take a `Recorder` in place of a `Queue`. They all end in `record_launch`,
// for a kernel, or in `record_operation`, for work that brings its own derivatives.
#pragma once

#include <adjoin/ad/launch/elementwise.hpp>
#include <adjoin/ad/program/inactive_outputs.hpp>
#include <adjoin/ad/program/races.hpp>
#include <adjoin/ad/program/replay_check.hpp>
#include <adjoin/ad/reverse.hpp>
#include <adjoin/backends/algorithms/fill.hpp>

namespace adjoin {

namespace detail {
struct RecorderAccess;
}  // namespace detail

/// What a program receives in place of a `Queue`. It takes `launch`, `reverse`, `copy`, `fill`, `clear`, `zeros`,
/// `checkpointed` and the library's differentiable operations. Anything else does not compile.
template <bool Tangents, bool Adjoints>
class Recorder {
 public:
  static constexpr bool has_tangents = Tangents;
  static constexpr bool has_adjoints = Adjoints;

  explicit Recorder(detail::ProgramRun& run) : run_(&run) {}

  void synchronize() { run_->queue().synchronize(); }

  /// The queue underneath. What is done on it is not recorded: its results are constants.
  [[nodiscard]] Queue& unrecorded() const { return run_->queue(); }

 private:
  friend struct detail::RecorderAccess;

  detail::ProgramRun* run_;
};

/// The `Recorder` of a program, in any mode.
template <class Q>
concept Recording = std::same_as<Q, Recorder<Q::has_tangents, Q::has_adjoints>>;

/// A `Queue`, or the `Recorder` of a program.
template <class Q>
concept AnyQueue = std::same_as<Q, Queue> || Recording<Q>;

/// The queue itself, or the one under a recorder.
template <AnyQueue Q>
Queue& queue_of(Q& queue) {
  if constexpr (Recording<Q>)
    return queue.unrecorded();
  else
    return queue;
}

namespace detail {

struct RecorderAccess {
  static ProgramRun& run(const Recording auto& recorder) { return *recorder.run_; }
};

template <class Argument>
concept HasMemory = IsArray<Argument> || IsSum<Argument>;

template <class Argument>
using BareElement = typename decltype(detail::bare_span(std::declval<Argument>()))::Element;

// In a program every array of reals has derivatives, unless it is marked inactive.
template <class Argument>
concept Varies = HasMemory<Argument> && !is_a<Argument, Inactive> &&
                 RealNumber<typename Shape<std::remove_const_t<BareElement<Argument>>>::Real>;

template <class... Arguments>
concept AnyVaries = ((Varies<Arguments> && !IsSum<Arguments>) || ...);

// Makes the shadows of all the arguments before any is used, since making one may move another.
template <class... Arguments>
void cover(ShadowMemory& memory, const Arguments&... arguments) {
  [[maybe_unused]] const auto one = [&]<class Argument>([[maybe_unused]] const Argument& argument) {
    if constexpr (Varies<Argument>) memory.cover(detail::bytes_of(detail::bare_span(argument)));
  };
  (one(arguments), ...);
}

// Pairs an argument with its tangents. Those of a read-only array are read-only too, so that the aliasing check still
// lets the array be passed twice.
template <bool Tangents, class Argument>
auto with_tangents(const Argument& argument, [[maybe_unused]] Shadows& shadows) {
  if constexpr (Tangents && Varies<Argument>) {
    const auto span = detail::bare_span(argument);
    return Duplicated{argument, decltype(span)(shadows.tangents.of(span))};
  } else {
    return argument;
  }
}

// An array's adjoints, or a span without memory if they can be spared. Nobody ever reads those of an array that is no
// input and that no step writes.
template <class S>
auto adjoints_in(ShadowMemory& memory, const S& array, const Shadows& shadows, bool may_spare) {
  using Result = decltype(memory.of(array));
  return may_spare && !shadows.is_wanted(detail::bytes_of(array)) ? Result(nullptr, array.layout()) : memory.of(array);
}

// Pairs an argument with its adjoints. For a Hessian, both sides of the pair have tangents as well.
template <bool Tangents, class Argument>
auto with_adjoints(const Argument& argument, [[maybe_unused]] Shadows& shadows, [[maybe_unused]] bool may_spare) {
  if constexpr (!Varies<Argument>) {
    return argument;
  } else {
    const auto in = [&](ShadowMemory& memory) {
      return detail::adjoints_in(memory, detail::bare_span(argument), shadows, may_spare);
    };
    if constexpr (Tangents)
      return Duplicated{detail::with_tangents<true>(argument, shadows),
                        Duplicated{in(shadows.adjoints), in(shadows.adjoint_tangents)}};
    else
      return Duplicated{argument, in(shadows.adjoints)};
  }
}

// Scatter lists its arrays as bytes, whatever they hold.
template <HasMemory Argument>
Use use_of(const Argument& argument) {
  using Element = std::remove_const_t<BareElement<Argument>>;
  const auto span = detail::bare_span(argument);
  const Bytes memory = detail::bytes_of(span);
  return {.memory = memory,
          .element_bytes = sizeof(Element),
          .is_dense = memory.size() == span.size() * Index{sizeof(Element)},
          .varies = Varies<Argument> || std::same_as<Element, std::byte>,
          .has_constant_fields = Varies<Argument> && has_constant_fields<Loaded<Element>>,
          .is_written = !std::is_const_v<BareElement<Argument>>};
}

// Tells a step of its kernel and arguments, and adds them to the replay check. Without `writes`, it only reads them.
template <class Kernel, int Rank, class... Arguments>
void note_launch(ProgramRun& run, ProgramRun::Step& step, bool writes, const Kernel& kernel, const NDRange<Rank>& range,
                 const Arguments&... arguments) {
  detail::digest_launch(run, kernel, range);
  // Only what cannot be assigned to has references among its members.
  const auto search = [&]<class Value>(int place, Value value) {
    detail::digest_members(run, value);
    step.search(place, detail::opaque_members(value), /*may_refer=*/!std::is_copy_assignable_v<Value>);
  };
  search(0, kernel);
  int position = 0;
  [[maybe_unused]] const auto note = [&]<class Argument>(const Argument& argument) {
    detail::digest_value(run, argument);
    if constexpr (HasMemory<Argument>) {
      Use use = detail::use_of(argument);
      use.is_written = use.is_written && writes;
      step.use(++position, use);
    } else {
      search(++position, argument);
    }
  };
  (note(arguments), ...);
}

// Records the launch's adjoint as a new step, saves what the launch may overwrite, and then runs it.
template <class Q, class Kernel, int Rank, class... Arguments>
void record_launch(Q& recorder, const Kernel& kernel, const NDRange<Rank>& range, const Arguments&... arguments) {
  static_assert(!(is_a<Arguments, Duplicated> || ...),
                "adjoin: a program launches plain arrays; it keeps their shadows itself");
  ProgramRun& run = RecorderAccess::run(recorder);
  const auto adjoint = [=]([[maybe_unused]] Queue& queue, [[maybe_unused]] Shadows& shadows) {
    if constexpr (Q::has_adjoints && AnyVaries<Arguments...>) {
      // Only a generated adjoint can do without a shadow.
      const bool may_spare =
          detail::engine_of<Kernel, Rank,
                            decltype(detail::with_adjoints<Q::has_tangents>(arguments, shadows, false))...>() ==
          ReverseEngine::generated;
      // Making a shadow may move another, so all are made before any is used.
      (detail::with_adjoints<Q::has_tangents>(arguments, shadows, may_spare), ...);
      adjoin::reverse(queue, kernel, range, detail::with_adjoints<Q::has_tangents>(arguments, shadows, may_spare)...);
    }
  };
  ProgramRun::Step step(run, detail::label_of<Kernel>(), adjoint);
  detail::note_launch(run, step, /*writes=*/true, kernel, range, arguments...);
  InactiveOutputs<Q::has_tangents, Q::has_adjoints> inactive_outputs(run);
  if constexpr (Q::has_tangents && AnyVaries<Arguments...>) {
    const ConstantsChecked checked;
    detail::cover(run.shadows().tangents, arguments...);
    adjoin::forward(run.queue(), kernel, range,
                    inactive_outputs.mark_stores(detail::with_tangents<true>(arguments, run.shadows()))...);
  } else if constexpr (Q::has_tangents || Q::has_adjoints) {
    adjoin::launch(run.queue(), kernel, range, inactive_outputs.mark_stores(arguments)...);
  } else {
    detail::launch_checked(run, kernel, range, arguments...);
  }
  inactive_outputs.zero_shadows();
  step.finish();
}

template <class Operation>
concept LinearOperation = requires { requires Operation::is_linear; };

template <class Operation>
concept HasSecondOrder = requires(const Operation& operation, Queue& queue, ListedShadows& memory) {
  operation.forward_over_reverse(queue, memory, memory, memory);
};

// The same for an operation. A linear one needs no rule of second order: the tangents of its adjoints obey the same
// `reverse` as the adjoints do. With `first_is_new`, the first array has no values to save.
template <class Q, class Operation, class... Spans>
void record_operation(Q& recorder, const Operation& operation, bool first_is_new, const Spans&... arrays) {
  static_assert(!(Q::has_tangents && Q::has_adjoints) || LinearOperation<Operation> || HasSecondOrder<Operation>,
                "adjoin: this operation has first derivatives only, so its program has no Hessian");
  ProgramRun& run = RecorderAccess::run(recorder);
  const auto listed = [=](ShadowMemory& memory) {
    detail::cover(memory, arrays...);
    return ListedShadows(memory, {detail::bytes_of(arrays)...});
  };
  const auto adjoint = [=]([[maybe_unused]] Queue& queue, [[maybe_unused]] Shadows& shadows) {
    if constexpr (Q::has_adjoints) {
      ListedShadows adjoints = listed(shadows.adjoints);
      if constexpr (!Q::has_tangents || LinearOperation<Operation>) operation.reverse(queue, adjoints);
      if constexpr (Q::has_tangents) {
        ListedShadows adjoint_tangents = listed(shadows.adjoint_tangents);
        if constexpr (LinearOperation<Operation>) {
          operation.reverse(queue, adjoint_tangents);
        } else if constexpr (HasSecondOrder<Operation>) {
          ListedShadows tangents = listed(shadows.tangents);
          operation.forward_over_reverse(queue, tangents, adjoints, adjoint_tangents);
        }
      }
    }
  };
  ProgramRun::Step step(run, detail::label_of<Operation>(), adjoint);
  detail::digest_action(run, operation);
  step.reach(detail::opaque_bytes(operation));
  int position = 0;
  [[maybe_unused]] const auto note = [&](const auto& array) {
    detail::digest_value(run, array);
    Use use = detail::use_of(array);
    use.is_new = first_is_new && position == 0;
    step.use(++position, use);
  };
  (note(arrays), ...);
  const ConstantsChecked checked;
  if constexpr (Q::has_tangents) {
    ListedShadows tangents = listed(run.shadows().tangents);
    operation.forward(run.queue(), tangents);
  }
  operation.run(run.queue());
  step.finish();
}

}  // namespace detail

/// `launch` in a program. It first saves each array that is not `read_only`.
template <Recording Q, class Kernel, RangeLike Range, class... Arguments>
void launch(Q& recorder, const Kernel& kernel, const Range& range, Arguments&&... arguments) {
  const auto record = [&](const auto& its_kernel, const auto&... its_arguments) {
    detail::record_launch(recorder, its_kernel, NDRange{range}, its_arguments...);
  };
  detail::unbundled(record, kernel, detail::as_argument(arguments)...);
}

/// Runs an operation that brings its own derivatives, and records it if the queue is a program's. `arrays` are all that
/// it uses, marked `read_only` unless it writes them. It has the members `run(queue)`; `forward(queue, tangents)`,
/// called before `run`; and `reverse(queue, adjoints)`, where `tangents.of(span)` and its like give an array's shadow.
/// For Hessians it declares `is_linear`, or has `forward_over_reverse(queue, tangents, adjoints, adjoint_tangents)`.
template <AnyQueue Q, std::copy_constructible Operation, ArrayLike... Arrays>
void run_operation(Q& queue, const Operation& operation, [[maybe_unused]] Arrays&&... arrays) {
  if constexpr (Recording<Q>)
    detail::record_operation(queue, operation, /*first_is_new=*/false, adjoin::span_of(arrays)...);
  else
    operation.run(queue);
}

/// Copies between dense arrays on the device, in a program.
template <Recording Q, detail::DenseArray To, detail::DenseArray From>
void copy(Q& recorder, To&& to, const From& from) {
  const auto target = detail::flat(to);
  adjoin::require_size("adjoin::copy", "the source", detail::flat(from).size(), target.size());
  adjoin::launch(recorder, detail::CopyElements{}, target.size(), adjoin::own(target),
                 adjoin::read_only(detail::flat(from)));
}

/// Uploads from the host, in a program. What is uploaded is a constant.
template <Recording Q, detail::DenseArray To, detail::HostArray From>
  requires(!ArrayLike<From>)
void copy(Q& recorder, To&& to, const From& from) {
  const detail::Observing observed(detail::RecorderAccess::run(recorder).observer());
  adjoin::copy(recorder.unrecorded(), to, from);
}

template <Recording Q, ArrayLike A>
void fill(Q& recorder, A&& array, const typename detail::SpanType<A>::Value& value) {
  const auto span = adjoin::span_of(array);
  adjoin::launch(recorder, detail::Fill{}, span.extents(), span, value);
  if constexpr (detail::DenseArray<A>) detail::RecorderAccess::run(recorder).note_constant(detail::bytes_of(span));
}

template <Recording Q, detail::DenseArray A>
void clear(Q& recorder, A&& array) {
  adjoin::fill(recorder, detail::flat(array), detail::filled_with<typename detail::SpanType<A>::Value>(0));
}

/// A temporary array of a program. It is kept until the program's derivative is done with it.
template <Storable T, Recording Q, int Rank>
Array<T, Rank> zeros(Q& recorder, const Indices<Rank>& extents) {
  const detail::Observing observed(detail::RecorderAccess::run(recorder).observer());
  return adjoin::zeros<T>(recorder.unrecorded(), extents);
}

template <Storable T, Recording Q, std::integral... Extents>
Array<T, sizeof...(Extents)> zeros(Q& recorder, Extents... extents) {
  return adjoin::zeros<T>(recorder, Indices<sizeof...(Extents)>{static_cast<Index>(extents)...});
}

}  // namespace adjoin
