// The reciprocal part of particle mesh Ewald. Read `convolve_meshes` and `gather_meshes`, at the end, first. The steps
// are:
// - `Spread` adds each charge to the 5 × 5 × 5 grid points around it, with B-spline weights.
// - A forward transform, `Convolve` and a backward transform turn the charges into the potential on the grid.
// - `Gather` interpolates the potential and its gradient at each atom, with the same splines.
//
// No tape is needed. The energy is quadratic in the grid of charges and the convolution is symmetric, so the potential
// is already the energy's gradient in that grid. The convolution is also linear, so the value and the tangent of a dual
// number go through it as two separate grids.
//
// The second mesh of LJPME works in the same way. Its charges are the roots of the atoms' dispersion coefficients.
#include <adjoin/backends/machine/packs/pack.hpp>
#include <adjoin/kernels/molecular/field/influence.hpp>
#include <adjoin/kernels/molecular/field/spline.hpp>

namespace adjoin::molecular::detail {
namespace {

template <class S>
constexpr int grid_count = adjoin::detail::parts_in<S, PlainOf<S>>;

// Calls `visit(plain number, index)` for each part of a scalar. A dual's tangent lies one whole grid after its value.
template <class S, class Visit>
ADJOIN_INLINE void across_grids(S& value, int index, int grid_size, const Visit& visit) {
  adjoin::for_each_plain([&](auto& part) ADJOIN_LAMBDA { visit(part, std::exchange(index, index + grid_size)); },
                         value);
}

// Finds the grid points around an atom. Atoms are taken in the neighbour list's order, so that neighbouring items touch
// nearby parts of the grid.
template <class S>
struct AtomsOnGrid {
  Span<const int> order;
  Span<const Vec3<S>> positions;
  TermsIn<Particle<S>> particles;
  bool of_dispersion;
  Lattice<PlainOf<S>> reciprocal;
  Vec3<int> size;

  // Along one axis: the spline's weights, and each point's contribution to the flat index, wrapped around the grid.
  struct Axis {
    Spline<S, spline_order> spline;
    Vec<int, spline_order> offsets;
  };

  ADJOIN_INLINE S charge_of(int atom) const {
    if (!of_dispersion) return particles.parameters[particles.columns.first + atom];
    return 2 * power<3>(particles[atom].sigma) * adjoin::sqrt(particles[atom].epsilon);
  }

  // Adds a slope in the charge to the gradient in the atom's site, which is (q √k, σ / 2, 2 √ε).
  ADJOIN_INLINE void add_slope(Particle<S>& by_site, int atom, const S& slope) const {
    if (!of_dispersion) {
      by_site.charge += slope / adjoin::sqrt(PlainOf<S>(coulomb_constant));
      return;
    }
    const Particle<S> particle = particles[atom];
    by_site.sigma += 12 * power<2>(particle.sigma) * adjoin::sqrt(particle.epsilon) * slope;
    by_site.epsilon += power<3>(particle.sigma) * slope;
  }

  ADJOIN_INLINE int points() const { return size[0] * size[1] * size[2]; }

  template <int D>
  ADJOIN_INLINE Axis axis(const Vec3<S>& x) const {
    const auto& row = D == 0 ? reciprocal.a : (D == 1 ? reciprocal.b : reciprocal.c);
    const int stride = D == 0 ? size[1] * size[2] : (D == 1 ? size[2] : 1);
    const GridPlace<S> place = place_on_grid(dot(x, row), size[D]);
    Axis result{spline_at<spline_order>(place.t), {}};
    unrolled<spline_order>([&](int k) ADJOIN_LAMBDA {
      result.offsets[k] = (place.cell + k < size[D] ? place.cell + k : place.cell + k - size[D]) * stride;
    });
    return result;
  }
};

// On the host, an atom's points along z are five lanes of a pack, so that one instruction serves a row of the grid.
constexpr int window_length = 8;

template <class S>
concept FitsWindows = std::floating_point<S> && adjoin::detail::pack_width<S> >= window_length;

// Calls `visit(start, weights, slopes)` for the window of a row that holds the points, or for two if they wrap around.
template <class S, class Axis>
ADJOIN_INLINE void for_each_window(const Axis& z, int size, const auto& visit) {
  using Window = adjoin::detail::Pack<S, window_length>;
  S padded[2][3 * window_length]{};
  unrolled<spline_order>([&](int k) ADJOIN_LAMBDA {
    padded[0][window_length + k] = z.spline.weights[k];
    padded[1][window_length + k] = z.spline.slopes[k];
  });
  const int cell = z.offsets[0];
  for (int turns = 0; turns < (cell + spline_order > size ? 2 : 1); ++turns) {
    const int start = turns == 0 ? adjoin::min(cell, size - window_length) : 0;
    const int first = window_length + start + turns * size - cell;
    visit(start, Window::load(padded[0] + first), Window::load(padded[1] + first));
  }
}

// Adds the charges to the grid. On a GPU five neighbouring items share an atom, and each takes one of its points along
// z. Those are adjacent in memory, so the items' atomics coalesce.
template <class S>
struct Spread : AtomsOnGrid<S> {
  static constexpr const char* label = "adjoin::molecular::force_field::spread";
  static constexpr int items_per_atom = on_gpu ? spline_order : 1;
  static constexpr int points_per_item = spline_order / items_per_atom;

  // A host thread's grid is its own.
  ADJOIN_INLINE void add_by_windows(const auto& grid, const S& charge, const auto& x, const auto& y,
                                    const auto& z) const {
    for_each_window<S>(z, this->size[2], [&]<class Window>(int start, Window weights, Window /*slopes*/) ADJOIN_LAMBDA {
      for (int i = 0; i < spline_order; ++i) {
        const Window plane = charge * x.spline.weights[i] * weights;
        unrolled<spline_order>([&](int j) ADJOIN_LAMBDA {
          S* const row = &grid.reference({x.offsets[i] + y.offsets[j] + start});
          (Window::load(row) + y.spline.weights[j] * plane).store(row);
        });
      }
    });
  }

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto grids) const {
    const int atom = this->order[item.index() / items_per_atom];
    const S charge = this->charge_of(atom);
    if (adjoin::detail::vanishes(charge)) return;
    const Vec3<S> position = this->positions[atom];
    const auto x = this->template axis<0>(position);
    const auto y = this->template axis<1>(position);
    auto z = this->template axis<2>(position);
    if constexpr (FitsWindows<S>) {
      if (grids.bins == nullptr && this->size[2] >= window_length) return add_by_windows(grids.quick, charge, x, y, z);
    }
    // Move this item's point to entry 0. An index that is known only at run time would force the arrays out of
    // registers.
    unrolled<items_per_atom>([&](int k) ADJOIN_LAMBDA {
      if (k != item.index() % items_per_atom) return;
      z.spline.weights[0] = z.spline.weights[k];
      z.offsets[0] = z.offsets[k];
    });
    ADJOIN_DETAIL_UNROLL_ON_GPU
    for (int i = 0; i < spline_order; ++i) {
      ADJOIN_DETAIL_UNROLL_ON_GPU
      for (int j = 0; j < spline_order; ++j) {
        const S row = charge * x.spline.weights[i] * y.spline.weights[j];
        unrolled<points_per_item>([&](int k) ADJOIN_LAMBDA {
          const S share = row * z.spline.weights[k];
          across_grids(share, x.offsets[i] + y.offsets[j] + z.offsets[k], this->points(),
                       [&](PlainOf<S> part, int index) ADJOIN_LAMBDA { grids.add(index, part); });
        });
      }
    }
  }
};

struct TabulateInfluence {
  static constexpr const char* label = "adjoin::molecular::force_field::influence";
  Influence influence;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto table) const {
    table.store(item.index(), influence(influence.mode_at(item.index())).energy);
  }
};

template <class S>
struct MeshVirial : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::mesh_virial";
  Influence influence;

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator, auto spectra) const {
    using Total = InDouble<S>;
    auto virials = group.private_value(Virial<Total>{});
    group.each([&](auto item) {
      Vec<Total, 2> amplitude{};
      unrolled<2>([&](int k) ADJOIN_LAMBDA {
        across_grids(amplitude[k], static_cast<int>(item.index()), static_cast<int>(item.range()[0]),
                     [&](double& part, int index) ADJOIN_LAMBDA { part = spectra[index][k]; });
      });
      const Vec3<int> mode = influence.mode_at(item.index());
      // Each mode counts half. But outside these two planes a stored mode also stands for its opposite.
      const double share = mode[2] == 0 || 2 * mode[2] == influence.size[2] ? 0.5 : 1;
      virials[item] = scaled(convert<Virial<Total>>(influence(mode).virial), share * norm2(amplitude));
    });
    add_from_lanes(group, accumulator, 0, virials);
  }
};

struct Convolve {
  static constexpr const char* label = "adjoin::molecular::force_field::convolve";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto spectra, auto table) const {
    const auto factor = table[item.index()];
    for (Index at = item.index(); at < spectra.size(); at += table.size()) spectra.store(at, spectra[at] * factor);
  }
};

// Interpolates the potential at each atom, and subtracts that of the atom's own screening charge. The result gives the
// energy and the gradient in the charge, and its slope gives the gradient in the position.
template <class S>
struct Gather : AtomsOnGrid<S>, InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::gather";
  PlainOf<S> own_potential;
  const PlainOf<S>* potentials;  // The grids again, for loads of whole windows.

  // The potential, and its slopes along the grid's axes.
  ADJOIN_INLINE std::pair<S, Vec3<S>> interpolate(const auto& grids, const auto& x, const auto& y,
                                                  const auto& z) const {
    S potential = 0;
    Vec3<S> slopes{};
    if constexpr (FitsWindows<S>) {
      if (this->size[2] >= window_length) return interpolate_by_windows(x, y, z);
    }
    ADJOIN_DETAIL_UNROLL_ON_GPU
    for (int i = 0; i < spline_order; ++i) {
      Vec3<S> plane{};  // The value, and its slopes in y and z.
      ADJOIN_DETAIL_UNROLL_ON_GPU
      for (int j = 0; j < spline_order; ++j) {
        Vec<S, spline_order> row{};
        unrolled<spline_order>([&](int k) ADJOIN_LAMBDA {
          across_grids(row[k], x.offsets[i] + y.offsets[j] + z.offsets[k], this->points(),
                       [&](PlainOf<S>& part, int index) ADJOIN_LAMBDA { part = grids[index]; });
        });
        const S value = dot(row, z.spline.weights);
        plane += Vec3<S>{value * y.spline.weights[j], value * y.spline.slopes[j],
                         dot(row, z.spline.slopes) * y.spline.weights[j]};
      }
      potential += plane[0] * x.spline.weights[i];
      slopes += Vec3<S>{plane[0] * x.spline.slopes[i], plane[1] * x.spline.weights[i], plane[2] * x.spline.weights[i]};
    }
    return {potential, slopes};
  }

  ADJOIN_INLINE std::pair<S, Vec3<S>> interpolate_by_windows(const auto& x, const auto& y, const auto& z) const {
    std::pair<S, Vec3<S>> result{};
    for_each_window<S>(z, this->size[2], [&]<class Window>(int start, Window weights, Window slopes) ADJOIN_LAMBDA {
      Vec3<Window> line{0, 0, 0};  // The value, and its slopes in x and y.
      for (int i = 0; i < spline_order; ++i) {
        Window plane = 0;
        Window plane_slope = 0;
        unrolled<spline_order>([&](int j) ADJOIN_LAMBDA {
          const Window row = Window::load(potentials + x.offsets[i] + y.offsets[j] + start);
          plane += y.spline.weights[j] * row;
          plane_slope += y.spline.slopes[j] * row;
        });
        line[0] += x.spline.weights[i] * plane;
        line[1] += x.spline.slopes[i] * plane;
        line[2] += x.spline.weights[i] * plane_slope;
      }
      result.first += (line[0] * weights).sum();
      result.second += Window::sums(line[1] * weights, line[2] * weights, line[0] * slopes);
    });
    return result;
  }

  ADJOIN_KERNEL void operator()(Workgroup auto group, auto accumulator, auto gradients, auto site_gradients,
                                auto grids) const {
    auto energies = group.private_value(S{});
    group.each([&](auto item) ADJOIN_LAMBDA {
      const int atom = this->order[item.index()];
      const S charge = this->charge_of(atom);
      if (adjoin::detail::vanishes(charge) && site_gradients.size() == 0) return;
      const Vec3<S> position = this->positions[atom];
      const auto x = this->template axis<0>(position);
      const auto y = this->template axis<1>(position);
      const auto z = this->template axis<2>(position);
      const auto [on_grid, slopes] = interpolate(grids, x, y, z);
      const S potential = on_grid - own_potential * charge;
      const auto& [a, b, c] = this->reciprocal;
      const Vec3<S> field =
          slopes[0] * this->size[0] * a + slopes[1] * this->size[1] * b + slopes[2] * this->size[2] * c;
      energies[item] = charge * potential / 2;
      // No other item has this atom, and no other kernel adds to the gradient meanwhile, so this needs no atomic.
      gradients.store(atom, gradients[atom] + charge * field);
      if (site_gradients.size() == 0) return;
      Particle<S> by_site = site_gradients[atom];
      this->add_slope(by_site, atom, potential);
      site_gradients.store(atom, by_site);
    });
    add_from_lanes(group, accumulator, 0, energies);
  }
};

// The mesh's buffers and transform plans, which are made at the first evaluation.
template <class S>
typename Work<S>::Mesh& buffers_of(const Pass<S>& pass, std::size_t number, const Influence& influence) {
  Queue& queue = *pass.queue;
  pass.work->meshes.resize(pass.model->meshes.size());
  auto& mesh = pass.work->meshes[number];
  if (!mesh) {
    adjoin::detail::RealFft<PlainOf<S>> fft(queue, influence.size, grid_count<S>, pass.model->deterministic);
    const auto grids = fft.grids();
    Totals<PlainOf<S>> totals(queue, grids, pass.model->deterministic);
    std::optional<Queue> side_queue;
    if (on_gpu) side_queue.emplace(QueueOptions{queue.device(), Priority::high}).wait(queue.record());
    mesh = {std::move(fft), std::move(totals), {queue, influence.count()}, std::nullopt, std::move(side_queue), {}};
  }
  return *mesh;
}

// Leaves the potential in the mesh's grids. The influence function is tabulated again only when the box has changed.
template <class S>
void convolve(Queue& queue, const Pass<S>& pass, typename Work<S>::Mesh& mesh, const Influence& influence,
              const AtomsOnGrid<S>& atoms) {
  if (mesh.box != pass.box) launch(queue, TabulateInfluence{influence}, influence.count(), mesh.influence);
  mesh.box = pass.box;
  clear(queue, mesh.fft.grids());
  launch(queue, Spread<S>{atoms}, atoms.positions.size() * Spread<S>::items_per_atom, mesh.grids.adder());
  mesh.grids.flush(queue);
  mesh.fft.forward(queue);
  if (pass.virial)
    launch(queue, MeshVirial<S>{{}, influence}, influence.count(), pass.accumulator(nonbonded_cell),
           read_only(mesh.fft.spectra()));
  launch(queue, Convolve{}, influence.count(), mesh.fft.spectra(), read_only(mesh.influence));
  mesh.fft.backward(queue);
}

template <class S>
Influence influence_of(const Pass<S>& pass, const Model::Mesh& mesh) {
  return {reciprocal_of(pass.box), pass.box.volume(),  mesh.settings.alpha,
          mesh.settings.grid,      mesh.spline_moduli, mesh.of_dispersion};
}

template <class S>
AtomsOnGrid<S> atoms_on(const Pass<S>& pass, const Model::Mesh& mesh) {
  const Model::Pairs& pairs = pass.model->pairs[mesh.force];
  return {pass.list(pairs.list).sorted_order(),
          pass.positions,
          {pass.parameters, pairs.particles},
          mesh.of_dispersion,
          convert<Lattice<PlainOf<S>>>(reciprocal_of(pass.box)),
          mesh.settings.grid};
}

}  // namespace

// A side queue starts once the atoms are sorted, runs beside the other forces, and is joined before the gather.
template <class S>
void convolve_meshes(const Pass<S>& pass) {
  for (std::size_t number = 0; number < pass.model->meshes.size(); ++number) {
    const Model::Mesh& mesh = pass.model->meshes[number];
    const Influence influence = influence_of(pass, mesh);
    auto& buffers = buffers_of(pass, number, influence);
    auto& side_queue = buffers.side_queue;
    if (side_queue) side_queue->wait(pass.model->listed);
    convolve(side_queue ? *side_queue : *pass.queue, pass, buffers, influence, atoms_on(pass, mesh));
    if (!side_queue) continue;
    if (ADJOIN_BOUNDS_CHECK) side_queue->synchronize();  // The caller never sees that queue, or its faults.
    side_queue->record(buffers.convolved);
  }
}

template <class S>
void gather_meshes(const Pass<S>& pass) {
  const Index count = pass.positions.size();
  for (std::size_t number = 0; number < pass.model->meshes.size(); ++number) {
    const Model::Mesh& mesh = pass.model->meshes[number];
    const Influence influence = influence_of(pass, mesh);
    auto& buffers = buffers_of(pass, number, influence);
    if (buffers.side_queue) pass.queue->wait(buffers.convolved);
    const Gather<S> gather{
        atoms_on(pass, mesh), {}, static_cast<PlainOf<S>>(influence.own_potential()), buffers.fft.grids().data()};
    launch(*pass.queue, gather, count, pass.accumulator(nonbonded_cell), pass.work->gradient.values(),
           pass.parameter_gradients.wanted() ? pass.work->site_gradients.values().rows(mesh.force * count, count)
                                             : Span<Particle<S>>(),
           read_only(buffers.fft.grids()));
  }
}

#define ADJOIN_DETAIL_INSTANTIATE(S)             \
  template void convolve_meshes(const Pass<S>&); \
  template void gather_meshes(const Pass<S>&);
ADJOIN_DETAIL_FOR_EACH_SCALAR(ADJOIN_DETAIL_INSTANTIATE)

}  // namespace adjoin::molecular::detail
