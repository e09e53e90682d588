#include "target/images.h"

#include "object/container/archive.h"
#include "object/container/fatbin.h"
#include "target/amdgpu/install/legacy_installer.h"
#include "target/amdgpu/module.h"
#include "target/amdgpu/target.h"
#include "target/nvidia/cubin/cubin.h"
#include "target/nvidia/install/installer.h"
#include "target/nvidia/module.h"
#include "target/nvidia/target.h"

namespace unkern::target {

const ir::Vendor& vendor_of(ImageKind kind) {
  return is_amd(kind) ? amdgpu::kVendor : nvidia::kVendor;
}

std::string_view extension_of(ImageKind kind) {
  return kind == ImageKind::kAmdgpu ? "co" : is_older_container(kind) ? "clo" : to_string(kind);
}

bool is_gpu(unsigned machine) { return machine == EM_CUDA || machine == EM_AMDGPU; }

std::string arch_in(ImageKind kind, Bytes image) {
  if (kind == ImageKind::kCubin) return nvidia::read_target(elf::File(image)).name();
  return is_older_container(kind) ? amdgpu::arch_of_legacy(image)
                                  : amdgpu::read_target(elf::Model(image)).name();
}

std::shared_ptr<Module::Impl> open_module(const Binary& binary, const Image& image,
                                          container::Unpacked bytes, std::string_view processor) {
  Module::Impl module(binary, image, std::move(bytes));
  if (image.kind == ImageKind::kCubin) return nvidia::open_cubin(std::move(module));
  if (is_amd(image.kind)) return amdgpu::open_code_object(std::move(module), processor);
  return std::make_shared<Module::Impl>(std::move(module));
}

std::unique_ptr<ir::Installer> fill_skeleton(ir::Skeleton& skeleton, std::string_view arch) {
  constexpr ir::Base kBase = ir::Base::kSkeleton;
  if (skeleton.container)
    return std::make_unique<amdgpu::LegacyInstaller>(amdgpu::open_legacy(*skeleton.container, arch),
                                                     kBase);
  if (skeleton.elf.header.e_machine == EM_AMDGPU)
    return std::make_unique<amdgpu::Installer>(amdgpu::CodeObject(std::move(skeleton.elf)), kBase);
  return std::make_unique<nvidia::Installer>(
      nvidia::EditableCubin(std::move(skeleton.elf), sass::sm_number(arch)), kBase);
}

bool has_companions(const Module& module) {
  return module.image().kind == ImageKind::kCubin &&
         std::ranges::any_of(elf::File(module.bytes()).sections(), nvidia::is_companion,
                             &elf::Section::name);
}

// Cubins go into a fatbin. Only an archive can hold the images of both vendors in their order.
Buffer gather(std::vector<BuiltImage> images) {
  if (images.size() == 1) return std::move(images[0].bytes);
  const auto is_cubin = [](const BuiltImage& image) { return sass::sm_number(image.arch) != 0; };
  if (std::ranges::all_of(images, is_cubin)) {
    std::vector<container::PlainCubin> cubins;
    for (BuiltImage& image : images)
      cubins.push_back({sass::sm_number(image.arch), std::move(image.bytes)});
    return container::make_fatbin(cubins);
  }
  std::vector<Buffer> members;
  for (BuiltImage& image : images) members.push_back(std::move(image.bytes));
  return container::make_archive(members);
}

}  // namespace unkern::target
