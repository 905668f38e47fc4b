// Prints each warning once, or throws it.
#include <fmt/format.h>

#include <adjoin/ad/launch/warnings.hpp>
#include <adjoin/core/error.hpp>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

namespace adjoin {
namespace {

constexpr std::array names{"hidden_array",      "constant_field", "own_dual",    "host_read",     "other_queue",
                           "unrecorded_change", "lost_result",    "runs_differ", "unused_control"};

thread_local unsigned intended = 0;

unsigned bit_of(Warning warning) { return 1U << static_cast<unsigned>(warning); }

std::atomic<bool>& as_errors() {
  static std::atomic<bool> setting = [] {
    const char* const text = std::getenv("ADJOIN_WARNINGS");  // NOLINT(concurrency-mt-unsafe)
    const std::string_view choice = text != nullptr ? text : "";
    if (choice.empty() || choice == "print" || choice == "error") return choice == "error";
    throw ArgumentError(fmt::format("ADJOIN_WARNINGS is '{}'; the choices are print and error", choice));
  }();
  return setting;
}

}  // namespace

Intended::Intended(Warning warning) : before_(std::exchange(intended, intended | bit_of(warning))) {}

Intended::~Intended() { intended = before_; }

bool set_warnings_as_errors(bool on) { return as_errors().exchange(on); }

bool detail::is_intended(Warning warning) { return (intended & bit_of(warning)) != 0; }

void detail::warn(Warning warning, std::string_view source, std::string_view message) {
  if (is_intended(warning)) return;
  const std::string text = fmt::format(
      "{}: {}. If that is meant, declare `const adjoin::Intended meant(adjoin::Warning::{});` before the call", source,
      message, names.at(static_cast<std::size_t>(warning)));
  if (as_errors()) throw DerivativeError(text);
  static std::mutex mutex;
  static std::set<std::pair<Warning, std::string>> given;
  const std::scoped_lock lock(mutex);
  if (given.emplace(warning, source).second) fmt::print(stderr, "adjoin: warning: {}\n", text);
}

}  // namespace adjoin
