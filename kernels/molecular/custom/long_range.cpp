// Keeps the long-range correction of a custom nonbonded force up to date, and adds it.
#include <adjoin/kernels/molecular/custom/long_range.hpp>
#include <adjoin/kernels/molecular/field/own_force.hpp>

namespace adjoin::molecular::detail {
namespace {

// The panels are doubled until two rules agree. A sum of powers of r agrees at once. An energy that jumps beyond the
// cutoff goes on to the last, where OpenMM's own standard is applied.
constexpr int first_panels = 4;
constexpr int level_count = 9;
constexpr double wanted_agreement = 1e-10;
constexpr double least_agreement = 1e-3;

struct Widen {
  static constexpr const char* label = "adjoin::molecular::force_field::long_range_parameters";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from) const {
    to.store(item.index(), from[item.index()]);
  }
};

// The correction is proportional to 1 / V, so each diagonal entry of its virial equals its energy.
struct AddLongRange {
  static constexpr const char* label = "adjoin::molecular::force_field::long_range";
  double inverse_volume;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto totals, auto parameter_gradients, auto coefficient,
                                auto slopes) const {
    if (item.index() < slopes.size()) parameter_gradients.add(item.index(), slopes[item.index()] * inverse_volume);
    if (item.index() > 0) return;
    using Total = real_t<decltype(coefficient)>;
    const Total energy = coefficient[0] * inverse_volume;
    totals.add(0, 0, energy);
    if (totals.wants_virial()) totals.add(0, 0, Virial<Total>{energy, energy, energy, 0, 0, 0});
  }
};

// The correction in a box of volume 1, and its gradient, in a scalar of double precision.
template <class Total>
class Coefficient {
 public:
  template <class S>
  void update(const Evaluation<S>& evaluation, const LongRangeIntegral& integral, bool deterministic) {
    Queue& queue = evaluation.queue();
    const Index count = evaluation.parameters().size();
    if (cells.totals.values().size() == 0) {
      parameters_ = Array<Total>(queue, count);
      cells = {queue, {}, 1, deterministic};
      slopes = {queue, count, deterministic};
    }
    launch(queue, Widen{}, count, parameters_, evaluation.parameters());
    std::vector<double> numbers = to_host(queue, adjoin::detail::as_parts<double>(parameters_.span()));
    const bool with_slopes = evaluation.wants_parameter_gradients();
    if (is_valid_ && numbers == numbers_ && (has_slopes || !with_slopes)) return;
    is_valid_ = false;

    // The change of an atom's slope depends on its own tangents, so atoms that differ in those cannot share a class.
    std::vector<int> classes = integral.classes_of(numbers, adjoin::detail::parts_in<Total, double>, with_slopes);
    if (classes != classes_) levels_ = {};
    classes_ = std::move(classes);
    double coarse = integrate(queue, integral, 0, deterministic, false);
    for (int level = 1;; ++level) {
      const double fine = integrate(queue, integral, level, deterministic, with_slopes);
      const bool is_last = level + 1 == level_count;
      if (std::abs(fine - std::exchange(coarse, fine)) <=
          (is_last ? least_agreement : wanted_agreement) * std::abs(fine))
        break;
      if (!is_last && std::isfinite(fine)) continue;
      throw ArgumentError(
          "the long-range correction of a CustomNonbondedForce does not converge; its energy must be "
          "finite beyond the cutoff, and fall faster than 1/r^3");
    }
    numbers_ = std::move(numbers);
    has_slopes = with_slopes;
    is_valid_ = true;
  }

  Cells<Total> cells;
  Totals<Total> slopes;
  bool has_slopes = false;

 private:
  double integrate(Queue& queue, const LongRangeIntegral& integral, int level, bool deterministic, bool with_slopes) {
    auto& calculation = levels_.at(level);
    if (!calculation) calculation.emplace(queue, integral.formulas(classes_, first_panels << level), 1, deterministic);
    cells.totals.clear(queue);
    slopes.clear(queue);
    Totals<PaddedVec3<Total>> no_gradient;
    calculation->run(queue, {.parameters = parameters_,
                             .extras = {.energy = true, .virial = false, .parameter_gradients = with_slopes},
                             .cells = &cells,
                             .gradient = &no_gradient,
                             .parameter_gradients = &slopes});
    cells.totals.flush(queue);
    slopes.flush(queue);
    return stop_gradient(to_host(queue, cells.totals.values())[0]);
  }

  bool is_valid_ = false;
  Array<Total> parameters_;
  std::vector<double> numbers_;
  std::vector<int> classes_;
  std::array<std::optional<Calculation<Total>>, level_count> levels_;
};

class LongRangeStep {
 public:
  LongRangeStep(std::shared_ptr<const LongRangeIntegral> integral, bool deterministic)
      : integral_(std::move(integral)), deterministic_(deterministic) {}

  template <class S>
  void operator()(const Evaluation<S>& evaluation) {
    constexpr int order = adjoin::detail::Nesting<S>::depth;
    auto& coefficient = std::get<Coefficient<InDouble<S>>>(coefficients_);
    bool& is_current = is_current_.at(order);
    if (!evaluation.has_same_parameters()) is_current = false;
    const bool with_slopes = evaluation.wants_parameter_gradients();
    if (!evaluation.wants_energy() && !evaluation.wants_virial() && !with_slopes) return;
    if (!std::exchange(is_current, false) || (with_slopes && !coefficient.has_slopes))
      coefficient.update(evaluation, *integral_, deterministic_);
    is_current = true;
    const auto slopes = coefficient.slopes.values().rows(0, with_slopes ? evaluation.parameters().size() : 0);
    launch(evaluation.queue(), AddLongRange{1 / evaluation.box().volume()}, adjoin::max(slopes.size(), 1),
           evaluation.totals(), evaluation.parameter_gradients(), read_only(coefficient.cells.totals.values()),
           read_only(slopes));
  }

 private:
  std::shared_ptr<const LongRangeIntegral> integral_;
  bool deterministic_;
  // A force field has one precision, so one scalar of each order.
  std::tuple<Coefficient<double>, Coefficient<Dual<double>>, Coefficient<TwiceDual>> coefficients_;
  std::array<bool, 3> is_current_{};
};

}  // namespace

void add_long_range_step(ForceSetup& setup, std::shared_ptr<const LongRangeIntegral> integral) {
  setup.add(LongRangeStep(std::move(integral), setup.options().deterministic));
}

}  // namespace adjoin::molecular::detail
