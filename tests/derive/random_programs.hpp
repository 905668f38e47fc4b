// The inputs of the random programs, and their gradients by the tape and by forward mode.
#pragma once

#include "../support.hpp"

namespace adjoin::test {

inline constexpr int item_count = 6;

struct ProgramInputs {
  std::vector<double> x, y, seeds;  // Four for each item.
  double s;
  std::vector<int> lengths;
};

// Gradients are in y, then x, then s. The program is given by its place in the list.
std::vector<double> gradient_by_tape(int program, const ProgramInputs& inputs);
std::vector<double> gradient_by_forward_mode(int program, const ProgramInputs& inputs);

// With `ReadOnlySeeds` the gradient in y is left out.
template <bool ReadOnlySeeds, class Kernel>
std::vector<double> gradient_by_reverse(const Kernel& kernel, const ProgramInputs& inputs, ReverseEngine expected) {
  auto sum = zeros<double>(queue(), 1);
  auto y = to_device(queue(), inputs.y);
  auto d_y = to_device(queue(), inputs.seeds);
  auto d_x = zeros<double>(queue(), inputs.x.size());
  auto d_s = zeros<double>(queue(), 1);
  const auto x = to_device(queue(), inputs.x);
  const auto lengths = to_device(queue(), inputs.lengths);
  const Span<std::conditional_t<ReadOnlySeeds, const double, double>> seeds = d_y.span();
  const auto call = [&](const auto& function) {
    return function(queue(), kernel, item_count, Duplicated{sum_into(sum), 1.0}, Duplicated{y, seeds},
                    Duplicated{x, d_x}, Duplicated{inputs.s, d_s}, lengths);
  };
  CHECK(call([](auto&&... arguments) { return reverse_engine(arguments...); }) == expected);
  call([](auto&&... arguments) { reverse(arguments...); });
  CHECK(reals_of(y) == inputs.y);
  std::vector<double> gradient = ReadOnlySeeds ? std::vector<double>{} : reals_of(d_y);
  for (const double part : reals_of(d_x)) gradient.push_back(part);
  gradient.push_back(reals_of(d_s)[0]);
  return gradient;
}

}  // namespace adjoin::test
