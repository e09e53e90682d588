#include "target/nvidia/module.h"

#include <mutex>

#include "target/nvidia/cubin/debug_addresses.h"

namespace unkern::nvidia {
namespace {

struct CubinModule : Module::Impl {
  explicit CubinModule(Module::Impl of) : Module::Impl(std::move(of)) {}

  Arch own_arch;
  mutable std::mutex mutex;
  mutable std::optional<CubinParts> parts;
};

const CubinModule& cubin_module(const Module& module) {
  return dynamic_cast<const CubinModule&>(module.impl());
}

}  // namespace

std::shared_ptr<Module::Impl> open_cubin(Module::Impl image) {
  const auto module = std::make_shared<CubinModule>(std::move(image));
  Cubin cubin = read_cubin(module->unpacked.bytes);
  module->kernels = std::move(cubin.kernels);
  module->own_arch = cubin.target;
  // The cubin knows best, except that only its fatbin entry can tell sm_100f from sm_100.
  const std::string own = cubin.target.name();
  if (module->arch != own + "f") module->arch = own;
  return module;
}

const Arch& arch_of(const Module& module) { return cubin_module(module).own_arch; }

const CubinParts& parts_of(const Module& module) {
  const CubinModule& own = cubin_module(module);
  const std::scoped_lock lock(own.mutex);
  if (!own.parts) {
    EditableCubin cubin(elf::Model(module.bytes()), own.own_arch.sm);
    auto anchors = find_anchors(cubin);
    const BankDigests digests = digest_banks(cubin);
    own.parts.emplace(CubinParts{std::move(cubin), std::move(anchors), digests});
  }
  return *own.parts;
}

// NVIDIA's tools put both string tables right behind the ELF header, and start each with the same
// name. The null symbol that follows shows where they end.
std::optional<std::string_view> string_tables_in(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::string_view kFirstName = "\0.shstrtab\0"sv;
  const std::size_t first = head.find(kFirstName);
  if (first != sizeof(Elf64_Ehdr)) return {};
  const std::size_t second = head.find(kFirstName, first + 1);
  const std::size_t end = head.find(std::string(sizeof(Elf64_Sym), '\0'), second);
  return end != std::string_view::npos ? std::optional(head.substr(0, end)) : std::nullopt;
}

}  // namespace unkern::nvidia
