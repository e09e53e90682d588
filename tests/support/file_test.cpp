#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "helpers/files.h"
#include "support/input_file.h"
#include "support/output_file.h"

namespace unkern::test {

using testing::ElementsAre;
using testing::EndsWith;

TEST(OutputFile, AppearsWholeOrNotAtAll) {
  const Scratch scratch;
  const std::string path = scratch.write("out", as_bytes("old"));
  {
    OutputFile abandoned(path);
    abandoned.write("half");
  }
  OutputFile file(path);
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
  write_file(scratch.path("link"), "new");
  EXPECT_EQ(read_text(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST(OutputFile, SaysWhyItFails) {
  const Scratch scratch;
  EXPECT_THAT(error_of([&] { write_file(scratch.path("no/out"), "x"); }),
              EndsWith("no/out: cannot create: No such file or directory"));
}

TEST(InputFile, ReadsAnEmptyFileAndRefusesAFolder) {
  const Scratch scratch;
  EXPECT_TRUE(InputFile(scratch.write("empty", {})).bytes().empty());
  EXPECT_THAT(error_of([&] { const InputFile folder(scratch.path("")); }),
              EndsWith("cannot read: Is a directory"));
}

TEST(InputFile, NoticesThatAMappedFileIsWritten) {
  const Scratch scratch;
  const std::string path = scratch.write("file", Buffer(1 << 20, 7));
  const auto usual = std::signal(SIGBUS, SIG_DFL);  // the sanitizers have a handler
  {
    const InputFile copied(path);
    const InputFile mapped = InputFile::map(path);
    const auto last_byte = [](Bytes bytes) { return bytes.back(); };
    std::filesystem::rename(path, path + "2");
    EXPECT_EQ(mapped.use(last_byte), 7);
    std::ofstream(path + "2") << "short";
    EXPECT_THAT(error_of([&] { mapped.use(last_byte); }),
                EndsWith("file: the file changed while it was being read"));
    EXPECT_EQ(copied.use(last_byte), 7);
    EXPECT_EXIT(std::raise(SIGBUS), testing::KilledBySignal(SIGBUS), "");
  }
  EXPECT_EQ(std::signal(SIGBUS, usual), SIG_DFL);
}

TEST(InputFile, LeavesAProgramsOwnHandlerAlone) {
  const Scratch scratch;
  const std::string path = scratch.write("file", Buffer(1 << 20, 7));
  void (*own)(int) = [](int /*signal*/) { std::abort(); };
  const auto usual = std::signal(SIGBUS, own);
  const InputFile file = InputFile::map(path);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(file.bytes().back(), 7);
  EXPECT_EQ(std::signal(SIGBUS, usual), own);
}

}  // namespace unkern::test
