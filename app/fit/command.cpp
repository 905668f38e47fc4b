// `adjoin fit`: reads the files, runs the search, and writes its best point.
#include <fmt/core.h>

#include <adjoin/io.hpp>
#include <algorithm>

#include "../failure.hpp"
#include "summary.hpp"

namespace adjoin::app {
namespace {

namespace fs = std::filesystem;

// The fitted System, which the first rank writes.
class Output {
 public:
  Output(const Ranks& ranks, const molecular::System& system, const FitOptions& options)
      : system_(&system), path_(options.output) {
    if (ranks.rank() != 0) return;
    for (const std::string& input : {options.frames, options.groups}) {
      if (std::error_code absent; fs::equivalent(input, path_, absent))
        throw UsageError(fmt::format("the output would replace {}", input));
    }
    writer_.emplace(options.system, path_);
  }

  void write(const Summary& summary) {
    if (!writer_) return;
    std::vector<double> values = molecular::parameters_of(*system_);
    for (const Member& member : members_of(*system_, summary.groups))
      values[member.place] = summary.search.values[member.group];
    std::vector<io::NamedValues> columns;
    for (const auto& [name, first, count] : molecular::parameter_columns(*system_)) {
      if (std::ranges::count(summary.groups, name, &Group::column) > 0)
        columns.push_back({name, {values.begin() + first, values.begin() + first + count}});
    }
    writer_->write(columns);
    since_written_ = {};
  }

  // Launchers and batch systems kill a job soon after they interrupt it, or with no warning.
  void write_now_and_then(const Summary& summary) {
    constexpr double interval = 10;
    if (std::error_code absent;
        since_written_.seconds() > interval && summary.search.has_moved && !fs::is_other(path_, absent))
      write(summary);
  }

  // A search that stopped before it got anywhere must not replace the result of an earlier one, or the input.
  void write_unfinished(const Summary& summary, std::string_view why) {
    if (!writer_) return;
    std::error_code absent;
    const bool writes = summary.search.has_moved || !fs::is_regular_file(path_, absent);
    if (writes) write(summary);
    fmt::print(stderr, "adjoin: {}; {} {}\n", why, path_,
               writes ? "has the best parameters so far" : "is left as it was");
  }

 private:
  const molecular::System* system_;
  std::string path_;
  std::optional<io::SystemWriter> writer_;
  Stopwatch since_written_;
};

class Fit {
 public:
  Fit(const Ranks& ranks, const FitOptions& options)
      : ranks_(&ranks), options_(&options), system_(io::read_system(options.system)), output_(ranks, system_, options) {
    summary_.groups = choose_groups(system_, options);
    for (const Group& group : summary_.groups) summary_.search.values.push_back(group.start);
    summary_.ranks = ranks.size();
  }

  int run() {
    const int status = search_and_write();
    if (summary_.search.evaluations == 0 || !training_ || !held_out_) return status;
    summary_.training.after = training_->errors(summary_.search.values);
    summary_.held_out.after = held_out_->errors(summary_.search.values);
    summary_.seconds = stopwatch_.seconds();
    if (ranks_->rank() != 0) return status;
    print_warnings(summary_);
    options_->json ? print_json(summary_) : print_table(summary_, options_->output);
    return status;
  }

 private:
  int search_and_write() {
    std::optional<InterruptTrap> trap;
    try {
      summary_.status = search(trap) ? "converged" : "unconverged";
    } catch (const Interrupted& interrupt) {
      summary_.status = "interrupted";
      output_.write_unfinished(summary_, fmt::format("interrupted after {} evaluations", summary_.search.evaluations));
      return signalled + interrupt.signal;
    }
    if (summary_.status == "converged") {
      output_.write(summary_);
    } else {
      output_.write_unfinished(summary_,
                               fmt::format("the fit has not converged in {} evaluations; raise --max-evaluations",
                                           summary_.search.evaluations));
    }
    return success;
  }

  bool search(std::optional<InterruptTrap>& trap) {
    // A pipe may keep the reader waiting, and a signal must then end the program as usual.
    if (std::error_code absent; !fs::is_other(options_->frames, absent)) trap.emplace();
    Progress progress(ranks_->rank() == 0, options_->progress);
    progress.say("reading the frames");
    Shares shares;
    ranks_->each([&] { shares = read_shares(*ranks_, system_, *options_); });
    if (!trap) trap.emplace();
    summary_.training.frames = shares.training.total;
    summary_.held_out.frames = shares.held_out.total;

    progress.say("evaluating the frames");
    const Queue queue = ranks_->make_queue();
    summary_.device = queue.info().name;
    const Parts parts = split(system_, summary_.groups);
    Misfit& training = training_.emplace(*ranks_, queue, parts, summary_.groups, std::move(shares.training), *options_);
    Misfit& held_out = held_out_.emplace(*ranks_, queue, parts, summary_.groups, std::move(shares.held_out), *options_);
    summary_.training.before = training.initial_errors();
    summary_.held_out.before = held_out.initial_errors();

    return minimize(training, summary_.groups, options_->max_evaluations, summary_.search, [&] {
      progress.show(summary_.search);
      output_.write_now_and_then(summary_);
    });
  }

  const Ranks* ranks_;
  const FitOptions* options_;
  Stopwatch stopwatch_;
  molecular::System system_;
  Output output_;
  Summary summary_;
  std::optional<Misfit> training_;
  std::optional<Misfit> held_out_;
};

}  // namespace

int run_fit(const FitOptions& options) {
  return Ranks::run([&](const Ranks& ranks) {
    int status = success;
    with_hint_if_swapped(options.system, options.frames, [&] { status = Fit(ranks, options).run(); });
    return status;
  });
}

}  // namespace adjoin::app
