// One evaluation of a force field: what its stages share, and the stages themselves.
#pragma once

#include <adjoin/backends/algorithms/fft.hpp>
#include <adjoin/kernels/molecular/energy/dispersion.hpp>
#include <adjoin/kernels/molecular/energy/tiles.hpp>
#include <adjoin/kernels/molecular/field/evaluation.hpp>
#include <adjoin/kernels/molecular/formulas/calculation.hpp>

namespace adjoin::molecular::detail {

// Calls `visit(place, real)` for each real of term i.
template <class Term, class Visit>
ADJOIN_INLINE void for_each_column(const Columns& columns, Index i, Term& term, const Visit& visit) {
  Index place = columns.first + i;
  adjoin::for_each_scalar(
      [&]<class Field>([[maybe_unused]] Field& field) ADJOIN_LAMBDA {
        if constexpr (RealNumber<std::remove_const_t<Field>>) {
          visit(place, field);
          place += columns.stride;
        }
      },
      term);
}

// Reads terms from the columns of the flat parameters, as if they were an array of structs. If the term's real type is
// plain and S is a dual, the parameters' tangents are dropped.
template <class Term, class S = real_t<Term>>
struct TermsIn {
  using Value = Term;
  Span<const S> parameters;
  Columns columns;
  Index count = 0;

  ADJOIN_INLINE Index size() const { return count; }

  ADJOIN_INLINE Term operator[](Index i) const {
    Term term{};
    detail::for_each_column(columns, i, term, [&]<class Real>(Index place, Real& real) ADJOIN_LAMBDA {
      if constexpr (std::same_as<Real, S>)
        real = parameters[place];
      else
        real = adjoin::stop_gradient(parameters[place]);
    });
    return term;
  }
};

// The gradient in the flat parameters, for all frames. Each entry is stored by the one item that owns it.
template <class S>
struct ParameterGradients {
  Span<S> values;
  Index per_frame;

  ADJOIN_INLINE bool wanted() const { return values.size() > 0; }
  ADJOIN_INLINE S& at(Index frame, Index place) const { return values.data()[frame * per_frame + place]; }

  template <class Term>
  ADJOIN_INLINE void store(Index frame, const Columns& columns, Index i, const Term& gradient) const {
    if (wanted())
      detail::for_each_column(columns, i, gradient,
                              [&](Index place, const S& real) ADJOIN_LAMBDA { at(frame, place) = real; });
  }
};

// The range of an `InSubgroups` kernel over `count` elements in each frame. Frames are padded so that no group spans
// two.
struct EachFrame {
  Index count;

  ADJOIN_INLINE Index groups() const { return adjoin::detail::ceil_div(count, tile_size); }
  [[nodiscard]] Index range(Index frames) const { return frames * groups() * tile_size; }
  ADJOIN_INLINE int frame_of(Index group) const { return group < groups() ? 0 : static_cast<int>(group / groups()); }

  // Calls `body(item, k)` for each element k of the group's frame that falls to this group.
  template <class Group, class Body>
  ADJOIN_INLINE void each(const Group& group, const Body& body) const {
    const Index first = (group.group_index() - frame_of(group.group_index()) * groups()) * tile_size;
    group.each([&](auto item) ADJOIN_LAMBDA {
      if (first + item.lane() < count) body(item, first + item.lane());
    });
  }
};

// The sites of an atom in an implicit solvent: `Sphere` for the integrals that give the Born radii, and `BornIon` for
// the polarisation energy.
template <class Real>
struct Sphere {
  Real weight;
  Real radius;
  Real scaled_radius;
  ADJOIN_FIELDS(weight, radius, scaled_radius)
};

template <class Real>
struct BornIon {
  Real charge;
  Real radius;
  ADJOIN_FIELDS(charge, radius)
};

// The buffers of an evaluation in the scalar S, which are kept from one evaluation to the next.
template <class S>
struct Work {
  // Both are zero between evaluations, unless one was cut short by an exception.
  Cells<S> cells;
  Totals<PaddedVec3<S>> gradient;
  bool sums_are_zero = false;

  // These follow from the parameters.
  bool prepared = false;
  Array<S> map_coefficients;
  Array<S> offset_parameters;  // With the offsets added.

  // The dispersion corrections. Their parameters have the offsets added at the global parameters' defaults.
  struct Tails {
    bool valid = false;
    Array<S> offset_parameters;
    std::vector<Array<std::byte>> workspaces;
    std::vector<Span<const Moments<InDouble<S>>>> moments;  // For each nonbonded force, or empty if it has none.
    Array<InDouble<S>> coefficient;                         // The sum of their energies, times the volume.
    Array<S> gradients;                                     // Only if there are offsets.
  };
  Tails tails;

  // The rest are made when they are first needed.
  Array<Vec3<S>> placed_positions;
  Totals<Particle<S>> site_gradients;  // For each nonbonded force in turn.
  Totals<S> added_gradients;           // In the flat parameters, from all but the built-in kernels.
  std::optional<Calculation<S>> calculation;
  Totals<S> map_gradients;
  Array<S> half_solved_maps;

  struct Mesh {
    adjoin::detail::RealFft<PlainOf<S>> fft;
    Totals<PlainOf<S>> grids;
    Array<PlainOf<S>> influence;
    Boundary box;  // Of the influence function.
    // The convolution is many small launches, which a GPU fits in among the pairs if they come on a queue of their own.
    std::optional<Queue> side_queue;
    Event convolved;
  };
  std::vector<std::optional<Mesh>> meshes;

  struct Solvent {
    Totals<Sphere<S>> by_spheres;
    Totals<BornIon<S>> by_ions;
    Array<S> integrals;
  };
  std::optional<Solvent> solvent;
};

// All that a stage needs: the inputs, the model, the buffers, and which outputs are wanted.
template <class S>
struct Pass : Inputs<S> {
  Queue* queue;
  Model* model;
  Work<S>* work;
  ParameterGradients<S> parameter_gradients;
  bool energy;
  bool virial;

  [[nodiscard]] auto accumulator(Cell cell) const { return work->cells.accumulator(cell, virial); }
  [[nodiscard]] ListState& list(int number) const { return ListAccess::state(model->lists[number]); }

  [[nodiscard]] Boundary boundary(NonbondedMethod method) const {
    return detail::is_periodic(method) ? Boundary(this->box) : std::nullopt;
  }
};

// The stages, in their order. Each is instantiated beside its definition.
template <class S>
void apply_offsets(const Pass<S>& pass, Span<const S> given, Span<S> moved, bool with_defaults);
template <class S>
void prepare_maps(const Pass<S>& pass);
template <class S>
void add_nonbonded(const Pass<S>& pass);
template <class S>
void convolve_meshes(const Pass<S>& pass);
template <class S>
void add_solvent(const Pass<S>& pass);
template <class S>
void add_bonded(const Pass<S>& pass);
template <class S>
void gather_meshes(const Pass<S>& pass);
template <class S>
void spread_sites(const Pass<S>& pass);
template <class S>
void chain_offsets(const Pass<S>& pass, Span<const S> tail_gradients);

}  // namespace adjoin::molecular::detail
