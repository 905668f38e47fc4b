// The functions that generated code calls by name: those of the C library, of a GPU's library, and LLVM's own.
#pragma once

#include <llvm/IR/Function.h>

#include <optional>
#include <string>

namespace adjoin::derive {

// The name without its library's prefix and its precision: "sin" for sinf, llvm.sin.f64, __nv_sinf and __ocml_sin_f32.
// Empty if the function is not one that has a spelling.
std::string plain_name(const llvm::Function& function);

// How a call is written in C++, with $0, $1 and $2 for its operands, %0, %1 and %2 for the same as unsigned integers,
// and # for the width in bits of the first.
std::string spelling_of(const llvm::Function& function);

// Whether the function gives a sine and a cosine through pointers.
bool is_sincos(const llvm::Function& function);

}  // namespace adjoin::derive
