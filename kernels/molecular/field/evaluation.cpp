// Runs the stages of an evaluation, and hands over its results.
#include <adjoin/kernels/molecular/energy/pairs.hpp>
#include <adjoin/kernels/molecular/field/own_force.hpp>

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

// Adds one force's dispersion correction, in a box of volume 1, to those before it.
struct AddTailCoefficient {
  static constexpr const char* label = "adjoin::molecular::force_field::tail";
  TailWeights weights;
  bool is_first;

  ADJOIN_KERNEL void operator()(WorkItem auto /*item*/, auto coefficient, auto moments) const {
    const auto own = tail_energy(weights, 1, moments[0], moments[0]);
    coefficient.store(0, is_first ? own : own + coefficient[0]);
  }
};

// Carries the sites' gradients back through the mixing rules, and adds the dispersion correction's. Where there are
// offsets, which act differently on the two, the latter is kept apart in `tail_gradients`.
template <class S>
struct FinishParticles {
  static constexpr const char* label = "adjoin::molecular::force_field::particles";
  TermsIn<Particle<S>> particles;
  ParameterGradients<S> parameter_gradients;
  TermsIn<Particle<S>> tail_particles;
  TailWeights weights;
  Span<const Moments<InDouble<S>>> moments;  // Empty without a dispersion correction.
  ParameterGradients<S> tail_gradients;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto site_gradients) const {
    const Index atom = item.indices()[1];
    const Particle<S> by_site = site_gradients[item.index()];
    // Each of a site's reals depends on only one of the particle's, so one tangent of all ones gives all three slopes.
    const auto [charge, sigma, epsilon] = particles[atom];
    const auto site = LennardJonesCoulomb<PlainOf<S>>{}.site(Particle<Dual<S>>{{charge, 1}, {sigma, 1}, {epsilon, 1}});
    Particle<S> gradient{by_site.charge * site.charge.tangent[0], by_site.sigma * site.sigma.tangent[0],
                         weighted(by_site.epsilon, site.epsilon.tangent[0])};
    if (moments.size() > 0) {
      const auto both = convert<Vec<S, 2>>(tail_gradient(weights, moments[0], tail_particles[atom]));
      const Particle<S> by_tail{0, both[0], both[1]};
      tail_gradients.wanted() ? tail_gradients.store(0, particles.columns, atom, by_tail)
                              : accumulate(gradient, by_tail);
    }
    parameter_gradients.store(item.indices()[0], particles.columns, atom, gradient);
  }
};

// The built-in kernels have stored the gradients in the first `built_in` parameters.
struct JoinGradients {
  static constexpr const char* label = "adjoin::molecular::force_field::parameter_gradients";
  Index built_in;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto gradients, auto added, auto tail_gradients) const {
    auto sum = added[item.index()];
    if (item.indices()[1] < built_in) sum += gradients[item.index()];
    if (tail_gradients.size() > 0) sum += tail_gradients[item.index()];
    gradients.store(item.index(), sum);
  }
};

// Writes the forces, energies and virials to the caller's arrays. It also zeroes the running sums, which saves the next
// evaluation a launch to clear them.
template <class S>
struct Finish {
  static constexpr const char* label = "adjoin::molecular::force_field::finish";
  static constexpr int energy_count = unused_cell + 1;  // `Energies::others` takes the place of the unused cell.
  Span<const InDouble<S>> tail_coefficient;             // Empty without a dispersion correction.
  double inverse_volume;
  CellLayout layout;
  Index frames;
  bool reads_cells;

  template <class CellView>
  ADJOIN_INLINE InDouble<S> take(const CellView& cells, Index frame, int cell) const {
    InDouble<S> sum = 0;
    // The loads are unrolled so that a GPU waits for them only once.
    unrolled<on_gpu ? max_stripes : 1>([&](int stripe) ADJOIN_LAMBDA {
      if (reads_cells && stripe < layout.stripes) sum += cells[layout.at(frame, stripe, cell)];
    });
    for (int stripe = 0; stripe < layout.stripes; ++stripe) cells.store(layout.at(frame, stripe, cell), 0);
    return sum;
  }

  template <WorkItem Item, class Sums>
  ADJOIN_KERNEL void operator()(Item item, Sums energies, Sums force_energies, auto forces, Sums virials, Sums cells,
                                auto gradient, auto positions, const Reporter& bad_coordinate) const {
    const Index index = item.index();
    if (index < gradient.size()) {
      const auto x = stop_gradient(positions[index]);
      if (!(adjoin::isfinite(x[0]) && adjoin::isfinite(x[1]) && adjoin::isfinite(x[2]))) bad_coordinate.report(index);
      if (forces.size() > 0) forces.store(index, Vec3<S>{} - gradient[index]);
      gradient.store(index, {});
    }
    const Index frame = index / first_force_cell;
    if (frame >= frames) return;
    const auto cell = static_cast<int>(index % first_force_cell);
    InDouble<S> sum = take(cells, frame, cell);
    if (cell == unused_cell) {
      sum = 0;
      const int force_count = layout.count - first_force_cell;
      for (int force = 0; force < force_count; ++force) {
        const InDouble<S> energy = take(cells, frame, first_force_cell + force);
        if (force_energies.size() > 0) force_energies.store(frame * force_count + force, energy);
        sum += energy;
      }
    }
    // The correction is proportional to 1 / V, so each diagonal entry of its virial equals its energy.
    if (tail_coefficient.size() > 0 && (cell == nonbonded_cell || (cell >= virial_cell && cell < virial_cell + 3)))
      sum += tail_coefficient[0] * inverse_volume;
    if (cell < energy_count && energies.size() > 0) energies.store(frame * energy_count + cell, sum);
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
    work.cells.totals.clear(queue);
    work.gradient.clear(queue);
  }
  if (!pass.parameter_gradients.wanted() && !pass.parameters_vary) return;
  const auto start = [&]<class T>(Totals<T>& totals, Index size) {
    if (totals.values().size() != size) totals = Totals<T>(queue, size, model.deterministic);
    totals.clear(queue);
  };
  start(work.site_gradients, std::ssize(model.pairs) * pass.positions.size());
  start(work.map_gradients, model.frames * model.map_of_entry.size());
  if (pass.parameter_gradients.wanted() && model.adds_parameter_gradients())
    start(work.added_gradients, model.frames * model.parameter_count);
}

template <class S>
TermsIn<Particle<S>> tail_particles(const Pass<S>& pass, const Model::Pairs& pairs) {
  const Array<S>& moved = pass.work->tails.offset_parameters;
  return {moved.size() > 0 ? moved : pass.parameters, pairs.particles, pass.model->atom_count};
}

template <class S>
void prepare_tails(const Pass<S>& pass, Span<const S> given) {
  Queue& queue = *pass.queue;
  const Model& model = *pass.model;
  auto& tails = pass.work->tails;
  if (tails.offset_parameters.size() > 0) apply_offsets(pass, given, tails.offset_parameters.span(), true);
  bool is_first = true;
  for (std::size_t force = 0; force < model.pairs.size(); ++force) {
    const Model::Pairs& pairs = model.pairs[force];
    if (!pairs.tail) continue;
    tails.moments[force] = sum_moments<InDouble<S>>(queue, tails.workspaces[force], tail_particles(pass, pairs));
    launch(queue, AddTailCoefficient{tail_weights(*pairs.tail, model.atom_count, 1), std::exchange(is_first, false)}, 1,
           tails.coefficient, tails.moments[force]);
  }
  tails.valid = true;
}

// A dispersion correction depends on no position, so it has tangents only if the parameters have.
template <class S>
bool skips_tails(const Pass<S>& pass) {
  return pass.only_tangents && !pass.parameters_vary && pass.model->offsets.size() == 0;
}

// Computes what depends on the parameters alone, unless the last evaluation has, and adds the offsets to those of the
// pass. The dispersion corrections exert no force, so they are skipped if only forces are wanted.
template <class S>
void prepare(Pass<S>& pass) {
  Work<S>& work = *pass.work;
  const Span<const S> given = pass.parameters;
  if (!work.prepared || !pass.same_parameters) {
    work.tails.valid = false;
    prepare_maps(pass);
    if (work.offset_parameters.size() > 0) apply_offsets(pass, given, work.offset_parameters.span(), false);
    work.prepared = true;
  }
  if (!work.tails.valid && !skips_tails(pass) && (pass.energy || pass.virial || pass.parameter_gradients.wanted()))
    prepare_tails(pass, given);
  if (work.offset_parameters.size() > 0) pass.parameters = work.offset_parameters;
}

template <class S>
void add_listed_forces(const Pass<S>& pass) {
  Model& model = *pass.model;
  Work<S>& work = *pass.work;
  if (work.calculation) {
    work.calculation->run(*pass.queue, {.positions = pass.positions,
                                        .parameters = pass.parameters,
                                        .boundary = model.is_periodic() ? Boundary(pass.box) : std::nullopt,
                                        .lists = model.lists,
                                        .same_parameters = pass.same_parameters,
                                        .extras = {pass.energy, pass.virial, pass.parameter_gradients.wanted()},
                                        .cells = &work.cells,
                                        .gradient = &work.gradient,
                                        .parameter_gradients = &work.added_gradients});
  }
  for (const AddedStep& step : model.steps) std::get<AddedStep::In<S>>(step.functions)(Evaluation<S>(pass, step.cell));
}

// The pairs go first, so that the device has work while the host launches the rest.
template <class S>
void add_all_forces(const Pass<S>& pass) {
  Model& model = *pass.model;
  for (int list = 0; list < std::ssize(model.lists); ++list)
    update_list(*pass.queue, pass.list(list), pass.positions,
                model.list_is_periodic[list] ? Boundary(pass.box) : std::nullopt);
  if (!model.meshes.empty()) pass.queue->record(model.listed);
  add_nonbonded(pass);
  try {
    convolve_meshes(pass);
    add_solvent(pass);
    add_listed_forces(pass);
    add_bonded(pass);
    gather_meshes(pass);
  } catch (...) {
    // The caller may free what a side queue still reads.
    for (auto& mesh : pass.work->meshes) {
      if (mesh && mesh->side_queue) mesh->side_queue->record().wait();
    }
    throw;
  }
}

template <class S>
void finish_parameter_gradients(const Pass<S>& pass) {
  Queue& queue = *pass.queue;
  const Model& model = *pass.model;
  Work<S>& work = *pass.work;
  const Index count = pass.positions.size();
  work.site_gradients.flush(queue);
  for (std::size_t force = 0; force < model.pairs.size(); ++force) {
    const Model::Pairs& pairs = model.pairs[force];
    const FinishParticles<S> kernel{
        {pass.parameters, pairs.particles},
        pass.parameter_gradients,
        tail_particles(pass, pairs),
        pairs.tail ? tail_weights(*pairs.tail, model.atom_count, pass.box.volume()) : TailWeights{},
        skips_tails(pass) ? Span<const Moments<InDouble<S>>>() : work.tails.moments[force],
        {work.tails.gradients, 0}};
    launch(queue, kernel, Indices<2>{model.frames, model.atom_count},
           read_only(work.site_gradients.values().rows(static_cast<Index>(force) * count, count)));
  }
  if (!model.adds_parameter_gradients()) return;
  if (model.offsets.size() > 0) chain_offsets<S>(pass, work.tails.gradients);
  work.added_gradients.flush(queue);
  launch(queue, JoinGradients{model.built_in_parameter_count}, Indices<2>{model.frames, model.parameter_count},
         pass.parameter_gradients.values, read_only(work.added_gradients.values()), read_only(work.tails.gradients));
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
  Work<S>& work = *work_;
  const Index count = model.frames * model.atom_count;
  work.cells = {queue, {first_force_cell + model.force_count, model.stripes}, model.frames, model.deterministic};
  work.gradient = {queue, count, model.deterministic};
  work.map_coefficients = Array<S>(queue, model.map_of_entry.size());
  if (!model.site_rounds.empty()) work.placed_positions = Array<Vec3<S>>(queue, count);
  if (model.formulas) work.calculation.emplace(queue, model.formulas, model.frames, model.deterministic);
  if (model.offsets.size() > 0) work.offset_parameters = Array<S>(queue, model.parameter_count);
  work.tails.workspaces.resize(model.pairs.size());
  work.tails.moments.resize(model.pairs.size());
  if (std::none_of(model.pairs.begin(), model.pairs.end(),
                   [](const Model::Pairs& pairs) { return pairs.tail.has_value(); }))
    return;
  work.tails.coefficient = zeros<InDouble<S>>(queue, 1);
  work.tails.offset_parameters = Array<S>(queue, work.offset_parameters.size());
  work.tails.gradients = zeros<S>(queue, work.offset_parameters.size());
}

template <class S>
void Evaluator<S>::run(Queue& queue, Model& model, const Inputs<S>& inputs, const Outputs<S>& outputs) {
  adjoin::detail::QueueAccess::require_not_captured(queue);
  Work<S>& work = *work_;
  Pass<S> pass{inputs,
               &queue,
               &model,
               &work,
               {outputs.parameter_gradients, model.parameter_count},
               outputs.energies.size() > 0 || outputs.force_energies.size() > 0,
               outputs.virials.size() > 0};
  prepare(pass);
  start_sums(pass);
  if (!model.site_rounds.empty()) {
    copy(queue, work.placed_positions, inputs.positions);
    place_sites(queue, model, pass.parameters, work.placed_positions.span());
    pass.positions = work.placed_positions;
  }
  model.atom_count > 0 ? add_all_forces(pass) : add_bonded(pass);
  spread_sites(pass);
  if (pass.parameter_gradients.wanted()) finish_parameter_gradients(pass);

  work.cells.totals.flush(queue);
  work.gradient.flush(queue);
  launch(queue,
         Finish<S>{skips_tails(pass) ? Span<InDouble<S>>() : work.tails.coefficient.span(), 1 / pass.box.volume(),
                   work.cells.layout, model.frames, pass.energy || pass.virial},
         model.frames * adjoin::max(model.atom_count, Index{first_force_cell}), outputs.energies,
         outputs.force_energies, outputs.forces, outputs.virials, work.cells.totals.values(), work.gradient.values(),
         pass.positions, Reporter(queue, "adjoin::molecular::ForceField", non_finite_coordinate));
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
template class Evaluator<TwiceDual>;

}  // namespace adjoin::molecular::detail
