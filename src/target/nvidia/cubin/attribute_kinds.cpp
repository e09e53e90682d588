#include "target/nvidia/cubin/attribute_kinds.h"

namespace unkern::nvidia {
namespace {

struct Kind {
  std::uint8_t id;
  std::string_view name;
  std::string_view cells;  // a letter of Cell::Kind for each, repeated; empty if they are unknown
};

// The names are what nvdisasm and cuobjdump answer for each id.
constexpr Kind kKinds[] = {
    {0x00, "ERROR", ""},
    {0x01, "PAD", "n"},
    {0x02, "IMAGE_SLOT", "n"},
    {0x03, "JUMPTABLE_RELOCS", ""},
    {0x04, "CTAIDZ_USED", "n"},
    {0x05, "MAX_THREADS", "n"},
    {0x06, "IMAGE_OFFSET", "n"},
    {0x07, "IMAGE_SIZE", "n"},
    {0x08, "TEXTURE_NORMALIZED", "n"},
    {0x09, "SAMPLER_INIT", "n"},
    {0x0a, "PARAM_CBANK", "snn"},
    {0x0b, "SMEM_PARAM_OFFSETS", "n"},
    {0x0c, "CBANK_PARAM_OFFSETS", "n"},
    {0x0d, "SYNC_STACK", ""},
    {0x0e, "TEXID_SAMPID_MAP", "n"},
    {0x0f, "EXTERNS", "s"},
    {0x10, "REQNTID", "n"},
    {0x11, "FRAME_SIZE", "sn"},
    {0x12, "MIN_STACK_SIZE", "sn"},
    {0x13, "SAMPLER_FORCE_UNNORMALIZED", "n"},
    {0x14, "BINDLESS_IMAGE_OFFSETS", "n"},
    {0x15, "BINDLESS_TEXTURE_BANK", "n"},
    {0x16, "BINDLESS_SURFACE_BANK", "n"},
    {0x17, "KPARAM_INFO", "n"},
    {0x18, "SMEM_PARAM_SIZE", "n"},
    {0x19, "CBANK_PARAM_SIZE", "n"},
    {0x1a, "QUERY_NUMATTRIB", "n"},
    {0x1b, "MAXREG_COUNT", "n"},
    {0x1c, "EXIT_INSTR_OFFSETS", "i"},
    {0x1d, "S2RCTAID_INSTR_OFFSETS", "i"},
    {0x1e, "CRS_STACK_SIZE", "n"},
    {0x1f, "NEED_CNP_WRAPPER", "n"},
    {0x20, "NEED_CNP_PATCH", "n"},
    {0x21, "EXPLICIT_CACHING", "n"},
    {0x22, "ISTYPEP_USED", "n"},
    {0x23, "MAX_STACK_SIZE", "sn"},
    {0x24, "SUQ_USED", "n"},
    {0x25, "LD_CACHEMOD_INSTR_OFFSETS", "i"},
    {0x26, "LOAD_CACHE_REQUEST", "n"},
    {0x27, "ATOM_SYS_INSTR_OFFSETS", "i"},
    {0x28, "COOP_GROUP_INSTR_OFFSETS", "i"},
    {0x29, "COOP_GROUP_MASK_REGIDS", "n"},
    {0x2a, "SW1850030_WAR", "n"},
    {0x2b, "WMMA_USED", "n"},
    {0x2c, "HAS_PRE_V10_OBJECT", "n"},
    {0x2d, "ATOMF16_EMUL_INSTR_OFFSETS", "i"},
    {0x2e, "ATOM16_EMUL_INSTR_REG_MAP", "in"},
    {0x2f, "REGCOUNT", "sn"},
    {0x30, "SW2393858_WAR", "n"},
    {0x31, "INT_WARP_WIDE_INSTR_OFFSETS", "i"},
    {0x32, "SHARED_SCRATCH", "n"},
    {0x33, "STATISTICS", ""},
    {0x34, "INDIRECT_BRANCH_TARGETS", "in"},
    {0x35, "SW2861232_WAR", "n"},
    {0x36, "SW_WAR", "n"},
    {0x37, "CUDA_API_VERSION", "n"},
    {0x38, "NUM_MBARRIERS", "n"},
    {0x39, "MBARRIER_INSTR_OFFSETS", "innn"},
    {0x3a, "COROUTINE_RESUME_ID_OFFSETS", ""},
    {0x3b, "SAM_REGION_STACK_SIZE", "n"},
    {0x3c, "PER_REG_TARGET_PERF_STATS", ""},
    {0x3d, "CTA_PER_CLUSTER", "n"},
    {0x3e, "EXPLICIT_CLUSTER", "n"},
    {0x3f, "MAX_CLUSTER_RANK", "n"},
    {0x40, "INSTR_REG_MAP", "inn"},
    {0x41, "RESERVED_SMEM_USED", "n"},
    {0x42, "RESERVED_SMEM_0_SIZE", "n"},
    {0x43, "UCODE_SECTION_DATA", ""},
    {0x44, "UNUSED_LOAD_BYTE_OFFSET", "in"},
    {0x45, "KPARAM_INFO_V2", "n"},
    {0x46, "SYSCALL_OFFSETS", "i"},
    {0x47, "SW_WAR_MEMBAR_SYS_INSTR_OFFSETS", "i"},
    {0x48, "GRAPHICS_GLOBAL_CBANK", ""},
    {0x49, "SHADER_TYPE", "n"},
    {0x4a, "VRC_CTA_INIT_COUNT", "n"},
    {0x4b, "TOOLS_PATCH_FUNC", ""},
    {0x4c, "NUM_BARRIERS", "n"},
    {0x4d, "TEXMODE_INDEPENDENT", "n"},
    {0x4e, "PERF_STATISTICS", ""},
    {0x4f, "AT_ENTRY_FRAGMENTS", "n"},
    {0x50, "SPARSE_MMA_MASK", "n"},
    {0x51, "TCGEN05_1CTA_USED", "n"},
    {0x52, "TCGEN05_2CTA_USED", "n"},
    {0x53, "GEN_ERRBAR_AT_EXIT", "n"},
    {0x54, "REG_RECONFIG", "n"},
    {0x55, "ANNOTATIONS", "ni"},
    {0x57, "STACK_CANARY_TRAP_OFFSETS", "i"},
    {0x58, "STUB_FUNCTION_KIND", "n"},
    {0x59, "LOCAL_CTA_ASYNC_STORE_OFFSETS", "i"},
    {0x5a, "MERCURY_FINALIZER_OPTIONS", ""},
    {0x5b, "BLOCKS_ARE_CLUSTERS", "n"},
    {0x5c, "SANITIZE", ""},
    {0x5d, "SYSCALLS_FALLBACK", ""},
    {0x5e, "CUDA_REQ", ""},
    {0x5f, "MERCURY_ISA_VERSION", "n"},
    {0x60, "EXPORTED_FUNCTION", ""},
    {0x61, "RTCORE_ENTRY", ""},
    {0x62, "CLUSTER_LAUNCH_CONTROL_USED", "n"},
    {0x63, "LAUNCH_PRE_REG_ALLOC", ""},
    {0x64, "MIN_PER_CTA_MEMORY_SIZE", "n"},
    {0x65, "IGNOREOOB_CP_ASYNC_BULK_INSTR_OFFSETS", "i"},
    {0x66, "LANGUAGE", "n"},
    {0x67, "ERROR_LAST", ""},
    {0x68, "GRID_ATTRIBUTES", "n"},
    {0x69, "STACK_OFFSET", ""},
    {0x6a, "RT_LIVESTATE_SASS_MAP", ""},
    {0x6b, "NVSAL_SW_WAR", "n"},
    {0x6c, "INSTR_OFFSETS", ""},
    {0x6d, "PREEXIT_USED", "n"},
};

constexpr NamedBits kBankBits[] = {{"", 32}, {"offset", 16}, {"size", 16}};
constexpr NamedBits kParameterBits[] = {{"index", 32},    {"ordinal", 16}, {"offset", 16},
                                        {"alignment", 8}, {"space", 4},    {"bank", 5},
                                        {"shared", 1},    {"size", 14}};
constexpr NamedBits kLargeParameterBits[] = {
    {"index", 32}, {"ordinal", 16}, {"offset", 16}, {"size", 16}, {"flags", 16}};

const Kind* find_kind(std::uint8_t id) {
  const auto* kind = std::ranges::lower_bound(kKinds, id, {}, &Kind::id);
  return kind != std::end(kKinds) && kind->id == id ? kind : nullptr;
}

// Each indirect branch has its offset, a word that is zero, and a counted list of targets.
bool mark_branches(std::span<Cell> cells) {
  constexpr std::size_t kHead = 3;
  while (cells.size() >= kHead && cells[2].value <= cells.size() - kHead) {
    cells[0].kind = Cell::Kind::kInstruction;
    cells[1].kind = cells[2].kind = Cell::Kind::kNumber;
    for (Cell& target : cells.subspan(kHead, cells[2].value)) target.kind = Cell::Kind::kTarget;
    cells = cells.subspan(kHead + cells[2].value);
  }
  return cells.empty();
}

}  // namespace

std::string_view attribute_name(std::uint8_t id) {
  const Kind* kind = find_kind(id);
  return kind != nullptr ? kind->name : "";
}

std::optional<std::uint8_t> attribute_id(std::string_view name) {
  const auto* kind = std::ranges::find(kKinds, name, &Kind::name);
  return kind != std::end(kKinds) ? std::optional(kind->id) : std::nullopt;
}

std::vector<std::string_view> attribute_names() {
  std::vector<std::string_view> names;
  for (const Kind& kind : kKinds) names.push_back(kind.name);
  return names;
}

std::span<const NamedBits> named_bits(std::uint8_t id) {
  if (id == kParameterBank) return kBankBits;
  if (id == kParameterInfo) return kParameterBits;
  if (id == kLargeParameterInfo) return kLargeParameterBits;
  return {};
}

bool describes_parameters(std::uint8_t id) {
  return id == kParameterBytes || !named_bits(id).empty();
}

std::optional<EntryExtent> entry_around(const Attribute& attribute, std::size_t offset) {
  constexpr std::size_t kWord = sizeof(std::uint32_t);
  const Kind* kind = find_kind(attribute.id);
  if (kind == nullptr || kind->cells.find('i') == std::string_view::npos) return {};
  const std::size_t size = kWord * kind->cells.size();
  EntryExtent entry{offset / size * size, size};
  if (attribute.id == kBranchTargets) {
    if (!fits(attribute.value, offset, 3 * kWord)) return {};
    const std::size_t count = read_at<std::uint32_t>(attribute.value, offset + 2 * kWord, "count");
    entry = {offset, (3 + count) * kWord};
  }
  return fits(attribute.value, entry.offset, entry.size) ? std::optional(entry) : std::nullopt;
}

std::optional<std::vector<Cell>> cells_of(const Attribute& attribute, CodeExtent code) {
  const Kind* kind = find_kind(attribute.id);
  const bool known = kind != nullptr && !kind->cells.empty();
  std::vector<Cell> cells;
  if (attribute.format != Format::kSized) {
    return known || attribute.format != Format::kHalf ? std::optional(cells) : std::nullopt;
  }
  if (!known) return {};

  const auto named = named_bits(attribute.id);
  for (std::size_t bit = 0; bit < 8 * attribute.value.size();) {
    const NamedBits run = cells.size() < named.size() ? named[cells.size()] : NamedBits{"", 32};
    if (!fits(attribute.value, bit / 32 * 4, 4)) return {};
    const std::uint64_t word = read_at<std::uint32_t>(attribute.value, bit / 32 * 4, "value");
    cells.push_back({static_cast<Cell::Kind>(kind->cells[cells.size() % kind->cells.size()]),
                     static_cast<std::uint32_t>(word >> bit % 32 & ((1ULL << run.count) - 1)),
                     run.name});
    bit += run.count;
  }
  const bool whole = attribute.id == kBranchTargets ? mark_branches(cells)
                                                    : cells.size() % kind->cells.size() == 0;
  const auto misses_code = [&](const Cell& cell) {
    return cell.is_code_address() && (cell.value % code.word_size != 0 || cell.value >= code.size);
  };
  if (!whole || std::ranges::any_of(cells, misses_code)) return {};
  return cells;
}

void add_branch_targets(const Attribute& attribute, CodeExtent code,
                        std::map<std::uint64_t, std::vector<std::uint32_t>>& targets) {
  if (attribute.id != kBranchTargets) return;
  std::uint64_t branch = 0;
  for (const Cell& cell : cells_of(attribute, code).value_or(std::vector<Cell>())) {
    if (cell.kind == Cell::Kind::kInstruction) branch = cell.value;
    if (cell.kind == Cell::Kind::kTarget) targets[branch].push_back(cell.value);
  }
}

}  // namespace unkern::nvidia
