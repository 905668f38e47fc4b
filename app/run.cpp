// `adjoin run`: connects a `Simulation` to the files, the terminal and signals. Read `simulate` first.
#include <fmt/format.h>
#include <unistd.h>

#include <adjoin/fit.hpp>
#include <adjoin/io/input.hpp>
#include <adjoin/io/output.hpp>
#include <nlohmann/json.hpp>
#include <random>

#include "commands.hpp"
#include "failure.hpp"
#include "globals.hpp"
#include "signals.hpp"
#include "start.hpp"
#include "stopwatch.hpp"

namespace adjoin::app {
namespace {

namespace fs = std::filesystem;

// One line on standard error. A terminal has it rewritten often, and a log gets a new one now and then.
class ProgressLine {
 public:
  explicit ProgressLine(bool is_shown) : is_shown_(is_shown) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_shown_ && is_terminal_) std::fputs("\r\033[K", stderr);
  }

  void show(const std::string& text, bool is_last = false) {
    if (!is_shown_ || (!is_last && since_last_.seconds() < (is_terminal_ ? 0.25 : log_pause_))) return;
    fmt::print(stderr, "{}{}{}", is_terminal_ ? "\r\033[K" : "", text, is_terminal_ ? "" : "\n");
    since_last_ = {};
    log_pause_ = std::min(2 * log_pause_, 60.0);
  }

 private:
  bool is_shown_;
  bool is_terminal_ = ::isatty(STDERR_FILENO) != 0;
  double log_pause_ = 1;
  Stopwatch since_last_;
};

struct Job {
  molecular::System system;
  molecular::Snapshot start;
  molecular::Langevin scheme{};
  bool file_has_barostat = false;
};

struct Outcome {
  molecular::Snapshot last;
  molecular::Averages averages{};
  double potential_energy = 0;
  double kinetic_energy = 0;
  Index steps = 0;
  double seconds = 0;  // Of the steps alone.
  Index frames = 0;
  std::optional<fit::Minimization> minimization;
  DeviceInfo device;
};

double ns_per_day(Index steps, double time_step, double seconds) {
  constexpr double seconds_per_day = 86400;
  return seconds > 0 ? static_cast<double>(steps) * time_step / 1000 * seconds_per_day / seconds : 0;
}

// The last State may replace the first, and nothing else may replace an input.
void check_outputs(const RunOptions& options) {
  const auto same = [](const std::string& a, const std::string& b) {
    std::error_code absent;
    return fs::equivalent(a, b, absent) ||
           fs::weakly_canonical(fs::absolute(a), absent) == fs::weakly_canonical(fs::absolute(b), absent);
  };
  const std::string name = io::detail::lower_case(options.output);
  if (same(options.output, options.system))
    throw UsageError(fmt::format("-o would replace the System, {}", options.system));
  if (same(options.output, options.coordinates) && !name.ends_with(".xml") && !name.ends_with(".xml.gz"))
    throw UsageError(fmt::format("-o would replace {} by a State", options.coordinates));
  io::detail::require_writable(options.output);
  if (options.trajectory.empty()) return;
  if (!io::detail::lower_case(options.trajectory).ends_with(".dcd"))
    throw UsageError(
        fmt::format("--trajectory writes DCD, so its name must end in .dcd, and {} does not", options.trajectory));
  for (const std::string& other : {options.system, options.coordinates, options.output}) {
    if (same(options.trajectory, other)) throw UsageError(fmt::format("--trajectory would replace {}", other));
  }
  io::detail::require_writable(options.trajectory);
}

Job read_job(const RunOptions& options) {
  Job job{.system = io::read_system(options.system), .start = {}};
  molecular::System& system = job.system;
  job.start = io::read_snapshot(options.coordinates, system);
  job.file_has_barostat = system.barostat.has_value();
  set_globals(system, options.system, options.globals);
  check_frames(system, options.system, {&job.start, 1}, options.coordinates);

  if (options.pressure && !system.is_periodic())
    throw UsageError(fmt::format("--pressure was given, and {} is not periodic", options.system));
  const double temperature = molecular::detail::set_conditions(system, options.temperature, options.pressure);
  job.scheme = {options.time_step, temperature, options.friction,
                options.seed ? *options.seed : std::random_device()()};
  return job;
}

std::optional<io::TrajectoryWriter> open_trajectory(const RunOptions& options, const Job& job,
                                                    const molecular::Snapshot& start) {
  if (options.trajectory.empty()) return std::nullopt;
  constexpr int usual_interval = 100;
  constexpr int most_frames = 1000;
  const int interval = std::max(std::clamp(options.steps, 1, usual_interval), options.steps / most_frames);
  io::TrajectoryWriter writer(options.trajectory, start,
                              {.interval = options.trajectory_interval.value_or(interval),
                               .time_step = options.time_step,
                               .has_box = job.system.is_periodic(),
                               .takes_old_interval = !options.trajectory_interval});
  if (writer.frame_count() > 1 && !options.quiet)
    fmt::print(stderr, "adjoin: going on with {}, after its {} frames up to step {}\n", options.trajectory,
               writer.frame_count(), start.step);
  return writer;
}

fit::Minimization minimize(Queue& queue, Job& job, ProgressLine& progress) {
  const auto goes_on = [&](const fit::Minimization& now) {
    progress.show(fmt::format("minimising: {} evaluations, {:.1f} kJ/mol, rms force {:.3g} kJ/mol/nm", now.evaluations,
                              now.energy, now.force));
    return SignalTrap::received() == 0;
  };
  return fit::minimize_energy(queue, job.system, job.start.positions, job.start.box.value_or(job.system.box),
                              {.goes_on = goes_on});
}

// It advances in pieces of about a tenth of a second, between which it looks for a signal.
template <class Real>
Outcome simulate(const RunOptions& options, Job& job) {
  Queue queue;
  ProgressLine progress(!options.quiet);
  Outcome outcome;
  outcome.device = queue.info();
  const auto make = [&] {
    return molecular::Simulation<Real>(queue, job.system, job.scheme, job.start,
                                       {.deterministic = options.deterministic});
  };
  // What cannot be run is refused before the time of a minimisation is spent.
  molecular::Simulation<Real> simulation = make();
  if (options.minimize) {
    outcome.minimization = minimize(queue, job, progress);
    simulation = make();
  }
  std::optional<io::TrajectoryWriter> trajectory = open_trajectory(options, job, simulation.snapshot());

  for (Index piece = 1; outcome.steps < options.steps && SignalTrap::received() == 0;) {
    const Index to_frame = trajectory ? trajectory->next_step() - job.start.step - outcome.steps : piece + 1;
    const Index steps = std::min({piece, to_frame, options.steps - outcome.steps});
    const Stopwatch stopwatch;
    simulation.advance(steps);
    const double seconds = stopwatch.seconds();
    if (steps == piece && seconds < 0.1) piece *= 2;
    outcome.steps += steps;
    outcome.seconds += seconds;
    if (trajectory && steps == to_frame) trajectory->add(simulation.snapshot());
    const double left = outcome.seconds * (options.steps / static_cast<double>(outcome.steps) - 1);
    progress.show(fmt::format("step {} of {}, {:.3g} ns/day, {:.0f} s left", outcome.steps, options.steps,
                              ns_per_day(outcome.steps, options.time_step, outcome.seconds), left),
                  outcome.steps == options.steps);
  }
  outcome.last = simulation.snapshot();
  outcome.averages = simulation.averages();
  outcome.potential_energy = simulation.potential_energy().total();
  outcome.kinetic_energy = simulation.kinetic_energy();
  outcome.frames = trajectory ? trajectory->frame_count() : 0;
  return outcome;
}

std::string advice_after_failure(const RunOptions& options) {
  constexpr double long_step = 0.004;
  if (options.time_step > long_step)
    return fmt::format("The time step is {} ps, where 0.002 is usual with constrained hydrogens.", options.time_step);
  return options.minimize ? "Try a shorter --time-step." : "Try --minimize, or a shorter --time-step.";
}

double density_of(const Job& job, const Outcome& outcome) {
  return job.system.is_periodic() ? molecular::density_of(job.system, outcome.last.box.value_or(job.system.box))
                                  : std::nan("");
}

double ms_per_step(const Outcome& outcome) { return 1000 * outcome.seconds / static_cast<double>(outcome.steps); }

// nlohmann-json writes a number that is not finite as null.
void print_json(const RunOptions& options, const Job& job, const Outcome& outcome) {
  nlohmann::ordered_json result{{"steps", outcome.steps},
                                {"step", outcome.last.step},
                                {"time", outcome.last.time},
                                {"interrupted", SignalTrap::received() != 0},
                                {"temperature", outcome.averages.temperature},
                                {"density", density_of(job, outcome)},
                                {"mean_density", outcome.averages.density},
                                {"potential_energy", outcome.potential_energy},
                                {"kinetic_energy", outcome.kinetic_energy},
                                {"ms_per_step", ms_per_step(outcome)},
                                {"ns_per_day", ns_per_day(outcome.steps, options.time_step, outcome.seconds)},
                                {"seed", job.scheme.seed},
                                {"precision", options.precision},
                                {"frames", outcome.frames}};
  if (const auto& barostat = job.system.barostat) {
    result["barostat"] = {{"pressure", barostat->pressure},
                          {"trials", outcome.averages.volume_trials},
                          {"accepted", outcome.averages.accepted_trials}};
  }
  if (const auto& done = outcome.minimization) {
    result["minimization"] = {{"first_energy", done->first_energy},
                              {"energy", done->energy},
                              {"force", done->force},
                              {"evaluations", done->evaluations},
                              {"converged", done->converged}};
  }
  fmt::print("{}\n", result.dump());
}

void print_table(const RunOptions& options, const Job& job, const Outcome& outcome) {
  if (const auto& done = outcome.minimization) {
    fmt::print("Minimised    from {:.6g} to {:.6g} kJ/mol in {} evaluations; the rms force is {:.3g} kJ/mol/nm{}\n",
               done->first_energy, done->energy, done->evaluations, done->force,
               done->converged ? "" : " (not converged)");
  }
  fmt::print("Steps        {} of {} ps, up to step {} at {:.6g} ps{}\n", outcome.steps, options.time_step,
             outcome.last.step, outcome.last.time, SignalTrap::received() != 0 ? " (interrupted)" : "");
  fmt::print("Temperature  {:.1f} K on average, with {}\n", outcome.averages.temperature,
             options.friction > 0 ? fmt::format("the thermostat at {} K", job.scheme.temperature) : "no thermostat");
  if (const auto& barostat = job.system.barostat) {
    fmt::print(
        "Density      {:.4f} g/mL at the end, and {:.4f} on average; at {} bar, {} of {} trial volumes were accepted\n",
        density_of(job, outcome), outcome.averages.density, barostat->pressure, outcome.averages.accepted_trials,
        outcome.averages.volume_trials);
  } else if (job.system.is_periodic()) {
    fmt::print("Density      {:.4f} g/mL, at constant volume\n", density_of(job, outcome));
  }
  fmt::print("Energy       {:.3f} kJ/mol potential and {:.3f} kinetic, at the end\n", outcome.potential_energy,
             outcome.kinetic_energy);
  if (outcome.steps > 0) {
    fmt::print("Speed        {:.4g} ms a step, {:.4g} ns/day, in {} precision on {}\n", ms_per_step(outcome),
               ns_per_day(outcome.steps, options.time_step, outcome.seconds), options.precision, outcome.device.name);
  }
  fmt::print("Seed         {}\nState        {}\n", job.scheme.seed, options.output);
  if (outcome.frames > 0) fmt::print("Trajectory   {}, with {} frames\n", options.trajectory, outcome.frames);
}

}  // namespace

int run_dynamics(const RunOptions& options) try {
  check_outputs(options);
  Job job = read_job(options);
  // Signals stay trapped until the State has been written.
  const SignalTrap trap;
  const Outcome outcome =
      options.precision == "single" ? simulate<float>(options, job) : simulate<double>(options, job);
  // OpenMM refuses a State with the settings of a barostat that its System does not have.
  molecular::System as_in_file = job.system;
  if (!job.file_has_barostat) as_in_file.barostat.reset();
  io::write_snapshot(options.output, outcome.last, as_in_file);
  options.json ? print_json(options, job, outcome) : print_table(options, job, outcome);
  return SignalTrap::received() != 0 ? signalled + SignalTrap::received() : success;
} catch (const molecular::DynamicsError& error) {
  throw molecular::DynamicsError(
      fmt::format("{}\n{} {} was not written.", error.what(), advice_after_failure(options), options.output));
}

}  // namespace adjoin::app
