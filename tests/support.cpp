// The parts of the tests' support that are compiled once.
#include "support.hpp"

#include <algorithm>
#include <cstdlib>

namespace adjoin::test {

Queue& queue() {
  if (device_count() == 0) {
    if (ADJOIN_REQUIRE_GPU) FAIL("there is no GPU, and ADJOIN_REQUIRE_GPU is on");
    SKIP("there is no GPU");
  }
  static Queue shared;
  return shared;
}

bool is_emulated() {
  const char* const small = std::getenv("ADJOIN_TEST_SMALL");
  return small != nullptr && std::string_view(small) == "1";
}

bool takes_large_sizes() {
#ifdef __OPTIMIZE__
  return !is_emulated();
#else
  return false;
#endif
}

void check_message(const std::string& message, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    CAPTURE(message, part);
    CHECK(message.find(part) != std::string::npos);
  }
}

void check_close(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance * std::max(1.0, std::abs(expected[i]))) continue;
    CAPTURE(i, actual[i] - expected[i], tolerance);
    CHECK(actual[i] == expected[i]);
    if (actual[i] != expected[i]) return;
  }
  SUCCEED();
}

std::vector<double> random_reals(std::size_t count, unsigned seed, double low, double high) {
  std::mt19937 engine(seed);
  std::uniform_real_distribution<double> distribution(low, high);
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return distribution(engine); });
  return values;
}

std::vector<double> finite_differences(const std::function<double(const std::vector<double>&)>& function,
                                       std::vector<double> at, double step) {
  std::vector<double> gradient;
  for (double& value : at) {
    const double middle = value;
    value = middle + step;
    const double above = function(at);
    value = middle - step;
    gradient.push_back((above - function(at)) / (2 * step));
    value = middle;
  }
  return gradient;
}

}  // namespace adjoin::test
