// Lets a long command finish cleanly when a signal asks it to stop.
#pragma once

#include <utility>
#include <vector>

namespace adjoin::app {

// While one exists, SIGINT, SIGTERM and SIGHUP are recorded instead of ending the process.
class SignalTrap {
 public:
  SignalTrap();
  SignalTrap(const SignalTrap&) = delete;
  SignalTrap& operator=(const SignalTrap&) = delete;
  ~SignalTrap();

  // The number of the latest signal that was recorded, or 0.
  static int received();

 private:
  std::vector<std::pair<int, void (*)(int)>> previous_handlers_;
};

}  // namespace adjoin::app
