// Keeps frames on the device, and compares a force field with them, many frames at a time.
#pragma once

#include <adjoin/fit/groups.hpp>
#include <adjoin/force_field.hpp>
#include <adjoin/io/coordinates.hpp>
#include <functional>

namespace adjoin::fit {

// The derivatives of one frame's results with respect to the value of one group.
template <class Real>
struct Derivatives {
  Real energy;
  Real forces;  // The derivative of v·F, where v is the constant vector that `Batches::Direction` chooses.
  ADJOIN_FIELDS(energy, forces)
};

struct FrameResult {
  std::size_t frame;
  double energy;
  double square_error;                               // The sum over all components of the forces.
  std::span<const Derivatives<double>> derivatives;  // One for each group, or none if none were asked for.
};

class Batches {
 public:
  // The vector v on which the forces are projected before they are differentiated.
  enum class Direction {
    none,          // No derivatives are computed.
    force_errors,  // The errors of the forces, which gives the gradient of the loss.
    noise,  // Random signs, to estimate the curvature. They depend only on the frame's line and the probe's number.
  };

  // Evaluates the fixed part of the System, once. There must be at least one frame. `before_batch` is called before
  // every batch, here and in `evaluate`, and may throw to stop the work.
  Batches(Queue queue, const SplitSystem& parts, const std::vector<Member>& members, Index group_count,
          std::span<const io::Frame> frames, std::function<void()> before_batch);

  // Takes the flat vector of parameters of the varying part.
  void set_parameters(std::span<const double> values);

  // Calls `visit` with the result of each frame, in order.
  void evaluate(Direction direction, int probe, const std::function<void(const FrameResult&)>& visit);

 private:
  // The frames from `first` to before `end`. All batches have the same size, so the last may overlap the one before
  // it; only its frames from `first_new` on are then reported.
  struct Batch {
    Index first;
    Index first_new;
    Index end;
  };

  void each_batch(Index size, const std::function<void(const Batch&)>& visit) const;

  // Subtracts the part's forces from the targets, and records its energies.
  void subtract(const molecular::System& part);

  Queue queue_;
  std::function<void()> before_batch_;
  Index atoms_;
  Index groups_;
  std::vector<molecular::Box> boxes_;
  std::vector<double> fixed_energies_;
  molecular::ForceField<double> field_;
  Array<Vec3<double>> positions_;
  Array<Vec3<double>> targets_;  // The reference forces minus those of the fixed part.
  Array<Index> lines_;           // Where each frame starts in its file, which is the same for any number of ranks.
  Array<double> weights_;        // The weight of each atom's force: 0 for a virtual site, and otherwise 1.
  Array<Member> members_;

  // The workspace for one batch.
  Array<double> parameters_;
  Array<molecular::Energies> energies_;
  Array<Vec3<double>> vectors_;
  Array<double> square_errors_;
  Array<double> gradients_;
  Array<double> gradient_changes_;
  Array<Derivatives<double>> derivatives_;
};

}  // namespace adjoin::fit
