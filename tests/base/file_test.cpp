#include <gmock/gmock.h>

#include "base/input_file.h"
#include "base/output_file.h"
#include "support/files.h"

namespace unkern::test {

using testing::ElementsAre;
using testing::EndsWith;

TEST(OutputFile, AppearsWholeOrNotAtAll) {
  const Scratch scratch;
  const std::string path = scratch.write("out", as_bytes("old"));
  {
    base::OutputFile abandoned(path);
    abandoned.write("half");
  }
  base::OutputFile file(path);
  file.write("new");
  EXPECT_EQ(read_text(path), "old");
  file.commit();
  EXPECT_EQ(read_text(path), "new");
  EXPECT_THAT(scratch.files(), ElementsAre("out"));
}

TEST(OutputFile, KeepsModeBitsAndSymbolicLinks) {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const std::string path = scratch.write("real", as_bytes("old"));
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink("real", scratch.path("link"));
  base::write_file(scratch.path("link"), "new");
  EXPECT_EQ(read_text(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST(OutputFile, SaysWhyItFails) {
  const Scratch scratch;
  EXPECT_THAT(error_of([&] { base::write_file(scratch.path("no/out"), "x"); }),
              EndsWith("no/out: cannot create: No such file or directory"));
}

TEST(InputFile, ReadsAnEmptyFileAndRefusesAFolder) {
  const Scratch scratch;
  EXPECT_TRUE(base::InputFile(scratch.write("empty", {})).bytes().empty());
  EXPECT_THAT(error_of([&] { const base::InputFile folder(scratch.path("")); }),
              EndsWith("cannot read: Is a directory"));
}

}  // namespace unkern::test
