// The state of the register machine while one group runs one routine, and what its instructions do to it.
#pragma once

#include <adjoin/kernels/molecular/energy/accumulator.hpp>
#include <adjoin/kernels/molecular/formulas/registers.hpp>

namespace adjoin::molecular::detail {

// What the formulas read.
template <class S>
struct Memory {
  using Plain = PlainOf<S>;

  const Instruction<Plain>* instructions;
  const Place* places;
  const Series* series;
  const int* tables;
  const Plain* constants;
  const S* parameters;
  const Vec3<S>* positions;
  const S* sums;  // The derived arrays, and then the values of each frame.
  Lattice<Plain> box;
  Images<Plain> images;
  Index atom_count;
  Index parameter_count;
  int derived_count;
  int value_count;

  // Where an element lies in the array that holds its space.
  ADJOIN_INLINE Index address(const Place& place, int frame, int index) const {
    return (place.space == Space::values ? derived_count + Index{frame} * value_count : 0) + place.offset + index;
  }

  ADJOIN_INLINE S read(const Place& place, int frame, int index) const {
    if (place.space == Space::positions) return positions[frame * atom_count + index].components[place.offset];
    if (place.space == Space::constants) return constants[place.offset + index];
    if (place.space != Space::box) {
      const S* element = (place.space == Space::parameters ? parameters : sums) + address(place, frame, index);
      S sum = *element;
      for (int copy = 1; place.space == Space::values && copy < place.copies; ++copy) sum += *(element += place.size);
      return sum;
    }
    Plain component = 0;
    int k = 0;
    adjoin::for_each_scalar([&](Plain each) ADJOIN_LAMBDA { component = k++ == place.offset ? each : component; }, box);
    return component;
  }
};

// The rows and the columns that a group works on, in its local memory. One that is padding has the number -1.
struct TileLanes {
  int rows[tile_size];
  int columns[tile_size];
  std::uint32_t masks[tile_size];  // Bit s says whether the row meets its column of step s.
};

// What a tile from a neighbour list has beyond that: the moves that bring its atoms together.
struct TileShifts {
  Vec3<double> of_row;
  Vec3<double> of_column;
};

// One group's run of one routine.
template <class Scalar, class Group, class Sinks>
struct Machine {
  using S = Scalar;
  using Plain = PlainOf<S>;
  using Instruction = detail::Instruction<Plain>;
  using Pack = typename Registers<S>::Pack;
  using PlainPack = typename Registers<S>::PlainPack;
  static constexpr int width = Registers<S>::width;
  static constexpr int packs_held = on_gpu ? 1 : tile_size / width;

  const Group& group;
  const Sinks& sinks;
  const Memory<S>& memory;
  const TileLanes& lanes;
  Registers<S> registers;
  Routine routine;
  int frame;
  int step;  // The one before the first, to begin with.
  int end_step;

  // The rows' positions, their separations in this step, and half of their gradients.
  Vec3<Pack> positions[packs_held]{};
  Vec3<Pack> apart[packs_held]{};
  Vec3<Pack> gradients[packs_held]{};

  ADJOIN_INLINE int number_on(Side side, int lane) const {
    return side == Side::row ? lanes.rows[lane] : (side == Side::column ? lanes.columns[lane] : 0);
  }

  // Padding reads the first element, and adds nowhere.
  ADJOIN_INLINE int index_of(Side side, int table, int lane) const {
    const int number = adjoin::max(number_on(side, lane), 0);
    return table == no_table ? number : memory.tables[table + number];
  }

  ADJOIN_INLINE int as_index(int which, int lane) const {
    return static_cast<int>(registers.template get<Plain>(which, lane));
  }

  ADJOIN_INLINE Pack where_paired(const Pack& value, int lane) const {
    return adjoin::detail::blend(registers.template get<PlainPack>(paired_register, lane) != 0, value, Pack(0));
  }

  ADJOIN_INLINE void add(const Place& place, int index, const S& value) const {
    if (place.space == Space::cells)
      sinks.accumulator.of(static_cast<Cell>(place.offset)).add(group.group_index(), frame, value);
    else if (place.space == Space::parameters)
      sinks.parameter_gradients.add(frame * memory.parameter_count + place.offset + index, value);
    else
      sinks.sums.add(memory.address(place, frame, index), value);
  }

  ADJOIN_INLINE void add_to_a_copy(const Place& place, int lane, int index, const S& value) const {
    const int copy = static_cast<int>(group.group_index() * tile_size + lane) & (place.copies - 1);
    sinks.sums.add(memory.address(place, frame, index + copy * place.size), value);
  }

  ADJOIN_INLINE void add_gradient(Side side, int table, int lane, const Vec3<S>& gradient) const {
    if (number_on(side, lane) >= 0)
      sinks.gradients.add(frame * memory.atom_count + index_of(side, table, lane), gradient);
  }

  // The fixed registers serve in turn to move the rows' positions into packs, and their gradients out of them.
  template <class Shifts>
  ADJOIN_INLINE void begin_pairs(const Shifts& shifts_of) {
    if (!routine.measures) return;
    detail::each_lane(group, [&](int lane) ADJOIN_LAMBDA {
      const TileShifts shifts = shifts_of(lane);
      const Vec3<S>* const x = memory.positions + frame * memory.atom_count;
      const auto row = adjoin::convert<Vec3<S>>(x[index_of(Side::row, routine.row_atoms, lane)] + shifts.of_row);
      const auto column =
          adjoin::convert<Vec3<S>>(x[index_of(Side::column, routine.column_atoms, lane)] + shifts.of_column);
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
        registers.template set<2>(column_gradient_register + 2 * d, lane, row[d]);
        registers.publish(column_position_register + 2 * d, lane, column[d]);
      });
    });
    detail::each_pack<width>(group, [&](int lane, int held) ADJOIN_LAMBDA {
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
        positions[held][d] = registers.template get<Pack, 2>(column_gradient_register + 2 * d, lane);
        registers.publish(column_gradient_register + 2 * d, lane, Pack(0));
      });
    });
  }

  ADJOIN_INLINE void end_pairs() const {
    detail::each_pack<width>(group, [&](int lane, int held) ADJOIN_LAMBDA {
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
        registers.template set<2>(column_position_register + 2 * d, lane, gradients[held][d]);
      });
    });
    detail::each_lane(group, [&](int lane) ADJOIN_LAMBDA {
      Vec3<S> of_row;
      Vec3<S> of_column;
      adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
        of_row[d] = 2 * registers.template get<S, 2>(column_position_register + 2 * d, lane);
        of_column[d] = -2 * registers.template folded<S>(column_gradient_register + 2 * d, lane);
      });
      add_gradient(Side::row, routine.row_atoms, lane, of_row);
      add_gradient(Side::column, routine.column_atoms, lane, of_column);
    });
  }

  ADJOIN_INLINE static auto has_bit(const std::uint32_t* words, int bit) {
    if constexpr (width == 1)
      return ((*words >> bit) & 1U) != 0;
    else
      return PlainPack::has_any(words, 1U << bit);
  }

  // Sets the separations of this step, and returns the squared distances.
  ADJOIN_INLINE Pack measure(int lane, int held, bool nearest_images) {
    Vec3<Pack> from = positions[held];
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
      from[d] -= registers.template get<Pack, 2>(column_position_register + 2 * d, lane + step);
    });
    if (nearest_images) from -= memory.images.excess(adjoin::stop_gradient(from));
    apart[held] = from;
    return adjoin::norm2(from);
  }

  // Finds the pairs of this step, and says whether there is any. A distance that is NaN counts, so that it is not lost.
  ADJOIN_INLINE bool find_pairs() {
    const auto cutoff2 = static_cast<Plain>(routine.cutoff2);
    std::uint32_t found = 0;
    detail::each_pack<width>(group, [&](int lane, int held) ADJOIN_LAMBDA {
      auto paired = has_bit(lanes.masks + lane, step);
      if (routine.measures) {
        const Pack r2 = measure(lane, held, routine.nearest_images);
        paired = paired && !(adjoin::stop_gradient(r2) >= cutoff2);
        registers.set(distance_register, lane, adjoin::detail::blend(paired, r2, Pack(1)));
      }
      registers.set(paired_register, lane, PlainPack(adjoin::select(paired, Plain(1), Plain(0))));
      found |= registers.bits_of(paired);
    });
    if constexpr (on_gpu) {
      bool any = false;
      const auto votes = group.ballot(group.private_value(found != 0));
      group.each([&](auto item) ADJOIN_LAMBDA { any = votes[item] != 0; });
      return any;
    } else {
      return found != 0;
    }
  }

  ADJOIN_INLINE void add_in_column(int which, int lane, const Pack& value) const {
    registers.template set<2>(which, lane + step, Pack(registers.template get<Pack, 2>(which, lane + step) + value));
  }

  // The slope is that in the squared distance.
  ADJOIN_INLINE void push_apart(int lane, int held, const Pack& slope) {
    const Vec3<Pack> half = slope * apart[held];
    gradients[held] += half;
    adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA { add_in_column(column_gradient_register + 2 * d, lane, half[d]); });
  }

  // The instructions that reach memory, which go lane by lane.
  ADJOIN_INLINE void move(const Instruction& in, bool in_loop) const {
    const Place place = memory.places[in.argument];
    const auto value = [&](int which, int lane) ADJOIN_LAMBDA { return registers.template get<S>(which, lane); };
    const auto on_lanes = [&](const auto& body) ADJOIN_LAMBDA { detail::each_lane(group, body); };
    switch (in.op) {
      case Op::load:
        return on_lanes([&](int lane) ADJOIN_LAMBDA {
          registers.set(in.to, lane, memory.read(place, frame, index_of(place.side, place.table, lane)));
        });
      case Op::index:
        return on_lanes([&](int lane) ADJOIN_LAMBDA {
          registers.set(in.to, lane, S(static_cast<Plain>(index_of(place.side, place.table, lane))));
        });
      case Op::add_to:
        return on_lanes([&](int lane) ADJOIN_LAMBDA {
          if (number_on(place.side, lane) >= 0) add(place, index_of(place.side, place.table, lane), value(in.a, lane));
        });
      case Op::add_at:
        return on_lanes([&](int lane) ADJOIN_LAMBDA {
          const bool counts =
              in_loop ? registers.template get<Plain>(paired_register, lane) != 0 : lanes.rows[lane] >= 0;
          if (counts) add_to_a_copy(place, lane, as_index(in.b, lane), value(in.a, lane));
        });
      case Op::add_gradient:
        return on_lanes([&](int lane) ADJOIN_LAMBDA {
          add_gradient(place.side, place.table, lane, {value(in.a, lane), value(in.b, lane), value(in.c, lane)});
        });
      default:
        auto shares = group.private_value(S(0));
        group.each([&](auto item) ADJOIN_LAMBDA {
          if (lanes.rows[item.lane()] >= 0) shares[item] = value(in.a, item.lane());
        });
        const S total = group.reduce(shares, SumFields{});
        group.once([&]() ADJOIN_LAMBDA { add(place, 0, total); });
    }
  }

  template <class OnPacks, class Result>
  ADJOIN_INLINE void store(const Instruction& in, const OnPacks& on_packs, const Result& result) const {
    on_packs([&](int lane, int held) ADJOIN_LAMBDA { registers.set(in.to, lane, Pack(result(lane, held))); });
  }

  template <class OnPacks>
  ADJOIN_INLINE void apply(Op op, const Instruction& in, const OnPacks& on_packs) const {
    detail::with_function<Pack>(op, [&](const auto& function) ADJOIN_LAMBDA {
      store(in, on_packs, [&](int lane, int /*held*/) ADJOIN_LAMBDA {
        return function(typename Registers<S>::Operands{registers, in, lane});
      });
    });
  }

  // Runs the instruction if it is one of the commonest, and says whether it was.
  template <class OnPacks>
  ADJOIN_INLINE bool run_if_common(const Instruction& in, const OnPacks& on_packs) const {
    if (in.op >= Op::multiply_add) {
      store(in, on_packs, [&](int lane, int /*held*/) ADJOIN_LAMBDA {
        const Pack a = registers.get(in.a, lane);
        const Pack b = registers.get(in.b, lane);
        return in.k * (in.op == Op::multiply_add ? a * b : detail::gated_product(a, b)) +
               in.l * registers.get(in.c, lane);
      });
    } else if (in.op == Op::select) {
      apply(Op::select, in, on_packs);
    } else if (in.op == Op::fetch) {
      store(in, on_packs,
            [&](int lane, int /*held*/) ADJOIN_LAMBDA { return registers.template get<Pack, 2>(in.a, lane + step); });
    } else if (in.op == Op::at_least) {
      apply(Op::at_least, in, on_packs);
    } else if (in.op == Op::divide) {
      apply(Op::divide, in, on_packs);
    } else {
      return false;
    }
    return true;
  }

  // Runs instructions up to the first that reaches beyond its own lane, and returns that. `on_packs(body)` calls
  // `body(lane, held)` for each pack of this thread. The next instruction is read while one runs.
  template <class OnPacks>
  ADJOIN_INLINE const Instruction* calculate(const Instruction* at, const OnPacks& on_packs) const {
    for (Instruction upcoming = *at;; ++at) {
      // Two to a turn, so that each stays in the processor's registers into which it was read.
      Instruction in;
      for (;; at += 2) {
        in = at[1];
        if (!run_if_common(upcoming, on_packs)) {
          in = std::exchange(upcoming, in);
          break;
        }
        upcoming = at[2];
        if (!run_if_common(in, on_packs)) {
          ++at;
          break;
        }
      }
      const auto store = [&](const auto& result) ADJOIN_LAMBDA { this->store(in, on_packs, result); };
      if (in.op > Op::integer_power && in.op < Op::at_least) {
        apply(in.op, in, on_packs);
      } else if (in.op == Op::accumulate) {
        store([&](int lane, int /*held*/)
                  ADJOIN_LAMBDA { return registers.get(in.to, lane) + where_paired(registers.get(in.a, lane), lane); });
      } else if (in.op == Op::lookup) {
        const int table = memory.places[in.argument].offset;
        store([&](int lane, int /*held*/) ADJOIN_LAMBDA {
          return registers.gather(memory.sums, table, registers.template get<PlainPack>(in.a, lane));
        });
      } else if (in.op == Op::separation) {
        store([&](int /*lane*/, int held)
                  ADJOIN_LAMBDA { return in.k == 0 ? apart[held][0] : (in.k == 1 ? apart[held][1] : apart[held][2]); });
      } else {
        return at;
      }
    }
  }

  // A GPU runs them all in one phase. The host has a phase for each, so that it decodes it once for all the packs.
  ADJOIN_INLINE const Instruction* calculate(const Instruction* first) const {
    const Instruction* end = first;
    if constexpr (on_gpu) {
      detail::each_lane(group, [&](int lane) ADJOIN_LAMBDA {
        end = calculate(first, [&](const auto& body) ADJOIN_LAMBDA { body(lane, 0); });
      });
    } else {
      end = calculate(first, [&](const auto& body) ADJOIN_LAMBDA { detail::each_pack<width>(group, body); });
    }
    return end;
  }
};

}  // namespace adjoin::molecular::detail
