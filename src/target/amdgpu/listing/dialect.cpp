#include "target/amdgpu/listing/dialect.h"

#include "support/bytes.h"
#include "target/amdgpu/gcn/lexer.h"
#include "target/amdgpu/listing/keywords.h"

namespace unkern::amdgpu {
namespace {

constexpr std::string_view kOperandFlags[] = {
    "a16", "addr64", "clamp", "compr", "d16",   "da", "dlc",        "done",           "gds",
    "glc", "high",   "idxen", "lds",   "lwe",   "nt", "nv",         "offen",          "r128",
    "sc0", "sc1",    "slc",   "tfe",   "unorm", "vm", "row_mirror", "row_half_mirror"};
// How a key starts, and how the names start that it takes.
constexpr std::pair<std::string_view, std::string_view> kNamedValues[] = {
    {"dim", "SQ_RSRC_IMG_"},
    {"dim", "CUBE"},
    {"dst_sel", ""},
    {"dst_unused", ""},
    {"format", "BUF_"},
    {"gpr_idx", ""},
    {"hwreg", "HW_REG_"},
    {"instid", ""},
    {"instskip", ""},
    {"matrix_", "MATRIX_"},
    {"scope", "SCOPE_"},
    {"sendmsg", "GS_OP_"},
    {"sendmsg", "MSG_"},
    {"sendmsg", "SYSMSG_OP_"},
    {"src0_sel", ""},
    {"src1_sel", ""},
    {"swizzle", "\""},
    {"swizzle", "BITMASK_PERM"},
    {"swizzle", "BROADCAST"},
    {"swizzle", "FFT"},
    {"swizzle", "QUAD_PERM"},
    {"swizzle", "REVERSE"},
    {"swizzle", "ROTATE"},
    {"swizzle", "SWAP"},
    {"th", "TH_"}};
// How a mnemonic starts, and behind how many commas its flags may stand.
constexpr std::pair<std::string_view, std::size_t> kFirstFlags[] = {
    {"buffer_", 4},    {"ds_", 1},       {"flat_", 1},     {"global_", 1},
    {"image_", 1},     {"s_atomic_", 2}, {"s_buffer_", 2}, {"s_load_", 2},
    {"s_scratch_", 2}, {"s_store_", 2},  {"scratch_", 1},  {"tbuffer_", 4}};
constexpr std::string_view kRegisterCounters[] = {".amdgcn.next_free_vgpr",
                                                  ".amdgcn.next_free_sgpr"};
constexpr ir::DirectiveBlock kRawBlocks[] = {
    kMetadataBlock, kTextMetadataBlock, {".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata"}};

bool names_register(std::string_view name) {
  return gcn::is_register_name(name) || gcn::is_register(gcn::lex_one(name).key);
}

bool is_reserved(std::string_view word, const WordContext& context) {
  const auto starts = [](std::string_view text, std::string_view start) {
    return equal_ignoring_case(text.substr(0, start.size()), start);
  };
  if (!context.key.empty()) {
    return std::ranges::any_of(kNamedValues, [&](const auto& one) {
      return starts(context.key, one.first) && word.starts_with(one.second);
    });
  }
  // A scalar access may leave out its offset, and has few flags.
  const bool is_flag = starts(context.mnemonic, "s_")
                           ? word == "glc" || word == "dlc"
                           : std::ranges::count(kOperandFlags, word) != 0;
  return is_flag && std::ranges::any_of(kFirstFlags, [&](const auto& one) {
           return starts(context.mnemonic, one.first) && context.commas >= one.second;
         });
}

// llvm-mc has one set of names for HSA and one for other systems.
std::optional<std::int64_t> version_symbol(const gcn::Processor& processor, std::string_view name) {
  if (name == ".amdgcn.gfx_generation_number" || name == ".option.machine_version_major")
    return processor.major;
  if (name == ".amdgcn.gfx_generation_minor" || name == ".option.machine_version_minor")
    return processor.minor;
  if (name == ".amdgcn.gfx_generation_stepping" || name == ".option.machine_version_stepping")
    return processor.stepping;
  return {};
}

// The compiler writes these where a kernel's counts depend on the functions that it calls.
std::optional<std::int64_t> count_function(const gcn::Processor& processor, std::string_view name,
                                           std::span<const std::int64_t> list) {
  if (name == "totalnumvgprs" && list.size() == 2) {
    const std::uint64_t agprs = list[0];
    const std::uint64_t vgprs = list[1];
    const bool is_shared = processor.agprs == gcn::Agprs::kUnified && agprs != 0;
    return is_shared ? align_up(vgprs, 4) + agprs : std::max(vgprs, agprs);
  }
  if (name == "instprefsize" && list.size() == 1) {
    constexpr std::uint64_t kCacheLine = 128;
    const std::uint64_t most = processor.major >= 12 ? 255 : 63;
    return std::min(align_up(list[0], kCacheLine) / kCacheLine, most);
  }
  if (name != "extrasgprs" || list.size() != 3) return {};
  const bool has_flat_scratch = list[1] != 0 || processor.version() >= 940;
  if (processor.major < 10 && has_flat_scratch) return processor.major < 8 ? 4 : 6;
  if (processor.major >= 8 && processor.major < 10 && list[2] != 0) return 4;  // the XNACK mask
  return list[0] != 0 ? 2 : 0;                                                 // vcc
}

}  // namespace

Dialect dialect_of(const gcn::Processor* processor) {
  Dialect dialect{.is_register = names_register,
                  .is_reserved = is_reserved,
                  .flags = kOperandFlags,
                  .counters = kRegisterCounters,
                  .raw_blocks = kRawBlocks,
                  .key_blocks = {&kOldHeaderBlock, 1}};
  if (processor == nullptr) return dialect;
  dialect.predefined = [=](std::string_view name) { return version_symbol(*processor, name); };
  dialect.functions = [=](std::string_view name, std::span<const std::int64_t> list) {
    return count_function(*processor, name, list);
  };
  return dialect;
}

}  // namespace unkern::amdgpu
