// Correction maps. A map is a sum of cubic B-splines in both angles, whose coefficients are linear in its table.
#pragma once

#include <adjoin/kernels/molecular/field/pass.hpp>
#include <adjoin/kernels/molecular/field/spline.hpp>

namespace adjoin::molecular::detail {

// Solves (c[k - 1] + 4 c[k] + c[k + 1]) / 6 = e[k] around each row or column of each map, by the closed form of the
// inverse. That is symmetric, so the same kernel carries gradients back.
struct SolveMaps {
  static constexpr const char* label = "adjoin::molecular::force_field::maps";
  bool along_rows;

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto to, auto from, auto maps, auto map_of_entry) const {
    using S = real_t<decltype(from)>;
    constexpr auto ratio = static_cast<PlainOf<S>>(std::numbers::sqrt3 - 2);
    const Index frame = item.indices()[0];
    const auto entry = static_cast<int>(item.indices()[1]);
    const MapPlace map = maps[map_of_entry[entry]];
    const int step = along_rows ? 1 : map.size;
    const int own = (entry - map.first) / step % map.size;
    const auto at = [&](int k) ADJOIN_LAMBDA { return from(frame, entry + ((own + k) % map.size - own) * step); };
    S sum = 0;
    PlainOf<S> power = 1;
    for (int k = 0; k < map.size; ++k, power *= ratio) sum += power * (at(k) + ratio * at(map.size - 1 - k));
    to.store({frame, entry}, sum * (static_cast<PlainOf<S>>(std::numbers::sqrt3) / (1 - power)));
  }
};

// Rows of both arrays are frames.
template <class S>
void solve_maps(const Pass<S>& pass, StridedSpan<S, 2> to, Span<const S, 2> from) {
  const Span<S> workspace = adjoin::detail::workspace_span(*pass.queue, pass.work->half_solved_maps, from.size());
  const auto solve = [&](bool along_rows, StridedSpan<S, 2> result, Span<const S, 2> source) {
    adjoin::launch(*pass.queue, SolveMaps{along_rows}, from.extents(), result, source,
                   adjoin::read_only(pass.model->maps), adjoin::read_only(pass.model->map_of_entry));
  };
  const Span<S, 2> between(workspace.data(), from.layout());
  solve(true, between, from);
  solve(false, to, between);
}

// Calls `visit(entry, weight, slope)` for the 4 × 4 coefficients whose splines are not zero at these angles. `slope` is
// the weight's derivative in `own_angle`, which is the map's second angle if `second` is set.
template <class S, class Visit>
ADJOIN_INLINE void for_map_patch(const MapPlace& map, const S& own_angle, const S& other_angle, bool second,
                                 const Visit& visit) {
  constexpr auto turns = static_cast<PlainOf<S>>(std::numbers::inv_pi / 2);
  const GridPlace<S> own = detail::place_on_grid(own_angle * turns, map.size);
  const GridPlace<S> other = detail::place_on_grid(other_angle * turns, map.size);
  const Spline<S, 4> along = detail::spline_at<4>(own.t);
  const Spline<S, 4> across = detail::spline_at<4>(other.t);
  const auto offset = [&](int cell, int k, bool is_second)
                          ADJOIN_LAMBDA { return (cell + k - 1 + map.size) % map.size * (is_second ? map.size : 1); };
  for (int j = 0; j < 4; ++j) {
    S weight = across.weights[0];
    adjoin::unrolled<3>([&](int k) ADJOIN_LAMBDA { weight = j > k ? across.weights[k + 1] : weight; });
    adjoin::unrolled<4>([&](int i) ADJOIN_LAMBDA {
      visit(map.first + offset(own.cell, i, second) + offset(other.cell, j, !second), along.weights[i] * weight,
            along.slopes[i] * weight * (turns * map.size));
    });
  }
}

}  // namespace adjoin::molecular::detail
