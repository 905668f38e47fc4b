// Arrays of reals, vectors or structs as plain vectors of reals, and the arithmetic that solvers do on them.
#pragma once

#include <adjoin/ad/program/program.hpp>

namespace adjoin::detail {

template <class T>
concept IsVectorOfReals = std::floating_point<real_t<T>> && MadeOf<T, real_t<T>> &&
                          sizeof(T) == detail::scalars_in<T, void>() * sizeof(real_t<T>);

// A dense array whose elements hold reals of one type, and nothing else.
template <class A>
concept RealVector = DenseArray<A> && IsVectorOfReals<ElementOf<A>>;

template <RealVector A>
auto as_reals(A&& array) {
  const auto elements = detail::flat(array);
  using Element = typename decltype(elements)::Element;
  using Real = std::conditional_t<std::is_const_v<Element>, const real_t<Element>, real_t<Element>>;
  return Span<Real>(reinterpret_cast<Real*>(elements.data()),
                    elements.size() * detail::scalars_in<std::remove_const_t<Element>, void>());
}

// y = a x + b y
struct Combine {
  static constexpr const char* label = "adjoin::solve::combine";

  template <class Real>
  ADJOIN_KERNEL void operator()(WorkItem auto item, auto y, Real a, auto x, Real b) const {
    y.store(item.index(), a * x[item.index()] + b * y[item.index()]);
  }
};

// It sums in doubles, whose range holds the square of any float.
struct DotProduct {
  static constexpr const char* label = "adjoin::solve::dot";

  ADJOIN_KERNEL void operator()(WorkItem auto item, auto sum, auto x, auto y) const {
    sum.add(static_cast<double>(x[item.index()]) * y[item.index()]);
  }
};

template <std::floating_point Real>
void combine(Queue& queue, Span<Real> y, double a, std::type_identity_t<Span<const Real>> x, double b) {
  adjoin::launch(queue, Combine{}, y.size(), y, static_cast<Real>(a), x, static_cast<Real>(b));
}

// Scalar products, which the host waits for.
template <std::floating_point Real>
class Products {
 public:
  explicit Products(Queue& queue) : queue_(queue), sum_(queue, 1) {}

  double dot(Span<const Real> x, Span<const Real> y) {
    adjoin::clear(queue_, sum_);
    adjoin::launch(queue_, DotProduct{}, x.size(), adjoin::sum_into(sum_), x, y);
    return adjoin::to_host(queue_, sum_)[0];
  }
  double norm(Span<const Real> x) { return std::sqrt(dot(x, x)); }

 private:
  Queue& queue_;
  Array<double> sum_;
};

}  // namespace adjoin::detail
