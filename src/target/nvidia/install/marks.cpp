#include "target/nvidia/install/marks.h"

#include <algorithm>

#include "target/nvidia/cubin/resources.h"
#include "target/nvidia/isa/decoder.h"

namespace unkern::nvidia {
namespace {

struct MarkRule {
  std::string_view mnemonic;
  std::string_view part;  // of the instruction's text
  unsigned first_sm;
  unsigned last_sm;
  KernelMark mark;
  unsigned first_cuda = 0;  // a driver that is older than the cubin's toolkit may not know the mark
};

constexpr unsigned kAll = 999;
constexpr KernelMark kBlockIndexList{kBlockIndexOffsets, Format::kSized};

// From what ptxas 11.8, 12.9, 13.0 and 13.5 make of small kernels.
constexpr MarkRule kMarkRules[] = {
    {"S2R", "SR_CTAID.Z", 0, 89, {kBlockIndexZUsed, Format::kNoValue}},
    {"S2UR", "SR_CTAID.Z", 0, 89, {kBlockIndexZUsed, Format::kNoValue}},
    {"S2R", "SR_CTAID.", 0, 62, kBlockIndexList},
    {"HMMA", ".SP.", 90, kAll, {kSparseProducts, Format::kHalf, 16}},
    {"IMMA", ".SP.", 90, kAll, {kSparseProducts, Format::kHalf, 32}},
    {"LDTM", "", 100, kAll, {kVirtualResources, Format::kByte, 128}},
    {"STTM", "", 100, kAll, {kVirtualResources, Format::kByte, 128}},
    {"PREEXIT", "", 90, kAll, {kPreExitUsed, Format::kByte, 1}, 135},
    {"UGETNEXTWORKID", "", 100, kAll, {kLaunchControlUsed, Format::kNoValue}, 135},
};

std::vector<std::uint32_t> words_in(const EditableCubin& cubin, std::size_t kernel, InfoId id) {
  std::vector<std::uint32_t> words;
  cubin.for_each_attribute_of(kernel, [&](const Attribute& attribute) {
    if (attribute.id != id) return;
    for (std::size_t at = 0; fits(attribute.value, at, sizeof words[0]); at += sizeof words[0])
      words.push_back(read_at<std::uint32_t>(attribute.value, at, "value"));
  });
  return words;
}

// The offsets of the instructions that the rule is about.
std::vector<std::uint32_t> find_matches(const isa::Table& table, const sass::Code& code,
                                        const MarkRule& rule) {
  std::vector<std::uint32_t> offsets;
  const isa::Mnemonic* mnemonic = table.find_mnemonic(isa::text_key(rule.mnemonic));
  if (mnemonic == nullptr) return offsets;
  const auto forms = table.get(mnemonic->forms);
  enum Answer : std::uint8_t { kUnseen, kNo, kMaybe };
  std::vector<Answer> by_opcode(table.opcode_count());
  for (std::size_t i = 0; i < code.size(); ++i) {
    const isa::Word word = code.word(i);
    Answer& answer = by_opcode[table.opcode_of(word)];
    if (answer == kUnseen)
      answer =
          std::ranges::find_first_of(forms, table.forms_like(word)) != forms.end() ? kMaybe : kNo;
    if (answer == kNo) continue;
    const std::string text = isa::vendor_text(table, word, 0).value_or("");
    if (text.find(rule.mnemonic) != std::string::npos && text.find(rule.part) != std::string::npos)
      offsets.push_back(code.offset(i));
  }
  return offsets;
}

bool has_mark(const EditableCubin& cubin, std::size_t kernel, KernelMark mark,
              std::span<const std::uint32_t> offsets) {
  if (mark.format == Format::kSized) {
    std::vector<std::uint32_t> listed = words_in(cubin, kernel, mark.id);
    std::ranges::sort(listed);
    return std::ranges::includes(listed, offsets);
  }
  const auto value = small_attribute(cubin, kernel, mark.id);
  return value && (*value & mark.bits) == mark.bits;
}

}  // namespace

std::vector<KernelMark> find_missing_marks(const EditableCubin& cubin, std::size_t kernel,
                                           const isa::Table& table, const sass::Code& code) {
  std::vector<KernelMark> missing;
  if (cubin.kernels[kernel].info == 0) return missing;
  const std::vector<std::uint32_t> version = words_in(cubin, kernel, kCudaVersion);
  for (const MarkRule& rule : kMarkRules) {
    if (cubin.sm < rule.first_sm || cubin.sm > rule.last_sm ||
        (version.empty() ? 0 : version[0]) < rule.first_cuda)
      continue;
    const std::vector<std::uint32_t> offsets = find_matches(table, code, rule);
    if (!offsets.empty() && !has_mark(cubin, kernel, rule.mark, offsets))
      missing.push_back(rule.mark);
  }
  return missing;
}

std::optional<std::string> add_mark(EditableCubin& cubin, std::size_t kernel,
                                    const isa::Table& table, KernelMark mark) {
  std::vector<std::uint32_t> offsets;
  if (mark.format == Format::kSized) {
    offsets = find_matches(table, {cubin.generation(), cubin.code_of(kernel)},
                           *std::ranges::find(kMarkRules, mark, &MarkRule::mark));
  }
  if (has_mark(cubin, kernel, mark, offsets)) return {};
  if (mark.format == Format::kSized) {
    set_attribute(cubin, kernel, {mark.format, mark.id, bytes_of_all(offsets)});
  } else {
    set_small_attribute(cubin, kernel, mark.format, mark.id,
                        small_attribute(cubin, kernel, mark.id).value_or(0) | mark.bits);
  }
  return concat(quote_name(cubin.name_of(kernel)), ": set the attribute ", attribute_name(mark.id),
                ", as ptxas does for such code");
}

}  // namespace unkern::nvidia
