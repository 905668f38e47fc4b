// The energies and forces of one system or a batch, with their derivatives, on the caller's arrays.
// adjoin/_derivatives.py explains why the two things that `run` does are all that PyTorch and JAX need.
#pragma once

#include <adjoin/force_field.hpp>
#include <array>

#include "call.hpp"

namespace adjoin::python {

using SharedSystem = std::shared_ptr<const molecular::System>;

// Positions and parameters, a change of them, or the slopes of a loss in the energies and the forces.
using Pair = std::array<Buffer, 2>;

struct Arguments {
  Index frames = 0;
  Buffer boxes;  // One, or one for each frame.
  Pair point;
  Pair slopes;
  std::vector<Pair> directions;
  // Without slopes: the energies, the forces, the virials and each frame's parameter gradient. With them: the loss's
  // gradients in the positions and the parameters. Any may be left out.
  std::array<Buffer, 4> results;
  bool has_slopes = false;
  CallersStream stream;
  std::function<void()> poll;  // It is called now and then, and may throw.
};

class Model {
 public:
  virtual ~Model() = default;

  // Stores the results' derivative along the directions, or with slopes the gradient of that.
  virtual void run(const Arguments& arguments) = 0;
};

struct ModelOptions {
  bool is_single;
  int device;
  bool deterministic;
};

// It takes any number of frames, and new boxes, in each call.
std::unique_ptr<Model> model_of(const SharedSystem& system, const ModelOptions& options);

struct Entry {
  SharedSystem system;
  std::vector<molecular::Box> boxes;  // One for each frame.
};

std::unique_ptr<Model> model_of(const std::vector<Entry>& entries, const ModelOptions& options);

}  // namespace adjoin::python
