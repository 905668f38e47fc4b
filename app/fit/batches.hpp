// Frames on the device, and a force field's departures from them, many frames at a time.
#pragma once

#include <adjoin/force_field.hpp>
#include <adjoin/io/coordinates.hpp>
#include <functional>

#include "groups.hpp"

namespace adjoin::app {

// A frame's derivatives in the value of one group.
template <class Real>
struct Slope {
  Real energy;
  Real forces;  // Of v·F, for the constant vector v that was asked for.
  ADJOIN_FIELDS(energy, forces)
};

struct FrameResult {
  std::size_t frame;
  double energy;
  double square_error;  // Summed over the components of the forces.
  std::span<const Slope<double>> slopes;
};

class Batches {
 public:
  // For the slopes, v is the error of the forces, or noise of unit variance that depends only on the frame's line and
  // on the number of the probe.
  enum class Slopes { none, along_errors, along_noise };

  // It evaluates the fixed part here. There must be a frame.
  Batches(Queue queue, const Parts& parts, std::span<const Group> groups, std::span<const io::Frame> frames);

  // The flat parameters of the varying part.
  void set_parameters(std::span<const double> values);

  // Visits each frame, in order. Between batches it may throw `Interrupted`.
  void evaluate(Slopes slopes, int probe, const std::function<void(const FrameResult&)>& visit);

 private:
  // The frames of a batch. The last batch reaches back, so that it is full; those from `fresh` on are its own.
  struct Batch {
    Index first;
    Index fresh;
    Index end;
  };

  void each_batch(Index size, const std::function<void(const Batch&)>& visit) const;
  void subtract(const molecular::System& part);

  Queue queue_;
  Index atoms_;
  Index groups_;
  std::vector<molecular::Box> boxes_;
  std::vector<double> fixed_energies_;
  molecular::ForceField<double> field_;
  Array<Vec3<double>> positions_;
  Array<Vec3<double>> targets_;  // The frames' forces, less those of the fixed part.
  Array<Index> lines_;
  Array<double> weights_;  // Of each atom's force: 0 for a virtual site, else 1.
  Array<Member> members_;

  // Room for one batch.
  Array<double> parameters_;
  Array<molecular::Energies> energies_;
  Array<Vec3<double>> vectors_;
  Array<double> square_errors_;
  Array<double> gradients_;
  Array<double> gradient_changes_;
  Array<Slope<double>> slopes_;
};

}  // namespace adjoin::app
