// Writes the report of a fit as one page, with its charts as inline SVG and no script.
#include <fmt/format.h>

#include <adjoin/fit/common/result.hpp>
#include <algorithm>
#include <cmath>

namespace adjoin::fit {
namespace {

constexpr const char* head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Adjoin fit</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2937; background: white }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2rem } li { overflow-wrap: anywhere } .warning { color: #9a3412 }
.table { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #e5e7eb; text-align: right } .text { text-align: left }
svg { width: 22rem; max-width: 100%; font-size: 12px } .grid { stroke: #e5e7eb } .ideal { stroke: #111 }
.before { fill: #9ca3af; color: #6b7280 } .training { fill: #1d4ed8; color: #1d4ed8 }
.held-out { fill: #ea580c; color: #c2410c }
circle { opacity: .55 } polyline { fill: none; stroke: #1d4ed8; stroke-width: 2 }
</style>
<h1>Adjoin fit</h1>
)";

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text)
    result +=
        std::string_view("&<>\"").find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  return result;
}

std::string number(const std::optional<double>& value) { return value ? fmt::format("{:.6g}", *value) : ""; }
const char* name_of(Role role) { return role == Role::training ? "training" : "held-out"; }

// The first so many columns are text, and so is a last one with no title.
class Table {
 public:
  Table(std::size_t text_columns, const std::vector<std::string>& titles)
      : text_columns_(text_columns), remark_(titles.back().empty() ? titles.size() - 1 : 0) {
    add(titles, "th");
  }

  void add(const std::vector<std::string>& cells, const char* tag = "td") {
    rows_ += "<tr>";
    for (std::size_t k = 0; k < cells.size(); ++k)
      rows_ += fmt::format("<{}{}>{}", tag, k < text_columns_ || k == remark_ ? " class=text" : "", escaped(cells[k]));
    rows_ += '\n';
  }

  [[nodiscard]] std::string html() const { return "<div class=table><table>\n" + rows_ + "</table></div>\n"; }

 private:
  std::size_t text_columns_;
  std::size_t remark_;
  std::string rows_;
};

struct Axis {
  std::string title;
  Interval range{.lower = Interval().upper, .upper = Interval().lower};
  bool is_logarithm = false;

  void include(double value) {
    if (std::isfinite(value)) range = {std::min(range.lower, value), std::max(range.upper, value)};
  }

  // From 0 to 1, with a margin. What lies outside stands at the edge.
  [[nodiscard]] double place_of(double value) const {
    const double share = range.upper > range.lower ? (value - range.lower) / (range.upper - range.lower) : 0.5;
    return std::clamp(0.04 + 0.92 * share, 0.0, 1.0);
  }

  [[nodiscard]] std::vector<double> ticks() const {
    if (!(range.upper > range.lower) || !std::isfinite(range.upper - range.lower)) return {};
    const double least = (range.upper - range.lower) / 6;
    double step = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < least ? factor : 1;
    std::vector<double> all;
    for (int k = 0; k < 7; ++k) {
      if (const double tick = (std::ceil(range.lower / step) + k) * step; tick <= range.upper)
        all.push_back(tick + 0.0);
    }
    return all;
  }
};

class Chart {
 public:
  Chart(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  [[nodiscard]] double x_of(double value) const { return left + side * x_.place_of(value); }
  [[nodiscard]] double y_of(double value) const { return top + side * (1 - y_.place_of(value)); }

  [[nodiscard]] std::string svg(const std::string& marks) const {
    std::string text =
        fmt::format(R"(<svg viewBox="0 0 360 345" role="img" aria-label="{} against {}">)", y_.title, x_.title);
    for (const double tick : x_.ticks()) {
      text += fmt::format(
          R"(<path class="grid" d="M{0:.1f} {1}v{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:.6g}</text>)",
          x_of(tick), top, side, top + side + 15, tick);
    }
    for (const double tick : y_.ticks()) {
      text += fmt::format(
          R"(<path class="grid" d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)",
          left, y_of(tick), side, left - 4, y_.is_logarithm ? fmt::format("{:.3g}", std::pow(10, tick)) : number(tick));
    }
    text += fmt::format(R"svg(<text x="{0}" y="340" text-anchor="middle">{2}</text>)svg"
                        R"svg(<text transform="translate(12 {1}) rotate(-90)" text-anchor="middle">{3}</text>)svg",
                        left + side / 2, top + side / 2, x_.title, y_.title);
    return text + '\n' + marks + "</svg>\n";
  }

 private:
  static constexpr double left = 66;
  static constexpr double top = 16;
  static constexpr double side = 286;
  Axis x_;
  Axis y_;
};

// The axes fit the reference and the result. Predictions from before may lie beyond them.
std::string scatter_chart(const std::vector<ForceSample>& points, const std::string& quantity) {
  if (points.empty()) return "";
  Axis axis;
  for (const ForceSample& point : points) {
    axis.include(point.reference);
    axis.include(point.after);
  }
  const Chart chart({"Reference " + quantity, axis.range}, {"Predicted " + quantity, axis.range});
  std::string marks;
  const auto add = [&](const char* kind, double ForceSample::* value, std::optional<Role> role) {
    marks += fmt::format(R"(<g class="{}">)", kind);
    for (const ForceSample& point : points) {
      if (point.role != role.value_or(point.role) || std::isnan(point.*value)) continue;
      marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", chart.x_of(point.reference),
                           chart.y_of(point.*value), points.size() > 500 ? 1.5 : 3);
    }
    marks += "</g>\n";
  };
  add("before", &ForceSample::before, std::nullopt);
  for (const Role role : {Role::training, Role::held_out}) add(name_of(role), &ForceSample::after, role);
  const auto [low, high] = axis.range;
  return chart.svg(marks + fmt::format(R"(<path class="ideal" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", chart.x_of(low),
                                       chart.y_of(low), chart.x_of(high), chart.y_of(high)));
}

std::vector<ForceSample> energy_samples(const Result& result) {
  std::vector<ForceSample> points;
  for (std::size_t k = 0; k < result.frames.size(); k += result.frames.size() / 3000 + 1) {
    const FrameResult& frame = result.frames[k];
    if (const auto energy = frame.reference_energy)
      points.push_back({frame.role, *energy, *energy + frame.before.energies.value_or(0),
                        *energy + frame.after.energies.value_or(0)});
  }
  return points;
}

std::string loss_chart(const std::vector<double>& losses) {
  Axis x{"Evaluation"};
  Axis y{.title = "Least loss so far", .is_logarithm = true};
  std::vector<double> best;
  for (const double loss : losses) {
    const double logarithm = std::log10(std::max(loss, 1e-30));
    y.include(best.emplace_back(best.empty() ? logarithm : std::fmin(best.back(), logarithm)));
    x.include(static_cast<double>(best.size()));
  }
  const Chart chart(x, y);
  std::string points;
  for (std::size_t k = 0; k < best.size(); ++k)
    points += fmt::format("{:.1f},{:.1f} ", chart.x_of(static_cast<double>(k + 1)), chart.y_of(best[k]));
  return chart.svg(fmt::format(R"(<polyline points="{}"/>)", points));
}

std::string errors_table(const Result& result) {
  Table table(
      2, {"Molecule", "Set", "Frames", "Forces before", "after", "reference", "Energies before", "after", "reference"});
  const auto add = [&](const std::string& name, const Accuracy& training, const Accuracy& held_out) {
    for (const Role role : {Role::held_out, Role::training}) {
      const auto& [frames, before, after, scale] = role == Role::training ? training : held_out;
      if (frames == 0) continue;
      table.add({name, name_of(role), std::to_string(frames), number(before.forces), number(after.forces),
                 number(scale.forces), number(before.energies), number(after.energies), number(scale.energies)});
    }
  };
  if (result.molecules.size() > 1) add("All", result.training, result.held_out);
  for (const MoleculeResult& molecule : result.molecules) add(molecule.name, molecule.training, molecule.held_out);
  return table.html();
}

std::string worst_frames(const Result& result) {
  std::vector<const FrameResult*> frames;
  for (const FrameResult& frame : result.frames) {
    if (frame.role != Role::left_out) frames.push_back(&frame);
  }
  // A frame's share of the loss is within its own set, so it is multiplied by the size of that set.
  const auto badness = [&](const FrameResult* frame) {
    const double loss = frame->after.loss *
                        static_cast<double>((frame->role == Role::training ? result.training : result.held_out).frames);
    return std::isnan(loss) ? Interval().upper : loss;
  };
  std::ranges::sort(frames, std::greater(), badness);
  frames.resize(std::min<std::size_t>(frames.size(), 10));
  Table table(2, {"File", "Set", "Frame", "Line", "Forces before", "after", "Energy before", "after"});
  for (const FrameResult* frame : frames) {
    const MoleculeResult& molecule = result.molecules[frame->molecule];
    table.add({molecule.frames_path.empty() ? molecule.name : molecule.frames_path, name_of(frame->role),
               std::to_string(frame->number), std::to_string(frame->line), number(frame->before.forces),
               number(frame->after.forces), number(frame->before.energies), number(frame->after.energies)});
  }
  return table.html();
}

std::string groups_table(const Result& result) {
  Table table(3, {"Parameter", "Group", "First term", "Terms", "Before", "After", "Change in widths", ""});
  for (const Group& group : result.groups) {
    std::size_t terms = 0;
    for (const Terms& member : group.members) terms += member.numbers.size();
    const Terms& first = group.members[0];
    const std::string remark = fmt::format("{}{}{}", group.is_on_bound ? "on a bound" : "",
                                           group.is_on_bound && group.is_hardly_determined ? ", " : "",
                                           group.is_hardly_determined ? "hardly determined" : "");
    table.add({first.column, group.name,
               std::to_string(first.numbers[0]) +
                   (result.molecules.size() > 1 ? " of " + result.molecules[first.molecule].name : ""),
               std::to_string(terms), number(group.start), number(group.value),
               fmt::format("{:+.2f}", (group.value - group.start) / group.width), remark});
  }
  return table.html();
}

}  // namespace

std::string html_report(const Result& result) {
  const char* const status = result.status == Status::converged
                                 ? "converged"
                                 : (result.status == Status::interrupted ? "was interrupted" : "has not converged");
  std::string page = head;
  page += fmt::format("<p>The fit of {} values {} after {} evaluations, on {}.\n<ul>\n", result.groups.size(), status,
                      result.losses.size(), escaped(result.device));
  for (const auto& [is_warning, text] : result.messages)
    page += (is_warning ? "<li class=warning>Warning: " : "<li>") + escaped(text) + '\n';
  page +=
      "</ul>\n<h2>Predictions</h2>\n<p><span class=before>● Before the fit</span> &nbsp; <span class=training>● "
      "Training frames</span> &nbsp; "
      "<span class=held-out>● Held-out frames</span><p>\n";
  page += scatter_chart(result.force_samples, "force, kJ/mol/nm") +
          scatter_chart(energy_samples(result), "energy, kJ/mol") + loss_chart(result.losses);
  page +=
      "<h2>Errors</h2>\n<p>Root mean squares, of forces in kJ/mol/nm and of energies in kJ/mol. The size of the "
      "reference gives them their scale.\n" +
      errors_table(result);
  page += "<h2>Worst frames</h2>\n<p>By their share of the loss. Frames are counted from 0.\n" + worst_frames(result);
  page +=
      "<h2>Parameters</h2>\n<p>In nm, kJ/mol, radians and e. A width is about how far such a value may plausibly move. "
      "A value is hardly "
      "determined if the frames leave it uncertain by more than that.\n" +
      groups_table(result);
  return page + "</html>\n";
}

}  // namespace adjoin::fit
