#include "edit/older_editor.h"

namespace unkern::edit {
namespace {

using File = container::RegisterCount::File;

unsigned needed_for(File file, const amdgpu::Needs& needs, const amdgpu::TargetId& target) {
  const gcn::RegisterCounts& named = needs.registers;
  if (file == File::kVgprs) return named.vgprs;
  if (file == File::kSgprs) return named.sgprs;
  return named.sgprs + amdgpu::extra_sgprs(target, named.names_vcc, named.names_flat_scratch);
}

}  // namespace

LegacyEditor::LegacyEditor(input::LegacyImage image, Ground ground)
    : bytes_(image.bytes),
      target_(image.object.target),
      ground_(ground),
      functions_(image.object.functions),
      code_(std::move(image.object), ground) {}

bool LegacyEditor::install(std::size_t index, const listing::KernelDraft& draft,
                           std::vector<Fault>& notes, Faults& faults) {
  const amdgpu::FunctionSymbol& function = functions_[index];
  const listing::FunctionDraft& own = draft.function.value();
  if (!draft.table) {
    faults.attempt([&] { install_raw(index, draft); });
    return false;
  }
  if (&draft.table->gcn()->processor() != target_.processor || !raw_.empty()) {
    faults.list.push_back({draft.at, "the kernels of one image have one `.target`"});
    return false;
  }
  if (!code_.install(index, draft, notes, faults)) return false;
  const gcn::Decoder decoder(*draft.table->gcn(), own.wave);
  const amdgpu::Needs needs = amdgpu::needs_of(decoder, own.code, own.data);
  if (ground_ != Ground::kOldCode ||
      !amdgpu::needs_of(decoder, function.code, function.data).covers(needs))
    edited_.insert({index, {&draft, &notes, needs}});
  return true;
}

// Nothing is known of the addresses in raw words, so none may move.
void LegacyEditor::install_raw(std::size_t index, const listing::KernelDraft& draft) {
  const Bytes old = functions_[index].code;
  if (draft.code().size() != old.size() || !edited_.empty())
    blame(draft.at, "with no processor, a kernel keeps its ", old.size(),
          " bytes; print the listing again with --arch");
  raw_.push_back({old, draft.function->code});
}

// Any kernel may call a function that is none.
void LegacyEditor::raise_registers(Buffer& bytes) const {
  const input::LegacyImage image = input::open_legacy(bytes, target_.name());
  for (const auto& [index, edited] : edited_) {
    const container::LegacyKernel* own = image.kernels.at(index);
    for (const container::LegacyKernel& kernel :
         own != nullptr ? std::span(own, 1) : image.container.kernels) {
      std::map<std::string_view, std::string> risen;
      for (const container::RegisterCount& count : kernel.counts) {
        const unsigned had = input::registers_in(count, target_);
        const unsigned needed = needed_for(count.file, edited.needs, target_);
        if (needed <= had) continue;
        write_at(bytes, count.word.data() - bytes.data(),
                 input::with_registers(count, target_, needed), "count of registers");
        const std::string_view noun = count.file == File::kVgprs ? "VGPRs" : "SGPRs";
        risen.emplace(noun, concat(noun, " from ", had, " to ", needed));
      }
      if (risen.empty() || kernel.header_size == amdgpu::kOldHeaderSize)
        continue;  // that has been said
      std::vector<std::string> texts;
      for (auto at = risen.rbegin(); at != risen.rend(); ++at) texts.push_back(at->second);
      edited.notes->push_back(
          {edited.draft->at,
           concat(quote_name(kernel.name), " needs more registers: ", join(texts, ", "))});
    }
  }
}

Editor::Image LegacyEditor::finish(std::uint64_t original) && {
  if (!raw_.empty() || functions_.empty())
    return {container::with_substitutes(bytes_, std::move(raw_))};
  Editor::Image image = std::move(code_).finish(original);
  if (image.bytes.empty()) return image;
  image.bytes = container::legacy_format_of(bytes_)->rebuild(bytes_, image.bytes);
  if (!edited_.empty()) raise_registers(image.bytes);
  return image;
}

}  // namespace unkern::edit
