// Binds a System, and the readers and writers.
#include <adjoin/fit/common/chemistry.hpp>
#include <adjoin/io.hpp>

#include "bindings.hpp"

namespace adjoin::python {
namespace {

namespace fs = std::filesystem;
using molecular::System;

System with_parameters(System system, const Reals& values) {
  molecular::set_parameters(system, {values.data(), values.size()});
  molecular::check_system(system);
  return system;
}

auto columns_of(const System& system) {
  std::vector<std::tuple<std::string, Index, Index>> columns;
  for (const auto& [name, first, count] : molecular::parameter_columns(system))
    columns.emplace_back(name, first, count);
  return columns;
}

// Only the columns that differ from the original's are written.
void write_system(const System& system, const fs::path& original, const fs::path& output) {
  const std::vector<double> before = molecular::parameters_of(io::read_system(original));
  const std::vector<double> values = molecular::parameters_of(system);
  require_size("adjoin", "the original's parameters", std::ssize(before), std::ssize(values));
  std::vector<io::NamedValues> columns;
  for (const auto& [name, first, count] : molecular::parameter_columns(system)) {
    const auto begin = values.begin() + first;
    if (!std::equal(begin, begin + count, before.begin() + first)) columns.push_back({name, {begin, begin + count}});
  }
  io::SystemWriter(original, output).write(columns);
}

void check_boxes(const System& system, const Reals& boxes) {
  for (const double cutoff : molecular::detail::box_cutoffs(system)) {
    for (const molecular::Box& box : elements_of<molecular::Box>(boxes)) molecular::check_box(box, cutoff);
  }
}

// Brings the atoms of each molecule together, by whole box vectors.
nb::object made_whole(const System& system, const Reals& given, const Reals& box) {
  std::vector<Vec3<double>> positions = elements_of<Vec3<double>>(given);
  const molecular::detail::Images<double> images(box_of(box));
  for (const auto& [atom, to] : fit::detail::links_of(system))
    positions.at(atom) -= images.excess(positions.at(atom) - positions.at(to));
  return to_numpy(positions);
}

nb::tuple read_coordinates(const fs::path& path) {
  io::Coordinates read;
  {
    const nb::gil_scoped_release unlocked;
    read = io::read_coordinates(path);
  }
  return nb::make_tuple(to_numpy(read.positions), to_numpy(read.box));
}

nb::list read_frames(const fs::path& path) {
  std::vector<io::Frame> frames;
  {
    const nb::gil_scoped_release unlocked;
    SignalPoll poll;
    io::read_frames(path, [&](io::Frame frame) {
      poll();
      frames.push_back(std::move(frame));
    });
  }
  nb::list all;
  for (const io::Frame& frame : frames) {
    all.append(nb::make_tuple(to_numpy(frame.positions), frame.forces.empty() ? nb::none() : to_numpy(frame.forces),
                              frame.energy, to_numpy(frame.box)));
  }
  return all;
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<System>(module, "System")
      .def_prop_ro("is_periodic", &System::is_periodic)
      .def_prop_ro("masses", [](const System& system) { return to_numpy(system.masses); })
      .def_prop_ro("box", [](const System& system) { return to_numpy(system.box); })
      .def_prop_ro("parameters", [](const System& system) { return to_numpy(molecular::parameters_of(system)); })
      .def_prop_ro("columns", columns_of)
      .def("with_parameters", with_parameters)
      .def("check_boxes", check_boxes)
      .def("made_whole", made_whole)
      .def("write", write_system, WithoutGil());
  module.def("read_system", io::read_system, WithoutGil());
  module.def("read_coordinates", read_coordinates);
  module.def("read_frames", read_frames);
}

}  // namespace adjoin::python
