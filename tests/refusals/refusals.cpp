// Misuse that must not compile. Each case is built alone, and must fail with the words in its comment.
#include <adjoin/ad.hpp>
#if defined(scatter_integer_mean) || defined(scatter_cut_fractions)
#include <adjoin/scatter.hpp>
#endif

using namespace adjoin;

struct Odd {
  char bytes[3];
};

struct Misuse {
  ADJOIN_KERNEL void operator()([[maybe_unused]] auto item, [[maybe_unused]] auto a, [[maybe_unused]] auto x) const {
#if defined(atomics_assignment)  // a = f(a) is not atomic; write a.modify(f)
    a.atomic(0) = a.atomic(0).load() * 2;
#elif defined(atomics_conversion)    // a = f(a) is not atomic; write a.modify(f)
    a.store(0, a.atomic(0) * 2);
#elif defined(atomics_meaningless)   // the element type has no such operation
    a.atomic(0).bit_xor(1);
#elif defined(atomics_too_wide)      // wider than this backend's widest compare-and-swap
    AtomicRef<Dual<float, 8> >(nullptr).mul(2);
#elif defined(atomics_odd_size)      // needs a size of 1, 2, 4, 8 or 16 bytes
    AtomicRef<Odd>(nullptr).store({});
#elif defined(core_read_only)        // writes to a read-only array
    x.store(0, 1);
#elif defined(core_phases)           // declares its first parameter as 'Workgroup auto group'
    item.each([](auto) {});
#elif defined(ad_exchange)           // of the atomics only add and sub can be differentiated
    a.atomic(0).exchange(x[0]);
#elif defined(ad_compare_exchange)   // of the atomics only add and sub can be differentiated
    auto expected = x[0];
    a.atomic(0).compare_exchange(expected, x[1]);
#elif defined(ad_plain_variable)     // this would drop a derivative
    a.store(0, static_cast<float>(x[0]));
#elif defined(ad_captured_tangent)   // these values carry different derivatives
    a.store(0, std::get<1>(value_and_derivative([&](auto t) { return x[0] * t; }, 1.0F)));
#elif defined(ad_plain_declaration)  // has_derivatives_so_declare_it_real_t
    [[maybe_unused]] const double s = x[0];
#elif defined(ad_plain_result)       // has_derivatives_so_declare_it_real_t
    [[maybe_unused]] const double s = 2 * x[0];
#elif defined(ad_plain_sum)  // a float or double cannot take a value with derivatives; declare the variable as real_t
    double s = 0;
    s += x[0];
#elif defined(ad_std_exp)    // std::exp cannot take a value with derivatives; call adjoin::exp
    a[0] = std::exp(x[0]);
#elif defined(ad_std_max)    // std::max cannot take a value with derivatives; call adjoin::max
    a[0] = std::max(x[0], 0.0F);
#elif defined(ad_comma)      // assign to an element with derivatives in a statement of its own
    a[0] = x[0], a[1] = a[0];
#elif defined(ad_constant_output)  // this would drop a derivative
    a.store(0, x[0]);
#endif
  }
};

#if ADJOIN_USE_KOKKOS
// A memory space that no kernel can reach.
struct Elsewhere : Kokkos::HostSpace {
  using memory_space = Elsewhere;
  using device_type = Kokkos::Device<Kokkos::DefaultHostExecutionSpace, Elsewhere>;
};

struct HoldsView {
  Kokkos::View<float*> y;

  ADJOIN_KERNEL void operator()(auto item) const { y(item.index()) = 1; }
};
#endif

void misuse(Queue& queue, Span<float> a, Span<const float> x, [[maybe_unused]] Span<float> shadow) {
#if defined(kokkos_unreachable_view)  // in memory that the backend's kernels cannot reach
  launch(queue, Misuse{}, 1, a, Kokkos::View<float*, Elsewhere>());
#elif defined(ad_exchange) || defined(ad_compare_exchange) || defined(ad_plain_variable)
  reverse(queue, Misuse{}, 1, Duplicated{a, shadow}, Duplicated{x, shadow});
#elif defined(scatter_integer_mean)   // a mean of integers is refused
  scatter_into(queue, Mean{}, Span<int>(), Span<const int>(), Span<const int>());
#elif defined(scatter_cut_fractions)  // would cut off the fractions
  scatter_into(queue, Sum{}, Span<int>(), x, Span<const int>());
#elif defined(kokkos_captured_view)   // cannot hold or capture a View or an Array; pass each as an argument
  launch(queue, HoldsView{}, 1);
#elif defined(ad_plain_declaration) || defined(ad_plain_result) || defined(ad_std_exp)
  reverse(queue, Misuse{}, 1, Duplicated{a, shadow}, Duplicated{x, shadow});
#elif defined(ad_captured_tangent) || defined(ad_plain_sum) || defined(ad_std_max) || defined(ad_comma)
  forward(queue, Misuse{}, 1, Duplicated{a, shadow}, Duplicated{x, shadow});
#elif defined(ad_constant_output)
  reverse(queue, Misuse{}, 1, a, Duplicated{x, shadow});
#else
  launch(queue, Misuse{}, 1, a, x);
#endif
}
