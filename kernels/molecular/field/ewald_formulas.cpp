// Writes the sums of Ewald and the corrections of LJPME as stages.
#include <adjoin/kernels/molecular/field/ewald_formulas.hpp>
#include <adjoin/kernels/molecular/formulas/geometry.hpp>
#include <adjoin/kernels/molecular/formulas/stages.hpp>

namespace adjoin::molecular::detail {
namespace {

using std::numbers::pi;

Particle<Expr> particle_of(Graph& graph, const Columns& particles, Side side, int table = no_table) {
  const auto column = [&](int k) {
    return graph.load(at(parameters_from(particles.first + k * particles.stride), side, table));
  };
  return {column(0), column(1), column(2)};
}

Expr volume_of(Graph& graph) {
  return dot_product(box_vector(graph, 0), cross_product(box_vector(graph, 1), box_vector(graph, 2)));
}

// `modes` has three rows of `count` whole numbers.
Point wave_vector(Graph& graph, const Place& modes, Index count, Side side) {
  const Point mode = load_point(graph, at(modes, side), static_cast<int>(count));
  Point wave{graph.constant(0), graph.constant(0), graph.constant(0)};
  for (int d = 0; d < 3; ++d) {
    const Point normal = cross_product(box_vector(graph, (d + 1) % 3), box_vector(graph, (d + 2) % 3));
    for (int axis = 0; axis < 3; ++axis) wave.at(axis) = wave.at(axis) + mode.at(d) * normal.at(axis);
  }
  return 2 * pi / volume_of(graph) * wave;
}

// The square root of an atom's dispersion coefficient, 4 ε σ⁶.
Expr dispersion_root(const Particle<Expr>& particle) {
  return 2 * power(particle.sigma, 3) * apply(Op::sqrt, particle.epsilon);
}

// (1 - exp(-x) (1 + x + x²/2)) / r⁶ with x = α² r². Below x = 1 the difference would cancel, so its series is used.
Expr long_range_part(Expr r2, double alpha) {
  constexpr int last_term = 20;
  const Expr x = alpha * alpha * r2;
  const Expr decay = apply(Op::exp, -x);
  Expr series = r2.graph->constant(1);
  for (int n = last_term; n > 3; --n) series = 1.0 / n * (x * series) + 1;
  return std::pow(alpha, 6) *
         select(at_least(x, 1), (1 - decay * (x * (0.5 * x + 1) + 1)) / power(x, 3), 1.0 / 6 * decay * series);
}

}  // namespace

void add_ewald_sum(Formulas& formulas, const PmeSettings& sum, const Columns& particles, Index atom_count) {
  // One of each mode and its opposite, and mode 0.
  std::array<std::vector<double>, 3> rows;
  for (int i = 0; i < sum.grid[0]; ++i) {
    for (int j = i > 0 ? 1 - sum.grid[1] : 0; j < sum.grid[1]; ++j) {
      for (int k = i > 0 || j > 0 ? 1 - sum.grid[2] : 0; k < sum.grid[2]; ++k) {
        rows[0].push_back(i);
        rows[1].push_back(j);
        rows[2].push_back(k);
      }
    }
  }
  const Index count = std::ssize(rows[0]);
  const Place modes = formulas.add_constants(rows[0]);
  formulas.add_constants(rows[1]);
  formulas.add_constants(rows[2]);

  const Place cosines = formulas.add_values(count);
  const Place sines = formulas.add_values(count);
  Stage& factors = formulas.add_stage({.kind = Domain::Kind::grid, .rows = atom_count, .columns = count});
  const Expr charge = particle_of(factors.graph, particles, Side::row).charge;
  const Expr phase =
      dot_product(wave_vector(factors.graph, modes, count, Side::column), position_of(factors.graph, Side::row));
  factors.add(at(cosines, Side::column), charge * apply(Op::cos, phase));
  factors.add(at(sines, Side::column), charge * apply(Op::sin, phase));

  Stage& energies = formulas.add_stage({.rows = count});
  Graph& graph = energies.graph;
  const Point wave = wave_vector(graph, modes, count, Side::row);
  const Expr k2 = dot_product(wave, wave);
  const double damping = 1 / (4 * sum.alpha * sum.alpha);
  const Expr influence = select(k2, apply(Op::exp, -damping * k2) / k2, graph.constant(-damping / 2));
  const Expr amplitude2 = power(graph.load(at(cosines, Side::row)), 2) + power(graph.load(at(sines, Side::row)), 2);
  energies.add_energy(nonbonded_cell, 4 * pi * coulomb_constant / volume_of(graph) * influence * amplitude2);

  Stage& own = formulas.add_stage({.rows = atom_count});
  own.add_energy(nonbonded_cell, -coulomb_constant * sum.alpha * std::numbers::inv_sqrtpi *
                                     power(particle_of(own.graph, particles, Side::row).charge, 2));
}

void add_ljpme_pairs(Formulas& formulas, const Nonbonded& force, double alpha, const Columns& particles, int list) {
  Stage& near = formulas.add_stage({.kind = Domain::Kind::listed, .cutoff = force.cutoff, .list = list});
  const Particle<Expr> first = particle_of(near.graph, particles, Side::row);
  const Particle<Expr> second = particle_of(near.graph, particles, Side::column);
  const Expr sixth = power(0.5 / force.cutoff * (first.sigma + second.sigma), 6);
  const Expr at_cutoff = 4 * (apply(Op::sqrt, first.epsilon) * apply(Op::sqrt, second.epsilon)) * sixth * (sixth - 1);
  const Expr mesh_part = long_range_part(near.squared_distance(), alpha) -
                         long_range_part(near.graph.constant(force.cutoff * force.cutoff), alpha);
  near.add_energy(nonbonded_cell, dispersion_root(first) * dispersion_root(second) * mesh_part - at_cutoff);

  const auto& exceptions = force.exceptions;
  for (const bool periodic : {false, true}) {
    std::array<std::vector<int>, 2> atoms;
    for (std::size_t k = 0; k < exceptions.atoms.size(); ++k) {
      const auto [i, j] = exceptions.atoms[k];
      if (i == j || periodic != (!exceptions.periodic.empty() && exceptions.periodic[k])) continue;
      atoms[0].push_back(i);
      atoms[1].push_back(j);
    }
    if (atoms[0].empty()) continue;
    Stage& excepted = formulas.add_stage({.rows = std::ssize(atoms[0])});
    Graph& graph = excepted.graph;
    const std::array tables{formulas.add_table(atoms[0]), formulas.add_table(atoms[1])};
    const Point apart =
        arm(position_of(graph, Side::row, tables[0]), position_of(graph, Side::row, tables[1]), periodic);
    const auto root = [&](int table) { return dispersion_root(particle_of(graph, particles, Side::row, table)); };
    excepted.add_energy(nonbonded_cell,
                        root(tables[0]) * root(tables[1]) * long_range_part(dot_product(apart, apart), alpha));
  }
}

}  // namespace adjoin::molecular::detail
