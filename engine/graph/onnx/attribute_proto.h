// From AttributeProto to Attribute, for every kind but graphs.
#pragma once

#include <onnx/onnx_pb.h>

#include "graph/attributes.h"
#include "graph/onnx/weights.h"

namespace onnxrun {

// Old files leave the type out; it then goes by the field that is set.
onnx::AttributeProto::AttributeType attribute_type(const onnx::AttributeProto& proto);

Attribute::Value decode_attribute(const onnx::AttributeProto& proto, WeightReader& weights);

// The value of a Constant node.
Tensor constant_of(const Attributes& attributes);

}  // namespace onnxrun
