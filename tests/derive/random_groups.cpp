// Generated adjoints agree with forward mode on random workgroup programs; see write_group_programs.py.
#include <numeric>

#include "../support.hpp"
#include "group_programs.hpp"

namespace adjoin::test {
namespace {

double dot(const Array<double>& array, const std::vector<double>& weights) {
  return std::inner_product(weights.begin(), weights.end(), reals_of(array).begin(), 0.0);
}

// The seeds times the tangents of the outputs must be the gradient times the direction. The last group is not full.
template <class Program>
void check_against_forward_mode(const Program& program, unsigned seed) {
  CAPTURE(Program::seed, seed);
  constexpr int count = 3 * Program::size - 3;
  const auto range = NDRange{count}.in_groups_of(Program::size);
  const auto fixed = local<double, Program::size>();
  const auto chosen = local<double>(Program::size);
  std::vector<int> lengths(count);
  std::ranges::generate(lengths, [engine = std::mt19937(seed)]() mutable { return static_cast<int>(engine() % 5); });
  const auto n = to_device(queue(), lengths);
  const auto x = to_device(queue(), random_reals(4 * count, seed));
  auto y = to_device(queue(), random_reals(count, seed + 1));
  auto sum = zeros<double>(queue(), 1);

  const std::vector<double> seeds = random_reals(count, seed + 2);
  auto d_y = to_device(queue(), seeds);
  auto d_x = zeros<double>(queue(), x.size());
  const auto call = [&](const auto& function) {
    return function(queue(), program, range, Duplicated{sum_into(sum), 1.0}, Duplicated{y, d_y}, Duplicated{x, d_x},
                    fixed, chosen, n);
  };
  CHECK(call([](auto&&... arguments) { return reverse_engine(arguments...); }) == ReverseEngine::generated);
  call([](auto&&... arguments) { reverse(arguments...); });

  const std::vector<double> along_x = random_reals(x.size(), seed + 3);
  const std::vector<double> along_y = random_reals(count, seed + 4);
  const auto x_tangents = to_device(queue(), along_x);
  auto y_tangents = to_device(queue(), along_y);
  auto sum_tangent = zeros<double>(queue(), 1);
  forward(queue(), program, range, Duplicated{sum_into(sum), sum_tangent}, Duplicated{y, y_tangents},
          Duplicated{x, x_tangents}, fixed, chosen, n);
  const double by_forward_mode = dot(y_tangents, seeds) + reals_of(sum_tangent)[0];
  const double by_reverse = dot(d_x, along_x) + dot(d_y, along_y);
  CAPTURE(by_forward_mode, by_reverse);
  CHECK(std::abs(by_reverse - by_forward_mode) <= 1e-9 * (count + std::abs(by_forward_mode)));
}

TEST_CASE("generated adjoints agree with forward mode on random workgroup programs") {
  const auto check = []<class Program>(const Program& program) {
    for (unsigned set = 0; set < 3; ++set) check_against_forward_mode(program, 16 * Program::seed + 5 * set);
  };
  std::apply([&](const auto&... programs) { (check(programs), ...); }, Programs{});
}

}  // namespace
}  // namespace adjoin::test
