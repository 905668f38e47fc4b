// Fits the bonds and angles of two peptides together, through the library. The argument is the folder of bundled data.
#include <adjoin/fit.hpp>
#include <cstdio>

using namespace adjoin;

int main(int argc, char** argv) try {
  const std::string folder = std::string(argc > 1 ? argv[1] : "data") + "/peptides/";
  std::vector<fit::Molecule> molecules;
  for (const std::string name : {"methylacetamide", "glycine"})
    molecules.push_back(
        {.name = name, .system = io::read_system(folder + name + ".xml.gz"), .frames_path = folder + name + ".xyz.gz"});

  fit::Fit fit(molecules, {.parameters = {"HarmonicBondForce.Bond.k", "HarmonicBondForce.Bond.d"}});
  const fit::Result& result = fit.run();
  const molecular::System glycine = fit.fitted_system(1);

  const double before = result.held_out.before.forces.value_or(0);
  const double after = result.held_out.after.forces.value_or(0);
  std::printf("The error of the held-out forces went from %.0f to %.0f kJ/mol/nm.\n", before, after);

  // Frames may come from memory too. Starting from the result, with the same frames, the error is the one just found.
  molecules[0].system = fit.fitted_system(0);
  molecules[1].system = glycine;
  io::read_frames(std::exchange(molecules[1].frames_path, ""),
                  [&](io::Frame frame) { molecules[1].frames.push_back(std::move(frame)); });
  fit::Fit again(molecules, {.parameters = {"HarmonicAngleForce.Angle.k"}, .max_evaluations = 1});
  const double restarted = again.run().held_out.before.forces.value_or(0);
  return after < 0.9 * before && std::abs(restarted - after) < 1e-9 * after ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
