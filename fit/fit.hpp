// Fits the parameters of a molecular System to reference forces and energies.
//
// The data structures, in the order in which a fit uses them:
//
//   Group           (groups.hpp)          Terms that share one fitted value. The unknowns are one value for each group.
//   FrameSet        (frames.hpp)          This rank's reference frames: one set to train on, and one that is held out.
//   Batches         (batches.hpp)         Those frames on the device, with the only kernels of this folder.
//   Loss            (loss.hpp)            The loss, its gradient and its curvature, summed over frames and ranks.
//   Preconditioner  (preconditioner.hpp)  The change of variables in which L-BFGS works.
//   Search          (minimize.hpp)        The best values so far.
//
// Read `Fit::search` in fit.cpp first, and then `minimize`. The library prints nothing and writes no file: it reports
// through `Callbacks`, and reaches other processes through `Ranks`. It is not yet part of the public interface.
#pragma once

#include <adjoin/fit/minimize.hpp>
#include <adjoin/io/system_writer.hpp>

namespace adjoin::fit {

enum class Status { converged, unconverged, interrupted };

struct Result {
  // How well the System matches one set of frames, with its own parameters and with the fitted ones.
  struct Accuracy {
    Index frames = 0;
    Errors before;
    Errors after;
  };

  Accuracy training;
  Accuracy held_out;
  std::vector<Group> groups;
  Search search;
  Status status = Status::unconverged;
  int stop_code = 0;  // If the fit was interrupted, the greatest code that `Callbacks::stop_code` gave on any rank.
  std::string device;
};

enum class Stage { reading_frames, evaluating_frames };

// These are called on every rank, and any of them may be left empty.
struct Callbacks {
  std::function<void(Stage)> on_stage;               // Called as each stage begins.
  std::function<void(const Result&)> on_evaluation;  // Called after each evaluation of the loss.
  std::function<int()> stop_code;                    // Polled often. It returns 0 to go on, or a positive code to stop.
};

// One fit. Every rank makes one with the same arguments, and calls `run` and `measure_final_errors` with the others.
class Fit {
 public:
  // Chooses the groups. Throws `SelectionError` for a bad choice of parameters, and `io::FileError` for a bad file of
  // groups.
  Fit(molecular::System system, Options options, Ranks ranks = {});
  Fit(const Fit&) = delete;
  Fit& operator=(const Fit&) = delete;

  // Reads the frames and searches for the best values. Call it once. Throws `io::FileError` for bad frames.
  void run(const Callbacks& callbacks = {});

  // Fills in the errors with the best values, unless `run` was stopped before its first evaluation. This takes a pass
  // over all frames, so it is a step of its own, and a caller can save the values first.
  void measure_final_errors();

  [[nodiscard]] const Result& result() const { return result_; }

  // Each fitted parameter, with the best values so far for all its terms, as `io::SystemWriter` takes them.
  [[nodiscard]] std::vector<io::NamedValues> fitted_columns() const;

 private:
  Status search(const Callbacks& callbacks);

  molecular::System system_;
  Options options_;
  Ranks ranks_;
  Cancellation cancellation_{ranks_};
  Result result_;
  std::optional<Loss> training_;
  std::optional<Loss> held_out_;
};

}  // namespace adjoin::fit
