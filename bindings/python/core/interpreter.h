// Working without the GIL, in an interpreter that may be interrupted, fork or end meanwhile.
#pragma once

#include <functional>

namespace onnxrun::python {

void watch_interpreter();

// Calls `work` without the GIL. It should end soon after `should_cancel` says so, which is on Ctrl-C and when
// the process exits. A signal handler's exception then takes the place of whatever `work` throws.
void without_gil(const std::function<void(const std::function<bool()>& should_cancel)>& work);

}  // namespace onnxrun::python
