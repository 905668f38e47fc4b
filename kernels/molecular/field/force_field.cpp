// Checks the arguments of a force field's evaluations, and takes derivatives along a direction in dual numbers.
#include <adjoin/kernels/molecular/field/evaluation.hpp>

namespace adjoin::molecular {
namespace {

using adjoin::detail::as_parts;
using adjoin::detail::workspace_span;

constexpr const char* differentiate_name = "adjoin::molecular::ForceField::differentiate";

void require_size_or_none(const char* operation, const char* name, Index actual, Index needed) {
  if (actual != 0) require_size(operation, name, actual, needed);
}

}  // namespace

template <Precision Real>
struct ForceField<Real>::State {
  using S = Dual<Real>;

  struct Duals {
    detail::Evaluator<S> evaluator;
    Array<Vec3<S>> positions;
    Array<S> parameters;
    bool has_own_parameters = false;  // With no tangents.
    Array<Dual<double>> energies{};
    Array<Vec3<S>> forces{};
    Array<Dual<double>> virials{};
    Array<S> parameter_gradients{};
    Array<Dual<double>> force_energies{};
  };

  struct TwiceDuals {
    detail::Evaluator<detail::TwiceDual> evaluator;
    detail::TwiceDualArrays arrays;
  };

  detail::Model model;
  Array<Real> parameters;
  detail::Evaluator<Real> evaluator;
  bool used_own_parameters = false;
  std::optional<Duals> duals;
  std::optional<TwiceDuals> twice_duals;
  detail::ForceScratch<Real> scratch;

  State(Queue& queue, const System& system, const ForceFieldOptions& options)
      : model(queue, system, options), evaluator(queue, model) {
    const std::vector<double> values = parameters_of(system);
    parameters = to_device(queue, std::vector<Real>(values.begin(), values.end()));
  }

  void check(const char* name, const Results<Real>& results) const {
    require_size_or_none(name, "the array of energies", results.energies.size(), model.frames);
    require_size_or_none(name, "the array of forces", results.forces.size(), model.frames * model.atom_count);
    require_size_or_none(name, "the array of virials", results.virials.size(), model.frames);
    require_size_or_none(name, "the array of parameter gradients", results.parameter_gradients.size(),
                         model.frames * model.parameter_count);
    require_size_or_none(name, "the array of the forces' energies", results.force_energies.size(),
                         model.frames * model.force_count);
  }

  void check(const char* name, Span<const Vec3<Real>> positions, Span<const Real> values, const Box& box) const {
    require_size(name, "the array of positions", positions.size(), model.frames * model.atom_count);
    require_size(name, "the array of parameters", values.size(), model.parameter_count);
    for (const double cutoff : model.box_cutoffs) check_box(box, cutoff);
  }
};

template <Precision Real>
ForceField<Real>::ForceField(Queue& queue, const System& system, const ForceFieldOptions& options)
    : state_(std::make_unique<State>(queue, system, options)) {}

template <Precision Real>
ForceField<Real>::ForceField(ForceField&& other) noexcept = default;

template <Precision Real>
ForceField<Real>& ForceField<Real>::operator=(ForceField&& other) noexcept = default;

template <Precision Real>
ForceField<Real>::~ForceField() = default;

template <Precision Real>
void ForceField<Real>::evaluate(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions,
                                const Box& box) {
  evaluate_at(queue, results, positions, parameters(), box);
}

template <Precision Real>
void ForceField<Real>::differentiate(Queue& queue, const Results<Real>& results, const Results<Real>& changes,
                                     Span<const Vec3<Real>> positions, const Box& box,
                                     const Direction<Real>& direction) {
  differentiate_at(queue, results, changes, positions, parameters(), box, direction, 1);
}

template <Precision Real>
void ForceField<Real>::hvp(Queue& queue, Span<Vec3<Real>> product, Span<const Vec3<Real>> positions, const Box& box,
                           Span<const Vec3<Real>> direction) {
  constexpr const char* name = "adjoin::molecular::ForceField::hvp";
  require_size(name, "the product", product.size(), frame_count() * atom_count());
  require_size(name, "the direction", direction.size(), frame_count() * atom_count());
  differentiate_at(queue, {}, {.forces = product}, positions, parameters(), box, {.positions = direction}, -1);
}

template <Precision Real>
void ForceField<Real>::evaluate_at(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions,
                                   Span<const Real> values, const Box& box) {
  constexpr const char* name = "adjoin::molecular::ForceField::evaluate";
  State& state = *state_;
  state.check(name, results);
  state.check(name, positions, values, box);
  const bool own = values.data() == state.parameters.data();
  const bool same = std::exchange(state.used_own_parameters, false) && own;
  state.evaluator.run(
      queue, state.model,
      {.positions = positions, .parameters = values, .box = box, .same_parameters = same, .parameters_vary = false},
      {.energies = as_parts<double>(results.energies),
       .forces = results.forces,
       .virials = as_parts<double>(results.virials),
       .parameter_gradients = results.parameter_gradients,
       .force_energies = results.force_energies});
  state.used_own_parameters = own;
}

template <Precision Real>
void ForceField<Real>::differentiate_at(Queue& queue, const Results<Real>& results, const Results<Real>& changes,
                                        Span<const Vec3<Real>> positions, Span<const Real> values, const Box& box,
                                        const Direction<Real>& direction, Real factor) {
  state_->check(differentiate_name, results);
  state_->check(differentiate_name, changes);
  using R = Results<Real>;
  detail::WantedDuals wanted;
  const auto is_wanted = [&](auto member) {
    wanted.values = wanted.values || (results.*member).size() > 0;
    return (results.*member).size() > 0 || (changes.*member).size() > 0;
  };
  wanted.energies = is_wanted(&R::energies);
  wanted.forces = is_wanted(&R::forces);
  wanted.virials = is_wanted(&R::virials);
  wanted.parameter_gradients = is_wanted(&R::parameter_gradients);
  wanted.force_energies = is_wanted(&R::force_energies);
  const auto outputs = evaluate_duals(queue, wanted, positions, values, box, direction);

  const auto split = [&]<class Plain>(Span<Dual<Plain>> output, auto member) {
    detail::split_duals<Plain>(queue, as_parts<Plain>(results.*member), as_parts<Plain>(changes.*member), output,
                               factor);
  };
  split(outputs.energies, &R::energies);
  split(as_parts<Dual<Real>>(outputs.forces), &R::forces);
  split(outputs.virials, &R::virials);
  split(outputs.parameter_gradients, &R::parameter_gradients);
  split(outputs.force_energies, &R::force_energies);
}

template <Precision Real>
detail::Outputs<Dual<Real>> ForceField<Real>::evaluate_duals(Queue& queue, const detail::WantedDuals& wanted,
                                                             Span<const Vec3<Real>> positions, Span<const Real> values,
                                                             const Box& box, const Direction<Real>& direction) {
  using S = Dual<Real>;
  constexpr const char* name = differentiate_name;
  State& state = *state_;
  state.check(name, positions, values, box);
  require_size_or_none(name, "the direction of the positions", direction.positions.size(), positions.size());
  require_size_or_none(name, "the direction of the parameters", direction.parameters.size(), values.size());
  if (!state.duals) state.duals = {{queue, state.model}, {queue, positions.size()}, {queue, values.size()}};
  auto& duals = *state.duals;

  const bool vary = direction.parameters.size() > 0;
  const bool own = values.data() == state.parameters.data() && !vary;
  const bool same = std::exchange(duals.has_own_parameters, false) && own;
  if (!same) detail::make_duals<Real>(queue, duals.parameters, values, direction.parameters);
  detail::make_duals(queue, as_parts<S>(duals.positions.span()), as_parts<const Real>(positions),
                     as_parts<const Real>(direction.positions));

  const detail::Model& model = state.model;
  const auto buffer = [&](auto& array, bool is_wanted, Index for_each_frame) {
    return workspace_span(queue, array, is_wanted ? model.frames * for_each_frame : 0);
  };
  const detail::Outputs<S> outputs{buffer(duals.energies, wanted.energies, sizeof(Energies) / sizeof(double)),
                                   buffer(duals.forces, wanted.forces, model.atom_count),
                                   buffer(duals.virials, wanted.virials, 6),
                                   buffer(duals.parameter_gradients, wanted.parameter_gradients, model.parameter_count),
                                   buffer(duals.force_energies, wanted.force_energies, model.force_count)};
  duals.evaluator.run(queue, state.model,
                      {.positions = duals.positions,
                       .parameters = duals.parameters,
                       .box = box,
                       .same_parameters = same,
                       .parameters_vary = vary,
                       .only_tangents = !wanted.values},
                      outputs);
  duals.has_own_parameters = own;
  return outputs;
}

template <Precision Real>
detail::TwiceDualArrays& ForceField<Real>::twice_dual_arrays(Queue& queue) {
  const detail::Model& model = state_->model;
  auto& twice = state_->twice_duals;
  if (!twice) {
    twice = {{queue, model},
             {{queue, model.frames * model.atom_count},
              {queue, model.parameter_count},
              {queue, model.frames * model.atom_count},
              {queue, model.frames * model.parameter_count}}};
  }
  return twice->arrays;
}

template <Precision Real>
void ForceField<Real>::evaluate_twice_dual(Queue& queue, const Box& box, Span<detail::TwiceDual> energies) {
  detail::TwiceDualArrays& arrays = twice_dual_arrays(queue);
  state_->twice_duals->evaluator.run(  // NOLINT(bugprone-unchecked-optional-access): the line above has made it.
      queue, state_->model,
      {.positions = arrays.positions,
       .parameters = arrays.parameters,
       .box = box,
       .same_parameters = false,
       .parameters_vary = true},
      {.energies = energies,
       .forces = arrays.forces,
       .virials = {},
       .parameter_gradients = arrays.parameter_gradients,
       .force_energies = {}});
}

template <Precision Real>
Span<const Real> ForceField<Real>::parameters() const {
  return state_->parameters;
}

template <Precision Real>
void ForceField<Real>::set_parameters(Queue& queue, Span<const Real> values) {
  require_size("adjoin::molecular::ForceField::set_parameters", "the array of parameters", values.size(),
               state_->parameters.size());
  state_->used_own_parameters = false;
  if (state_->duals) state_->duals->has_own_parameters = false;
  copy(queue, state_->parameters, values);
}

template <Precision Real>
Index ForceField<Real>::atom_count() const {
  return state_->model.atom_count;
}

template <Precision Real>
Index ForceField<Real>::frame_count() const {
  return state_->model.frames;
}

template <Precision Real>
void ForceField<Real>::invalidate_neighbors() {
  for (NeighborList& list : state_->model.lists) list.invalidate();
}

template <Precision Real>
detail::ForceScratch<Real>& ForceField<Real>::scratch() {
  return state_->scratch;
}

template class ForceField<float>;
template class ForceField<double>;

}  // namespace adjoin::molecular
