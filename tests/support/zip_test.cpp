#include <gmock/gmock.h>
#include <minizip/zip.h>

#include "helpers/corruption.h"
#include "helpers/files.h"
#include "support/file_tree.h"

namespace unkern::test {
namespace {

/// "stored" and "deflated", both with this content.
Buffer zip_of(std::string_view content, bool is_zip64) {
  const Scratch scratch;
  zipFile zip = zipOpen64(scratch.path("zip").c_str(), APPEND_STATUS_CREATE);
  for (const int method : {0, Z_DEFLATED}) {
    zipOpenNewFileInZip64(zip, method == 0 ? "stored" : "deflated", nullptr, nullptr, 0, nullptr, 0,
                          nullptr, method, Z_DEFAULT_COMPRESSION, is_zip64 ? 1 : 0);
    zipWriteInFileInZip(zip, content.data(), content.size());
    zipCloseFileInZip(zip);
  }
  zipClose(zip, nullptr);
  const std::string bytes = read_text(scratch.path("zip"));
  return {bytes.begin(), bytes.end()};
}

TEST(Zip, ADamagedArchiveGivesTheRightBytesOrAnError) {
  constexpr std::string_view kContent = "so much, so much, so much of the same";
  const FoundFile place = FoundFile::find("-").front();
  std::mt19937 random(corruption_seed());
  for (const bool is_zip64 : {false, true}) {
    const Buffer sound = zip_of(kContent, is_zip64);
    for (int round = 0; round < 2000; ++round) {
      const std::string error = error_of([&] {
        const InputFile archive(round == 0 ? sound : corrupted(sound, random), "-");
        for (const FoundFile& member : place.members(archive)) {
          const InputFile file = member.open();
          // All zeros is a sound record of an empty file.
          if (round == 0 || !file.bytes().empty()) {
            ASSERT_EQ(as_text(file.bytes()), kContent);
          }
        }
      });
      expect_text(error);
      if (round == 0) {
        EXPECT_EQ(error, "no error");
      }
      if (error != "no error") {
        EXPECT_THAT(error, testing::StartsWith("-"));
      }
    }
  }
}

}  // namespace
}  // namespace unkern::test
