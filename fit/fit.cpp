// The steps of a fit: choose the groups, read and check the frames, search, and judge the result.
#include <fmt/format.h>

#include <adjoin/fit/data/checks.hpp>
#include <adjoin/fit/fit.hpp>
#include <adjoin/fit/search/minimize.hpp>
#include <adjoin/fit/verdict.hpp>
#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

namespace adjoin::fit {
namespace {

using namespace detail;
using Clock = std::chrono::steady_clock;

void require(bool condition, const char* text) {
  if (!condition) throw ArgumentError(fmt::format("adjoin::fit::Fit: {}", text));
}

bool is_weight(double value) { return value >= 0 && std::isfinite(value); }

Context make_context(std::vector<Molecule> molecules, Options options, Ranks ranks) {
  require(!molecules.empty(), "there is no molecule");
  require(options.holdout >= 0 && options.holdout < 1, "the share that is held out must be from 0 to below 1");
  require(is_weight(options.energy_weight) && is_weight(options.prior_weight),
          "a weight must be finite, and not negative");
  require(options.max_evaluations > 0, "there must be at least one evaluation");
  for (const auto& [name, width] : options.prior_widths)
    require(is_weight(width) && width > 0, "a prior's width must be above 0");
  Context context{std::move(molecules), std::move(options), std::move(ranks)};
  std::map<std::string_view, Index> numbers;
  for (const Molecule& molecule : context.molecules) {
    require(is_weight(molecule.weight), "a molecule's weight must be finite, and not negative");
    require(std::isfinite(molecule.energy_offset.value_or(0)), "an energy offset must be finite");
    molecular::check_system(molecule.system);
    const Index first = numbers.try_emplace(molecule.name, std::ssize(context.first_with_name)).first->second;
    require(first == std::ssize(context.first_with_name) ||
                molecular::parameters_of(context.molecules[first].system) == molecular::parameters_of(molecule.system),
            "two molecules have the same name, and different Systems");
    context.first_with_name.push_back(first);
  }
  return context;
}

std::vector<Parameters> parameters_of(const Context& context) {
  std::vector<Parameters> all;
  for (const Molecule& molecule : context.molecules) all.emplace_back(molecule.system);
  return all;
}

}  // namespace

struct Fit::State {
  Context context;
  std::vector<Parameters> parameters = parameters_of(context);
  Result result = with_groups();
  std::vector<ParameterMap> maps = make_maps(context, parameters, result.groups);
  Sums sums{context, parameters, maps, result.groups};
  bool has_run = false;

  std::unique_ptr<Queue> queue{};
  Frames frames{};
  Comparison before{};
  std::optional<Loss> loss{};
  std::optional<Objective> objective{};
  Clock::time_point next_checkpoint{};

  // A fitted global parameter is written as the default, so that is what the fit must vary.
  explicit State(Context given) : context(std::move(given)) {
    for (Index molecule = 0; molecule < context.molecule_count(); ++molecule) {
      for (molecular::GlobalParameter& global : context.molecules[molecule].system.globals)
        global.default_follows_value |= maps[molecule].may_change(*parameters[molecule].find("Global." + global.name));
    }
  }

  [[nodiscard]] Result with_groups() const {
    Result start;
    start.groups = choose_groups(context, parameters);
    return start;
  }

  [[nodiscard]] std::vector<double> fitted_parameters(Index molecule) const {
    std::vector<double> flat(maps.at(molecule).initial.size());
    maps[molecule].apply([&](Index group) { return result.groups[group].value; }, flat);
    return flat;
  }

  [[nodiscard]] molecular::System fitted_system(Index molecule) const {
    molecular::System system = context.molecules.at(molecule).system;
    molecular::set_parameters(system, fitted_parameters(molecule));
    return system;
  }

  void pass_on_messages(const Callbacks& callbacks) {
    for (Message& message : std::exchange(context.messages, {})) {
      result.messages.push_back(std::move(message));
      if (callbacks.on_message) callbacks.on_message(result.messages.back());
    }
  }

  void measure_errors() {
    std::vector<molecular::System> systems;
    for (Index molecule = 0; molecule < context.molecule_count(); ++molecule)
      systems.push_back(fitted_system(molecule));
    std::vector<const molecular::System*> pointers;
    for (const molecular::System& system : systems) pointers.push_back(&system);
    report_errors(context, frames, before, compare(context, *queue, frames, pointers), result);
  }

  // The first rank's clock decides. Checkpoints take at most a tenth of the time.
  void offer_checkpoint(const Callbacks& callbacks) {
    const Clock::time_point start = Clock::now();
    double is_due = context.ranks.rank == 0 && result.has_improved && start > next_checkpoint ? 1 : 0;
    context.ranks.sum({&is_due, 1});
    if (is_due == 0) return;
    measure_errors();
    callbacks.on_checkpoint(result);
    next_checkpoint = Clock::now() + std::max<Clock::duration>(checkpoint_interval, 9 * (Clock::now() - start));
  }
  static constexpr std::chrono::seconds checkpoint_interval{10};

  Status search(const Callbacks& callbacks) {
    next_checkpoint = Clock::now() + checkpoint_interval;
    if (callbacks.on_stage) callbacks.on_stage(Stage::reading_frames);
    frames = read_all_frames(context);

    if (callbacks.on_stage) callbacks.on_stage(Stage::evaluating_frames);
    queue = std::make_unique<Queue>(context.ranks.make_queue());
    const Queue& own_queue = *queue;
    result.device = own_queue.info().name;
    std::vector<const molecular::System*> systems;
    for (const Molecule& molecule : context.molecules) systems.push_back(&molecule.system);
    before = compare(context, own_queue, frames, systems);
    check_frames(context, frames, before);
    hold_out(context, frames);
    pass_on_messages(callbacks);

    Objective& own =
        objective.emplace(context, frames, loss.emplace(context, own_queue, frames, maps), sums, result.groups);
    const bool converged = minimize(own, context.options.max_evaluations, result, [&] {
      if (callbacks.on_evaluation) callbacks.on_evaluation(result);
      if (callbacks.on_checkpoint) offer_checkpoint(callbacks);
    });
    return converged ? Status::converged : Status::unconverged;
  }
};

Fit::Fit(std::vector<Molecule> molecules, Options options, Ranks ranks)
    : state_(std::make_unique<State>(make_context(std::move(molecules), std::move(options), std::move(ranks)))) {}

Fit::Fit(Fit&& other) noexcept = default;
Fit& Fit::operator=(Fit&& other) noexcept = default;
Fit::~Fit() = default;

const Result& Fit::run(const Callbacks& callbacks) {
  State& state = *state_;
  Result& result = state.result;
  require(!std::exchange(state.has_run, true), "a fit runs only once");
  state.context.stop_code = callbacks.stop_code;
  try {
    result.status = state.search(callbacks);
  } catch (const Cancelled& cancelled) {
    result.status = Status::interrupted;
    result.stop_code = cancelled.code;
  }
  // The final errors are measured even for a fit that was stopped.
  state.context.stop_code = {};
  if (result.losses.empty() || !state.objective) return result;
  const Objective& objective = *state.objective;
  state.measure_errors();
  judge(state.context, objective, result);
  state.pass_on_messages(callbacks);
  return result;
}

const Result& Fit::result() const { return state_->result; }

molecular::System Fit::fitted_system(Index molecule) const { return state_->fitted_system(molecule); }

std::vector<io::NamedValues> Fit::fitted_columns(Index molecule) const {
  const std::vector<double> values = state_->fitted_parameters(molecule);
  std::vector<io::NamedValues> columns;
  for (const molecular::Column& column : state_->parameters[molecule].columns) {
    const auto first = values.begin() + column.first;
    if (state_->maps[molecule].may_change(column))
      columns.push_back({.name = column.name, .values = {first, first + column.count}});
  }
  return columns;
}

}  // namespace adjoin::fit
