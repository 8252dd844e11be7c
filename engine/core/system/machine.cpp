#include "core/system/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <vector>

namespace onnxrun {
namespace {

// The folders of this process's cgroup and of its ancestors, any of which may set a limit.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  std::vector<std::string> folders;
  std::ifstream membership("/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      folders.push_back("/sys/fs/cgroup/" + controllers + path + "/");
      if (path.find('/') == std::string::npos) break;
    }
  }
  return folders;
}

int count_cores() {
  cpu_set_t allowed;
  const bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  double cores = has_mask ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  for (const std::string& folder : cgroup_folders("cpu")) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder + "cpu.max") >> quota >> period)) {
      std::ifstream(folder + "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder + "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) cores = std::min(cores, std::ceil(quota / period));
  }
  return std::max(1, static_cast<int>(cores));
}

size_t measure_memory() {
  size_t bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  for (const std::string& folder : cgroup_folders("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t limit = 0; std::ifstream(folder + file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0) bytes = std::min<size_t>(bytes, limit.rlim_cur);
  return bytes;
}

size_t cache_size(int name, size_t usual) {
  const long size = sysconf(name);
  return size > 0 ? size : usual;
}

}  // namespace

int available_cores() {
  static const int cores = count_cores();
  return cores;
}

size_t available_memory() {
  static const size_t bytes = measure_memory();
  return bytes;
}

size_t l1_cache_size() {
  static const size_t size = cache_size(_SC_LEVEL1_DCACHE_SIZE, size_t{32} << 10);
  return size;
}

size_t l2_cache_size() {
  static const size_t size = cache_size(_SC_LEVEL2_CACHE_SIZE, size_t{512} << 10);
  return size;
}

size_t peak_resident_bytes() {
  // getrusage would also count what the parent held when it forked.
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

}  // namespace onnxrun
