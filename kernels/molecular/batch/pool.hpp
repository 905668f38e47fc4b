// The small systems of a batch, in tables that one kernel reads. A sub-group takes a frame, with all its terms and all
// its pairs, so there is no neighbour list and each frame may have a box of its own.
#pragma once

#include <adjoin/backends/algorithms/fft.hpp>
#include <adjoin/kernels/molecular/batch/batch.hpp>
#include <adjoin/kernels/molecular/field/model.hpp>

namespace adjoin::molecular::detail {

// Whether the system has only harmonic bonds and angles, torsions other than CMAP, and one plain nonbonded force, and
// is small enough that testing all its pairs is quick.
bool fits_pool(const Queue& queue, const System& system);

struct PoolTerm {
  TermRow row;
  Cell kind;
  int first;  // With `stride`, its `Columns` among the system's parameters.
  int stride;
};

template <class Real>
struct PoolSystem {
  BatchIndices start;
  int atom_count = 0;
  int parameter_count = 0;
  Index first_term = 0;
  int term_count = 0;
  Index first_box = -1;  // Or -1 if it is not periodic.

  bool has_pairs = false;
  bool pairs_wrap = false;  // Whether they take the nearest images.
  Columns particles{};      // Among the system's parameters.
  LennardJonesCoulomb<Real> potential{};
  TailWeights tail{};    // In a box of volume 1, or zeros.
  Index first_mask = 0;  // Bit i n + j from there on says whether atoms i and j have an exception.
};

// Some frames of a system.
struct PoolJob {
  int system;
  int first_frame;
  int end_frame;
};

// A system with PME, by its number in the pool.
struct PoolMesh {
  int system;
  Index frames;
  PmeSettings settings;
};

template <class Real>
struct PoolTables {
  void add(const BatchEntry& entry, const BatchIndices& start);

  std::vector<PoolSystem<Real>> systems;
  std::vector<PoolTerm> terms;
  std::vector<std::uint32_t> masks;
  std::vector<Box> boxes;
  std::vector<PoolMesh> meshes;
  std::vector<PoolJob> single_frames;
  std::vector<PoolJob> runs_of_frames;  // A summed gradient adds up a run in registers.
};

// The reciprocal sums of the frames of one system, with one transform for many of them. Every array is the batch's.
template <class Real>
class FrameMeshes {
 public:
  FrameMeshes(Queue& queue, const PoolTables<Real>& tables, const PoolMesh& mesh);

  void add(Queue& queue, Span<const Real> parameters, Span<double> energies, Span<Vec3<Real>> forces,
           Span<const Vec3<Real>> positions);
  void add_gradient(Queue& queue, Span<const Real> parameters, const GradientRequest<Real>& request);

 private:
  template <class Sources, class Gather>
  void for_potentials(Queue& queue, Span<const Real> parameters, Span<const Vec3<Real>> positions,
                      const Sources& sources, const Gather& gather);

  PoolSystem<Real> system_;
  PmeSettings settings_;
  Array<Box> reciprocals_;
  Array<double> moduli_;
  Index frames_at_once_;
  adjoin::detail::RealFft<Real> fft_;
};

template <class Real>
class Pool {
 public:
  Pool() = default;
  Pool(Queue& queue, const PoolTables<Real>& tables);

  void evaluate(Queue& queue, Span<const Real> parameters, Span<double> energies, Span<Vec3<Real>> forces,
                Span<const Vec3<Real>> positions);
  void add_gradient(Queue& queue, Span<const Real> parameters, const GradientRequest<Real>& request);

 private:
  auto view(Span<const Real> parameters, Span<const PoolJob> jobs) const;

  Array<PoolSystem<Real>> systems_;
  Array<PoolTerm> terms_;
  Array<std::uint32_t> masks_;
  Array<Box> boxes_;
  Array<PoolJob> single_frames_;
  Array<PoolJob> runs_of_frames_;
  Index most_atoms_ = 1;
  std::vector<FrameMeshes<Real>> meshes_;
};

}  // namespace adjoin::molecular::detail
