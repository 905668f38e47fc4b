// Warnings about code whose derivative is probably not the one that was wanted, but may be.
#pragma once

#include <string_view>

namespace adjoin {

/// What a warning is about.
enum class Warning {
  hidden_array,       ///< A kernel reaches an array with derivatives or a local variable through a span or pointer.
  constant_field,     ///< A struct has a real field whose type is not its template parameter.
  own_dual,           ///< Under `forward`, a kernel makes a `Dual` of its scalar's type, with tangents of its own.
  host_read,          ///< A program copies values with derivatives to the host.
  other_queue,        ///< A program gives an array with derivatives to a launch on a queue that is not its own.
  unrecorded_change,  ///< An array that a program uses is changed by something that the program did not record.
  lost_result,        ///< The last result of a program under `vjp` or `jvp` is in none of the arrays that are named.
  runs_differ,        ///< A program or its checkpointed steps give other values when they are run again.
  unused_control      ///< An `Integrator` is given a System with a barostat or a thermostat, and does not apply it.
};

/// Says that what a kind of warning is about is meant. The warning is not given on this thread while the object lives.
class Intended {
 public:
  [[nodiscard]] explicit Intended(Warning warning);
  Intended(const Intended&) = delete;
  Intended& operator=(const Intended&) = delete;
  ~Intended();

 private:
  unsigned before_;
};

/// Whether a warning throws a `DerivativeError`, in place of being printed once on standard error. It starts as true if
/// the environment has `ADJOIN_WARNINGS=error`. Returns the setting from before.
bool set_warnings_as_errors(bool on);

namespace detail {

bool is_intended(Warning warning);

// "Once" is for each kind and source.
void warn(Warning warning, std::string_view source, std::string_view message);

}  // namespace detail
}  // namespace adjoin
