#include "toolkit/system/digest.h"

#include <fcntl.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <map>
#include <mutex>

#include "toolkit/system/descriptor.h"

namespace onnxrun::toolkit {
namespace {

std::optional<Digest> read_digest(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  std::array<char, 1 << 16> piece;
  ssize_t size = 0;
  while ((size = read(file.get(), piece.data(), piece.size())) > 0)
    XXH3_64bits_update(&state, piece.data(), size);
  if (size < 0) return std::nullopt;
  return XXH3_64bits_digest(&state);
}

}  // namespace

Digest digest_of(std::string_view text, Digest earlier) {
  return XXH3_64bits_withSeed(text.data(), text.size(), earlier);
}

std::optional<Digest> digest_of_file(const std::string& path) {
  constexpr off_t kLarge = 4 << 20;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (status.st_size < kLarge) return read_digest(path);

  using Version = std::tuple<dev_t, ino_t, off_t, time_t, long>;
  static std::mutex mutex;
  static std::map<Version, std::optional<Digest>> known;
  const Version version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  std::unique_lock lock(mutex);
  if (known.contains(version)) return known[version];
  lock.unlock();
  const std::optional<Digest> digest = read_digest(path);
  lock.lock();
  return known[version] = digest;
}

}  // namespace onnxrun::toolkit
