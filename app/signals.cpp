// Installs and restores the signal handlers.
#include "signals.hpp"

#include <atomic>
#include <csignal>

namespace adjoin::app {
namespace {

std::atomic<int> received_signal = 0;

}  // namespace

SignalTrap::SignalTrap() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    previous_handlers_.emplace_back(number, std::signal(number, [](int signal) { received_signal = signal; }));
    // Under nohup SIGHUP is ignored, and must stay so.
    if (number == SIGHUP && previous_handlers_.back().second == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

SignalTrap::~SignalTrap() {
  for (const auto& [number, handler] : previous_handlers_) std::signal(number, handler);
  received_signal = 0;
}

int SignalTrap::received() { return received_signal; }

}  // namespace adjoin::app
