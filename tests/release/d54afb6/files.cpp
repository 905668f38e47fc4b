// Reads the System that the release fitted, evaluates it, and writes it again. It needs no GPU compiler. The arguments
// are the folder of data and a file to write.
#include <adjoin/force_field.hpp>
#include <adjoin/io.hpp>
#include <fstream>
#include <iterator>

#include "expect.hpp"

using namespace adjoin;
using namespace adjoin::molecular;
using Path = std::filesystem::path;

std::vector<double> flat(const std::vector<Vec3<double>>& points) {
  std::vector<double> reals;
  for (const auto& point : points) reals.insert(reals.end(), {point[0], point[1], point[2]});
  return reals;
}

std::vector<char> bytes_of(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// The frames have OpenMM's forces for the true parameters, which the fit found again. Their positions are rounded to
// 1e-9 nm, which moves a bond's force by some 3e-4 kJ/mol/nm.
bool evaluates(const Path& data, const System& system) {
  std::vector<io::Frame> frames;
  io::read_frames(data / "frames.xyz", [&](io::Frame frame) { frames.push_back(std::move(frame)); });
  const auto count = static_cast<Index>(frames.size());
  std::vector<Vec3<double>> positions;
  std::vector<Vec3<double>> expected_forces;
  for (const io::Frame& frame : frames) {
    positions.insert(positions.end(), frame.positions.begin(), frame.positions.end());
    expected_forces.insert(expected_forces.end(), frame.forces.begin(), frame.forces.end());
  }

  Queue queue;
  ForceField<double> field(queue, system, {.frames = count});
  bool right = expect<Index>("frames and atoms", {field.frame_count(), field.atom_count()}, {10, 12});
  const auto x = to_device(queue, positions);
  Array<Energies> energies(queue, count);
  Array<Vec3<double>> forces(queue, x.size());
  field.evaluate(queue, {.energies = energies, .forces = forces}, x, system.box);
  right &= expect("forces", flat(to_host(queue, forces)), flat(expected_forces), 2e-3);
  const std::vector<Energies> found = to_host(queue, energies);
  right &= expect<double>("the energy between two frames", {found[1].total() - found[0].total()},
                          {frames[1].energy.value() - frames[0].energy.value()}, 1e-4);

  // A PDB file has 1e-4 nm as its last digit.
  const io::Coordinates first = io::read_coordinates(data / "first_frame.pdb");
  return expect("PDB", flat(first.positions), flat(frames[0].positions), 5e-5) && right;
}

bool writes(const Path& data, const System& system, const Path& output) {
  const std::vector<double> values = parameters_of(system);
  std::vector<io::NamedValues> fitted;
  for (const Column& column : parameter_columns(system)) {
    if (column.name != "HarmonicBondForce.Bond.k" && column.name != "HarmonicAngleForce.Angle.k") continue;
    const auto first = values.begin() + column.first;
    fitted.push_back({column.name, {first, first + column.count}});
  }
  std::filesystem::remove(output);
  io::SystemWriter(data / "start.xml", output).write(fitted);
  return expect("the written System", bytes_of(output), bytes_of(data / "fitted.xml"));
}

bool refuses(const Path& path) {
  std::string message;
  try {
    io::read_system(path);
  } catch (const io::FileError& error) {
    message = error.what();
  }
  return expect<int>("a file that is no System", {message.starts_with(path.string())}, {1});
}

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const Path data = argv[1];
  const System system = io::read_system(data / "fitted.xml");
  check_system(system);
  bool right = evaluates(data, system);
  right &= writes(data, system, argv[2]);
  right &= refuses(data / "frames.xyz");
  return right ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
