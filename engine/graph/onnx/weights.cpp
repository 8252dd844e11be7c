#include "graph/onnx/weights.h"

#include <onnx/onnx_pb.h>

#include "graph/onnx/tensor_proto.h"
#include "graph/onnx/wire_scan.h"

namespace onnxrun {
namespace {

ExternalPlace external_place(const onnx::TensorProto& proto) {
  ExternalPlace place;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") place.location = entry.value();
    if (entry.key() == "offset") place.offset = entry.value();
    if (entry.key() == "length") place.length = entry.value();
  }
  return place;
}

// Where each of `count` values goes in a dense tensor. `indices` has a flat index or a row of coordinates for
// each.
Ints flat_positions(const Tensor& indices, int64_t count, const Shape& shape) {
  const Shape extents = indices.rank() == 1 ? Shape{element_count(shape)} : shape;
  require(indices.shape() == Shape{count} || indices.shape() == Shape{count, std::ssize(shape)},
          "the indices {} do not fit {} values in the shape {}", indices.shape(), count, shape);
  Ints positions(count);
  Integers::dispatch(indices.dtype(), [&]<class T>() {
    const T* index = indices.data<T>();
    for (int64_t& position : positions) {
      for (const int64_t extent : extents) {
        const auto coordinate = static_cast<int64_t>(*index++);
        require(0 <= coordinate && coordinate < extent, "the index {} is out of range for the shape {}",
                coordinate, shape);
        position = position * extent + coordinate;
      }
    }
  });
  return positions;
}

}  // namespace

Tensor WeightReader::read(const onnx::TensorProto& proto) { return read_once(proto); }
Tensor WeightReader::read(const onnx::SparseTensorProto& proto) { return read_once(proto); }

template <class Proto>
Tensor WeightReader::read_once(const Proto& proto) {
  Tensor& tensor = decoded_[&proto];
  if (tensor.kind() == Kind::None) {
    tensor = decode(proto);
    total_bytes_ += tensor.bytes();
    // Any number of tensors may be unpacked from the same bytes of a file.
    if (dynamic_cast<const MappedFile*>(tensor.storage().get()) == nullptr) copied_bytes_ += tensor.bytes();
    if (copied_bytes_ > memory_ - memory_ / 8) {
      fail(Fault::Run, "out of memory: the weights unpack to over {}", format_bytes(copied_bytes_));
    }
  }
  return tensor;
}

Tensor WeightReader::decode(const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return external_data_.read(type_of(proto), external_place(proto));
  }
  if (stripped_file_.empty() || !proto.has_raw_data()) return decode_tensor(proto);
  const Bytes raw = stripped_data(proto.raw_data(), stripped_file_);
  if (!raw.empty()) return decode_raw(type_of(proto), raw, storage_);

  onnx::TensorProto with_typed_fields = proto;
  with_typed_fields.clear_raw_data();
  return decode_tensor(with_typed_fields);
}

Tensor WeightReader::decode(const onnx::SparseTensorProto& proto) {
  const Tensor values = decode(proto.values());
  require(values.rank() == 1, "the values of a sparse tensor must be a list, but are {}", values.type());
  const TensorType type{values.dtype(), {proto.dims().begin(), proto.dims().end()}};
  const Ints positions = values.count() == 0
                             ? Ints()
                             : flat_positions(decode(proto.indices()).aligned(), values.count(), type.shape);

  require(copied_bytes_ + type.bytes() <= memory_ / 2,
          "the sparse tensor takes {} when dense, which is too much", format_bytes(type.bytes()));
  Tensor dense = Tensor::zeros(type.dtype, type.shape);
  const int64_t width = size_of(type.dtype);
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(dense.mutable_data() + positions[i] * width, values.data() + i * width, width);
  }
  return dense;
}

}  // namespace onnxrun
