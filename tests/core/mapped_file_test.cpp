#include "core/system/mapped_file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>

namespace onnxrun {
namespace {

TEST(MappedFile, EvictedBytesAreReadAgain) {
  const auto file = map_file("tests/data/cat.jpg", Fault::Input);
  const std::string before(as_text(file->bytes()));
  file->evict(file->bytes().data() + 1, file->bytes().size() - 1);
  EXPECT_GT(before.size(), 3 * 4096);
  EXPECT_TRUE(as_text(file->bytes()) == before);
}

TEST(MappedFile, ReadsAPipeAndNeverEvictsIt) {
  const std::string contents(20'000, 'x');
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ASSERT_EQ(write(ends[1], contents.data(), contents.size()), contents.size());
  close(ends[1]);
  const MappedFile file(ends[0], Fault::Input);
  close(ends[0]);
  file.evict(file.bytes().data(), file.bytes().size());
  EXPECT_TRUE(as_text(file.bytes()) == contents);
}

}  // namespace
}  // namespace onnxrun
