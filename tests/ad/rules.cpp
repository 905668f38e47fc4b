// Every derivative rule against finite differences, to second order, and the policies at singular points.
#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin {
namespace {

using test::queue;

constexpr int function_count = 48;

// At x in (0.2, 0.8) and y in (1.2, 1.8).
template <class R>
ADJOIN_FUNCTION R function(int which, const R& x, const R& y) {
  const Vec3<R> a{x, y, 0.3};
  const Vec3<R> b{0.1, x * y, -y};
  const Vec3<R> c{y, -0.4, x};
  // clang-format off
  switch (which) {
    case 0: return x + y + 2;             case 1: return 3 - x - y;        case 2: return -x * y;
    case 3: return x / y;                 case 4: return sqrt(x);          case 5: return adjoin::rsqrt(x);
    case 6: return cbrt(-x);              case 7: return exp(x);           case 8: return exp2(x);
    case 9: return expm1(x);              case 10: return log(x);          case 11: return log2(x);
    case 12: return log10(x);             case 13: return log1p(x);        case 14: return sin(x * y);
    case 15: return cos(x * y);           case 16: return tan(x);          case 17: return asin(x);
    case 18: return acos(x);              case 19: return atan(y);         case 20: return sinh(x);
    case 21: return cosh(x);              case 22: return tanh(x);         case 23: return asinh(x);
    case 24: return acosh(y);             case 25: return atanh(x);        case 26: return erf(x);
    case 27: return erfc(x);              case 28: return tgamma(7 * x);   case 29: return lgamma(-x);
    case 30: return pow(x, y);            case 31: return pow(-x, 3);      case 32: return pow(2, y);
    case 33: return atan2(x, -y);         case 34: return hypot(x, y);     case 35: return fmod(y + x / 9, R(1));
    case 36: return copysign(x, -y) * x;  case 37: return fma(x, y, x);    case 38: return adjoin::abs(x - y) * y;
    case 39: return adjoin::min(x, y) * adjoin::max(x, y) * clamp(x, 0, 1);
    case 40: return power<5>(x) + floor(y) * ceil(x) + trunc(y);           case 41: return weighted(x, y);
    case 42: return sin_cos(x).sin * sin_cos(y).cos;                       case 43: return dot(cross(a, b), c);
    case 44: return dot(normalize(a), b) + norm(c);                        case 45: return angle(a, b, c);
    case 46: return dihedral(a, b, c, Vec3<R>{x, x, y});                   default: return distance(a, b) * select(x < y, x, y);
  }
  // clang-format on
}

template <class Real>
struct Derivatives {
  Real value, by_x, by_y, by_xx, by_xy, by_yy;
  ADJOIN_FIELDS(value, by_x, by_y, by_xx, by_xy, by_yy)
};

// Nested duals, and a tape of duals.
struct Differentiate {
  ADJOIN_KERNEL void operator()(auto item, auto nested, auto taped, double x, double y) const {
    using Inner = Dual<double, 2>;
    using Outer = Dual<Inner, 2>;
    const auto which = static_cast<int>(item.index());
    const Inner u = Inner::variable(x, 0);
    const Inner v = Inner::variable(y, 1);
    const Outer f = function(which, Outer::variable(u, 0), Outer::variable(v, 1));
    nested.store(which, {f.value.value, f.value.tangent[0], f.tangent[1].value, f.tangent[0].tangent[0],
                         f.tangent[0].tangent[1], f.tangent[1].tangent[1]});
    const auto [g, by_x, by_y] =
        value_and_gradient([&](const auto& a, const auto& b) { return function(which, a, b); }, u, v);
    taped.store(which, {g.value, by_x.value, by_y.value, by_x.tangent[0], by_y.tangent[0], by_y.tangent[1]});
  }
};

TEST_CASE("every rule agrees with finite differences to second order") {
  Array<Derivatives<double>> nested(queue(), function_count);
  Array<Derivatives<double>> taped(queue(), function_count);
  for (unsigned seed = 0; seed < 4; ++seed) {
    const double x = test::random_reals(1, seed, 0.2, 0.8)[0];
    const double y = test::random_reals(1, seed + 9, 1.2, 1.8)[0];
    launch(queue(), Differentiate{}, function_count, nested, taped, x, y);
    const auto results = {to_host(queue(), nested), to_host(queue(), taped)};
    for (int which = 0; which < function_count; ++which) {
      CAPTURE(which, x, y);
      constexpr double h = 1e-4;
      const auto f = [&](int i, int j) { return function(which, x + i * h, y + j * h); };
      const std::vector expected{f(0, 0),
                                 (f(1, 0) - f(-1, 0)) / (2 * h),
                                 (f(0, 1) - f(0, -1)) / (2 * h),
                                 (f(1, 0) - 2 * f(0, 0) + f(-1, 0)) / (h * h),
                                 (f(1, 1) - f(1, -1) - f(-1, 1) + f(-1, -1)) / (4 * h * h),
                                 (f(0, 1) - 2 * f(0, 0) + f(0, -1)) / (h * h)};
      for (const auto& result : results) test::check_close(test::reals_of(std::vector{result[which]}), expected, 1e-5);
    }
  }
}

constexpr int fast_function_count = 5;

template <class R>
ADJOIN_FUNCTION R fast_function(int which, const R& x) {
  if (which == 0) return fast_exp(x);
  if (which == 1) return fast_inverse(x);
  if (which == 2) return fast_rsqrt(x);
  return which == 3 ? fast_sin_cos(x).sin : fast_sin_cos(x).cos;
}

// The plain value; the value and the slope by forward mode; the slope by reverse mode, and its own slope.
struct DifferentiateFast {
  template <class T>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto results, T x) const {
    const auto which = static_cast<int>(item.index());
    const auto moving = Dual<T>::variable(x, 0);
    const Dual<T> y = fast_function(which, moving);
    const auto slope = std::get<1>(value_and_gradient([&](const auto& a) { return fast_function(which, a); }, moving));
    results.store(which, {fast_function(which, x), y.value, y.tangent[0], slope.value, slope.tangent[0]});
  }
};

TEMPLATE_TEST_CASE("the fast functions and their derivatives agree with closed forms", "", float, double) {
  // A GPU's instructions promise 5 units in the last place here, and the second derivative of fast_rsqrt is the fifth
  // power of a value that is within 2.
  constexpr double tolerance = 16 * std::numeric_limits<TestType>::epsilon();
  Array<Vec<TestType, 5>> results(queue(), fast_function_count);
  for (const double x : {0.125, 0.75, 1.625, 3.0}) {
    launch(queue(), DifferentiateFast{}, fast_function_count, results, static_cast<TestType>(x));
    const double closed_forms[fast_function_count][3]{
        {std::exp(x), std::exp(x), std::exp(x)},
        {1 / x, -1 / (x * x), 2 / (x * x * x)},
        {std::pow(x, -0.5), -0.5 * std::pow(x, -1.5), 0.75 * std::pow(x, -2.5)},
        {std::sin(x), std::cos(x), -std::sin(x)},
        {std::cos(x), -std::sin(x), -std::cos(x)}};
    for (int which = 0; which < fast_function_count; ++which) {
      CAPTURE(which, x);
      const auto& [value, slope, curvature] = closed_forms[which];
      test::check_close(test::reals_of(results.span().rows(which, 1)), {value, value, slope, slope, curvature},
                        tolerance);
    }
  }
}

// The first derivative by forward and by reverse mode, and the second.
template <class Function>
std::vector<double> slopes(const Function& f, double x) {
  const auto first = [&](const auto& at) { return std::get<1>(value_and_derivative(f, at)); };
  return {first(x), std::get<1>(value_and_gradient(f, x)), std::get<1>(value_and_derivative(first, x))};
}

TEST_CASE("singular points follow their policies") {
  using Slopes = std::vector<double>;
  CHECK(slopes([](auto x) { return pow(x, 1); }, 0) == Slopes{1, 1, 0});
  CHECK(slopes([](auto x) { return pow(x, 2); }, 0) == Slopes{0, 0, 2});
  CHECK(slopes([](auto x) { return pow(x, 2.0); }, -1) == Slopes{-2, -2, 2});
  CHECK(slopes([](auto x) { return select(x > 0, sqrt(x), 0); }, 0) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return sqrt(adjoin::max(x, 0)); }, -1) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return acos(x); }, 1) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return atan2(x, x); }, 0) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return norm(Vec{x, x}) + normalize(Vec{x, x})[0]; }, 0) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return adjoin::max(x, 1); }, 1) == Slopes{0.5, 0.5, 0});
  CHECK(slopes([](auto x) { return x * stop_gradient(x); }, 3) == Slopes{3, 3, 0});
  CHECK(slopes([](auto x) { return 0 * sqrt(x) + x; }, 0)[1] == 1);
}

TEST_CASE("a clamp between equal bounds does not depend on its argument") {
  using Slopes = std::vector<double>;
  for (const double at : {1, 2, 3}) CHECK(slopes([](auto x) { return clamp(x, 2, 2); }, at) == Slopes{0, 0, 0});
  CHECK(slopes([](auto x) { return clamp(x, x, x); }, 2) == Slopes{1, 1, 0});
  CHECK(slopes([](auto x) { return clamp(2, x, x); }, 2) == Slopes{1, 1, 0});
  CHECK(slopes([](auto x) { return clamp(x, 2, 3); }, 2) == Slopes{0.5, 0.5, 0});
  CHECK(slopes([](auto x) { return clamp(x, 1, 2); }, 2) == Slopes{0.5, 0.5, 0});
}

// The Hessian's product with (s, t) at the origin, by a tape of duals and by nested duals.
template <class Function>
void check_product_at_origin(const Function& f, const Vec<Vec<double, 2>, 2>& hessian) {
  using Inner = Dual<double>;
  using Outer = Dual<Inner, 2>;
  for (const auto& direction : {Vec{1.0, 0.0}, Vec{0.0, -1.0}, Vec{-3.0, 4.0}, Vec{2.0, 2.0}}) {
    const Inner x(0, direction[0]);
    const Inner y(0, direction[1]);
    const auto [value, by_x, by_y] = value_and_gradient(f, x, y);
    const Outer nested = f(Outer::variable(x, 0), Outer::variable(y, 1));
    const std::vector expected{dot(hessian[0], direction), dot(hessian[1], direction)};
    test::check_close({by_x.tangent[0], by_y.tangent[0]}, expected, 1e-14);
    test::check_close({nested.tangent[0].tangent[0], nested.tangent[1].tangent[0]}, expected, 1e-14);
  }
}

TEST_CASE("a smooth function that is written with kinks has its Hessian there") {
  // log(1 + exp(-z)), whose curvature at 0 is 1/4.
  const auto loss = [](auto z) { return adjoin::max(z, 0) - z + log1p(exp(-adjoin::abs(z))); };
  check_product_at_origin([&](auto x, auto y) { return loss(x) + loss(2 * x) + loss(x - y); },
                          {{{1.5, -0.25}, {-0.25, 0.25}}});
  check_product_at_origin([](auto x, auto y) { return power<2>(adjoin::abs(x)) + y; }, {{{2, 0}, {0, 0}}});
  check_product_at_origin([](auto x, auto y) { return adjoin::min(x, y) * adjoin::max(x, y); }, {{{0, 1}, {1, 0}}});
  check_product_at_origin([](auto x, auto y) { return (clamp(x, 0, 1) + clamp(x, -1, 0)) * y; }, {{{0, 1}, {1, 0}}});
  check_product_at_origin([](auto x, auto y) { return power<2>(norm(Vec{x, y})); }, {{{2, 0}, {0, 2}}});
  check_product_at_origin([](auto x, auto y) { return power<2>(distance(Vec{x}, Vec{y})); }, {{{2, -2}, {-2, 2}}});
  check_product_at_origin([](auto x, auto y) { return cos(norm(Vec{x, y, x})); }, {{{-2, 0}, {0, -1}}});
  check_product_at_origin([](auto x, auto y) { return cos(hypot(x, 2 * y)) + cos(hypot(0, x)); }, {{{-2, 0}, {0, -4}}});
}

struct LogisticLoss {
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto loss, auto w) const {
    const auto z = w[0] * static_cast<double>(item.index() + 1);
    loss.add(adjoin::max(z, 0) - z + log1p(exp(-adjoin::abs(z))));
  }
};

TEST_CASE("a program has its Hessian at a kink") {
  auto w = zeros<double>(queue(), 1);
  auto loss = zeros<double>(queue(), 1);
  const auto program = [&](auto& q) { launch(q, LogisticLoss{}, 2, sum_into(loss), read_only(w)); };
  test::check_close({hessian(queue(), program, loss, w)(0, 0)}, {1.25}, 1e-14);
}

struct LargestAndGuarded {
  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, auto y, auto x) const {
    using Limits = std::numeric_limits<real_t<decltype(x)>>;
    auto largest = Limits::lowest();
    for (int i = 0; i < 2; ++i) largest = adjoin::max(largest, x[i]);
    y.store(0, largest);
    y.store(1, log(x[2] + Limits::epsilon()));
  }
};

TEST_CASE("scalars with derivatives have the limits of their plain real") {
  using Limits = std::numeric_limits<Dual<Dual<float>, 2>>;
  static_assert(Limits::is_specialized);
  static_assert(Limits::digits == 24 && Limits::has_infinity);
  static_assert(std::numeric_limits<const Dual<float>>::min() == 0x1p-126F);

  const double slope = 1 / (double{1e-7F} + 0x1p-23);
  const auto x = to_device(queue(), std::vector{-3.0F, -1.0F, 1e-7F});
  auto dx = to_device(queue(), std::vector{2.0F, 5.0F, 1.0F});
  auto y = zeros<float>(queue(), 2);
  auto dy = zeros<float>(queue(), 2);
  forward(queue(), LargestAndGuarded{}, 1, Duplicated{y, dy}, Duplicated{x, dx});
  test::check_close(test::reals_of(y), {-1, -std::log(slope)}, 1e-6);
  test::check_close(test::reals_of(dy), {5, slope}, 1e-6);
  clear(queue(), dx);
  fill(queue(), dy, 1.0F);
  reverse(queue(), LargestAndGuarded{}, 1, Duplicated{y, dy}, Duplicated{x, dx});
  test::check_close(test::reals_of(dx), {0, 1, slope}, 1e-6);
}

// Each result is divided by its size. The arms of the angle lie along (1, 0, 0) and (1, 1, 0).
struct MeasureAtScale {
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto results, auto scales) const {
    const float s = scales[item.index()];
    const auto [length, by_v] = value_and_gradient([](const auto& v) { return norm(v); }, Vec{3 * s, 4 * s});
    const auto [theta, by_a, by_b, by_c] = value_and_gradient(
        [](const auto&... p) { return angle(p...); }, Vec3<float>{s, 0, 0}, Vec3<float>{}, Vec3<float>{s, s, 0});
    results.store(item.index(), {length / s, by_v[0], by_v[1], theta, by_a[1] * s, by_b[1] * s, by_c[0] * s});
  }
};

TEST_CASE("lengths and angles in float hold for tiny and huge vectors") {
  const auto scales = to_device(queue(), std::vector{1e-37F, 1e-24F, 1e-12F, 1e-10F, 1.0F, 1e11F, 1e37F});
  Array<Vec<float, 7>> results(queue(), scales.size());
  launch(queue(), MeasureAtScale{}, scales.size(), results, scales);
  for (const auto& result : to_host(queue(), results))
    test::check_close(test::reals_of(std::vector{result}), {5, 0.6, 0.8, std::numbers::pi / 4, -1, 0.5, -0.5}, 1e-6);
}

TEST_CASE("an angle can be differentiated forward on a tape, at any scale") {
  for (const double s : {1e-100, 1.0, 1e100}) {
    // The angle is atan(y / s), whose second derivative at y = s is -1 / (2 s²).
    const auto theta = [s]<class R>(const R& y) { return angle(Vec3<R>{s, 0, 0}, Vec3<R>{0, 0, 0}, Vec3<R>{s, y, 0}); };
    const auto [slope, curvature] =
        value_and_gradient<1024>([&](const auto& y) { return std::get<1>(value_and_derivative(theta, y)); }, s);
    test::check_close({slope * s, curvature * s * s}, {0.5, -0.5}, 1e-14);
  }
}

TEST_CASE("an arm of length 0 gives no gradient, however far out it lies") {
  for (const float far : {0.0F, 1.0F, 1e30F}) {
    const Vec3<float> apex{far, 0, 0};
    const auto [theta, a, b, c] =
        value_and_gradient([](const auto&... p) { return angle(p...); }, Vec3<float>{far, 1, 0}, apex, apex);
    CHECK(theta == 0);
    CHECK(test::reals_of(std::vector{a, b, c}) == std::vector<double>(9, 0));
  }
}

TEST_CASE("a dihedral of points that are collinear to rounding is 0, with no gradient") {
  for (int first = 1; first < 40; ++first) {
    const auto at = [&](int k) { return (first + k) * Vec{0.3, 0.7, 1.1}; };
    const auto [phi, a, b, c, d] =
        value_and_gradient([](const auto&... p) { return dihedral(p...); }, at(0), at(1), at(2), at(3));
    CHECK(phi == 0);
    CHECK(test::reals_of(std::vector{a, b, c, d}) == std::vector<double>(12, 0));
  }
}

// A user's rule: the slope is written once, one level down, and so nests.
template <RealNumber R>
R softplus(const R& x) {
  if constexpr (Differentiable<R>) {
    return chain(softplus(primal(x)), partial(x, 1 / (1 + exp(-primal(x)))));
  } else {
    return adjoin::max(x, 0) + log1p(exp(-adjoin::abs(x)));
  }
}

TEST_CASE("a user's rule is used in every mode") {
  CHECK(slopes([](auto x) { return softplus(x); }, 0) == std::vector{0.5, 0.5, 0.25});
}

}  // namespace
}  // namespace adjoin
