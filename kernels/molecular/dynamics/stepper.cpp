// The launches of a time step, in plain and in dual numbers.
#include <adjoin/kernels/molecular/dynamics/step_kernels.hpp>
#include <adjoin/kernels/molecular/dynamics/stepper.hpp>
#include <adjoin/kernels/molecular/field/evaluation.hpp>

namespace adjoin::molecular::detail {
namespace {

using adjoin::detail::as_parts;
using adjoin::detail::QueueAccess;
using adjoin::detail::Workspace;

template <class To, class From>
Array<To> upload_as(Queue& queue, const std::vector<From>& values) {
  std::vector<To> converted;
  converted.reserve(values.size());
  for (const From& value : values) converted.push_back(convert<To>(value));
  return to_device(queue, converted);
}

// The virtual sites, as the model of a system that has nothing else. Their weights are constants.
template <class Real>
struct SiteModel {
  SiteModel(Queue& queue, const System& sites)
      : model(queue, sites, {}),
        weights(upload_as<Real>(queue, parameters_of(sites)), upload_as<Dual<Real>>(queue, parameters_of(sites))) {}

  Model model;
  std::tuple<Array<Real>, Array<Dual<Real>>> weights;
};

template <class T>
Span<T> workspace_of(Queue& queue, Workspace which, Index size) {
  return {reinterpret_cast<T*>(QueueAccess::launch_workspace(queue, which, size * Index{sizeof(T)})), size};
}

// Copies of up to two sets of phase arrays, in which values and tangents are joined into dual numbers.
template <class Real>
class DualCopies {
 public:
  DualCopies(Queue& queue, Index atoms)
      : queue_(&queue), free_(workspace_of<Vec3<Dual<Real>>>(queue, Workspace::converted, 6 * atoms)) {}

  PhaseArrays<Dual<Real>> join(const PhaseArrays<Real>& values, const PhaseArrays<Real>& tangents) {
    return {join(values.x, tangents.x), join(values.v, tangents.v), join(values.f, tangents.f)};
  }

  // The values are not stored if their arrays are empty.
  void split(const PhaseArrays<Dual<Real>>& duals, const PhaseArrays<Real>& values,
             const PhaseArrays<Real>& tangents) const {
    const auto each = [&](Span<Vec3<Dual<Real>>> from, Span<Vec3<Real>> to_values, Span<Vec3<Real>> to_tangents) {
      split_duals<Real>(*queue_, as_parts<Real>(to_values), as_parts<Real>(to_tangents), as_parts<Dual<Real>>(from), 1);
    };
    each(duals.x, values.x, tangents.x);
    each(duals.v, values.v, tangents.v);
    each(duals.f, values.f, tangents.f);
  }

 private:
  Span<Vec3<Dual<Real>>> join(Span<Vec3<Real>> values, Span<Vec3<Real>> tangents) {
    const auto duals = free_.rows(0, values.size());
    free_ = free_.rows(values.size(), free_.size() - values.size());
    make_duals<Real>(*queue_, as_parts<Dual<Real>>(duals), as_parts<Real>(values), as_parts<Real>(tangents));
    return duals;
  }

  Queue* queue_;
  Span<Vec3<Dual<Real>>> free_;
};

}  // namespace

template <Precision Real>
struct Stepper<Real>::State {
  StepConstants constants;
  std::uint64_t seed;
  IntegratorOptions options;
  int removal_interval;
  double total_mass = 0;
  Index degrees_of_freedom = 0;

  Array<Real> masses;
  Array<Real> inverse_masses;
  Array<Cluster<Real>> clusters;
  Array<Network> networks;
  Array<int> network_atoms;
  Array<Link<Real>> links;
  Array<int> colour_starts;
  std::optional<SiteModel<Real>> sites;

  State(Queue& queue, const System& system, const Langevin& scheme, const IntegratorOptions& given)
      : constants(constants_of(scheme)),
        seed(scheme.seed),
        options(given),
        removal_interval(system.motion_removal_interval) {
    check_options(options);
    if (options.constraint_tolerance == 0) options.constraint_tolerance = std::same_as<Real, float> ? 1e-7 : 1e-13;
    if (!system.virtual_sites.empty()) {
      System only_sites;
      only_sites.masses = system.masses;
      only_sites.virtual_sites = system.virtual_sites;
      sites.emplace(queue, only_sites);
    }
    const std::vector<double> inverses = detail::inverse_masses(system);
    const ConstraintTables tables = constraint_tables(system, inverses);
    std::vector<double> moving_masses;
    for (const double inverse : inverses) {
      total_mass += moving_masses.emplace_back(inverse > 0 ? system.masses[moving_masses.size()] : 0);
      degrees_of_freedom += inverse > 0 ? 3 : 0;
    }
    if (total_mass == 0) removal_interval = 0;
    degrees_of_freedom -= tables.constraint_count + (removal_interval > 0 ? 3 : 0);

    masses = upload_as<Real>(queue, moving_masses);
    inverse_masses = upload_as<Real>(queue, inverses);
    clusters = upload_as<Cluster<Real>>(queue, tables.clusters);
    networks = to_device(queue, tables.networks);
    network_atoms = to_device(queue, tables.network_atoms);
    links = upload_as<Link<Real>>(queue, tables.links);
    colour_starts = to_device(queue, tables.colour_starts);
  }

  [[nodiscard]] Step<Real> step_of(const Queue& queue, const Action& action) const {
    static constexpr Fault blown_up = fault<DynamicsError>(
        "the run has blown up at step {0}: atom {1} moves absurdly fast, or has a force that is not finite");
    static constexpr Fault not_converged =
        fault<DynamicsError>("at step {0}, the constraint between atoms {1} and {2} did not converge");
    constexpr const char* source = "adjoin::molecular::simulate";
    const StepConstants now = action.takes_no_time ? StepConstants{} : constants;
    const double longest2 =
        std::min<double>(options.longest_move * options.longest_move, std::numeric_limits<Real>::max());
    return {.moves = {.half_step = static_cast<Real>(now.half_step),
                      .inverse_step = static_cast<Real>(now.half_step > 0 ? 0.5 / now.half_step : 0),
                      .kept = static_cast<Real>(now.kept),
                      .noise = static_cast<Real>(now.noise),
                      .longest_move2 = static_cast<Real>(longest2),
                      .draw = random::Draw(seed, static_cast<std::uint64_t>(action.steps_done)),
                      .blown_up = Reporter(queue, source, blown_up)},
            .convergence = {static_cast<Real>(options.constraint_tolerance), Reporter(queue, source, not_converged),
                            action.steps_done},
            .kicks = action.kicks,
            .drifts = action.drifts,
            .takes_time = !action.takes_no_time};
  }

  template <class S>
  void move(Queue& queue, const Action& action, const auto&... arrays) const {
    if (!action.kicks && !action.drifts) return;
    const Step<Real> step = step_of(queue, action);
    launch(queue, StepClusters<S>{step}, clusters.size(), clusters, arrays...);
    if (networks.size() == 0) return;
    const Index vectors =
        Networks<S>::vectors_per_atom * network_atoms.size() + Networks<S>::vectors_per_link * links.size();
    const Networks<S> tables{networks,       network_atoms,
                             links,          colour_starts,
                             inverse_masses, workspace_of<Vec3<S>>(queue, Workspace::operation, vectors).data()};
    launch(queue, StepNetworks<S>{step, tables}, networks.size() * StepNetworks<S>::group_shape, arrays...);
  }

  template <class S>
  void remove_motion(Queue& queue, Span<Vec3<S>> v, bool is_adjoint) const {
    constexpr Index atoms_per_group = 512;
    const Index groups = std::min(adjoin::detail::ceil_div(v.size(), atoms_per_group), Index{InStripes::most_groups});
    const auto sums = workspace_of<Vec3<InDouble<S>>>(queue, Workspace::operation, groups);
    const Index items = groups * InStripes::group_shape;
    launch(queue, SumMotion{{}, !is_adjoint}, items, sums, read_only(v), masses);
    launch(queue, SubtractMotion{{}, is_adjoint, 1 / total_mass}, items, v, read_only(sums), masses);
  }

  template <class S>
  void apply(Queue& queue, const Action& action, const PhaseArrays<S>& arrays) const {
    move<S>(queue, action, arrays.x, arrays.v, arrays.f);
    if (action.removes_motion) remove_motion(queue, arrays.v, false);
    if (action.places_sites && sites) place_sites<S>(queue, sites->model, std::get<Array<S>>(sites->weights), arrays.x);
  }

  template <class S>
  void apply_adjoint(Queue& queue, const Action& action, const PhaseArrays<S>& values,
                     const PhaseArrays<S>& adjoints) const {
    if (action.places_sites && sites) {
      const Span<const S> weights = std::get<Array<S>>(sites->weights);
      const auto placed = workspace_of<Vec3<S>>(queue, Workspace::operation, values.x.size());
      copy(queue, placed, values.x);
      place_sites(queue, sites->model, weights, placed);
      spread_site_adjoints<S>(queue, sites->model, weights, placed, adjoints.x);
    }
    if (action.removes_motion) remove_motion(queue, adjoints.v, true);
    move<S>(queue, action, read_only(values.x), read_only(values.v), read_only(values.f), adjoints.x, adjoints.v,
            adjoints.f);
  }
};

template <Precision Real>
Stepper<Real>::Stepper(Queue& queue, const System& system, const Langevin& scheme, const IntegratorOptions& options)
    : state_(std::make_unique<const State>(queue, system, scheme, options)) {}

template <Precision Real>
Stepper<Real>::~Stepper() = default;

template <Precision Real>
Action Stepper<Real>::drift_after(Index steps_done) const {
  return {.steps_done = steps_done,
          .drifts = true,
          .removes_motion = removes_motion() && (steps_done + 1) % state_->removal_interval == 0};
}

template <Precision Real>
bool Stepper<Real>::removes_motion() const {
  return state_->removal_interval > 0;
}

template <Precision Real>
bool Stepper<Real>::has_sites() const {
  return state_->sites.has_value();
}

template <Precision Real>
Index Stepper<Real>::atom_count() const {
  return state_->masses.size();
}

template <Precision Real>
Index Stepper<Real>::degrees_of_freedom() const {
  return state_->degrees_of_freedom;
}

template <Precision Real>
void Stepper<Real>::run(Queue& queue, const Action& action, const Arrays& arrays) const {
  state_->apply(queue, action, arrays);
}

template <Precision Real>
void Stepper<Real>::forward(Queue& queue, const Action& action, const Arrays& values, const Arrays& tangents) const {
  DualCopies<Real> copies(queue, atom_count());
  const PhaseArrays<Dual<Real>> duals = copies.join(values, tangents);
  state_->apply(queue, action, duals);
  copies.split(duals, {}, tangents);
}

template <Precision Real>
void Stepper<Real>::reverse(Queue& queue, const Action& action, const Arrays& values, const Arrays& adjoints) const {
  state_->apply_adjoint(queue, action, values, adjoints);
}

template <Precision Real>
void Stepper<Real>::forward_over_reverse(Queue& queue, const Action& action, const Arrays& values,
                                         const Arrays& tangents, const Arrays& adjoints,
                                         const Arrays& adjoint_tangents) const {
  DualCopies<Real> copies(queue, atom_count());
  const PhaseArrays<Dual<Real>> dual_adjoints = copies.join(adjoints, adjoint_tangents);
  state_->apply_adjoint(queue, action, copies.join(values, tangents), dual_adjoints);
  copies.split(dual_adjoints, adjoints, adjoint_tangents);
}

template <Precision Real>
void Stepper<Real>::draw_velocities(Queue& queue, Span<Vec3<Real>> v, double temperature, std::uint64_t seed) const {
  require_size(DrawVelocities::label, "the array", v.size(), atom_count());
  launch(queue, DrawVelocities{}, v.size(), v, state_->inverse_masses, static_cast<Real>(thermal_speed(temperature)),
         random::Generator(seed).split().next());
}

template <Precision Real>
void Stepper<Real>::add_kinetic_energy(Queue& queue, Span<double> sum, Span<const Vec3<Real>> v) const {
  launch(queue, AddKineticEnergy{}, v.size(), sum_into(sum), v, state_->masses);
}

template <Precision Real>
void shift_molecules(Queue& queue, Span<Vec3<Real>> shifted, Span<const Vec3<Real>> x, Span<const int> anchors,
                     double strain) {
  launch(queue, ShiftMolecules{}, x.size(), shifted, x, anchors, static_cast<Real>(strain));
}

template class Stepper<float>;
template class Stepper<double>;
template void shift_molecules(Queue&, Span<Vec3<float>>, Span<const Vec3<float>>, Span<const int>, double);
template void shift_molecules(Queue&, Span<Vec3<double>>, Span<const Vec3<double>>, Span<const int>, double);

}  // namespace adjoin::molecular::detail
