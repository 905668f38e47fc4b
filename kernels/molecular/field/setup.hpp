// What a force of the open list is given when a force field is made from its system.
#pragma once

#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/kernels/molecular/energy/cell.hpp>
#include <adjoin/kernels/molecular/field/force_field.hpp>
#include <functional>
#include <tuple>

namespace adjoin::molecular {

template <RealNumber S>
class Evaluation;

namespace detail {

class Formulas;
class ModelBuilder;

// A step that a force adds to each evaluation, in each scalar that one may have.
struct AddedStep {
  template <class S>
  using In = std::function<void(const Evaluation<S>&)>;

  Cell cell;
  std::tuple<In<float>, In<double>, In<Dual<float>>, In<Dual<double>>, In<TwiceDual>> functions;
};

}  // namespace detail

class ForceSetup {
 public:
  ForceSetup(detail::ModelBuilder& builder, int force) : builder_(&builder), force_(force) {}

  [[nodiscard]] Queue& queue() const;
  [[nodiscard]] const System& system() const;
  [[nodiscard]] const ForceFieldOptions& options() const;

  /// Where this force's values of one of its columns start in the flat parameters. Throws `ArgumentError` for a column
  /// that it has not listed.
  [[nodiscard]] Index first_of(std::string_view column) const;

  /// Where a global parameter lies in the flat parameters. Throws `ArgumentError` if there is none of that name.
  [[nodiscard]] Index place_of_global(std::string_view name) const;

  /// Has each evaluation call `step(evaluation)`. It must take an `Evaluation` of any scalar, and may own arrays.
  template <std::move_constructible Step>
  void add(Step step) {
    const auto call = [owned = std::make_shared<Step>(std::move(step))](const auto& evaluation) {
      (*owned)(evaluation);
    };
    add_step({cell(), {call, call, call, call, call}});
  }

  // The rest serves the custom forces, whose stages share launches and neighbour lists.
  [[nodiscard]] detail::Cell cell() const { return static_cast<detail::Cell>(detail::first_force_cell + force_); }
  [[nodiscard]] detail::Formulas& formulas() const;
  [[nodiscard]] int list_for(NonbondedMethod method, double cutoff, std::span<const Vec<int, 2>> excluded) const;

 private:
  void add_step(detail::AddedStep step);

  detail::ModelBuilder* builder_;
  int force_;
};

}  // namespace adjoin::molecular
