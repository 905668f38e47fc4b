// A set of formulas on the device, in one scalar: its plans, its arrays, and the launches that evaluate it.
#pragma once

#include <adjoin/kernels/molecular/energy/accumulator.hpp>
#include <adjoin/kernels/molecular/formulas/bytecode.hpp>
#include <adjoin/kernels/molecular/neighbors/neighbor_list.hpp>
#include <array>

namespace adjoin::molecular::detail {

template <class S>
class Calculation {
 public:
  struct Arguments {
    Span<const Vec3<S>> positions{};
    Span<const S> parameters;
    Boundary boundary{};
    std::span<NeighborList> lists{};  // They must be up to date.
    bool same_parameters = false;
    Extras extras;
    Cells<S>* cells;
    Totals<PaddedVec3<S>>* gradient;
    Totals<S>* parameter_gradients;
  };

  Calculation(Queue& queue, std::shared_ptr<Formulas> formulas, Index frames, bool deterministic);

  // Adds the energies and the gradients.
  void run(Queue& queue, const Arguments& arguments);

 private:
  using Plain = PlainOf<S>;

  struct UploadedPlan {
    Array<Instruction<Plain>> instructions;
    Array<Place> places;
    Array<Series> series;
    Array<Routine> routines;
    Array<Job> jobs;
    Array<std::uint32_t> masks;
    std::vector<Round> rounds;
  };

  const UploadedPlan& plan_for(Queue& queue, const Extras& extras);
  void run_round(Queue& queue, const Arguments& arguments, const UploadedPlan& plan, const Round& round);

  std::shared_ptr<Formulas> formulas_;
  FormulaArrays arrays_;
  Index frames_;
  Array<int> tables_;
  Array<Plain> constants_;
  Totals<S> sums_;
  bool has_derived_ = false;
  Array<Plain> spilled_;
  std::array<std::optional<UploadedPlan>, 8> plans_;  // For each choice of extras, once it has been asked for.
  ListState no_list_;
};

}  // namespace adjoin::molecular::detail
