// Particle mesh Ewald for many frames of a small system, each in a box of its own. The steps are those of
// field/mesh.cpp, with a frame for each grid of one transform.
#include <adjoin/kernels/molecular/batch/pool.hpp>
#include <adjoin/kernels/molecular/field/influence.hpp>
#include <adjoin/kernels/molecular/field/spline.hpp>

namespace adjoin::molecular::detail {
namespace {

// A number and its gradient in space: a potential at an atom, or the factors by which a charge and its gradient count.
template <class Real>
struct WithGradient {
  Real value;
  Vec3<Real> gradient;
};

// The atoms of the frames that one transform takes. An item has the indices (grid, atom).
template <class Real>
struct AtomsOnGrids {
  BatchIndices start;
  Index atom_count;
  Index first_frame;
  Vec3<int> size;
  const Box* reciprocals;
  const Real* charges;
  Span<const Vec3<Real>> positions;

  ADJOIN_INLINE Index frame_of(const auto& item) const { return first_frame + item.indices()[0]; }
  ADJOIN_INLINE Index row_of(const auto& item) const {
    return start.atom + frame_of(item) * atom_count + item.indices()[1];
  }

  // Calls `visit(index, weight)` for each grid point around the atom.
  template <class Visit>
  ADJOIN_INLINE void each_point(const auto& item, const Visit& visit) const {
    const auto box = convert<Lattice<Real>>(reciprocals[frame_of(item)]);
    const Vec3<Vec3<Real>> rows{box.a, box.b, box.c};
    Vec3<int> cells;
    Vec3<Spline<Real, spline_order>> splines;
    unrolled<3>([&](int d) ADJOIN_LAMBDA {
      const GridPlace<Real> place = place_on_grid(dot(positions[row_of(item)], rows[d]), size[d]);
      cells[d] = place.cell;
      splines[d] = spline_at<spline_order>(place.t);
    });
    const auto& [x, y, z] = splines.components;
    for (int point = 0; point < power<3>(spline_order); ++point) {
      const int i = point / (spline_order * spline_order);
      const int j = point / spline_order % spline_order;
      const int k = point % spline_order;
      const Index plane = item.indices()[0] * size[0] + (cells[0] + i) % size[0];
      visit((plane * size[1] + (cells[1] + j) % size[1]) * size[2] + (cells[2] + k) % size[2],
            WithGradient<Real>{x.weights[i] * y.weights[j] * z.weights[k],
                               size[0] * x.slopes[i] * y.weights[j] * z.weights[k] * rows[0] +
                                   size[1] * x.weights[i] * y.slopes[j] * z.weights[k] * rows[1] +
                                   size[2] * x.weights[i] * y.weights[j] * z.slopes[k] * rows[2]});
    }
  }
};

// The plain charges.
template <class Real>
struct Charges {
  ADJOIN_INLINE WithGradient<Real> operator()(Index /*frame*/, Index /*row*/) const { return {1, {}}; }
};

// The charges times the slope in the energy, less their change as the atoms move along the slopes in the forces.
template <class Real>
struct WeightedCharges {
  GradientRequest<Real> request;

  ADJOIN_INLINE WithGradient<Real> operator()(Index frame, Index row) const {
    return {request.by_energy(frame), -request.by_force(row)};
  }
};

template <class Real, class Sources>
struct SpreadFrames : AtomsOnGrids<Real> {
  static constexpr const char* label = "adjoin::molecular::batch::spread";
  Sources sources;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto grids) const {
    const Real charge = this->charges[item.indices()[1]];
    const WithGradient<Real> source = sources(this->start.frame + this->frame_of(item), this->row_of(item));
    this->each_point(item, [&](Index index, const WithGradient<Real>& weight) ADJOIN_LAMBDA {
      grids.add(index, charge * (source.value * weight.value + dot(source.gradient, weight.gradient)));
    });
  }
};

struct ConvolveFrames {
  static constexpr const char* label = "adjoin::molecular::batch::convolve";
  Influence influence;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto spectra, auto reciprocals) const {
    Influence own = influence;
    own.reciprocal = reciprocals[item.indices()[0]];
    own.volume = 1 / own.reciprocal.volume();
    const auto factor = static_cast<real_t<decltype(spectra)>>(own(own.mode_at(item.indices()[1])).energy);
    spectra.store(item.index(), spectra[item.index()] * factor);
  }
};

// The potential at the item's atom, without that of its own screening charge.
template <class Real, class Sources>
struct PotentialsOnGrids : AtomsOnGrids<Real> {
  Sources sources;
  const Real* grids;
  Real own_potential;

  ADJOIN_INLINE WithGradient<Real> potential_at(const auto& item) const {
    const Real share = sources(this->start.frame + this->frame_of(item), this->row_of(item)).value;
    WithGradient<Real> sum{-own_potential * share * this->charges[item.indices()[1]], {}};
    this->each_point(item, [&](Index index, const WithGradient<Real>& weight) ADJOIN_LAMBDA {
      sum.value += grids[index] * weight.value;
      sum.gradient += grids[index] * weight.gradient;
    });
    return sum;
  }
};

template <class Real>
struct GatherForces : PotentialsOnGrids<Real, Charges<Real>> {
  static constexpr const char* label = "adjoin::molecular::batch::gather";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energies, auto forces) const {
    const Real charge = this->charges[item.indices()[1]];
    const WithGradient<Real> potential = this->potential_at(item);
    energies.add(this->start.frame + this->frame_of(item), charge * potential.value / 2);
    forces.store(this->row_of(item), forces[this->row_of(item)] - charge * potential.gradient);
  }
};

// The energy's gradient in a charge is the potential there. That of the loss has two parts: the potential of the
// weighted charges, and minus the change in that of the plain ones as the atom itself moves.
template <class Real, class Sources>
struct GatherGradient : PotentialsOnGrids<Real, Sources> {
  static constexpr const char* label = "adjoin::molecular::batch::gather_gradient";
  GradientRequest<Real> request;
  Index parameter_count;
  Index first_charge;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto gradient) const {
    const WithGradient<Real> potential = this->potential_at(item);
    gradient.add(request.row_of(this->start, parameter_count, this->frame_of(item)) + first_charge + item.indices()[1],
                 std::same_as<Sources, Charges<Real>> ? -dot(request.by_force(this->row_of(item)), potential.gradient)
                                                      : potential.value);
  }
};

// Divides the frames evenly into transforms that fill a GPU, or stay in a CPU's cache.
Index frames_in_transform(const PoolMesh& mesh) {
  constexpr Index most_points = Index{1} << (on_gpu ? 23 : 17);
  const Index points = Index{mesh.settings.grid[0]} * mesh.settings.grid[1] * mesh.settings.grid[2];
  return adjoin::detail::ceil_div(mesh.frames,
                                  adjoin::detail::ceil_div(mesh.frames, std::max<Index>(most_points / points, 1)));
}

}  // namespace

template <class Real>
FrameMeshes<Real>::FrameMeshes(Queue& queue, const PoolTables<Real>& tables, const PoolMesh& mesh)
    : system_(tables.systems[mesh.system]),
      settings_(mesh.settings),
      moduli_(to_device(queue, spline_moduli(settings_.grid))),
      frames_at_once_(frames_in_transform(mesh)),
      fft_(queue, settings_.grid, static_cast<int>(frames_at_once_), false) {
  std::vector<Box> reciprocals;
  for (Index frame = 0; frame < mesh.frames; ++frame)
    reciprocals.push_back(reciprocal_of(tables.boxes[system_.first_box + frame]));
  reciprocals_ = to_device(queue, reciprocals);
}

// Calls `gather(potentials, range)` for each transform.
template <class Real>
template <class Sources, class Gather>
void FrameMeshes<Real>::for_potentials(Queue& queue, Span<const Real> parameters, Span<const Vec3<Real>> positions,
                                       const Sources& sources, const Gather& gather) {
  const Influence influence{{}, 0, settings_.alpha, settings_.grid, moduli_, false};
  for (Index first = 0; first < reciprocals_.size(); first += frames_at_once_) {
    const Index frames = std::min(frames_at_once_, reciprocals_.size() - first);
    const AtomsOnGrids<Real> atoms{
        system_.start,  system_.atom_count,  first,
        settings_.grid, reciprocals_.data(), parameters.data() + system_.start.parameter + system_.particles.first,
        positions};
    const Indices<2> range{frames, system_.atom_count};
    clear(queue, fft_.grids());
    launch(queue, SpreadFrames<Real, Sources>{atoms, sources}, range, privatized(fft_.grids()));
    fft_.forward(queue);
    launch(queue, ConvolveFrames{influence}, Indices<2>{frames, influence.count()}, fft_.spectra(),
           read_only(reciprocals_.span().rows(first, frames)));
    fft_.backward(queue);
    gather(PotentialsOnGrids<Real, Sources>{atoms, sources, fft_.grids().data(),
                                            static_cast<Real>(influence.own_potential())},
           range);
  }
}

template <class Real>
void FrameMeshes<Real>::add(Queue& queue, Span<const Real> parameters, Span<double> energies, Span<Vec3<Real>> forces,
                            Span<const Vec3<Real>> positions) {
  for_potentials(queue, parameters, positions, Charges<Real>{}, [&](const auto& potentials, const Indices<2>& range) {
    launch(queue, GatherForces<Real>{potentials}, range, uniform(energies), forces);
  });
}

template <class Real>
void FrameMeshes<Real>::add_gradient(Queue& queue, Span<const Real> parameters, const GradientRequest<Real>& request) {
  const auto gather = [&]<class Sources>(const PotentialsOnGrids<Real, Sources>& potentials, const Indices<2>& range) {
    launch(queue, GatherGradient<Real, Sources>{potentials, request, system_.parameter_count, system_.particles.first},
           range, request.gradient);
  };
  for_potentials(queue, parameters, request.positions, WeightedCharges<Real>{request}, gather);
  if (request.slopes.by_forces.size() > 0)
    for_potentials(queue, parameters, request.positions, Charges<Real>{}, gather);
}

template class FrameMeshes<float>;
template class FrameMeshes<double>;

}  // namespace adjoin::molecular::detail
