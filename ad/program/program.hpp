// Derivatives of a program: a host function, generic in its queue, that launches, copies, fills and synchronises.
//
// Each function runs a copy of the program, so what it captures by value is the same on every run. Derivatives are in
// the values that arrays hold before the program, and of those that they hold after it.
//
// Three data structures carry this out:
// - `Recorder` (recorder.hpp) is the queue that the program is given. It runs each operation at once, and records it.
// - `ProgramRun` (run.hpp) stands behind it, and owns the record: a `Journal` of steps, each with a closure that runs
//   its adjoint and with copies of the memory that it overwrote.
// - `Shadows` (shadows.hpp) holds the tangents and adjoints of every array, looked up by address.
//
// Read `run_program` first, then `record_launch` in recorder.hpp and `Journal::walk_back` in journal.cpp.
#pragma once

#include <adjoin/ad/program/checkpoints.hpp>
#include <adjoin/ad/program/gradient_check.hpp>
#include <adjoin/ad/program/recorded_gradient.hpp>

namespace adjoin {
namespace detail {

template <class A>
concept RealArray = ArrayLike<A> && Varies<SpanType<A>>;

// Runs a program once, and with `Adjoints` walks it backwards. Every public function here is this with three callbacks,
// which take the `ProgramRun`: `before` names the inputs and sets their tangents, `between` sets the seeds once the
// program has run, and `after` reads the derivatives.
template <bool Tangents, bool Adjoints, class Program, class Before, class Between, class After>
void run_program(Queue& queue, Program program, Leave leave, const Before& before, const Between& between,
                 const After& after, bool checks = false) {
  ProgramRun run(queue, {.has_tangents = Tangents, .has_adjoints = Adjoints, .checks = checks});
  Recorder<Tangents, Adjoints> recorder(run);
  before(run);
  run.execute(detail::opaque_bytes(program), [&] { program(recorder); });
  between(run);
  run.finish(leave, [&] { after(run); });
}

// Where the array that had these elements before the program has them now.
template <class S>
S followed(const ProgramRun& run, const S& initial) {
  const Bytes memory = detail::bytes_of(initial);
  const auto offset = memory.size() == 0 ? 0 : reinterpret_cast<const std::byte*>(initial.data()) - memory.data();
  return {reinterpret_cast<typename S::Element*>(run.follow(memory).data() + offset), initial.layout()};
}

// An array that is a result of a program, which may swap it with another or assign a new one to it.
template <class A>
class Output {
 public:
  explicit Output(const A& array) : array_(&array), initial_(detail::flat_if_dense(array)) {}

  void add_to(ProgramRun& run) const { run.add_output(detail::bytes_of(initial_)); }

  [[nodiscard]] auto after(const ProgramRun& run) const {
    const auto now = detail::flat_if_dense(*array_);
    return now.size() == 0 || now.data() == initial_.data() ? detail::followed(run, initial_) : now;
  }

 private:
  const A* array_;
  decltype(detail::flat_if_dense(std::declval<const A&>())) initial_;
};

template <class... Arrays>
void require_separate(std::string_view label, const Arrays&... arrays) {
  (detail::require_shadow_shape(label, arrays.primal, arrays.shadow), ...);
  Footprints<sizeof...(Arrays)> footprints;
  (footprints.add(arrays), ...);
  detail::check_separate_shadows(label, footprints.all());
}

template <class Loss>
void seed_loss(const ProgramRun& run, const Output<Loss>& output) {
  const auto loss = output.after(run);
  adjoin::require_size("adjoin", "the loss", loss.size(), 1);
  adjoin::fill(run.queue(), run.shadows().adjoints.of(loss), 1);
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

template <class T, int Rank>
std::vector<double> read_reals(Queue& queue, const StridedSpan<T, Rank>& array) {
  Array<std::remove_const_t<T>, Rank> dense(queue, array.extents());
  detail::copy_elements(queue, dense, array);
  return detail::read_reals(queue, detail::flat(dense));
}

template <class T, int Rank>
void write_reals(Queue& queue, const StridedSpan<T, Rank>& array, std::span<const double> reals) {
  Array<T, Rank> dense(queue, array.extents());
  detail::copy_elements(queue, dense, array);
  detail::write_reals(queue, detail::flat(dense), reals);
  detail::copy_elements(queue, array, dense);
}

struct AnySpanOrView {
  static Bytes memory_of(const ArrayLike auto& array) { return detail::bytes_of(adjoin::span_of(array)); }
  static int references(const ArrayLike auto& /*array*/) { return 0; }
};

// Names an input that is to be left as it was, even if the program assigns to it. An `Array` tells of that itself.
template <class X>
void add_lasting_input(ProgramRun& run, const X& x) {
  run.add_input(detail::use_of(detail::flat_if_dense(x)));
  if constexpr (std::copy_constructible<X>)
    run.add_object(detail::foreign_array<AnySpanOrView>(x, detail::flat_if_dense(x).data()));
}

// Two arrays may have become one, whose seeds are then added.
template <class Values, class Seeds>
void add_seeds(const ProgramRun& run, const Duplicated<Values, Seeds>& array) {
  const auto adjoints = run.shadows().adjoints.of(detail::followed(run, array.primal));
  adjoin::launch(run.queue(), AddElements{}, adjoints.extents(), adjoin::own(adjoints),
                 adjoin::read_only(array.shadow));
}

// One pass over a program that maps reals to reals on the host, and leaves memory as it found it. `runs`, unless it is
// null, compares this pass with earlier ones.
template <bool Tangents, bool Adjoints, class Program, class Y, class X>
std::vector<double> map_reals(Queue& queue, const Program& program, const Y& y, const X& x,
                              std::span<const double> given, SameRuns* runs = nullptr) {
  const auto inputs = detail::flat_if_dense(x);
  const Output output(y);
  std::vector<double> result;
  const auto before = [&](ProgramRun& run) {
    detail::add_lasting_input(run, x);
    output.add_to(run);
    if constexpr (Tangents) detail::write_reals(queue, run.shadows().tangents.of(inputs), given);
  };
  const auto between = [&](ProgramRun& run) {
    const auto outputs = output.after(run);
    if (runs != nullptr) runs->compare(run.digest(), detail::read_reals(queue, outputs));
    if constexpr (Adjoints && Tangents)
      detail::seed_loss(run, output);
    else if constexpr (Adjoints)
      detail::write_reals(queue, run.shadows().adjoints.of(outputs), given);
    else if constexpr (Tangents)
      result = detail::read_reals(queue, run.shadows().tangents.of(outputs));
    else
      result = detail::read_reals(queue, outputs);
  };
  const auto after = [&]([[maybe_unused]] ProgramRun& run) {
    if constexpr (Adjoints)
      result =
          detail::read_reals(queue, (Tangents ? run.shadows().adjoint_tangents : run.shadows().adjoints).of(inputs));
  };
  detail::run_program<Tangents, Adjoints>(queue, program, Leave::inputs, before, between, after);
  return result;
}

// Calls `call(pairs...)` with the `Duplicated` arrays of reals among the arguments and their fields.
template <class Call, class... Arguments>
void with_real_fields(const Call& call, const Arguments&... arguments) {
  const auto if_paired = []<class Field>([[maybe_unused]] const Field& field) {
    if constexpr (is_a<Field, Duplicated>)
      return std::tuple<Field>(field);
    else
      return std::tuple<>();
  };
  detail::with_fields([&](const auto&... fields) { std::apply(call, std::tuple_cat(if_paired(fields)...)); },
                      arguments...);
}

template <class... Arrays>
inline constexpr double epsilon_of = std::max<double>({std::numeric_limits<real_t<ElementOf<Arrays>>>::epsilon()...});

}  // namespace detail

/// Reverse mode. Each shadow holds the seed for its array's final value, and receives the adjoint of its initial value.
/// Arrays are left as one run of the program leaves them.
template <class Program, detail::RealArray... Values, detail::RealArray... Shadows>
void vjp(Queue& queue, const Program& program, const Duplicated<Values, Shadows>&... arrays) {
  detail::require_separate("adjoin::vjp", arrays...);
  detail::run_program<false, true>(
      queue, program, detail::Leave::results,
      [&](detail::ProgramRun& run) { (run.add_input(detail::use_of(arrays.primal)), ...); },
      [&](detail::ProgramRun& run) {
        run.check_results({detail::bytes_of(arrays.primal)...});
        (detail::add_seeds(run, arrays), ...);
      },
      [&](detail::ProgramRun& run) {
        (detail::copy_elements(queue, arrays.shadow, run.shadows().adjoints.of(arrays.primal)), ...);
      });
}

/// Forward mode. Each shadow holds the tangent of its array's initial value, and receives that of its final value.
template <class Program, detail::RealArray... Values, detail::RealArray... Shadows>
void jvp(Queue& queue, const Program& program, const Duplicated<Values, Shadows>&... arrays) {
  detail::require_separate("adjoin::jvp", arrays...);
  detail::run_program<true, false>(
      queue, program, detail::Leave::results,
      [&](detail::ProgramRun& run) {
        (run.add_input(detail::use_of(arrays.primal)), ...);
        (detail::copy_elements(queue, run.shadows().tangents.of(arrays.primal), arrays.shadow), ...);
      },
      detail::Ignore{},
      [&](detail::ProgramRun& run) {
        run.check_results({detail::bytes_of(arrays.primal)...});
        (detail::copy_elements(queue, arrays.shadow, run.shadows().tangents.of(detail::followed(run, arrays.primal))),
         ...);
      });
}

/// Runs the program, and stores in each shadow the gradient of the one element of `loss`.
template <class Program, detail::RealArray Loss, detail::RealArray... Values, detail::RealArray... Shadows>
void gradient(Queue& queue, const Program& program, const Loss& loss, const Duplicated<Values, Shadows>&... inputs) {
  detail::require_separate("adjoin::gradient", inputs...);
  const detail::Output output(loss);
  detail::run_program<false, true>(
      queue, program, detail::Leave::results,
      [&](detail::ProgramRun& run) { (run.add_input(detail::use_of(inputs.primal)), ...); },
      [&](detail::ProgramRun& run) { detail::seed_loss(run, output); },
      [&](detail::ProgramRun& run) {
        (detail::copy_elements(queue, inputs.shadow, run.shadows().adjoints.of(inputs.primal)), ...);
      });
}

/// `vjp`, `jvp` and `gradient` where some of the `Duplicated` arguments are structs of arrays.
template <class Program, class... Arrays>
  requires(detail::IsBundle<Arrays> || ...)
void vjp(Queue& queue, const Program& program, const Arrays&... arrays) {
  detail::with_real_fields([&](const auto&... fields) { adjoin::vjp(queue, program, fields...); }, arrays...);
}

template <class Program, class... Arrays>
  requires(detail::IsBundle<Arrays> || ...)
void jvp(Queue& queue, const Program& program, const Arrays&... arrays) {
  detail::with_real_fields([&](const auto&... fields) { adjoin::jvp(queue, program, fields...); }, arrays...);
}

template <class Program, detail::RealArray Loss, class... Inputs>
  requires(detail::IsBundle<Inputs> || ...)
void gradient(Queue& queue, const Program& program, const Loss& loss, const Inputs&... inputs) {
  detail::with_real_fields([&](const auto&... fields) { adjoin::gradient(queue, program, loss, fields...); },
                           inputs...);
}

/// Runs the program, and stores in `product` the Hessian of `loss` in `x` times `direction`.
template <class Program, detail::RealArray Product, detail::RealArray Loss, detail::RealArray X,
          detail::RealArray Direction>
void hvp(Queue& queue, const Program& program, Product&& product, const Loss& loss, const X& x,
         const Direction& direction) {
  const auto input = adjoin::span_of(x);
  const detail::Output output(loss);
  detail::run_program<true, true>(
      queue, program, detail::Leave::results,
      [&](detail::ProgramRun& run) {
        run.add_input(detail::use_of(input));
        detail::copy_elements(queue, run.shadows().tangents.of(input), direction);
      },
      [&](detail::ProgramRun& run) { detail::seed_loss(run, output); },
      [&](detail::ProgramRun& run) {
        detail::copy_elements(queue, product, run.shadows().adjoint_tangents.of(input));
      });
}

/// The derivative of each real of `y` (the rows) in each real of `x`, from one run for each row or each column,
/// whichever are fewer. Arrays are left as they were.
template <class Program, detail::RealArray Y, detail::RealArray X>
Matrix jacobian(Queue& queue, const Program& program, const Y& y, const X& x) {
  const auto count_reals = [&](const auto& array) {
    return std::ssize(detail::read_reals(queue, detail::flat_if_dense(array)));
  };
  const auto columns = count_reals(x);
  // A result without elements may be one that the program makes.
  const auto rows =
      count_reals(y) > 0 || columns == 0
          ? count_reals(y)
          : std::ssize(detail::map_reals<true, false>(queue, program, y, x, std::vector<double>(columns)));
  detail::SameRuns runs("adjoin::jacobian", rows, detail::epsilon_of<X, Y>);
  if (rows < columns) {
    return detail::matrix_of(rows, columns, false, [&](auto seed) {
      return detail::map_reals<false, true>(queue, program, y, x, seed, &runs);
    });
  }
  return detail::matrix_of(rows, columns, true, [&](auto tangent) {
    return detail::map_reals<true, false>(queue, program, y, x, tangent, &runs);
  });
}

/// The Hessian of the one element of `loss` in the reals of `x`. Arrays are left as they were.
template <class Program, detail::RealArray Loss, detail::RealArray X>
Matrix hessian(Queue& queue, const Program& program, const Loss& loss, const X& x) {
  const auto size = std::ssize(detail::read_reals(queue, detail::flat_if_dense(x)));
  detail::SameRuns runs("adjoin::hessian", std::nullopt, detail::epsilon_of<X, Loss>);
  return detail::matrix_of(size, size, true, [&](auto tangent) {
    return detail::map_reals<true, true>(queue, program, loss, x, tangent, &runs);
  });
}

/// The checking mode. It runs the program slowly, and looks for races between the items of its launches and for arrays
/// that change behind its recorder's back. `inputs` are those in which it is to be differentiated. Arrays are left as
/// they were.
template <class Program, detail::RealArray... Inputs>
ProgramCheck check_program(Queue& queue, const Program& program, const Inputs&... inputs) {
  ProgramCheck check;
  detail::run_program<false, false>(
      queue, program, detail::Leave::inputs,
      [&]([[maybe_unused]] detail::ProgramRun& run) { (detail::add_lasting_input(run, inputs), ...); },
      detail::Ignore{}, [&](detail::ProgramRun& run) { check.findings = run.findings(); }, /*checks=*/true);
  return check;
}

/// Tests the derivative of `y` in `x`: `check_program` first, then reverse mode against central differences, real by
/// real, and against forward mode by the dot-product test. Arrays are left as they were.
template <class Program, detail::RealArray Y, detail::RealArray X>
GradientCheck check_gradient(Queue& queue, const Program& program, const Y& y, X&& x,
                             const GradientCheckOptions& options = {}) {
  const std::vector<double> at = detail::read_reals(queue, detail::flat_if_dense(x));
  const detail::Differentiated function{
      [&](auto point) {
        detail::write_reals(queue, detail::flat_if_dense(x), point);
        auto values = detail::map_reals<false, false>(queue, program, y, x, {});
        detail::write_reals(queue, detail::flat_if_dense(x), at);
        return values;
      },
      [&](auto tangent) { return detail::map_reals<true, false>(queue, program, y, x, tangent); },
      [&](auto seed) { return detail::map_reals<false, true>(queue, program, y, x, seed); }};
  const ProgramCheck hazards = adjoin::check_program(queue, program, x);
  try {
    return detail::check_gradient(function, hazards, at, detail::flat_if_dense(x).size(), detail::epsilon_of<X, Y>,
                                  options);
  } catch (...) {
    // The program may have thrown at a shifted point.
    if (std::size(detail::read_reals(queue, detail::flat_if_dense(x))) == at.size())
      detail::write_reals(queue, detail::flat_if_dense(x), at);
    throw;
  }
}

}  // namespace adjoin
