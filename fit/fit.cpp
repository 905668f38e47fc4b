// The steps of a fit: choose the groups, read the frames, search, and measure the errors.
#include <adjoin/fit/fit.hpp>
#include <algorithm>

namespace adjoin::fit {

Fit::Fit(molecular::System system, Options options, Ranks ranks)
    : system_(std::move(system)), options_(std::move(options)), ranks_(std::move(ranks)) {
  result_.groups = choose_groups(system_, options_);
  for (const Group& group : result_.groups) result_.search.values.push_back(group.start);
}

void Fit::run(const Callbacks& callbacks) {
  cancellation_.set_callback(callbacks.stop_code);
  try {
    result_.status = search(callbacks);
  } catch (const Cancelled& cancelled) {
    result_.status = Status::interrupted;
    result_.stop_code = cancelled.code;
  }
  // The final errors are measured even for a fit that was stopped.
  cancellation_.set_callback({});
}

Status Fit::search(const Callbacks& callbacks) {
  if (callbacks.on_stage) callbacks.on_stage(Stage::reading_frames);
  FrameSets sets;
  cancellation_.run_local([&] { sets = read_frame_sets(ranks_, cancellation_, system_, options_); });
  result_.training.frames = sets.training.total;
  result_.held_out.frames = sets.held_out.total;

  if (callbacks.on_stage) callbacks.on_stage(Stage::evaluating_frames);
  const Queue queue = ranks_.make_queue();
  result_.device = queue.info().name;
  const SplitSystem parts = split(system_, result_.groups);
  const std::vector<Group>& groups = result_.groups;
  Loss& training = training_.emplace(ranks_, cancellation_, queue, parts, groups, std::move(sets.training), options_);
  Loss& held_out = held_out_.emplace(ranks_, cancellation_, queue, parts, groups, std::move(sets.held_out), options_);
  result_.training.before = training.initial_errors();
  result_.held_out.before = held_out.initial_errors();

  const bool converged = minimize(training, groups, options_.max_evaluations, result_.search, [&] {
    if (callbacks.on_evaluation) callbacks.on_evaluation(result_);
  });
  return converged ? Status::converged : Status::unconverged;
}

void Fit::measure_final_errors() {
  if (result_.search.evaluations == 0 || !training_ || !held_out_) return;
  result_.training.after = training_->errors(result_.search.values);
  result_.held_out.after = held_out_->errors(result_.search.values);
}

std::vector<io::NamedValues> Fit::fitted_columns() const {
  std::vector<double> values = molecular::parameters_of(system_);
  for (const Member& member : members_of(system_, result_.groups))
    values[member.parameter] = result_.search.values[member.group];
  std::vector<io::NamedValues> columns;
  for (const auto& [name, first, count] : molecular::parameter_columns(system_)) {
    if (std::ranges::count(result_.groups, name, &Group::column) > 0)
      columns.push_back({.name = name, .values = {values.begin() + first, values.begin() + first + count}});
  }
  return columns;
}

}  // namespace adjoin::fit
