// Generated adjoints against hand-written ones, and what the slower paths cost.
#include <adjoin/ad.hpp>

#include "plain.hpp"

namespace bench {
namespace {

using namespace adjoin;

struct Heat {
  static constexpr int tape_capacity = 56;
  static constexpr Vec group_shape = on_gpu ? Vec{1, 4, 64} : Vec{1, 4, 256};

  ADJOIN_KERNEL void operator()(auto item, auto next, auto u) const {
    const auto [i, j, k] = item.indices();
    const auto [l, m, n] = convert<Vec3<int>>(item.range());
    const auto outside = [](Index at, int size) {
      return static_cast<unsigned>(at - 1) >= static_cast<unsigned>(size - 2);
    };
    if (outside(i, l) || outside(j, m) || outside(k, n)) return;
    next.store({i, j, k}, 0.4F * u(i, j, k) + 0.1F * (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
                                                      u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1)));
  }
};

constexpr int side = on_gpu ? 512 : 256;

// Each point gathers the seeds of the interior points that read it.
struct HeatByHand {
  float* d_u;
  const float* d_next;

  ADJOIN_INLINE float seed(int i, int j, int k) const {
    const bool interior = i > 0 && j > 0 && k > 0 && i < side - 1 && j < side - 1 && k < side - 1;
    return interior ? d_next[(i * side + j) * side + k] : 0;
  }

  ADJOIN_INLINE void gather(int i, int j, int k) const {
    d_u[(i * side + j) * side + k] =
        0.4F * seed(i, j, k) + 0.1F * (seed(i - 1, j, k) + seed(i + 1, j, k) + seed(i, j - 1, k) + seed(i, j + 1, k) +
                                       seed(i, j, k - 1) + seed(i, j, k + 1));
  }

  // Where every neighbour is an interior point there is nothing to test, and the loop is vectorised.
  ADJOIN_INLINE static void gather_inside(float* __restrict to, const float* __restrict from) {
    for (int k = 2; k < side - 2; ++k) {
      to[k] = 0.4F * from[k] + 0.1F * (from[k - side * side] + from[k + side * side] + from[k - side] + from[k + side] +
                                       from[k - 1] + from[k + 1]);
    }
  }

  // A GPU thread takes a point, and a host thread a row.
  ADJOIN_INLINE void operator()(int at) const {
    if constexpr (on_gpu) {
      gather(at / side / side, at / side % side, at % side);
    } else if (const int i = at / side, j = at % side; i < 2 || j < 2 || i >= side - 2 || j >= side - 2) {
      for (int k = 0; k < side; ++k) gather(i, j, k);
    } else {
      gather_inside(d_u + Index{at} * side, d_next + Index{at} * side);
      for (const int k : {0, 1, side - 2, side - 1}) gather(i, j, k);
    }
  }
};

void stencil_adjoint(Queue& queue) {
  constexpr Index count = Index{side} * side * side;
  auto u = zeros<float>(queue, side, side, side);
  auto next = zeros<float>(queue, side, side, side);
  auto d_u = zeros<float>(queue, side, side, side);
  const auto seeds = random_array<float>(queue, count, 1, -1, 1);
  const Span<const float, 3> d_next(seeds.data(), side, side, side);
  const auto by_hand = [&] { plain_for(queue, on_gpu ? count : count / side, HeatByHand{d_u.data(), d_next.data()}); };
  compare(
      queue, "7-point stencil adjoint",
      [&] {
        reverse(queue, Heat{}, u.extents(), Duplicated{next, d_next}, Duplicated{stencil<Star<1>>(u), overwrite(d_u)});
      },
      by_hand, [&] { return take(queue, d_u); }, 1e-6);
  const auto scattered = [&] {
    clear(queue, d_u);
    reverse(queue, Heat{}, u.extents(), Duplicated{next, d_next}, Duplicated{read_only(u), d_u});
  };
  compare(
      queue, "7-point stencil adjoint, not marked as a stencil", scattered, by_hand, [&] { return take(queue, d_u); },
      1e-6);
}

constexpr int atoms = on_gpu ? 1 << 20 : 1 << 17;
constexpr int most_neighbors = 64;

// Neighbour k of atom i is at (k, i) on a GPU, and at (i, k) on the host.
ADJOIN_INLINE Index neighbor_slot(Index i, Index k) { return on_gpu ? k * atoms + i : i * most_neighbors + k; }

template <bool InRegion>
struct SoftSpheres {
  static constexpr int tape_capacity = InRegion ? 24 : 1024;

  ADJOIN_KERNEL void operator()(auto item, auto energy, auto x, auto counts, auto neighbors) const {
    const Index i = item.index();
    const auto centre = x[i];
    const auto interact = [&](Index k) ADJOIN_LAMBDA {
      const auto r2 = norm2(centre - x[neighbors[neighbor_slot(i, k)]]);
      if constexpr (InRegion) {
        energy.add(branch<8>(r2 < 1, [](auto near) { return power<3>(1 - near); }, [](auto /*far*/) { return 0; }, r2));
      } else {
        if (r2 < 1) energy.add(power<3>(1 - r2));
      }
    };
    if constexpr (InRegion) {
      independent_loop(item, 0, counts[i], interact);
    } else {
      for (Index k = 0; k < counts[i]; ++k) interact(k);
    }
  }
};

struct SoftSpheresByHand {
  const PaddedVec3<float>* x;
  const int* counts;
  const int* neighbors;
  PaddedVec3<float>* d_x;

  ADJOIN_INLINE void operator()(int i) const {
    scatter(i, [&](int j, const Vec3<float>& slope) { plain_atomic_add(d_x[j], slope); });
  }

  ADJOIN_INLINE void scatter(int i, const auto& add) const {
    const Vec3<float> centre = PaddedVec3<float>(x[i]);
    Vec3<float> own{};
    for (int k = 0, count = counts[i]; k < count; ++k) {
      const int j = neighbors[neighbor_slot(i, k)];
      const Vec3<float> apart = centre - PaddedVec3<float>(x[j]).vector;
      const float overlap = 1 - dot(apart, apart);
      if (overlap <= 0) continue;
      const Vec3<float> slope = -6 * overlap * overlap * apart;
      own += slope;
      add(j, -slope);
    }
    add(i, own);
  }
};

void neighbor_adjoint(Queue& queue, const std::string& folder) {
  const auto x = random_array<PaddedVec3<float>>(queue, atoms, 1, 0, 1.5);
  const auto counts = random_array<int>(queue, atoms, 2, 32, most_neighbors + 1);
  std::vector<int> list(std::size_t{atoms} * most_neighbors);
  const auto offsets = random_reals(std::ssize(list), 3, 1, 500);
  for (int i = 0; i < atoms; ++i) {
    for (int k = 0; k < most_neighbors; ++k)
      list[neighbor_slot(i, k)] = (i + static_cast<int>(offsets[neighbor_slot(i, k)])) % atoms;
  }
  const auto neighbors = to_device(queue, list);
  auto energy = zeros<float>(queue, 1);
  auto d_x = zeros<PaddedVec3<float>>(queue, atoms);
  const SoftSpheresByHand hand{x.data(), counts.data(), neighbors.data(), d_x.data()};
  const auto generated = [&](const auto& kernel, const auto& positions) {
    clear(queue, d_x);
    reverse(queue, kernel, atoms, Duplicated{sum_into(energy), 1.0F}, Duplicated{positions, d_x}, counts, neighbors);
  };
  const auto by_hand = [&] {
    clear(queue, d_x);
    plain_for(queue, atoms, hand);
  };
  compare(
      queue, "neighbour loop adjoint", [&] { generated(SoftSpheres<true>{}, x); }, by_hand,
      [&] { return take(queue, d_x); }, 1e-5);
  compare(
      queue, "neighbour loop adjoint, plain loop", [&] { generated(SoftSpheres<false>{}, x); }, by_hand,
      [&] { return take(queue, d_x); }, 1e-5);
#if ADJOIN_BACKEND_OPENMP
  std::vector<PaddedVec3<float>> copies;
  const auto in_copies = [&] {
    plain_for_in_copies(atoms, d_x.span(), copies, [hand](int i, PaddedVec3<float>* own) {
      hand.scatter(i, [=](int j, const Vec3<float>& slope) { own[j].vector += slope; });
    });
  };
  compare(
      queue, "neighbour loop adjoint", [&] { generated(SoftSpheres<true>{}, privatized(x)); }, in_copies,
      [&] { return take(queue, d_x); }, 1e-5);
#endif
  if constexpr (on_gpu) {
    generated(SoftSpheres<true>{}, x);
    save(folder + "/neighbors.x", reals_of(queue, x));
    save(folder + "/neighbors.counts", reals_of(queue, counts));
    save(folder + "/neighbors.list", reals_of(queue, neighbors));
    save(folder + "/neighbors.gradient", reals_of(queue, d_x));
  }
}

void run(Queue& queue, const std::string& folder) {
  stencil_adjoint(queue);
  neighbor_adjoint(queue, folder);
}

const Suite suite("adjoints", run);

}  // namespace
}  // namespace bench
