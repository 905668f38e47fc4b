// The parser of expressions on damaged text, and the machine at its edges. tests/app compares the values with OpenMM's.
#include <adjoin/force_field.hpp>

#include "systems.hpp"

namespace adjoin::molecular {
namespace {

using test::check_close;
using test::queue;

System system_with(CustomTerms force, Index atoms) {
  System system;
  system.masses.assign(atoms, 1);
  system.forces.emplace_back(std::move(force));
  return system;
}

TEST_CASE("damaged text is either read, or refused with a position inside it") {
  const std::vector<std::string> pieces{"(", ")",       ",",      ";",         "=",    "-",   "^",  "*",
                                        " ", "e",       ".",      "1e308",     "0",    "r",   "p2", "x1",
                                        "u", "select(", "table(", "distance(", "\xc3", {'\0'}};
  const std::string sound =
      "k*select(step(u-1), table(u)^-2, -min(u,2.5e-1)) / angle(p1,p2,p3); u = distance(p1,p3)+x2;";
  std::mt19937 engine(1);
  int read = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text = sound;
    for (int edit = 0; edit <= trial % 4; ++edit)
      text.replace(engine() % (text.size() + 1), engine() % 4,
                   engine() % 3 == 0 ? "" : pieces[engine() % pieces.size()]);
    CAPTURE(text);
    try {
      check_system(system_with({.kind = CustomTerms::Kind::compound_bond,
                                .energy = text,
                                .members = {{0, 1, 2}},
                                .parameters = {{"k", {1}}},
                                .tables = {{"table", TabulatedFunction::Kind::spline, {{2, 0, 1}}, {1, 2}}},
                                .member_count = 3},
                               3));
      ++read;
    } catch (const ExpressionError& error) {
      REQUIRE(error.expression() == text);
      REQUIRE(error.position() <= text.size() + 1);
    }
  }
  CHECK(read > 100);
  CHECK(read < 2000);
}

TEST_CASE("an expression that outgrows local memory has its derivatives") {
  // Reverse mode keeps each of the sines alive.
  constexpr int depth = 2100;
  std::string text = "a0";
  for (int k = 0; k < depth; ++k) text += ";a" + std::to_string(k) + "=sin(a" + std::to_string(k + 1) + ")";
  text += ";a" + std::to_string(depth) + "=x";
  CustomTerms force{.kind = CustomTerms::Kind::external, .energy = text, .members = {}};
  Positions x;
  std::vector<double> slopes;
  std::vector<double> curvatures;
  for (int atom = 0; atom < 70; ++atom) {
    force.members.push_back({atom});
    double value = x.emplace_back(Vec3<double>{0.001 * (atom + 1), 0, 0})[0];
    double slope = 1;
    double curvature = 0;
    for (int k = 0; k < depth; ++k, value = std::sin(value)) {
      curvature = curvature * std::cos(value) - slope * slope * std::sin(value);
      slope *= std::cos(value);
    }
    slopes.insert(slopes.end(), {-slope, 0, 0});
    curvatures.insert(curvatures.end(), {curvature, 0, 0});
  }
  ForceField<double> field(queue(), system_with(force, std::ssize(x)));
  check_close(test::reals_of(evaluate_all(field, x, {}).forces), slopes, 1e-11);
  Array<Vec3<double>> product(queue(), std::ssize(x));
  field.hvp(queue(), product, to_device(queue(), x), {}, to_device(queue(), Positions(x.size(), {1, 0, 0})));
  check_close(test::reals_of(product), curvatures, 1e-11);
}

TEST_CASE("a harmonic restraint has its Hessian at a distance of 0 and at a straight angle") {
  const auto product_of = [](const CustomTerms& force, const Positions& x, const Positions& direction) {
    ForceField<double> field(queue(), system_with(force, std::ssize(x)));
    CHECK(test::reals_of(evaluate_all(field, x, {}).forces) == std::vector<double>(3 * x.size()));
    Array<Vec3<double>> product(queue(), std::ssize(x));
    field.hvp(queue(), product, to_device(queue(), x), {}, to_device(queue(), direction));
    return test::reals_of(product);
  };
  for (const char* energy : {"3*r^2", "3*(r-length)^2"}) {
    check_close(product_of({.energy = energy, .members = {{0, 1}}, .parameters = {{"length", {0}}}},
                           {{1, 2, 3}, {1, 2, 3}}, {{1, -2, 0.5}, {}}),
                {6, -12, 3, -6, 12, -3}, 1e-12);
  }
  // Moving the middle atom sideways by s bends the angle by 2 s.
  check_close(
      product_of({.kind = CustomTerms::Kind::angle, .energy = "(theta-3.141592653589793)^2", .members = {{0, 1, 2}}},
                 {{-1, 0, 0}, {0, 0, 0}, {1, 0, 0}}, {{}, {0, 1, 0}, {}}),
      {0, -4, 0, 0, 8, 0, 0, -4, 0}, 1e-12);
}

TEST_CASE("a spline passes through its entries beside a wall that is many orders of magnitude higher") {
  TabulatedFunction table{"f", TabulatedFunction::Kind::spline, {{151, 0.01, 1.51}}, {}};
  for (int k = 1; k <= 151; ++k) table.values.push_back(4 * (std::pow(30.0 / k, 12) - std::pow(30.0 / k, 6)));
  CustomTerms force{.kind = CustomTerms::Kind::external,
                    .energy = "k*f(x)",
                    .members = {},
                    .parameters = {{"k", {}}},
                    .tables = {table}};
  // The slope in each atom's k is the spline's value there. The first atom lies at r = 0.26.
  constexpr int first = 25;
  Positions x;
  for (int atom = 0; atom < 100; ++atom) {
    force.members.push_back({atom});
    force.parameters[0].values.push_back(1);
    x.push_back({0.01 * (first + atom + 1), 0, 0});
  }
  ForceField<double> field(queue(), system_with(force, std::ssize(x)));
  std::vector<double> values = test::reals_of(evaluate_all(field, x, {}).gradients);
  values.resize(x.size());
  check_close(values, {table.values.begin() + first, table.values.begin() + first + 100}, 1e-9);
}

TEST_CASE("a quotient has its Hessian where the divisor overflows") {
  // Far beyond its step the sigmoid is flat, which leaves the Hessian of x^2.
  const auto check = [&]<class Real>(Real slope, const char* energy) {
    CustomTerms force{.kind = CustomTerms::Kind::external, .energy = energy, .members = {}, .parameters = {{"k", {}}}};
    std::vector<Vec3<Real>> x;
    std::vector<double> expected;
    // The tangent of the exponential overflows a little before its value does.
    for (int atom = 0; atom < 64; ++atom) {
      force.members.push_back({atom});
      force.parameters[0].values.push_back(slope);
      x.push_back({std::log(std::numeric_limits<Real>::max()) / slope * static_cast<Real>(0.9 + atom / 400.0), 0, 0});
      expected.insert(expected.end(), {2, 0, 0});
    }
    ForceField<Real> field(queue(), system_with(force, std::ssize(x)));
    Array<Vec3<Real>> product(queue(), std::ssize(x));
    field.hvp(queue(), product, to_device(queue(), x), {},
              to_device(queue(), std::vector<Vec3<Real>>(x.size(), {1, 0, 0})));
    check_close(test::reals_of(product), expected, 1e-6);
  };
  for (const char* energy : {"x^2+1/(1+exp(k*x))", "x^2+x/(1+exp(k*x))"}) {
    check(50.0F, energy);
    check(200.0, energy);
  }
}

TEST_CASE("a parameter may have the name of a point") {
  ForceField<double> field(queue(), system_with({.kind = CustomTerms::Kind::compound_bond,
                                                 .energy = "p1*distance(p1,p2)",
                                                 .members = {{0, 1}},
                                                 .parameters = {{"p1", {2}}},
                                                 .member_count = 2},
                                                2));
  check_close({to_host(queue(), evaluate_all(field, {{0, 0, 0}, {3, 4, 0}}, {}).energies)[0].total()}, {10}, 1e-14);
}

}  // namespace
}  // namespace adjoin::molecular
