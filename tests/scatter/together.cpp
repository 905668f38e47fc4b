// Compiled as one file, these share their headers and most of their kernels.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "cases.cpp"
#include "conversions.cpp"
#include "derivatives.cpp"
#include "order.cpp"
#include "shapes.cpp"
// NOLINTEND(bugprone-suspicious-include)
