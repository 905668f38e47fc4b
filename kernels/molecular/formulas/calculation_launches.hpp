// The members of `Calculation`. Each precision instantiates them in a source file of its own.
#pragma once

#include <adjoin/kernels/molecular/formulas/calculation.hpp>
#include <adjoin/kernels/molecular/formulas/interpreter.hpp>

namespace adjoin::molecular::detail {

template <class S>
Calculation<S>::Calculation(Queue& queue, std::shared_ptr<Formulas> formulas, Index frames, bool deterministic)
    : formulas_(std::move(formulas)),
      arrays_(detail::arrays_of(*formulas_)),
      frames_(frames),
      tables_(adjoin::to_device(queue, *arrays_.tables)),
      constants_(adjoin::to_device(queue, std::vector<Plain>(arrays_.constants->begin(), arrays_.constants->end()))),
      sums_(queue, arrays_.derived_count + frames * arrays_.value_count, deterministic) {}

template <class S>
auto Calculation<S>::plan_for(Queue& queue, const Extras& extras) -> const UploadedPlan& {
  auto& uploaded = plans_.at((extras.energy ? 1 : 0) + (extras.virial ? 2 : 0) + (extras.parameter_gradients ? 4 : 0));
  if (!uploaded) {
    Plan made = detail::plan(*formulas_, extras, virial_cell);
    std::vector<Instruction<Plain>> instructions;
    for (const auto& [op, to, a, b, c, argument, k, l] : made.instructions)
      instructions.push_back({op, to, a, b, c, argument, static_cast<Plain>(k), static_cast<Plain>(l)});
    instructions.push_back({Op::stop});  // The interpreter reads one ahead.
    uploaded = {adjoin::to_device(queue, instructions),
                adjoin::to_device(queue, made.places),
                adjoin::to_device(queue, made.series),
                adjoin::to_device(queue, made.routines),
                adjoin::to_device(queue, made.jobs),
                adjoin::to_device(queue, made.masks),
                std::move(made.rounds)};
  }
  return *uploaded;
}

template <class S>
void Calculation<S>::run_round(Queue& queue, const Arguments& arguments, const UploadedPlan& plan, const Round& round) {
  const ListState& list = round.list < 0 ? no_list_ : ListAccess::state(arguments.lists[round.list]);
  const Memory<S> memory{plan.instructions.data(),
                         plan.places.data(),
                         plan.series.data(),
                         tables_.data(),
                         constants_.data(),
                         arguments.parameters.data(),
                         arguments.positions.data(),
                         sums_.values().data(),
                         adjoin::convert<Lattice<Plain>>(arguments.boundary.value_or(Box{})),
                         Images<Plain>(arguments.boundary),
                         arguments.positions.size() / frames_,
                         arguments.parameters.size(),
                         arrays_.derived_count,
                         arrays_.value_count};
  const Index numbers = Index{round.registers} * Registers<S>::numbers_in_one;
  const Index room = InSubgroups::local_bytes_in(queue) - Index{sizeof(TileLanes)} - 2 * 64;
  const bool spills = numbers * Index{sizeof(Plain)} > room;

  const auto launch_as = [&]<bool MaySpill>(std::bool_constant<MaySpill> /*may_spill*/) {
    using Kernel = Interpret<S, MaySpill>;
    Kernel kernel{{},
                  memory,
                  plan.routines.data(),
                  plan.jobs.data(),
                  plan.masks.data(),
                  round,
                  round.derives ? 1 : static_cast<int>(frames_),
                  Tiles(list),
                  list.offsets,
                  parts_of_tile(list.usual_tile_count(), interpreted_groups),
                  nullptr};
    Index groups = kernel.job_count();
    if (spills) {
      // Fewer groups then take the jobs in turn, which keeps their registers within 256 MiB.
      const Index enough = Index{on_gpu ? 24 : 1} * queue.info().compute_units;
      groups = std::min({groups, enough, (Index{1} << 28) / (numbers * Index{sizeof(Plain)}) + 1});
      kernel.spilled = adjoin::detail::workspace_span(queue, spilled_, groups * numbers).data();
    }
    adjoin::launch(queue, kernel, groups * tile_size, arguments.cells->accumulator(unused_cell, false),
                   arguments.gradient->adder(round.adds_gradient),
                   arguments.parameter_gradients->adder(round.adds_parameter_gradient), sums_.adder(round.adds_values),
                   adjoin::local<TileLanes, 1>(), adjoin::local<Plain>((spills ? 0 : numbers) + Kernel::alignment));
  };
  if constexpr (on_gpu && std::same_as<S, float>) {
    if (!spills) return launch_as(std::false_type{});
  }
  launch_as(std::true_type{});
}

template <class S>
void Calculation<S>::run(Queue& queue, const Arguments& arguments) {
  const UploadedPlan& plan = plan_for(queue, arguments.extras);
  const bool derives = !std::exchange(has_derived_, false) || !arguments.same_parameters;
  const auto adds_values = [](const Round& round) { return round.adds_values && !round.derives; };
  if (derives)
    sums_.clear(queue);
  else if (std::any_of(plan.rounds.begin(), plan.rounds.end(), adds_values))
    adjoin::clear(queue, sums_.values().rows(arrays_.derived_count, frames_ * arrays_.value_count));
  for (const Round& round : plan.rounds) {
    if (round.derives && !derives) continue;
    run_round(queue, arguments, plan, round);
    if (round.adds_values) sums_.flush(queue);
  }
  has_derived_ = true;
}

}  // namespace adjoin::molecular::detail
