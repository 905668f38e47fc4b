// One run of a recorded program: the untyped side of its recorder, which is compiled once.
//
// A `ProgramRun` owns the `Journal` of its steps (journal.hpp) and the `Shadows` of its memory (shadows.hpp). It also
// observes what the program's code does apart from the recorder. It records uploads as steps, follows arrays that are
// swapped (moved_arrays.hpp), and watches for changes that nobody announced (watch.hpp).
#pragma once

#include <adjoin/ad/launch/warnings.hpp>
#include <adjoin/ad/program/shadows.hpp>
#include <functional>
#include <string>
#include <vector>

namespace adjoin::detail {

// Whether to leave memory as the program left it, or as it found it.
enum class Leave { results, inputs };

// How a step uses one array.
struct Use {
  Bytes memory;
  int element_bytes = 1;
  bool is_dense = true;
  bool varies = false;  // Whether it can have derivatives.
  bool has_constant_fields = false;
  bool is_written = false;
  bool is_new = false;    // Whether it has no values yet that could be saved.
  bool is_saved = false;  // Whether the way back restores the values that the step found.
};

class ProgramRun {
 public:
  using Adjoint = std::function<void(Queue&, Shadows&)>;

  struct Mode {
    bool has_tangents = false;
    bool has_adjoints = false;
    bool checks = false;  // Whether this is the checking mode.
  };

  // Only the program's own code is observed from here on, and by this run alone.
  ProgramRun(Queue& queue, Mode mode);
  ProgramRun(const ProgramRun&) = delete;
  ProgramRun& operator=(const ProgramRun&) = delete;
  ~ProgramRun();

  // A second handle on the caller's queue, whose own is locked while the program runs.
  [[nodiscard]] Queue& queue() const;
  [[nodiscard]] Shadows& shadows() const;
  [[nodiscard]] Observer* observer() const;
  [[nodiscard]] bool has_derivatives(Bytes memory) const;  // Whether it may depend on the inputs.

  // These name, before the program runs, the memory in which it is differentiated and that of its results.
  void add_input(const Use& input);
  void add_output(Bytes memory);
  // A View or span that outlives the call, and to which the program may assign.
  void add_object(const ForeignArray& array);

  // `captures` are the bytes of the program's object.
  void execute(std::span<const std::byte> captures, const std::function<void()>& program);

  // Warns if the program's last result went to an array that is like one of these, but is none of them.
  void check_results(std::initializer_list<Bytes> results) const;

  // Where the array that held this memory before the program has it now.
  [[nodiscard]] Bytes follow(Bytes memory) const;

  // Runs the adjoints, if the mode has any, and `read` for the derivatives. Then it leaves memory as asked.
  void finish(Leave leave, const std::function<void()>& read);

  // Runs one segment of a checkpointed loop by `first`, and on the way back by `again`.
  void run_segment(const std::function<void()>& first, std::function<void()> again);

  // A step that uses no array of the program's.
  void add_step(Adjoint adjoint);

  // Says that the last step has set all of the memory to constants.
  void note_constant(Bytes memory);

  // These add to the hash of all that two runs must have in common; see replay_check.hpp.
  void digest_bytes(std::span<const std::byte> value);
  void digest_memory(Bytes memory, bool is_written);
  // The same for the unlisted members of a value without padding. If only they differ, that is a warning.
  void digest_members(std::span<const std::byte> value, bool may_hold_pointers);
  // That hash, leaving aside where the arrays lie.
  [[nodiscard]] std::uint64_t digest() const;

  // What the checking mode has found.
  [[nodiscard]] bool checks() const;
  [[nodiscard]] const std::vector<std::string>& findings() const;
  void add_finding(const std::string& finding);

  class Step;

 private:
  class State;
  std::unique_ptr<State> state_;
  Observing unobserved_{nullptr};
};

// Records one launch or operation. Make it, tell it each argument in order, do the work, and call `finish`. While it
// lives, nothing is observed.
class ProgramRun::Step {
 public:
  // The label must be in static storage.
  Step(ProgramRun& run, const std::string& label, Adjoint adjoint);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  // Positions count the arguments from 1, and 0 is the kernel. An array that may be written is saved.
  void use(int position, Use use);
  // Looks for arrays that the kernel reaches through a value, and with `may_refer` for local variables too.
  void search(int position, std::span<const std::byte> value, bool may_refer);
  // Notes the memory that an operation points to, whether it lists it or not.
  void reach(std::span<const std::byte> operation);

  void finish();

 private:
  State* state_;
  const std::string* label_;
  std::vector<std::pair<int, Use>> uses_;
  Observing unobserved_{nullptr};
};

// In a program every array of reals has a shadow, so `forward` and `reverse` would warn of constants that do not depend
// on the inputs at all. A `Step` has already warned of those that do.
struct ConstantsChecked {
  Intended hidden_array{Warning::hidden_array};
  Intended constant_field{Warning::constant_field};
};

}  // namespace adjoin::detail
