// Loops of a recorded program whose memory grows as the square root of their length.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <cmath>

namespace adjoin {

/// Calls `step(queue, k)` for k in [0, count). In a program's reverse it keeps the state only every √count steps, and
/// runs the steps between again, so memory grows as the square root. A copy of `step` from that time runs them, after
/// the program has returned. So it must capture by value the program's locals, arrays as their spans, and whatever it
/// changes on the host, such as a random generator. It may swap `Array`s that it captures by reference.
template <AnyQueue Q, class Step>
  requires std::copy_constructible<Step> && std::invocable<Step&, Q&, Index>
void checkpointed(Q& queue, Index count, Step step) {
  const auto run = [](Q& on, Step& steps, Index first, Index end) {
    for (Index k = first; k < end; ++k) steps(on, k);
  };
  if constexpr (requires { requires Q::has_adjoints; }) {
    const auto length = static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(adjoin::max(count, 1)))));
    for (Index first = 0; first < count; first += length) {
      const Index end = adjoin::min(first + length, count);
      detail::RecorderAccess::run(queue).run_segment([&] { run(queue, step, first, end); },
                                                     [=, on = queue, from_here = step]() mutable {
                                                       Step again = from_here;
                                                       run(on, again, first, end);
                                                     });
    }
  } else {
    run(queue, step, 0, count);
  }
}

}  // namespace adjoin
