// Keeps the long-range correction of a custom nonbonded force up to date, and adds it.
#include <adjoin/kernels/molecular/custom/long_range.hpp>
#include <adjoin/kernels/molecular/custom/quadrature.hpp>
#include <adjoin/kernels/molecular/field/own_force.hpp>

namespace adjoin::molecular::detail {
namespace {

using adjoin::detail::as_parts;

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
    if (results_.size() == 0) {
      results_ = Array<Total>(queue, 1 + count);
      parameters_ = Array<Total>(queue, count + 2);
      cells_ = {queue, {}, 1, deterministic};
      slopes_ = {queue, count + 2, deterministic};
    }
    launch(queue, Widen{}, count, parameters_, evaluation.parameters());
    std::vector<double> numbers = to_host(queue, as_parts<double>(parameters_.span().rows(0, count)));
    const bool with_slopes = evaluation.wants_parameter_gradients();
    if (is_valid_ && numbers == numbers_ && (has_slopes || !with_slopes)) return;
    is_valid_ = false;

    // The change of an atom's slope depends on its own tangents, so atoms that differ in those cannot share a class.
    std::vector<int> classes = integral.classes_of(numbers, adjoin::detail::parts_in<Total, double>, with_slopes);
    if (!calculation_ || classes != classes_)
      calculation_ = std::make_unique<Calculation<Total>>(queue, integral.formulas(classes, count), 1, deterministic);
    classes_ = std::move(classes);
    bool is_repeat = false;
    const Estimate of_interval = [&](double first, double width) {
      return estimate(queue, {first, width}, with_slopes, std::exchange(is_repeat, true));
    };
    const std::vector<double> sums = integrate_adaptively(of_interval, integral.is_sum_of_powers() ? 0 : 4);
    if (!std::isfinite(sums[0])) {
      throw ArgumentError(
          "the long-range correction of a CustomNonbondedForce does not converge; beyond the cutoff its energy must be "
          "finite, have few jumps, and fall about as fast as 1/r^3.2 or faster");
    }
    copy(queue, as_parts<double>(results_.span()).rows(0, std::ssize(sums)), sums);
    queue.synchronize();
    numbers_ = std::move(numbers);
    has_slopes = with_slopes;
    is_valid_ = true;
  }

  [[nodiscard]] Span<const Total> energy() const { return results_.span().rows(0, 1); }
  [[nodiscard]] Span<const Total> slopes(Index count) const { return results_.span().rows(1, count); }

  bool has_slopes = false;

 private:
  // The plain numbers of the energy and then of its slopes, over an interval that is given by its start and width.
  std::vector<double> estimate(Queue& queue, const std::array<Total, 2>& interval, bool with_slopes, bool is_repeat) {
    const Index count = parameters_.size() - 2;
    copy(queue, parameters_.span().rows(count, 2), interval);
    cells_.totals.clear(queue);
    slopes_.clear(queue);
    Totals<PaddedVec3<Total>> no_gradient;
    calculation_->run(queue, {.parameters = parameters_,
                              .same_parameters = is_repeat,
                              .extras = {.energy = true, .virial = false, .parameter_gradients = with_slopes},
                              .cells = &cells_,
                              .gradient = &no_gradient,
                              .parameter_gradients = &slopes_});
    cells_.totals.flush(queue);
    slopes_.flush(queue);
    const Index wanted = with_slopes ? count : 0;
    copy(queue, results_.span().rows(0, 1), cells_.totals.values().rows(0, 1));
    copy(queue, results_.span().rows(1, wanted), slopes_.values().rows(0, wanted));
    return to_host(queue, as_parts<double>(results_.span().rows(0, 1 + wanted)));
  }

  bool is_valid_ = false;
  Array<Total> results_;     // The energy, and then its slopes.
  Array<Total> parameters_;  // The force field's, and then the interval.
  Cells<Total> cells_;
  Totals<Total> slopes_;
  std::vector<double> numbers_;
  std::vector<int> classes_;
  std::unique_ptr<Calculation<Total>> calculation_;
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
    const auto slopes = coefficient.slopes(with_slopes ? evaluation.parameters().size() : 0);
    launch(evaluation.queue(), AddLongRange{1 / evaluation.box().volume()}, adjoin::max(slopes.size(), 1),
           evaluation.totals(), evaluation.parameter_gradients(), coefficient.energy(), slopes);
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
