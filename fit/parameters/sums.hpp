// The sums that a fit must leave as they are: the charge of each molecule, and the weights of each virtual site.
#pragma once

#include <adjoin/fit/parameters/parameter_map.hpp>
#include <memory>

namespace adjoin::fit::detail {

class Sums {
 public:
  // Warns of a charge that is not whole. Throws `SelectionError` if no values of the groups keep all the sums.
  Sums(Context& context, std::span<const Parameters> parameters, std::span<const ParameterMap> maps,
       std::span<const Group> groups);

  // Moves the values to the nearest ones that keep the sums, within their bounds. Returns whether there are any.
  bool restore(std::span<double> values);

  // Multiplies by the derivative of the last `restore`, which is symmetric.
  void project(std::span<double> vector) const;

  [[nodiscard]] bool is_empty() const { return state_ == nullptr; }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace adjoin::fit::detail
