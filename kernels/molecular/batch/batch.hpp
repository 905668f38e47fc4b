// Many systems at once, each with its own number of frames, as a fit to many molecules needs them.
//
// Small systems with only the common terms form a `Pool` (pool.hpp), which one launch evaluates. Each of the others
// keeps a `ForceField` of its own (frame_field.hpp). Read batch.cpp first, and then pool_kernels.cpp.
#pragma once

#include <adjoin/kernels/molecular/field/force_field.hpp>
#include <functional>

namespace adjoin::molecular {

/// One system of a batch. Nothing that it refers to is needed once the batch is made.
struct BatchEntry {
  std::reference_wrapper<const System> system;
  Index frames = 1;
  std::span<const Box> boxes{};  ///< One for each frame, or none for the system's own.
};

/// A place in the arrays of a batch. Each holds one entry after another, and within an entry one frame after another.
struct BatchIndices {
  Index frame = 0;            ///< In the energies.
  Index atom = 0;             ///< In the positions and the forces.
  Index parameter = 0;        ///< In the parameters and their gradient. An entry's are those of `parameters_of`.
  Index frame_parameter = 0;  ///< In the result of `frame_gradients`.
};

/// The derivatives of a loss in the results of a batch. What is left empty counts as 0.
template <Precision Real>
struct LossSlopes {
  Span<const double> by_energies{};
  Span<const Vec3<Real>> by_forces{};
};

template <Precision Real>
class Batch {
 public:
  /// Checks the systems and their boxes, and copies them to the queue's device.
  Batch(Queue& queue, std::span<const BatchEntry> entries);
  Batch(Batch&& other) noexcept;
  Batch& operator=(Batch&& other) noexcept;
  ~Batch();

  /// Where an entry starts in each array, and the sizes of the arrays.
  [[nodiscard]] BatchIndices start_of(Index entry) const;
  [[nodiscard]] BatchIndices sizes() const;

  /// Whether the entry shares its launches with the others. If not, it adds some twenty of its own.
  [[nodiscard]] bool is_pooled(Index entry) const;

  [[nodiscard]] Span<const Real> parameters() const;
  void set_parameters(Queue& queue, Span<const Real> values);

  /// Stores the energy of each frame, and the forces.
  void evaluate(Queue& queue, Span<double> energies, Span<Vec3<Real>> forces, Span<const Vec3<Real>> positions);

  /// Stores the gradient in the parameters of any loss, given its slopes in the energies and the forces. As in
  /// `Results`, it need not be finite in a particle's ε of 0.
  void parameter_gradient(Queue& queue, Span<Real> gradient, Span<const Vec3<Real>> positions,
                          const LossSlopes<Real>& slopes);

  /// The same, with each frame's share by itself.
  void frame_gradients(Queue& queue, Span<Real> gradients, Span<const Vec3<Real>> positions,
                       const LossSlopes<Real>& slopes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

namespace detail {

// One request for a gradient, over the whole arrays of a batch. The parts of the batch add to the gradient.
template <class Real>
struct GradientRequest {
  Span<Real> gradient;
  bool by_frame;
  Span<const Vec3<Real>> positions;
  LossSlopes<Real> slopes;

  // Where the gradient of an entry's frame starts.
  [[nodiscard]] ADJOIN_INLINE Index row_of(const BatchIndices& start, Index parameter_count, Index frame) const {
    return by_frame ? start.frame_parameter + frame * parameter_count : start.parameter;
  }
  [[nodiscard]] ADJOIN_INLINE Real by_energy(Index frame) const {
    return slopes.by_energies.size() > 0 ? static_cast<Real>(slopes.by_energies[frame]) : 0;
  }
  [[nodiscard]] ADJOIN_INLINE Vec3<Real> by_force(Index atom) const {
    return slopes.by_forces.size() > 0 ? slopes.by_forces[atom] : Vec3<Real>{};
  }
};

inline std::vector<Box> boxes_of(const BatchEntry& entry) {
  if (entry.boxes.empty()) return std::vector<Box>(entry.frames, entry.system.get().box);
  return {entry.boxes.begin(), entry.boxes.end()};
}

}  // namespace detail
}  // namespace adjoin::molecular
