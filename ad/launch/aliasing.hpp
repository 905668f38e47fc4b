// Finds the arguments of a differentiated launch that share memory.
#pragma once

#include <adjoin/ad/launch/duplicated.hpp>
#include <adjoin/ad/launch/footprint.hpp>
#include <array>
#include <span>

namespace adjoin::detail {

// An argument has at most four arrays: forward over reverse.
template <std::size_t Arguments>
class Footprints {
 public:
  template <class Argument>
  void add(const Argument& argument) {
    constexpr bool own = is_a<CoreOf<Argument>, Own>;
    constexpr bool gathered = requires { typename CoreOf<Argument>::Shape; };
    collect(argument,
            {.argument = next_argument_++,
             .adds_plainly = own || is_a<CoreOf<Argument>, Privatized> || is_a<CoreOf<Argument>, Uniform>,
             .is_own = own,
             .is_gathered = gathered},
            true);
  }

  [[nodiscard]] std::span<const Footprint> all() const { return {footprints_.data(), count_}; }

 private:
  template <class Argument>
  void collect([[maybe_unused]] const Argument& argument, Footprint kind, [[maybe_unused]] bool outermost) {
    if constexpr (is_a<Argument, Duplicated>) {
      collect(argument.primal, kind, false);
      kind.is_shadow = kind.is_shadow || outermost;
      collect(argument.shadow, kind, false);
    } else if constexpr (is_a<Argument, Overwritten>) {
      kind.is_overwritten = true;
      collect(argument.shadow, kind, false);
    } else if constexpr (IsArray<Argument> || IsSum<Argument>) {
      footprints_[count_++] = detail::footprint_of(detail::bare_span(argument), kind);
    }
  }

  std::array<Footprint, 4 * Arguments> footprints_;
  std::size_t count_ = 0;
  int next_argument_ = 0;
};

}  // namespace adjoin::detail
