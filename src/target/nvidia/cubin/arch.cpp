#include "target/nvidia/cubin/arch.h"

#include "target/nvidia/cubin/attributes.h"

namespace unkern::nvidia {
namespace {

// In the old layout. Before sm_90 its bit means something else.
constexpr std::uint32_t kOldArchSpecific = 0x800;
constexpr unsigned kFirstArchSpecificSm = 90;

// In the new layout, for as long as the note was .note.nv.cuver.
constexpr std::uint32_t kArchSpecific = 0x8;

constexpr std::pair<std::uint32_t, std::string_view> kOldFlagNames[] = {
    {0x100, "EF_CUDA_TEXMODE_UNIFIED"}, {0x200, "EF_CUDA_TEXMODE_INDEPENDENT"},
    {0x400, "EF_CUDA_64BIT_ADDRESS"},   {0x800, "EF_CUDA_SW_1729687"},
    {0x1000, "EF_CUDA_SW_1729687_v2"},
};

struct TargetNote {
  Elf64_Nhdr header;
  char owner[12];  // "NVIDIA Corp"
  std::uint16_t version;
  std::uint16_t virtual_sm;
};

unsigned byte_of(std::uint32_t flags, unsigned index) { return (flags >> (8 * index)) & 0xff; }

void read_old_layout(Arch& target) {
  target.virtual_sm = byte_of(target.flags, 2);
  target.arch_specific = target.sm >= kFirstArchSpecificSm && (target.flags & kOldArchSpecific);
}

void read_new_layout(const elf::File& cubin, Arch& target) {
  target.virtual_sm = target.sm;
  const elf::Section* note = cubin.find(".note.nv.cuinfo");
  if (note == nullptr) {
    note = cubin.find(".note.nv.cuver");
    target.arch_specific = (target.flags & kArchSpecific) != 0;
  }
  if (note != nullptr) {
    target.virtual_sm = read_at<TargetNote>(cubin.data(*note), 0, note->name).virtual_sm;
  }
  if (const elf::Section* compat = cubin.find(".nv.compat")) {
    for_each_attribute(cubin.data(*compat), compat->name, [&](const Attribute& attribute) {
      if (attribute.id == kArchSpecificTarget) target.arch_specific = attribute.as<char>() != 0;
    });
  }
}

}  // namespace

std::string Arch::name() const { return concat("sm_", sm, arch_specific ? "a" : ""); }

std::string Arch::header_flags() const {
  std::string text;
  if (old_layout) {
    const std::uint32_t named = arch_specific ? flags & ~kOldArchSpecific : flags;
    for (const auto& [flag, flag_name] : kOldFlagNames) {
      if ((named & flag) != 0) put(text, flag_name, " ");
    }
  }
  if (arch_specific) text += "EF_CUDA_ACCELERATORS ";
  put(text, "EF_CUDA_SM", sm, " EF_CUDA_VIRTUAL_SM(EF_CUDA_SM", virtual_sm, ")");
  return text;
}

unsigned sm_of(const Elf64_Ehdr& header) {
  return byte_of(header.e_flags, header.e_ident[EI_ABIVERSION] <= kLastOldAbiVersion ? 0 : 1);
}

Arch read_target(const elf::File& cubin) {
  Arch target{.sm = sm_of(cubin.header()),
              .old_layout = cubin.header().e_ident[EI_ABIVERSION] <= kLastOldAbiVersion,
              .flags = cubin.header().e_flags};
  target.old_layout ? read_old_layout(target) : read_new_layout(cubin, target);
  return target;
}

}  // namespace unkern::nvidia
