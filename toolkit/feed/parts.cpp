#include "toolkit/feed/parts.h"

#include <utility>

#include "core/text_store.h"
#include "toolkit/feed/inputs.h"
#include "toolkit/feed/source.h"
#include "toolkit/feed/table_inputs.h"
#include "toolkit/formats/elements.h"
#include "toolkit/formats/sound.h"
#include "toolkit/picture/video.h"
#include "toolkit/system/paths.h"

namespace onnxrun::toolkit {
namespace {

using Reader = std::function<std::optional<Part>()>;

Reader frames_of(const std::string& path, const FeedOptions& options) {
  const auto video = std::make_shared<VideoReader>(path, options.memory_limit / 3);
  return [video]() -> std::optional<Part> {
    const std::optional<VideoFrame> frame = video->next();
    if (!frame) return std::nullopt;
    return Part{.time = frame->time, .content = frame->picture};
  };
}

// Silence stands before the first chunk, and fills the last.
Reader chunks_of(const Source& source, const FeedOptions& options) {
  const auto sound = std::make_shared<SoundReader>(source.file(), options.rate);
  const TensorType type{DataType::Float32, {options.context + options.chunk, sound->channels()}};
  if (type.bytes() > options.memory_limit / 4)
    fail(Fault::Run, Cure{"memory_limit"}, "a chunk would take {}", format_bytes(type.bytes()));
  return [sound, &options, last = Tensor::zeros(type.dtype, type.shape),
          start = int64_t{0}]() mutable -> std::optional<Part> {
    const std::vector<float> samples = sound->read(options.chunk);
    if (samples.empty()) return std::nullopt;
    Tensor chunk = Tensor::zeros(last.dtype(), last.shape());
    const auto context = last.values<float>().last(options.context * sound->channels());
    std::ranges::copy(samples, std::ranges::copy(context, chunk.mutable_data<float>()).out);
    last = chunk;
    return Part{.time = static_cast<double>(std::exchange(start, start + options.chunk)) / sound->rate(),
                .content = chunk};
  };
}

Reader rows_of(const Source& source, const std::vector<Port>& ports, const FeedOptions& options) {
  const TextScope texts;
  const Table table(source.file()->bytes(), options.table, names_of(ports), options.memory_limit);
  return
      [whole = inputs_from_table(table, ports, options.table), height = static_cast<int64_t>(table.height()),
       &options, top = int64_t{0}]() mutable -> std::optional<Part> {
        if (top >= height) return std::nullopt;
        const int64_t rows = std::min(options.chunk, height - top);
        NamedTensors inputs = whole;
        for (auto& [name, tensor] : inputs) {
          if (rows == height) break;
          Shape shape = tensor.shape();
          const int64_t width = tensor.count() / height;
          shape.front() = rows;
          tensor = flat_slice(tensor, {top * width, (top + rows) * width}).reshaped(shape);
        }
        top += rows;
        return Part{.content = inputs};
      };
}

std::optional<Source::Format> format_of(const std::string& path) {
  try {
    return Source(path).format();
  } catch (const Error&) {
    return std::nullopt;  // reading it will say why
  }
}

}  // namespace

std::optional<size_t> binding_to_cut(const Bindings& bindings, const FeedOptions& options) {
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (is_video(bindings[i].path) && format_of(bindings[i].path) == Source::Format::Video) return i;
  }
  for (size_t i = 0; i < bindings.size() && options.chunk != 0; ++i) {
    const std::string& path = bindings[i].path;
    if (path == "-" || (exists(path) && !is_plain_file(path))) return i;  // it cannot be read twice
    const std::optional<Source::Format> kind = format_of(path);
    if (kind == Source::Format::Sound || kind == Source::Format::Table) return i;
  }
  return std::nullopt;
}

Parts::Parts(const ModelInfo& model, const Bindings& bindings, const FeedOptions& options)
    : binding_(*binding_to_cut(bindings, options)), name_(describe_source(bindings[binding_].path)) {
  const Binding& binding = bindings[binding_];
  with_context([&] { return name_; },
               [&] {
                 const Source source(binding.path);
                 if (source.format() == Source::Format::Video) {
                   reader_ = frames_of(binding.path, options);
                 } else if (source.format() == Source::Format::Sound) {
                   reader_ = chunks_of(source, options);
                 } else if (source.format() == Source::Format::Table) {
                   Strings given;
                   for (const Binding& other : bindings) given.push_back(other.name);
                   reader_ = rows_of(source, open_ports(model, binding.name, given, options), options);
                 } else {
                   fail(Fault::Input, "is neither sound nor a table, so it cannot be cut into chunks");
                 }
                 ahead_ = reader_();
                 if (!ahead_) fail(Fault::Input, "holds no frames or samples");
               });
}

Part Parts::next() {
  if (failure_) std::rethrow_exception(failure_);
  Part part = std::move(*ahead_);
  part.binding = binding_;
  part.index = count_++;
  try {
    ahead_ = with_context([&] { return name_; }, reader_);
    part.is_last = !ahead_;
  } catch (const Error&) {
    failure_ = std::current_exception();
  }
  return part;
}

}  // namespace onnxrun::toolkit
