#include "toolkit/system/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/error.h"

namespace onnxrun::toolkit {

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(Fault::Run, "cannot make a pipe: {}", std::strerror(errno));
  fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);  // fewer turns for each frame
  reading.reset(ends[0]);
  writing.reset(ends[1]);
}

Child::Child(Strings command, Files files) : errors_(memfd_create("errors", MFD_CLOEXEC)) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int number = 0;
  for (const int source : {files.input, files.output, errors_.get(), files.extra}) {
    source < 0 ? posix_spawn_file_actions_addopen(&actions, number++, "/dev/null", O_RDWR, 0)
               : posix_spawn_file_actions_adddup2(&actions, source, number++);
  }
  // The caller may have blocked the signals by which it is stopped.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const int code = posix_spawnp(&id_, words.front(), &actions, &attributes, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (code == ENOENT) fail(Fault::Input, "needs {}, which is not on the PATH", command.front());
  if (code != 0) fail(Fault::Run, "cannot start {}: {}", command.front(), std::strerror(code));
}

Child::~Child() {
  if (id_ != 0) kill(id_, SIGKILL);
  wait();
}

bool Child::wait() {
  while (id_ != 0 && waitpid(id_, &status_, 0) < 0 && errno == EINTR) continue;
  id_ = 0;
  return status_ == 0;
}

std::string Child::complaint() const {
  std::string text(300, '\0');
  text.resize(std::max<ssize_t>(pread(errors_.get(), text.data(), text.size(), 0), 0));
  return text.substr(0, text.find('\n'));
}

}  // namespace onnxrun::toolkit
