#include "target/amdgpu/install/legacy_installer.h"

namespace unkern::amdgpu {
namespace {

using File = container::RegisterCount::File;

unsigned needed_for(File file, const Needs& needs, const TargetId& target) {
  const gcn::RegisterCounts& named = needs.registers;
  if (file == File::kVgprs) return named.vgprs;
  if (file == File::kSgprs) return named.sgprs;
  return named.sgprs + extra_sgprs(target, named.names_vcc, named.names_flat_scratch);
}

}  // namespace

LegacyInstaller::LegacyInstaller(LegacyImage image, ir::Base base)
    : bytes_(image.bytes),
      target_(image.object.target),
      base_(base),
      functions_(image.object.functions),
      code_(std::move(image.object), base) {}

bool LegacyInstaller::install(std::size_t index, const ir::Function& listed,
                              std::vector<Fault>& notes, Faults& faults) {
  const FunctionSymbol& function = functions_[index];
  const FunctionInfo& own = info_of(listed);
  if (!listed.table) {
    faults.attempt([&] { install_raw(index, listed); });
    return false;
  }
  if (&listed.table->gcn()->processor() != target_.processor || !raw_.empty()) {
    faults.list.push_back({listed.at, "the kernels of one image have one `.target`"});
    return false;
  }
  if (!code_.install(index, listed, notes, faults)) return false;
  const gcn::Decoder decoder(*listed.table->gcn(), own.wave);
  const Needs needs = needs_of(decoder, own.code, own.data);
  if (base_ != ir::Base::kOldCode || !needs_of(decoder, function.code, function.data).covers(needs))
    edited_.insert({index, {&listed, &notes, needs}});
  return true;
}

// Nothing is known of the addresses in raw words, so none may move.
void LegacyInstaller::install_raw(std::size_t index, const ir::Function& listed) {
  const Bytes old = functions_[index].code;
  if (listed.code.size() != old.size() || !edited_.empty())
    blame(listed.at, "with no processor, a kernel keeps its ", old.size(),
          " bytes; print the listing again with --arch");
  raw_.push_back({old, info_of(listed).code});
}

// Any kernel may call a function that is none.
void LegacyInstaller::raise_registers(Buffer& bytes) const {
  const LegacyImage image = open_legacy(bytes, target_.name());
  for (const auto& [index, edited] : edited_) {
    const container::LegacyKernel* own = image.kernels.at(index);
    for (const container::LegacyKernel& kernel :
         own != nullptr ? std::span(own, 1) : image.container.kernels) {
      std::map<std::string_view, std::string> risen;
      for (const container::RegisterCount& count : kernel.counts) {
        const unsigned had = registers_in(count, target_);
        const unsigned needed = needed_for(count.file, edited.needs, target_);
        if (needed <= had) continue;
        write_at(bytes, count.word.data() - bytes.data(), with_registers(count, target_, needed),
                 "count of registers");
        const std::string_view noun = count.file == File::kVgprs ? "VGPRs" : "SGPRs";
        risen.emplace(noun, concat(noun, " from ", had, " to ", needed));
      }
      if (risen.empty() || kernel.header_size == kOldHeaderSize) continue;  // that has been said
      std::vector<std::string> texts;
      for (auto at = risen.rbegin(); at != risen.rend(); ++at) texts.push_back(at->second);
      edited.notes->push_back(
          {edited.listed->at,
           concat(quote_name(kernel.name), " needs more registers: ", join(texts, ", "))});
    }
  }
}

ir::Installed LegacyInstaller::finish(std::uint64_t original) && {
  if (!raw_.empty() || functions_.empty())
    return {container::with_substitutes(bytes_, std::move(raw_))};
  ir::Installed image = std::move(code_).finish(original);
  if (image.bytes.empty()) return image;
  image.bytes = container::legacy_format_of(bytes_)->rebuild(bytes_, image.bytes);
  if (!edited_.empty()) raise_registers(image.bytes);
  return image;
}

}  // namespace unkern::amdgpu
