#include <unkern/binary.h>

#include <algorithm>

#include "base/fail.h"
#include "model/impl.h"
#include "model/names.h"
#include "nvidia/debug_addresses.h"

namespace unkern {
namespace {

/// A cubin outside any fatbin has no entry header to name its architecture.
void read_bare_architectures(container::Contents& contents) {
  for (Image& image : contents.images) {
    const container::Storage& storage = contents.storage[image.index];
    if (image.kind != ImageKind::kCubin || storage.entry) continue;
    try {
      image.arch = nvidia::read_target(elf::File(storage.payload)).name();
    } catch (const Error& error) {
      image.kind = ImageKind::kDamaged;
      contents.damage.push_back(base::concat("image ", image.index, ": ", error.what()));
    }
  }
}

std::shared_ptr<const Binary::Impl> read_impl(base::InputFile input, std::filesystem::path path) {
  auto impl = std::make_shared<Binary::Impl>(Binary::Impl{std::move(input), std::move(path)});
  const std::string& name = impl->file.name();
  container::Contents& contents = impl->contents = container::find_contents(impl->file.bytes());
  read_bare_architectures(contents);
  for (std::string& message : contents.damage) message = base::concat(name, ": ", message);

  const auto is_damaged = [](const Image& image) { return image.kind == ImageKind::kDamaged; };
  if (std::ranges::all_of(contents.images, is_damaged)) {
    if (!contents.damage.empty()) base::fail(base::join(contents.damage, "\n"));
    base::fail(name, ": no GPU code: ",
               impl->file.bytes().empty() ? "the file is empty" : "it holds no fatbin or cubin");
  }
  return impl;
}

void read_module(const container::Storage& storage, Module::Impl& module) {
  const Image& image = module.image;
  if (image.kind == ImageKind::kDamaged) base::fail("its header is damaged");
  if (storage.entry && storage.entry->header.has(container::EntryHeader::kObfuscated)) {
    base::fail("it is obfuscated");
  }
  module.unpacked = container::unpack(image.compression, storage.payload, image.size);
  module.arch = image.arch;
  if (image.kind != ImageKind::kCubin) return;

  module.cubin = nvidia::read_cubin(module.unpacked.bytes);
  for (Kernel& kernel : module.cubin.kernels) kernel.image = image.index;
  // The cubin knows best, except that only its fatbin entry can tell sm_100f from sm_100.
  const std::string own = module.cubin.target.name();
  if (image.arch != own + "f") module.arch = own;
}

}  // namespace

std::string model::place_of(const Binary& binary, const Image& image) {
  std::string place = base::concat(binary.name(), ": image ", image.index);
  if (!image.arch.empty()) base::put(place, " (", image.arch, ")");
  return place;
}

Binary model::read_binary(base::InputFile input, const std::filesystem::path& path) {
  return Binary(read_impl(std::move(input), path == "-" ? "" : path));
}

Binary Binary::load(const std::filesystem::path& path) {
  return model::read_binary(base::InputFile(path), path);
}

Binary Binary::from_bytes(std::vector<std::uint8_t> bytes, std::string name) {
  return Binary(read_impl(base::InputFile(std::move(bytes), std::move(name)), ""));
}

const std::string& Binary::name() const { return impl_->file.name(); }
std::span<const Image> Binary::images() const { return impl_->contents.images; }
std::span<const std::string> Binary::damage() const { return impl_->contents.damage; }

Module Binary::open(std::size_t image) const {
  if (image >= images().size()) base::fail(name(), ": there is no image ", image);
  auto module = std::make_shared<Module::Impl>(*this, images()[image]);
  base::within([&] { return model::place_of(*this, module->image); },
               [&] { read_module(impl_->contents.storage[image], *module); });
  return Module(std::move(module));
}

const Module::Impl::Parts& Module::Impl::parts() const {
  const std::scoped_lock lock(parts_mutex);
  if (!made_parts) {
    nvidia::EditableCubin editable(elf::Model(unpacked.bytes), cubin.target.sm);
    auto anchors = nvidia::find_anchors(editable);
    made_parts.emplace(Parts{std::move(editable), std::move(anchors)});
  }
  return *made_parts;
}

const Image& Module::image() const { return impl_->image; }
Bytes Module::bytes() const { return impl_->unpacked.bytes; }
const std::string& Module::arch() const { return impl_->arch; }
std::span<const Kernel> Module::kernels() const { return impl_->cubin.kernels; }

std::string Kernel::id() const { return base::concat(image, ".", number); }
std::string Kernel::demangled() const { return model::demangle(name); }

}  // namespace unkern
