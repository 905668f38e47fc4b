// What a kernel can report to the host, which raises it as an exception at the next synchronisation.
#pragma once

#include <adjoin/core/error.hpp>
#include <adjoin/core/scalar.hpp>
#include <cstdint>
#include <string>

namespace adjoin {

/// A kind of failure: a message in which {0}, {1} and {2} stand for the reported numbers, and the exception to throw.
struct Fault {
  const char* message;
  void (*raise)(const std::string& message);
};

/// A fault that throws `E`. Keep it in static storage: `static constexpr Fault bad = fault<IndexError>("row {0}")`.
template <std::derived_from<Error> E>
constexpr Fault fault(const char* message) {
  return {message, [](const std::string& text) { throw E(text); }};
}

namespace detail {

// In pinned memory, so that looking for a fault costs the host no copy.
struct FaultRecord {
  struct Report {
    const Fault* fault;
    const char* source;
    Index numbers[3];
  };
  Report first;
  bool mark_raised;
};

// The greatest number that one source has noted for one fault. It replaces the first number of that fault's report.
struct GreatestReport {
  std::uintptr_t source;
  const Fault* fault;
  int number;
};

// In device memory. The first item to claim it writes the record.
struct FaultChannel {
  alignas(16) std::byte sink[1024];  // Takes the atomics that a failed check turns away.
  unsigned claimed;
  int high_water_mark;
  FaultRecord* record;
  GreatestReport greatest;
};

}  // namespace detail
}  // namespace adjoin
