// ONNX's ImageDecoder. It is not the engine's, so that the library needs no picture library.
#pragma once

namespace onnxrun::toolkit {

// Adds the operator for every session made afterwards. Call it once.
void register_image_decoder();

}  // namespace onnxrun::toolkit
