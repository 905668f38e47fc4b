// Bonded terms on a user's own arrays.
#include <adjoin/kernels/molecular/energy/terms.hpp>
#include <adjoin/kernels/molecular/system/potentials.hpp>

#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::queue;
constexpr double pi = std::numbers::pi;

// The energy, the gradient in the term, and the forces.
template <class Real, int Arity, class Term>
std::vector<double> evaluate(const std::vector<Vec3<Real>>& positions, const Vec<int, Arity>& atoms, const Term& term) {
  auto energy = zeros<double>(queue(), 1);
  auto forces = zeros<Vec3<Real>>(queue(), positions.size());
  auto d_term = zeros<Term>(queue(), 1);
  add_terms(queue(), energy, Duplicated{to_device(queue(), positions), forces},
            Duplicated{to_device(queue(), std::vector{term}), d_term}, to_device(queue(), std::vector{atoms}), -1);
  std::vector<double> results = test::reals_of(energy);
  for (const double value : test::reals_of(d_term)) results.push_back(-value);
  for (const double value : test::reals_of(forces)) results.push_back(value);
  return results;
}

TEST_CASE("a straight angle has no force, and a nearly straight one has its full force") {
  const std::vector<Vec3<float>> straight{{1, 0, 0}, {0, 0, 0}, {-1, 0, 0}};
  check_close(evaluate(straight, Vec{0, 1, 2}, HarmonicAngle<float>{pi, 1}), std::vector<double>(12, 0), 0);
  check_close(evaluate(straight, Vec{0, 1, 2}, HarmonicAngle<float>{pi / 2, 1}),
              {1.2337006, -pi / 2, 1.2337006, 0, 0, 0, 0, 0, 0, 0, 0, 0}, 2e-7);
  const auto bent = evaluate<float>({{1, 0, 0}, {0, 0, 0}, {-std::cos(1e-4F), std::sin(1e-4F), 0}}, Vec{0, 1, 2},
                                    HarmonicAngle<float>{pi / 2, 1});
  check_close({std::hypot(bent[9], bent[10], bent[11])}, {1.570696}, 1e-6);
}

TEST_CASE("a straight angle across the box has its curvature") {
  using Real = Dual<double>;
  const auto x = to_device<Vec3<Real>>(queue(), {{6, Real(0, 1), 0}, {0, 0, 0}, {-1, 0, -10}});
  auto energy = zeros<Real>(queue(), 1);
  auto gradient = zeros<Vec3<Real>>(queue(), 3);
  add_terms(queue(), energy, Duplicated{x, gradient}, to_device<HarmonicAngle<double>>(queue(), {{pi, 1}}),
            to_device<Vec<int, 3>>(queue(), {{0, 1, 2}}), rectangular_box(5, 5, 5));
  const auto rows = to_host(queue(), gradient);
  check_close({to_host(queue(), energy)[0].value, rows[0][1].value, rows[0][1].tangent[0], rows[1][1].tangent[0]},
              {0, 0, 1, -2}, 1e-14);
}

TEST_CASE("a bond whose atoms coincide has its curvature once") {
  using Real = Dual<double>;
  const auto x = to_device<Vec3<Real>>(queue(), {{0, Real(0, 1), 0}, {0, 0, 0}});
  auto energy = zeros<Real>(queue(), 1);
  auto gradient = zeros<Vec3<Real>>(queue(), 2);
  add_terms(queue(), energy, Duplicated{x, gradient}, to_device<HarmonicBond<double>>(queue(), {{0, 3}}),
            to_device<Vec<int, 2>>(queue(), {{0, 1}}));
  const auto rows = to_host(queue(), gradient);
  check_close({rows[0][1].value, rows[0][1].tangent[0], rows[1][1].tangent[0]}, {0, 3, -3}, 1e-14);
}

TEST_CASE("an excluded pair may coincide") {
  const auto results = evaluate<double>({{1, 1, 1}, {1, 1, 1}}, Vec{0, 1}, PairException<double>{0, 1, 0});
  CHECK(results == std::vector<double>{0, INFINITY, 0, INFINITY, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("an atom that does not exist is named") {
  queue();
  for (const int atom : {2, -1}) {
    test::check_throws<IndexError>(
        [&] { evaluate<double>({{0, 0, 0}, {0, 2, 0}}, Vec{0, atom}, PairException<double>{3, 0.5, 1}); },
        {"term 0 names atom " + std::to_string(atom), "2 atoms"});
  }
}

}  // namespace
}  // namespace adjoin::molecular
