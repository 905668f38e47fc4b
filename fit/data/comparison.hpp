// Sets a force field against the frames, and turns that into errors.
#pragma once

#include <adjoin/fit/data/frames.hpp>

namespace adjoin::fit::detail {

// Every rank has all of it.
struct Comparison {
  // The sums are over the components of the model's forces F and the reference's R.
  struct Frame {
    double energy = 0;
    double squares = 0;        // F²
    double products = 0;       // F R
    double error_squares = 0;  // (F - R)²
    double worst_square = 0;   // The largest (F - R)² of one atom.
    Index worst_atom = 0;
    Index frozen_atoms = 0;  // Those with an R of exactly 0, and an F that is not small.
  };

  struct Component {
    Index frame = 0;
    double reference = 0;
    double model = 0;
    bool is_taken = false;
  };

  std::vector<Frame> frames;
  std::vector<Component> components;  // A sample, which is the same for any model.
};

// `systems` has one for each molecule.
Comparison compare(const Context& context, const Queue& queue, const Frames& frames,
                   std::span<const molecular::System* const> systems);

// What turns sums of weighted squared errors over one set of frames into a loss.
struct LossScales {
  LossScales(const Context& context, const Frames& frames, Role role);

  double forces = 0;
  double energies = 0;

  // By molecule: the sum of the weights of its energies, which is 0 if they say nothing, and their weighted mean.
  std::vector<double> energy_weights;
  std::vector<double> mean_energies;
};

// Fills in the accuracies, the molecules, the frames and the samples of forces.
void report_errors(const Context& context, const Frames& frames, const Comparison& before, const Comparison& after,
                   Result& result);

}  // namespace adjoin::fit::detail
