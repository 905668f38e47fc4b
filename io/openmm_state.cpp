// Reads an OpenMM State, and the parts that it shares with a System.
#include <fmt/format.h>

#include <adjoin/io/formats.hpp>
#include <adjoin/io/openmm_common.hpp>
#include <cmath>

namespace adjoin::io::detail {

// Like OpenMM, this trusts the attribute `type`, since whoever serialises an object may give the root any name.
void require_root(const Element& root, std::string_view type) {
  const std::string_view found = root.find("type").value_or(root.name());
  if (found == "System" && type == "State")
    root.fail("this is a System, where a State is needed; the System comes first");
  if (found == "State" && type == "System")
    root.fail("this is a State, where a System is needed; the System comes first");
  if (found != type)
    root.fail(fmt::format("this is a <{}>, where a serialised OpenMM {} is needed", printable(found), type));
  require_version(root, type, 1);
}

void require_version(const Element& element, std::string_view type, int newest) {
  const int version = element.integer("version");
  if (version < 1 || version > newest) {
    element.fail(fmt::format("version {} of {} is not supported; the newest known is {}", version, type, newest));
  }
}

Vec3<double> read_vector(const Element& element) {
  element.allow_only({"x", "y", "z"});
  return {element.real("x"), element.real("y"), element.real("z")};
}

void BoxReader::read(const Element& element) {
  const std::size_t which = std::string_view("ABC").find(element.name());
  if (element.depth() != 2 || element.name().size() != 1 || which == std::string_view::npos) element.fail_unexpected();
  if (vectors_.at(which)) element.fail(fmt::format("the box vector {} is given twice", element.name()));
  vectors_.at(which) = read_vector(element);
  if (line_ == 0) line_ = element.line();
}

molecular::Boundary BoxReader::finish(const std::filesystem::path& file) const {
  const auto& [a, b, c] = vectors_;
  if (line_ == 0) return std::nullopt;
  if (!a || !b || !c) fail_at(file, line_, "the box needs all three of <A>, <B> and <C>");
  return molecular::Box{*a, *b, *c};
}

namespace {

void read_clock(const Element& root, molecular::Snapshot& state) {
  constexpr double most_steps = 1e15;
  const double step = root.find("stepCount") ? root.real("stepCount") : 0;
  if (step < 0 || step > most_steps || step != std::floor(step))
    root.fail(fmt::format("stepCount={} is not a count of steps", step));
  state.step = static_cast<Index>(step);
  state.time = root.find("time") ? root.real("time") : 0;
}

}  // namespace

molecular::Snapshot read_state(Input& input, std::span<molecular::GlobalParameter> globals, bool with_motion) {
  molecular::Snapshot state;
  BoxReader box;
  bool has_positions = false;
  bool has_velocities = false;
  const auto read_row = [](const Element& element, std::string_view name, bool& was_opened, auto& rows) {
    if (element.depth() == 1) {
      if (std::exchange(was_opened, true)) element.fail(fmt::format("<{}> is given twice", element.name()));
    } else {
      if (element.depth() > 2 || element.name() != name) element.fail_unexpected();
      rows.push_back(read_vector(element));
    }
  };
  read_xml(input, [&](const Element& element) {
    if (element.depth() == 0) {
      require_root(element, "State");
      if (with_motion) read_clock(element, state);
      return;
    }
    const std::string& section = element.ancestor(1);
    if (section == "PeriodicBoxVectors" && element.depth() > 1) box.read(element);
    if (section == "Parameters" && element.depth() == 1) {
      for (molecular::GlobalParameter& global : globals) {
        if (element.find(global.name)) global.value = element.real(global.name);
      }
    }
    if (section == "Positions") read_row(element, "Position", has_positions, state.positions);
    if (section == "Velocities" && with_motion) read_row(element, "Velocity", has_velocities, state.velocities);
  });
  if (!has_positions) fail_in(input.path(), "the State has no <Positions>; save it with positions");
  state.box = box.finish(input.path());
  return state;
}

}  // namespace adjoin::io::detail
