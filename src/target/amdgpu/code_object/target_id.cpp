#include "target/amdgpu/code_object/target_id.h"

#include "object/elf/notes.h"

namespace unkern::amdgpu {
namespace {

using Feature = TargetId::Feature;

constexpr std::uint32_t kMachMask = 0xff;
constexpr unsigned kXnackShift = 8;
constexpr unsigned kSrameccShift = 10;
constexpr std::uint32_t kXnackV2 = 0x1;
constexpr std::uint32_t kXnackV3 = 0x100;
constexpr std::uint32_t kSrameccV3 = 0x200;
constexpr std::uint32_t kFirstGenericVersion = 1U << 24;

TargetId target_of(const gcn::Processor& processor) {
  return {&processor, std::string(processor.name),
          processor.has_xnack ? Feature::kAny : Feature::kUnsupported,
          processor.has_sramecc ? Feature::kAny : Feature::kUnsupported};
}

// Before v4, a feature is either on or off.
void settle(Feature& feature, bool is_on) {
  if (feature != Feature::kUnsupported) feature = is_on ? Feature::kOn : Feature::kOff;
}

// A v2 code object may say its processor only in a note, where an odd stepping of gfx90x is the
// one before it with xnack.
TargetId read_isa_note(const elf::Model& elf) {
  const auto version = elf::find_isa_version(elf);
  if (!version) fail("neither its header nor a note says which processor it is for");
  elf::IsaVersion isa = *version;
  if (isa.major == 0) isa = {6, 0, 1};  // gfx6 had no numbers yet
  const bool replays = isa.major == 9 && isa.minor == 0 && isa.stepping % 2 == 1;
  if (replays) --isa.stepping;
  if (isa.major == 8 && isa.minor == 0 && isa.stepping == 0) isa.stepping = 2;
  if (isa.major == 8 && isa.stepping == 4) isa.stepping = 3;
  std::string name = concat("gfx", isa.major, isa.minor);
  put_piece(name, isa.stepping, 16);
  TargetId target = parse_target(name).value_or(TargetId{.processor_name = name});
  settle(target.xnack, replays || isa.major == 8 || (elf.header.e_flags & kXnackV2) != 0);
  settle(target.sramecc, false);
  return target;
}

}  // namespace

std::string TargetId::name() const {
  std::string text = processor_name;
  for (const auto& [label, feature] : {std::pair(":sramecc", sramecc), {":xnack", xnack}}) {
    if (feature >= Feature::kOff) put(text, label, feature == Feature::kOn ? "+" : "-");
  }
  return text;
}

std::uint32_t TargetId::flags() const {
  return processor->mach | static_cast<std::uint32_t>(xnack) << kXnackShift |
         static_cast<std::uint32_t>(sramecc) << kSrameccShift |
         (processor->is_generic() ? kFirstGenericVersion : 0);
}

std::optional<TargetId> parse_target(std::string_view name) {
  const gcn::Processor* processor = gcn::find_processor(name);
  if (processor == nullptr) return {};
  TargetId target = target_of(*processor);
  take_until(name, ':');
  for (const std::string_view text : split(name, ':')) {
    if (!text.ends_with('+') && !text.ends_with('-')) return {};
    const std::string_view label = text.substr(0, text.size() - 1);
    Feature& feature = label == "xnack" ? target.xnack : target.sramecc;
    if ((label != "xnack" && label != "sramecc") || feature != Feature::kAny) return {};
    settle(feature, text.ends_with('+'));
  }
  return target;
}

unsigned version_of(const Elf64_Ehdr& header) {
  return header.e_ident[EI_OSABI] == kHsaAbi ? header.e_ident[EI_ABIVERSION] + 2 : 3;
}

TargetId read_target(const elf::Model& elf) {
  const std::uint32_t flags = elf.header.e_flags;
  const unsigned version = version_of(elf.header);
  constexpr unsigned kFirstMach = 0x20;  // below it are R600's, and the flags of v2
  if ((flags & kMachMask) < kFirstMach) return read_isa_note(elf);
  const gcn::Processor* processor = gcn::processor_of_mach(flags & kMachMask);
  if (processor == nullptr) return {.processor_name = concat("amdgpu-", Hex{flags & kMachMask})};
  TargetId target = target_of(*processor);
  if (version < 4) {
    settle(target.xnack, (flags & kXnackV3) != 0);
    settle(target.sramecc, (flags & kSrameccV3) != 0);
    return target;
  }
  if (processor->has_xnack)
    target.xnack = std::max(Feature::kAny, static_cast<Feature>(flags >> kXnackShift & 3));
  if (processor->has_sramecc)
    target.sramecc = std::max(Feature::kAny, static_cast<Feature>(flags >> kSrameccShift & 3));
  return target;
}

}  // namespace unkern::amdgpu
