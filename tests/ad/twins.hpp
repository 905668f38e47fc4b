// Checks a program in every mode of differentiation against a twin on the host that is written in plain C++.
#pragma once

#include <adjoin/ad.hpp>

#include "../support.hpp"

namespace adjoin::test {

using Reals = std::vector<double>;

// `program(q, loss, x)` adds to the one element of `loss` what `twin(x)` gives. The twin's central differences are the
// expected gradient, and its second differences the expected Hessian product.
template <bool SecondOrder = true, class Program>
void check_against_twin(const Program& program, const std::function<double(const Reals&)>& twin, const Reals& at) {
  Queue& q = queue();
  auto x = adjoin::to_device(q, at);
  auto shadow = adjoin::zeros<double>(q, at.size());
  auto loss = adjoin::zeros<double>(q, 1);
  const auto whole = [&](auto& recorder) {
    adjoin::clear(recorder, loss);
    program(recorder, loss, x);
  };
  const auto reset = [&] { adjoin::copy(q, x, at); };
  whole(q);
  check_close(reals_of(loss), {twin(at)}, 1e-12);

  const Reals expected = finite_differences(twin, at);
  reset();
  adjoin::gradient(q, whole, loss, Duplicated{x, shadow});
  check_close(reals_of(shadow), expected, 1e-6);

  const Reals direction = random_reals(at.size(), 5);
  auto slope = adjoin::zeros<double>(q, 1);
  reset();
  adjoin::copy(q, shadow, direction);
  adjoin::jvp(q, whole, Duplicated{x, shadow}, Duplicated{loss, slope});
  check_close(reals_of(slope), {std::inner_product(expected.begin(), expected.end(), direction.begin(), 0.0)}, 1e-6);

  if constexpr (SecondOrder) {
    const auto along = [&](Reals point) {
      constexpr double step = 1e-4;
      Reals behind = point;
      for (std::size_t k = 0; k < point.size(); ++k) {
        point[k] += step * direction[k];
        behind[k] -= step * direction[k];
      }
      return (twin(point) - twin(behind)) / (2 * step);
    };
    reset();
    adjoin::hvp(q, whole, shadow, loss, x, adjoin::to_device(q, direction));
    check_close(reals_of(shadow), finite_differences(along, at, 1e-4), 1e-4);
  }
}

struct WeightedSum {
  ADJOIN_KERNEL void operator()(auto item, auto sum, auto y) const {
    sum += static_cast<double>(1 + item.index()) * y[item.index()];
  }
};

inline double weighted_sum(const Reals& y) {
  double sum = 0;
  for (std::size_t k = 0; k < y.size(); ++k) sum += static_cast<double>(1 + k) * y[k];
  return sum;
}

}  // namespace adjoin::test
