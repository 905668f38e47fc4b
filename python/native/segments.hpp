// Scatter and gather of the rows of dense matrices, for the types that Python's arrays have.
#pragma once

#include "call.hpp"

namespace adjoin::python {

enum class RowOperation { gather, sum, mean, min, max };

struct Plan;

// `rows` indices that point into `size` rows, as an array or as a plan.
struct RowIndices {
  Index rows;
  Index size;
  Buffer array;
  const Plan* plan;
};

std::shared_ptr<const Plan> make_plan(Call& call, const RowIndices& indices);

void move_rows(Call& call, RowOperation operation, const Buffer& result, const Buffer& source, Index columns,
               const RowIndices& indices);

}  // namespace adjoin::python
