// Tabulated functions. A spline is held as the coefficients of cubic B-splines, which are linear in the table's
// entries. Stages compute them one axis at a time, so the gradient in the entries needs no code of its own.
#include <fmt/format.h>

#include <adjoin/kernels/molecular/custom/scope.hpp>
#include <adjoin/kernels/molecular/custom/table_entries.hpp>
#include <cmath>
#include <numeric>

namespace adjoin::molecular::detail {
namespace {

using Kind = TabulatedFunction::Kind;

// The weight of the entry at each distance from a knot.
using Filter = std::map<int, double>;

// The coefficients c of the entries y satisfy (c[i - 1] + 4 c[i] + c[i + 1]) / 6 = y[i]. Cyclic reduction solves that
// by filters of three weights, whose strides double. These are two products of four such filters each. What they leave
// out is below 1e-146 of the entries 256 points away, so even a steep wall does not disturb the rest of a table.
std::array<Filter, 2> spline_filters() {
  std::array<Filter, 2> filters{Filter{{0, 1}}, Filter{{0, 1}}};
  double coupling = 0.25;
  for (int pass = 0; pass < 8; ++pass) {
    Filter& filter = filters.at(pass / 4);
    for (const auto& [distance, weight] : std::exchange(filter, {})) {
      for (const int side : {-1, 0, 1})
        filter[distance + side * (1 << pass)] += weight * (side == 0 ? 1 : -coupling) / (1 - 2 * coupling);
    }
    coupling = -coupling * coupling / (1 - 2 * coupling * coupling);
  }
  return filters;
}

// The weight of each entry in what a filter gives at a knot, which may lie beyond either end.
//
// A periodic table is continued by repeating it. A natural spline is continued by turning the table about its end
// point, which leaves no curvature there.
std::map<int, double> weights_of_knot(const Filter& filter, int knot, int size, bool periodic) {
  const int last = size - 1;
  std::map<int, double> weights;
  for (auto [distance, weight] : filter) {
    int entry = periodic ? ((knot + distance) % last + last) % last : knot + distance;
    if (periodic && entry == 0) weights[last] += weight /= 2;
    for (; entry < 0 || entry > last; weight = -weight) {
      const int end = entry < 0 ? 0 : last;
      weights[end] += 2 * weight;
      entry = 2 * end - entry;
    }
    weights[entry] += weight;
  }
  return weights;
}

// `from` has `outer` × `size` × `inner` numbers. Along the middle axis, `to` has `margin` more at either end.
void filter_along_axis(Formulas& formulas, const Filter& filter, const Place& from, const Place& to, int inner,
                       int size, int margin, bool periodic) {
  const int knots = size + 2 * margin;
  std::vector<std::vector<std::pair<int, double>>> rows;
  std::size_t width = 0;
  for (int knot = -margin; knot < size + margin; ++knot) {
    const std::map<int, double> weights = weights_of_knot(filter, knot, size, periodic);
    width = std::max(width, rows.emplace_back(weights.begin(), weights.end()).size());
  }
  std::vector<int> indices(to.size);
  for (int i = 0; i < to.size; ++i) indices[i] = i / inner % knots;
  const int knot_table = formulas.add_table(indices);

  Stage& stage = formulas.add_stage({.rows = to.size});
  Expr sum = stage.graph.constant(0);
  for (std::size_t k = 0; k < width; ++k) {
    std::vector<double> weights;
    for (const auto& row : rows) weights.push_back(k < row.size() ? row[k].second : 0);
    for (int i = 0; i < to.size; ++i) {
      const auto& row = rows[i / inner % knots];
      indices[i] = (i / inner / knots * size + row[std::min(k, row.size() - 1)].first) * inner + i % inner;
    }
    sum = sum + stage.graph.load(at(formulas.add_constants(weights), Side::row, knot_table)) *
                    stage.graph.load(at(from, Side::row, formulas.add_table(indices)));
  }
  stage.add(at(to, Side::row), sum);
}

// NaN gives 0, so that no index can leave its table.
Expr clamped(Expr x, int last) { return minimum(maximum(x, x.graph->constant(0)), x.graph->constant(last)); }

// The sum over the 4 × 4 × 4 coefficients from `first` on, or over fewer with fewer axes.
Expr patch_sum(Place first, Expr index, std::span<const std::array<Expr, 4>> weights, std::span<const int> strides) {
  if (weights.empty()) return index.graph->lookup(first, index);
  Expr sum = index.graph->constant(0);
  for (const Expr& weight : weights.back()) {
    sum = sum + weight * patch_sum(first, index, weights.first(weights.size() - 1), strides);
    first.offset += strides[weights.size() - 1];
  }
  return sum;
}

Expr look_up_spline(const TableLookup& table, std::span<const Expr> arguments) {
  Graph& graph = *arguments[0].graph;
  Expr index = graph.constant(0);
  Expr inside = graph.constant(1);
  std::vector<std::array<Expr, 4>> weights;
  std::vector<int> strides{1};
  for (std::size_t d = 0; d < arguments.size(); ++d) {
    const auto [size, min, max] = table.shape.axes[d];
    Expr share = 1 / (max - min) * (arguments[d] - min);
    if (table.shape.kind == Kind::periodic_spline)
      share = share - apply(Op::floor, share);
    else  // An argument that is NaN counts as inside, so that the result is NaN.
      inside = inside *
               (at_least(arguments[d], min) * at_least(-arguments[d], -max) + 1 - apply(Op::at_least, share, share));
    const Expr cell = clamped(apply(Op::floor, (size - 1) * share), size - 2);
    const Expr t = (size - 1) * share - cell;
    const auto middle = [](Expr u) { return u * u * (0.5 * u - 1) + 2.0 / 3; };
    weights.push_back({1.0 / 6 * power(1 - t, 3), middle(t), middle(1 - t), 1.0 / 6 * power(t, 3)});
    index = index + strides.back() * cell;
    strides.push_back(strides.back() * (size + 2));
  }
  return or_zero(inside, patch_sum(table.array, index, weights, strides));
}

}  // namespace

void check_table(const TabulatedFunction& table) {
  const auto refuse = [&](const std::string& cause) {
    throw ArgumentError(fmt::format("the table \"{}\" {}", table.name, cause));
  };
  if (table.axes.empty() || table.axes.size() > 3)
    refuse(fmt::format("has {} axes, and may have 1 to 3", table.axes.size()));
  const int least = table.kind == Kind::discrete ? 1 : (table.kind == Kind::spline ? 2 : 3);
  double entries = 1;
  for (const auto& [size, min, max] : table.axes) {
    if (size < least) refuse(fmt::format("has {} points along an axis, and needs at least {}", size, least));
    if (table.kind != Kind::discrete && !(min < max && std::isfinite(max - min)))
      refuse(fmt::format("runs from {} to {}, and must run upward", min, max));
    entries *= size;
  }
  if (entries > max_table_entries)
    refuse(fmt::format("has {:.0f} entries, and the limit is {}", entries, max_table_entries));
  if (entries != static_cast<double>(table.values.size()))
    refuse(fmt::format("has {} values, and its sizes call for {:.0f}", table.values.size(), entries));
  for (Index entry = 0; entry < std::ssize(table.values); ++entry) {
    const double start = table.values[first_image(table, entry)];
    const double end = table.values[entry];
    if (std::abs(end - start) > 1e-12 * (1 + std::abs(start)))
      refuse(fmt::format("is periodic, but starts at {} and ends at {}", start, end));
  }
}

void add_table_stages(Formulas& formulas, TableLookup& table, int copies) {
  const auto& axes = table.shape.axes;
  Index size = std::transform_reduce(axes.begin(), axes.end(), Index{1}, std::multiplies(),
                                     [](const auto& axis) { return axis.size; });
  if (table.shape.kind == Kind::discrete) {
    table.array = formulas.add_derived(size, copies);
    Stage& stage = formulas.add_stage({.rows = size});
    stage.add(at(table.array, Side::row), stage.graph.load(at(table.entries, Side::row)));
    return;
  }
  table.array = table.entries;
  const auto [near, far] = spline_filters();
  const bool periodic = table.shape.kind == Kind::periodic_spline;
  int inner = 1;
  for (const TabulatedFunction::Axis& axis : axes) {
    const Place between = formulas.add_derived(size);
    filter_along_axis(formulas, far, table.array, between, inner, axis.size, 0, periodic);
    size = size / axis.size * (axis.size + 2);
    table.array = formulas.add_derived(size, &axis == &axes.back() ? copies : 1);
    filter_along_axis(formulas, near, between, table.array, inner, axis.size, 1, periodic);
    inner *= axis.size + 2;
  }
}

Expr look_up(const TableLookup& table, std::span<const Expr> arguments) {
  if (table.shape.kind != Kind::discrete) return look_up_spline(table, arguments);
  Expr index = arguments[0].graph->constant(0);
  int stride = 1;
  for (std::size_t d = 0; d < arguments.size(); stride *= table.shape.axes[d++].size)
    index = index + stride * clamped(nearest_integer(arguments[d]), table.shape.axes[d].size - 1);
  return index.graph->lookup(table.array, index);
}

}  // namespace adjoin::molecular::detail
