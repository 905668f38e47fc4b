// `adjoin fit`: connects the fitting library to the terminal, to signals and to the output file.
#include <fmt/core.h>

#include <adjoin/fit/fit.hpp>
#include <adjoin/io.hpp>

#include "commands.hpp"
#include "failure.hpp"
#include "fit_report.hpp"
#include "globals.hpp"
#include "launcher.hpp"
#include "signals.hpp"

namespace adjoin::app {
namespace {

namespace fs = std::filesystem;

// The file of the fitted System. Only the first rank writes it; on the others these functions do nothing.
class Output {
 public:
  Output(const fit::Ranks& ranks, const FitOptions& options) : path_(options.output) {
    if (ranks.rank != 0) return;
    for (const std::string& input : {options.fit.frames_path, options.fit.groups_path}) {
      if (std::error_code absent; fs::equivalent(input, path_, absent))
        throw UsageError(fmt::format("the output would replace {}", input));
    }
    writer_.emplace(options.system, path_);
  }

  void write(const fit::Fit& fit) {
    if (!writer_) return;
    writer_->write(fit.fitted_columns());
    since_written_ = {};
  }

  // Saves the best values every few seconds, because launchers and batch systems may kill a job with little or no
  // warning. A pipe or a device can be written only once, so it gets no checkpoints.
  void checkpoint(const fit::Fit& fit) {
    constexpr double interval_seconds = 10;
    if (std::error_code absent;
        since_written_.seconds() > interval_seconds && fit.result().search.has_improved && !fs::is_other(path_, absent))
      write(fit);
  }

  // A search that ended before it improved anything must not replace the result of an earlier one, or the input.
  void write_unfinished(const fit::Fit& fit, std::string_view why) {
    if (!writer_) return;
    std::error_code absent;
    const bool writes = fit.result().search.has_improved || !fs::is_regular_file(path_, absent);
    if (writes) write(fit);
    fmt::print(stderr, "adjoin: {}; {} {}\n", why, path_,
               writes ? "has the best parameters so far" : "is left as it was");
  }

 private:
  std::string path_;
  std::optional<io::SystemWriter> writer_;
  Stopwatch since_written_;
};

// Reports a bad choice of parameters as a mistake on the command line.
fit::Fit make_fit(const fit::Ranks& ranks, const molecular::System& system, const FitOptions& options) {
  fit::Options settings = options.fit;
  settings.system_name = options.system;
  try {
    return {system, std::move(settings), ranks};
  } catch (const fit::SelectionError& error) {
    using enum fit::SelectionError::Cause;
    if (error.cause() == nothing_selected)
      throw UsageError("name the parameters to fit with --fit; " + fit::parameter_choices(system));
    throw UsageError(fmt::format("{}{}", error.cause() == unknown_parameter ? "--fit: " : "", error.what()));
  }
}

// Signals stay trapped until the output has been written.
void search_and_write(fit::Fit& fit, Output& output, const fit::Ranks& ranks, const FitOptions& options) {
  std::optional<SignalTrap> trap;
  Progress progress(ranks.rank == 0, options.progress);
  const auto on_stage = [&](fit::Stage stage) {
    const bool is_reading = stage == fit::Stage::reading_frames;
    // Reading a pipe may block for ever, so during that a signal must end the program as usual.
    std::error_code absent;
    const bool may_block = is_reading && fs::is_other(options.fit.frames_path, absent);
    if (!trap && !may_block) trap.emplace();
    progress.say(is_reading ? "reading the frames" : "evaluating the frames");
  };
  const auto on_evaluation = [&](const fit::Result& result) {
    progress.show(result.search);
    output.checkpoint(fit);
  };
  fit.run({.on_stage = on_stage, .on_evaluation = on_evaluation, .stop_code = SignalTrap::received});
  progress.clear();

  const int evaluations = fit.result().search.evaluations;
  switch (fit.result().status) {
    case fit::Status::converged:
      return output.write(fit);
    case fit::Status::unconverged:
      return output.write_unfinished(
          fit, fmt::format("the fit has not converged in {} evaluations; raise --max-evaluations", evaluations));
    case fit::Status::interrupted:
      return output.write_unfinished(fit, fmt::format("interrupted after {} evaluations", evaluations));
  }
}

int fit_on_rank(const fit::Ranks& ranks, const FitOptions& options) {
  const Stopwatch stopwatch;
  molecular::System system = io::read_system(options.system);
  set_globals(system, options.system, options.globals);
  Output output(ranks, options);
  fit::Fit fit = make_fit(ranks, system, options);
  search_and_write(fit, output, ranks, options);
  fit.measure_final_errors();

  const fit::Result& result = fit.result();
  if (ranks.rank == 0 && result.search.evaluations > 0) {
    const RunInfo run{.ranks = ranks.size, .seconds = stopwatch.seconds(), .output = options.output};
    print_warnings(result);
    options.json ? print_json(result, run) : print_table(result, run);
  }
  return result.status == fit::Status::interrupted ? signalled + result.stop_code : success;
}

}  // namespace

int run_fit(const FitOptions& options) {
  return run_on_ranks([&](const fit::Ranks& ranks) {
    int status = success;
    with_hint_if_swapped(options.system, options.fit.frames_path, [&] { status = fit_on_rank(ranks, options); });
    return status;
  });
}

}  // namespace adjoin::app
