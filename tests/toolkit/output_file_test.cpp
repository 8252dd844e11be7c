#include "toolkit/system/output_file.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "core/system/mapped_file.h"

namespace onnxrun::toolkit {
namespace {

TEST(OutputFile, OnlyACommitChangesTheFileAndOnlyOneWriterHasIt) {
  const std::string path = format("{}output_file_{}", ::testing::TempDir(), getpid());
  const auto contents = [&] { return std::string(as_text(map_file(path, Fault::Input)->bytes())); };
  {
    OutputFile file(path);
    file.write("first");
    EXPECT_THROW(OutputFile{path}, Error);
    EXPECT_THROW(contents(), Error);
    file.commit();
  }
  OutputFile(path).write("abandoned");
  EXPECT_EQ(contents(), "first");
  unlink(path.c_str());
}

}  // namespace
}  // namespace onnxrun::toolkit
