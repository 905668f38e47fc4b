// One system over any number of frames, by a force field that takes a run of them at a time. It serves the entries of a
// batch that the pool cannot take, and the derivatives that the pool does not have.
#pragma once

#include <adjoin/kernels/molecular/batch/batch.hpp>

namespace adjoin::molecular::detail {

// What to evaluate: the frames, and the directions along which their results are differentiated.
template <class Real>
struct Frames {
  Span<const Vec3<Real>> positions;
  std::span<const Box> boxes;  // One for each frame.
  std::vector<Direction<Real>> directions{};
  std::function<void()> poll{};  // It is called before each run, and may throw.
};

// In both of these, what is empty is not wanted.
template <class Real>
struct FrameResults {
  Span<double> energies{};
  Span<Vec3<Real>> forces{};
  Span<Virial<double>> virials{};  // Only without directions.
  Span<Real> parameter_gradients{};
};

template <class Real>
struct FrameGradients {
  Span<Vec3<Real>> by_positions{};  // It is stored, and the other is added to.
  Span<Real> by_parameters{};
  bool by_frame = false;  // Whether each frame has parameters of its own there.
};

// An empty span stays empty.
template <class T>
Span<T> rows_between(Span<T> all, Index first, Index end) {
  return all.size() == 0 ? all : all.rows(first, end - first);
}

// How many of so many frames a run should have.
Index frames_at_once(const System& system, Index frames);

// It takes at least as many frames as `options.frames`.
template <class Real>
class FrameField {
 public:
  FrameField(Queue& queue, const System& system, const ForceFieldOptions& options);

  void set_parameters(Queue& queue, Span<const Real> values) { field_.set_parameters(queue, values); }

  // It takes up to two directions.
  void store(Queue& queue, const FrameResults<Real>& results, const Frames<Real>& frames);

  // The gradient of a loss on what `store` would give. Slopes in the forces count as one more direction.
  void add_gradients(Queue& queue, const FrameGradients<Real>& gradients, const Frames<Real>& frames,
                     const LossSlopes<Real>& slopes);

 private:
  // Some frames. The last run may overlap the one before it, so only those from `first_new` on are new.
  struct Run {
    Index first;
    Index first_new;
    Index end;
  };

  void each_run(const Frames<Real>& frames, const std::function<void(const Run&)>& visit) const;

  template <class T>
  [[nodiscard]] Span<T> atoms_of(const Run& run, Span<T> all) const {
    return rows_between(all, run.first * field_.atom_count(), run.end * field_.atom_count());
  }

  void along(Queue& queue, const Results<Real>& results, const Run& run, const Frames<Real>& frames);
  void along_two(Queue& queue, const Results<Real>& results, Span<const Vec3<Real>> positions, const Box& box,
                 const Direction<Real>& first, const Direction<Real>& second);

  ForceField<Real> field_;
  Array<Energies> energies_;
  Array<TwiceDual> twice_dual_energies_;
  Array<Vec3<Real>> forces_;  // Each of these has room for two runs.
  Array<Real> gradients_;
};

}  // namespace adjoin::molecular::detail
