// The boxes that non-maximum suppression has kept so far.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/shape.h"
#include "kernels/simd/lanes.h"

namespace onnxrun::kernels {

struct Box {
  float left, right, top, bottom;
};

// The plane is cut into upright strips about as wide as a box, so that a box is compared with its neighbours
// alone.
class BoxSet {
 public:
  // `expected` are the boxes that may be asked about.
  BoxSet(std::span<const Box> expected, float overlap_limit);

  // Adds the box unless its intersection over union with one in the set is above the limit.
  bool add_unless_hidden(const Box& box);

  // Unused places hold boxes of no size.
  struct Batch {
    std::array<float, kMostLanes> left, right, top, bottom;
  };

 private:
  struct Strip {
    std::vector<Batch> batches;
    int64_t count = 0;
  };

  int64_t strip_at(float x) const;

  float overlap_limit_;
  double origin_ = 0;
  double strips_per_unit_ = 0;
  std::vector<Strip> strips_{1};
};

}  // namespace onnxrun::kernels
