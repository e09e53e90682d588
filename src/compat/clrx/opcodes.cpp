#include "compat/clrx/opcodes.h"

#include <algorithm>

#include <unkern/table.h>

#include "support/fail.h"
#include "support/strings.h"

namespace unkern::clrx {
namespace {

using enum Encoding;
using gcn::Notation;
using gcn::Versions;
using Trait = Opcode::Trait;

constexpr std::uint8_t kNoField = 0xff;

/// Widths are written with a character for the result and one for each source: a number of
/// registers, `s` for one scalar register, `m` for a mask of lanes, `-` for none, or `=` for no
/// change.
struct Layout {
  std::string_view format;
  std::string_view unknown;  // what stands before the number of an unknown opcode
  std::string_view unknown_widths;
  std::array<std::uint8_t, 4> starts;  // of the result's field, and the sources'
};

// clang-format off
/// In the order of Encoding.
constexpr Layout kLayouts[] = {
    {"sop2", "SOP2", "111", {16, 0, 8, kNoField}},
    {"sopk", "SOPK", "1", {16, kNoField, kNoField, kNoField}},
    {"sop1", "SOP1", "11", {16, 0, kNoField, kNoField}},
    {"sopc", "SOPC", "-11", {kNoField, 0, 8, kNoField}},
    {"sopp", "SOPP", "", {kNoField, kNoField, kNoField, kNoField}},
    {"smrd", "SMRD", "12", {15, 9, kNoField, kNoField}},
    {"smem", "SMEM", "12", {6, 0, kNoField, kNoField}},
    {"vop2", "VOP2", "111", {17, 0, 9, kNoField}},
    {"vop1", "VOP1", "11", {17, 0, kNoField, kNoField}},
    {"vopc", "VOPC", "m11", {kNoField, 0, 9, kNoField}},
    {"vintrp", "VINTRP", "11", {18, 0, kNoField, kNoField}},
    {"vop3", "VOP3A", "1111", {0, 32, 41, 50}},
    {"vop3p", "VOP3P", "1111", {0, 32, 41, 50}},
    {"ds", "DS", "-1", {56, 32, 40, 48}},
    {"flat", "FLAT", "121", {56, 32, 40, kNoField}},
    {"mubuf", "MUBUF", "114", {40, 32, 48, kNoField}},
    {"mtbuf", "MTBUF", "114", {40, 32, 48, kNoField}},
    {"mimg", "MIMG", "", {kNoField, kNoField, kNoField, kNoField}},
    {"exp", "EXP", "", {kNoField, kNoField, kNoField, kNoField}},
};

// Where CLRX differs from LLVM

constexpr Versions kAll{600}, kGfx6{600, 700}, kGfx6To7{600, 800}, kGfx7{700, 800}, kGfx7On{700}, kGfx8{800, 900},
    kGfx8To9{800, 1000}, kGfx9{900, 1000}, kGfx10{1000}, kGfx101{1000, 1030};

/// For every mnemonic that has `llvm` in it.
struct Spelling {
  Versions versions;
  std::string_view llvm;
  std::string_view clrx;  // empty if it does not know such instructions
};

constexpr Spelling kSpellings[] = {
    {kAll, "_ne_", "_lg_"},
    {kAll, "_t_", "_tru_"},
    {kGfx6, "v_mqsad_pk_u16_u8", "v_mqsad_u8"},
    {kGfx6, "_dwordx3", ""},
    {kGfx6, "s_setkill", ""},
    {kGfx6, "s_cbranch_cdbg", ""},
    {kGfx7, "buffer_wbinvl1_vol", "buffer_wbinvl1_sc"},
    {kGfx7, "image_atomic_rsub", ""},
    {kGfx10, "depctr", "decptr"},
    {kGfx10, "v_illegal", ""},
    {kGfx101, "image_atomic_f", ""},
    {kGfx101, "image_gather4h", ""},
    {kGfx101, "buffer_atomic_f", ""},
    {kGfx101, "format_d16_hi_x", ""},
};

/// Instructions to which CLRX gives other operands. `name` is the start of theirs.
struct Reshaping {
  std::string_view name;
  std::string_view widths;
};

constexpr Reshaping kReshapings[] = {
    {"ds_nop", "-1"}, {"ds_gws_sema_", "-1"}, {"v_cmp_class_f64", "=22"}, {"v_cmpx_class_f64", "=22"},
};

/// Instructions of VOP3 that CLRX takes to have the short encoding as well.
constexpr std::pair<Versions, std::string_view> kTakenForVop2[] = {
    {kGfx8To9, "v_cvt_pkaccum_u8_f32"}, {kGfx10, "v_readlane_b32"}, {kGfx10, "v_writelane_b32"}};

/// Their literal has no comment: on gfx7, and in VOP3.
constexpr std::string_view kWithoutFloatsOnGfx7[] = {"v_log_legacy_f32", "v_exp_legacy_f32"};
constexpr std::string_view kWithoutFloatsInVop3[] = {
    "v_mad_legacy_f32", "v_mad_f32", "v_fma_f32", "v_mullit_f32", "v_div_fmas_f32", "v_cvt_rpi_i32_f32",
    "v_cvt_flr_i32_f32", "v_pack_b32_f16"};

/// Opcodes that only CLRX knows; or with no name, that it does not.
struct Addition {
  Versions versions;
  Encoding encoding;
  unsigned number;
  std::string_view name;
  std::string_view widths;
  Trait trait = Trait::kNone;
};

constexpr Addition kAdditions[] = {
    {kGfx6To7, kSopk, 20, "s_getreg_regrd_b32", "1", Trait::kGetRegister},
    {kGfx8To9, kSopk, 19, "s_getreg_regrd_b32", "1", Trait::kGetRegister},
    {kGfx6To7, kSop1, 51, "s_mov_regrd_b32", "11"},
    {kGfx8To9, kSop1, 47, "s_mov_regrd_b32", "11"},
    {kGfx6To7, kSop1, 53, "s_mov_fed_b32", "11"},
    {kGfx8To9, kSop1, 49, "s_mov_fed_b32", "11"},
    {kGfx10, kSop1, 53, "s_mov_fed_b32", "11"},
    {kAll, kVop1, 9, "v_mov_fed_b32", "11"},
    {kGfx9, kVop1, 54, "v_mov_prsv_b32", "11"},
    {kGfx9, kVop1, 80, "v_writelane_regwr_b32", "11"},
    {kGfx6, kVop3, 370, "v_qsad_u8", "2212"},
    {kGfx8To9, kVop3, 654, "v_mac_legacy_f32", "111"},
    {kGfx9, kVop3, 667, "v_readlane_regrd_b32", "s11"},
    {kGfx10, kVop3, 258, ""},
    {kGfx10, kVop3, 269, ""},
    {kGfx10, kVop3, 316, ""},
    {kGfx10, kVop3, 512, ""},
    {kGfx10, kVop3, 513, ""},
    {kGfx10, kVop3, 514, ""},
    {kGfx7On, kDs, 253, "ds_condxchg32_rtn_b128", "4"},
    {kGfx6, kMubuf, 52, "buffer_atomic_rsub", "114"},
    {kGfx6, kMubuf, 84, "buffer_atomic_rsub_x2", "214"},
    {kGfx9, kMimg, 74, "image_gather4h_pck", ""},
    {kGfx9, kMimg, 75, "image_gather8h_pck", ""},
};

/// VOP3 opcodes that are those of a shorter encoding, with a number added.
struct Promotion {
  Versions versions;
  Encoding encoding;
  unsigned first;
  unsigned count;
};

constexpr Promotion kPromotions[] = {
    {{600}, kVopc, 0, 256},
    {{600}, kVop2, 256, 62},
    {{600, 800}, kVop1, 384, 128}, {{800, 1000}, kVop1, 320, 128}, {{1000}, kVop1, 384, 128},
    {{800, 1000}, kVintrp, 624, 3},
};
// clang-format on

const Layout& layout_of(Encoding encoding) { return kLayouts[static_cast<int>(encoding)]; }

/// They are the same for all of a generation, as far as this style goes.
std::span<const gcn::Format> formats_of(unsigned generation) {
  static const auto kFormats = [] {
    std::array<std::vector<gcn::Format>, 11> formats;
    for (const gcn::Processor& processor : gcn::processors()) {
      if (processor.major < formats.size() && formats[processor.major].empty())
        formats[processor.major] = gcn::formats_of(processor);
    }
    return formats;
  }();
  return kFormats[generation];
}

void set_name(Opcode& opcode, std::string_view name) {
  name = name.substr(0, Opcode::kNameRoom);
  opcode.name.fill(' ');
  opcode.name_size = std::ranges::copy(name, opcode.name.begin()).out - opcode.name.begin();
}

std::uint8_t& width_at(Opcode& opcode, std::size_t index) {
  return index == 0 ? opcode.result : opcode.sources[index - 1];
}

void set_widths(Opcode& opcode, std::string_view widths, unsigned mask) {
  opcode.has_scalar_result |= widths.starts_with('s') || widths.starts_with('m');
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const char c = widths[i];
    if (c != '=') width_at(opcode, i) = c == '-' ? 0 : c == 's' ? 1 : c == 'm' ? mask : c - '0';
  }
}

Opcode make_opcode(Encoding encoding, std::string_view name, std::string_view widths,
                   unsigned mask) {
  Opcode opcode{.encoding = encoding};
  set_name(opcode, name);
  set_widths(opcode, widths, mask);
  return opcode;
}

// Reading a form

/// The key of some register that the slot may name; 0 if it holds something else.
gcn::Key register_of(const gcn::Table& table, const gcn::Slot& slot) {
  if (!slot.is_simple) return 0;
  const auto entries = table.entries(table.lookup(slot.lookup));
  const auto found = std::ranges::find_if(entries, [](const gcn::Entry& entry) {
    return entry.quirk == gcn::Entry::kNone && gcn::is_register(entry.key);
  });
  return found == entries.end() ? 0 : found->key;
}

bool takes_vgprs(const gcn::Table& table, const gcn::Slot& slot) {
  return slot.is_simple && std::ranges::any_of(table.entries(table.lookup(slot.lookup)),
                                               gcn::is_vector, &gcn::Entry::key);
}

Trait trait_of(const gcn::Slot& slot, bool is_first) {
  if (slot.notation == Notation::kBranch) return Trait::kBranch;
  if (slot.notation == Notation::kHwreg)
    return is_first ? Trait::kSetRegister : Trait::kGetRegister;
  if (slot.notation == Notation::kMessage) return Trait::kMessage;
  if (slot.notation >= Notation::kWaitcnt8 && slot.notation <= Notation::kWaitcnt10)
    return Trait::kWait;
  return Trait::kNone;
}

/// For an operand that has no field: `vcc`, or a literal.
void note_implied(Opcode& opcode, std::string_view text, std::size_t index, unsigned mask) {
  if (text.starts_with("vcc")) {
    (index == 0 ? opcode.result : index == 1 ? opcode.carry : opcode.sources[2]) = mask;
    opcode.has_scalar_result |= index == 0;
  } else if (text.empty() && opcode.encoding == kVop2) {
    opcode.trait = index == 2 ? Trait::kLiteralSecond : Trait::kLiteralLast;
  } else if (text.empty()) {
    opcode.sources[0] = 1;
  }
}

void note_form(Opcode& opcode, const gcn::Table& table, const gcn::Form& form, unsigned mask) {
  const auto& starts = layout_of(opcode.encoding).starts;
  const auto slots = table.slots(form);
  if (opcode.encoding == kSopp && (slots.empty() || slots[0].is_omitted_at_zero))
    opcode.trait = Trait::kOptionalNumber;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const gcn::Slot& slot = slots[i];
    const unsigned start = slot.bits.runs[0].start;
    if (opcode.encoding == kDs && start == 8) opcode.trait = Trait::kTwoOffsets;
    if (opcode.encoding == kMimg && start == 53) opcode.trait = Trait::kSampler;
    if (slot.is_modifier) continue;
    if (const Trait trait = trait_of(slot, i == 0); trait != Trait::kNone) opcode.trait = trait;
    if (slot.bits.empty()) {
      note_implied(opcode, table.text(table.entry(slot.entries)), i, mask);
      continue;
    }
    const gcn::Key key = register_of(table, slot);
    const unsigned count = gcn::register_count(key);
    if (opcode.encoding == kVop3 && start == 8) opcode.carry = count;
    const std::size_t index = std::ranges::find(starts, start) - starts.begin();
    if (index == starts.size()) continue;
    if (key == 0 && (opcode.encoding == kSopc || opcode.encoding == kSmem))
      opcode.trait = Trait::kNumber;
    // With `tfe` or `idxen`, another form has more.
    std::uint8_t& width = width_at(opcode, index);
    width = width == 0 ? std::max(count, 1U) : std::min<unsigned>(width, std::max(count, 1U));
    if (index == 0) opcode.has_scalar_result = !gcn::is_vector(key);
    if (index == 2) opcode.has_scalar_second = !takes_vgprs(table, slot);
  }
}

// What the name says

/// The last type in the name is that of the sources.
Opcode::Float literal_of(const Opcode& opcode, unsigned generation) {
  using Float = Opcode::Float;
  const std::string_view name = opcode.mnemonic();
  if (generation == 7 && std::ranges::count(kWithoutFloatsOnGfx7, name) != 0) return Float::kNone;
  if (opcode.encoding >= kVop3 &&
      (generation == 8 || generation == 9 || opcode.has_fixed_literal() ||
       std::ranges::count(kWithoutFloatsInVop3, name) != 0))
    return Float::kNone;
  std::string_view type;
  for (const std::string_view part : split(name, '_')) type = is_digit(part.back()) ? part : type;
  return type == "f32" ? Float::kSingle : type == "f16" ? Float::kHalf : Float::kNone;
}

void note_image_name(Opcode& opcode) {
  for (const std::string_view part : split(opcode.mnemonic(), '_')) {
    if (part.starts_with("gather")) opcode.trait = Trait::kGather;
    opcode.has_gradients |= part == "d" || part == "cd";
    opcode.other_addresses += std::ranges::count(std::array{"mip", "b", "c", "cl", "l", "o"}, part);
  }
}

}  // namespace

Opcodes::Opcodes(const gcn::Table& table)
    : table_(table), version_(table.processor().version()), generation_(table.processor().major) {
  if (generation_ > 10 || table.processor().agprs != gcn::Agprs::kNone) {
    fail("the clrx style has no words for ", table.processor().name,
         "; it is for gfx6 to gfx10, without the matrix processors");
  }
  formats_ = formats_of(generation_);
}

void Opcodes::set_wave32(bool is_on) {
  const gcn::Wave wave = is_on && generation_ == 10 ? gcn::Wave::k32 : gcn::Wave::k64;
  if (std::exchange(wave_, wave) == wave) return;
  std::ranges::fill(known_, nullptr);
  opcodes_.clear();
}

const gcn::Format* Opcodes::format_of(Encoding encoding) const {
  const auto found = std::ranges::find(formats_, layout_of(encoding).format, &gcn::Format::name);
  return found == formats_.end() ? nullptr : &*found;
}

const Opcodes::Head& Opcodes::add_head(std::uint32_t dword) {
  constexpr std::uint32_t kTopBits = ~0U << gcn::Node::kShift;
  Head head{.dwords = 1};
  const gcn::Format* own = nullptr;
  // A format within another comes behind it.
  for (std::size_t i = 0; i < std::size(kLayouts); ++i) {
    const gcn::Format* format = format_of(static_cast<Encoding>(i));
    if (format == nullptr) continue;
    const auto& [mask, value] = format->pattern;
    if (((dword ^ value.parts[0]) & mask.parts[0] & kTopBits) != 0) continue;
    own = format;
    head.encoding = static_cast<Encoding>(i);
  }
  if (own != nullptr) {
    const auto twin = std::ranges::find(heads_, head.encoding, &Head::encoding);
    head.dwords = own->size / 4;
    head.is_variable = generation_ == 10 && (head.encoding == kVop3 || head.encoding == kVop3p ||
                                             head.encoding == kMimg);
    head.low = own->opcode.runs[0];
    // Earlier, no image instruction has the highest bit, and no flat one a segment.
    if (generation_ >= (head.encoding == kMimg ? 10 : 9)) head.high = own->opcode.runs[1];
    head.first = twin != heads_.end() ? twin->first : known_.size();
    if (twin == heads_.end()) known_.resize(known_.size() + (1U << own->opcode.count()));
  }
  if (head.encoding == kSopk || head.encoding == kVop2) {
    const Opcode& only = opcode(head, dword);
    head.dwords += only.has_fixed_literal() || (head.encoding == kSopk && only.sources[0] != 0);
  }
  return heads_[dword >> gcn::Node::kShift] = head;
}

std::optional<Opcode> Opcodes::from_table(Encoding encoding, unsigned number) const {
  const gcn::Format& format = *format_of(encoding);
  const gcn::Pattern pattern = format.pattern_of(number);
  const std::uint64_t mask = pattern.mask.parts[0];
  const std::uint64_t value = pattern.value.parts[0];
  const gcn::Node& node = table_.node(value);
  std::optional<Opcode> opcode;
  for (std::uint32_t choice = 0; choice <= node.mask; ++choice) {
    if (((choice ^ value >> node.shift) & mask >> node.shift & node.mask) != 0) continue;
    const gcn::Bucket& bucket = table_.bucket(node, choice << node.shift);
    for (const std::uint32_t index :
         table_.indices({bucket.forms, bucket.count}).subspan(bucket.escaped)) {
      const gcn::Form& form = table_.form(index);
      if ((form.value[0] & mask) != value || !form.is_for(wave_)) continue;
      if (!opcode) {
        std::string_view name = table_.mnemonic(form);
        gcn::take_suffix(name);
        opcode = make_opcode(encoding, name, "", 0);
      }
      note_form(*opcode, table_, form, mask_width());
    }
  }
  return opcode;
}

std::optional<Opcode> Opcodes::from_short_encoding(unsigned number) const {
  for (const auto& [versions, encoding, first, count] : kPromotions) {
    if (!versions.contain(version_) || number - first >= count) continue;
    std::optional<Opcode> opcode =
        encoding == kVopc ? describe(encoding, number) : find(encoding, number - first);
    if (!opcode) break;
    if (!opcode->is_known()) set_name(*opcode, concat("VOP3A_ill_", number));
    opcode->short_encoding = std::exchange(opcode->encoding, kVop3);
    if (opcode->has_fixed_literal()) opcode->sources[2] = 1;
    if (encoding == kVintrp) opcode->sources[1] = 1;
    return opcode;
  }
  return std::nullopt;
}

std::optional<Opcode> Opcodes::find(Encoding encoding, unsigned number) const {
  for (const Addition& addition : kAdditions) {
    if (addition.encoding != encoding || addition.number != number ||
        !addition.versions.contain(version_))
      continue;
    if (addition.name.empty()) return std::nullopt;
    Opcode opcode = make_opcode(encoding, addition.name, addition.widths, mask_width());
    opcode.trait = addition.trait;
    return opcode;
  }
  std::optional<Opcode> opcode = encoding == kVop3 ? from_short_encoding(number) : std::nullopt;
  if (opcode) return opcode;
  opcode = from_table(encoding, number);
  // CLRX gives gfx8 the scalar buffer atomics of gfx9.
  if (!opcode && generation_ == 8 && encoding == kSmem && number / 64 == 1) {
    if (const auto later = Table::built_in("gfx900"))
      return Opcodes(*later->gcn()).find(encoding, number);
  }
  if (!opcode) return opcode;
  for (const auto& [versions, llvm, clrx] : kSpellings) {
    const std::size_t at = opcode->mnemonic().find(llvm);
    if (at == std::string_view::npos || !versions.contain(version_)) continue;
    if (clrx.empty()) return std::nullopt;
    set_name(*opcode, std::string(opcode->mnemonic()).replace(at, llvm.size(), clrx));
  }
  for (const auto& [name, widths] : kReshapings) {
    if (opcode->mnemonic().starts_with(name)) set_widths(*opcode, widths, mask_width());
  }
  if (opcode->mnemonic().starts_with("v_interp_"))
    opcode->trait =
        opcode->mnemonic().starts_with("v_interp_mov") ? Trait::kParameter : Trait::kAttribute;
  return opcode;
}

Opcode Opcodes::describe(Encoding encoding, unsigned number) const {
  std::optional<Opcode> opcode = find(encoding, number);
  if (!opcode) {
    // For CLRX, gfx9's packed instructions are the last of VOP3.
    if (encoding == kVop3p && generation_ == 9) {
      number += format_of(kVop3)->opcodes;
      encoding = kVop3;
    }
    const Layout& layout = layout_of(encoding);
    const unsigned shown = encoding == kFlat ? number % 128 : number;
    return make_opcode(encoding, concat(layout.unknown, "_ill_", shown), layout.unknown_widths,
                       mask_width());
  }
  opcode->has_idle_carry =
      opcode->short_encoding == kVop2 && opcode->mnemonic().ends_with("_nc_u32");
  if (encoding == kMimg) note_image_name(*opcode);
  for (const auto& [versions, name] : kTakenForVop2) {
    if (name == opcode->mnemonic() && versions.contain(version_)) opcode->short_encoding = kVop2;
  }
  if (encoding >= kVop2 && encoding <= kVop3p) opcode->literal = literal_of(*opcode, generation_);
  return *opcode;
}

}  // namespace unkern::clrx
