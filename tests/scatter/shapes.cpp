// Seeded random shapes, strides and skews against a plain serial loop, for every strategy. The values are chosen so
// that no order of the operations rounds, and results must be equal.
#include <algorithm>

#include "common.hpp"

using namespace adjoin;
using namespace adjoin::test;

namespace {

template <class T>
std::vector<double> numbers_in(const std::vector<T>& values) {
  std::vector<double> numbers;
  for (const T& value : values) {
    detail::for_each_scalar(
        [&]<class S>(const S& scalar) {
          if constexpr (Differentiable<S>) {
            numbers.push_back(scalar.value);
            numbers.insert(numbers.end(), std::begin(scalar.tangent), std::end(scalar.tangent));
          } else {
            numbers.push_back(static_cast<double>(scalar));
          }
        },
        value);
  }
  return numbers;
}

// Rows in a larger stretch of memory: dense, with gaps, or by columns.
struct Layout {
  Index first;
  Indices<2> extents;
  Indices<2> strides;

  Layout(std::mt19937& engine, Index rows, Index columns) : first(engine() % 4 == 0 ? 1 : 0), extents{rows, columns} {
    const std::array<Indices<2>, 5> choices{
        {{columns, 1}, {columns, 1}, {columns + 16, 1}, {columns + 1, 1}, {1, rows}}};
    strides = choices.at(engine() % choices.size());
  }

  [[nodiscard]] Index room() const { return 1 + extents[0] * (extents[1] + 16); }
  [[nodiscard]] Index at(Index row, Index column) const { return first + row * strides[0] + column * strides[1]; }

  template <class T>
  StridedSpan<T, 2> over(Array<T>& memory) const {
    return {memory.data() + first, extents, strides};
  }
};

struct Problem {
  std::mt19937 engine;
  Index rows;
  Index places;
  Index columns;
  std::vector<int> indices;
  Layout source;
  Layout destination;

  explicit Problem(unsigned seed)
      : engine(seed),
        rows(1 + static_cast<Index>(engine() % ((seed % 3 == 0 ? 2500 : 200) / (is_emulated() ? 6 : 1)))),
        places(1 + static_cast<Index>(engine() % 24)),
        columns(std::array{1, 16, 3, 8, 4}.at(seed % 5)),
        indices(random_indices(engine, rows, places + 1, seed % 2 == 0 ? 8 : 1)),
        source(engine, rows, columns),
        destination(engine, places, columns) {
    if (seed % 4 == 1) std::ranges::sort(indices);
  }
};

// `serial(old, values, rows)` gives a cell from what it held and from its segment. Index `places` is skipped.
template <class T, class Op, class Draw, class Serial>
void check_against(const Op& op, const Draw& draw, const Serial& serial,
                   const std::vector<ScatterStrategy>& tried = strategies()) {
  using R = detail::scattering::ResultOf<Op, T>;
  static unsigned seed = sizeof(T) * 100;
  for (int round = 0; round < (is_emulated() ? 2 : 6); ++round) {
    Problem problem(++seed);
    CAPTURE(seed, problem.rows, problem.places, problem.columns, typeid(T).name(), typeid(Op).name());
    std::vector<T> source(problem.source.room());
    std::vector<R> before(problem.destination.room());
    for (T& value : source) value = draw(problem.engine);
    if constexpr (std::same_as<R, T>) std::ranges::generate(before, [&] { return draw(problem.engine); });

    std::vector<R> expected = before;
    for (Index place = 0; place < problem.places; ++place) {
      std::vector<Index> rows;
      for (Index row = 0; row < problem.rows; ++row) {
        if (problem.indices[row] == place) rows.push_back(row);
      }
      for (Index column = 0; column < problem.columns && !rows.empty(); ++column) {
        std::vector<T> values;
        for (const Index row : rows) values.push_back(source[problem.source.at(row, column)]);
        R& cell = expected[problem.destination.at(place, column)];
        cell = serial(cell, values, rows);
      }
    }

    auto x = to_device(queue(), source);
    const auto indices = to_device(queue(), problem.indices);
    const auto check = [&](const auto& given, ScatterStrategy strategy) {
      CAPTURE(strategy);
      auto y = to_device(queue(), before);
      scatter_into(queue(), op, problem.destination.over(y), problem.source.over(x), given,
                   {.strategy = strategy, .out_of_range = OutOfRange::skip});
      check_close(numbers_in(host(y)), numbers_in(expected), 0);
    };
    for (const ScatterStrategy strategy : tried) check(indices, strategy);
    check(ScatterPlan(queue(), indices, problem.places, OutOfRange::skip), ScatterStrategy::automatic);
  }
}

template <class Step>
auto one_by_one(Step step) {
  return [=]<class T>(T cell, const std::vector<T>& values, const std::vector<Index>& /*rows*/) {
    for (const T& value : values) cell = static_cast<T>(step(cell, value));
    return cell;
  };
}

template <class T>
T small(std::mt19937& engine) {
  T value{};
  detail::for_each_scalar(
      [&]<class S>(S& scalar) {
        scalar = static_cast<S>(static_cast<int>(engine() % 9) - 4);
        if constexpr (Differentiable<S>) std::ranges::generate(scalar.tangent, [&] { return engine() % 4; });
      },
      value);
  return value;
}

// Mostly 1 or -1, so that long products stay in range.
template <class T>
T factor(std::mt19937& engine) {
  const std::array choices{2.0, 0.5, 1.0, -1.0};
  return T(choices.at(engine() % 64 == 0 ? engine() % 2 : 2 + engine() % 2));
}

// x -> a x + b in 16-bit halves. Composing these is associative, and does not commute.
struct Compose {
  ADJOIN_INLINE std::uint32_t operator()(std::uint32_t f, std::uint32_t g) const {
    return ((f >> 16) * (g >> 16) << 16) | (((g >> 16) * f + g) & 0xffffU);
  }
};

struct Horner {
  ADJOIN_INLINE std::uint32_t operator()(std::uint32_t a, std::uint32_t x) const { return 3 * a + x; }
};

// Those that need no atomics, and keep the rows in order.
std::vector<ScatterStrategy> orderly() {
  return {ScatterStrategy::automatic, ScatterStrategy::segments,
          on_gpu ? ScatterStrategy::segments : ScatterStrategy::copies};
}

// A total of 16 bytes has atomics only on some machines.
std::vector<ScatterStrategy> with_wide_totals() { return widest_cas() >= 16 ? strategies() : orderly(); }

const auto plus = one_by_one([](auto a, auto b) { return a + b; });
const auto times = one_by_one([](auto a, auto b) { return a * b; });
const auto over = one_by_one([](auto a, auto b) { return a / b; });
const auto greater = one_by_one([](auto a, auto b) { return a < b ? b : a; });
const auto lesser = one_by_one([](auto a, auto b) { return b < a ? b : a; });

}  // namespace

TEST_CASE("sums, differences and means") {
  check_against<float>(Sum{}, small<float>, plus);
  check_against<Half>(Sum{}, small<Half>, plus);
  check_against<Dual<float, 8>>(Sum{}, small<Dual<float, 8>>, plus);
  check_against<std::int16_t>(Difference{}, small<std::int16_t>, one_by_one([](int a, int b) { return a - b; }));
  check_against<float>(Mean{}, small<float>, [](float old, const auto& values, const auto& rows) {
    return old + plus(0.0F, values, rows) / static_cast<float>(values.size());
  });
}

TEST_CASE("products and quotients") {
  using C = Complex<float>;
  const auto turn = [](std::mt19937& engine) { return engine() % 2 == 0 ? C{factor<float>(engine)} : C{0, 1}; };
  check_against<double>(Product{}, factor<double>, times);
  check_against<C>(Product{}, turn, times);
  check_against<C>(Quotient{}, turn, over);

  const auto divisor = [](std::mt19937& engine) {
    const std::array<Index, 4> rare{Index{1} << 40, -(Index{1} << 24), 7, -3};
    return engine() % 4 == 0 ? rare.at(engine() % 4) : factor<double>(engine) > 0 ? 1 : -1;
  };
  check_against<Index>(Quotient{}, divisor, over, with_wide_totals());
  check_throws<ArgumentError>([] { host(scatter(queue(), Quotient{}, device<Index>({2, 0}), device({0, 1}))); },
                              {"row 1", "divided by zero"});
}

TEST_CASE("extremes and their positions") {
  const auto any = [](std::mt19937& engine) { return static_cast<float>(engine() % 4001) / 8 - 300; };
  check_against<float>(Max{}, any, greater);
  check_against<float>(Min{}, any, lesser);
  check_against<float>(
      ArgMin{}, small<float>,
      [](Index /*old*/, const auto& values, const auto& rows) {
        return rows[std::ranges::min_element(values) - values.begin()];
      },
      with_wide_totals());

  using D = Dual<double>;
  const auto shared = [](D old, std::vector<D> values, const auto& /*rows*/) {
    values.push_back(old);
    const double best = std::ranges::max(values, {}, &D::value).value;
    std::erase_if(values, [&](const D& x) { return x.value != best; });
    return D(best, (plus(D(0), values, {}) / static_cast<double>(values.size())).tangent[0]);
  };
  check_against<D>(Max{}, small<D>, shared, orderly());
}

TEST_CASE("a user's operators see the rows in order") {
  const auto odd = [](std::mt19937& engine) { return static_cast<std::uint32_t>(engine()) | 0x10000U; };
  check_against<std::uint32_t>(Monoid{Compose{}, 0x10000U}, odd, one_by_one(Compose{}), orderly());
  check_against<std::uint32_t>(Horner{}, odd, one_by_one(Horner{}), orderly());
  // With equal rows the order does not matter, and each atomic must apply the whole function.
  check_against<std::uint32_t>(Horner{}, [](std::mt19937& /*engine*/) { return 1U; }, one_by_one(Horner{}),
                               {ScatterStrategy::atomics});
}

TEMPLATE_TEST_CASE("gathers", "", std::int8_t, float) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Problem problem(seed);
    const auto table = counting<TestType>(problem.destination.room());
    std::vector<TestType> expected(problem.source.room(), 1);
    auto x = to_device(queue(), table);
    auto y = to_device(queue(), expected);
    for (Index row = 0; row < problem.rows; ++row) {
      for (Index column = 0; column < problem.columns && problem.indices[row] < problem.places; ++column)
        expected[problem.source.at(row, column)] = table[problem.destination.at(problem.indices[row], column)];
    }
    gather_into(queue(), problem.source.over(y), problem.destination.over(x), to_device(queue(), problem.indices),
                {.out_of_range = OutOfRange::skip});
    CHECK(host(y) == expected);
  }
}

TEST_CASE("a plan with 64-bit positions, as one of 2^31 rows has") {
  namespace impl = detail::scattering;
  Problem problem(3);
  const auto indices = to_device(queue(), problem.indices);
  auto route = impl::route_of(queue(), "test", indices, problem.places + 1, {}, {});
  route.plan = impl::make_plan(queue(), route, true);
  const auto x = to_device(queue(), counting<float>(problem.rows));
  auto y = zeros<float>(queue(), problem.places + 1);
  impl::scatter_rows<float>(queue(), route, Sum{}, impl::tensor_in(y), impl::tensor_in(x), {});
  std::vector<float> expected(y.size());
  for (Index row = 0; row < problem.rows; ++row) expected[problem.indices[row]] += static_cast<float>(row);
  CHECK(host(y) == expected);
}
