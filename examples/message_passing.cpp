// One layer of message passing on a graph, trained by gradient descent to recover the weights that made its targets.
#include <adjoin/scatter.hpp>
#include <random>

#include "expect.hpp"

using namespace adjoin;

constexpr int nodes = 200;
constexpr int edges = 1000;
constexpr int features = 3;

// The message along an edge is tanh(W h), for the sender's features h.
struct Messages {
  static constexpr int tape_capacity = 96;

  ADJOIN_KERNEL void operator()(auto item, auto messages, auto sent, auto weights) const {
    const auto [edge, i] = item.indices();
    real_t<decltype(sent), decltype(weights)> sum = 0;
    ADJOIN_UNROLL
    for (int j = 0; j < features; ++j) sum += weights(i, j) * sent(edge, j);
    messages.store({edge, i}, tanh(sum));
  }
};

struct SquaredError {
  static constexpr int tape_capacity = 32;

  ADJOIN_KERNEL void operator()(auto item, auto loss, auto found, auto wanted) const {
    loss.add(power<2>(found[item.indices()] - wanted[item.indices()]) / float{nodes});
  }
};

struct Descend {
  ADJOIN_KERNEL void operator()(auto item, auto weights, auto slopes, float rate) const {
    weights.add(item.indices(), -rate * slopes[item.indices()]);
  }
};

int main() try {
  Queue queue;
  std::mt19937 engine(1);
  const auto random_nodes = [&] {
    std::vector<int> ends(edges);
    for (int& node : ends) node = static_cast<int>(engine() % nodes);
    return to_device(queue, ends);
  };
  // The graph stays the same, so its indices are checked and sorted once.
  const ScatterPlan senders(queue, random_nodes(), nodes);
  const ScatterPlan receivers(queue, random_nodes(), nodes);
  std::vector<float> values(nodes * features);
  for (float& value : values) value = static_cast<float>(engine() % 2001) / 1000 - 1;
  const auto states = to_device(queue, values, nodes, features);

  const auto layer = [&](auto& q, const Array<float, 2>& weights) {
    const auto sent = gather(q, states, senders);
    auto messages = zeros<float>(q, edges, features);
    launch(q, Messages{}, messages.extents(), own(messages), sent, uniform(weights));
    return scatter(q, Mean{}, messages, receivers);
  };
  const std::vector<float> truth{0.5F, -0.3F, 0.1F, 0.2F, 0.8F, -0.6F, -0.4F, 0, 0.7F};
  const auto wanted = layer(queue, to_device(queue, truth, features, features));

  auto weights = zeros<float>(queue, features, features);
  auto slopes = zeros<float>(queue, features, features);
  auto loss = zeros<float>(queue, 1);
  const auto program = [&](auto& q) {
    const auto found = layer(q, weights);
    launch(q, SquaredError{}, found.extents(), sum_into(loss), found, wanted);
  };
  for (int step = 0; step < 100; ++step) {
    clear(queue, loss);
    gradient(queue, program, loss, Duplicated{weights, slopes});
    launch(queue, Descend{}, weights.extents(), own(weights), slopes, 3.0F);
    if (step % 20 == 0) std::printf("step %d: loss %.3g\n", step, to_host(queue, loss)[0]);
  }
  return expect("weights", to_host(queue, weights), truth, 1e-3) ? 0 : 1;
} catch (const adjoin::Error& error) {
  std::puts(error.what());
  return 1;
}
