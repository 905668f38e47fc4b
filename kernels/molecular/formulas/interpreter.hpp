// The kernel that runs the bytecode of bytecode.hpp. Read `Interpret::operator()`, at the end, first, and then
// `Machine::run`.
#pragma once

#include <adjoin/kernels/molecular/energy/accumulator.hpp>
#include <adjoin/kernels/molecular/energy/tiles.hpp>
#include <adjoin/kernels/molecular/formulas/bytecode.hpp>
#include <adjoin/kernels/molecular/formulas/registers.hpp>

namespace adjoin::molecular::detail {

// What the formulas read.
template <class S>
struct Memory {
  using Plain = PlainOf<S>;

  const Instruction* instructions;
  const Vec<Plain, 2>* immediates;
  const Place* places;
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
    if (place.space != Space::box)
      return (place.space == Space::parameters ? parameters : sums)[address(place, frame, index)];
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
template <class S, class Group, class Sinks>
struct Machine {
  using Plain = PlainOf<S>;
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
      return PlainPack::has_bit(words, bit);
  }

  // Finds the pairs of this step, and says whether there is any. A distance that is NaN counts, so that it is not lost.
  ADJOIN_INLINE bool find_pairs() {
    const auto cutoff2 = static_cast<Plain>(routine.cutoff2);
    PlainPack count = 0;
    detail::each_pack<width>(group, [&](int lane, int held) ADJOIN_LAMBDA {
      auto paired = has_bit(lanes.masks + lane, step);
      if (routine.measures) {
        Vec3<Pack> from = positions[held];
        adjoin::unrolled<3>([&](int d) ADJOIN_LAMBDA {
          from[d] -= registers.template get<Pack, 2>(column_position_register + 2 * d, lane + step);
        });
        if (routine.nearest_images) from -= memory.images.excess(adjoin::stop_gradient(from));
        const Pack r2 = adjoin::norm2(from);
        paired = paired && !(adjoin::stop_gradient(r2) >= cutoff2);
        apart[held] = from;
        registers.set(distance_register, lane, adjoin::detail::blend(paired, r2, Pack(1)));
      }
      const PlainPack flag = adjoin::select(paired, Plain(1), Plain(0));
      registers.set(paired_register, lane, flag);
      count += flag;
    });
    if constexpr (on_gpu) {
      bool any = false;
      const auto votes = group.ballot(group.private_value(count != 0));
      group.each([&](auto item) ADJOIN_LAMBDA { any = votes[item] != 0; });
      return any;
    } else {
      return count.sum() != 0;
    }
  }

  ADJOIN_INLINE void add_in_column(int which, int lane, const Pack& value) const {
    registers.template set<2>(which, lane + step, Pack(registers.template get<Pack, 2>(which, lane + step) + value));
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
          const int copy = static_cast<int>(group.group_index() * tile_size + lane) & (place.copies - 1);
          if (counts)
            sinks.sums.add(memory.address(place, frame, as_index(in.b, lane) + copy * place.size), value(in.a, lane));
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

  template <class Shifts>
  ADJOIN_INLINE void run(const Shifts& shifts_of) {
    const auto on_packs = [&](const auto& body) ADJOIN_LAMBDA { detail::each_pack<width>(group, body); };
    bool in_loop = false;
    Instruction upcoming = memory.instructions[routine.first_instruction];
    for (int next = routine.first_instruction + 1;; ++next) {
      // The next instruction is read while this one runs.
      const Instruction in = std::exchange(upcoming, memory.instructions[next]);
      const auto jump = [&]() ADJOIN_LAMBDA { upcoming = memory.instructions[next = in.argument]; };
      const auto store = [&](const auto& result) ADJOIN_LAMBDA {
        on_packs([&](int lane, int held) ADJOIN_LAMBDA { registers.set(in.to, lane, Pack(result(lane, held))); });
      };
      switch (in.op) {
        case Op::lookup: {
          const S* const table = memory.sums + memory.places[in.argument].offset;
          detail::each_lane(group,
                            [&](int lane) ADJOIN_LAMBDA { registers.set(in.to, lane, table[as_index(in.a, lane)]); });
          break;
        }
        case Op::load:
        case Op::index:
        case Op::add_to:
        case Op::add_at:
        case Op::add_sum:
        case Op::add_gradient:
          move(in, in_loop);
          break;
        case Op::separation:
          store([&, axis = memory.immediates[in.argument][0]](int /*lane*/, int held) ADJOIN_LAMBDA {
            return axis == 0 ? apart[held][0] : (axis == 1 ? apart[held][1] : apart[held][2]);
          });
          break;
        case Op::publish:
          on_packs([&](int lane, int /*held*/)
                       ADJOIN_LAMBDA { registers.publish(in.to, lane, registers.get(in.a, lane)); });
          break;
        case Op::fetch:
          store([&](int lane, int /*held*/)
                    ADJOIN_LAMBDA { return registers.template get<Pack, 2>(in.a, lane + step); });
          break;
        case Op::fold:
          store([&](int lane, int /*held*/) ADJOIN_LAMBDA { return registers.folded(in.a, lane); });
          break;
        case Op::accumulate:
          store([&](int lane, int /*held*/) ADJOIN_LAMBDA {
            return registers.get(in.to, lane) + where_paired(registers.get(in.a, lane), lane);
          });
          break;
        case Op::accumulate_in_column:
          on_packs([&](int lane, int /*held*/)
                       ADJOIN_LAMBDA { add_in_column(in.to, lane, where_paired(registers.get(in.a, lane), lane)); });
          break;
        case Op::push_apart:
          on_packs([&](int lane, int held) ADJOIN_LAMBDA {
            const Vec3<Pack> half = where_paired(registers.get(in.a, lane), lane) * apart[held];
            gradients[held] += half;
            adjoin::unrolled<3>([&](int d)
                                    ADJOIN_LAMBDA { add_in_column(column_gradient_register + 2 * d, lane, half[d]); });
          });
          break;
        case Op::begin_pairs:
          begin_pairs(shifts_of);
          break;
        case Op::next_step:
          in_loop = false;
          while (!in_loop && ++step < end_step) in_loop = find_pairs();
          if (!in_loop) jump();
          break;
        case Op::repeat:
          jump();
          break;
        case Op::end_pairs:
          end_pairs();
          break;
        case Op::stop:
          return;
        default:
          detail::with_function<Pack>(in.op, [&](const auto& function) ADJOIN_LAMBDA {
            store([&](int lane, int /*held*/) ADJOIN_LAMBDA {
              return function(
                  typename Registers<S>::Operands{registers, memory.immediates + in.argument, in.a, in.b, in.c, lane});
            });
          });
      }
    }
  }
};

template <class Accumulator, class Gradients, class ParameterGradients, class Sums>
struct Sinks {
  Accumulator accumulator;
  Gradients gradients;
  ParameterGradients parameter_gradients;
  Sums sums;
};

// The first groups take the round's jobs, frame after frame, and the others the tiles of its neighbour list. Registers
// that do not fit in local memory lie in `spilled`. `MaySpill` is false where that is known not to happen, since a GPU
// reaches local memory faster if the compiler knows that it is local.
template <class S, bool MaySpill>
struct Interpret : InSubgroups {
  static constexpr const char* label = "adjoin::molecular::force_field::formulas";
  using Plain = PlainOf<S>;
  static constexpr int alignment =
      on_gpu ? 1 : 64 / sizeof(Plain);  // In numbers; packs load faster within a cache line.

  Memory<S> memory;
  const Routine* routines;
  const Job* jobs;
  const std::uint32_t* masks;
  Round round;
  int frames;
  Tiles tiles;
  Span<const Vec3<double>> offsets;
  int parts;  // Of each tile of the list.
  Plain* spilled;

  [[nodiscard]] ADJOIN_INLINE Index job_count() const {
    return Index{frames} * round.job_count + tiles.jobs() * parts * round.listed_routine_count;
  }

  template <Workgroup Group, class Accumulator, class Gradients, class ParameterGradients, class Sums>
  ADJOIN_KERNEL void operator()(Group group, Accumulator accumulator, Gradients gradients,
                                ParameterGradients parameter_gradients, Sums sums, auto local_lanes,
                                auto local_numbers) const {
    const Sinks<Accumulator, Gradients, ParameterGradients, Sums> sinks{accumulator, gradients, parameter_gradients,
                                                                        sums};
    TileLanes& lanes = local_lanes.reference({0});
    Plain* numbers = &local_numbers.reference({0});
    if (MaySpill && spilled != nullptr)
      numbers = spilled + group.group_index() * round.registers * Registers<S>::numbers_in_one;
    else
      numbers += -(reinterpret_cast<std::uintptr_t>(numbers) / sizeof(Plain)) % alignment;

    for (Index number = group.group_index(); number < job_count(); number += group.group_count()) {
      const Index beyond = number - Index{frames} * round.job_count;
      const bool listed = beyond >= 0;
      Job job{};
      Tiles::Cursor cursor = Tiles::once(listed || frames == 1 ? 0 : static_cast<int>(number / round.job_count));
      if (listed) {
        // Neighbouring groups take the parts of one tile.
        const Index whole = beyond >> adjoin::lowest_bit(parts);
        const Index tile = round.listed_routine_count == 1 ? whole : whole / round.listed_routine_count;
        job.routine = round.first_listed_routine + static_cast<int>(whole - tile * round.listed_routine_count);
        job.first_step = static_cast<std::uint8_t>((beyond & (parts - 1)) * (tile_size >> adjoin::lowest_bit(parts)));
        job.end_step = static_cast<std::uint8_t>(job.first_step + (tile_size >> adjoin::lowest_bit(parts)));
        cursor = tiles.start(tile);
      } else {
        job = jobs[round.first_job + number - Index{cursor.frame} * round.job_count];
      }
      while (tiles.advance(cursor)) {
        detail::each_lane(group, [&](int lane) ADJOIN_LAMBDA {
          listed ? take_tile(lanes, cursor, lane) : take_job(lanes, job, lane);
        });
        Machine<S, Group, decltype(sinks)> machine{
            group,       sinks, memory, lanes, {numbers}, routines[job.routine], cursor.frame, job.first_step - 1,
            job.end_step};
        machine.run([&](int lane) ADJOIN_LAMBDA {
          return listed && offsets.size() > 0 ? shifts_of(cursor, lane) : TileShifts{};
        });
      }
    }
  }

 private:
  ADJOIN_INLINE static std::uint32_t by_steps(std::uint32_t by_columns, int lane) {
    return (by_columns >> lane) | (by_columns << (-lane & (tile_size - 1)));
  }

  ADJOIN_INLINE void take_job(TileLanes& lanes, const Job& job, int lane) const {
    const auto all = static_cast<std::uint32_t>((std::uint64_t{1} << job.columns) - 1);
    lanes.rows[lane] = lane < job.rows ? job.first_row + lane : -1;
    lanes.columns[lane] = lane < job.columns ? job.first_column + lane : -1;
    lanes.masks[lane] =
        lane < job.rows ? by_steps(job.masks == no_table ? all : all & masks[job.masks + lane], lane) : 0;
  }

  // The neighbours are the rows, and the atoms of the block are the columns.
  ADJOIN_INLINE void take_tile(TileLanes& lanes, const Tiles::Cursor& cursor, int lane) const {
    const Neighbor neighbor = tiles.neighbor(cursor, lane);
    lanes.rows[lane] = neighbor.mask == 0 ? -1 : tiles.atom_in(neighbor.slot, cursor.frame);
    lanes.columns[lane] = tiles.atom_in(neighbor.block * tile_size + lane, cursor.frame);
    lanes.masks[lane] = by_steps(neighbor.mask, lane);
  }

  ADJOIN_INLINE TileShifts shifts_of(const Tiles::Cursor& cursor, int lane) const {
    const Neighbor neighbor = tiles.neighbor(cursor, lane);
    const Index last = offsets.size() - 1;
    return {offsets[adjoin::min(neighbor.slot, last)] +
                adjoin::convert<Vec3<double>>(memory.box.translation(neighbor.image)),
            offsets[adjoin::min(Index{neighbor.block} * tile_size + lane, last)]};
  }
};

}  // namespace adjoin::molecular::detail
