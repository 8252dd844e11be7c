// Pictures of 8 bits, made from maps and boxes.
#pragma once

#include "toolkit/measure/boxes.h"
#include "toolkit/picture/codecs.h"
#include "toolkit/picture/map_view.h"

namespace onnxrun::toolkit {

// Grey or colours, by the inverse of `levels` for a tensor of this type.
Picture paint_levels(MapView& map, const Levels& levels, DataType dtype);

// The index of each pixel's greatest channel. A map of one channel holds the indices already.
Picture paint_classes(MapView& map);

// The colours of PASCAL VOC. Class 0 is black.
const Palette& class_palette();

// The classes' colours, laid over an RGB `backdrop` of the same size if there is one. Class 0 leaves that
// clear.
Picture colour_classes(const Picture& classes, const Picture* backdrop);

// A copy of an RGB picture, with each box outlined in the colour of its class.
Picture draw_boxes(const Picture& picture, const Boxes& boxes);

}  // namespace onnxrun::toolkit
