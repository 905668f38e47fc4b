// What the caller of a fit gives and chooses.
#pragma once

#include <adjoin/io/coordinates.hpp>
#include <cstdint>
#include <limits>

namespace adjoin::fit {

/// A System and its reference frames. Several may have the same name, and must then have the same System.
struct Molecule {
  std::string name;  ///< For messages and for files of groups, such as the path of its file.
  molecular::System system;
  std::string frames_path{};        ///< An extended XYZ file.
  std::vector<io::Frame> frames{};  ///< In its place, if the path is empty.
  double weight = 1;
  /// The reference energy minus the System's, in kJ/mol. If none is given, the best one is found.
  std::optional<double> energy_offset{};
  std::vector<Index> skipped_frames{};  ///< They are counted from 0.
};

/// Reads a list with a System, its frames, and optionally a weight and an energy offset on each line, and then the
/// Systems. Throws `io::FileError`.
std::vector<Molecule> read_molecules(const std::filesystem::path& list);

struct Interval {
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  [[nodiscard]] bool strictly_contains(double value) const { return lower < value && value < upper; }
};

/// Which terms of a parameter share one fitted value.
enum class Tying {
  by_value,  ///< Those that start with the same value.
  by_type,   ///< Those with the same elements, and the same values of the whole term.
  none
};

enum class HoldOut { frames, molecules };

struct Options {
  std::vector<std::string> parameters{};  ///< Those to fit, each as "Class.Element.attribute".
  std::string groups_path{};              ///< A file that lists groups of terms, or empty.
  std::optional<Tying> tying{};           ///< By default by value for one System, and by type for several.

  double holdout = 0.2;  ///< The share, in [0, 1), that is used only to test the fit.
  HoldOut holdout_by = HoldOut::frames;
  std::optional<std::uint64_t> seed{};  ///< Chooses that share at random. Without one it is the last.

  double energy_weight = 0.1;  ///< That of the forces is 1.
  int max_evaluations = 2000;

  double prior_weight = 1;                                     ///< 0 for no priors.
  std::vector<std::pair<std::string, double>> prior_widths{};  ///< By parameter, in place of the usual ones.
  std::vector<std::pair<std::string, Interval>> bounds{};      ///< Likewise.
  bool free_charges = false;                                   ///< Lets the net charge of a molecule change.
  bool fixed_exceptions = false;  ///< Keeps exceptions and solvent charges from following their particles.

  io::FrameFormat format{};
  std::string weight_key{};    ///< Of a frame's weight. Empty for "weight" or "config_weight".
  bool drop_outliers = false;  ///< Leaves out the frames that the checks single out.
  bool trust_frames = false;   ///< Turns each refusal by those checks into a warning.

  /// How a message that suggests an option spells it. It is given a name such as "force_unit".
  std::function<std::string(std::string_view)> spell_option = [](std::string_view name) { return std::string(name); };
};

/// These give the members of an `io::FrameFormat` for names such as "bohr", "kcal/mol" and "hartree/bohr", in any
/// letter case, or nothing for a name that they do not know.
std::optional<double> lengths_per_nm(std::string_view name);
std::optional<double> energy_unit(std::string_view name);
std::optional<double> force_unit(std::string_view name);

/// `Options::parameters`, or another option that names a parameter, cannot be used. The cause lets a client word the
/// message in terms of its own interface.
class SelectionError : public ArgumentError {
 public:
  enum class Cause { nothing_selected, unknown_parameter, no_adjustable_term };

  SelectionError(Cause cause, const std::string& message) : ArgumentError(message), cause_(cause) {}

  [[nodiscard]] Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace adjoin::fit
