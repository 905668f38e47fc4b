// Loops of a recorded program whose memory grows as the square root of their length.
#pragma once

#include <adjoin/ad/program/recorder.hpp>
#include <cmath>

namespace adjoin {

/// Calls `step(queue, k)` for k in [0, count). In a program's reverse it keeps the state only every √count steps, and
/// runs the steps between again, so memory grows as the square root. A copy of `step` from that time runs them, after
/// the program has returned. So it must capture by value the program's locals, arrays as their spans, and whatever it
/// changes on the host, such as a random generator.
template <AnyQueue Q, class Step>
  requires std::copy_constructible<Step> && std::invocable<Step&, Q&, Index>
void checkpointed(Q& queue, Index count, Step step) {
  const auto run = [](Q& on, Step& steps, Index first, Index end) {
    for (Index k = first; k < end; ++k) steps(on, k);
  };
  if constexpr (requires { requires Q::has_adjoints; }) {
    detail::Journal& outer = detail::RecorderAccess::journal(queue);
    const auto length = static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(adjoin::max(count, 1)))));
    for (Index first = 0; first < count; first += length) {
      const Index end = adjoin::min(first + length, count);
      const Step from_here = step;
      // The first run of a segment keeps no steps, only the state from before the segment and the digest.
      detail::Journal first_run(outer.queue(), outer.shadows(), Q::has_tangents, /*keeps_steps=*/false);
      first_run.repeat_within(outer);
      Q running(first_run);
      run(running, step, first, end);
      if (first_run.leaks_temporary())
        throw DerivativeError(
            "adjoin::checkpointed: an array that a step made and wrote outlives the step; make it before the loop");
      const detail::Snapshots state = first_run.close();
      const std::uint64_t digest = first_run.digest();
      outer.absorb(state);
      outer.digest_bytes(std::as_bytes(std::span(&digest, 1)));
      // The adjoint of the segment restores that state, runs the segment again with its steps, and walks those back.
      outer.add_step([=, around = &outer](Queue& plain, detail::Shadows& shadows) {
        detail::Journal replay(plain, shadows, Q::has_tangents, /*keeps_steps=*/true);
        replay.repeat_within(*around);
        state.restore(plain, replay.tangents());
        Q replaying(replay);
        Step again = from_here;
        run(replaying, again, first, end);
        if (replay.digest() != digest)
          throw DerivativeError(
              "adjoin::checkpointed: the steps used other arrays, values or random numbers when run again; capture "
              "what they change on the host, such as a time or a generator, by value");
        replay.walk_back();
        replay.close();
      });
    }
  } else {
    run(queue, step, 0, count);
  }
}

}  // namespace adjoin
