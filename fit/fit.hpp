// Fits the parameters of molecular Systems to reference forces and energies.
//
// The public names are here, and in options.hpp, result.hpp and ranks.hpp of common/. The steps lie in three folders:
//
//   parameters/  The unknowns are one value for each `Group` of terms (groups.hpp). A `ParameterMap` turns them into a
//                molecule's parameters, and `Sums` keeps net charges as they were.
//   data/        `Frames` has every frame's particulars, and this rank's coordinates. `compare` sets a force field
//                against them, through `Batches` on the device, and checks.hpp judges the data by that.
//   search/      `Loss` gives the loss, its gradient and its curvature, `Objective` adds the priors and the sums, and
//                `minimize` runs L-BFGS in the variables of a `Preconditioner`.
//
// Read `Fit::State::search` in fit.cpp first. The library prints nothing and writes no file: it reports through
// `Callbacks`, and reaches other processes through `Ranks`.
#pragma once

#include <adjoin/fit/common/ranks.hpp>
#include <adjoin/fit/common/result.hpp>
#include <adjoin/io/system_writer.hpp>
#include <memory>

namespace adjoin::fit {

enum class Stage { reading_frames, evaluating_frames };

/// These are called on every rank. Any may be left empty, if it is on all ranks.
struct Callbacks {
  std::function<void(Stage)> on_stage{};               ///< Called as each stage begins.
  std::function<void(const Message&)> on_message{};    ///< Those about the data come before the search.
  std::function<void(const Result&)> on_evaluation{};  ///< Called after each evaluation of the loss.
  std::function<void(const Result&)> on_checkpoint{};  ///< Called about every ten seconds, with the errors up to date.
  std::function<int()> stop_code{};  ///< Polled often. It returns 0 to go on, or a positive code to stop.
};

/// One fit. Every rank makes one with the same arguments, and runs it with the others.
class Fit {
 public:
  /// Chooses the groups. Throws `SelectionError` for a bad choice of parameters, `ArgumentError` for other bad options,
  /// and `io::FileError` for a bad file of groups.
  Fit(std::vector<Molecule> molecules, Options options, Ranks ranks = {});
  Fit(Fit&& other) noexcept;
  Fit& operator=(Fit&& other) noexcept;
  ~Fit();

  /// Reads and checks the frames, searches for the best values, and measures their errors. Call it once. Throws
  /// `io::FileError` for bad frames.
  const Result& run(const Callbacks& callbacks = {});

  [[nodiscard]] const Result& result() const;

  /// A molecule's System with the best values so far.
  [[nodiscard]] molecular::System fitted_system(Index molecule) const;

  /// Those of its parameters that the fit may change, as `io::SystemWriter` takes them.
  [[nodiscard]] std::vector<io::NamedValues> fitted_columns(Index molecule) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace adjoin::fit
