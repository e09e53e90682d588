#include "edit/older_editor.h"

namespace unkern::edit {
namespace {

using File = container::RegisterCount::File;

unsigned needed_for(File file, const amd::Needs& needs, const amd::Target& target) {
  const gcn::RegisterCounts& named = needs.registers;
  if (file == File::kVgprs) return named.vgprs;
  if (file == File::kSgprs) return named.sgprs;
  return named.sgprs + amd::extra_sgprs(target, named.names_vcc, named.names_flat_scratch);
}

}  // namespace

OlderEditor::OlderEditor(model::OlderImage image, Ground ground)
    : bytes_(image.bytes),
      target_(image.object.target),
      ground_(ground),
      functions_(image.object.functions),
      code_(std::move(image.object), ground) {}

bool OlderEditor::install(std::size_t index, const listing::KernelDraft& draft,
                          std::vector<base::Fault>& notes, base::Faults& faults) {
  const amd::Function& function = functions_[index];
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
  const amd::Needs needs = amd::needs_of(decoder, own.code, own.data);
  if (ground_ != Ground::kOldCode ||
      !amd::needs_of(decoder, function.code, function.data).covers(needs))
    edited_.insert({index, {&draft, &notes, needs}});
  return true;
}

// Nothing is known of the addresses in raw words, so none may move.
void OlderEditor::install_raw(std::size_t index, const listing::KernelDraft& draft) {
  const Bytes old = functions_[index].code;
  if (draft.code().size() != old.size() || !edited_.empty())
    base::blame(draft.at, "with no processor, a kernel keeps its ", old.size(),
                " bytes; print the listing again with --arch");
  raw_.push_back({old, draft.function->code});
}

// Any kernel may call a function that is none.
void OlderEditor::raise_registers(Buffer& bytes) const {
  const model::OlderImage image = model::open_older(bytes, target_.name());
  for (const auto& [index, edited] : edited_) {
    const container::OlderKernel* own = image.kernels.at(index);
    for (const container::OlderKernel& kernel :
         own != nullptr ? std::span(own, 1) : image.container.kernels) {
      std::map<std::string_view, std::string> risen;
      for (const container::RegisterCount& count : kernel.counts) {
        const unsigned had = model::registers_in(count, target_);
        const unsigned needed = needed_for(count.file, edited.needs, target_);
        if (needed <= had) continue;
        base::write(bytes, count.word.data() - bytes.data(),
                    model::with_registers(count, target_, needed), "count of registers");
        const std::string_view noun = count.file == File::kVgprs ? "VGPRs" : "SGPRs";
        risen.emplace(noun, base::concat(noun, " from ", had, " to ", needed));
      }
      if (risen.empty() || kernel.header_size == amd::kOldHeaderSize)
        continue;  // that has been said
      std::vector<std::string> texts;
      for (auto at = risen.rbegin(); at != risen.rend(); ++at) texts.push_back(at->second);
      edited.notes->push_back(
          {edited.draft->at, base::concat(base::quote_name(kernel.name),
                                          " needs more registers: ", base::join(texts, ", "))});
    }
  }
}

Editor::Image OlderEditor::finish(std::uint64_t original) && {
  if (!raw_.empty() || functions_.empty())
    return {container::with_substitutes(bytes_, std::move(raw_))};
  Editor::Image image = std::move(code_).finish(original);
  if (image.bytes.empty()) return image;
  image.bytes = container::older_format_of(bytes_)->rebuild(bytes_, image.bytes);
  if (!edited_.empty()) raise_registers(image.bytes);
  return image;
}

}  // namespace unkern::edit
