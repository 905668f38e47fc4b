// The long-range correction of custom pairs, against integrals in closed form.
#include <adjoin/force_field.hpp>
#include <numbers>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::queue;

// The integral of r² E from the cutoff of 1 on, and its slope in the global parameter `l`. Two atoms that lie beyond
// the cutoff have no energy but the correction, which is 2 π N² / V times that integral.
std::vector<double> tail_of(const std::string& energy, double l, std::vector<TabulatedFunction> tables = {},
                            std::optional<double> switching_distance = {}) {
  System system;
  system.masses = {1, 1};
  system.box = {{3, 0, 0}, {0, 3, 0}, {0, 0, 3}};
  system.globals = {{"l", l}};
  system.forces = {CustomNonbonded{.energy = energy,
                                   .method = NonbondedMethod::cutoff_periodic,
                                   .switching_distance = switching_distance,
                                   .long_range_correction = true,
                                   .tables = std::move(tables)}};
  ForceField<double> field(queue(), system);
  const AllResults results = evaluate_all(field, {{0, 0, 0}, {1.4, 1.4, 1.4}}, system.box);
  const double factor = 8 * std::numbers::pi / 27;
  return {to_host(queue(), results.energies)[0].total() / factor, test::reals_of(results.gradients).back() / factor};
}

TEST_CASE("the slope of a long-range correction is right where its term has a factor of 0") {
  constexpr double width = 0.05;
  const double bump = width * (1.5 * 1.5 + width * width / 2) / std::numbers::inv_sqrtpi;
  for (const double l : {0.0, 1.0})
    check_close(tail_of("1/r^6+l*exp(-((r-1.5)/0.05)^2)", l), {1.0 / 3 + l * bump, bump}, 1e-8);
}

TEST_CASE("a long-range correction may have a jump anywhere, and may fall slowly") {
  std::vector<double> ends = test::random_reals(test::is_emulated() ? 1 : 6, 1, 1, 2);
  ends.insert(ends.end(), {1, 1.001});
  for (const double end : ends) {
    CAPTURE(end);
    const std::string text = std::to_string(end);
    const double integral = (1 - std::pow(std::stod(text), -3)) / 3;
    check_close(tail_of("l*step(" + text + "-r)/r^6", 1), {integral, integral}, 1e-9);
  }
  // A spline is 0 beyond its range, and a straight line through points that lie on one.
  const double line = (std::pow(1.2, 4) - 1) / 4;
  check_close(tail_of("l*f(r)", 1, {{"f", TabulatedFunction::Kind::spline, {{3, 0, 1.2}}, {0, 0.6, 1.2}}}),
              {line, line}, 1e-9);
  check_close(tail_of("l/r^3.2", 1), {5, 5}, 1e-6);
}

TEST_CASE("a long-range correction finds a narrow well") {
  for (const double start : test::random_reals(test::is_emulated() ? 1 : 6, 2, 1, 3)) {
    const std::array ends{std::to_string(start), std::to_string(1.006 * start)};
    const double well = (std::pow(std::stod(ends[1]), 3) - std::pow(std::stod(ends[0]), 3)) / 3;
    check_close(tail_of("1/r^6-l*step(r-" + ends[0] + ")*step(" + ends[1] + "-r)", 1), {1.0 / 3 - well, -well}, 1e-8);
  }
}

TEST_CASE("an energy may be singular at the ends of its switch") {
  // A switch from 0 to 1 takes away 10 r^3 - 15 r^4 + 6 r^5 of the energy.
  constexpr double lost = 10.0 / 5 - 15.0 / 6 + 6.0 / 7;
  for (const char* energy : {"l*step(1-r)/r", "l*step(1-r)*(r-1)/(r*(r-1))"})
    check_close(tail_of(energy, 1, {}, 0.0), {lost, lost}, 1e-10);
}

TEST_CASE("a long-range correction that diverges is an error, and a slope that does is NaN") {
  if (test::is_emulated()) SKIP("it takes hundreds of estimates");
  for (const char* energy : {"1/r^6+l/r", "1/r^6+l/r^3"}) {
    const std::vector<double> tail = tail_of(energy, 0);
    check_close({tail[0]}, {1.0 / 3}, 1e-10);
    CHECK(std::isnan(tail[1]));
    test::check_throws<ArgumentError>([&] { tail_of(energy, 1); }, {"does not converge"});
  }
}

}  // namespace
}  // namespace adjoin::molecular
