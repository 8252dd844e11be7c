// Messages that are not failures.
#pragma once

#include <string>

namespace onnxrun {

enum class Severity { Debug, Notice, Warning };

// The default sink prints warnings to standard error.
using LogSink = void (*)(Severity, const std::string&);
void set_log_sink(LogSink sink);

// A notice or warning is passed on once, however many items or plans repeat it.
void log(Severity severity, const std::string& message);

}  // namespace onnxrun
