// The commands of the `adjoin` program.
#pragma once

#include <adjoin/fit/common/options.hpp>
#include <string>
#include <vector>

namespace adjoin::app {

struct EvalOptions {
  std::string system;
  std::string coordinates;
  std::string precision = "double";
  std::string direction;             // The file with the vector for a Hessian-vector product, or empty.
  std::vector<int> pme_grid;         // Empty unless the user chose one.
  std::vector<std::string> globals;  // Each is NAME=VALUE.
  bool parameter_gradients = false;
  bool virial = false;
  bool deterministic = false;
  bool all_frames = false;
  bool json = false;
};

struct RunOptions {
  std::string system;
  std::string coordinates;
  std::string output;
  std::string trajectory;
  std::optional<int> trajectory_interval;
  int steps = 0;
  double time_step = 0.002;
  std::optional<double> temperature;
  double friction = 1;
  std::optional<double> pressure;
  std::optional<std::uint64_t> seed;
  std::string precision = "single";
  std::vector<std::string> globals;
  bool minimize = false;
  bool deterministic = false;
  bool quiet = false;
  bool json = false;
};

// What is text here is parsed by fit_input.cpp.
struct FitOptions {
  std::vector<std::string> files;  // Each System, and then its frames.
  std::string list;
  std::vector<double> weights;
  std::string output;
  std::string report;
  std::vector<std::string> globals;
  std::vector<std::string> skipped_frames;
  std::string length_unit;
  std::string energy_unit;
  std::string force_unit;
  bool gradients = false;
  bool priors = true;
  std::vector<std::string> prior_widths;
  std::vector<std::string> bounds;
  fit::Options fit;
  bool replace_if_worse = false;
  bool progress = false;
  bool json = false;
};

// These return the exit status, which tells whether a signal stopped them.
int run_fit(const FitOptions& options);
int run_dynamics(const RunOptions& options);

void run_eval(const EvalOptions& options);
void run_info(bool json);

}  // namespace adjoin::app
