#include "toolkit/feed/inputs.h"

#include <algorithm>

#include "core/log.h"
#include "toolkit/feed/adapt.h"
#include "toolkit/feed/random_inputs.h"
#include "toolkit/feed/source.h"
#include "toolkit/feed/table_inputs.h"
#include "toolkit/formats/npz.h"
#include "toolkit/formats/sound.h"

namespace onnxrun::toolkit {
namespace {

class InputReader {
 public:
  InputReader(const ModelInfo& model, const FeedOptions& options) : model_(model), options_(options) {}

  // Named files first, then the archives and tables, which hold names; the rest take the inputs that are
  // left.
  Inputs read(const Bindings& bindings, const Part* part) {
    std::vector<std::optional<Source>> sources(bindings.size());
    Ints turns;
    for (size_t i = 0; i < bindings.size(); ++i) {
      if (part == nullptr || part->binding != i)
        in_file(bindings[i], [&] { sources[i].emplace(bindings[i].path); });
      const bool holds_names = sources[i] ? sources[i]->format() == Source::Format::Npz ||
                                                sources[i]->format() == Source::Format::Table
                                          : std::holds_alternative<NamedTensors>(part->content);
      turns.push_back(!bindings[i].name.empty() ? 0 : holds_names ? 1 : 2);
    }
    for (int turn = 0; turn < 3; ++turn) {
      for (size_t i = 0; i < bindings.size(); ++i) {
        const std::string& name = bindings[i].name;
        if (turns[i] == turn)
          in_file(bindings[i], [&] { sources[i] ? take(*sources[i], name) : take(*part, name); });
      }
    }
    inputs_.given = inputs_.tensors.size();
    inputs_.guessed = make_up_inputs(model_, options_, inputs_.tensors);
    for (const Port& port : ports_for("")) {
      if (port.is_optional) continue;
      fail(Fault::Input, Cure{"random"}, "input \"{}\" is missing; the model takes {}", port.name,
           describe_inputs(model_));
    }
    return std::move(inputs_);
  }

 private:
  static void in_file(const Binding& binding, const std::function<void()>& work) {
    with_context([&] { return describe_source(binding.path); }, work);
  }

  bool has(const std::string& name) const {
    return std::ranges::count(inputs_.tensors, name, &NamedTensor::name) != 0;
  }

  std::vector<Port> ports_for(const std::string& name) const {
    if (!name.empty() && has(name)) fail(Fault::Input, "input \"{}\" is given twice", name);
    Strings given;
    for (const NamedTensor& input : inputs_.tensors) given.push_back(input.name);
    return open_ports(model_, name, given, options_);
  }

  std::vector<Port> some_ports_for(const std::string& name) const {
    std::vector<Port> ports = ports_for(name);
    if (ports.empty())
      fail(Fault::Input, "is one input too many; the model takes {}", describe_inputs(model_));
    return ports;
  }

  void add(const Port& port, Tensor tensor) { inputs_.tensors.push_back({port.name, std::move(tensor)}); }

  void take(const Source& source, const std::string& name) {
    using Format = Source::Format;
    if (source.format() == Format::Npz) return take_archive(*source.file(), name);
    const std::vector<Port> ports = some_ports_for(name);
    const Port& port = ports.front();
    const std::shared_ptr<const MappedFile>& file = source.file();
    switch (source.format()) {
      case Format::Picture:
        take_picture(read_picture(file->bytes(), picture_channels(port), affordable_pixels(port, options_)),
                     port, {file});
        return file->evict(file->bytes().data(), file->bytes().size());
      case Format::Sound:
        return take_sound(whole_sound(file), port);
      case Format::Table:
        return take_rows(inputs_from_table(
            {file->bytes(), options_.table, names_of(ports), options_.memory_limit}, ports, options_.table));
      case Format::Video:
        fail(Fault::Input, "is a video, where one picture or array is needed");
      case Format::Literal:
        return add(port, adapt_literal(source.tensor(port), port));
      default:
        return add(port, adapt_array(source.tensor(port), port, options_.layout));
    }
  }

  void take(const Part& part, const std::string& name) {
    const Port port = some_ports_for(name).front();
    if (const auto* frame = std::get_if<Picture>(&part.content))
      take_picture(*frame, port, {.frame = *frame});
    if (const auto* sound = std::get_if<Tensor>(&part.content)) take_sound(*sound, port);
    if (const auto* rows = std::get_if<NamedTensors>(&part.content)) take_rows(*rows);
  }

  void take_picture(Picture picture, const Port& port, SourcePicture source) {
    source.placement = place(picture.size(), options_.framing);
    source.channels = picture_channels(port);
    add(port, adapt_picture(std::move(picture), port, options_));
    if (!inputs_.picture) inputs_.picture = std::move(source);
  }

  void take_sound(const Tensor& sound, const Port& port) {
    inputs_.has_sound = true;
    add(port, adapt_sound(sound, port));
  }

  void take_rows(const NamedTensors& columns) {
    inputs_.has_table = true;
    for (const auto& [name, tensor] : columns) {
      const Port port = ports_for(name).front();
      const int64_t rows = port.shape && !port.shape->empty() ? port.shape->front().size : -1;
      if (rows > 0 && tensor.rank() == std::ssize(*port.shape) && tensor.shape().front() > rows) {
        fail(Fault::Input, Cure{"chunk", std::to_string(rows)}, "has {} rows, but input \"{}\" is {}",
             tensor.shape().front(), name, describe_type(port));
      }
      add(port, adapt_array(tensor, port, std::nullopt));
    }
  }

  Tensor whole_sound(const std::shared_ptr<const MappedFile>& file) const {
    SoundReader reader(file, options_.rate);
    const int64_t most = options_.memory_limit / (4 * sizeof(float) * reader.channels());
    const std::vector<float> samples = reader.read(most + 1);
    const int64_t frames = std::ssize(samples) / reader.channels();
    if (frames == 0) fail(Fault::Input, "holds no samples");
    if (frames > most) fail(Fault::Run, Cure{"chunk"}, "is more sound than the memory limit allows at once");
    return Tensor::of<float>({frames, reader.channels()}, samples);
  }

  // The input that each array of an archive goes to, or "". One that was `given` for a single input supplies
  // that.
  Strings destinations(const Strings& arrays, const std::string& given) const {
    Strings left = names_of(ports_for(given));
    Strings names;
    for (const std::string& array : arrays) {
      const bool is_wanted =
          given.empty() ? contains(names_of(model_.inputs), array) && !has(array) : array == given;
      names.push_back(is_wanted ? array : "");
    }
    if (std::ranges::count(names, "") < std::ssize(names)) return names;
    if (left.size() == 1 && arrays.size() == 1 && (arrays.front() == "arr_0" || !given.empty())) return left;
    fail(Fault::Input,
         "holds {}, but the model takes {}; name the arrays as in numpy.savez(file, NAME=array)",
         arrays.empty() ? "nothing" : join(arrays, ", "), describe_inputs(model_));
  }

  void take_archive(const MappedFile& file, const std::string& given) {
    const Bytes bytes = file.bytes();
    Strings arrays;
    read_npz(bytes, [&](const std::string& array, const TensorType&, size_t) {
      return arrays.push_back(array), false;
    });
    const Strings names = destinations(arrays, given);
    std::vector<const Port*> ports;
    size_t index = 0;
    const NamedTensors tensors = read_npz(
        bytes,
        [&](const std::string& array, const TensorType& type, size_t size) {
          const std::string& name = names[index++];
          if (name.empty()) {
            log(Severity::Notice, format("the array \"{}\" is not used{}", array,
                                         has(array) ? "" : suggestion(array, names_of(ports_for("")))));
            return false;
          }
          check_before_unpacking(*ports.emplace_back(&input_named(model_, name)), type, size);
          return true;
        },
        &file);
    for (size_t i = 0; i < tensors.size(); ++i) {
      inputs_.tensors.push_back({ports[i]->name, adapt_array(tensors[i].tensor, *ports[i], options_.layout)});
    }
  }

  // A small archive may hold gigabytes of zeros.
  void check_before_unpacking(const Port& port, const TensorType& type, size_t bytes) const {
    constexpr size_t kHarmless = 64 << 20;
    if (bytes > kHarmless && port.shape && std::ranges::none_of(*port.shape, &Dimension::is_free)) {
      Shape shape;
      for (const Dimension& dimension : *port.shape) shape.push_back(dimension.size);
      if (element_count(shape) != type.count())
        fail(Fault::Input, "the model wants {}, but got {}", describe_type(port), type);
    }
    if (bytes > options_.memory_limit) {
      fail(Fault::Run, Cure{"memory_limit"}, "unpacks to {}, but the memory limit is {}", format_bytes(bytes),
           format_bytes(options_.memory_limit));
    }
  }

  const ModelInfo& model_;
  const FeedOptions& options_;
  Inputs inputs_;
};

}  // namespace

Picture SourcePicture::rgb() const { return frame ? *frame : narrowed(read_picture(file->bytes(), 3)); }

std::vector<Port> open_ports(const ModelInfo& model, const std::string& name, const Strings& given,
                             const FeedOptions& options) {
  if (!name.empty()) return {input_named(model, name)};
  std::vector<Port> ports;
  for (const Port& port : model.inputs) {
    if (!port.has_default && !contains(given, port.name) && !options.carried.contains(port.name))
      ports.push_back(port);
  }
  return ports;
}

Inputs read_inputs(const ModelInfo& model, const Bindings& bindings, const FeedOptions& options,
                   const Part* part) {
  return InputReader(model, options).read(bindings, part);
}

}  // namespace onnxrun::toolkit
