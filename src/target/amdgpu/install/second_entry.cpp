#include "target/amdgpu/install/second_entry.h"

#include "target/amdgpu/listing/keywords.h"

namespace unkern::amdgpu {
namespace {

// Those before the second entry that do more than wait, by their bytes.
std::multimap<std::string_view, std::uint64_t> working_instructions(const gcn::Decoder& decoder,
                                                                    Bytes code) {
  std::multimap<std::string_view, std::uint64_t> found;
  const auto take = [&](std::uint64_t at, const gcn::Instruction& instruction) {
    const std::string_view mnemonic =
        instruction.form != nullptr ? decoder.mnemonic(instruction) : "";
    if (mnemonic != "s_nop" && mnemonic != "s_branch" && !mnemonic.starts_with("s_wait"))
      found.emplace(as_text(code.subspan(at, instruction.size)), at);
  };
  for_each_instruction(decoder, code.first(std::min(code.size(), kEntryAlignment)), {}, take,
                       [](Extent /*data*/) {});
  return found;
}

}  // namespace

void check_second_entry(const Edit& edit) {
  FunctionInfo& own = edit.own();
  const gcn::Processor& processor = edit.decoder.table().processor();
  const Bytes descriptor = own.descriptor ? own.descriptor_bytes() : edit.old.descriptor;
  if (!has_second_entry(descriptor, processor)) return;
  const bool had_one =
      edit.base != ir::Base::kBlank && has_second_entry(edit.old.descriptor, processor);
  const bool was_too_short = had_one && edit.old.code.size() <= kEntryAlignment;
  if (!was_too_short && (!own.pads_to_entry || own.code.size() <= kEntryAlignment)) {
    return own.risks.push_back(
        {own.descriptor ? own.descriptor->at : edit.listed.at,
         concat("firmware that preloads arguments enters this kernel ", kEntryAlignment,
                " bytes in, and its first line is not there"),
         {concat("put the loads that other firmware needs between `", kPrologueBlock.begin,
                 "` and `", kPrologueBlock.end, "`")}});
  }

  // Earlier releases printed the prologue as the kernel's first lines.
  if (own.has_prologue || was_too_short || !had_one || !edit.has_old_code()) return;
  const auto had = working_instructions(edit.decoder, edit.old.code);
  const auto now = working_instructions(edit.decoder, own.code);
  for (const auto& [bytes, at] : now) {
    if (now.count(bytes) <= had.count(bytes)) continue;
    return own.risks.push_back({edit.line_at(at),
                                "firmware that preloads arguments never runs this line",
                                {"move it below the `.p2align` line and its label"}});
  }
}

}  // namespace unkern::amdgpu
