// The gradient of two-term periodic torsions along a chain: generated, and written by hand.
#include <adjoin/ad.hpp>
#include <algorithm>
#include <numeric>
#include <random>

#include "plain.hpp"

namespace bench {
namespace {

using namespace adjoin;

using Float = std::conditional_t<on_gpu, float, double>;
using Point = PaddedVec3<Float>;
constexpr int count = 1 << 22;

template <class Real>
struct alignas(16) Torsion {
  Real phase1, phase2, k1, k2;
  ADJOIN_FIELDS(phase1, phase2, k1, k2)
};

template <class Real>
struct alignas(16) Corners {
  Vec3<Real> a, b, c, d;
  ADJOIN_FIELDS(a, b, c, d)
};

ADJOIN_INLINE auto torsion_energy(const auto& theta, const auto& term) {
  return term.k1 * (1 + adjoin::cos(theta - term.phase1)) + term.k2 * (1 + adjoin::cos(2 * theta - term.phase2));
}

struct Scattered {
  static constexpr int tape_capacity = 40;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto atoms, auto terms) const {
    const auto [i, j, k, l] = atoms[item.index()];
    energy.add(torsion_energy(dihedral(x[i], x[j], x[k], x[l]), terms[item.index()]));
  }
};

struct Unscattered {
  static constexpr int tape_capacity = 40;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto corners, auto terms) const {
    const auto [a, b, c, d] = corners[item.index()];
    energy.add(torsion_energy(dihedral(a, b, c, d), terms[item.index()]));
  }
};

// The usual force formulas (Blondel and Karplus, 1996), with no care for singular points.
ADJOIN_INLINE Torsion<Float> by_hand(Corners<Float>& p, const Torsion<Float>& term) {
  const auto f = p.b - p.a;
  const auto g = p.c - p.b;
  const auto h = p.d - p.c;
  const auto m = cross(f, g);
  const auto n = cross(g, h);
  const Float inverse = adjoin::rsqrt(dot(g, g));
  const Float length = dot(g, g) * inverse;
  const Float theta = std::atan2(length * dot(f, n), dot(m, n));
  const auto first = sin_cos(theta - term.phase1);
  const auto second = sin_cos(2 * theta - term.phase2);
  const Float slope = -term.k1 * first.sin - 2 * term.k2 * second.sin;
  p.a = m * (-slope * length / dot(m, m));
  p.d = n * (slope * length / dot(n, n));
  const auto shared = (p.a * dot(f, g) - p.d * dot(h, g)) * (inverse * inverse);
  p.b = -(p.a + shared);
  p.c = shared - p.d;
  return {term.k1 * first.sin, term.k2 * second.sin, 1 + first.cos, 1 + second.cos};
}

struct UnscatteredByHand {
  const Corners<Float>* corners;
  const Torsion<Float>* terms;
  Corners<Float>* d_corners;
  Torsion<Float>* d_terms;

  ADJOIN_INLINE void operator()(int i) const {
    Corners<Float> p = corners[i];
    d_terms[i] = by_hand(p, Torsion<Float>(terms[i]));
    d_corners[i] = p;
  }
};

struct ScatteredByHand {
  const Point* x;
  const Vec<int, 4>* atoms;
  const Torsion<Float>* terms;
  Point* d_x;
  Torsion<Float>* d_terms;

  ADJOIN_INLINE void operator()(int i) const {
    const Vec<int, 4> at = atoms[i];
    Corners<Float> p{Point(x[at[0]]), Point(x[at[1]]), Point(x[at[2]]), Point(x[at[3]])};
    d_terms[i] = by_hand(p, Torsion<Float>(terms[i]));
    plain_atomic_add(d_x[at[0]], p.a);
    plain_atomic_add(d_x[at[1]], p.b);
    plain_atomic_add(d_x[at[2]], p.c);
    plain_atomic_add(d_x[at[3]], p.d);
  }
};

#if ADJOIN_BACKEND_OPENMP
// The other way by hand on the host: each thread adds to a copy of its own.
void scatter_to_copies(const ScatteredByHand& work, std::vector<Point>& copies) {
  plain_for_in_copies(count, Span<Point>(work.d_x, count + 3), copies, [work](int i, Point* own) {
    const Vec<int, 4> at = work.atoms[i];
    Corners<Float> p{work.x[at[0]], work.x[at[1]], work.x[at[2]], work.x[at[3]]};
    work.d_terms[i] = by_hand(p, work.terms[i]);
    own[at[0]].vector += p.a;
    own[at[1]].vector += p.b;
    own[at[2]].vector += p.c;
    own[at[3]].vector += p.d;
  });
}
#endif

// The atoms of the chain lie in memory in its order, or else at random, as if they had been sorted by something else.
Array<Vec<int, 4>> chain_of_atoms(Queue& queue, bool is_shuffled) {
  std::vector<int> places(count + 3);
  std::iota(places.begin(), places.end(), 0);
  if (is_shuffled) std::ranges::shuffle(places, std::mt19937(1));
  std::vector<Vec<int, 4>> chain(count);
  for (int i = 0; i < count; ++i) chain[i] = {places[i], places[i + 1], places[i + 2], places[i + 3]};
  return to_device(queue, chain);
}

// Nearly collinear atoms have huge gradients, which magnify the differences in rounding.
constexpr double tolerance = on_gpu ? 2e-3 : 1e-10;

void time_unscattered(Queue& queue) {
  const auto corners = random_array<Corners<Float>>(queue, count, 2, -1, 1);
  const auto terms = random_array<Torsion<Float>>(queue, count, 3, 0.5, 3);
  auto energy = zeros<Float>(queue, 1);
  auto d_corners = zeros<Corners<Float>>(queue, count);
  auto d_terms = zeros<Torsion<Float>>(queue, count);
  compare(
      queue, "torsion gradient, no scatter",
      [&] {
        reverse(queue, Unscattered{}, count, Duplicated{sum_into(energy), Float{1}},
                Duplicated{own(corners), overwrite(d_corners)}, Duplicated{own(terms), overwrite(d_terms)});
      },
      [&] {
        plain_for(queue, count, UnscatteredByHand{corners.data(), terms.data(), d_corners.data(), d_terms.data()});
      },
      [&] { return take(queue, d_corners, d_terms); }, tolerance);
}

void time_scattered(Queue& queue, const std::string& folder, bool is_shuffled) {
  const std::string how = is_shuffled ? ", shuffled atoms" : "";
  const std::string saved = folder + (is_shuffled ? "/shuffled." : "/chain.");
  const auto atoms = chain_of_atoms(queue, is_shuffled);
  const auto x = random_array<Point>(queue, count + 3, 1, -1, 1);
  const auto terms = random_array<Torsion<Float>>(queue, count, 3, 0.5, 3);
  auto energy = zeros<Float>(queue, 1);
  auto d_x = zeros<Point>(queue, x.size());
  auto d_terms = zeros<Torsion<Float>>(queue, count);
  const Duplicated seeded{sum_into(energy), Float{1}};
  const Duplicated own_terms{own(terms), overwrite(d_terms)};

  const ScatteredByHand hand{x.data(), atoms.data(), terms.data(), d_x.data(), d_terms.data()};
  const auto gradient = [&](auto positions) {
    clear(queue, d_x);
    reverse(queue, Scattered{}, count, seeded, Duplicated{positions, d_x}, atoms, own_terms);
  };
  const auto results = [&] { return take(queue, d_x, d_terms); };
  compare(
      queue, "torsion gradient" + how, [&] { gradient(x.span()); },
      [&] {
        clear(queue, d_x);
        plain_for(queue, count, hand);
      },
      results, tolerance);
#if ADJOIN_BACKEND_OPENMP
  std::vector<Point> copies;
  compare(
      queue, "torsion gradient" + how, [&] { gradient(privatized(x)); }, [&] { scatter_to_copies(hand, copies); },
      results, tolerance);
#endif

  gradient(x.span());
  std::vector<double> all_atoms;
  for (const Vec<int, 4>& four : to_host(queue, atoms))
    all_atoms.insert(all_atoms.end(), std::begin(four.components), std::end(four.components));
  save(saved + "atoms", all_atoms);
  save(saved + "x", reals_of(queue, x));
  save(saved + "terms", reals_of(queue, terms));
  save(saved + "gradient", results());

  // The product in coordinates and parameters, by reverse mode on dual numbers.
  const auto v_x = random_array<Point>(queue, x.size(), 4, -1, 1);
  const auto v_terms = random_array<Torsion<Float>>(queue, count, 5, -1, 1);
  auto h_x = zeros<Point>(queue, x.size());
  auto h_terms = zeros<Torsion<Float>>(queue, count);
  report("torsion Hessian product" + how, "adjoin", median_ms(queue, [&] {
           clear(queue, h_x);
           reverse(queue, Scattered{}, count, seeded, Duplicated{Duplicated{x, v_x}, tangents_only(h_x)}, atoms,
                   Duplicated{Duplicated{own(terms), v_terms}, overwrite(tangents_only(h_terms))});
         }));
  save(saved + "v_x", reals_of(queue, v_x));
  save(saved + "v_terms", reals_of(queue, v_terms));
  save(saved + "product", take(queue, h_x, h_terms));
}

void run(Queue& queue, const std::string& folder) {
  time_unscattered(queue);
  for (const bool is_shuffled : {false, true}) time_scattered(queue, folder, is_shuffled);
}

const Suite suite("torsions", run);

}  // namespace
}  // namespace bench
