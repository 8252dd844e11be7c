#include "toolkit/save/gathering.h"

#include "toolkit/formats/maps.h"

namespace onnxrun::toolkit {
namespace {

Tensor joined(const Tensors& parts) {
  Shape shape = parts.front().rank() == 0 ? Shape{0} : parts.front().shape();
  shape.front() = 0;
  for (const Tensor& part : parts) {
    const Shape own = part.rank() == 0 ? Shape{1} : part.shape();
    if (part.kind() != Kind::Tensor ||
        !std::equal(own.begin() + 1, own.end(), shape.begin() + 1, shape.end()))
      fail(Fault::Run, "{} cannot be joined to {}", part.type(), parts.front().type());
    shape.front() += own.front();
  }
  Tensor all = Tensor::uninitialized(parts.front().dtype(), shape);
  std::byte* target = all.mutable_data();
  for (const Tensor& part : parts) target = std::copy_n(part.data(), part.bytes(), target);
  return all;
}

}  // namespace

Contribution contribution_to(const Bindings& targets, const Results& results, double time,
                             const ModelInfo& model, const PictureOptions& options, const FeedOptions& feed) {
  Contribution part;
  for (const auto& [name, path] : targets) {
    if (can_write_video(path)) {
      part.frames.push_back({render(results, name, options, feed).rgb(), time});
      continue;
    }
    for (const std::string& value : name.empty() ? names_of(model.outputs) : Strings{name}) {
      if (std::ranges::count(part.values, value, &NamedTensor::name) == 0)
        part.values.push_back({value, as_table(value_to_save(results, value, options, feed)).clone()});
    }
  }
  return part;
}

Gathering::Gathering(const Bindings& targets, const std::string& source, size_t memory_limit)
    : room_(memory_limit / 2) {
  for (const Binding& target : targets) {
    if (can_write_video(target.path) && is_video(source)) {
      videos_.emplace_back(target.path, source);
    } else if (names_picture(target.path)) {
      fail(Fault::Usage, "{} cannot hold the results of all the parts of {}", target.path, source);
    } else {
      array_targets_.push_back(target);
    }
  }
}

void Gathering::add(const Contribution& part) {
  auto video = videos_.begin();
  for (const VideoFrame& frame : part.frames) (video++)->add(frame);
  for (const auto& [name, tensor] : part.values) {
    if (tensor.bytes() > room_)
      fail(Fault::Run, Cure{"memory_limit"}, "the results of all the parts do not fit in memory");
    room_ -= tensor.bytes();
    values_[name].push_back(tensor);
  }
}

std::vector<OutputFile> Gathering::finish(const ModelInfo& model) {
  Results all;
  for (const auto& entry : values_) {
    all.values.push_back({entry.first, with_context([&] { return format("\"{}\"", entry.first); },
                                                    [&] { return joined(entry.second); })});
  }
  std::vector<OutputFile> files = write_outputs(array_targets_, all, model, {}, {});
  for (VideoWriter& video : videos_) files.push_back(video.finish());
  return files;
}

}  // namespace onnxrun::toolkit
