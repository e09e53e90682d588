#include "tools/run/globals.h"

#include <map>

#include "driver/launch/npy.h"
#include "support/digest.h"
#include "support/output_file.h"
#include "support/strings.h"
#include "support/text.h"

namespace unkern::run {
namespace {

// Nothing in a binary can choose a path. A name that has to change ends in its digest.
std::string stem_of(std::string_view name) {
  constexpr std::size_t kMostSize = 200;  // a file name has at most 255 bytes
  std::string stem(name.substr(0, kMostSize));
  std::ranges::replace_if(
      stem, [](char c) { return c == '.' || !is_in_bare_name(c); }, '_');
  return stem == name && !name.empty() ? stem : concat(stem, "-", digest_text(as_bytes(name)));
}

}  // namespace

void save_globals(std::span<const Global> globals, const std::filesystem::path& directory) {
  std::map<std::string, unsigned> counts;
  for (const auto& [name, bytes] : globals) {
    const std::string stem = stem_of(name);
    const unsigned count = ++counts[stem];
    OutputFile file(directory / concat(stem, count == 1 ? "" : concat(".", count), ".npy"),
                    OutputFile::Links::kReplace);
    file.write(launching::npy_header("|u1", bytes.size()));
    file.write(bytes);
    file.commit();
  }
}

}  // namespace unkern::run
