// The gradients of the random programs without the generator. They all share one kernel, which compiles sooner.
#include "programs.hpp"
// The list of programs comes first.
#include "random_programs.hpp"

namespace adjoin::test {
namespace {

template <class List>
struct AnyOf;
template <class... Program>
struct AnyOf<std::tuple<Program...>> {
  int which;

  template <class One>
  ADJOIN_DETAIL_APART static void run(const auto&... arguments) {
    One{}(arguments...);
  }

  ADJOIN_KERNEL void operator()(auto item, auto sum, auto y, auto x, auto s, auto n) const {
    int place = 0;
    ((place++ == which ? run<Program>(item, sum, y, x, s, n) : void()), ...);
  }
};

}  // namespace

std::vector<double> gradient_by_tape(int program, const ProgramInputs& inputs) {
  return gradient_by_reverse<false>(AnyOf<Programs>{program}, inputs, ReverseEngine::tape);
}

std::vector<double> gradient_by_forward_mode(int program, const ProgramInputs& inputs) {
  const Index count = std::ssize(inputs.x);
  const auto x = to_device(queue(), inputs.x);
  const auto lengths = to_device(queue(), inputs.lengths);
  std::vector<double> gradient;
  for (Index k = 0; k <= 2 * count; ++k) {
    // The tangents of y, x and the sum lie end to end.
    std::vector<double> unit(2 * count + 1);
    if (k < 2 * count) unit[k] = 1;
    auto tangents = to_device(queue(), unit);
    auto sum = zeros<double>(queue(), 1);
    auto y = to_device(queue(), inputs.y);
    const auto part = [&](Index first, Index length) { return tangents.span().rows(first, length); };
    forward(queue(), AnyOf<Programs>{program}, item_count, Duplicated{sum_into(sum), part(2 * count, 1)},
            Duplicated{y, part(0, count)}, Duplicated{x, part(count, count)},
            Duplicated{inputs.s, k == 2 * count ? 1.0 : 0.0}, lengths);
    const std::vector<double> results = reals_of(tangents);
    gradient.push_back(std::inner_product(inputs.seeds.begin(), inputs.seeds.end(), results.begin(), results.back()));
  }
  return gradient;
}

}  // namespace adjoin::test
