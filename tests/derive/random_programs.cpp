// The generator, the tape and forward mode agree on random source programs; see write_programs.py.
#include "programs.hpp"
// The list of programs comes first.
#include "random_programs.hpp"

namespace adjoin::test {
namespace {

// Every other set has zeros and ties, and every fourth an infinity too.
ProgramInputs inputs_of(unsigned seed) {
  constexpr std::size_t count = 4 * item_count;
  ProgramInputs inputs{
      random_reals(count, seed), random_reals(count, seed + 1), random_reals(count, seed + 2), 0.75, {}};
  std::mt19937 engine(seed);
  for (int item = 0; item < item_count; ++item) inputs.lengths.push_back(static_cast<int>(engine() % 6));
  for (std::size_t k = 0; seed % 2 == 1 && k < count / 2; ++k) {
    inputs.x[engine() % count] = engine() % 2 == 0 ? 0 : 0.5;
    if (k % 4 == 0) inputs.seeds[engine() % count] = 0;
  }
  if (seed % 4 == 3) inputs.x[engine() % count] = std::numeric_limits<double>::infinity();
  return inputs;
}

// Compares the last entries, where the reference has a number. Returns how many of those are finite and not zero.
int check_agrees(const std::vector<double>& actual, std::vector<double> reference, bool finite_only) {
  reference.erase(reference.begin(), reference.end() - std::ssize(actual));
  double size = 1;
  for (const double part : reference) size = std::isfinite(part) ? std::max(size, std::abs(part)) : size;
  int informative = 0;
  for (std::size_t k = 0; k < actual.size(); ++k) {
    if (std::isnan(reference[k]) || (finite_only && !(std::isfinite(reference[k]) && std::isfinite(actual[k]))))
      continue;
    CAPTURE(k, actual[k], reference[k]);
    CHECK((actual[k] == reference[k] || std::abs(actual[k] - reference[k]) <= 1e-9 * size));
    informative += std::isfinite(reference[k]) && reference[k] != 0 ? 1 : 0;
  }
  return informative;
}

TEST_CASE("the generator, the tape and forward mode agree on random source programs") {
  int place = 0;
  int informative = 0;
  const auto check = [&]<class Program>(const Program& program) {
    for (unsigned set = 0; set < 4; ++set) {
      CAPTURE(Program::seed, set);
      const ProgramInputs inputs = inputs_of(4 * Program::seed + set);
      const std::vector<double> gradient =
          gradient_by_reverse<!Program::reads_output>(program, inputs, ReverseEngine::generated);
      informative += check_agrees(gradient, gradient_by_tape(place, inputs), false);
      // Beside an infinity the two modes may differ in what they make of it.
      if (set < 3) informative += check_agrees(gradient, gradient_by_forward_mode(place, inputs), true);
    }
    ++place;
  };
  std::apply([&](const auto&... programs) { (check(programs), ...); }, Programs{});
  CHECK(informative > 20 * place);
}

}  // namespace
}  // namespace adjoin::test
