// Chooses the element type, the operator and the kind of indices, and calls the library's scatter or gather.
#include "segments.hpp"

#include <adjoin/scatter.hpp>

namespace adjoin::python {

struct Plan {
  ScatterPlan<> plan;
};

namespace {

// A plan's indices have been checked. The others are checked as the kernel runs, so the call waits to learn of that.
template <class Visit>
auto with_array(Call& call, const RowIndices& indices, const Visit& visit) {
  call.wait_at_end();
  if (indices.array.number == Number::int32) return visit(call.input<std::int32_t>(indices.array, indices.rows));
  return visit(call.input<std::int64_t>(indices.array, indices.rows));
}

template <class T>
Span<T, 2> as_matrix(Span<T> all, Index rows, Index columns) {
  require_size("adjoin", "an array of rows", all.size(), rows * columns);
  return {all.data(), rows, columns};
}

template <class T>
void move_rows_of(Call& call, RowOperation operation, const Buffer& result, const Buffer& source, Index columns,
                  const RowIndices& indices) {
  const bool gathers = operation == RowOperation::gather;
  const Index to_rows = gathers ? indices.rows : indices.size;
  const Index from_rows = gathers ? indices.size : indices.rows;
  const auto to = as_matrix(call.output<T>(result, to_rows * columns), to_rows, columns);
  const auto from = as_matrix(call.input<T>(source, from_rows * columns), from_rows, columns);
  const auto run = [&](const auto& given) {
    const auto limit = [](double sign) {
      if constexpr (std::integral<T>)
        return sign > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
      else
        return static_cast<T>(static_cast<float>(sign) * std::numeric_limits<float>::infinity());
    };
    if (gathers) gather_into(call.queue(), to, from, given);
    if (operation == RowOperation::sum) scatter_into(call.queue(), Sum{}, to, from, given, {.initial = T{}});
    if constexpr (!std::integral<T>) {
      if (operation == RowOperation::mean) scatter_into(call.queue(), Mean{}, to, from, given, {.initial = T{}});
    }
    if (operation == RowOperation::min) scatter_into(call.queue(), Min{}, to, from, given, {.initial = limit(1)});
    if (operation == RowOperation::max) scatter_into(call.queue(), Max{}, to, from, given, {.initial = limit(-1)});
  };
  if (indices.plan != nullptr)
    run(indices.plan->plan);
  else
    with_array(call, indices, run);
}

}  // namespace

std::shared_ptr<const Plan> make_plan(Call& call, const RowIndices& indices) {
  return with_array(call, indices, [&](const auto& array) {
    return std::make_shared<const Plan>(Plan{ScatterPlan(call.queue(), array, indices.size)});
  });
}

void move_rows(Call& call, RowOperation operation, const Buffer& result, const Buffer& source, Index columns,
               const RowIndices& indices) {
  switch (result.number) {
    case Number::float16:
      return move_rows_of<Half>(call, operation, result, source, columns, indices);
    case Number::bfloat16:
      return move_rows_of<BFloat16>(call, operation, result, source, columns, indices);
    case Number::float32:
      return move_rows_of<float>(call, operation, result, source, columns, indices);
    case Number::int32:
      return move_rows_of<std::int32_t>(call, operation, result, source, columns, indices);
    default:
      return move_rows_of<double>(call, operation, result, source, columns, indices);
  }
}

}  // namespace adjoin::python
