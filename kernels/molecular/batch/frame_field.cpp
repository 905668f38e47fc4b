// Runs a force field over the runs of frames, and combines its results. Read `add_gradients` first.
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/batch/frame_field.hpp>
#include <algorithm>

namespace adjoin::molecular::detail {
namespace {

using adjoin::detail::as_parts;
using adjoin::detail::workspace_span;

struct StoreTotals {
  static constexpr const char* label = "adjoin::molecular::batch::totals";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto totals, auto energies) const {
    totals.store(item.index(), energies[item.index()].total());
  }
};

// With slopes a in the energy and v in the forces, the loss changes as a E - v·∇E does. So its gradient is a times the
// energy's, less the change of that as the positions move along v. Where a or v is left out, its arrays are empty.
struct AddParameterGradients {
  static constexpr const char* label = "adjoin::molecular::batch::frame_gradients";
  Index first_new;
  Index frames;
  bool by_frame;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sums, auto by_energies, auto gradients, auto changes) const {
    using Real = real_t<decltype(sums)>;
    for (Index frame = first_new; frame < frames; ++frame) {
      const Index from = frame * item.range()[0] + item.index();
      const Index to = by_frame ? from : item.index();
      const Real share = gradients.size() > 0 ? static_cast<Real>(by_energies[frame]) * gradients[from] : 0;
      sums.store(to, sums[to] + share - (changes.size() > 0 ? changes[from] : 0));
    }
  }
};

// The same in the positions, where the energy's gradient is minus the force.
struct StorePositionGradients {
  static constexpr const char* label = "adjoin::molecular::batch::position_gradients";
  Index atom_count;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto results, auto by_energies, auto forces, auto changes) const {
    using Real = real_t<decltype(results)>;
    const Index row = item.index();
    Vec3<Real> sum{};
    if (changes.size() > 0) sum = changes[row];
    if (forces.size() > 0) sum -= static_cast<Real>(by_energies[row / atom_count]) * forces[row];
    results.store(row, sum);
  }
};

struct MakeTwiceDuals {
  static constexpr const char* label = "adjoin::molecular::batch::twice_duals";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto duals, auto values, auto first, auto second) const {
    const auto at = [&](const auto& reals)
                        ADJOIN_LAMBDA -> double { return reals.size() > 0 ? reals[item.index()] : 0; };
    duals.store(item.index(), TwiceDual{Dual<double>{at(values), at(first)}, Dual<double>{at(second), 0}});
  }
};

struct StoreSecondDerivatives {
  static constexpr const char* label = "adjoin::molecular::batch::second_derivatives";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto results, auto duals) const {
    const TwiceDual dual = duals[item.index()];
    results.store(item.index(), static_cast<real_t<decltype(results)>>(dual.tangent[0].tangent[0]));
  }
};

// Several frames at once test all pairs of atoms. Neighbour lists take one frame at a time, and are faster only for
// large frames with a cutoff.
bool needs_lists(const System& system) {
  constexpr Index max_all_pairs_atoms = 2048;
  const auto has_cutoff = [](const Reach& reach) { return reach.cutoff > 0; };
  const std::vector<Reach> reaches = reaches_of(system);
  return system.atom_count() > max_all_pairs_atoms && std::ranges::any_of(reaches, has_cutoff);
}

}  // namespace

// Divides the frames evenly into runs that are large enough to fill a GPU, or small enough to stay in a CPU's cache.
Index frames_at_once(const System& system, Index frames) {
  if (system.is_periodic() || needs_lists(system)) return 1;
  constexpr Index max_numbers = Index{1} << (on_gpu ? 23 : 18);
  const Index numbers = 3 * system.atom_count() + std::ssize(parameters_of(system)) + 1;
  const Index runs = adjoin::detail::ceil_div(frames, std::max<Index>(max_numbers / numbers, 1));
  return adjoin::detail::ceil_div(frames, runs);
}

template <class Real>
FrameField<Real>::FrameField(Queue& queue, const System& system, const ForceFieldOptions& options)
    : field_(queue, system, options), energies_(queue, options.frames) {}

template <class Real>
void FrameField<Real>::each_run(const Frames<Real>& frames, const std::function<void(const Run&)>& visit) const {
  const Index size = field_.frame_count();
  for (Index first_new = 0; first_new < std::ssize(frames.boxes); first_new += size) {
    if (frames.poll) frames.poll();
    const Index first = std::min(first_new, std::ssize(frames.boxes) - size);
    visit({first, first_new, first + size});
  }
}

template <class Real>
void FrameField<Real>::along(Queue& queue, const Results<Real>& results, const Run& run, const Frames<Real>& frames) {
  const Span<const Vec3<Real>> x = atoms_of(run, frames.positions);
  const Box& box = frames.boxes[run.first];
  const auto direction = [&](std::size_t k) {
    return Direction<Real>{atoms_of(run, frames.directions[k].positions), frames.directions[k].parameters};
  };
  if (frames.directions.empty()) return field_.evaluate(queue, results, x, box);
  if (frames.directions.size() == 1) return field_.differentiate(queue, {}, results, x, box, direction(0));
  if (frames.directions.size() > 2) throw DerivativeError("a force field has derivatives up to the third order");
  along_two(queue, results, x, box, direction(0), direction(1));
}

template <class Real>
void FrameField<Real>::along_two(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions,
                                 const Box& box, const Direction<Real>& first, const Direction<Real>& second) {
  TwiceDualArrays& arrays = field_.twice_dual_arrays(queue);
  const auto nest = [&](Span<TwiceDual> duals, const auto&... reals) {
    launch(queue, MakeTwiceDuals{}, duals.size(), duals, as_parts<const Real>(reals)...);
  };
  nest(as_parts<TwiceDual>(arrays.positions.span()), positions, first.positions, second.positions);
  nest(arrays.parameters, field_.parameters(), first.parameters, second.parameters);
  const Span<double> energies = as_parts<double>(results.energies);
  const Span<TwiceDual> dual_energies = workspace_span(queue, twice_dual_energies_, energies.size());
  field_.evaluate_twice_dual(queue, box, dual_energies);
  const auto take = [&](auto reals, Span<const TwiceDual> duals) {
    launch(queue, StoreSecondDerivatives{}, reals.size(), reals, duals);
  };
  take(energies, dual_energies);
  take(as_parts<Real>(results.forces), as_parts<TwiceDual>(arrays.forces.span()));
  take(results.parameter_gradients, arrays.parameter_gradients);
}

template <class Real>
void FrameField<Real>::store(Queue& queue, const FrameResults<Real>& results, const Frames<Real>& frames) {
  const Index count = field_.parameters().size();
  each_run(frames, [&](const Run& run) {
    const Span<double> totals = rows_between(results.energies, run.first, run.end);
    along(queue,
          {.energies = energies_.span().rows(0, totals.size()),
           .forces = atoms_of(run, results.forces),
           .virials = rows_between(results.virials, run.first, run.end),
           .parameter_gradients = rows_between(results.parameter_gradients, run.first * count, run.end * count)},
          run, frames);
    launch(queue, StoreTotals{}, totals.size(), totals, read_only(energies_));
  });
}

template <class Real>
void FrameField<Real>::add_gradients(Queue& queue, const FrameGradients<Real>& gradients, const Frames<Real>& frames,
                                     const LossSlopes<Real>& slopes) {
  const Index count = gradients.by_parameters.size() > 0 ? field_.parameters().size() : 0;
  const Index rows = gradients.by_positions.size() > 0 ? field_.frame_count() * field_.atom_count() : 0;
  const auto room = [&](int which, bool is_needed) -> Results<Real> {
    if (!is_needed) return {};
    const Index reals = field_.frame_count() * count;
    return {.forces = workspace_span(queue, forces_, 2 * rows).rows(which * rows, rows),
            .parameter_gradients = workspace_span(queue, gradients_, 2 * reals).rows(which * reals, reals)};
  };
  const bool weighs_energies = slopes.by_energies.size() > 0;
  const bool weighs_forces = slopes.by_forces.size() > 0;
  const Results<Real> values = room(0, weighs_energies);
  const Results<Real> changes = room(1, weighs_forces);
  Frames<Real> moved = frames;
  moved.directions.push_back({.positions = slopes.by_forces});

  each_run(frames, [&](const Run& run) {
    if (weighs_forces && frames.directions.empty()) {
      field_.differentiate(queue, values, changes, atoms_of(run, frames.positions), frames.boxes[run.first],
                           {.positions = atoms_of(run, slopes.by_forces)});
    } else {
      if (weighs_energies) along(queue, values, run, frames);
      if (weighs_forces) along(queue, changes, run, moved);
    }
    const Span<const double> by_energies = rows_between(slopes.by_energies, run.first, run.end);
    launch(queue, StorePositionGradients{field_.atom_count()}, rows, atoms_of(run, gradients.by_positions), by_energies,
           read_only(values.forces), read_only(changes.forces));
    launch(queue, AddParameterGradients{run.first_new - run.first, field_.frame_count(), gradients.by_frame}, count,
           gradients.by_frame ? rows_between(gradients.by_parameters, run.first * count, run.end * count)
                              : gradients.by_parameters,
           by_energies, read_only(values.parameter_gradients), read_only(changes.parameter_gradients));
  });
}

template class FrameField<float>;
template class FrameField<double>;

}  // namespace adjoin::molecular::detail
