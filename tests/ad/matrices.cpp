// Small matrices: their values against identities, and their derivatives against finite differences.
#include <adjoin/matrix.hpp>

#include "../support.hpp"
#include "engines.hpp"

namespace adjoin {
namespace {

using test::check_close;
using test::queue;
using Reals = std::vector<double>;

template <class Value>
Reals reals_in(const Value& value) {
  Reals reals;
  for_each_scalar([&](double real) { reals.push_back(real); }, value);
  return reals;
}

template <int R, int C = R>
Mat<double, R, C> random_matrix(unsigned seed) {
  const Reals reals = test::random_reals(std::size_t{R} * C, seed);
  return detail::tabulate<R, C>([&](int i, int j) { return reals[i * C + j]; });
}

// A turn by 0.7 about z, and then by 1.9 about x.
Mat<double, 3> some_rotation() {
  const Mat<double, 3> about_z{{{std::cos(0.7), -std::sin(0.7), 0}, {std::sin(0.7), std::cos(0.7), 0}, {0, 0, 1}}};
  const Mat<double, 3> about_x{{{1, 0, 0}, {0, std::cos(1.9), -std::sin(1.9)}, {0, std::sin(1.9), std::cos(1.9)}}};
  return about_x * about_z;
}

TEST_CASE("matrices multiply, transpose and have traces and determinants") {
  const Mat<double, 2, 3> a{{{1, 2, 3}, {4, 5, 6}}};
  CHECK(a * transpose(a) == Mat<double, 2>{{{14, 32}, {32, 77}}});
  CHECK(a * Vec{1, 0, -1} == Vec{-2, -2});
  CHECK(2 * a - a / 2 + -a == 0.5 * a);
  CHECK(from_columns(Vec{1.0, 4.0}, Vec{2.0, 5.0}, Vec{3.0, 6.0}) == a);
  CHECK(outer(Vec{1, 2}, Vec{3, 4}) == Mat<int, 2>{{{3, 4}, {6, 8}}});
  CHECK(trace(a * transpose(a)) == 91);
  CHECK(dot(a, a) == 91);
  CHECK(determinant(a * transpose(a)) == 54);
  CHECK(determinant(Mat<double, 3>{{{0, 1, 2}, {1, 0, 3}, {4, -3, 8}}}) == -2);

  // That of a Vandermonde matrix is the product of the differences of its points.
  const auto power_of = [](int i, int j) { return std::pow(i, j); };
  CHECK(determinant(detail::tabulate<4, 4>(power_of)) == 12);
  check_close({determinant(detail::tabulate<5, 5>(power_of))}, {288}, 1e-13);
}

TEMPLATE_TEST_CASE_SIG("a small system is solved, whatever its first pivot", "", ((int N), N), 1, 2, 3, 6) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    auto a = random_matrix<N>(seed);
    if (N > 1) a(0, 0) = 0;
    const auto x = random_matrix<N, 2>(seed + 100);
    check_close(reals_in(solve(a, a * x)), reals_in(x), 1e-10);
    check_close(reals_in(solve(a, a * x.column(1))), reals_in(x.column(1)), 1e-10);
    check_close(reals_in(inverse(a) * a), reals_in(Mat<double, N>::identity()), 1e-10);
  }
}

TEMPLATE_TEST_CASE("the decompositions recover the factors of a product, at any scale", "", float, double) {
  using M = Mat<TestType, 3>;
  constexpr double tolerance = 64 * std::numeric_limits<TestType>::epsilon();
  const Mat<double, 3> turn = some_rotation();
  for (const double scale : {1.0, 1e-25, 1e25}) {
    for (const auto values : {Vec{-0.5, 1.0, 3.0}, Vec{1.0, 1.0, 2.0}, Vec{1.0, 1.0, 1.0}, Vec{0.0, 2.0, 2.0}}) {
      CAPTURE(scale, values[0], values[2]);
      const auto symmetric = turn * diagonal(values) * transpose(turn);
      const auto [found, vectors] = symmetric_eigen(convert<M>(scale * symmetric));
      check_close(reals_in(found / scale), reals_in(values), tolerance);
      check_close(reals_in(vectors * diagonal(values) * transpose(vectors)), reals_in(symmetric), tolerance);
      const auto [rotation, stretch] = polar_decomposition(convert<M>(scale * transpose(turn) * symmetric));
      check_close(reals_in(rotation), reals_in(transpose(turn)), tolerance);
      check_close(reals_in(stretch / scale), reals_in(symmetric), tolerance);
    }
  }
  const auto [rotation, stretch] = polar_decomposition(Mat<TestType, 2>{{{-1, -3}, {2, 1}}});
  check_close(reals_in(rotation), {0, -1, 1, 0}, tolerance);
  check_close(reals_in(stretch), {2, 1, 1, 3}, tolerance);
  CHECK(polar_decomposition(M{}).rotation == M::identity());
}

enum class Energy { corotated, logarithmic, ogden, principal_axis, planar, elimination };

// Each is a smooth function of the matrix where it is tried.
template <Energy E>
struct Energies {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto matrices, Mat<double, 3> weights) const {
    const auto f = matrices[item.index()];
    if constexpr (E == Energy::corotated) {
      const auto [rotation, stretch] = polar_decomposition(f);
      sum.add(dot(weights, rotation) + dot(stretch, weights * stretch));
    } else if constexpr (E == Energy::logarithmic) {
      sum.add(dot(weights, symmetric_function(transpose(f) * f, [](auto x) { return adjoin::log(x); })));
    } else if constexpr (E == Energy::ogden) {
      const auto squares = symmetric_eigen(transpose(f) * f).values;
      sum.add(adjoin::pow(squares[0], 1.3) + adjoin::pow(squares[1], 1.3) + adjoin::pow(squares[2], 1.3));
    } else if constexpr (E == Energy::principal_axis) {
      const auto axis = symmetric_eigen(transpose(f) * f).vectors.column(2);
      sum.add(dot(axis, weights * axis));
    } else if constexpr (E == Energy::planar) {
      const auto corner = detail::tabulate<2, 2>([&](int i, int j) { return f(i, j); });
      sum.add(polar_decomposition(corner).rotation(0, 1) + symmetric_eigen(corner).values[1]);
    } else {
      sum.add(determinant(f) * dot(weights, inverse(f)) + solve(f, weights[0])[1]);
    }
  }
};

// The Hessian is checked against differences of the gradient, which is itself checked against differences.
template <Energy E>
void check_derivatives(const Mat<double, 3>& at, bool has_hessian = true) {
  CAPTURE(static_cast<int>(E), reals_in(at));
  const auto weights = random_matrix<3>(7);
  auto x = to_device(queue(), std::vector{at});
  auto sum = zeros<double>(queue(), 1);
  auto slopes = zeros<Mat<double, 3>>(queue(), 1);
  const auto program = [&](auto& q) {
    clear(q, sum);
    launch(q, Energies<E>{}, 1, sum_into(sum), read_only(x), weights);
  };
  const GradientCheck check = check_gradient(queue(), program, sum, x, {.tolerance = 1e-7});
  INFO(check.message);
  CHECK(check.passed);
  CHECK(reverse_engine(queue(), Energies<E>{}, 1, Duplicated{sum_into(sum), 1.0}, Duplicated{read_only(x), slopes},
                       weights) == test::usual_engine);
  if (!has_hessian) return;

  const auto direction = random_matrix<3>(8);
  hvp(queue(), program, slopes, sum, x, to_device(queue(), std::vector{direction}));
  const Reals product = test::reals_of(slopes);
  const auto gradient_at = [&](double step) {
    copy(queue(), x, std::vector{at + step * direction});
    gradient(queue(), program, sum, Duplicated{x, slopes});
    return to_host(queue(), slopes)[0];
  };
  const auto after = gradient_at(1e-5);
  check_close(product, reals_in((after - gradient_at(-1e-5)) / 2e-5), 1e-5);
}

TEST_CASE("matrices have first and second derivatives, also where eigenvalues repeat") {
  const auto general = Mat<double, 3>::identity() + 0.4 * random_matrix<3>(3);
  const auto uniaxial = some_rotation() * diagonal(Vec{1.0, 1.0, 1.5}) * transpose(some_rotation());
  for (const auto& at : {general, uniaxial, some_rotation(), Mat<double, 3>::identity()}) {
    check_derivatives<Energy::corotated>(at);
    check_derivatives<Energy::logarithmic>(at);
    check_derivatives<Energy::ogden>(at, at == general);
  }
  check_derivatives<Energy::corotated>(general * diagonal(Vec{2.0, 1.5, -0.3}));
  check_derivatives<Energy::principal_axis>(general);
  check_derivatives<Energy::principal_axis>(uniaxial, false);
  check_derivatives<Energy::planar>(general);
  check_derivatives<Energy::elimination>(general);
}

TEST_CASE("the eigenvectors of a value that repeats have no derivative") {
  auto a = convert<Mat<Dual<double>, 2>>(Mat<double, 2>::identity());
  a(0, 1) = Dual<double>::variable(0, 0);
  const auto [values, vectors] = symmetric_eigen(a);
  CHECK(values[0].tangent[0] + values[1].tangent[0] == 0);
  CHECK(std::isnan(vectors(1, 0).tangent[0]));
  CHECK(vectors(0, 0).value == 1);
}

}  // namespace
}  // namespace adjoin
