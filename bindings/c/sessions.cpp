// The C interface: options, sessions, requests, plans and operators.
#include <cmath>

#include "handles.h"

using namespace onnxrun;
using namespace onnxrun::c;

namespace {

void set_option(Options& options, const std::string& setting, double value) {
  const auto within = [&](double most) {
    if (value >= 0 && value <= most) return value;
    throw Error(Fault::Usage, "the value for \"" + setting + "\" is out of range");
  };
  if (setting == "threads") {
    options.threads = static_cast<int>(within(INT32_MAX));
  } else if (setting == "optimize") {
    options.optimize = static_cast<Optimize>(static_cast<int>(within(ONNXRUN_OPTIMIZE_FULL)));
  } else if (setting == "precision") {
    options.precision = static_cast<Precision>(static_cast<int>(within(ONNXRUN_PRECISION_BF16)));
  } else if (setting == "memory_limit") {
    options.memory_limit = static_cast<size_t>(within(0x1p63));
  } else if (setting == "timeout") {
    options.timeout = within(HUGE_VAL);
  } else if (setting == "allow_external_paths") {
    options.allow_external_paths = within(1) != 0;
  } else {
    throw Error(Fault::Usage, "there is no setting \"" + setting + "\"");
  }
}

Options or_defaults(const onnxrun_options* options) {
  return options != nullptr ? *unwrap(options) : Options();
}

const RunOptions& or_defaults(const onnxrun_request* request) {
  static const RunOptions kDefaults;
  return request != nullptr ? unwrap(request)->options : kDefaults;
}

const Dimension* dimension_at(const onnxrun_port* port, size_t axis) {
  return unwrap(port)->shape ? element_at(*unwrap(port)->shape, axis) : nullptr;
}

}  // namespace

const char* onnxrun_version() {
  static const std::string kVersion = version();
  return kVersion.c_str();
}

onnxrun_error* onnxrun_options_create(onnxrun_options** options) {
  return create(options, [] { return Options(); });
}

onnxrun_error* onnxrun_options_set(onnxrun_options* options, const char* setting, double value) {
  return attempt([&] { set_option(*unwrap(required(options)), required(setting), value); });
}

void onnxrun_options_free(onnxrun_options* options) { delete unwrap(options); }

onnxrun_error* onnxrun_session_load(const char* path, const onnxrun_options* options,
                                    onnxrun_session** session) {
  return create(session, [&] { return Session(required(path), or_defaults(options)); });
}

onnxrun_error* onnxrun_session_from_bytes(const void* bytes, size_t size, const onnxrun_options* options,
                                          onnxrun_session** session) {
  return create(session, [&] {
    const std::string_view contents(static_cast<const char*>(required(bytes)), size);
    return Session(ModelFile::from_bytes(contents, or_defaults(options)), or_defaults(options));
  });
}

void onnxrun_session_free(onnxrun_session* session) { delete unwrap(session); }

const onnxrun_port* onnxrun_session_input(const onnxrun_session* session, size_t index) {
  return wrap<const onnxrun_port>(element_at(unwrap(session)->info().inputs, index));
}

const onnxrun_port* onnxrun_session_output(const onnxrun_session* session, size_t index) {
  return wrap<const onnxrun_port>(element_at(unwrap(session)->info().outputs, index));
}

const char* onnxrun_session_metadata_key(const onnxrun_session* session, size_t index) {
  const auto* entry = element_at(unwrap(session)->info().metadata, index);
  return entry != nullptr ? entry->first.c_str() : nullptr;
}

const char* onnxrun_session_metadata_value(const onnxrun_session* session, size_t index) {
  const auto* entry = element_at(unwrap(session)->info().metadata, index);
  return entry != nullptr ? entry->second.c_str() : nullptr;
}

const char* onnxrun_session_property(const onnxrun_session* session, const char* name) {
  static constexpr std::pair<std::string_view, std::string ModelInfo::*> kProperties[] = {
      {"producer", &ModelInfo::producer},     {"producer_version", &ModelInfo::producer_version},
      {"domain", &ModelInfo::domain},         {"description", &ModelInfo::description},
      {"graph_name", &ModelInfo::graph_name}, {"graph_description", &ModelInfo::graph_description}};
  for (const auto& [known, member] : kProperties) {
    if (known == name) return (unwrap(session)->info().*member).c_str();
  }
  return nullptr;
}

int64_t onnxrun_session_model_version(const onnxrun_session* session) {
  return unwrap(session)->info().version;
}

const char* onnxrun_port_name(const onnxrun_port* port) { return unwrap(port)->name.c_str(); }

unsigned onnxrun_port_flags(const onnxrun_port* port) {
  return (unwrap(port)->is_sequence ? ONNXRUN_IS_SEQUENCE : 0) |
         (unwrap(port)->is_optional ? ONNXRUN_IS_OPTIONAL : 0) |
         (unwrap(port)->has_default ? ONNXRUN_HAS_DEFAULT : 0);
}

onnxrun_dtype onnxrun_port_dtype(const onnxrun_port* port) {
  return static_cast<onnxrun_dtype>(unwrap(port)->dtype);
}

onnxrun_dtype onnxrun_port_key_dtype(const onnxrun_port* port) {
  return static_cast<onnxrun_dtype>(unwrap(port)->key_dtype);
}

int onnxrun_port_rank(const onnxrun_port* port) {
  return unwrap(port)->shape ? static_cast<int>(unwrap(port)->shape->size()) : -1;
}

int64_t onnxrun_port_size(const onnxrun_port* port, size_t axis) {
  const Dimension* dimension = dimension_at(port, axis);
  return dimension != nullptr ? dimension->size : -1;
}

const char* onnxrun_port_dimension(const onnxrun_port* port, size_t axis) {
  const Dimension* dimension = dimension_at(port, axis);
  return dimension != nullptr ? dimension->name.c_str() : nullptr;
}

onnxrun_error* onnxrun_request_create(onnxrun_request** request) {
  return create(request, [] { return Request(); });
}

void onnxrun_request_free(onnxrun_request* request) { delete unwrap(request); }

onnxrun_error* onnxrun_request_add_output(onnxrun_request* request, const char* name) {
  return attempt([&] { unwrap(required(request))->options.outputs.emplace_back(required(name)); });
}

onnxrun_error* onnxrun_request_add_destination(onnxrun_request* request, const char* name,
                                               onnxrun_dtype dtype, const int64_t* shape, size_t rank,
                                               void* data) {
  return attempt([&] {
    unwrap(required(request))
        ->options.destinations.push_back(array_of(required(name), dtype, shape, rank, data));
  });
}

void onnxrun_request_observe(onnxrun_request* request, onnxrun_observer observer, void* context) {
  auto& slot = unwrap(request)->options.observer;
  slot = nullptr;
  if (observer != nullptr)
    slot = [=](const StepReport& step) { observer(context, wrap<const onnxrun_step>(&step)); };
}

void onnxrun_request_cancel(onnxrun_request* request, int cancelled) {
  unwrap(request)->is_cancelled = cancelled != 0;
}

onnxrun_error* onnxrun_session_run(const onnxrun_session* session, const onnxrun_list* inputs,
                                   const onnxrun_request* request, onnxrun_list** outputs) {
  return create(outputs, [&] {
    return unwrap(required(session))->run(*unwrap(required(inputs)), or_defaults(request));
  });
}

onnxrun_error* onnxrun_session_plan(const onnxrun_session* session, const onnxrun_list* inputs,
                                    const onnxrun_request* request, onnxrun_plan** plan) {
  return create(plan, [&] {
    return unwrap(required(session))->plan(*unwrap(required(inputs)), or_defaults(request).outputs);
  });
}

void onnxrun_plan_free(onnxrun_plan* plan) { delete unwrap(plan); }
size_t onnxrun_plan_memory_bytes(const onnxrun_plan* plan) { return unwrap(plan)->memory_bytes; }
size_t onnxrun_plan_arena_bytes(const onnxrun_plan* plan) { return unwrap(plan)->arena_bytes; }

const onnxrun_step* onnxrun_plan_step(const onnxrun_plan* plan, size_t index) {
  return wrap<const onnxrun_step>(element_at(unwrap(plan)->steps, index));
}

const char* onnxrun_step_op(const onnxrun_step* step) { return unwrap(step)->op.c_str(); }
const char* onnxrun_step_kernel(const onnxrun_step* step) { return unwrap(step)->kernel.c_str(); }

const char* onnxrun_step_node(const onnxrun_step* step, size_t index) {
  const std::string* name = element_at(unwrap(step)->nodes, index);
  return name != nullptr ? name->c_str() : nullptr;
}

const onnxrun_value* onnxrun_step_output(const onnxrun_step* step, size_t index) {
  const StepReport::Output* output = element_at(unwrap(step)->outputs, index);
  return output != nullptr ? wrap<const onnxrun_value>(&output->array) : nullptr;
}

double onnxrun_step_flops(const onnxrun_step* step) { return unwrap(step)->flops; }
double onnxrun_step_seconds(const onnxrun_step* step) { return unwrap(step)->end - unwrap(step)->start; }

onnxrun_error* onnxrun_register_operator(const char* domain, const char* name, onnxrun_operator function,
                                         void* context) {
  const auto call = [=](const std::vector<Array>& inputs, const std::vector<Array>& attributes) {
    std::vector<Array> outputs;
    const std::unique_ptr<onnxrun_error, decltype(&onnxrun_error_free)> error(
        function(context, wrap<const onnxrun_list>(&inputs), wrap<const onnxrun_list>(&attributes),
                 wrap<onnxrun_list>(&outputs)),
        onnxrun_error_free);
    if (error) throw Error(*unwrap(error.get()));
    return outputs;
  };
  return attempt([&] {
    required(function);
    register_operator(required(domain), required(name), call);
  });
}
