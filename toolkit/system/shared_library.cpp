#include "toolkit/system/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace onnxrun::toolkit {

SharedLibrary::SharedLibrary(const char* file) : handle_(dlopen(file, RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(Fault::Run, "needs a library that cannot be loaded: {}", dlerror());
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(Fault::Run, "needs a newer library, with {}", symbol);
  return address;
}

}  // namespace onnxrun::toolkit
