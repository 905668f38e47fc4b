// Assignments to elements, `y[i] = v` and `y(i, j) += v`, and parts of arrays, in every mode.
#include "engines.hpp"
#include "twins.hpp"

namespace adjoin::test {
namespace {

template <RealNumber R>
ADJOIN_INLINE R mean_of(const R& a, const R& b) {
  return (a + b) / 2;
}

struct EveryAssignment {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto counts) const {
    const Index i = item.index();
    auto old = x[i];
    x[i] = sin(old);
    old += 1;
    y(i, 0) = old * x[i];
    y(i, 1) = y[{i, 0}];
    y(i, 1) += x(i);
    y(i, 1) *= old;
    y(i, 0) -= 3;
    y(i, 0) /= 2 + x[i];
    counts(i) = 2;
    counts(i) += 1;
    const auto u = y(i, 0);
    y(i, 1) -= mean_of(x[i], counts(i) * (u < -1 ? u : 0.1 * u));
  }
};

double every_assignment(const Reals& x) {
  Reals y;
  for (const double value : x) {
    const double sine = std::sin(value);
    const double first = ((value + 1) * sine - 3) / (2 + sine);
    y.push_back(first);
    y.push_back((value + 2) * sine * (value + 1) - (sine + 3 * (first < -1 ? first : 0.1 * first)) / 2);
  }
  return weighted_sum(y);
}

TEST_CASE("elements are assigned to, and a copy of one stays a value") {
  auto counts = zeros<int>(queue(), 9);
  const auto program = [&](auto& q, auto& loss, auto& x) {
    auto y = zeros<double>(q, x.size(), 2);
    launch(q, EveryAssignment{}, x.size(), y, x, counts);
    launch(q, WeightedSum{}, y.size(), sum_into(loss), Span<const double>(y.data(), y.size()));
  };
  check_against_twin(program, every_assignment, random_reals(9, 1, -1, 2));
  CHECK(to_host(queue(), counts) == std::vector(9, 3));
}

struct Square {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, auto flags) const {
    const Index i = item.index();
    y[i] = x[i] * x[i];
    flags[i] = 7;
  }
};

TEST_CASE("an assignment is a store: its seed may be read-only, and reverse changes no value") {
  Queue& q = queue();
  auto x = to_device<float>(q, {2, 3});
  auto y = zeros<float>(q, 2);
  auto seeds = to_device<float>(q, {1, 10});
  auto dx = zeros<float>(q, 2);
  auto flags = zeros<int>(q, 2);
  CHECK(reverse_engine(q, Square{}, 2, Duplicated{y, read_only(seeds)}, Duplicated{x, dx}, flags) == usual_engine);
  reverse(q, Square{}, 2, Duplicated{y, read_only(seeds)}, Duplicated{x, dx}, flags);
  CHECK(reals_of(dx) == Reals{4, 60});
  CHECK(reals_of(y) == Reals{0, 0});
  CHECK(to_host(q, flags) == std::vector{0, 0});

  SECTION("floats among doubles") {
    auto wide = to_device<double>(q, {2, 3});
    auto d_wide = to_device<double>(q, {1, 1});
    forward(q, Square{}, 2, Duplicated{y, seeds}, Duplicated{wide, d_wide}, flags);
    CHECK(reals_of(y) == Reals{4, 9});
    CHECK(reals_of(seeds) == Reals{4, 6});
    reverse(q, Square{}, 2, Duplicated{y, seeds}, Duplicated{wide, d_wide}, flags);
    CHECK(reals_of(d_wide) == Reals{17, 37});
    CHECK(reals_of(seeds) == Reals{0, 0});
  }
}

template <class Real>
struct Body {
  Vec3<Real> position;
  Real mass;
  int kind;
  ADJOIN_FIELDS(position, mass, kind)
};

struct MakeBodies {
  ADJOIN_KERNEL void operator()(auto item, auto bodies, auto arms, auto x) const {
    const Index i = item.index();
    arms[i] = {x[i], 2 * x[i], x[i] * x[i]};
    arms[i] += arms[i] * x[i];
    auto body = bodies[i];
    body.position = arms[i];
    body.mass = exp(x[i]);
    body.kind = 2;
    bodies[i] = body;
  }
};

struct Inertia {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto bodies) const {
    const auto& body = bodies[item.index()];
    sum += body.kind * body.mass * dot(body.position, body.position);
  }
};

TEST_CASE("vectors and structs are assigned whole") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto bodies = zeros<Body<double>>(q, x.size());
    auto arms = zeros<PaddedVec3<double>>(q, x.size());
    launch(q, MakeBodies{}, x.size(), own(bodies), arms, read_only(x));
    launch(q, Inertia{}, x.size(), sum_into(loss), bodies);
  };
  const auto twin = [](const Reals& x) {
    double sum = 0;
    for (const double v : x) sum += 2 * std::exp(v) * (1 + v) * (1 + v) * (5 * v * v + v * v * v * v);
    return sum;
  };
  check_against_twin<false>(program, twin, random_reals(5, 2));
}

struct SetMass {
  ADJOIN_KERNEL void operator()(auto item, auto bodies) const { bodies[item.index()].mass = 2; }
};

TEST_CASE("a field is assigned to under launch, and with derivatives that is an error") {
  Queue& q = queue();
  auto bodies = zeros<Body<float>>(q, 1);
  auto shadows = zeros<Body<float>>(q, 1);
  launch(q, SetMass{}, 1, bodies);
  CHECK(to_host(q, bodies)[0].mass == 2);
  forward(q, SetMass{}, 1, Duplicated{bodies, shadows});
  check_throws<KernelError>([&] { q.synchronize(); }, {"a field of an element", "assign that whole"});
  check_throws<KernelError>(
      [&] {
        reverse(q, SetMass{}, 1, Duplicated{bodies, shadows});
        q.synchronize();
      },
      {"a field of an element"});
}

struct Mirror {
  static constexpr int group_shape = 32;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto y, auto x, auto tile) const {
    group.each([&](auto item) ADJOIN_LAMBDA { tile[item.local_index()] = x[item.index()]; });
    group.each([&](auto item) ADJOIN_LAMBDA { tile[item.local_index()] *= x[item.index()]; });
    group.each([&](auto item) ADJOIN_LAMBDA { y(item.index()) = tile(31 - item.local_index()); });
  }
};

TEST_CASE("local arrays are assigned to in phases") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto y = zeros<double>(q, 64);
    launch(q, Mirror{}, 64, y, read_only(x), local<double, 32>());
    launch(q, WeightedSum{}, 64, sum_into(loss), read_only(y));
  };
  const auto twin = [](const Reals& x) {
    Reals y(64);
    for (std::size_t k = 0; k < 64; ++k) y[k ^ 31U] = x[k] * x[k];
    return weighted_sum(y);
  };
  check_against_twin<false>(program, twin, random_reals(64, 3));
}

struct OutsidePhase {
  ADJOIN_KERNEL void operator()(Workgroup auto /*group*/, auto y) const { y[0] = 1; }
};

TEST_CASE("an assignment between phases is an error") {
  auto y = zeros<float>(queue(), 1);
  launch(queue(), OutsidePhase{}, 1, y);
  check_throws<KernelError>([] { queue().synchronize(); }, {"outside a phase"});
}

struct Tally {
  ADJOIN_KERNEL void operator()(auto item, auto bins, auto x) const { bins[item.index() % 2] += x[item.index()]; }
};

TEST_CASE("many items add with += to a privatized array, and the checking mode finds that race in a plain one") {
  Queue& q = queue();
  auto x = to_device(q, Reals(4096, 0.5));
  auto bins = zeros<double>(q, 2);
  launch(q, Tally{}, 4096, privatized(bins), x);
  CHECK(reals_of(bins) == Reals{1024, 1024});
  const auto racy = [&](auto& recorder) { launch(recorder, Tally{}, 4096, bins, read_only(x)); };
  const ProgramCheck check = check_program(q, racy, x);
  REQUIRE(check.findings.size() == 1);
  check_message(check.findings[0], {"argument 1", "race"});
}

struct Smooth {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const Index i = item.index();
    if (i > 0 && i + 1 < x.size()) y(i) = x(i - 1) * x(i + 1);
  }
};

TEST_CASE("the gather of a stencil follows assignments") {
  Queue& q = queue();
  auto x = to_device<double>(q, {1, 2, 3, 4, 5});
  auto y = zeros<double>(q, 5);
  const auto seeds = to_device(q, Reals(5, 1));
  auto dx = zeros<double>(q, 5);
  reverse(q, Smooth{}, 5, Duplicated{y, seeds}, Duplicated{stencil<Star<1>>(x), dx});
  CHECK(reals_of(dx) == Reals{3, 4, 6, 2, 3});
}

struct Parts {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const {
    const auto row = subview(x, item.index());
    const auto tail = subview(row, std::pair{1, 3});
    const auto column = subview(y, AllIndices{}, item.index());
    for (Index k = 0; k < tail.size(); ++k) column[k] = row(0) * tail[k];
    column.add(1, row[1]);
  }
};

TEST_CASE("rows, columns and intervals of arrays") {
  const auto program = [](auto& q, auto& loss, auto& x) {
    auto y = zeros<double>(q, 2, 4);
    launch(q, Parts{}, 4, y, Span<double, 2>(x.data(), 4, 3));
    launch(q, WeightedSum{}, 8, sum_into(loss), Span<const double>(y.data(), 8));
  };
  const auto twin = [](const Reals& x) {
    Reals y(8);
    for (std::size_t i = 0; i < 4; ++i) {
      y[i] = x[3 * i] * x[3 * i + 1];
      y[4 + i] = x[3 * i] * x[3 * i + 2] + x[3 * i + 1];
    }
    return weighted_sum(y);
  };
  check_against_twin<false>(program, twin, random_reals(12, 4));
}

}  // namespace
}  // namespace adjoin::test
