// Connects each call of `reverse` in a source file with the adjoint that was generated for it.
//
// The file is compiled twice (see derive/main.cpp). The first time, for the generator, each call only instantiates its
// probe. The second time, ADJOIN_DETAIL_ADJOINTS names the header that the generator wrote, whose table belongs to this
// file alone. Without the generator the table is empty, and every call goes to the tape.
#pragma once

#include <adjoin/ad/generated/adjoint.hpp>
#include <adjoin/ad/generated/broadcast_seeds.hpp>
#include <adjoin/ad/generated/payload.hpp>
#include <adjoin/ad/reverse/reverse_arguments.hpp>

#if ADJOIN_DETAIL_DERIVING
#include <adjoin/ad/generated/probe.hpp>
#endif

#ifdef ADJOIN_DETAIL_ADJOINTS
#include <adjoin/ad/generated/pass.hpp>

#include ADJOIN_DETAIL_ADJOINTS
#else
namespace adjoin::detail {

struct NoAdjoints {
  static constexpr int count = 0;
  static std::span<const GeneratedAdjoint> all() { return {}; }
  static constexpr bool covers(std::uint64_t /*fingerprint*/) { return ADJOIN_DETAIL_DERIVING; }
};
using AdjointsOfFile = NoAdjoints;

}  // namespace adjoin::detail
#endif

namespace adjoin::detail {

// Whether the call is sure to find its adjoint, so that no tape need be compiled for it.
template <class Adjoints, class Call>
inline constexpr bool is_covered = Adjoints::covers(fingerprint_of<Call>);

// The call's adjoint, or null. The table is a parameter so that the linker keeps each file's look-up apart.
template <class Adjoints, class Call>
const GeneratedAdjoint* adjoint_of() {
#if ADJOIN_DETAIL_DERIVING
  static_cast<void>(&adjoint_probe<Call>);
#endif
  static const GeneratedAdjoint* const adjoint = detail::find_adjoint(Adjoints::all(), typeid(Call), layout_of<Call>);
  return adjoint;
}

// Calls `list(slot)` for each array that `count_arrays` counts.
template <class Real, class Argument, class List>
void list_slots(const Argument& argument, const List& list) {
  detail::for_each_array(argument, [&](const auto& span) { list(detail::slot_of(span)); });
}
template <class Real, class T, class Layout, class List>
void list_slots(const Local<T, Layout>& local, const List& list) {
  using Elements = LocalElements<Real, T>;
  for (const std::size_t bytes :
       {sizeof(typename Elements::Stored), Elements::is_active ? sizeof(typename Elements::Adjoint) : 0})
    list(ArraySlot{.local_bytes =
                       bytes == 0 ? 0 : detail::byte_count(detail::extents_of(local.layout.extents()), bytes)});
}

template <bool KeepSums, class Kernel, int Rank, class... Arguments>
void run_generated(Queue& queue, const GeneratedAdjoint& adjoint, const Kernel& kernel, const NDRange<Rank>& range,
                   const ReverseControl& control, const Arguments&... arguments) {
  const std::string& label = detail::label_of<NamedAfter<Kernel>>();
  using Form = FormOf<Kernel, Rank, !IsItemKernel<Kernel, Rank, Arguments...>>;
  Grid<Rank> grid = detail::plan_grid<Form, Kernel>(queue, label, range);
  // Binding the arguments as the tape would checks their shapes.
  Request request{queue, label, detail::extents_of(range.extents), detail::extents_of(range.origin)};
  const auto check = [&]<class Bound>(const Bound& bound) { static_cast<void>(Binding<Bound>(bound, request)); };
  (check(detail::reverse_argument<KeepSums>(arguments, label)), ...);

  constexpr std::size_t count = (detail::count_arrays<Arguments>() + ...);
  std::array<ArraySlot, count> arrays;
  std::array<bool, count> is_aliased{};
  std::size_t next = 0;
  int position = 0;
  const auto list = [&](const ArraySlot& array) {
    is_aliased[next] = ((control.aliased >> position) & 1) != 0;
    arrays[next++] = array;
  };
  ((detail::list_slots<typename TapeScalar<float, Arguments...>::Type>(arguments, list), ++position), ...);

  const Payload<KeepSums, Rank, Kernel, Arguments...> payload{Reporter(queue, label.c_str(), detail::language_faults()),
                                                              control.reporter,
                                                              control.aliased,
                                                              kernel,
                                                              {{arguments}...}};
  detail::run_adjoint(queue, adjoint,
                      {.label = label,
                       .payload = &payload,
                       .arrays = arrays,
                       .is_aliased = is_aliased,
                       .extents = detail::extents_of(grid.extents),
                       .origin = detail::extents_of(grid.origin),
                       .group_shape = grid.shape.components,
                       .group_count = grid.group_count,
                       .is_phased = Form::phased,
                       .groups_per_worker = Form::groups_per_worker,
                       .waits = !declares_tape_capacity<Kernel>});
}

}  // namespace adjoin::detail
