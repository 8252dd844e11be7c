// Tiles that Winograd's algorithm would get wrong are noticed, and summed directly.
#pragma once

#include "kernels/conv/winograd_transforms.h"

namespace onnxrun::kernels::winograd {

// Energy is the sum of squares. A window with this share of its tile's is still right to about 1e-4 of its
// own size.
inline constexpr float kMostEnergyRatio = 0x1p16F;

// False if the tile has a NaN or an infinity, or a window that is far fainter than the whole, as one of zeros
// beside anything else is.
bool serves_each_window(const Grid& grid, const Corner& corner, const Image& image, float tile_energy);

// What the transforms and their products would have written for this tile.
int64_t direct_tile_floats(int64_t inputs, int64_t outputs);
void convolve_tile_directly(const Grid& grid, int64_t tile, const Image& image, const PackedMatrix& filters,
                            const GemmOutput& output, float* scratch);

}  // namespace onnxrun::kernels::winograd
