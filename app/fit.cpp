// `adjoin fit`: connects the fitting library to the terminal, to signals and to the output files.
#include <fmt/format.h>

#include <algorithm>

#include "failure.hpp"
#include "fit_input.hpp"
#include "fit_output.hpp"
#include "fit_report.hpp"
#include "launcher.hpp"
#include "signals.hpp"

namespace adjoin::app {
namespace {

// Reports a bad choice of parameters as a mistake on the command line.
fit::Fit make_fit(std::vector<fit::Molecule> molecules, fit::Options settings, const fit::Ranks& ranks) {
  try {
    return {std::move(molecules), std::move(settings), ranks};
  } catch (const fit::SelectionError& error) {
    throw UsageError(error.what());
  }
}

int fit_on_rank(const fit::Ranks& ranks, const FitOptions& options) {
  const Stopwatch stopwatch;
  fit::Options settings = settings_of(options);
  std::vector<fit::Molecule> molecules = molecules_of(options);
  // Reading a pipe may block for ever, so during that a signal must end the program as usual.
  const bool may_block = std::ranges::any_of(molecules, [](const fit::Molecule& molecule) {
    std::error_code absent;
    return std::filesystem::is_other(molecule.frames_path, absent);
  });
  Output output(ranks, options, molecules);
  fit::Fit fit = make_fit(std::move(molecules), std::move(settings), ranks);

  // Signals stay trapped until the output has been written.
  std::optional<SignalTrap> trap;
  Progress progress(ranks.rank == 0, options.progress);
  const auto on_stage = [&](fit::Stage stage) {
    const bool is_reading = stage == fit::Stage::reading_frames;
    if (!trap && !(is_reading && may_block)) trap.emplace();
    progress.say(is_reading ? "reading the frames" : "evaluating the frames");
  };
  const fit::Result& result =
      fit.run({.on_stage = on_stage,
               .on_message = [&](const fit::Message& message) { progress.tell(message, !fit.result().losses.empty()); },
               .on_evaluation = [&](const fit::Result& so_far) { progress.show(so_far.losses); },
               .on_checkpoint = [&](const fit::Result& /*so_far*/) { output.checkpoint(fit); },
               .stop_code = SignalTrap::received});
  progress.clear();
  const bool is_kept = output.finish(fit);
  trap.reset();

  if (ranks.rank == 0 && !result.losses.empty()) {
    const RunInfo run{
        .ranks = ranks.size, .seconds = stopwatch.seconds(), .output = options.output, .files = output.written_files()};
    options.json ? print_json(result, run) : print_table(result, run);
  }
  if (result.status == fit::Status::interrupted) return signalled + result.stop_code;
  return is_kept ? success : worse_result;
}

}  // namespace

int run_fit(const FitOptions& options) {
  return run_on_ranks([&](const fit::Ranks& ranks) { return fit_on_rank(ranks, options); });
}

}  // namespace adjoin::app
