// All of a system that is neither a position nor a real parameter, laid out on the device.
#pragma once

#include <adjoin/kernels/molecular/energy/tail.hpp>
#include <adjoin/kernels/molecular/field/long_range_slope.hpp>
#include <adjoin/kernels/molecular/field/setup.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>

namespace adjoin::molecular::detail {

// Where a list of terms lies in the flat parameters: real k of term i is at first + k stride + i.
struct Columns {
  Index first = 0;
  Index stride = 0;
};

// Up to 32 bonded terms of the kind that adds to `cell`. Those of `nonbonded_cell` are exceptions.
struct Chunk {
  Columns columns;  // Moved on to the chunk's first term.
  Cell cell;
  std::int16_t size;
  std::int16_t force;  // Of exceptions: its number among the nonbonded forces.
};

// What the exceptions of a nonbonded force need to undo their share of its reciprocal sum.
struct Screening {
  double alpha;  // 0 if there is no such sum.
  Index first_charge;
};

// An offset of a particle or an exception. Those of one target are adjacent.
struct OffsetRow {
  Columns target;
  Columns scales;
  Index global;
  double default_value;
  bool default_follows_value;
};

// Chunk c has the rows from 32 c on. A CMAP torsion takes two rows, one for each dihedral.
struct TermRow {
  Vec<int, 4> atoms;
  int number;  // A torsion's periodicity or map.
  bool periodic;
};

// A correction map's first entry among those of all the maps, and its size.
struct MapPlace {
  int first;
  int size;
};

// A virtual site. From `first_link` on, `Model::site_links` has its parents, and then the positions of its weights in
// the flat parameters.
struct SiteRow {
  VirtualSite::Kind kind;
  int atom;
  int first_link;
  int parent_count;
};

inline constexpr int spline_order = 5;

struct Model {
  Model(Queue& queue, const System& system, const ForceFieldOptions& options);

  // A nonbonded force. The settings are the system's, with their lists left empty.
  struct Pairs {
    Nonbonded settings;
    Columns particles;
    int list;
    std::optional<TailWeights> tail;             // The integrals of the dispersion correction.
    std::optional<LongRangeSlope> long_range{};  // For an Ewald sum with no switch, if a polynomial will do.
  };

  struct Mesh {
    int force;           // Its number among `pairs`.
    bool of_dispersion;  // Or else of the charges.
    PmeSettings settings;
    Array<double> spline_moduli;  // Those of x, of y and of z.
  };

  struct Solvent {
    ImplicitSolvent settings;
    Columns particles;
    int list;
  };

  Index atom_count;
  Index frames;
  Index parameter_count = 0;
  Index built_in_parameter_count = 0;
  int force_count;  // Of `System::forces`.
  bool deterministic;
  std::vector<double> box_cutoffs;  // Empty unless the system is periodic.
  int stripes;                      // Copies of the cells, over which atomic adds are spread.

  Array<Chunk> chunks;
  Array<TermRow> term_rows;
  Array<Screening> screenings;
  Array<MapPlace> maps;
  Array<int> map_of_entry;
  Index first_map_entry = 0;  // In the flat parameters.

  // Forces with the same cutoff and exclusions share a list.
  std::vector<NeighborList> lists;
  std::vector<bool> list_is_periodic;
  Event listed;  // For the meshes: recorded once the lists have sorted the atoms.

  std::vector<Pairs> pairs;
  std::vector<Mesh> meshes;
  Array<OffsetRow> offsets;
  std::optional<Solvent> solvent;

  std::shared_ptr<Formulas> formulas;  // Null if there are none.
  std::vector<AddedStep> steps;

  std::vector<Array<SiteRow>> site_rounds;
  Array<int> site_links;

  [[nodiscard]] bool is_periodic() const { return !box_cutoffs.empty(); }

  // Whether any kernel adds to the gradient in the parameters, beside the built-in ones, which store theirs.
  [[nodiscard]] bool adds_parameter_gradients() const {
    return parameter_count > built_in_parameter_count || formulas || !steps.empty();
  }
};

}  // namespace adjoin::molecular::detail
