// The kernel that runs the bytecode of bytecode.hpp. Read `Interpret::operator()` first, and then `run_routine`.
#pragma once

#include <adjoin/kernels/molecular/energy/tiles.hpp>
#include <adjoin/kernels/molecular/formulas/series.hpp>

namespace adjoin::molecular::detail {

// A GPU would wait for memory at each instruction, the first time that a multiprocessor meets it. So the lanes first
// read the whole routine into the cache together. This returns 1, in a way that keeps the compiler from dropping that.
template <class Machine>
ADJOIN_INLINE int one_after_prefetch(const Machine& machine, const Routine& next, int lane) {
  constexpr int most_instructions = on_gpu ? 1024 : 0;
  const auto bits_of = [&](int first, int end, const auto& read) ADJOIN_LAMBDA {
    int bits = 0;
    for (int at = first + lane; at < adjoin::min(end, first + most_instructions); at += tile_size) bits |= read(at);
    return bits;
  };
  const auto& memory = machine.memory;
  const int bits = bits_of(machine.routine.first_instruction, next.first_instruction,
                           [&](int at) ADJOIN_LAMBDA { return memory.instructions[at].to; }) |
                   bits_of(machine.routine.first_place, next.first_place,
                           [&](int at) ADJOIN_LAMBDA { return memory.places[at].offset; });
  return bits < 0 ? 0 : 1;
}

template <class Machine, class Shifts>
ADJOIN_INLINE void run_routine(Machine& machine, const Routine& following, const Shifts& shifts_of) {
  const auto& registers = machine.registers;
  const auto on_packs = [&](const auto& body) ADJOIN_LAMBDA { detail::each_pack<Machine::width>(machine.group, body); };
  on_packs([&](int lane, int /*held*/) ADJOIN_LAMBDA {
    registers.set(one_register, lane, typename Machine::Pack(detail::one_after_prefetch(machine, following, lane)));
  });
  bool in_loop = false;
  for (const auto* next = machine.memory.instructions + machine.routine.first_instruction;;) {
    next = machine.calculate(next);
    const auto in = *next++;
    switch (in.op) {
      case Op::publish:
        on_packs([&](int lane, int /*held*/)
                     ADJOIN_LAMBDA { registers.publish(in.to, lane, registers.get(in.a, lane)); });
        break;
      case Op::fold:
        on_packs([&](int lane, int /*held*/)
                     ADJOIN_LAMBDA { registers.set(in.to, lane, registers.folded(in.a, lane)); });
        break;
      case Op::accumulate_in_column:
        on_packs([&](int lane, int /*held*/) ADJOIN_LAMBDA {
          machine.add_in_column(in.to, lane, machine.where_paired(registers.get(in.a, lane), lane));
        });
        break;
      case Op::push_apart:
        on_packs([&](int lane, int held) ADJOIN_LAMBDA {
          machine.push_apart(lane, held, machine.where_paired(registers.get(in.a, lane), lane));
        });
        break;
      case Op::begin_pairs:
        machine.begin_pairs(shifts_of);
        break;
      case Op::next_step:
        in_loop = false;
        while (!in_loop && ++machine.step < machine.end_step) in_loop = machine.find_pairs();
        if (in_loop) break;
        [[fallthrough]];
      case Op::repeat:
        next = machine.memory.instructions + in.argument;
        break;
      case Op::end_pairs:
        machine.end_pairs();
        break;
      case Op::series:
        SeriesLoop<Machine>{machine, machine.memory.series[in.argument]}.run();
        break;
      case Op::stop:
        return;
      default:
        machine.move(in, in_loop);
    }
  }
}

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
        detail::run_routine(machine, routines[job.routine + 1], [&](int lane) ADJOIN_LAMBDA {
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
