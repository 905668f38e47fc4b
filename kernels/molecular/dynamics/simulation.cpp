// The loop of a simulation. Read `State::step` first.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/dynamics/barostat.hpp>
#include <adjoin/kernels/molecular/dynamics/simulation.hpp>
#include <adjoin/kernels/molecular/dynamics/stepper.hpp>
#include <cmath>
#include <numeric>

namespace adjoin::molecular {
namespace {

// In nm. Sound dynamics moves an atom by a hundredth of this.
constexpr double longest_move = 1;

// These count steps. The host waits for the device now and then, so that it soon learns of a failure.
constexpr Index temperature_interval = 10;
constexpr Index waiting_interval = 200;
constexpr Index centring_interval = 10'000;

// A GPU's pairs cost as much as the list holds. The host skips the pairs beyond the cutoff cheaply, and rebuilds
// dearly.
constexpr double usual_skin = on_gpu ? 0.17 : 0.2;

using detail::converted;

void check_rows(const char* name, const std::vector<Vec3<double>>& rows, const System& system) {
  if (std::ssize(rows) != system.atom_count())
    throw ShapeError(fmt::format("there are {} {}, and {} atoms", rows.size(), name, system.atom_count()));
  const auto bad = std::ranges::find_if(rows, [](const Vec3<double>& row) { return !std::isfinite(dot(row, row)); });
  if (bad != rows.end()) throw ArgumentError(fmt::format("the {} of atom {} are not finite", name, bad - rows.begin()));
}

void check_start(const System& system, const Snapshot& start) {
  check_rows("coordinates", start.positions, system);
  if (!start.velocities.empty()) check_rows("velocities", start.velocities, system);
  for (const Constraint& constraint : system.constraints) {
    const Vec3<double> apart = start.positions[constraint.atoms[0]] - start.positions[constraint.atoms[1]];
    const double ratio = std::sqrt(dot(apart, apart)) / constraint.distance;
    if (ratio > 0.5 && ratio < 2) continue;
    throw ArgumentError(
        fmt::format("atoms {} and {} are {:.4g} nm apart, and constrained to {:.4g} nm; look for other units, another "
                    "order of atoms, or a molecule that is split across the box",
                    constraint.atoms[0], constraint.atoms[1], ratio * constraint.distance, constraint.distance));
  }
}

std::optional<detail::Barostat> barostat_of(const System& system, const Langevin& scheme) {
  if (!system.other_controls.empty()) {
    throw ArgumentError(
        fmt::format("the system's {} is not supported; the thermostat is Langevin's, and the barostat is one "
                    "MonteCarloBarostat",
                    system.other_controls[0]));
  }
  if (!system.barostat || system.barostat->interval == 0) return std::nullopt;
  if (scheme.friction > 0 && scheme.temperature != system.barostat->temperature) {
    throw ArgumentError(fmt::format("the thermostat is at {} K and the barostat at {} K, and they must agree",
                                    scheme.temperature, system.barostat->temperature));
  }
  return detail::Barostat(system, *system.barostat, scheme.seed);
}

}  // namespace

double detail::set_conditions(System& system, std::optional<double> temperature, std::optional<double> pressure) {
  constexpr double room_temperature = 300;
  const double chosen = temperature.value_or(system.barostat ? system.barostat->temperature : room_temperature);
  if (pressure) system.barostat.emplace(system.barostat.value_or(MonteCarloBarostat{})).pressure = *pressure;
  if (system.barostat) system.barostat->temperature = chosen;
  return chosen;
}

double density_of(const System& system, const Box& box) {
  constexpr double per_dalton_per_nm3 = 1.66053906660e-3;
  return per_dalton_per_nm3 * std::accumulate(system.masses.begin(), system.masses.end(), 0.0) / box.volume();
}

template <Precision Real>
struct Simulation<Real>::State {
  Queue queue;
  System system;
  ForceField<Real> field;
  detail::Stepper<Real> stepper;
  std::optional<detail::Barostat> barostat;
  double time_step;
  Index first_step;
  double first_time;
  Index steps_done;
  Box box;

  Array<Vec3<Real>> x{queue, system.atom_count()};
  Array<Vec3<Real>> v{queue, system.atom_count()};
  Array<Vec3<Real>> f = zeros<Vec3<Real>>(queue, system.atom_count());
  Array<Energies> energies{queue, 2};  // Before a trial of the volume, and after.
  Array<Vec3<Real>> trial_x;
  Array<Vec3<Real>> trial_f;
  Array<int> anchors;

  // What `centre` has taken off each position, in units of the box's first side, so that it scales with the box.
  std::vector<Vec3<double>> offsets;

  Array<double> kinetic_sum = zeros<double>(queue, 1);
  Index kinetic_samples = 0;
  double inverse_volume_sum = 0;
  Index trials = 0;
  Index accepted = 0;

  State(Queue& on, const System& given, const Langevin& scheme, const Snapshot& start, const SimulationOptions& options)
      : queue(on),
        system(given),
        field(on, given,
              {.skin = options.skin == 0 ? usual_skin : options.skin, .deterministic = options.deterministic}),
        stepper(on, given, scheme, {options.constraint_tolerance, start.step, longest_move}),
        barostat(barostat_of(given, scheme)),
        time_step(scheme.time_step),
        first_step(start.step),
        first_time(start.time),
        steps_done(start.step),
        box(start.box.value_or(given.box)) {
    check_start(system, start);
    centre(start.positions);
    if (barostat) {
      trial_x = Array<Vec3<Real>>(queue, x.size());
      trial_f = Array<Vec3<Real>>(queue, x.size());
      anchors = to_device(queue, barostat->anchors(start.positions));
    }
    if (start.velocities.empty())
      stepper.draw_velocities(queue, v, scheme.temperature, scheme.seed);
    else
      v = to_device(queue, converted<Real>(start.velocities));
    run({.steps_done = steps_done, .drifts = true, .takes_no_time = true});
    run({.steps_done = steps_done,
         .kicks = true,
         .removes_motion = stepper.removes_motion() && (steps_done == 0 || start.velocities.empty()),
         .takes_no_time = true});
    field.evaluate(queue, {.forces = f}, x, box);
    queue.synchronize();
  }

  void run(const detail::Action& action) { stepper.run(queue, action, {x, v, f}); }

  [[nodiscard]] double unit_of_offsets() const { return barostat ? box.a[0] : 1; }

  // Single precision loses digits far from the origin, where molecules diffuse to, so they are brought back.
  void centre(const std::vector<Vec3<double>>& positions) {
    std::vector<Vec3<double>> near = positions;
    if (std::same_as<Real, float>) move_near_origin(system, near, box);
    x = to_device(queue, converted<Real>(near));
    offsets = positions;
    for (std::size_t atom = 0; atom < near.size(); ++atom)
      offsets[atom] = (positions[atom] - near[atom]) / unit_of_offsets();
  }

  std::vector<Vec3<double>> positions() {
    run({.places_sites = true});
    std::vector<Vec3<double>> all = converted<double>(to_host(queue, x));
    for (std::size_t atom = 0; atom < all.size(); ++atom) all[atom] += unit_of_offsets() * offsets[atom];
    return all;
  }

  // The kick that ends a step shares a launch with the drift that starts the next, unless something comes between them.
  // Returns whether the kick is still to be done.
  bool step(bool kick_is_pending, bool is_last) {
    detail::Action action = stepper.drift_after(steps_done);
    action.kicks = kick_is_pending;
    run(action);
    ++steps_done;
    inverse_volume_sum += 1 / box.volume();
    if (steps_done % temperature_interval == 0) {
      stepper.add_kinetic_energy(queue, kinetic_sum, v);
      ++kinetic_samples;
    }
    const bool tries_volume = barostat && barostat->is_due(steps_done);
    const bool centres = std::same_as<Real, float> && steps_done % centring_interval == 0;
    field.evaluate(queue, {.energies = energies.span().rows(0, tries_volume ? 1 : 0), .forces = f}, x, box);
    if (!tries_volume && !centres && !is_last && steps_done % waiting_interval != 0) return true;

    run({.steps_done = steps_done, .kicks = true});
    if (barostat && tries_volume) try_volume(*barostat);
    if (centres) centre(positions());
    queue.synchronize();
    return false;
  }

  void try_volume(detail::Barostat& judge) {
    const double scale = std::cbrt(judge.propose(steps_done, box.volume()) / box.volume());
    const Box trial{scale * box.a, scale * box.b, scale * box.c};
    detail::shift_molecules<Real>(queue, trial_x, x, anchors, scale - 1);
    try {
      field.evaluate(queue, {.energies = energies.span().rows(1, 1), .forces = trial_f}, trial_x, trial);
    } catch (const ArgumentError& error) {
      throw DynamicsError(fmt::format("at step {}, the barostat cannot go on: {}", steps_done, error.what()));
    }
    const std::vector<Energies> both = to_host(queue, energies);
    ++trials;
    if (!judge.accepts(steps_done, box.volume(), trial.volume(), both[1].total() - both[0].total())) return;
    ++accepted;
    std::swap(x, trial_x);
    std::swap(f, trial_f);
    box = trial;
  }
};

template <Precision Real>
Simulation<Real>::Simulation(Queue& queue, const System& system, const Langevin& scheme, const Snapshot& start,
                             const SimulationOptions& options)
    : state_(std::make_unique<State>(queue, system, scheme, start, options)) {}

template <Precision Real>
Simulation<Real>::Simulation(Simulation&& other) noexcept = default;

template <Precision Real>
Simulation<Real>& Simulation<Real>::operator=(Simulation&& other) noexcept = default;

template <Precision Real>
Simulation<Real>::~Simulation() = default;

template <Precision Real>
void Simulation<Real>::advance(Index steps) {
  detail::check_steps(steps);
  bool kick_is_pending = false;
  for (Index left = steps; left > 0; --left) kick_is_pending = state_->step(kick_is_pending, left == 1);
}

template <Precision Real>
Snapshot Simulation<Real>::snapshot() {
  State& state = *state_;
  return {.positions = state.positions(),
          .velocities = converted<double>(to_host(state.queue, state.v)),
          .box = state.box,
          .step = state.steps_done,
          .time = state.first_time + state.time_step * static_cast<double>(state.steps_done - state.first_step)};
}

template <Precision Real>
Energies Simulation<Real>::potential_energy() {
  State& state = *state_;
  state.field.evaluate(state.queue, {.energies = state.energies.span().rows(0, 1)}, state.x, state.box);
  return to_host(state.queue, state.energies)[0];
}

template <Precision Real>
double Simulation<Real>::kinetic_energy() {
  auto sum = zeros<double>(state_->queue, 1);
  state_->stepper.add_kinetic_energy(state_->queue, sum, state_->v);
  return to_host(state_->queue, sum)[0];
}

template <Precision Real>
Averages Simulation<Real>::averages() {
  State& state = *state_;
  const double kinetic = state.kinetic_samples > 0
                             ? to_host(state.queue, state.kinetic_sum)[0] / static_cast<double>(state.kinetic_samples)
                             : kinetic_energy();
  const auto freedoms = static_cast<double>(state.stepper.degrees_of_freedom());
  const auto steps = static_cast<double>(state.steps_done - state.first_step);
  const double crowding = steps > 0 ? state.inverse_volume_sum / steps * state.box.volume() : 1;
  return {.temperature = freedoms > 0 ? 2 * kinetic / (freedoms * boltzmann_constant) : 0,
          .density = state.system.is_periodic() ? crowding * density_of(state.system, state.box) : std::nan(""),
          .volume_trials = state.trials,
          .accepted_trials = state.accepted};
}

template class Simulation<float>;
template class Simulation<double>;

}  // namespace adjoin::molecular
