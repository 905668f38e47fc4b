// The instruction `series`: the loop over a tile's steps for a `Series`, with its derivatives written out.
#pragma once

#include <adjoin/kernels/molecular/formulas/machine.hpp>
#include <adjoin/kernels/molecular/system/potentials.hpp>

namespace adjoin::molecular::detail {

template <class Machine>
struct SeriesLoop {
  using S = typename Machine::S;
  using Plain = typename Machine::Plain;
  using Pack = typename Machine::Pack;
  using PlainPack = typename Machine::PlainPack;
  static constexpr int width = Machine::width;
  static constexpr int charged_terms = Series::term_count - Series::table_count;

  // Of two atoms, that of the higher order is the first.
  template <class Whole, class Real>
  struct Atom {
    Whole kind;
    Whole order;
    Real charge;
  };

  Machine& machine;
  const Series& series;
  // What each pair needs of the series, kept in registers.
  Vec<int, Series::table_count> tables{};
  Plain kind_count = 0;
  bool forces_only = false;  // And no switch.
  Atom<PlainPack, Pack> rows[Machine::packs_held]{};
  Pack factors[charged_terms]{};

  ADJOIN_INLINE void run() {
    start();
    const auto cutoff2 = static_cast<Plain>(machine.routine.cutoff2);
    while (++machine.step < machine.end_step) {
      detail::each_pack<width>(machine.group, [&](int lane, int held) ADJOIN_LAMBDA {
        const Pack r2 = machine.measure(lane, held, false);
        const auto paired =
            machine.has_bit(machine.lanes.masks + lane, machine.step) && !(adjoin::stop_gradient(r2) >= cutoff2);
        if (machine.registers.bits_of(paired) != 0)
          interact(lane, held, paired, adjoin::detail::blend(paired, r2, Pack(1)));
      });
    }
  }

  // A kind is rounded and kept within the tables as any index of a discrete table is, and NaN gives 0.
  ADJOIN_INLINE Atom<Plain, S> atom_on(Side side, int lane) const {
    const int number = machine.index_of(side, no_table, lane);
    const S* const parameters = machine.memory.parameters + number;
    Plain kind = 0;
    if (series.kinds != Series::absent)
      kind = adjoin::floor(adjoin::stop_gradient(parameters[series.kinds]) + Plain(0.5));
    return {kind >= 0 ? adjoin::min(kind, static_cast<Plain>(series.kind_count - 1)) : 0,
            static_cast<Plain>(series.later_is_first ? number : -number),
            series.charges == Series::absent ? S(0) : parameters[series.charges]};
  }

  // The registers of the sums first serve to move the rows into packs.
  ADJOIN_INLINE void start() {
    const auto& registers = machine.registers;
    detail::each_lane(machine.group, [&](int lane) ADJOIN_LAMBDA {
      const auto row = atom_on(Side::row, lane);
      const auto column = atom_on(Side::column, lane);
      registers.set(virial_register, lane, row.kind);
      registers.set(virial_register + 1, lane, row.order);
      registers.set(virial_register + 2, lane, row.charge);
      registers.publish(column_kind_register, lane, column.kind);
      registers.publish(column_order_register, lane, column.order);
      registers.publish(column_charge_register, lane, column.charge);
    });
    detail::each_pack<width>(machine.group, [&](int lane, int held) ADJOIN_LAMBDA {
      rows[held] = {registers.template get<PlainPack>(virial_register, lane),
                    registers.template get<PlainPack>(virial_register + 1, lane),
                    registers.get(virial_register + 2, lane)};
      adjoin::unrolled<series_register_count - by_column_charge_register>(
          [&](int k) ADJOIN_LAMBDA { registers.set(by_column_charge_register + k, lane, Pack(0)); });
    });
    adjoin::unrolled<Series::table_count>([&](int k) ADJOIN_LAMBDA { tables[k] = series.coefficients[k]; });
    adjoin::unrolled<charged_terms>([&](int k) ADJOIN_LAMBDA {
      factors[k] = coefficient(series.coefficients[Series::table_count + k], PlainPack(0));
    });
    kind_count = static_cast<Plain>(series.kind_count);
    const auto [energy, virial, parameter_gradients] = series.extras;
    forces_only = !energy && !virial && !parameter_gradients && series.inverse_switch_width == 0;
  }

  ADJOIN_INLINE Pack coefficient(int table, const PlainPack& index) const {
    return table == Series::absent ? Pack(0) : machine.registers.gather(machine.memory.sums, table, index);
  }

  template <class Condition>
  ADJOIN_INLINE void interact(int lane, int held, const Condition& paired, const Pack& r2) {
    const auto& registers = machine.registers;
    const auto if_paired = [&](const Pack& value)
                               ADJOIN_LAMBDA { return adjoin::detail::blend(paired, value, Pack(0)); };
    const auto add = [&](int which, const Pack& value) ADJOIN_LAMBDA {
      registers.set(which, lane, Pack(registers.get(which, lane) + if_paired(value)));
    };
    const Atom<PlainPack, Pack>& row = rows[held];
    const int at = lane + machine.step;
    const Atom<PlainPack, Pack> column{registers.template get<PlainPack, 2>(column_kind_register, at),
                                       registers.template get<PlainPack, 2>(column_order_register, at),
                                       registers.template get<Pack, 2>(column_charge_register, at)};
    const PlainPack index = adjoin::select(row.order >= column.order, row.kind + kind_count * column.kind,
                                           column.kind + kind_count * row.kind);

    const Pack u = adjoin::fast_rsqrt(r2);
    const Pack u2 = u * u;
    const Pack u4 = u2 * u2;
    const Pack u6 = u4 * u2;
    const Pack twelfth = coefficient(tables[0], index) * u6;
    const Pack sixth = coefficient(tables[1], index);
    const Pack fourth = coefficient(tables[2], index);
    const Pack charges = row.charge * column.charge;
    Pack slope =
        charges * (factors[2] - Plain(0.5) * factors[0] * u * u2) - u6 * (2 * fourth + u2 * (3 * sixth + 6 * twelfth));
    if (forces_only) return machine.push_apart(lane, held, if_paired(slope));

    const Pack coulomb = factors[0] * u + factors[1] + factors[2] * r2;
    // The constant term has no slope, and on the host its look-up is dear.
    const bool needs_constant = width == 1 || series.extras.energy || series.inverse_switch_width != 0;
    const Pack energy = u4 * (fourth + u2 * (sixth + twelfth)) +
                        coefficient(needs_constant ? tables[3] : Series::absent, index) + charges * coulomb;
    Pack share = 1;
    if (series.inverse_switch_width != 0) {
      const auto fade =
          Switch<Plain>{static_cast<Plain>(series.switching_distance), static_cast<Plain>(series.inverse_switch_width)};
      const auto [value, by_r2] = adjoin::value_and_derivative(fade, r2);
      slope = value * slope + by_r2 * energy;
      share = value;
    }
    machine.push_apart(lane, held, if_paired(slope));
    add(energy_register, share * energy);
    if (series.extras.virial) {
      int k = 0;
      adjoin::for_each_scalar([&](const Pack& part) ADJOIN_LAMBDA { add(virial_register + k++, part); },
                              detail::virial_of(machine.apart[held], 2 * slope * machine.apart[held]));
    }
    if (!series.extras.parameter_gradients) return;
    if (series.charges != Series::absent) {
      add(by_row_charge_register, share * coulomb * column.charge);
      machine.add_in_column(by_column_charge_register, lane, if_paired(share * coulomb * row.charge));
      add(by_coefficient_register, share * charges * u);
      add(by_coefficient_register + 1, share * charges);
      add(by_coefficient_register + 2, share * charges * r2);
    }
    const Pack slopes[Series::table_count]{share * u6 * u6, share * u6, share * u4, share};
    for (std::uint32_t bits = registers.bits_of(paired); bits != 0; bits &= bits - 1) {
      const int within = width == 1 ? 0 : adjoin::lowest_bit(bits);
      const Plain cell = registers.in_lane(index, within);
      const auto add_slopes = [&](const auto& slope_of) ADJOIN_LAMBDA {
        adjoin::unrolled<Series::table_count>([&](int term) ADJOIN_LAMBDA {
          if (series.adjoints[term] == Series::absent) return;
          const Place adjoint{.space = Space::values,
                              .copies = static_cast<std::uint16_t>(series.copies),
                              .offset = series.adjoints[term],
                              .size = series.kind_count * series.kind_count};
          machine.add_to_a_copy(adjoint, lane, static_cast<int>(cell), slope_of(term));
        });
      };
      if constexpr (width > 1 && std::floating_point<S>) {
        // A pack's pairs are mostly of a few kinds, so all those of this kind are taken at once.
        const auto same = paired && index == cell;
        const auto of = [&](int term) ADJOIN_LAMBDA { return adjoin::detail::blend(same, slopes[term], Pack(0)); };
        const Vec3<S> sums = Pack::sums(of(0), of(1), of(2));
        add_slopes([&](int term) ADJOIN_LAMBDA { return term < 3 ? sums[term] : of(term).sum(); });
        bits = (bits & ~registers.bits_of(same)) | 1U << within;
      } else {
        add_slopes([&](int term) ADJOIN_LAMBDA { return registers.in_lane(slopes[term], within); });
      }
    }
  }
};

}  // namespace adjoin::molecular::detail
