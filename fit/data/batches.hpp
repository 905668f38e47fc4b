// Keeps some of this rank's frames on the device, in batches of a bounded size, and compares a force field with them.
#pragma once

#include <adjoin/fit/data/frames.hpp>
#include <adjoin/force_field.hpp>

namespace adjoin::fit::detail {

// A sample is named by its place in the list that the constructor was given. The context is polled before each batch.
class Batches {
 public:
  using Vectors = std::span<Vec3<double>>;
  using VisitGradient = std::function<void(Index, std::span<const double>)>;

  // `systems` has one for each molecule.
  Batches(Queue queue, const Context& context, const Frames& frames, std::span<const molecular::System* const> systems,
          std::span<const Sample* const> samples);

  // Calls `fill(molecule, parameters)`.
  void set_parameters(const std::function<void(Index, std::span<double>)>& fill);

  // Calls `visit(sample, energy, forces)`.
  void predict(const std::function<void(Index, double, Vectors)>& visit);

  // Calls `fill(sample, forces, weights)` for the forces that `evaluate` aims at, and a weight for each atom.
  void set_targets(const std::function<void(Index, Vectors, std::span<double>)>& fill);

  // Stores the energies, and returns the weighted sum of the forces' squared errors.
  double evaluate(std::span<double> energies);

  // Calls `visit(molecule, gradient)` for parts of the gradient of a loss with the given slopes in the energies. If
  // `with_forces` is set, the loss includes the sum that `evaluate` returned last.
  void gradient(std::span<const double> by_energies, bool with_forces, const VisitGradient& visit);

  // Calls `visit(sample, gradient)` with the gradient of v·F, where `fill(sample, v)` gives v. If that is empty, it is
  // the gradient of the energy.
  void frame_gradients(const std::function<void(Index, Vectors)>& fill, const VisitGradient& visit);

 private:
  struct Entry {
    Index molecule;
    Index first_sample;
    Index frames;
  };

  struct Part {
    molecular::Batch<double> batch;
    std::vector<Entry> entries;
    Array<Vec3<double>> positions;
    Array<Vec3<double>> vectors;  // The forces, and after `evaluate` the slopes in them.
    Array<Vec3<double>> targets{};
    Array<double> weights{};
  };

  void add_part(const Frames& frames, std::span<const molecular::System* const> systems,
                std::span<const Sample* const> samples, Index first, Index end);

  // Calls `visit(sample, start, size)`, with where the sample lies in the part's arrays.
  static void each_sample(
      const Part& part,
      const std::function<void(Index, const molecular::BatchIndices&, const molecular::BatchIndices&)>& visit);

  Queue queue_;
  const Context* context_;
  std::vector<Part> parts_;
  Array<double> by_frames_;
  Array<double> gradient_;
  Array<double> sum_;
};

}  // namespace adjoin::fit::detail
