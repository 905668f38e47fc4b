// What the caller of a fit chooses.
#pragma once

#include <string>
#include <vector>

namespace adjoin::fit {

struct Options {
  std::string system_name;              // What error messages call the System, such as the path of its file.
  std::string frames_path;              // An extended XYZ file with reference forces, and optionally energies.
  std::string groups_path;              // A file that lists groups of terms; empty if there is none.
  std::vector<std::string> parameters;  // The parameters to fit, each as "Class.Element.attribute".
  bool untied = false;                  // Fit each term by itself, even if it starts with the same value as another.
  double holdout = 0.2;                 // The fraction of the frames, in [0, 1), that is used only to test the fit.
  double energy_weight = 0.1;           // The weight of the energies in the loss; that of the forces is 1.
  int max_evaluations = 2000;           // The search ends after this many evaluations of the loss.
};

}  // namespace adjoin::fit
