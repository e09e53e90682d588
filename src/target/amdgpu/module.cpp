#include "target/amdgpu/module.h"

#include <mutex>

#include "object/container/bundle.h"
#include "support/fail.h"
#include "target/amdgpu/code_object/relink.h"
#include "target/amdgpu/legacy_image.h"

namespace unkern::amdgpu {
namespace {

struct CodeObjectModule : Module::Impl {
  CodeObjectModule(Module::Impl of, CodeObject own, std::vector<Kernel> described)
      : Module::Impl(std::move(of)), object(std::move(own)) {
    kernels = std::move(described);
    arch = object.target.name();
  }

  CodeObject object;
  mutable std::mutex mutex;
  mutable std::optional<std::vector<std::vector<std::uint64_t>>> anchors[2];
};

}  // namespace

std::shared_ptr<Module::Impl> open_code_object(Module::Impl image, std::string_view processor) {
  const Bytes bytes = image.unpacked.bytes;
  if (is_older_container(image.image.kind)) {
    LegacyImage legacy = open_legacy(bytes, processor);
    std::vector<Kernel> kernels = describe_kernels(legacy);
    return std::make_shared<CodeObjectModule>(std::move(image), std::move(legacy.object),
                                              std::move(kernels));
  }
  if (container::is_bitcode(bytes)) return std::make_shared<Module::Impl>(std::move(image));
  CodeObject object{elf::Model(bytes)};
  std::vector<Kernel> kernels = describe_kernels(object);
  return std::make_shared<CodeObjectModule>(std::move(image), std::move(object),
                                            std::move(kernels));
}

const CodeObject* find_object(const Module& module) {
  const auto* own = dynamic_cast<const CodeObjectModule*>(&module.impl());
  return own != nullptr ? &own->object : nullptr;
}

const CodeObject& object_of(const Module& module) {
  if (const CodeObject* object = find_object(module)) return *object;
  throw Unsupported("it is LLVM bitcode that is yet to be compiled");
}

// Outside a module listing, only stripped code is worth searching all other functions for.
std::span<const std::uint64_t> anchors_of(const Module& module, std::size_t function,
                                          const gcn::Table& table, bool in_module) {
  const auto& own = dynamic_cast<const CodeObjectModule&>(module.impl());
  if (!in_module && !own.object.has_unnamed_functions) return {};
  const std::scoped_lock lock(own.mutex);
  auto& anchors = own.anchors[in_module ? 1 : 0];
  if (!anchors) anchors = find_anchors(code_object_of(module), table, in_module);
  return anchors->at(function);
}

}  // namespace unkern::amdgpu
