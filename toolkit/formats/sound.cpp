#include "toolkit/formats/sound.h"

#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "toolkit/formats/cursor.h"
#include "toolkit/system/shared_library.h"

#define SNDFILE_CALL(name) LIBRARY_FUNCTION(SNDFILE_LIBRARY, name)
#define SOXR_CALL(name) LIBRARY_FUNCTION(SOXR_LIBRARY, name)

namespace onnxrun::toolkit {
namespace {

constexpr int64_t kBlock = 4096;        // frames
constexpr int64_t kGreatestRise = 256;  // of the rate

SF_VIRTUAL_IO memory_access() {
  static constexpr auto cursor = [](void* self) { return static_cast<Cursor*>(self); };
  return {.get_filelen = [](void* self) -> sf_count_t { return cursor(self)->size(); },
          .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
            return cursor(self)->seek(offset, whence);
          },
          .read = [](void* target, sf_count_t size, void* self) -> sf_count_t {
            return cursor(self)->read(target, size);
          },
          .tell = [](void* self) -> sf_count_t { return cursor(self)->position(); }};
}

}  // namespace

struct SoundReader::State {
  explicit State(std::shared_ptr<const MappedFile> mapped) : file(std::move(mapped)), cursor(file->bytes()) {}

  void decode_block() {
    std::vector<float> block(kBlock * info.channels);
    const int64_t frames = SNDFILE_CALL(sf_readf_float)(decoder.get(), block.data(), kBlock);
    if (SNDFILE_CALL(sf_error)(decoder.get()) != 0)
      fail(Fault::Input, "is damaged sound: {}", SNDFILE_CALL(sf_strerror)(decoder.get()));
    decoded += frames;
    if (frames == 0 && info.frames != SF_COUNT_MAX && decoded < info.frames)
      fail(Fault::Input, "is sound that is cut short");
    if (decoded % (256 * kBlock) == 0) file->evict(file->bytes().data(), cursor.position());
    if (resampler) return resample(frames == 0 ? nullptr : block.data(), frames);
    ready.insert(ready.end(), block.begin(), block.begin() + frames * info.channels);
    has_ended = frames == 0;
  }

  // A null `block` draws out what the filter still holds.
  void resample(const float* block, size_t frames) {
    std::vector<float> piece(kBlock * info.channels);
    size_t made = 0;
    do {
      size_t used = 0;
      if (const soxr_error_t error =
              SOXR_CALL(soxr_process)(resampler.get(), block, frames, &used, piece.data(), kBlock, &made))
        fail(Fault::Run, "cannot be resampled: {}", error);
      ready.insert(ready.end(), piece.begin(), piece.begin() + made * info.channels);
      if (block != nullptr) block += used * info.channels;
      frames -= used;
    } while (frames != 0);
    has_ended = block == nullptr && made == 0;
  }

  std::shared_ptr<const MappedFile> file;
  Cursor cursor;
  SF_INFO info{};
  std::shared_ptr<SNDFILE> decoder;
  std::shared_ptr<soxr> resampler;
  int64_t rate = 0;
  int64_t decoded = 0;
  std::vector<float> ready;
  bool has_ended = false;
};

bool is_sound(Bytes bytes) {
  const std::string_view text = as_text(bytes);
  const bool is_riff = text.starts_with("RIFF") || text.starts_with("RIFX") || text.starts_with("RF64");
  return text.starts_with("fLaC") || (is_riff && text.size() >= 12 && text.substr(8, 4) == "WAVE");
}

SoundReader::SoundReader(std::shared_ptr<const MappedFile> file, int64_t rate)
    : state_(std::make_unique<State>(std::move(file))) {
  SF_INFO& info = state_->info;
  {
    static std::mutex opening;  // libsndfile keeps the reason for a refusal in a global
    const std::scoped_lock lock(opening);
    SF_VIRTUAL_IO access = memory_access();
    SNDFILE* decoder = SNDFILE_CALL(sf_open_virtual)(&access, SFM_READ, &info, &state_->cursor);
    if (decoder == nullptr)
      fail(Fault::Input, "is damaged or unsupported sound: {}", SNDFILE_CALL(sf_strerror)(nullptr));
    state_->decoder.reset(decoder, SNDFILE_CALL(sf_close));
  }
  state_->rate = rate == 0 ? info.samplerate : rate;
  if (state_->rate == info.samplerate) return;
  if (info.samplerate > kHighestRate || rate > kGreatestRise * info.samplerate)
    fail(Fault::Input, "cannot be resampled from {} to {} Hz", info.samplerate, rate);
  soxr_error_t error = nullptr;
  soxr* resampler =
      SOXR_CALL(soxr_create)(info.samplerate, rate, info.channels, &error, nullptr, nullptr, nullptr);
  if (resampler == nullptr) fail(Fault::Run, "cannot be resampled: {}", error);
  state_->resampler.reset(resampler, SOXR_CALL(soxr_delete));
}

SoundReader::~SoundReader() = default;

int64_t SoundReader::rate() const { return state_->rate; }
int64_t SoundReader::channels() const { return state_->info.channels; }

std::vector<float> SoundReader::read(int64_t frames) {
  std::vector<float>& ready = state_->ready;
  while (!state_->has_ended && std::ssize(ready) / channels() < frames) state_->decode_block();
  if (std::ssize(ready) / channels() <= frames) return std::exchange(ready, {});
  std::vector<float> samples(ready.begin(), ready.begin() + frames * channels());
  ready.erase(ready.begin(), ready.begin() + std::ssize(samples));
  return samples;
}

}  // namespace onnxrun::toolkit
