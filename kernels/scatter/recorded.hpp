// Scatter and gather as operations of a recorded program. A linear operation is its own derivative, so it is applied to
// the tangents or adjoints directly. Any other is run on dense arrays of dual numbers.
#pragma once

#include <adjoin/ad/launch/forward.hpp>
#include <adjoin/ad/program/recorder.hpp>
#include <adjoin/kernels/scatter/adjoints.hpp>

namespace adjoin::detail::scattering {

inline Bytes bytes_in(const Tensor& tensor) {
  return {const_cast<std::byte*>(tensor.footprint.begin), tensor.footprint.end - tensor.footprint.begin};
}

// The two arrays of an operation, or their shadows.
struct Ends {
  Tensor destination;
  Tensor source;

  [[nodiscard]] Ends in(const ListedShadows& memory) const {
    const auto shadow_of = [&](Tensor tensor) {
      const Bytes bytes = scattering::bytes_in(tensor);
      if (bytes.size() > 0) tensor.data = memory.of(bytes).data() + (tensor.data - bytes.data());
      return tensor;
    };
    shadow_of(source);  // Covering it later could move the destination's.
    return {shadow_of(destination), shadow_of(source)};
  }
};

template <class T>
inline constexpr bool varies = RealNumber<typename Shape<T>::Real>;

template <class T>
struct RecordedGather {
  static constexpr bool has_derivative = varies<T>;
  static constexpr bool is_linear = true;

  Route route;
  Ends arrays;

  void run(Queue& queue) const { scattering::gather_rows(queue, route, arrays.destination, &arrays.source); }

  void forward([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& tangents) const {
    if constexpr (has_derivative) RecordedGather{route, arrays.in(tangents)}.run(queue);
  }

  void reverse([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& adjoints) const {
    if constexpr (has_derivative) {
      const Ends shadows = arrays.in(adjoints);
      scattering::add_to_shadow<T>(queue, shadows.source, [&](const Tensor& terms) {
        scattering::scatter_rows<T>(queue, route, Sum{}, terms, shadows.destination, {Origin::destination, T{}});
      });
      scattering::gather_rows(queue, route, shadows.destination, nullptr);
    }
  }
};

// A dense array of duals that is joined from, and split into, values and tangents.
template <class T>
class Duals {
 public:
  using Codec = DualCodec<T, T>;
  enum class Move { join, store, add };

  struct Kernel {
    static constexpr const char* label = "adjoin::scatter::duals";

    ADJOIN_KERNEL void operator()(WorkItem auto item, Move move, DualOf<T>* duals, Tensor values,
                                  Tensor tangents) const {
      const Index i = item.index();
      if (move == Move::join) {
        duals[i] = Codec::join(*values.element<T>(i), *tangents.element<T>(i));
      } else {
        if (values.data != nullptr) put(move, values.element<T>(i), adjoin::primal(duals[i]));
        put(move, tangents.element<T>(i), Codec::tangents_of(duals[i]));
      }
    }

    // The elements of a broadcast source share their shadows.
    ADJOIN_INLINE static void put(Move move, T* cell, const T& value) {
      if (move == Move::store)
        *cell = value;
      else
        AtomicRef<T>(cell).add(value);
    }
  };

  Duals(Queue& queue, const Dims& dims) : duals_(adjoin::zeros<DualOf<T>>(queue, size_of(dims))), dims_(dims) {}

  Duals(Queue& queue, const Tensor& values, const Tensor& tangents) : Duals(queue, values.dims) {
    move(queue, Move::join, values, tangents);
  }

  Tensor tensor() { return scattering::dense_tensor(duals_.data(), sizeof(DualOf<T>), dims_); }

  void move(Queue& queue, Move how, const Tensor& values, const Tensor& tangents) {
    adjoin::launch(queue, Kernel{}, duals_.size(), how, duals_.data(), values, tangents);
  }

 private:
  Array<DualOf<T>> duals_;
  Dims dims_;
};

// A struct's identity need not convert to the same struct of duals by itself.
template <class T, class Op>
auto on_duals(const Op& op) {
  scattering::require_derivative<Op, T>();
  if constexpr (Reduction<Op, T> && !OneOf<Op, Product, Min, Max>)
    return Monoid{op, adjoin::convert<DualOf<T>>(op.template identity<T>())};
  else
    return op;
}

template <class Op, class T>
struct RecordedScatter {
  static constexpr bool has_derivative = varies<ResultOf<Op, T>>;
  static constexpr bool is_linear = !has_derivative || Linear<Op>;
  Route route;
  Op op;
  Ends arrays;
  Start<ResultOf<Op, T>> start;

  void run(Queue& queue) const {
    scattering::scatter_rows<T>(queue, route, op, arrays.destination, arrays.source, start);
  }

  void forward([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& memory) const {
    if constexpr (has_derivative && Linear<Op>) {
      RecordedScatter{route, op, arrays.in(memory), {start.origin, T{}}}.run(queue);
    } else if constexpr (has_derivative) {
      const Ends tangents = arrays.in(memory);
      Duals<T> destination(queue, arrays.destination, tangents.destination);
      Duals<T> source(queue, arrays.source, tangents.source);
      // The strategy that was asked for may not exist for duals.
      Route sorted = route;
      if (route.strategy != ScatterStrategy::automatic) sorted.strategy = ScatterStrategy::segments;
      scattering::scatter_rows<DualOf<T>>(queue, sorted, scattering::on_duals<T>(op), destination.tensor(),
                                          source.tensor(), dual_start());
      destination.move(queue, Duals<T>::Move::store, {}, tangents.destination);
    }
  }

  void reverse([[maybe_unused]] Queue& queue, [[maybe_unused]] const ListedShadows& memory) const {
    if constexpr (has_derivative) {
      const Ends adjoints = arrays.in(memory);
      scattering::reverse_scatter<T>(queue, route, op, arrays.destination, adjoints.destination, arrays.source,
                                     adjoints.source, start);
      if (start.origin != Origin::destination) scattering::clear_tensor(queue, adjoints.destination);
    }
  }

  void forward_over_reverse(Queue& queue, const ListedShadows& tangent_memory, const ListedShadows& first_memory,
                            const ListedShadows& second_memory) const {
    const Ends tangents = arrays.in(tangent_memory);
    const Ends first = arrays.in(first_memory);
    const Ends second = arrays.in(second_memory);
    Duals<T> before(queue, arrays.destination, tangents.destination);
    Duals<T> seeds(queue, first.destination, second.destination);
    Duals<T> source(queue, arrays.source, tangents.source);
    Duals<T> shadow(queue, arrays.source.dims);
    scattering::reverse_scatter<DualOf<T>>(queue, route, scattering::on_duals<T>(op), before.tensor(), seeds.tensor(),
                                           source.tensor(), shadow.tensor(), dual_start());
    if (start.origin != Origin::destination) scattering::clear_tensor(queue, seeds.tensor());
    seeds.move(queue, Duals<T>::Move::store, first.destination, second.destination);
    shadow.move(queue, Duals<T>::Move::add, first.source, second.source);
  }

  auto dual_start() const { return Start<DualOf<T>>{start.origin, adjoin::convert<DualOf<T>>(start.value)}; }
};

// Runs the operation, and records it if the queue is a program's. A destination that `is_new` has no values to save.
// The arrays are listed as bytes, so the recorder cannot tell which have derivatives, and `Ends::in` makes their
// shadows.
template <class Q, class Operation>
void perform(Q& queue, const Operation& operation, [[maybe_unused]] bool is_new) {
  if constexpr (Recording<Q>) {
    const Bytes destination = scattering::bytes_in(operation.arrays.destination);
    detail::record_operation(queue, operation, is_new, destination,
                             adjoin::read_only(scattering::bytes_in(operation.arrays.source)));
    ProgramRun& run = RecorderAccess::run(queue);
    run.digest_memory(destination, Operation::has_derivative);
    const Route& route = operation.route;
    // The adjoint reads the indices again, so the program must know that it uses them.
    static const std::string label = "the indices of a scatter or gather";
    ProgramRun::Step step(run, label, [](Queue& /*queue*/, Shadows& /*shadows*/) {});
    int position = 0;
    for (const Tensor& part : route.indices.parts) {
      run.digest_memory(scattering::bytes_in(part), false);
      step.use(++position, {.memory = scattering::bytes_in(part)});
    }
    step.finish();
    if (route.plan) run.digest_memory({static_cast<std::byte*>(route.plan->memory.get()), route.plan->bytes}, false);
    if constexpr (requires { operation.start; }) {
      detail::digest_value(run, operation.op);
      detail::digest_value(run, operation.start.value);
    }
  } else {
    operation.run(queue);
  }
}

}  // namespace adjoin::detail::scattering
