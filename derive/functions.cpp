// The table of functions that generated code calls by name.
#include "functions.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Demangle/Demangle.h>

#include "probe.hpp"

namespace adjoin::derive {
namespace {

using namespace llvm;

// These have the same name on the host and on both kinds of GPU, with an f added for floats.
const StringSet<> c_functions{
    "acos",   "acosh", "asin", "asinh", "atan",   "atan2",     "atanh",     "cbrt",   "ceil",      "copysign", "cos",
    "cosh",   "erf",   "erfc", "exp",   "exp10",  "exp2",      "expm1",     "fabs",   "fdim",      "floor",    "fma",
    "fmax",   "fmin",  "fmod", "hypot", "ilogb",  "ldexp",     "lgamma",    "llrint", "llround",   "log",      "log10",
    "log1p",  "log2",  "logb", "lrint", "lround", "nearbyint", "nextafter", "pow",    "remainder", "rint",     "round",
    "scalbn", "sin",   "sinh", "sqrt",  "tan",    "tanh",      "tgamma",    "trunc"};

const StringMap<std::string> other_functions{{"approximate_exp2", "detail::approximate_exp2($0)"},
                                             {"approximate_inverse", "detail::approximate_inverse($0)"},
                                             {"approximate_rsqrt", "detail::approximate_rsqrt($0)"},
                                             {"fast_cos", "adjoin::fast_sin_cos($0).cos"},
                                             {"fast_exp", "adjoin::fast_exp($0)"},
                                             {"fast_sin", "adjoin::fast_sin_cos($0).sin"},
                                             {"native_cos", "adjoin::fast_sin_cos($0).cos"},
                                             {"native_exp", "adjoin::fast_exp($0)"},
                                             {"native_sin", "adjoin::fast_sin_cos($0).sin"},
                                             {"rsqrt", "adjoin::rsqrt($0)"},
                                             {"fmuladd", "$0 * $1 + $2"},
                                             {"maxnum", "std::fmax($0, $1)"},
                                             {"minnum", "std::fmin($0, $1)"},
                                             {"powi", "adjoin::pow($0, $1)"},
                                             {"finite", "adjoin::isfinite($0)"},
                                             {"isfinite", "adjoin::isfinite($0)"},
                                             {"isinf", "adjoin::isinf($0)"},
                                             {"isnan", "adjoin::isnan($0)"},
                                             {"signbit", "std::signbit($0)"},
                                             {"is.fpclass", "(detail::class_of($0) & $1) != 0"},
                                             {"abs", "$0 < 0 ? 0 - %0 : %0"},
                                             {"llabs", "$0 < 0 ? 0 - %0 : %0"},
                                             {"max", "$0 < $1 ? $1 : $0"},
                                             {"min", "$1 < $0 ? $1 : $0"},
                                             {"smax", "$0 < $1 ? $1 : $0"},
                                             {"smin", "$1 < $0 ? $1 : $0"},
                                             {"umax", "%0 < %1 ? %1 : %0"},
                                             {"umin", "%1 < %0 ? %1 : %0"},
                                             {"scmp", "($0 > $1) - ($0 < $1)"},
                                             {"ucmp", "(%0 > %1) - (%0 < %1)"},
                                             {"usub.sat", "%0 > %1 ? %0 - %1 : 0"},
                                             {"fshl", "%2 % # == 0 ? %0 : %0 << %2 % # | %1 >> (# - %2 % #)"},
                                             {"fshr", "%2 % # == 0 ? %1 : %1 >> %2 % # | %0 << (# - %2 % #)"},
                                             {"ctpop", "adjoin::popcount(%0)"},
                                             {"popc", "adjoin::popcount(%0)"},
                                             {"popcll", "adjoin::popcount(%0)"},
                                             {"cttz", "$0 == 0 ? # : adjoin::lowest_bit(%0)"},
                                             {"ctlz", "# - detail::bit_width(%0)"},
                                             {"ffs", "$0 == 0 ? 0 : adjoin::lowest_bit(%0) + 1"},
                                             {"ffsll", "$0 == 0 ? 0 : adjoin::lowest_bit(%0) + 1"}};

bool is_known(StringRef name) { return c_functions.contains(name) || other_functions.contains(name); }

// The name without a library's prefix and suffix, or empty for a function of the user's own.
std::string stem_of(const Function& function) {
  StringRef name = function.getName();
  if (function.isIntrinsic())
    return Intrinsic::getBaseName(function.getIntrinsicID()).substr(std::strlen("llvm.")).str();
  if (name.consume_front("__nv_")) return name.str();
  if (name.consume_front("__ocml_")) return name.ends_with("_f16") ? "" : name.rsplit('_').first.str();
  if (!function.isDeclaration()) return {};
  const std::string signature = demangle(name);
  name = signature;
  return name.consume_front("adjoin::detail::") ? name.split('(').first.str() : signature;
}

}  // namespace

std::string plain_name(const Function& function) {
  std::string stem = stem_of(function);
  if (is_known(stem)) return stem;
  if (!stem.ends_with('f') && !stem.ends_with('d')) return {};
  stem.pop_back();
  return is_known(stem) ? stem : "";
}

std::string spelling_of(const Function& function) {
  const std::string name = plain_name(function);
  if (!c_functions.contains(name)) return other_functions.lookup(name);
  std::string call = text("::", name, function.getArg(0)->getType()->isFloatTy() ? "f(" : "(");
  for (unsigned k = 0; k < function.arg_size(); ++k) call += text(k > 0 ? ", $" : "$", k);
  return call + ")";
}

bool is_sincos(const Function& function) {
  const std::string stem = stem_of(function);
  return !function.isIntrinsic() && (stem == "sincos" || stem == "sincosf");
}

}  // namespace adjoin::derive
