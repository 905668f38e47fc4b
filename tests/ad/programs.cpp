// Derivatives of host functions.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using test::reals_of;
using Reals = std::vector<double>;

struct Multiply {
  static constexpr int tape_capacity = 8;

  ADJOIN_KERNEL void operator()(auto item, auto y, auto a, auto b) const {
    y.store(item.index(), a[item.index()] * b[item.index()]);
  }
};

TEST_CASE("an array that is overwritten later keeps its gradient") {
  auto x = to_device<double>(queue(), {3});
  auto y = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  gradient(
      queue(),
      [&](auto& q) {
        launch(q, Multiply{}, 1, y, read_only(x), read_only(x));
        fill(q, x, 100);
      },
      y, Duplicated{x, d_x});
  CHECK(reals_of(d_x) == Reals{6});
  CHECK(reals_of(x) == Reals{100});
  CHECK(reals_of(y) == Reals{9});
}

TEST_CASE("every mode of a program with a temporary and parts of arrays") {
  auto x = to_device<double>(queue(), {3, 2});
  auto y = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) {
    auto square = zeros<double>(q, 1);
    const auto first = read_only(x).rows(0, 1);
    launch(q, Multiply{}, 1, y, first, first);
    copy(q, square, y);
    q.synchronize();
    launch(q, Multiply{}, 1, y, read_only(square), read_only(x).rows(1, 1));
  };
  CHECK(jacobian(queue(), program, y, x).values == Reals{12, 9});
  CHECK(hessian(queue(), program, y, x).values == Reals{4, 6, 6, 0});
  CHECK(reals_of(y) == Reals{0});

  auto direction = to_device<double>(queue(), {1, 1});
  auto result = zeros<double>(queue(), 2);
  hvp(queue(), program, result, y, x, direction);
  CHECK(reals_of(result) == Reals{10, 6});
  auto d_y = zeros<double>(queue(), 1);
  jvp(queue(), program, Duplicated{x, direction}, Duplicated{y, d_y});
  CHECK(reals_of(d_y) == Reals{21});
}

struct Chain {
  static constexpr int tape_capacity = 24;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto k) const {
    energy.add(k[item.index()] * adjoin::cos(x[item.index() + 1] - x[item.index()]));
  }
};

struct Kick {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto item, auto x, auto slope) const {
    x.store(item.index(), x[item.index()] - 0.05 * slope[item.index()]);
  }
};

// Gradient descent on a chain: positions, then stiffnesses, in one array.
struct Descent {
  Span<double> state;
  Span<double> energy;
  Index steps;

  void operator()(auto& q) const {
    const auto x = state.rows(0, 4);
    const auto k = read_only(state).rows(4, 3);
    checkpointed(q, steps, [x, k, *this](auto& on, Index /*step*/) {
      auto slope = zeros<double>(on, 4);
      reverse(on, Chain{}, 3, Duplicated{sum_into(energy), 1.0}, Duplicated{read_only(x), slope}, k);
      launch(on, Kick{}, 4, own(x), read_only(slope));
    });
  }
};

TEST_CASE("a checkpointed program that holds gradients agrees with finite differences") {
  for (const Index steps : {0, 1, 11}) {
    auto state = to_device(queue(), test::random_reals(7, 4));
    auto energy = zeros<double>(queue(), 1);
    const GradientCheck check =
        check_gradient(queue(), Descent{state, energy, steps}, state, state, {.tolerance = 1e-8});
    CAPTURE(steps, check.message);
    CHECK(check.passed);
  }
}

// A wrong rule: it forgets the second factor.
struct MultiplyWrongly : Multiply {
  void reverse(Queue& on, const auto& /*range*/, const auto& y, const auto& a, const auto& /*b*/) const {
    copy(on, a.shadow, y.shadow);
  }
};

TEST_CASE("check_gradient names the worst element") {
  auto a = to_device<double>(queue(), {1, 1, 1});
  const auto b = to_device<double>(queue(), {1, 9, 1});
  auto y = zeros<double>(queue(), 3);
  const GradientCheck check =
      check_gradient(queue(), [&](auto& q) { launch(q, MultiplyWrongly{}, 3, y, read_only(a), b); }, y, a);
  CHECK(!check);
  CHECK(check.worst_element == 1);
  check_close({check.by_differences}, {9 * check.by_reverse}, 1e-9);
  CHECK(check.dot_product_error > 0.1);
  test::check_message(check.message, {"is wrong", "element 1"});
}

TEST_CASE("checkpoints keep memory to the square root of the steps") {
  auto x = to_device<double>(queue(), {1, 1, 1, 1});
  auto seed = to_device<double>(queue(), {1, 1, 1, 1});
  const auto slope = zeros<double>(queue(), 4);
  const auto peak_for = [&](Index steps) {
    Index peak = 0;
    vjp(
        queue(),
        [&](auto& q) {
          checkpointed(q, steps, [&](auto& on, Index /*step*/) {
            launch(on, Kick{}, 4, own(x), slope);
            peak = std::max(peak, allocated_bytes());
          });
        },
        Duplicated{x, seed});
    return peak - allocated_bytes();
  };
  const Index short_run = peak_for(100);
  CHECK(short_run > 0);
  CHECK(peak_for(1600) <= 4 * short_run);
}

TEST_CASE("a program that uses the outer queue by mistake is refused") {
  auto x = to_device<double>(queue(), {3});
  auto y = zeros<double>(queue(), 1);
  auto d_x = zeros<double>(queue(), 1);
  const auto gradient_with = [&](const std::function<void(Queue&)>& work, bool outer) {
    gradient(queue(), [&](auto& q) { work(outer ? queue() : q.unrecorded()); }, y, Duplicated{x, d_x});
  };
  const auto square = [&](Queue& on) { launch(on, Multiply{}, 1, y, read_only(x), read_only(x)); };
  test::check_throws<DerivativeError>([&] { gradient_with(square, true); }, {"Multiply", "unrecorded"});
  test::check_throws<DerivativeError>([&] { gradient_with([&](Queue& on) { copy(on, y, x); }, true); }, {"copy"});
  gradient_with(square, false);
  CHECK(reals_of(d_x) == Reals{0});
}

TEST_CASE("floats and doubles mix in every mode") {
  auto x = to_device<float>(queue(), {3});
  auto y = to_device<double>(queue(), {2});
  auto z = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) {
    launch(q, Multiply{}, 1, z, read_only(x), read_only(y));
    launch(q, Multiply{}, 1, y, read_only(x), read_only(z));
  };
  CHECK(hessian(queue(), program, y, x).values == Reals{4});
}

struct StoreFirstAddSecond {
  static constexpr int tape_capacity = 16;

  ADJOIN_KERNEL void operator()(auto /*item*/, auto y, auto x) const {
    y.store(0, x[0]);
    y.add(1, x[1]);
  }
};

TEST_CASE("what is stored in an inactive array is a constant, whatever was there") {
  auto x = to_device<double>(queue(), {2, 3, 4});
  auto y = zeros<double>(queue(), 3);
  const auto program = [&](auto& q) {
    launch(q, Multiply{}, 3, y, read_only(x), read_only(x));
    launch(q, StoreFirstAddSecond{}, 1, inactive(y), read_only(x));
  };
  auto d_x = to_device<double>(queue(), {1, 1, 1});
  auto d_y = zeros<double>(queue(), 3);
  jvp(queue(), program, Duplicated{x, d_x}, Duplicated{y, d_y});
  CHECK(reals_of(d_y) == Reals{0, 6, 8});
  fill(queue(), d_y, 1);
  clear(queue(), d_x);
  vjp(queue(), program, Duplicated{x, d_x}, Duplicated{y, d_y});
  CHECK(reals_of(d_x) == Reals{0, 6, 8});
  test::check_throws<DerivativeError>([&] { vjp(queue(), program, Duplicated{x, d_x}, Duplicated{y, x}); },
                                      {"shadow of array 2", "values of array 1"});
}

TEST_CASE("checkpoints nest, and refuse steps that do something else when run again") {
  enum Mistake { none, swapped_by_reference, timed_by_reference, kept_temporary };
  const auto slope = [](Mistake mistake) {
    auto x = to_device<double>(queue(), {1, 0});
    auto seeds = to_device<double>(queue(), {1, 0});
    Span<double> now = x.span().rows(0, 1);
    Span<double> next = x.span().rows(1, 1);
    Array<double> kept;
    double time = 0;
    const auto step = [&](auto& q, Index /*step*/) {
      auto factor = zeros<double>(q, 1);
      fill(q, factor, mistake == timed_by_reference ? ++time : 2);
      checkpointed(q, 2, [&, by = read_only(factor)](auto& on, Index /*half*/) {
        launch(on, Multiply{}, 1, next, read_only(now), by);
        copy(on, now, next);
      });
      if (mistake == swapped_by_reference) std::swap(now, next);
      if (mistake == kept_temporary) kept = std::move(factor);
    };
    vjp(queue(), [&](auto& q) { checkpointed(q, 5, step); }, Duplicated{x, seeds});
    return reals_of(seeds)[0];
  };
  CHECK(slope(none) == 1024);
  test::check_throws<DerivativeError>([&] { slope(swapped_by_reference); }, {"checkpointed", "by value"});
  test::check_throws<DerivativeError>([&] { slope(timed_by_reference); }, {"checkpointed", "by value"});
  test::check_throws<DerivativeError>([&] { slope(kept_temporary); }, {"checkpointed", "outlives"});
}

// Multiplies x by a number on the host.
struct Scale {
  Span<double> x;
  double by;
  ADJOIN_FIELDS(x, by)

  void run(Queue& on) const {
    const std::vector<double> values{by * to_host(on, x)[0]};
    copy(on, x, values);
    on.synchronize();
  }
  void reverse(Queue& on, auto& adjoints) const { Scale{adjoints.of(x), by}.run(on); }
};

TEST_CASE("checkpoints compare constant arrays and the fields of operations, which must list their arrays") {
  enum Mistake { none, batch_by_reference, field_by_reference, unlisted };
  const auto slope = [](Mistake mistake) {
    auto x = to_device<double>(queue(), {1});
    auto next = zeros<double>(queue(), 1);
    auto seeds = to_device<double>(queue(), {1});
    const auto factors = to_device<double>(queue(), {2, 3, 4, 5});
    Index calls = 0;
    const auto step = [&](auto& q, Index k) {
      const auto by = factors.span().rows(mistake == batch_by_reference ? calls % 3 : k, 1);
      launch(q, Multiply{}, 1, next, read_only(x), inactive(by));
      copy(q, x, next);
      const Scale scale{x, mistake == field_by_reference ? static_cast<double>(calls) : 10};
      run_operation(q, scale, mistake == unlisted ? next : x);
      ++calls;
    };
    vjp(queue(), [&](auto& q) { checkpointed(q, 2, step); }, Duplicated{x, seeds});
    return reals_of(seeds)[0];
  };
  CHECK(slope(none) == 600);
  test::check_throws<DerivativeError>([&] { slope(batch_by_reference); }, {"checkpointed", "by value"});
  test::check_throws<DerivativeError>([&] { slope(field_by_reference); }, {"checkpointed", "by value"});
  // Writing an array that is not listed is warned of before the adjoint refuses it.
  const Intended changed(Warning::unrecorded_change);
  const Intended lost(Warning::lost_result);
  test::check_throws<DerivativeError>([&] { slope(unlisted); }, {"run_operation", "does not list"});
}

}  // namespace
}  // namespace adjoin
