// Constraints enter by an augmented Lagrangian: each is a spring, whose rest length is shifted between rounds of L-BFGS
// until the distance is right. So the springs need be no stiffer than bonds, which keeps the search quick.
#include <fmt/format.h>

#include <adjoin/fit/minimize_energy.hpp>
#include <adjoin/fit/search/lbfgs.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit {
namespace {

constexpr double spring_constant = 5e5;
constexpr double constraint_tolerance = 1e-3;

constexpr unsigned history_length = 8;
constexpr int longest_round = 100;
constexpr int shortest_round = 10;  // Once only the constraints are left to be met.
constexpr double resolution = 1e-14;

// In nm: the longest move of a round's first step, and of the whole round. Atoms that overlap have huge forces, and
// would otherwise be thrown far away.
constexpr double first_move = 0.01;
constexpr double longest_move = 0.3;

// After so many rounds in a row without a gain, each with a first step of a tenth, the search gives up.
constexpr int most_failures = 4;

using Rows = std::vector<Vec3<double>>;

class Minimizer {
 public:
  Minimizer(Queue& queue, const molecular::System& system, const molecular::Box& box,
            const MinimizationOptions& options)
      : queue_(&queue),
        system_(&system),
        box_(box),
        options_(&options),
        field_(queue, system),
        positions_(queue, system.atom_count()),
        forces_(queue, system.atom_count()),
        energies_(queue, 1),
        shifts_(system.constraints.size()) {}

  Minimization run(std::span<Vec3<double>> positions) {
    best_ = evaluate({positions.begin(), positions.end()});
    const auto bad =
        std::ranges::find_if(best_.gradient, [](const auto& row) { return !std::isfinite(dot(row, row)); });
    if (bad != best_.gradient.end()) {
      throw ArgumentError(
          fmt::format("the force on atom {} is not finite; look for atoms that lie on top of one another",
                      bad - best_.gradient.begin()));
    }
    result_.first_energy = best_.energy;
    report();
    for (int failures = 0; !result_.converged && goes_on_ && failures < most_failures;) {
      const double before = best_.value;
      run_round(first_move / std::pow(10, failures));
      failures = best_.value < before ? 0 : failures + 1;
      if (result_.converged || !goes_on_ || shifts_.empty()) continue;
      for (std::size_t k = 0; k < shifts_.size(); ++k) shifts_[k] += best_.stretches[k];
      best_ = evaluate(best_.positions);
      report();
    }
    std::ranges::copy(best_.positions, positions.begin());
    return result_;
  }

 private:
  struct Point {
    Rows positions;
    Rows gradient;
    double energy = 0;
    double value = 0;  // With the springs.
    std::vector<double> stretches{};
  };

  Point evaluate(Rows positions) {
    copy(*queue_, positions_, positions);
    field_.evaluate(*queue_, {.energies = energies_, .forces = forces_}, positions_, box_);
    Rows forces = to_host(*queue_, forces_);
    Point point{std::move(positions), std::move(forces)};
    point.value = point.energy = to_host(*queue_, energies_)[0].total();
    for (Vec3<double>& row : point.gradient) row = -row;
    for (const auto& [atoms, distance] : system_->constraints) {
      const Vec3<double> apart = point.positions[atoms[0]] - point.positions[atoms[1]];
      const double length = std::sqrt(dot(apart, apart));
      const bool can_move = system_->masses[atoms[0]] > 0 || system_->masses[atoms[1]] > 0;
      const double pull = shifts_[point.stretches.size()] + (can_move ? length - distance : 0);
      point.stretches.push_back(can_move ? length - distance : 0);
      point.value += spring_constant / 2 * pull * pull;
      point.gradient[atoms[0]] += spring_constant * pull / length * apart;
      point.gradient[atoms[1]] -= spring_constant * pull / length * apart;
    }
    for (std::size_t atom = 0; atom < point.gradient.size(); ++atom) {
      if (system_->masses[atom] == 0) point.gradient[atom] = {};
    }
    ++result_.evaluations;
    return point;
  }

  // Brings the result up to date with the best point, and decides whether to go on.
  void report() {
    double squares = 0;
    for (const Vec3<double>& row : best_.gradient) squares += dot(row, row);
    result_.energy = best_.energy;
    result_.force = std::sqrt(squares / static_cast<double>(std::max<std::size_t>(3 * best_.gradient.size(), 1)));
    result_.converged = result_.force <= options_->tolerance;
    for (std::size_t k = 0; k < shifts_.size(); ++k) {
      if (std::abs(best_.stretches[k]) > constraint_tolerance * system_->constraints[k].distance)
        result_.converged = false;
    }
    goes_on_ = (!options_->goes_on || options_->goes_on(result_)) && result_.evaluations < options_->max_evaluations;
  }

  // L-BFGS first steps by minus the gradient, so it sees the energy in a unit that makes that step `move` long.
  void run_round(double move) {
    const Point start = best_;
    double steepest = 0;
    for (const Vec3<double>& row : start.gradient) steepest = std::max(steepest, std::sqrt(dot(row, row)));
    const double unit = steepest / move;
    const int first = result_.evaluations;
    const auto function = [&](std::span<const double> moves, std::span<double> gradient) -> std::optional<double> {
      const int length = result_.force <= options_->tolerance ? shortest_round : longest_round;
      if (!goes_on_ || result_.converged || result_.evaluations >= first + length) return std::nullopt;
      if (!std::ranges::all_of(moves, [](double each) { return std::abs(each) <= longest_move; })) return std::nullopt;
      Rows positions = start.positions;
      for (std::size_t k = 0; k < moves.size(); ++k) positions[k / 3][static_cast<int>(k % 3)] += moves[k];
      Point point = evaluate(std::move(positions));
      for (std::size_t k = 0; k < gradient.size(); ++k)
        gradient[k] = point.gradient[k / 3][static_cast<int>(k % 3)] / unit;
      const double value = (point.value - start.value) / unit;
      const bool is_finite =
          std::isfinite(value) && std::ranges::all_of(gradient, [](double each) { return std::isfinite(each); });
      if (is_finite && point.value < best_.value) best_ = std::move(point);
      report();
      return is_finite ? std::optional(value) : std::nullopt;
    };
    const std::size_t count = 3 * start.positions.size();
    constexpr double unbounded = std::numeric_limits<double>::infinity();
    detail::run_lbfgs(std::vector(count, -unbounded), std::vector(count, unbounded), history_length, resolution,
                      function);
  }

  Queue* queue_;
  const molecular::System* system_;
  molecular::Box box_;
  const MinimizationOptions* options_;
  molecular::ForceField<double> field_;
  Array<Vec3<double>> positions_;
  Array<Vec3<double>> forces_;
  Array<molecular::Energies> energies_;
  std::vector<double> shifts_;
  Point best_;
  Minimization result_;
  bool goes_on_ = true;
};

}  // namespace

Minimization minimize_energy(Queue& queue, const molecular::System& system, std::span<Vec3<double>> positions,
                             const molecular::Box& box, const MinimizationOptions& options) {
  require_size("adjoin::fit::minimize_energy", "the array of positions", std::ssize(positions), system.atom_count());
  return Minimizer(queue, system, box, options).run(positions);
}

}  // namespace adjoin::fit
