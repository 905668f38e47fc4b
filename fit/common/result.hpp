// What a fit finds. All is in nm, kJ/mol, radians and elementary charges.
#pragma once

#include <adjoin/fit/common/options.hpp>

namespace adjoin::fit {

/// Some terms of one parameter in one molecule. They are counted from 0, in the System's order.
struct Terms {
  Index molecule = 0;
  std::string column;  ///< The parameter, as "Class.Element.attribute".
  std::vector<Index> numbers{};
};

/// Terms that share one fitted value, such as the force constant of all C-H bonds.
struct Group {
  std::string name;  ///< From the file of groups, or else the elements of its first term.
  std::vector<Terms> members{};
  double start = 0;          ///< The mean of the terms' values in their Systems.
  Interval initial_range{};  ///< The least and the greatest of those values.
  Interval bounds{};
  double width = 0;  ///< Of its prior: about how far it may plausibly move.

  double value = 0;  ///< The best so far.
  bool is_on_bound = false;
  bool is_hardly_determined = false;  ///< Whether the frames alone leave it uncertain by more than its width.

  [[nodiscard]] const std::string& column() const { return members.front().column; }
};

/// Root mean squares.
struct Errors {
  std::optional<double> forces{};    ///< Over the components of the forces. Empty if no frame has any.
  std::optional<double> energies{};  ///< About each molecule's offset. Empty if no molecule has two energies.
  double loss = 0;                   ///< Without the priors.
};

/// How well one set of frames is matched, with the Systems' own parameters and with the fitted ones.
struct Accuracy {
  Index frames = 0;
  Errors before{};
  Errors after{};
  Errors scale{};  ///< The size of the reference itself: the errors of a model that gives no force and one energy.
};

enum class Role { training, held_out, left_out };

struct FrameResult {
  Index molecule = 0;
  Index number = 0;  ///< In its file, counted from 0.
  std::size_t line = 0;
  Role role = Role::training;
  std::optional<double> reference_energy{};  ///< Less the mean of its molecule.
  Errors before{};                           ///< Here an error of the energy has a sign.
  Errors after{};
};

struct MoleculeResult {
  std::string name;
  std::string frames_path;
  Accuracy training{};
  Accuracy held_out{};
  std::optional<double> energy_offset{};
};

/// One component of one atom's force.
struct ForceSample {
  Role role = Role::training;
  double reference = 0;
  double before = 0;
  double after = 0;
};

struct Message {
  bool is_warning = true;  ///< Or else a note on how the input was read.
  std::string text;
};

enum class Status { converged, unconverged, interrupted };

struct Result {
  Status status = Status::unconverged;
  int stop_code = 0;  ///< If the fit was interrupted, the greatest code that `Callbacks::stop_code` gave on any rank.
  std::string device;
  std::vector<Message> messages;

  std::vector<Group> groups;
  std::vector<double> losses;  ///< Of each evaluation, with the priors.
  bool has_improved = false;   ///< Whether any point has been better than the groups' starts.

  Accuracy training;
  Accuracy held_out;
  std::vector<MoleculeResult> molecules;
  std::vector<FrameResult> frames;
  std::vector<ForceSample> force_samples;  ///< A few thousand, evenly spread.

  /// Whether either set of frames has a higher loss than with the Systems' own parameters.
  [[nodiscard]] bool is_worse() const;
};

/// One page that needs no other file: predictions against references, the loss, the worst frames and each group.
std::string html_report(const Result& result);

}  // namespace adjoin::fit
