

#include "input/files.h"
#include "input/impl.h"
#include "object/container/archive.h"
#include "object/container/legacy.h"
#include "target/images.h"

namespace unkern {
namespace {

/// An image outside any fatbin or bundle has no entry header to name its architecture.
void read_bare_architectures(container::Contents& contents) {
  for (Image& image : contents.images) {
    const container::Storage& storage = contents.storage[image.index];
    if (!is_machine_code(image.kind) || !storage.is_bare()) continue;
    try {
      image.arch = target::arch_in(image.kind, storage.payload);
    } catch (const Error& error) {
      image.kind = ImageKind::kDamaged;
      contents.damage.push_back(concat("image ", image.index, ": ", error.what()));
    }
  }
}

Binary find_images(const InputFile& input, const std::filesystem::path& path) {
  auto impl = std::make_shared<Binary::Impl>(Binary::Impl{input, path == "-" ? "" : path});
  container::Contents& contents = impl->contents;
  input.use([&](Bytes bytes) {
    contents = container::find_contents(bytes);
    read_bare_architectures(contents);
  });
  for (std::string& message : contents.damage) message = concat(input.name(), ": ", message);
  return Binary(std::move(impl));
}

/// Throws Error if all that it holds is damage.
bool has_sound_image(const Binary& binary) {
  const auto is_damaged = [](const Image& image) { return image.kind == ImageKind::kDamaged; };
  if (!std::ranges::all_of(binary.images(), is_damaged)) return true;
  const std::vector<std::string>& damage = binary.impl().contents.damage;
  if (!damage.empty()) fail(join(damage, "\n"));
  return false;
}

container::Unpacked open_entry(const container::Storage& storage, Binary::Impl::LastBundle& last) {
  container::Unpacked bundle = storage.bundle->open();
  const std::scoped_lock lock(last.mutex);
  last.bytes = bundle;
  bundle.bytes = bundle.bytes.subspan(storage.bundle_entry->offset, storage.bundle_entry->size);
  return bundle;
}

container::Unpacked unpack_image(const Binary::Impl& file, const Image& image) {
  const container::Storage& storage = file.contents.storage[image.index];
  if (image.kind == ImageKind::kDamaged) fail("its header is damaged");
  if (storage.entry && storage.entry->header.has(container::EntryHeader::kObfuscated))
    fail("it is obfuscated");
  return storage.bundle != nullptr
             ? open_entry(storage, *file.last_bundle)
             : container::unpack(image.compression, storage.payload, image.size);
}

}  // namespace

std::string input::place_of(const Binary& binary, const Image& image) {
  std::string place = concat(binary.name(), ": image ", image.index);
  if (!image.arch.empty()) put(place, " (", image.arch, ")");
  return place;
}

std::optional<Binary> input::read_if_code(const InputFile& input,
                                          const std::filesystem::path& path) {
  // Alone, these two get a message that says what they are. They are not damaged.
  if (container::is_thin_archive(input.bytes()) ||
      !container::bare_intermediate_code(input.bytes()).empty())
    return std::nullopt;
  const Binary binary = find_images(input, path);
  return has_sound_image(binary) ? std::optional(binary) : std::nullopt;
}

Binary input::read_binary(const InputFile& input, const std::filesystem::path& path) {
  refuse_if_compressed(input);
  if (is_zip(input))
    fail(input.name(), ": is a zip archive; extract the member that holds the GPU code");
  Binary binary = find_images(input, path);
  if (has_sound_image(binary)) return binary;
  const std::string& elsewhere = binary.impl().contents.elsewhere;
  if (!elsewhere.empty()) fail(input.name(), ": no GPU code: ", elsewhere);
  fail(input.name(), ": no GPU code: ",
       input.bytes().empty() ? "the file is empty"
                             : "it holds no fatbin, cubin, bundle or code object");
}

Binary Binary::load(const std::filesystem::path& path) {
  return input::read_binary(input::open_one(path), path);
}

Binary Binary::from_bytes(std::vector<std::uint8_t> bytes, std::string name) {
  return input::read_binary(InputFile(std::move(bytes), std::move(name)), "");
}

const std::string& Binary::name() const { return impl_->file.name(); }
std::span<const Image> Binary::images() const { return impl_->contents.images; }
std::span<const std::string> Binary::damage() const { return impl_->contents.damage; }

Module Binary::open(std::size_t image, std::string_view processor) const {
  if (image >= images().size()) fail(name(), ": there is no image ", image);
  const Image& own = images()[image];
  std::shared_ptr<Module::Impl> module = impl_->file.use([&](Bytes /*all*/) {
    return within(
        [&] { return input::place_of(*this, own); },
        [&] { return target::open_module(*this, own, unpack_image(*impl_, own), processor); });
  });
  for (Kernel& kernel : module->kernels) kernel.image = image;
  return Module(std::move(module));
}

}  // namespace unkern
