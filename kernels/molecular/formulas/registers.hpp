// The registers of the machine, as a group sees them. A GPU's thread works on one lane, and the host on a pack of
// lanes.
#pragma once

#include <adjoin/backends/machine/packs/pack.hpp>
#include <adjoin/kernels/molecular/energy/evaluate.hpp>
#include <adjoin/kernels/molecular/formulas/bytecode.hpp>
#include <adjoin/kernels/molecular/neighbors/block_tree.hpp>

namespace adjoin::molecular::detail {

// Each plain part of a scalar has 32 numbers in a row, so that a pack of them is one load from any lane on.
template <class S>
struct Registers {
  using Plain = PlainOf<S>;
  static constexpr int width = adjoin::detail::pack_width<Plain>;
  static constexpr int numbers_in_one = adjoin::detail::parts_in<S, Plain> * tile_size;

  // What one instruction of the processor works on.
  using PlainPack = std::conditional_t<width == 1, Plain, adjoin::detail::Pack<Plain, width>>;
  using Pack = typename adjoin::detail::WithPlain<S, PlainPack>::Type;

  Plain* numbers;

  // T is `Pack` or S. `Length` is 2 for a column register.
  template <class T = Pack, int Length = 1>
  ADJOIN_INLINE T get(int which, int lane) const {
    T value;
    const Plain* from = numbers + which * numbers_in_one + lane;
    adjoin::for_each_plain(
        [&]<class Part>(Part& part) ADJOIN_LAMBDA {
          if constexpr (std::same_as<Part, Plain>)
            part = *from;
          else
            part = Part::load(from);
          from += Length * tile_size;
        },
        value);
    return value;
  }

  template <int Length = 1, class T>
  ADJOIN_INLINE void set(int which, int lane, const T& value) const {
    Plain* to = numbers + which * numbers_in_one + lane;
    adjoin::for_each_plain(
        [&]<class Part>(const Part& part) ADJOIN_LAMBDA {
          if constexpr (std::same_as<Part, Plain>)
            *to = part;
          else
            part.store(to);
          to += Length * tile_size;
        },
        value);
  }

  template <class T>
  ADJOIN_INLINE void publish(int which, int lane, const T& value) const {
    set<2>(which, lane, value);
    set<2>(which, lane + tile_size, value);
  }

  template <class T = Pack>
  ADJOIN_INLINE T folded(int which, int lane) const {
    return get<T, 2>(which, lane) + get<T, 2>(which, lane + tile_size);
  }

  // The operands of an instruction, for `with_function`.
  struct Operands {
    Registers registers;
    const Instruction<Plain>& instruction;
    int lane;

    ADJOIN_INLINE Pack a() const { return registers.get(instruction.a, lane); }
    ADJOIN_INLINE Pack b() const { return registers.get(instruction.b, lane); }
    ADJOIN_INLINE Pack c() const { return registers.get(instruction.c, lane); }
    ADJOIN_INLINE Plain k() const { return instruction.k; }
    ADJOIN_INLINE Plain l() const { return instruction.l; }
  };

  // The elements at a pack of indices, in a table that starts at `first`.
  ADJOIN_INLINE static Pack gather(const S* array, int first, const PlainPack& indices) {
    if constexpr (width == 1) {
      return array[first + static_cast<int>(indices)];
    } else {
      Pack values;
      const auto* parts = reinterpret_cast<const Plain*>(array + first);
      adjoin::for_each_plain([&](PlainPack& part)
                                 ADJOIN_LAMBDA { part = indices.gather(parts++, adjoin::detail::parts_in<S, Plain>); },
                             values);
      return values;
    }
  }

  // The number in one lane of a pack.
  template <class T>
  ADJOIN_INLINE static auto in_lane(const T& pack, [[maybe_unused]] int lane) {
    if constexpr (width == 1) {
      return pack;
    } else {
      std::conditional_t<std::same_as<T, PlainPack>, Plain, S> value;
      adjoin::for_each_plain([=](Plain& to, const PlainPack& from) ADJOIN_LAMBDA { to = from.lanes[lane]; }, value,
                             pack);
      return value;
    }
  }

  // The lanes in which a comparison of packs holds, as bits.
  template <class Condition>
  ADJOIN_INLINE static std::uint32_t bits_of(const Condition& condition) {
    if constexpr (width == 1)
      return condition ? 1 : 0;
    else
      return condition.bits();
  }
};

// A phase that calls `body(lane, held)` with the first lane of each pack. `held` numbers the packs of this thread.
template <int Width, class Group, class Body>
ADJOIN_INLINE void each_pack(const Group& group, const Body& body) {
  group.each_of(tile_size / Width, [&](int pack) ADJOIN_LAMBDA { body(pack * Width, on_gpu ? 0 : pack); });
}

template <class Group, class Body>
ADJOIN_INLINE void each_lane(const Group& group, const Body& body) {
  detail::each_pack<1>(group, [&](int lane, int /*held*/) ADJOIN_LAMBDA { body(lane); });
}

}  // namespace adjoin::molecular::detail
