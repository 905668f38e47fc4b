// Arrays that kernels add to, either with floating-point atomics or, in the deterministic mode, through `ExactSum`
// bins. The choice is made at run time, so that each kernel is compiled only once.
#pragma once

#include <adjoin/backends/language/composed.hpp>
#include <adjoin/kernels/molecular/energy/evaluate.hpp>

namespace adjoin::molecular::detail {

// It is not inlined, so that the seldom used exact path does not enlarge every kernel.
template <class Plain>
ADJOIN_DETAIL_APART void add_exactly(ExactSum<Plain>* bin, Plain term) {
  bin->add(term);
}

template <class View>
struct Adder {
  using Value = typename View::Value;
  using Plain = PlainOf<real_t<Value>>;
  View quick;
  ExactSum<Plain>* bins;  // One for each plain number of the array, or null.

  template <class Term>
  ADJOIN_INLINE void add(Index at, const Term& term) const {
    const auto value = adjoin::convert<Value>(term);
    if (bins == nullptr) return quick.add(at, value);
    ExactSum<Plain>* bin = bins + at * adjoin::detail::parts_in<typename View::Element, Plain>;
    adjoin::for_each_plain([&](Plain part) ADJOIN_LAMBDA { detail::add_exactly(bin++, part); }, value);
  }
};

template <class Plain>
struct MakeAdder {
  ExactSum<Plain>* bins;

  template <class View>
  ADJOIN_INLINE Adder<View> operator()(const View& view) const {
    return {view, bins};
  }
};

// Adds the bins to the values, and empties them.
template <class Plain>
void flush_bins(Queue& queue, Span<Plain> values, Span<ExactSum<Plain>> bins);

// An array of sums. Kernels add to it through `adder`. Call `flush` before reading `values`, since exact terms lie in
// the bins until then.
template <class T>
class Totals {
 public:
  using Plain = PlainOf<real_t<T>>;
  static constexpr Index parts = adjoin::detail::parts_in<T, Plain>;

  Totals() = default;
  Totals(Queue& queue, Span<T> values, bool exact)
      : values_(values), bins_(adjoin::zeros<ExactSum<Plain>>(queue, exact ? values.size() * parts : 0)) {}
  Totals(Queue& queue, Index size, bool exact) : Totals(queue, Array<T>(queue, size), exact) {}

  [[nodiscard]] Span<T> values() const { return values_; }
  [[nodiscard]] ExactSum<Plain>* bins() { return bins_.size() > 0 ? bins_.data() : nullptr; }

  // The argument through which a launch adds. If it is not `used` it is empty, so the host makes no private copies of
  // it.
  [[nodiscard]] auto adder(bool used = true) { return adder_of_rows(0, used ? values_.size() : 0); }

  [[nodiscard]] auto adder_of_rows(Index first, Index count) {
    const auto array = adjoin::privatized(values_.rows(first, count));
    return adjoin::detail::Composed<MakeAdder<Plain>, std::remove_const_t<decltype(array)>>{
        {bins_.size() > 0 ? bins_.data() + first * parts : nullptr}, array};
  }

  void flush(Queue& queue) { detail::flush_bins(queue, adjoin::detail::as_parts<Plain>(values_), bins_.span()); }

  void clear(Queue& queue) {
    adjoin::clear(queue, values_);
    adjoin::clear(queue, bins_);
  }

 private:
  Totals(Queue& queue, Array<T> owned, bool exact) : Totals(queue, owned.span(), exact) { owned_ = std::move(owned); }

  Array<T> owned_;
  Span<T> values_;
  Array<ExactSum<Plain>> bins_;
};

}  // namespace adjoin::molecular::detail
