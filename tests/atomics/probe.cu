// One GPU kernel for each entry of the table of atomics, with the table's claim in its name. assembly.py reads them.
#include <adjoin/ad/scalars/dual.hpp>
#include <adjoin/backends/atomics/atomic_ref.hpp>
#include <adjoin/core/complex.hpp>

using namespace adjoin;

// Kind: 0 for integers, 1 for floats, 2 for bfloat16, 3 for values with parts.
template <int Kind, int Bytes, int Op, int Method, class T>
__global__ void probe(T* cell, T* values) {
  constexpr auto op = static_cast<AtomicOp>(Op);
  const AtomicRef<T> ref(cell + threadIdx.x);
  T value = values[threadIdx.x];
  if constexpr (op == AtomicOp::load) value = ref.load();
  if constexpr (op == AtomicOp::store) ref.store(value);
  if constexpr (op == AtomicOp::exchange) value = ref.exchange(value);
  if constexpr (op == AtomicOp::compare_exchange) ref.compare_exchange(value, values[99]);
  if constexpr (op == AtomicOp::add) value = ref.fetch_add(value);
  if constexpr (op == AtomicOp::sub) value = ref.fetch_sub(value);
  if constexpr (op == AtomicOp::mul) value = ref.fetch_mul(value);
  if constexpr (op == AtomicOp::div) value = ref.fetch_div(value);
  if constexpr (op == AtomicOp::min) value = ref.fetch_min(value);
  if constexpr (op == AtomicOp::max) value = ref.fetch_max(value);
  if constexpr (op == AtomicOp::bit_and) value = ref.fetch_and(value);
  if constexpr (op == AtomicOp::bit_or) value = ref.fetch_or(value);
  if constexpr (op == AtomicOp::bit_xor) value = ref.fetch_xor(value);
  if constexpr (op == AtomicOp::modify)
    value = ref.fetch_modify([&](const T& old) { return static_cast<T>(old + old + value); });
  values[threadIdx.x] = value;
}

template <int Kind, class T, int Op = 0>
void instantiate(const void** kernels) {
  constexpr AtomicMethod method = atomic_method<T>(static_cast<AtomicOp>(Op));
  if constexpr (method != AtomicMethod::refused) {
    kernels[Op] = reinterpret_cast<const void*>(&probe<Kind, sizeof(T), Op, static_cast<int>(method), T>);
  }
  if constexpr (Op < static_cast<int>(AtomicOp::modify)) instantiate<Kind, T, Op + 1>(kernels);
}

template <int Kind, class... T>
void instantiate_all(const void** kernels) {
  (instantiate<Kind, T>(kernels), ...);
}

void all_probes(const void** kernels) {
  instantiate_all<0, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
                  std::uint64_t>(kernels);
  instantiate_all<1, Half, float, double>(kernels);
  instantiate_all<2, BFloat16>(kernels);
  instantiate_all<3, Complex<float>, Complex<double>, Vec3<float>, Vec<float, 4>, Dual<float>, Dual<double>,
                  Dual<float, 8>>(kernels);
}
