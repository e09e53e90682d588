#include <unkern/inventory.h>

#include "input/impl.h"
#include "input/walk.h"
#include "support/fail.h"
#include "support/output_file.h"
#include "target/images.h"

namespace unkern {
namespace {

/// Made of the input's own name and numbers, so that nothing in a file can choose a path.
std::string file_name(const Binary& binary, const Image& image, std::string stem) {
  constexpr std::size_t kMaxStem = 200;  // a file name has at most 255 bytes
  const std::filesystem::path& input = binary.impl().path;
  if (stem.empty()) stem = input.empty() ? "image" : input.filename().native().substr(0, kMaxStem);
  return concat(stem, ".", image.index, ".", image.arch, ".", target::extension_of(image.kind));
}

std::string_view content(const Module& module) {
  const std::string_view bytes = as_text(module.bytes());
  // A fatbin ends and pads PTX with NULs.
  return module.image().kind == ImageKind::kPtx ? bytes.substr(0, bytes.find('\0')) : bytes;
}

}  // namespace

Problems extract(const Binary& binary, const std::filesystem::path& directory,
                 const ExtractOptions& options, const TextSink& sink) {
  const auto access = [&](const Image& image) {
    const bool wanted =
        is_machine_code(image.kind) || (options.ptx && image.kind == ImageKind::kPtx);
    return wanted ? input::Access::kWhole : input::Access::kSkip;
  };
  // Files are written as the images come out of the walk, so a full disk stops it at once.
  const auto write = [&](const input::Piece& piece, std::string_view /*text*/) {
    const std::filesystem::path path = directory / file_name(binary, piece.image, options.stem);
    if (options.before_writing) options.before_writing(path);
    if (options.dry_run) return;
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    if (error) fail(printable(directory.native()), ": cannot create: ", error.message());
    OutputFile file(path, OutputFile::Links::kReplace);
    binary.impl().file.use([&](Bytes /*all*/) { file.write(content(*piece.module)); });
    file.commit();
    sink(printable(path.native()) + "\n");
  };
  const auto no_text = input::stateless([](const input::Piece&, TextBuffer&) {});
  return input::walk(binary, options, {access, no_text, write});
}

}  // namespace unkern
