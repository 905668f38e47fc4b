// Every rule against long double, to second order, from the smallest normal number to the largest.
//
// Wherever a function's value is finite, each derivative that is in range must be accurate, and one that underflows
// must be tiny.
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/ad/scalars/geometry.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

// A GPU's compiler has no long double, and some hosts have none with a wider range than double.
#if ADJOIN_BACKEND_OPENMP && __LDBL_MAX_EXP__ >= 8 * __DBL_MAX_EXP__

using Wide = long double;
using Jet = std::array<Wide, 3>;  // A value and its first two derivatives.
template <class T>
using Limits = std::numeric_limits<T>;
template <class T, int N = 1>
using Twice = Dual<Dual<T, N>, N>;

constexpr Wide pi = std::numbers::pi_v<Wide>;

// Both ends of the range, random sizes between them, and more of the sizes that are usual or close to 1.
template <class T>
std::vector<T> sizes(std::size_t count, unsigned seed) {
  std::vector<T> all{Limits<T>::min(), Limits<T>::max(), 8, 10, 25, T(4e19)};
  for (const double power : test::random_reals(count, seed, Limits<T>::min_exponent - 1, Limits<T>::max_exponent))
    all.push_back(static_cast<T>(std::exp2(power)));
  for (const double power : test::random_reals(count / 2, seed + 1, -10, 10))
    all.push_back(static_cast<T>(std::exp2(power)));
  for (const double power : test::random_reals(count / 8, seed + 2, 1 - Limits<T>::digits, -1))
    all.insert(all.end(), {static_cast<T>(1 - std::exp2(power)), static_cast<T>(1 + std::exp2(power))});
  return all;
}

// Whether `actual` is within so many roundings of `size`. If that is out of range, anything will do.
template <class T>
bool is_near(T actual, Wide expected, Wide size, Wide roundings) {
  if (!(size <= Limits<T>::max() / 2)) return true;
  return std::abs(actual - expected) <= roundings * Limits<T>::epsilon() * (size + Limits<T>::min());
}

template <class T>
void check_function(const std::string& name, Twice<T> (*function)(Twice<T>), Jet (*exact)(Wide),
                    Wide (*roundings)(Wide)) {
  for (const T size : sizes<T>(400, 1)) {
    for (const T x : {size, -size}) {
      const Jet expected = exact(x);
      if (!(std::abs(expected[0]) <= Limits<T>::max())) continue;
      const Twice<T> y = function(Twice<T>::variable(Dual<T>::variable(x)));
      const T actual[]{y.value.value, y.tangent[0].value, y.tangent[0].tangent[0]};
      for (int order = 0; order < 3; ++order) {
        if (is_near(actual[order], expected[order], std::abs(expected[order]), roundings(x))) continue;
        FAIL_CHECK(name << " at " << x << ", order " << order << ": " << actual[order] << " for " << expected[order]);
        return;
      }
    }
  }
}

TEMPLATE_TEST_CASE("functions of one number have their closed forms' derivatives", "", float, double) {
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define CHECK_WITHIN(roundings, function, ...)                                                        \
  check_function<TestType>(                                                                           \
      #function, [](Twice<TestType> x) { return function; }, [](Wide x) { return Jet{__VA_ARGS__}; }, \
      []([[maybe_unused]] Wide x) -> Wide { return roundings; })
  // NOLINTEND(bugprone-macro-parentheses)
#define CHECK_RULE(...) CHECK_WITHIN(8, __VA_ARGS__)
  constexpr Wide ln2 = std::numbers::ln2_v<Wide>;
  constexpr Wide ln10 = std::numbers::ln10_v<Wide>;
  constexpr Wide bell = 2 * std::numbers::inv_sqrtpi_v<Wide>;
  CHECK_RULE(sqrt(x), sqrtl(x), powl(x, -0.5) / 2, -powl(x, -1.5) / 4);
  CHECK_RULE(rsqrt(x), powl(x, -0.5), -powl(x, -1.5) / 2, 3 * powl(x, -2.5) / 4);
  CHECK_RULE(fast_rsqrt(x), powl(x, -0.5), -powl(x, -1.5) / 2, 3 * powl(x, -2.5) / 4);
  CHECK_RULE(1 / x, 1 / x, -1 / (x * x), 2 / (x * x * x));
  CHECK_RULE(fast_inverse(x), 1 / x, -1 / (x * x), 2 / (x * x * x));
  CHECK_RULE(power<3>(x), x * x * x, 3 * x * x, 6 * x);
  // The C library's cube root is only within 4 roundings, and the second derivative is its fifth power.
  CHECK_WITHIN(24, cbrt(x), cbrtl(x), cbrtl(x) / (3 * x), -2 * cbrtl(x) / (9 * x * x));
  CHECK_RULE(exp(x), expl(x), expl(x), expl(x));
  CHECK_RULE(fast_exp(x), expl(x), expl(x), expl(x));
  CHECK_RULE(exp2(x), exp2l(x), ln2 * exp2l(x), ln2 * ln2 * exp2l(x));
  CHECK_RULE(expm1(x), expm1l(x), expl(x), expl(x));
  CHECK_RULE(log(x), logl(x), 1 / x, -1 / (x * x));
  CHECK_RULE(log2(x), log2l(x), 1 / (ln2 * x), -1 / (ln2 * x * x));
  CHECK_RULE(log10(x), log10l(x), 1 / (ln10 * x), -1 / (ln10 * x * x));
  CHECK_RULE(log1p(x), log1pl(x), 1 / (1 + x), -powl(1 + x, -2));
  CHECK_RULE(sin(x), sinl(x), cosl(x), -sinl(x));
  CHECK_RULE(cos(x), cosl(x), -sinl(x), -cosl(x));
  CHECK_RULE(tan(x), tanl(x), powl(cosl(x), -2), 2 * sinl(x) * powl(cosl(x), -3));
  CHECK_RULE(asin(x), asinl(x), powl((1 - x) * (1 + x), -0.5), x * powl((1 - x) * (1 + x), -1.5));
  CHECK_RULE(acos(x), acosl(x), -powl((1 - x) * (1 + x), -0.5), -x * powl((1 - x) * (1 + x), -1.5));
  CHECK_RULE(atan(x), atanl(x), 1 / (1 + x * x), -2 * x * powl(1 + x * x, -2));
  CHECK_RULE(sinh(x), sinhl(x), coshl(x), sinhl(x));
  CHECK_RULE(cosh(x), coshl(x), sinhl(x), coshl(x));
  CHECK_RULE(tanh(x), tanhl(x), powl(coshl(x), -2), -2 * tanhl(x) * powl(coshl(x), -2));
  CHECK_RULE(asinh(x), asinhl(x), powl(1 + x * x, -0.5), -x * powl(1 + x * x, -1.5));
  CHECK_RULE(acosh(x), acoshl(x), powl((x - 1) * (x + 1), -0.5), -x * powl((x - 1) * (x + 1), -1.5));
  CHECK_RULE(atanh(x), atanhl(x), 1 / ((1 - x) * (1 + x)), 2 * x * powl((1 - x) * (1 + x), -2));
  CHECK_RULE(abs(x), fabsl(x), copysignl(1, x), 0);
  // Rounding x² changes exp(-x²) by up to x² / 2 roundings. Beyond 30 that has underflowed in any precision.
  CHECK_WITHIN(8 + fminl(x * x, 900), erf(x), erfl(x), bell * expl(-x * x), -2 * bell * x * expl(-x * x));
  CHECK_WITHIN(8 + fminl(x * x, 900), erfc(x), erfcl(x), -bell * expl(-x * x), 2 * bell * x * expl(-x * x));
#undef CHECK_RULE
#undef CHECK_WITHIN
}

// The first two derivatives of log Γ, by the recurrence up to 200 and Stirling's series (DLMF 5.5, 5.11 and 5.15).
std::array<Wide, 2> polygammas(Wide x) {
  if (x < 0) {
    const auto [first, second] = polygammas(1 - x);
    const Wide turn = pi * std::remainder(x, 1.0L);
    return {first - pi / std::tan(turn), std::pow(pi / std::sin(turn), 2) - second};
  }
  Wide first = 0;
  Wide second = 0;
  while (x < 200) {
    first -= 1 / x;
    second += 1 / (x * x);
    x += 1;
  }
  const Wide u = 1 / (x * x);
  return {first + std::log(x) - 1 / (2 * x) - u / 12 + u * u / 120 - u * u * u / 252,
          second + u / 2 + (1 + u / 6 - u * u / 30 + u * u * u / 42) / x};
}

TEMPLATE_TEST_CASE("the gamma functions have the derivatives of Stirling's series", "", float, double) {
  using T = TestType;
  for (const T size : sizes<T>(200, 2)) {
    for (const T x : {size, -size}) {
      if (x < 0 && x == std::rint(x)) continue;
      CAPTURE(x);
      const auto [first, second] = polygammas(x);
      // The first has zeros, near which it is a difference of terms of this size.
      const Wide terms = std::abs(first) + std::log(10 + Wide{size});
      const auto moving = Twice<T>::variable(Dual<T>::variable(x));
      const Dual<T> of_logarithm = lgamma(moving).tangent[0];
      REQUIRE(is_near(of_logarithm.value, first, terms, 8));
      REQUIRE(is_near(of_logarithm.tangent[0], second, second, 8));
      const Wide gamma = std::tgamma(Wide{x});
      if (!std::isnormal(static_cast<T>(gamma))) continue;
      const Dual<T> slope = tgamma(moving).tangent[0];
      REQUIRE(is_near(slope.value, gamma * first, std::abs(gamma) * terms, 16));
      REQUIRE(
          is_near(slope.tangent[0], gamma * (first * first + second), std::abs(gamma) * (terms * terms + second), 16));
    }
  }
}

// A value, its derivatives in x and y, and its second derivatives in xx, xy and yy.
using Jet2 = std::array<Wide, 6>;

// Each exact derivative is measured against its `size`, which is larger only where it is a sum that may cancel.
struct Exact {
  Jet2 values;
  Jet2 sizes{};
};

template <class T>
void check_pair(const std::string& name, Twice<T, 2> (*function)(Twice<T, 2>, Twice<T, 2>), T x, T y,
                const Exact& exact, Wide roundings = 8) {
  const auto moving = [](T at, int k) { return Twice<T, 2>::variable(Dual<T, 2>::variable(at, k), k); };
  if (!std::isnormal(static_cast<T>(exact.values[0]))) return;
  const auto f = function(moving(x, 0), moving(y, 1));
  const T actual[]{f.value.value,           f.tangent[0].value,      f.tangent[1].value,
                   f.tangent[0].tangent[0], f.tangent[0].tangent[1], f.tangent[1].tangent[1]};
  const auto is_finite = [&](int k) { return std::abs(exact.values[k]) <= Limits<T>::max(); };
  // Once a slope has overflowed, nothing is promised of the next order.
  for (int k = 0; k < (is_finite(1) && is_finite(2) ? 6 : 3); ++k) {
    if (!is_near(actual[k], exact.values[k], std::max(std::abs(exact.values[k]), exact.sizes[k]), roundings))
      FAIL(name << " at " << x << ", " << y << ", entry " << k << ": " << actual[k] << " for " << exact.values[k]);
  }
}

TEMPLATE_TEST_CASE("functions of two numbers have their closed forms' derivatives", "", float, double) {
  using T = TestType;
  int count = 0;
  for (const T first : sizes<T>(48, 3)) {
    for (const T second : sizes<T>(48, 6)) {
      const T a = ++count % 2 == 0 ? first : -first;
      const T b = count % 3 == 0 ? -second : second;
      const Wide x = a;
      const Wide y = b;
      check_pair<T>("x / y", [](auto p, auto q) { return p / q; }, a, b,
                    {{x / y, 1 / y, -x / (y * y), 0, -1 / (y * y), 2 * x / (y * y * y)}});
      const Wide r = std::hypot(x, y);
      const Wide r2 = r * r;
      check_pair<T>(
          "hypot", [](auto p, auto q) { return hypot(p, q); }, a, b,
          {{r, x / r, y / r, y * y / (r * r2), -x * y / (r * r2), x * x / (r * r2)}, {0, 0, 0, 1 / r, 1 / r, 1 / r}});
      const Wide twist = 2 * x * y / (r2 * r2);
      check_pair<T>("atan2", [](auto p, auto q) { return atan2(p, q); }, a, b,
                    {{std::atan2(x, y), y / r2, -x / r2, -twist, (x * x - y * y) / (r2 * r2), twist},
                     {0, 0, 0, 1 / r2, 1 / r2, 1 / r2}});
      check_pair<T>("fmod", [](auto p, auto q) { return fmod(p, q); }, a, b,
                    {{std::fmod(x, y), 1, -std::trunc(x / y), 0, 0, 0}});
    }
  }
}

TEMPLATE_TEST_CASE("powers have their closed forms' derivatives", "", float, double) {
  using T = TestType;
  // The exponents are multiples of 2^-10, so that subtracting 1 from them is exact.
  for (const T base : sizes<T>(200, 9)) {
    for (const T exponent :
         {0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 0x1p-10, -0x1p-5, 1 + 0x1p-10, 40.0, -300.0, 5000.0}) {
      const Wide x = base;
      const Wide y = exponent;
      const Wide value = std::pow(x, y);
      const Wide log = std::log(x);
      // The mixed derivative is the logarithm times the slope in x, which may be subnormal and have few digits.
      const Wide mixed_terms = value / x + (std::abs(y * value / x) + Limits<T>::min()) * std::abs(log);
      check_pair<T>("pow", [](auto p, auto q) { return pow(p, q); }, base, exponent,
                    {{value, y * value / x, value * log, y * (y - 1) * value / (x * x), value / x * (1 + y * log),
                      value * log * log},
                     {0, 0, 0, 0, mixed_terms, 0}});
      if (exponent != std::rint(exponent)) continue;
      const Wide mirrored = std::pow(-x, y);
      check_pair<T>("pow of a negative base", [](auto p, auto q) { return pow(p, stop_gradient(q)); }, -base, exponent,
                    {{mirrored, -y * mirrored / x, 0, y * (y - 1) * mirrored / (x * x), 0, 0}});
    }
  }
}

template <class T>
using Points = Vec<Vec3<T>, 4>;

enum class Measure { norm, direction, distance, angle, dihedral };

template <class T>
T measured(Measure measure, const Points<T>& p) {
  if (measure == Measure::norm) return norm(p[0]);
  if (measure == Measure::direction) return normalize(p[0])[1];
  if (measure == Measure::distance) return distance(p[0], p[1]);
  return measure == Measure::angle ? angle(p[0], p[1], p[2]) : dihedral(p[0], p[1], p[2], p[3]);
}

// The definitions, from the functions that are tested above. In long double none of their products leaves the range.
template <class T>
T defined(Measure measure, const Points<T>& p) {
  const auto length = [](const Vec3<T>& v) { return sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]); };
  const auto unit = [&](const Vec3<T>& v) { return v / length(v); };
  if (measure == Measure::norm) return length(p[0]);
  if (measure == Measure::direction) return unit(p[0])[1];
  if (measure == Measure::distance) return length(p[0] - p[1]);
  const Vec3<T> axis = unit(p[2] - p[1]);
  if (measure == Measure::angle) return acos(dot(unit(p[0] - p[1]), axis));
  const Vec3<T> m = cross(unit(p[1] - p[0]), axis);
  const Vec3<T> n = cross(axis, unit(p[3] - p[2]));
  return atan2(dot(cross(m, n), axis), dot(m, n));
}

// Takes derivatives along two random directions, in which point k moves at up to `speeds[k]`. The measure's own size is
// `size`, and `rate` is the largest speed relative to an arm.
template <class T>
void check_measure(Measure measure, const Points<T>& points, const Vec<T, 4>& speeds, Wide size, Wide rate,
                   unsigned seed) {
  const auto random = test::random_reals(24, seed);
  Points<Twice<T>> narrow{};
  Points<Twice<Wide>> wide{};
  for (int k = 0; k < 12; ++k) {
    const auto velocity = [&](int which) { return static_cast<T>(random[2 * k + which]) * speeds[k / 3]; };
    narrow[k / 3][k % 3] = {Dual<T>(points[k / 3][k % 3], velocity(0)), Dual<T>(velocity(1))};
    wide[k / 3][k % 3] = Twice<Wide>(narrow[k / 3][k % 3]);
  }
  const Twice<T> actual = measured(measure, narrow);
  const Twice<Wide> exact = defined(measure, wide);
  CAPTURE(measure, points[0][0], points[2][0], speeds[0]);
  REQUIRE(is_near(actual.value.value, exact.value.value, size, 8));
  // A derivative is a sum over 12 coordinates, or over their pairs.
  REQUIRE(is_near(actual.tangent[0].value, exact.tangent[0].value, 4 * size * rate, 8));
  REQUIRE(is_near(actual.tangent[0].tangent[0], exact.tangent[0].tangent[0], 16 * size * rate * rate, 8));
}

TEMPLATE_TEST_CASE("lengths and angles have their definitions' derivatives at every scale", "", float, double) {
  using T = TestType;
  const Points<T> shape{{{0.6, -0.5, 0.3}, {0, 0, 0}, {0.2, 0.6, 0.55}, {-0.5, 0.9, 0.25}}};
  const auto all = sizes<T>(120, 12);
  unsigned seed = 0;
  for (const T size : all) {
    const Points<T> points{{shape[0] * size, shape[1], shape[2] * size, shape[3] * size}};
    for (const T speed : {T(1), size}) {
      const Vec<T, 4> speeds{speed, speed, speed, speed};
      // The rules' slopes of 1 / size are themselves in range, unless the points have subnormal coordinates.
      if (size < 16 * Limits<T>::min() || speed > Limits<T>::max() / 16) continue;
      for (const Measure measure : {Measure::norm, Measure::distance})
        check_measure(measure, points, speeds, size, Wide{speed} / size, ++seed);
      for (const Measure measure : {Measure::direction, Measure::angle, Measure::dihedral})
        check_measure(measure, points, speeds, 1, Wide{speed} / size, ++seed);
    }
    // Arms of unrelated lengths.
    const T other = all[seed % all.size()];
    if (std::min(size, other) < 16 * Limits<T>::min()) continue;
    const Points<T> uneven{{shape[0] * other, shape[1], points[2], points[3]}};
    for (const Measure measure : {Measure::angle, Measure::dihedral})
      check_measure(measure, uneven, {1, 1, 1, 1}, 1, Wide{1} / std::min(size, other), ++seed);
  }
}

#else

TEST_CASE("the whole range") { SKIP("it needs a long double with a wide range"); }

#endif

}  // namespace
}  // namespace adjoin
