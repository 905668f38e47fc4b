// The offsets of a nonbonded force. The kernels of the force see parameters that have them added, and the gradient in
// those is then carried on to the offsets' scales and to the global parameters.
#include <adjoin/kernels/molecular/field/pass.hpp>

namespace adjoin::molecular::detail {
namespace {

// The first item of those with one target adds them all, so that the sum has a fixed order.
template <class S>
struct ApplyOffsets {
  static constexpr const char* label = "adjoin::molecular::force_field::offsets";
  Span<const OffsetRow> rows;
  Span<const S> parameters;
  bool with_defaults;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto moved) const {
    const Columns target = rows[item.index()].target;
    if (item.index() > 0 && rows[item.index() - 1].target.first == target.first) return;
    Particle<S> sum = TermsIn<Particle<S>>{parameters, target}[0];
    for (Index k = item.index(); k < rows.size() && rows[k].target.first == target.first; ++k) {
      const bool takes_default = with_defaults && !rows[k].default_follows_value;
      const S value = takes_default ? S(static_cast<PlainOf<S>>(rows[k].default_value)) : parameters[rows[k].global];
      accumulate(sum, scaled(TermsIn<Particle<S>>{parameters, rows[k].scales}[0], value));
    }
    for_each_column(target, 0, sum, [&](Index place, const S& real) ADJOIN_LAMBDA { moved.store(place, real); });
  }
};

template <class S>
struct ChainOffsets {
  static constexpr const char* label = "adjoin::molecular::force_field::offset_gradients";
  Span<const OffsetRow> rows;
  Span<const S> parameters;
  ParameterGradients<S> stored;
  Span<const S> added;
  Span<const S> tail_gradients;  // Empty if no force has a dispersion correction.

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto gradients) const {
    const Index first = item.indices()[0] * parameters.size();
    const OffsetRow row = rows[item.indices()[1]];
    for (int k = 0; k < 3; ++k) {
      const Index target = row.target.first + k * row.target.stride;
      const Index scale = row.scales.first + k * row.scales.stride;
      S slope = stored.values[first + target] + added[first + target];
      if (tail_gradients.size() > 0 && row.default_follows_value) slope += tail_gradients[target];
      gradients.add(first + row.global, weighted(parameters[scale], slope));
      gradients.add(first + scale, weighted(parameters[row.global], slope));
      if (tail_gradients.size() > 0 && !row.default_follows_value)
        gradients.add(first + scale, weighted(static_cast<PlainOf<S>>(row.default_value), tail_gradients[target]));
    }
  }
};

}  // namespace

template <class S>
void apply_offsets(const Pass<S>& pass, Span<const S> given, Span<S> moved, bool with_defaults) {
  const Array<OffsetRow>& rows = pass.model->offsets;
  copy(*pass.queue, moved, given);
  launch(*pass.queue, ApplyOffsets<S>{rows, given, with_defaults}, rows.size(), moved);
}

template <class S>
void chain_offsets(const Pass<S>& pass, Span<const S> tail_gradients) {
  const Array<OffsetRow>& rows = pass.model->offsets;
  Totals<S>& added = pass.work->added_gradients;
  added.flush(*pass.queue);
  launch(*pass.queue, ChainOffsets<S>{rows, pass.parameters, pass.parameter_gradients, added.values(), tail_gradients},
         Indices<2>{pass.model->frames, rows.size()}, added.adder());
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_DETAIL_INSTANTIATE(S)                                         \
  template void apply_offsets(const Pass<S>&, Span<const S>, Span<S>, bool); \
  template void chain_offsets(const Pass<S>&, Span<const S>);
// NOLINTEND(bugprone-macro-parentheses)
ADJOIN_DETAIL_FOR_EACH_SCALAR(ADJOIN_DETAIL_INSTANTIATE)

}  // namespace adjoin::molecular::detail
