#include <unkern/binary.h>

#include <algorithm>

#include "input/files.h"
#include "input/impl.h"
#include "input/names.h"
#include "input/older.h"
#include "object/container/archive.h"
#include "object/container/legacy.h"
#include "support/fail.h"
#include "target/nvidia/cubin/debug_addresses.h"

namespace unkern {
namespace {

/// An image outside any fatbin or bundle has no entry header to name its architecture.
void read_bare_architectures(container::Contents& contents) {
  for (Image& image : contents.images) {
    const container::Storage& storage = contents.storage[image.index];
    if (!is_machine_code(image.kind) || !storage.is_bare()) continue;
    try {
      image.arch = image.kind == ImageKind::kCubin
                       ? nvidia::read_target(elf::File(storage.payload)).name()
                   : is_older_container(image.kind)
                       ? input::arch_of_legacy(storage.payload)
                       : amdgpu::read_target(elf::Model(storage.payload)).name();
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

void read_code_object(Module::Impl& module) {
  if (container::is_bitcode(module.unpacked.bytes)) return;
  const amdgpu::CodeObject& object = module.code_object.emplace(elf::Model(module.unpacked.bytes));
  module.kernels = amdgpu::describe_kernels(object);
  module.arch = object.target.name();
}

void read_legacy(Module::Impl& module, std::string_view processor) {
  input::LegacyImage image = input::open_legacy(module.unpacked.bytes, processor);
  module.kernels = input::describe_kernels(image);
  module.arch = module.code_object.emplace(std::move(image.object)).target.name();
}

void read_cubin(Module::Impl& module) {
  module.cubin = nvidia::read_cubin(module.unpacked.bytes);
  module.kernels = std::move(module.cubin.kernels);
  // The cubin knows best, except that only its fatbin entry can tell sm_100f from sm_100.
  const std::string own = module.cubin.target.name();
  if (module.arch != own + "f") module.arch = own;
}

void read_module(const container::Storage& storage, std::string_view processor,
                 Module::Impl& module) {
  const Image& image = module.image;
  if (image.kind == ImageKind::kDamaged) fail("its header is damaged");
  if (storage.entry && storage.entry->header.has(container::EntryHeader::kObfuscated)) {
    fail("it is obfuscated");
  }
  module.unpacked = storage.bundle != nullptr
                        ? open_entry(storage, *module.binary.impl().last_bundle)
                        : container::unpack(image.compression, storage.payload, image.size);
  module.arch = image.arch;
  if (image.kind == ImageKind::kCubin) read_cubin(module);
  if (image.kind == ImageKind::kAmdgpu) read_code_object(module);
  if (is_older_container(image.kind)) read_legacy(module, processor);
  for (Kernel& kernel : module.kernels) kernel.image = image.index;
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
  auto module = std::make_shared<Module::Impl>(*this, images()[image]);
  impl_->file.use([&](Bytes /*all*/) {
    within([&] { return input::place_of(*this, module->image); },
           [&] { read_module(impl_->contents.storage[image], processor, *module); });
  });
  return Module(std::move(module));
}

const Module::Impl::Parts& Module::Impl::parts() const {
  const std::scoped_lock lock(parts_mutex);
  if (!made_parts) {
    nvidia::EditableCubin editable(elf::Model(unpacked.bytes), cubin.target.sm);
    auto anchors = nvidia::find_anchors(editable);
    const nvidia::BankDigests digests = nvidia::digest_banks(editable);
    made_parts.emplace(Parts{std::move(editable), std::move(anchors), digests});
  }
  return *made_parts;
}

const Image& Module::image() const { return impl_->image; }
Bytes Module::bytes() const { return impl_->unpacked.bytes; }
const std::string& Module::arch() const { return impl_->arch; }
std::span<const Kernel> Module::kernels() const { return impl_->kernels; }

std::string Kernel::id() const { return concat(image, ".", number); }
std::string Kernel::demangled() const { return input::demangle(name); }

}  // namespace unkern
