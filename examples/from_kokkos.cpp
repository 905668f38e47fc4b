// A Kokkos solver and its port, side by side: steps of nonlinear diffusion, and the energy that they leave.
#include <Kokkos_Core.hpp>
#include <adjoin/ad.hpp>

#include "expect.hpp"

using namespace adjoin;

using Field = Kokkos::View<double**>;
constexpr int side = 8;
constexpr int steps = 4;

double with_kokkos(Field u, Field next) {
  const Kokkos::MDRangePolicy<Kokkos::Rank<2>> interior({1, 1}, {side - 1, side - 1});
  for (int step = 0; step < steps; ++step) {
    Kokkos::parallel_for(
        interior, KOKKOS_LAMBDA(int i, int j) {
          const double flux = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j);
          next(i, j) = u(i, j) + 0.1 * Kokkos::exp(-u(i, j)) * flux;
        });
    std::swap(u, next);
  }
  double energy = 0;
  Kokkos::parallel_reduce(interior, KOKKOS_LAMBDA(int i, int j, double& sum) { sum += u(i, j) * u(i, j); }, energy);
  return energy;
}

struct Diffuse {
  ADJOIN_KERNEL void operator()(auto item, auto next, auto u) const {
    const auto [i, j] = item.indices();
    const auto flux = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j);
    next(i, j) = u(i, j) + 0.1 * Kokkos::exp(-u(i, j)) * flux;
  }
};

struct Energy {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto u) const {
    const auto [i, j] = item.indices();
    sum += u(i, j) * u(i, j);
  }
};

template <AnyQueue Q>
void with_adjoin(Q& q, Span<double> energy, Field u, Field next) {
  const Kokkos::MDRangePolicy<Kokkos::Rank<2>> interior({1, 1}, {side - 1, side - 1});
  for (int step = 0; step < steps; ++step) {
    launch(q, Diffuse{}, interior, next, read_only(u));
    std::swap(u, next);
  }
  launch(q, Energy{}, interior, sum_into(energy), read_only(u));
}

// A field that is zero but for one point.
Field spike(double height) {
  Field field("field", side, side);
  Kokkos::deep_copy(Kokkos::subview(field, 3, 3), height);
  return field;
}

int main(int argc, char** argv) try {
  device_info();  // Throws where there is no GPU, which Kokkos would answer by aborting.
  const Kokkos::ScopeGuard kokkos(argc, argv);
  Queue queue = queue_on(ExecutionSpace());
  const Field u = spike(1);
  const Field next = spike(0);
  auto du = zeros<double>(queue, side, side);
  auto energy = zeros<double>(queue, 1);
  gradient(queue, [&](auto& q) { with_adjoin(q, energy, u, next); }, energy, Duplicated{u, du});

  const double slope = (with_kokkos(spike(1 + 1e-6), spike(0)) - with_kokkos(spike(1 - 1e-6), spike(0))) / 2e-6;
  return expect<double>("the energy and its slope", {to_host(queue, energy)[0], to_host(queue, du)[3 * side + 3]},
                        {with_kokkos(spike(1), spike(0)), slope}, 1e-7)
             ? 0
             : 1;
} catch (const Error& error) {
  std::puts(error.what());
  return 1;
}
