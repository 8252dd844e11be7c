// onnxrun._core: a Session for Python. The package around it gives it ONNX Runtime's interface.
#include <algorithm>
#include <optional>
#include <unordered_map>

#include "interpreter.h"
#include "values.h"

namespace onnxrun::python {
namespace {

struct Flag {
  std::atomic<bool> is_set = false;
};

nb::list describe(const std::vector<Port>& ports) {
  nb::list described;
  for (const Port& port : ports) {
    nb::list shape;
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
      shape.append(!dimension.is_free()     ? nb::cast(dimension.size)
                   : dimension.name.empty() ? nb::none()
                                            : to_str(dimension.name));
    }
    described.append(nb::make_tuple(to_str(port.name), static_cast<int>(port.dtype),
                                    static_cast<int>(port.key_dtype), shape, port.is_sequence,
                                    port.is_optional, port.has_default));
  }
  return described;
}

nb::list to_list(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_str(text));
  return list;
}

nb::dict describe(const ModelInfo& model) {
  nb::dict metadata;
  for (const auto& [key, value] : model.metadata) metadata[to_str(key)] = to_str(value);
  nb::dict info;
  info["inputs"] = describe(model.inputs);
  info["outputs"] = describe(model.outputs);
  info["data_files"] = to_list(model.data_files);
  info["metadata"] =
      nb::make_tuple(to_str(model.producer), to_str(model.graph_name), to_str(model.domain),
                     to_str(model.description), to_str(model.graph_description), model.version, metadata);
  return info;
}

class PythonSession {
 public:
  // Reads the file at `path`, unless it is given the `contents`.
  PythonSession(const nb::bytes& path, nb::handle contents, const Options& options) {
    const std::string name = from_str(path);
    const nb::bytes bytes = contents.is_none() ? nb::bytes("") : nb::cast<nb::bytes>(contents);
    const std::string_view view(bytes.c_str(), bytes.size());
    without_gil([&](const auto&) {
      session_.emplace(
          contents.is_none() ? ModelFile(name, options) : ModelFile::from_bytes(view, options, name),
          options);
    });
    for (const Port& port : session_->info().inputs) ports_.emplace(port.name, &port);
  }

  nb::dict info() const { return describe(session_->info()); }

  nb::list run(nb::handle names, const nb::dict& feed, const Flag* cancel, nb::handle destinations,
               nb::handle profile) const {
    std::vector<nb::object> borrowed;
    const std::vector<Array> inputs = take_inputs(feed, borrowed);
    RunOptions options{.writable = true, .cancel = cancel != nullptr ? &cancel->is_set : nullptr};
    if (!names.is_none()) {
      for (const nb::handle name : names) options.outputs.push_back(from_str(name));
    }
    if (!destinations.is_none()) {
      for (const nb::handle pair : destinations)
        options.destinations.push_back(
            to_destination(borrowed.emplace_back(pair[1]), from_str(nb::object(pair[0]))));
    }
    std::vector<StepReport> steps;
    if (!profile.is_none())
      options.observer = [&](const StepReport& step) {
        steps.push_back({step.op, step.kernel, step.nodes, {}, step.flops, step.start, step.end});
      };

    std::vector<Array> outputs;
    without_gil([&](const std::function<bool()>& should_cancel) {
      options.should_cancel = should_cancel;
      outputs = session_->run(inputs, options);
    });

    for (const StepReport& step : steps)
      profile.attr("append")(
          nb::make_tuple(to_str(step.op), to_str(step.kernel), to_list(step.nodes), step.start, step.end));
    nb::list results;
    for (const Array& output : outputs) {
      const bool is_bound = std::ranges::count(options.destinations, output.name, &Array::name) != 0;
      results.append(is_bound ? nb::none() : to_python(output));
    }
    return results;
  }

 private:
  std::vector<Array> take_inputs(const nb::dict& feed, std::vector<nb::object>& borrowed) const {
    std::vector<Array> inputs;
    // A list of the items, since converting a value may run code that changes the dict.
    for (const nb::handle item : feed.items()) {
      std::string name = from_str(PyTuple_GetItem(item.ptr(), 0));
      if (name.empty()) throw Error(Fault::Input, "an input needs a name");
      const auto port = ports_.find(name);
      inputs.push_back(port == ports_.end()
                           ? Array{std::move(name)}  // for the session to refuse
                           : to_input(PyTuple_GetItem(item.ptr(), 1), *port->second, borrowed));
    }
    return inputs;
  }

  std::optional<Session> session_;
  std::unordered_map<std::string_view, const Port*> ports_;
};

void translate(const std::exception_ptr& failure, void*) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    const nb::object raised = nb::module_::import_("onnxrun._errors")
                                  .attr("from_engine")(static_cast<int>(error.fault()), to_str(error.what()),
                                                       to_str(error.cure().setting));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

void define(nb::module_& module) {
  using namespace nb::literals;
  import_numpy();
  watch_interpreter();
  nb::set_leak_warnings(false);  // a daemon thread may hold a session to the end
  nb::register_exception_translator(translate);

  module.attr("version") = to_str(version());
  module.def("backend_description", [] { return to_str(backend_description()); });
  nb::class_<Flag>(module, "Flag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const Flag& flag) { return flag.is_set.load(); },
          [](Flag& flag, bool value) { flag.is_set = value; });
  nb::class_<PythonSession>(module, "Session")
      .def(
          "__init__",
          [](PythonSession* self, const nb::bytes& path, nb::handle contents, int threads, int optimize,
             int precision, size_t memory_limit, double timeout, bool allow_external_paths) {
            new (self)
                PythonSession(path, contents,
                              {threads, static_cast<Optimize>(optimize), static_cast<Precision>(precision),
                               memory_limit, timeout, allow_external_paths});
          },
          "path"_a, "contents"_a.none(), "threads"_a, "optimize"_a, "precision"_a, "memory_limit"_a,
          "timeout"_a, "allow_external_paths"_a)
      .def("info", &PythonSession::info)
      .def("run", &PythonSession::run, "names"_a.none(), "feed"_a, "cancel"_a.none(), "destinations"_a.none(),
           "profile"_a.none());
}

}  // namespace
}  // namespace onnxrun::python

NB_MODULE(_core, module) { onnxrun::python::define(module); }
