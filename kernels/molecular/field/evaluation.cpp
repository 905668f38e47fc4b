// Runs the stages of an evaluation, and hands over its results.
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {
namespace {

struct FlushBins {
  static constexpr const char* label = "adjoin::molecular::force_field::settle";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto values, auto bins) const {
    values.add(item.index(), bins[item.index()].value());
    bins.store(item.index(), {});
  }
};

struct MakeDuals {
  static constexpr const char* label = "adjoin::molecular::force_field::duals";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto duals, auto values, auto tangents) const {
    duals.store(item.index(), {values[item.index()], tangents.size() > 0 ? tangents[item.index()] : 0});
  }
};

struct SplitDuals {
  static constexpr const char* label = "adjoin::molecular::force_field::changes";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto values, auto tangents, auto duals, auto factor) const {
    const auto dual = duals[item.index()];
    if (values.size() > 0) values.store(item.index(), dual.value);
    if (tangents.size() > 0) tangents.store(item.index(), factor * dual.tangent[0]);
  }
};

template <class S>
struct Tail {
  TailWeights weights;
  Span<const Moments<InDouble<S>>> moments;  // Empty without a dispersion correction.
};

// Carries the sites' gradients back through the mixing rules, and adds the dispersion correction's.
template <class S>
struct FinishParticles {
  static constexpr const char* label = "adjoin::molecular::force_field::particles";
  TermsIn<Particle<S>> particles;
  ParameterGradients<S> parameter_gradients;
  Tail<S> tail;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto site_gradients) const {
    const Index atom = item.indices()[1];
    const Particle<S> by_site = site_gradients[item.index()];
    // Each of a site's reals depends on only one of the particle's, so one tangent of all ones gives all three slopes.
    const auto [charge, sigma, epsilon] = particles[atom];
    const auto site = LennardJonesCoulomb<PlainOf<S>>{}.site(Particle<Dual<S>>{{charge, 1}, {sigma, 1}, {epsilon, 1}});
    Particle<S> gradient{by_site.charge * site.charge.tangent[0], by_site.sigma * site.sigma.tangent[0],
                         weighted(by_site.epsilon, site.epsilon.tangent[0])};
    if (tail.moments.size() > 0) {
      const auto both = convert<Vec<S, 2>>(tail_gradient(tail.weights, tail.moments[0], particles[atom]));
      accumulate(gradient, Particle<S>{0, both[0], both[1]});
    }
    parameter_gradients.store(item.indices()[0], particles.columns, atom, gradient);
  }
};

// Writes the forces, energies and virials to the caller's arrays. It also zeroes the running sums, which saves the next
// evaluation a launch to clear them.
template <class S>
struct Finish {
  static constexpr const char* label = "adjoin::molecular::force_field::finish";
  Tail<S> tail;
  int stripes;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto energies, auto forces, auto virials, auto cells, auto gradient,
                                auto positions, const Reporter& bad_coordinate) const {
    const Index index = item.index();
    if (index < gradient.size()) {
      const auto x = stop_gradient(positions[index]);
      if (!(adjoin::isfinite(x[0]) && adjoin::isfinite(x[1]) && adjoin::isfinite(x[2]))) bad_coordinate.report(index);
      if (forces.size() > 0) forces.store(index, Vec3<S>{} - gradient[index]);
      gradient.store(index, {});
    }
    if (index * stripes >= cells.size()) return;
    const Index frame = index / cell_count;
    const auto cell = static_cast<int>(index % cell_count);
    InDouble<S> sum = 0;
    for (int stripe = 0; stripe < stripes; ++stripe) sum += cells[(frame * stripes + stripe) * cell_count + cell];
    for (int stripe = 0; stripe < stripes; ++stripe) cells.store((frame * stripes + stripe) * cell_count + cell, 0);
    // The correction is proportional to 1 / V, so each diagonal entry of its virial equals its energy.
    if (tail.moments.size() > 0 && (cell == nonbonded_cell || (cell >= virial_cell && cell < virial_cell + 3)))
      sum += tail_energy(tail.weights, 1, tail.moments[0], tail.moments[0]);
    if (cell < unused_cell && energies.size() > 0) energies.store(frame * unused_cell + cell, sum);
    if (cell >= virial_cell && cell < virial_cell + 6 && virials.size() > 0)
      virials.store(frame * 6 + cell - virial_cell, sum);
  }
};

template <class S>
void start_sums(const Pass<S>& pass) {
  Queue& queue = *pass.queue;
  const Model& model = *pass.model;
  Work<S>& work = *pass.work;
  if (!std::exchange(work.sums_are_zero, false)) {
    work.cells.clear(queue);
    work.gradient.clear(queue);
  }
  if (!pass.parameter_gradients.wanted() && !pass.parameters_vary) return;
  const auto start = [&]<class T>(Totals<T>& totals, Index size) {
    if (totals.values().size() != size) totals = Totals<T>(queue, size, model.deterministic);
    totals.clear(queue);
  };
  start(work.site_gradients, model.pairs ? pass.positions.size() : 0);
  start(work.map_gradients, model.frames * model.map_of_entry.size());
}

// Computes what depends on the parameters alone, unless the last evaluation has. The dispersion correction exerts no
// force, so it is skipped if only forces are wanted.
template <class S>
Tail<S> prepare(const Pass<S>& pass, bool only_forces) {
  Work<S>& work = *pass.work;
  if (!work.prepared || !pass.same_parameters) {
    work.moments = {};
    prepare_maps(pass);
    work.prepared = true;
  }
  const auto& pairs = pass.model->pairs;
  if (!pairs || !pairs->tail || only_forces) return {};
  if (work.moments.size() == 0)
    work.moments = sum_moments<InDouble<S>>(*pass.queue, work.moment_workspace,
                                            TermsIn<Particle<S>>{pass.parameters, pairs->particles});
  return {tail_weights(*pairs->tail, pass.model->atom_count, pass.box.volume()), work.moments};
}

}  // namespace

template <class Plain>
void flush_bins(Queue& queue, Span<Plain> values, Span<ExactSum<Plain>> bins) {
  if (bins.size() > 0) launch(queue, FlushBins{}, bins.size(), own(values), bins);
}

template <class Real>
void make_duals(Queue& queue, Span<Dual<Real>> duals, Span<const Real> values, Span<const Real> tangents) {
  launch(queue, MakeDuals{}, duals.size(), duals, values, tangents);
}

template <class Real>
void split_duals(Queue& queue, Span<Real> values, Span<Real> tangents, Span<const Dual<Real>> duals, Real factor) {
  launch(queue, SplitDuals{}, duals.size(), values, tangents, duals, factor);
}

template <class S>
Evaluator<S>::Evaluator(Queue& queue, const Model& model) : work_(std::make_shared<Work<S>>()) {
  const Index count = model.frames * model.atom_count;
  work_->cells = {queue, model.frames * model.stripes * cell_count, model.deterministic};
  work_->gradient = {queue, count, model.deterministic};
  work_->map_coefficients = Array<S>(queue, model.map_of_entry.size());
  if (!model.site_rounds.empty()) work_->placed_positions = Array<Vec3<S>>(queue, count);
}

// The pairs go first, so that the device has work while the host launches the rest.
template <class S>
void Evaluator<S>::run(Queue& queue, Model& model, const Inputs<S>& inputs, const Outputs<S>& outputs) {
  adjoin::detail::QueueAccess::require_not_captured(queue);
  Work<S>& work = *work_;
  Pass<S> pass{
      inputs, &queue, &model, &work, {outputs.parameter_gradients, model.parameter_count}, outputs.virials.size() > 0};
  const bool by_parameters = pass.parameter_gradients.wanted();
  const Tail<S> tail = prepare(pass, outputs.energies.size() == 0 && !pass.virial && !by_parameters);
  start_sums(pass);
  if (!model.site_rounds.empty()) {
    copy(queue, work.placed_positions, inputs.positions);
    place_sites(pass, work.placed_positions.span());
    pass.positions = work.placed_positions;
  }
  if (model.atom_count > 0) {
    add_nonbonded(pass);
    add_reciprocal(pass);
    add_solvent(pass);
  }
  add_bonded(pass);
  spread_sites(pass);

  if (by_parameters && model.pairs) {
    work.site_gradients.flush(queue);
    launch(queue, FinishParticles<S>{{pass.parameters, model.pairs->particles}, pass.parameter_gradients, tail},
           Indices<2>{model.frames, model.atom_count}, read_only(work.site_gradients.values()));
  }
  work.cells.flush(queue);
  work.gradient.flush(queue);
  launch(queue, Finish<S>{tail, model.stripes}, model.frames * adjoin::max(model.atom_count, Index{cell_count}),
         outputs.energies, outputs.forces, outputs.virials, work.cells.values(), work.gradient.values(), pass.positions,
         Reporter(queue, "adjoin::molecular::ForceField", non_finite_coordinate));
  work.sums_are_zero = true;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_INSTANTIATE(Real)                                                    \
  template void flush_bins(Queue&, Span<Real>, Span<ExactSum<Real>>);                      \
  template void make_duals(Queue&, Span<Dual<Real>>, Span<const Real>, Span<const Real>);  \
  template void split_duals(Queue&, Span<Real>, Span<Real>, Span<const Dual<Real>>, Real); \
  template class Evaluator<Real>;                                                          \
  template class Evaluator<Dual<Real>>;
// NOLINTEND(bugprone-macro-parentheses)
ADJOIN_DETAIL_INSTANTIATE(float)
ADJOIN_DETAIL_INSTANTIATE(double)

}  // namespace adjoin::molecular::detail
