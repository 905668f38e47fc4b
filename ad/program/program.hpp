// Derivatives of a program: a host function, generic in its queue, that launches, copies, fills and synchronises.
//
// Each function runs a copy of the program, so what it captures by value is the same on every run. Derivatives are in
// the values that arrays hold before the program, and of those that they hold after it.
//
// Three data structures carry this out:
// - `Recorder` (recorder.hpp) is the queue that the program is given. It runs each operation at once, and records it.
// - `Journal` (journal.hpp) is the record: a list of steps, each with a closure that runs its adjoint and with copies
//   of the memory that it overwrote.
// - `Shadows` (journal.hpp) holds the tangents and adjoints of every array, looked up by address.
//
// Read `run_program` first, then `record_launch` in recorder.hpp and `Journal::walk_back` in journal.cpp.
#pragma once

#include <adjoin/ad/program/checkpoints.hpp>
#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/ad/program/recorded_gradient.hpp>

namespace adjoin {
namespace detail {

template <class A>
concept RealArray = DenseArray<A> && Varies<SpanType<A>>;

// Whether to leave memory as the program left it, or as it found it.
enum class Leave { results, inputs };

// Runs a program once, and with `Adjoints` walks it backwards. Every public function here is this with three callbacks:
// `before(shadows)` sets the inputs' tangents, `between(shadows)` sets the seeds once the program has run, and
// `after(shadows)` reads the derivatives.
template <bool Tangents, bool Adjoints, class Program, class Before, class Between, class After>
void run_program(Queue& queue, Program program, Leave leave, const Before& before, const Between& between,
                 const After& after) {
  QueueAccess::require_not_lent(queue, "adjoin");
  // The recorder needs a second handle on the queue, because the caller's own is locked while the program runs.
  Queue underneath = queue;
  Shadows shadows(queue);
  Journal journal(underneath, shadows, Tangents, Adjoints);
  Recorder<Tangents, Adjoints> recorder(journal);
  before(shadows);
  {
    const Lent lent(queue);
    program(recorder);
  }
  between(shadows);
  if constexpr (Adjoints) {
    // Walking back restores the inputs, so the program's results are saved first if the caller wants them.
    const Snapshots results = leave == Leave::results ? journal.beginning().retaken(queue, nullptr) : Snapshots();
    journal.walk_back();
    results.restore(queue, nullptr);
    after(shadows);
  } else {
    after(shadows);
    if (leave == Leave::inputs) journal.undo();
  }
  queue.synchronize();
}

template <class... Arrays>
void require_separate(std::string_view label, const Arrays&... arrays) {
  (detail::require_shadow_shape(label, arrays.primal, arrays.shadow), ...);
  Footprints<sizeof...(Arrays)> footprints;
  (footprints.add(arrays), ...);
  detail::check_separate_shadows(label, footprints.all());
}

template <class Loss>
void seed_loss(Queue& queue, ShadowMemory& adjoints, const Loss& loss) {
  adjoin::require_size("adjoin", "the loss", adjoin::span_of(loss).size(), 1);
  adjoin::fill(queue, adjoints.of(adjoin::span_of(loss)), 1);
}

template <class Program, class Loss, class X, class Direction, class Product>
void hessian_product(Queue& queue, const Program& program, Leave leave, const Loss& loss, const X& x,
                     const Direction& direction, const Product& product) {
  detail::run_program<true, true>(
      queue, program, leave, [&](Shadows& shadows) { adjoin::copy(queue, shadows.tangents.of(x), direction); },
      [&](Shadows& shadows) { detail::seed_loss(queue, shadows.adjoints, loss); },
      [&](Shadows& shadows) { adjoin::copy(queue, product, shadows.adjoint_tangents.of(x)); });
}

// Copy the reals of an array to the host as doubles, and back. Fields that are not reals are left as they are.
template <class T>
std::vector<double> read_reals(Queue& queue, Span<T> array) {
  std::vector<double> reals;
  for (const auto& element : adjoin::to_host(queue, array)) {
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] const S& scalar) {
          if constexpr (std::same_as<S, real_t<T>>) reals.push_back(scalar);
        },
        element);
  }
  return reals;
}

template <class T>
void write_reals(Queue& queue, Span<T> array, std::span<const double> reals) {
  std::vector<T> elements = adjoin::to_host(queue, array);
  auto next = reals.begin();
  for (T& element : elements) {
    detail::for_each_scalar(
        [&]<class S>([[maybe_unused]] S& scalar) {
          if constexpr (std::same_as<S, real_t<T>>) scalar = static_cast<S>(*next++);
        },
        element);
  }
  adjoin::copy(queue, array, elements);
  queue.synchronize();
}

// One pass over a program that maps reals to reals on the host, and leaves memory as it found it.
template <bool Tangents, bool Adjoints, class Program, class Y, class X>
std::vector<double> map_reals(Queue& queue, const Program& program, Span<Y> y, Span<X> x,
                              std::span<const double> given) {
  std::vector<double> result;
  detail::run_program<Tangents, Adjoints>(
      queue, program, Leave::inputs,
      [&](Shadows& shadows) {
        if constexpr (Tangents) detail::write_reals(queue, shadows.tangents.of(x), given);
      },
      [&](Shadows& shadows) {
        if constexpr (Adjoints && Tangents)
          detail::seed_loss(queue, shadows.adjoints, y);
        else if constexpr (Adjoints)
          detail::write_reals(queue, shadows.adjoints.of(y), given);
      },
      [&](Shadows& shadows) {
        if constexpr (Adjoints)
          result = detail::read_reals(queue, (Tangents ? shadows.adjoint_tangents : shadows.adjoints).of(x));
        else if constexpr (Tangents)
          result = detail::read_reals(queue, shadows.tangents.of(y));
        else
          result = detail::read_reals(queue, y);
      });
  return result;
}

}  // namespace detail

/// Reverse mode. Each shadow holds the seed for its array's final value, and receives the adjoint of its initial value.
/// Arrays are left as one run of the program leaves them.
template <class Program, detail::RealArray... Values, detail::RealArray... Shadows>
void vjp(Queue& queue, const Program& program, const Duplicated<Values, Shadows>&... arrays) {
  detail::require_separate("adjoin::vjp", arrays...);
  detail::run_program<false, true>(
      queue, program, detail::Leave::results, detail::Ignore{},
      [&](detail::Shadows& shadows) { (adjoin::copy(queue, shadows.adjoints.of(arrays.primal), arrays.shadow), ...); },
      [&](detail::Shadows& shadows) { (adjoin::copy(queue, arrays.shadow, shadows.adjoints.of(arrays.primal)), ...); });
}

/// Forward mode. Each shadow holds the tangent of its array's initial value, and receives that of its final value.
template <class Program, detail::RealArray... Values, detail::RealArray... Shadows>
void jvp(Queue& queue, const Program& program, const Duplicated<Values, Shadows>&... arrays) {
  detail::require_separate("adjoin::jvp", arrays...);
  detail::run_program<true, false>(
      queue, program, detail::Leave::results,
      [&](detail::Shadows& shadows) { (adjoin::copy(queue, shadows.tangents.of(arrays.primal), arrays.shadow), ...); },
      detail::Ignore{},
      [&](detail::Shadows& shadows) { (adjoin::copy(queue, arrays.shadow, shadows.tangents.of(arrays.primal)), ...); });
}

/// Runs the program, and stores in each shadow the gradient of the one element of `loss`.
template <class Program, detail::RealArray Loss, detail::RealArray... Values, detail::RealArray... Shadows>
void gradient(Queue& queue, const Program& program, const Loss& loss, const Duplicated<Values, Shadows>&... inputs) {
  detail::require_separate("adjoin::gradient", inputs...);
  detail::run_program<false, true>(
      queue, program, detail::Leave::results, detail::Ignore{},
      [&](detail::Shadows& shadows) { detail::seed_loss(queue, shadows.adjoints, loss); },
      [&](detail::Shadows& shadows) { (adjoin::copy(queue, inputs.shadow, shadows.adjoints.of(inputs.primal)), ...); });
}

/// Runs the program, and stores in `product` the Hessian of `loss` in `x` times `direction`.
template <class Program, detail::RealArray Product, detail::RealArray Loss, detail::RealArray X,
          detail::RealArray Direction>
void hvp(Queue& queue, const Program& program, Product&& product, const Loss& loss, const X& x,
         const Direction& direction) {
  detail::hessian_product(queue, program, detail::Leave::results, loss, adjoin::span_of(x), direction,
                          adjoin::span_of(product));
}

/// The derivative of each real of `y` (the rows) in each real of `x`, from one run for each row or each column,
/// whichever are fewer. Arrays are left as they were.
template <class Program, detail::RealArray Y, detail::RealArray X>
Matrix jacobian(Queue& queue, const Program& program, const Y& y, const X& x) {
  const auto outputs = detail::flat(y);
  const auto inputs = detail::flat(x);
  const auto rows = std::ssize(detail::read_reals(queue, outputs));
  const auto columns = std::ssize(detail::read_reals(queue, inputs));
  return rows < columns
             ? detail::matrix_of(
                   rows, columns, false,
                   [&](auto seed) { return detail::map_reals<false, true>(queue, program, outputs, inputs, seed); })
             : detail::matrix_of(
                   rows, columns, true,
                   [&](auto tangent) {
                     return detail::map_reals<true, false>(queue, program, outputs, inputs, tangent);
                   });
}

/// The Hessian of the one element of `loss` in the reals of `x`. Arrays are left as they were.
template <class Program, detail::RealArray Loss, detail::RealArray X>
Matrix hessian(Queue& queue, const Program& program, const Loss& loss, const X& x) {
  const auto size = std::ssize(detail::read_reals(queue, detail::flat(x)));
  return detail::matrix_of(size, size, true, [&](auto tangent) {
    return detail::map_reals<true, true>(queue, program, detail::flat(loss), detail::flat(x), tangent);
  });
}

/// Tests the derivative of `y` in `x`: reverse mode against central differences, real by real, and against forward mode
/// by the dot-product test. Arrays are left as they were.
template <class Program, detail::RealArray Y, detail::RealArray X>
GradientCheck check_gradient(Queue& queue, const Program& program, const Y& y, X&& x,
                             const GradientCheckOptions& options = {}) {
  const auto outputs = detail::flat(y);
  const auto inputs = detail::flat(x);
  const std::vector<double> at = detail::read_reals(queue, inputs);
  const detail::Differentiated function{
      [&](auto point) {
        detail::write_reals(queue, inputs, point);
        auto values = detail::map_reals<false, false>(queue, program, outputs, inputs, {});
        detail::write_reals(queue, inputs, at);
        return values;
      },
      [&](auto tangent) { return detail::map_reals<true, false>(queue, program, outputs, inputs, tangent); },
      [&](auto seed) { return detail::map_reals<false, true>(queue, program, outputs, inputs, seed); }};
  const double epsilon = adjoin::max(std::numeric_limits<real_t<detail::ElementOf<X>>>::epsilon(),
                                     std::numeric_limits<real_t<detail::ElementOf<Y>>>::epsilon());
  return detail::check_gradient(function, at, inputs.size(), epsilon, options);
}

}  // namespace adjoin
