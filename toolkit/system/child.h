// Another program, run without a shell.
#pragma once

#include <sys/types.h>

#include "toolkit/formats/words.h"
#include "toolkit/system/descriptor.h"

namespace onnxrun::toolkit {

struct Pipe {
  Pipe();

  Descriptor reading;
  Descriptor writing;
};

// Killed if it is not waited for.
class Child {
 public:
  // Descriptors of ours that become the child's. A negative one is /dev/null.
  struct Files {
    int input = -1;
    int output = -1;
    int extra = -1;  // its number 3
  };
  static constexpr const char* kExtraFile = "/dev/fd/3";

  // The program is sought on the PATH.
  Child(Strings command, Files files);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Whether it succeeded.
  bool wait();

  // The first line that it wrote to its standard error.
  std::string complaint() const;

 private:
  Descriptor errors_;
  pid_t id_ = 0;
  int status_ = 0;
};

}  // namespace onnxrun::toolkit
