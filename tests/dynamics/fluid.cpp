// Gradients through a fluid's trajectory, during which its neighbour list is rebuilt, against finite differences.
#include "../../examples/molecular/argon.hpp"
#include "../support.hpp"

namespace adjoin::molecular {
namespace {

using test::queue;

TEST_CASE("200 steps with a switched potential have derivatives in the parameters and the initial state") {
  Argon<double> argon(queue(), 5);
  auto loss = zeros<double>(queue(), 1);
  const Integrator<double> verlet(queue(), argon.system, VelocityVerlet{0.004});
  for (const Integrator<double>& integrator : {argon.integrator, verlet}) {
    const auto program = [&]<class Q>(Q& q) {
      argon.integrator = integrator;
      argon.run(q, 200, [&](Q& on, Index /*done*/) {
        launch(on, Squares{}, argon.v.size(), sum_into(loss), read_only(argon.v));
      });
    };
    const GradientCheckOptions options{.step = 1e-6, .tolerance = 1e-5, .most_inputs = 6};
    const auto epsilons = argon.parameters.span().rows(2 * argon.x.size(), argon.x.size());
    for (const GradientCheck& check : {check_gradient(queue(), program, loss, argon.sigma, options),
                                       check_gradient(queue(), program, loss, epsilons, options),
                                       check_gradient(queue(), program, loss, argon.x, options),
                                       check_gradient(queue(), program, loss, argon.v, options)}) {
      INFO(check.message);
      CHECK(check.passed);
      CHECK(check.by_reverse != 0);
    }
  }
}

}  // namespace
}  // namespace adjoin::molecular
