// The gradient of a loss on a trajectory of liquid argon, beside the plain run that gives the loss.
#include "../examples/molecular/argon.hpp"
#include "harness.hpp"

namespace bench {
namespace {

using namespace adjoin;

void time_trajectory(Queue& queue, int side) {
  constexpr Index steps = 200;
  Argon<float> argon(queue, side);
  argon.run(queue, 500, [](Queue& /*queue*/, Index /*done*/) {});
  const auto melted_x = to_device(queue, to_host(queue, argon.x));
  const auto melted_v = to_device(queue, to_host(queue, argon.v));
  const auto integrator = argon.integrator;
  Array<float> loss(queue, 1);
  Array<float> d_sigma(queue, 1);
  Array<Vec3<float>> d_x(queue, argon.x.size());
  Array<Vec3<float>> d_v(queue, argon.v.size());
  const auto rewind = [&] {
    copy(queue, argon.x, melted_x);
    copy(queue, argon.v, melted_v);
    clear(queue, loss);
    clear(queue, d_sigma);
    argon.integrator = integrator;
  };
  const auto program = [&](auto& q) {
    argon.run(q, steps, [&](auto& on, Index done) {
      if (done % 10 == 0) launch(on, Squares{}, argon.v.size(), sum_into(loss), read_only(argon.v));
    });
  };

  const std::string work = "gradient of 200 Langevin steps, " + std::to_string(argon.x.size()) + " atoms";
  report(work, "plain run", median_ms(queue, [&] {
           rewind();
           program(queue);
         }));
  const std::vector<double> plain_loss = reals_of(queue, loss);
  report(work, "adjoin", median_ms(queue, [&] {
           rewind();
           gradient(queue, program, loss, Duplicated{argon.sigma, d_sigma}, Duplicated{argon.x, d_x},
                    Duplicated{argon.v, d_v});
         }));
  require_close(work, reals_of(queue, loss), plain_loss, 1e-3);

  // Every run has the same noise, so a central difference checks the gradient in σ, to the few digits that float gives.
  const std::vector<double> slope = reals_of(queue, d_sigma);
  const auto loss_at = [&](float sigma) {
    rewind();
    fill(queue, argon.sigma, sigma);
    program(queue);
    return reals_of(queue, loss)[0];
  };
  const float sigma = to_host(queue, argon.sigma)[0];
  constexpr float step = 0x1p-14F;
  require_close(work, slope, std::vector{(loss_at(sigma + step) - loss_at(sigma - step)) / (2 * step)}, 1e-2);
}

void run(Queue& queue, const std::string& /*folder*/) {
  time_trajectory(queue, 10);
  time_trajectory(queue, on_gpu ? 40 : 16);
}

const Suite suite("dynamics", run);

}  // namespace
}  // namespace bench
