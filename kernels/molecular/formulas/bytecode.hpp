// The program of the register machine. A register holds a number for each of 32 lanes, and a lane has one row.
//
// A stage over rows is straight-line code. One over pairs takes a tile of 32 rows and 32 columns, in three parts:
// 1. What varies with the row alone or with the column alone is computed once. For this, lane l also has column l.
// 2. A loop, in whose step s lane l meets column (l + s) mod 32. No two lanes have the same column in a step, so the
//    sums of the columns need no atomics.
// 3. The sums of the rows and of the columns are added to memory.
//
// A column register is two registers long, so that l + s needs no modulo. Beside the operations of a graph there are:
//   multiply_add          k a b + l c. With a register of ones it stands for all constants, sums, products and whole
//   powers. gated_multiply_add    the same, with `gated_product` publish               copies a into both halves of the
//   column register `to` fetch                 reads the column register a at l + s fold                  sums the
//   halves of the column register a accumulate            adds a to `to`, in the lanes that have a pair in this step
//   accumulate_in_column  the same, to a column register at l + s
//   add_to, add_at        add a to a place; or to the element that lies b after it
//   add_sum               adds the sum of a over the lanes to a place
//   add_gradient          adds (a, b, c) to the gradient in a position
//   begin_pairs           reads the positions of the tile's atoms
//   next_step             moves to the next step that has a pair, or else jumps to `argument`
//   push_apart            adds to the gradients of the pair's atoms, given the slope a in the squared distance
//   repeat                jumps to `argument`
//   end_pairs             adds those gradients to memory
//   series                runs the whole loop for a `Series`, in compiled code
#pragma once

#include <adjoin/kernels/molecular/formulas/operations.hpp>
#include <vector>

namespace adjoin::molecular::detail {

// What an evaluation asks for beside the forces.
struct Extras {
  bool energy;
  bool virial;
  bool parameter_gradients;
};

template <std::floating_point Plain>
struct alignas(16) Instruction {
  Op op;
  int to = 0;
  int a = 0;
  int b = 0;
  int c = 0;
  int argument = 0;  // The number of a place, of a series, or of an instruction.
  Plain k = 0;
  Plain l = 0;
};

// The first register holds ones. A stage over pairs keeps the others for itself, and the last two are each three column
// registers.
enum FixedRegister : int {
  one_register,
  paired_register,  // 1 in the lanes that have a pair in this step.
  distance_register,
  column_position_register,
  column_gradient_register = column_position_register + 6,
  fixed_register_count = column_gradient_register + 6
};

// The pair energy of most force fields that need a formula. Each atom has a kind and a charge q, and
//   E = fade(r) (c0 / r¹² + c1 / r⁶ + c2 / r⁴ + c3 + q1 q2 (c4 / r + c5 + c6 r²)).
// The first four coefficients are tables with an entry for each pair of kinds. Anything may be absent.
struct Series {
  static constexpr int absent = -1;
  static constexpr int table_count = 4;
  static constexpr int term_count = 7;

  // Where the atoms' numbers start among the parameters.
  int kinds = absent;
  int charges = absent;
  int kind_count = 1;
  bool later_is_first = false;  // Which atom of a pair gives the first index of a table.
  double switching_distance = 0;
  double inverse_switch_width = 0;      // 0 without a switch.
  Vec<int, term_count> coefficients{};  // Where each starts among the derived arrays.
  int cell = 0;

  // The plan fills in these.
  Vec<int, table_count> adjoints{};  // Where each starts among the values.
  int copies = 1;
  Extras extras{};
};

// The registers of a series. The first four are column registers, and from the fourth on they are sums, which the
// instructions after it add to memory.
enum SeriesRegister : int {
  column_kind_register = fixed_register_count,
  column_order_register = column_kind_register + 2,
  column_charge_register = column_order_register + 2,
  by_column_charge_register = column_charge_register + 2,
  by_row_charge_register = by_column_charge_register + 2,
  by_coefficient_register,
  energy_register = by_coefficient_register + Series::term_count - Series::table_count,
  virial_register,
  series_register_count = virial_register + 6
};

// The code of a stage or of its adjoint, and how its pairs are measured.
struct Routine {
  int first_instruction;
  int first_place;
  int row_atoms;
  int column_atoms;
  bool measures;  // Whether rows and columns are atoms with a distance.
  bool nearest_images;
  double cutoff2;
};

// About as many groups of the interpreter as a large GPU holds at once.
inline constexpr Index interpreted_groups = 3072;

// The work of one group: up to 32 rows, and for pairs some of the steps of a tile.
struct Job {
  int routine;
  int first_row;
  int first_column;
  int masks;  // Where the rows' masks of the columns that they meet start, or `no_table` if all meet all.
  std::uint8_t rows;
  std::uint8_t columns;
  std::uint8_t first_step;
  std::uint8_t end_step;
};

// Routines that do not depend on one another share a launch, along with those over one neighbour list.
struct Round {
  bool derives = false;  // Whether it fills the derived arrays.
  int first_job = 0;
  int job_count = 0;
  int list = -1;
  int first_listed_routine = 0;
  int listed_routine_count = 0;
  int registers = 1;
  bool adds_gradient = false;
  bool adds_parameter_gradient = false;
  bool adds_values = false;
};

struct Plan {
  std::vector<Instruction<double>> instructions;
  std::vector<Place> places;
  std::vector<Series> series;
  std::vector<Routine> routines;  // One more follows the last, to mark its end.
  std::vector<Job> jobs;
  std::vector<std::uint32_t> masks;
  std::vector<Round> rounds;
};

// What the device needs of a set of formulas, which a file of kernels can get without seeing their graphs.
class Formulas;

struct FormulaArrays {
  const std::vector<int>* tables;
  const std::vector<double>* constants;
  int derived_count;
  int value_count;
};

FormulaArrays arrays_of(const Formulas& formulas);

// It adds the derivatives to the stages' graphs. The virial goes to the six cells from `virial_cell` on.
Plan plan(Formulas& formulas, const Extras& extras, int virial_cell);

}  // namespace adjoin::molecular::detail
