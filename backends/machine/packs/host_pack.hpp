// A pack of reals on the compilers' vector types, as wide as the instructions that the file is compiled for.
#pragma once

#include <adjoin/backends/machine/packs/pack_math.hpp>
#include <adjoin/core/vec.hpp>
#include <cmath>

namespace adjoin::detail {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

// Files that are compiled for different instructions differ in it, so a kernel that uses it has it in its type.
template <std::floating_point T>
constexpr int pack_width = sizeof(T) <= 8 ? vector_bytes / sizeof(T) : 1;

template <class T, int N>
struct VectorOf {
  // NOLINTBEGIN(modernize-use-using): g++ needs a typedef.
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(N * sizeof(T)), aligned(alignof(T))));
  // NOLINTEND(modernize-use-using)
};

template <std::floating_point T, int N>
struct Pack;

// What comparing packs gives.
template <class T, int N>
struct Mask {
  using Values = Pack<T, N>;
  using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using Native = typename VectorOf<Integer, N>::Type;
  Native lanes;

  ADJOIN_INLINE Mask(bool all) : lanes(Native{} - Integer{all}) {}
  ADJOIN_INLINE explicit Mask(Native native) : lanes(native) {}

  // Lane 0 is the lowest bit.
  ADJOIN_INLINE static Mask from_bits(std::uint32_t bits) {
    return [=]<int... I>(std::integer_sequence<int, I...>) ADJOIN_LAMBDA {
      return Mask((Native{Integer{1} << I...} & static_cast<Integer>(bits)) != 0);
    }(std::make_integer_sequence<int, N>{});
  }

  [[nodiscard]] ADJOIN_INLINE std::uint32_t bits() const {
#if defined(__AVX512DQ__)
    if constexpr (sizeof(lanes) == 64)
      return sizeof(T) == 4 ? _mm512_movepi32_mask(__m512i(lanes)) : _mm512_movepi64_mask(__m512i(lanes));
#endif
#if defined(__AVX2__)
    if constexpr (sizeof(lanes) == 32)
      return sizeof(T) == 4 ? _mm256_movemask_ps(__m256(lanes)) : _mm256_movemask_pd(__m256d(lanes));
#endif
    std::uint32_t all = 0;
    for (int lane = 0; lane < N; ++lane) all |= static_cast<std::uint32_t>(lanes[lane]) & (1U << lane);
    return all;
  }

  ADJOIN_INLINE friend Mask operator!(Mask a) { return Mask(~a.lanes); }
  ADJOIN_INLINE friend Mask operator&&(Mask a, Mask b) { return Mask(a.lanes & b.lanes); }
  ADJOIN_INLINE friend Mask operator||(Mask a, Mask b) { return Mask(a.lanes | b.lanes); }

  template <std::same_as<bool> Bool>
  explicit operator Bool() const {
    static_assert(never<Bool>,
                  "adjoin: a pair potential sees several pairs at once; use select in place of if, or declare "
                  "'static constexpr bool branches = true'");
    return false;
  }
};

// The functions of math.hpp take a pack through its members: its own where it has one, or else `map`.
template <std::floating_point T, int N>
struct Pack {
  using Lane = T;
  using Condition = Mask<T, N>;
  using Native = typename VectorOf<T, N>::Type;
  static constexpr int width = N;
  Native lanes;

  Pack() = default;
  ADJOIN_INLINE explicit Pack(Native native) : lanes(native) {}
  template <Arithmetic S>
  ADJOIN_INLINE Pack(S all) : lanes(static_cast<T>(all) - Native{}) {}

  // The address needs no more alignment than one lane does.
  ADJOIN_INLINE static Pack load(const T* from) {
    return Pack(*reinterpret_cast<const typename VectorOf<T, N>::Unaligned*>(from));
  }
  ADJOIN_INLINE void store(T* to) const { *reinterpret_cast<typename VectorOf<T, N>::Unaligned*>(to) = lanes; }

  // The numbers that lie this pack's whole numbers of strides after `first`.
  ADJOIN_INLINE Pack gather(const T* first, int stride) const {
    const auto at = __builtin_convertvector(lanes, typename VectorOf<std::int32_t, N>::Type) * stride;
#if defined(__AVX512F__)
    if constexpr (N == 16) return Pack(Native(_mm512_mask_i32gather_ps(__m512{}, 0xffff, __m512i(at), first, 4)));
#endif
    return [&]<int... I>(std::integer_sequence<int, I...>)
               ADJOIN_LAMBDA { return Pack(Native{first[at[I]]...}); }(std::make_integer_sequence<int, N>{});
  }

  // Whether each of N words has any of the bits.
  ADJOIN_INLINE static Condition has_any(const std::uint32_t* words, std::uint32_t bits) {
    const auto all = *reinterpret_cast<const typename VectorOf<std::uint32_t, N>::Unaligned*>(words);
    return Condition(__builtin_convertvector(all & bits, typename Condition::Native) != 0);
  }

  ADJOIN_INLINE friend Pack operator-(Pack a) { return Pack(-a.lanes); }
  ADJOIN_INLINE friend Pack operator+(Pack a, Pack b) { return Pack(a.lanes + b.lanes); }
  ADJOIN_INLINE friend Pack operator-(Pack a, Pack b) { return Pack(a.lanes - b.lanes); }
  ADJOIN_INLINE friend Pack operator*(Pack a, Pack b) { return Pack(a.lanes * b.lanes); }
  ADJOIN_INLINE friend Pack operator/(Pack a, Pack b) { return Pack(a.lanes / b.lanes); }
  ADJOIN_INLINE friend Pack& operator+=(Pack& a, Pack b) { return a = a + b; }
  ADJOIN_INLINE friend Pack& operator-=(Pack& a, Pack b) { return a = a - b; }
  ADJOIN_INLINE friend Pack& operator*=(Pack& a, Pack b) { return a = a * b; }
  ADJOIN_INLINE friend Pack& operator/=(Pack& a, Pack b) { return a = a / b; }
  ADJOIN_INLINE friend Condition operator==(Pack a, Pack b) { return Condition(a.lanes == b.lanes); }
  ADJOIN_INLINE friend Condition operator!=(Pack a, Pack b) { return Condition(a.lanes != b.lanes); }
  ADJOIN_INLINE friend Condition operator<(Pack a, Pack b) { return Condition(a.lanes < b.lanes); }
  ADJOIN_INLINE friend Condition operator<=(Pack a, Pack b) { return Condition(a.lanes <= b.lanes); }
  ADJOIN_INLINE friend Condition operator>(Pack a, Pack b) { return b < a; }
  ADJOIN_INLINE friend Condition operator>=(Pack a, Pack b) { return b <= a; }

  // `(a >= b).bits()`, in which g++ would take the result through a vector register.
  ADJOIN_INLINE static std::uint32_t bits_at_least(Pack a, Pack b) {
#if defined(__AVX512F__)
    if constexpr (sizeof(Native) == 64 && N == 16) return _mm512_cmp_ps_mask(a.lanes, b.lanes, _CMP_GE_OQ);
    if constexpr (sizeof(Native) == 64 && N == 8) return _mm512_cmp_pd_mask(a.lanes, b.lanes, _CMP_GE_OQ);
#endif
    return (a >= b).bits();
  }

  ADJOIN_INLINE static Pack select(Condition condition, Pack a, Pack b) {
    return Pack(condition.lanes ? a.lanes : b.lanes);
  }

  template <class Function, class... Others>
  ADJOIN_INLINE Pack map(const Function& function, const Others&... others) const {
    Pack result = *this;
    for (int lane = 0; lane < N; ++lane) result.lanes[lane] = function(lanes[lane], others.lanes[lane]...);
    return result;
  }

  // Adds the halves together until `Width` lanes are left.
  template <int Width>
  ADJOIN_INLINE Pack<T, Width> folded() const {
    if constexpr (N == Width) {
      return *this;
    } else {
      return [this]<int... I>(std::integer_sequence<int, I...>) ADJOIN_LAMBDA {
        using Half = Pack<T, N / 2>;
        return (Half(__builtin_shufflevector(lanes, lanes, I...)) +
                Half(__builtin_shufflevector(lanes, lanes, (I + N / 2)...)))
            .template folded<Width>();
      }(std::make_integer_sequence<int, N / 2>{});
    }
  }

  // The sum of the lanes.
  ADJOIN_INLINE T sum() const {
    const auto two = folded<2>().lanes;
    return two[0] + two[1];
  }

  // The sums of the lanes of three packs. Interleaving them first lets each later addition serve all three.
  ADJOIN_INLINE static Vec<T, 3> sums(Pack a, Pack b, Pack c) {
    if constexpr (N < 4) {
      return {a.sum(), b.sum(), c.sum()};
    } else {
      return [&]<int... I>(std::integer_sequence<int, I...>) ADJOIN_LAMBDA {
        const Native ab = __builtin_shufflevector(a.lanes, b.lanes, (I / 4 * 4 + I % 4 / 2 + I % 2 * N)...) +
                          __builtin_shufflevector(a.lanes, b.lanes, (I / 4 * 4 + I % 4 / 2 + I % 2 * N + 2)...);
        const Native cc = c.lanes + __builtin_shufflevector(c.lanes, c.lanes, (I ^ 1)...);
        const Pack abcc(__builtin_shufflevector(ab, cc, (I / 4 * 4 + I % 2 + I % 4 / 2 * N)...) +
                        __builtin_shufflevector(ab, cc, (I / 4 * 4 + I % 2 + I % 4 / 2 * N + 2)...));
        const auto total = abcc.template folded<4>().lanes;
        return Vec<T, 3>{total[0], total[1], total[2]};
      }(std::make_integer_sequence<int, N>{});
    }
  }

  ADJOIN_INLINE Pack sqrt() const { return pack_math::sqrt(*this); }
  ADJOIN_INLINE Pack rsqrt() const { return pack_math::rsqrt(*this); }
  ADJOIN_INLINE Pack exp() const { return pack_math::exp(*this); }
  ADJOIN_INLINE Pack log() const { return pack_math::log(*this); }
  ADJOIN_INLINE Pack erfc() const { return pack_math::erfc(*this); }
  ADJOIN_INLINE Condition isnan() const { return *this != *this; }  // NOLINT(misc-redundant-expression)
  ADJOIN_INLINE Condition isinf() const { return pack_math::abs(*this) == detail::highest<T>(); }
  ADJOIN_INLINE Condition isfinite() const { return pack_math::abs(*this) < detail::highest<T>(); }
  ADJOIN_INLINE Pack fabs() const { return pack_math::abs(*this); }
};

template <class T, int N>
inline constexpr bool is_pack<Pack<T, N>> = true;

}  // namespace adjoin::detail
