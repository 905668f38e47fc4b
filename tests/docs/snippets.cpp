// The snippets of the pages on kernels, derivatives, random numbers and scatter, with what they take for granted.
#include <adjoin/random.hpp>
#include <adjoin/scatter.hpp>

namespace adjoin::manual {

struct Saxpy {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x, float a) const { y.add(item.index(), a * x[item.index()]); }
};

template <RealNumber R>
ADJOIN_INLINE R softplus(const R& x) {
  if constexpr (Differentiable<R>)
    return chain(softplus(primal(x)), partial(x, 1 / (1 + exp(-primal(x)))));
  else
    return log1p(exp(x));
}

struct First {
  ADJOIN_KERNEL void operator()(auto item, auto y, auto x) const { y.store(item.index(), softplus(x[item.index()])); }
};

struct Second {
  ADJOIN_KERNEL void operator()(auto item, auto loss, auto y) const { loss.add(y[item.index()]); }
};

struct Kernel {
  ADJOIN_KERNEL void operator()(auto item, auto x, random::Draw draw) const {
    x.store(item.index(), draw(random::Uniform<float>{}, item.index()));
  }
};

struct SumSegments {
  ADJOIN_KERNEL void operator()(auto item, auto sums, auto x, Segments segments) const {
    const Index s = item.index();
    for (Index k = segments.begin(s); k < segments.end(s); ++k) sums.add(s, x[segments.row(k)]);
  }
};

void kernels(Queue& queue, Index n, Span<float> y, Span<float> x) { launch(queue, Saxpy{}, n, own(y), x, 2.0F); }

void derivatives(Queue& queue, Index n, Span<float> y, Span<float> x, Span<float> dx, Span<float> loss) {
  const auto program = [&](auto& q) {
    launch(q, First{}, n, y, read_only(x));
    launch(q, Second{}, n, sum_into(loss), read_only(y));
  };
  gradient(queue, program, loss, Duplicated{x, dx});
}

void log_loss(Queue& queue, Span<float> loss) {
  const Intended logging(Warning::host_read);
  std::printf("loss %g\n", to_host(queue, loss)[0]);
}

void random_numbers(Queue& queue, Index n, Span<float> y, Span<float> x, unsigned seed) {
  random::Generator generator(seed);
  random::fill(queue, x, generator.next(), random::Normal<float>{});
  random::dropout(queue, y, x, generator.next(), 0.1);
  launch(queue, Kernel{}, n, x, generator.next());
}

void scatters(Queue& queue, Span<float> states, Span<int> senders, Span<int> receivers, Index nodes) {
  const auto sent = gather(queue, states, senders);
  const auto sums = scatter(queue, Sum{}, sent, receivers, {.size = nodes});

  const ScatterPlan plan(queue, receivers, nodes);
  scatter_into(queue, Max{}, states, sent, plan);
  launch(queue, SumSegments{}, nodes, own(states), sent, plan.segments());
}

}  // namespace adjoin::manual
