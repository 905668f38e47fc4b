// A mean of integers must not compile.
#include <adjoin/scatter.hpp>

void misuse(adjoin::Queue& queue, adjoin::Span<int> y, adjoin::Span<const int> x) {
  adjoin::scatter_into(queue, adjoin::Mean{}, y, x, x);
}
