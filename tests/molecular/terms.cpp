// Bonded terms on a user's own arrays.
#include <adjoin/kernels/molecular/potentials.hpp>
#include <adjoin/kernels/molecular/terms.hpp>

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
  add_terms(queue(), energy, Duplicated{to_device(queue(), positions), forces}, to_device(queue(), std::vector{atoms}),
            Duplicated{to_device(queue(), std::vector{term}), d_term}, -1);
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

template <class Real>
struct Morse {
  Real depth;
  Real width;
  ADJOIN_FIELDS(depth, width)

  ADJOIN_INLINE auto energy(const auto& r) const { return depth * power<2>(1 - adjoin::exp(-width * (r - 1))); }
};

TEST_CASE("a user's potential gets its derivatives") {
  const double decay = std::exp(-0.5);
  const double slope = 2 * 3 * (1 - decay) * decay;
  check_close(evaluate<double>({{0, 0, 0}, {0, 2, 0}}, Vec{0, 1}, Morse<double>{3, 0.5}),
              {3 * (1 - decay) * (1 - decay), (1 - decay) * (1 - decay), slope, 0, slope / 2, 0, 0, -slope / 2, 0},
              1e-14);
}

TEST_CASE("an excluded pair may coincide") {
  const auto results = evaluate<double>({{1, 1, 1}, {1, 1, 1}}, Vec{0, 1}, PairException<double>{0, 1, 0});
  CHECK(results == std::vector<double>{0, INFINITY, 0, INFINITY, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("an atom that does not exist is named") {
  queue();
  for (const int atom : {2, -1}) {
    test::check_throws<IndexError>(
        [&] { evaluate<double>({{0, 0, 0}, {0, 2, 0}}, Vec{0, atom}, Morse<double>{3, 0.5}); },
        {"term 0 names atom " + std::to_string(atom), "2 atoms"});
  }
}

}  // namespace
}  // namespace adjoin::molecular
