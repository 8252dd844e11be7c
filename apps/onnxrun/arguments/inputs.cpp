#include "arguments/inputs.h"

#include <unistd.h>

#include <algorithm>

#include "arguments/random_inputs.h"
#include "core/log.h"
#include "process/paths.h"
#include "toolkit/feed/adapt.h"
#include "toolkit/formats/lists.h"
#include "toolkit/formats/npy.h"
#include "toolkit/formats/pb.h"

namespace onnxrun::cli {
namespace {

Source::Format recognise(Bytes bytes, const std::string& path) {
  if (is_npy(bytes)) return Source::Format::Npy;
  if (is_npz(bytes)) return Source::Format::Npz;
  if (is_picture(bytes)) return Source::Format::Picture;
  if (extension_of(path) == ".pb") return Source::Format::Pb;  // it has no signature
  const std::string_view text = as_text(bytes);
  if (text.empty()) fail(Fault::Input, "is empty");
  if (text.starts_with("version https://git-lfs"))
    fail(Fault::Input, "is a Git LFS pointer; run `git lfs pull`");
  if (text.starts_with('\x80'))
    fail(Fault::Input, "is a pickle, which is never loaded; save the array with numpy.save");
  fail(Fault::Input, "is not an npy, npz, pb, JPEG or PNG file");
}

class InputReader {
 public:
  InputReader(const Model& model, const InputOptions& options, size_t memory_limit)
      : model_(model), options_(options), memory_limit_(memory_limit) {}

  // Named files first, then the archives, which hold names; the rest take the inputs that are left.
  Inputs read(const Bindings& bindings) {
    std::vector<Source> sources;
    for (const Binding& binding : bindings) in_file(binding, [&] { sources.emplace_back(binding.path); });
    const auto turn_of = [&](size_t i) {
      return !bindings[i].name.empty() ? 0 : sources[i].format() == Source::Format::Npz ? 1 : 2;
    };
    for (int turn = 0; turn < 3; ++turn) {
      for (size_t i = 0; i < bindings.size(); ++i) {
        if (turn_of(i) == turn) in_file(bindings[i], [&] { take(sources[i], bindings[i].name); });
      }
    }
    if (options_.random) make_up_inputs(model_, options_, memory_limit_, inputs_.tensors);
    for (const std::string& name : missing()) {
      if (input_named(model_, name).is_optional) continue;
      fail(Fault::Input,
           "input \"{}\" is missing; the model takes {}; give --input, or --random to make it up", name,
           describe_inputs(model_));
    }
    return std::move(inputs_);
  }

 private:
  static void in_file(const Binding& binding, const std::function<void()>& work) {
    with_context([&] { return binding.path == "-" ? "standard input" : binding.path; }, work);
  }

  bool has(const std::string& name) const {
    return std::ranges::count(inputs_.tensors, name, &NamedTensor::name) != 0;
  }

  Strings missing() const {
    Strings names = required_inputs(model_);
    std::erase_if(names, [&](const std::string& name) { return has(name); });
    return names;
  }

  const Port& next_port() const {
    const Strings names = missing();
    if (names.empty())
      fail(Fault::Input, "is one input too many; the model takes {}", describe_inputs(model_));
    return input_named(model_, names.front());
  }

  void take(const Source& source, const std::string& name) {
    if (has(name)) fail(Fault::Input, "input \"{}\" is given twice", name);
    if (source.format() == Source::Format::Npz) return take_archive(*source.file(), name);
    const Port& port = name.empty() ? next_port() : input_named(model_, name);
    Tensor tensor;
    if (source.format() == Source::Format::Picture) {
      tensor = adapt_picture(source.file()->bytes(), port, options_.framing, options_.levels, memory_limit_);
      source.file()->evict(source.file()->bytes().data(), source.file()->bytes().size());
      if (!inputs_.picture) inputs_.picture = source.file();
    } else if (source.format() == Source::Format::Literal) {
      tensor = adapt_literal(source.tensor(port), port);
    } else {
      tensor = adapt_array(source.tensor(port), port, options_.layout);
    }
    inputs_.tensors.push_back({port.name, std::move(tensor)});
  }

  // The input that each array of an archive goes to, or "". One that was `given` for a single input supplies
  // that.
  Strings destinations(const Strings& arrays, const std::string& given) const {
    Strings left = given.empty() ? missing() : Strings{given};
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
                                         has(array) ? "" : suggestion(array, missing())));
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
    if (bytes > memory_limit_) {
      fail(Fault::Run, "unpacks to {}, but the memory limit is {}", format_bytes(bytes),
           format_bytes(memory_limit_));
    }
  }

  const Model& model_;
  const InputOptions& options_;
  size_t memory_limit_;
  Inputs inputs_;
};

}  // namespace

Source::Source(const std::string& path) : path_(path) {
  if (looks_like_literal(path) && !exists(path)) return;
  file_ =
      path == "-" ? std::make_shared<MappedFile>(STDIN_FILENO, Fault::Input) : map_file(path, Fault::Input);
  format_ = recognise(file_->bytes(), path);
}

Tensor Source::tensor(const Port& port) const {
  if (format_ == Format::Literal) return parse_literal(path_);
  if (format_ == Format::Npy) return read_npy(file_->bytes(), file_);
  if (format_ != Format::Pb) fail(Fault::Input, "is not an npy or pb file");
  return read_pb(file_->bytes(), {port.is_sequence, port.is_optional, port.key_dtype != DataType::Undefined});
}

Inputs read_inputs(const Model& model, const Bindings& bindings, const InputOptions& options,
                   size_t memory_limit) {
  check_dimension_names(model, options);
  return InputReader(model, options, memory_limit).read(bindings);
}

}  // namespace onnxrun::cli
