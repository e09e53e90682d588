#include "driver/edit/patched.h"

#include "input/impl.h"
#include "support/digest.h"
#include "support/fail.h"
#include "support/file_tree.h"
#include "support/output_file.h"

namespace unkern {
namespace {

/// Whether `path` is where the original came from, whatever has happened there since.
bool is_place_of(const FileOrigin& origin, const std::filesystem::path& path) {
  const auto version = version_at(path);
  std::error_code missing;
  return version &&
         (version == origin.version || std::filesystem::equivalent(path, origin.path, missing));
}

/// Throws unless the file holds nothing but what `binary` has read or has given out.
void check_nothing_is_lost(const Binary::Impl& binary, const OutputFile& output) {
  const auto version = version_at(output.target());
  if (!version || version->size == 0 || version == binary.file.origin().value().version ||
      binary.copies->has(*version))
    return;
  const auto is_known = [&](Bytes now) {
    return std::ranges::equal(now, binary.file.bytes()) || binary.copies->has(digest_of(now));
  };
  if (!InputFile::map(output.target()).use(is_known)) {
    fail(output.name(),
         ": not patched, since it has changed since it was read and that change would be "
         "lost; patch it again as it is now");
  }
}

}  // namespace

std::span<const std::string> Patched::notes() const { return impl_->notes; }

std::vector<std::uint8_t> Patched::bytes() const {
  const Binary::Impl& original = impl_->original.impl();
  Buffer bytes = original.file.use([&](Bytes /*shared*/) { return impl_->bytes.flatten(); });
  if (original.file.origin()) original.copies->add(digest_of(bytes));
  return bytes;
}

void Patched::save(const std::filesystem::path& path, std::optional<unsigned> mode) const {
  const Binary::Impl& original = impl_->original.impl();
  const std::optional<FileOrigin>& origin = original.file.origin();
  if (origin && origin->is_archive && path != "-" &&
      is_place_of(*origin, file_on_disk(path).value_or(path))) {
    fail(original.file.name(),
         ": a member of a zip archive is not patched in place; write it to a file of its "
         "own, and pack that into the archive");
  }

  OutputFile file(path);
  const bool is_in_place = origin && is_place_of(*origin, file.target());
  if (!mode && origin && !is_in_place) mode = origin->mode;
  if (mode) file.set_mode(*mode);
  original.file.use([&](Bytes /*shared*/) { file.write(impl_->bytes, original.file); });
  const auto version = is_in_place
                           ? file.commit_edit([&] { check_nothing_is_lost(original, file); })
                           : file.commit();
  if (version) original.copies->add(*version);
}

}  // namespace unkern
