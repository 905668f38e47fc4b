// Runs a force field over the frames of one entry, and moves its results into the batch's arrays.
#include <adjoin/kernel.hpp>
#include <adjoin/kernels/molecular/batch/separate.hpp>
#include <algorithm>

namespace adjoin::molecular::detail {
namespace {

struct StoreTotals {
  static constexpr const char* label = "adjoin::molecular::batch::totals";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto totals, auto energies) const {
    totals.store(item.index(), energies[item.index()].total());
  }
};

// Since F = -∂E/∂x, the gradient of v·F is minus the change in the energy's gradient as the positions move along v.
template <class Real>
struct AddFrameGradients {
  static constexpr const char* label = "adjoin::molecular::batch::frame_gradients";
  GradientRequest<Real> request;
  BatchIndices start;
  Index first;
  Index first_new;
  Index end;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sums, auto gradients, auto changes) const {
    const Index count = item.range()[0];
    for (Index frame = first_new; frame < end; ++frame) {
      const Index from = (frame - first) * count + item.index();
      const Index to = request.row_of(start, count, frame) + item.index();
      const Real change = changes.size() > 0 ? changes[from] : 0;
      sums.store(to, sums[to] + request.by_energy(start.frame + frame) * gradients[from] - change);
    }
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

// Divides the frames evenly into runs that are large enough to fill a GPU, or small enough to stay in a CPU's cache.
Index frames_at_once(const System& system, Index frames) {
  if (system.is_periodic() || needs_lists(system)) return 1;
  constexpr Index max_numbers = Index{1} << (on_gpu ? 23 : 18);
  const Index numbers = 3 * system.atom_count() + std::ssize(parameters_of(system)) + 1;
  const Index runs = adjoin::detail::ceil_div(frames, std::max<Index>(max_numbers / numbers, 1));
  return adjoin::detail::ceil_div(frames, runs);
}

}  // namespace

template <class Real>
Separate<Real>::Separate(Queue& queue, const BatchEntry& entry, const BatchIndices& start)
    : start_(start),
      boxes_(boxes_of(entry)),
      field_(queue, entry.system, {.frames = frames_at_once(entry.system, entry.frames)}),
      energies_(queue, field_.frame_count()) {}

template <class Real>
void Separate<Real>::each_run(const std::function<void(Index, Index)>& visit) const {
  const Index size = field_.frame_count();
  for (Index first = 0; first < std::ssize(boxes_); first += size)
    visit(std::min(first, std::ssize(boxes_) - size), first);
}

template <class Real>
void Separate<Real>::take_parameters(Queue& queue, Span<const Real> parameters) {
  field_.set_parameters(queue, parameters.rows(start_.parameter, field_.parameters().size()));
}

template <class Real>
void Separate<Real>::evaluate(Queue& queue, Span<double> energies, Span<Vec3<Real>> forces,
                              Span<const Vec3<Real>> positions) {
  each_run([&](Index first, Index /*first_new*/) {
    field_.evaluate(queue, {.energies = energies_, .forces = atoms_from(first, forces)}, atoms_from(first, positions),
                    boxes_[first]);
    launch(queue, StoreTotals{}, energies_.size(), energies.rows(start_.frame + first, energies_.size()),
           read_only(energies_));
  });
}

template <class Real>
void Separate<Real>::add_gradient(Queue& queue, const GradientRequest<Real>& request) {
  const Index count = field_.parameters().size();
  const Index size = field_.frame_count() * count;
  const Span<const Vec3<Real>> by_forces = request.slopes.by_forces;
  const Span<Real> gradients = adjoin::detail::workspace_span(queue, gradients_, size);
  const Span<Real> changes = adjoin::detail::workspace_span(queue, changes_, by_forces.size() > 0 ? size : 0);
  each_run([&](Index first, Index first_new) {
    const auto x = atoms_from(first, request.positions);
    if (by_forces.size() > 0) {
      field_.differentiate(queue, {.parameter_gradients = gradients}, {.parameter_gradients = changes}, x,
                           boxes_[first], {.positions = atoms_from(first, by_forces)});
    } else {
      field_.evaluate(queue, {.parameter_gradients = gradients}, x, boxes_[first]);
    }
    launch(queue, AddFrameGradients<Real>{request, start_, first, first_new, first + field_.frame_count()}, count,
           request.gradient, read_only(gradients), read_only(changes));
  });
}

template class Separate<float>;
template class Separate<double>;

}  // namespace adjoin::molecular::detail
