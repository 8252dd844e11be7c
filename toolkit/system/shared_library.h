// Libraries for the rarer formats. Each is loaded when a file first needs it, and costs other runs no time.
#pragma once

namespace onnxrun::toolkit {

// Stays loaded until the process ends.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* file);

  void* find(const char* symbol) const;

 private:
  void* handle_;
};

// The function of this name in the library `file`, with the type that its header gives it.
#define LIBRARY_FUNCTION(file, name)                                                                   \
  ([] {                                                                                                \
    static const auto function = reinterpret_cast<decltype(&(name))>(SharedLibrary(file).find(#name)); \
    return function;                                                                                   \
  }())

}  // namespace onnxrun::toolkit
