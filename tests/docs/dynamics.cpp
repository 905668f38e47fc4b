// The snippets of the page on dynamics, with what they take for granted.
#include <adjoin/dynamics.hpp>
#include <adjoin/molecular.hpp>

namespace adjoin::molecular::manual {

using Points = Span<Vec3<double>>;

struct Loss {
  ADJOIN_KERNEL void operator()(auto item, auto loss, auto x) const { loss.add(norm2(x[item.index()])); }
};

Snapshot plain_run(Queue& queue, const System& system, const Snapshot& start) {
  Simulation<float> simulation(queue, system, {.time_step = 0.002, .temperature = 300, .friction = 1, .seed = 7},
                               start);
  simulation.advance(5000);
  return simulation.snapshot();
}

void dynamics(Queue& queue, const System& system, const Box& box, Index n, Points x, Points d_x, Points v, Points d_v,
              Span<double> parameters, Span<double> d_parameters, Span<double> loss) {
  ForceField<double> field(queue, system);
  Integrator<double> integrator(queue, system,
                                Langevin{.time_step = 0.002, .temperature = 300, .friction = 1, .seed = 7});
  integrator.draw_velocities(queue, v, 300, 8);

  const auto forces = [&](auto& q, auto f) { add_forces(q, field, {}, f, x, parameters, box); };
  const auto observe = [&](auto& q, Index done) {
    if (done % 10 == 0) launch(q, Loss{}, n, sum_into(loss), read_only(x));
  };
  gradient(
      queue, [&](auto& q) { integrator.simulate(q, x, v, 1000, forces, observe); }, loss,
      Duplicated{parameters, d_parameters}, Duplicated{x, d_x}, Duplicated{v, d_v});
}

}  // namespace adjoin::molecular::manual
