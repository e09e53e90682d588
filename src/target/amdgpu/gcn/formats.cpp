// A field is NAME:BITS, and then any of these, each after a colon:
//   seeds=A/B  fallback=N  context=BITS  steer=BITS  whole  any-width
// formats.h says what they mean. Cases are patterns with `|` between them.
#include "target/amdgpu/gcn/formats.h"

#include "support/fail.h"
#include "target/amdgpu/gcn/constants.h"

namespace unkern::gcn {
namespace {

constexpr Versions kAll{600}, kGfx6To7{600, 800}, kGfx7{700, 800}, kGfx8On{800}, kGfx8{800, 900},
    kGfx8To9{800, 1000}, kGfx9{900, 1000}, kGfx10{1000, 1100}, kGfx11{1100, 1200}, kGfx10On{1000},
    kGfx11On{1100}, kGfx12On{1200}, kGfx120{1200, 1250}, kGfx125{1250};

constexpr bool kLiteral = true;

struct Row {
  std::string_view name;
  Versions versions;
  unsigned size;
  std::string_view pattern;
  std::string_view opcode;
  std::string_view fields;
  std::string_view cases;
  bool takes_literal = false;
  Suffix suffix = Suffix::kNone;
  unsigned opcodes = 0;
};

constexpr std::string_view kVop3Fields =
    "vdst:0-7 sdst:8-14 src0:32-40:seeds=256/0 src1:41-49:seeds=256/0 src2:50-58:seeds=256/0";
constexpr std::string_view kVop3pFields =
    "vdst:0-7 src0:32-40:seeds=256/0 src1:41-49:seeds=256/0 src2:50-58:seeds=256/0 "
    "op_sel_hi:59-60,14:seeds=7/3/0";
constexpr std::string_view kScaledFields =
    "scale0:32-40:seeds=256/0 scale1:41-49:seeds=256/0 unused:50-58:seeds=0/256 vdst:64-71 "
    "src0:96-104:seeds=256 src1:105-113:seeds=256 src2:114-122:seeds=256 abid:75-78:seeds=1/0/8 "
    "op_sel_hi:123-124:seeds=0/3";
constexpr std::string_view kDsFields =
    "addr:32-39 data0:40-47 data1:48-55 vdst:56-63 gds:16-17:seeds=0/1/2";
constexpr std::string_view kFlatFields =
    "vaddr:32-39 vdata:40-47 saddr:48-54 vdst:56-63 returns:14,16:seeds=0/1/2";
constexpr std::string_view kBufferFields =
    "vaddr:32-39 vdata:40-47 srsrc:48-52 soffset:56-63 returns:14:seeds=0/1 lds:16:seeds=0/1";
constexpr std::string_view kTypedBufferFields =
    "vaddr:32-39 vdata:40-47 srsrc:48-52 soffset:56-63 format:19-25";
constexpr std::string_view kExportFields =
    "en:0-3:seeds=15 target:4-9 vsrc0:32-39 vsrc1:40-47 vsrc2:48-55 vsrc3:56-63";
constexpr std::string_view kInterpolationFields = "vsrc:0-7 attr:8-15 vdst:18-25";

// clang-format off
constexpr Row kRows[] = {
    {"sop2", kAll, 4, "30-31=2", "23-29", "ssrc0:0-7 ssrc1:8-15 sdst:16-22", "", kLiteral, Suffix::kNone, 0x60},
    {"sopk", kAll, 4, "28-31=0xb", "23-27", "simm16:0-15:seeds=3/0:whole sdst:16-22", "", kLiteral, Suffix::kNone, 0x1d},
    {"sop1", kAll, 4, "23-31=0x17d", "8-15", "ssrc0:0-7:seeds=0/128/125 sdst:16-22", "", kLiteral},
    {"sopc", kAll, 4, "23-31=0x17e", "16-22", "ssrc0:0-7 ssrc1:8-15", "", kLiteral},
    {"sopp", kAll, 4, "23-31=0x17f", "16-22", "simm16:0-15:seeds=3/0:whole"},

    {"smrd", kGfx6To7, 4, "27-31=0x18", "22-26", "offset:0-7 imm:8:seeds=1/0 sbase:9-14 sdst:15-21", "8=1|8=0"},
    {"smrd32", kGfx7, 8, "27-31=0x18 0-8=0xff", "22-26", "sbase:9-14 sdst:15-21 offset:32-63:seeds=0x3000:whole"},
    {"smem", kGfx8To9, 8, "26-31=0x30", "18-25", "sbase:0-5 sdata:6-12 imm:17:seeds=1/0 offset:32-38 soffset:57-63"},
    {"smem", kGfx10, 8, "26-31=0x3d", "18-25", "sbase:0-5 sdata:6-12 offset:32-52:seeds=3/0 soffset:57-63",
     "|57-63=0x7d|32-52=0|32-52=0 57-63=0x7d"},
    {"smem", kGfx11, 8, "26-31=0x3d", "18-25", "sbase:0-5 sdata:6-12 offset:32-52:seeds=3/0 soffset:57-63",
     "|57-63=0x7c|32-52=0|32-52=0 57-63=0x7c"},
    {"smem", kGfx12On, 8, "26-31=0x3d", "13-18",
     "sbase:0-5 sdata:6-12 th:23-24:context=21-22 offset:32-55:seeds=3/0 soffset:57-63", "|57-63=0x7c"},

    // v_writelane_b32 is here, and may read only one scalar register.
    {"vop2", kGfx6To7, 4, "31=0", "25-30", "src0:0-8:seeds=256/128 vsrc1:9-16:seeds=128 vdst:17-24", "", kLiteral, Suffix::kE32, 0x3e},
    {"vop2", kGfx8On, 4, "31=0", "25-30", "src0:0-8:seeds=256/0 vsrc1:9-16 vdst:17-24", "", kLiteral, Suffix::kE32, 0x3e},
    {"vop1", kAll, 4, "25-31=0x3f", "9-16", "src0:0-8:seeds=256/0 vdst:17-24", "", kLiteral, Suffix::kE32},
    {"vopc", kAll, 4, "25-31=0x3e", "17-24", "src0:0-8:seeds=256/0 vsrc1:9-16", "", kLiteral, Suffix::kE32},
    {"vintrp", kGfx6To7, 4, "26-31=0x32", "16-17", kInterpolationFields},
    {"vintrp", kGfx8To9, 4, "26-31=0x35", "16-17", kInterpolationFields, "", false, Suffix::kE32},
    {"vintrp", kGfx10, 4, "26-31=0x32", "16-17", kInterpolationFields, "", false, Suffix::kE32},
    {"vop3", kGfx6To7, 8, "26-31=0x34", "17-25", kVop3Fields, "", false, Suffix::kE64},
    {"vop3", kGfx8To9, 8, "26-31=0x34", "16-25", kVop3Fields, "", false, Suffix::kE64, 0x380},
    {"vop3", kGfx10On, 8, "26-31=0x35", "16-25", kVop3Fields, "", kLiteral, Suffix::kE64},
    {"vop3p", kGfx9, 8, "23-31=0x1a7", "16-22", kVop3pFields, "", false, Suffix::kE64},
    {"vop3p", kGfx10On, 8, "24-31=0xcc", "16-23", kVop3pFields, "", kLiteral, Suffix::kE64},
    // A matrix instruction behind the one that loads its scales.
    {"vop3px2", {950, 1000}, 16, "16-31=0xd3ac 87-95=0x1a7", "80-86", kScaledFields, "", false, Suffix::kE64},
    {"vop3px2", kGfx125, 16, "20-31=0xcc3 88-95=0xcc", "80-87,16-19", kScaledFields, "", false, Suffix::kE64},
    {"vopd", kGfx11On, 8, "26-31=0x32", "17-25",
     "srcx0:0-8:seeds=256 vsrcx1:9-16 srcy0:32-40:seeds=256 vsrcy1:41-48 vdsty:49-55 vdstx:56-63", "", kLiteral},
    {"vopd3", kGfx125, 12, "24-31=0xcf", "12-23",
     "srcx0:0-8:seeds=256 srcy0:32-40:seeds=256 vsrcx1:48-55 vsrcx2:56-63 vdstx:64-71 vsrcy1:72-79 vsrcy2:80-87 vdsty:88-95"},
    {"vinterp", kGfx11On, 8, "24-31=0xcd", "16-22", "vdst:0-7 src0:32-40:seeds=256 src1:41-49:seeds=256 src2:50-58:seeds=256"},
    {"ldsdir", kGfx11On, 4, "24-31=0xce", "20-21", "vdst:0-7 attr:8-15"},

    {"ds", kGfx6To7, 8, "26-31=0x36", "18-25", kDsFields},
    {"ds", kGfx8To9, 8, "26-31=0x36", "17-24", kDsFields},
    {"ds", kGfx10On, 8, "26-31=0x36", "18-25", kDsFields},
    {"flat", {700, 900}, 8, "26-31=0x37", "18-24,14-15", kFlatFields},
    {"flat", kGfx9, 8, "26-31=0x37", "18-24,14-15", kFlatFields, "|48-54=0x7f"},
    {"flat", kGfx10, 8, "26-31=0x37", "18-24,14-15", kFlatFields, "|48-54=0x7d|48-54=0x7f"},
    {"flat", kGfx11, 8, "26-31=0x37", "18-24,16-17", kFlatFields, "|48-54=0x7c"},
    {"vflat", kGfx12On, 12, "26-31=0x3b", "14-21,24-25",
     "saddr:0-6 vdst:32-39 th:52-54:seeds=0/1:context=50-51 vsrc:55-62 vaddr:64-71", "|0-6=0x7c"},
    {"mubuf", {600, 1000}, 8, "26-31=0x38", "18-24", kBufferFields},
    {"mubuf", {1000, 1200}, 8, "26-31=0x38", "18-25", kBufferFields},
    {"mtbuf", kGfx6To7, 8, "26-31=0x3a", "16-18", kTypedBufferFields},
    {"mtbuf", kGfx8To9, 8, "26-31=0x3a", "15-18", kTypedBufferFields},
    {"mtbuf", kGfx10, 8, "26-31=0x3a", "16-18,53", kTypedBufferFields},
    {"mtbuf", kGfx11, 8, "26-31=0x3a", "15-18", kTypedBufferFields},
    {"vbuffer", kGfx12On, 12, "26-31=0x31", "14-21",
     "soffset:0-6 vdata:32-39 rsrc:41-49 th:52-54:seeds=0/1:context=50-51 format:55-61:seeds=1/0 vaddr:64-71"},

    {"mimg", kGfx6To7, 8, "26-31=0x3c", "18-24",
     "dmask:8-11:seeds=1/3/15:whole vaddr:32-39:any-width vdata:40-47:steer=8-11,16 srsrc:48-52 ssamp:53-57"},
    {"mimg", kGfx8To9, 8, "26-31=0x3c", "18-24,0",
     "dmask:8-11:seeds=1/3/15 vaddr:32-39:any-width vdata:40-47:steer=8-11,16,63 srsrc:48-52 ssamp:53-57"},
    {"mimg", kGfx10, 8, "26-31=0x3c 1-2=0", "18-24,0",
     "dmask:8-11:seeds=1/15 bvh:12,15:seeds=0/3 a16:62:seeds=0/1 vaddr:32-39:steer=3-5,62 vdata:40-47:steer=8-11,16,63 srsrc:48-52 ssamp:53-57"},
    {"mimg", kGfx11, 8, "26-31=0x3c 0=0", "18-25",
     "dmask:8-11:seeds=1/15 bvh:7,15:seeds=0/3 vaddr:32-39:steer=2-4,16 vdata:40-47:steer=8-11,17,53 srsrc:48-52 ssamp:58-62"},
    {"vimage", kGfx120, 12, "26-31=0x34", "14-21",
     "dmask:22-25:seeds=1/15 vdata:32-39:steer=22-25,5,55 rsrc:41-49 th:52-54:context=50-51 "
     "vaddr0:64-71:steer=0-2,6 vaddr1:72-79:steer=0-2,6 vaddr2:80-87:steer=0-2,6 vaddr3:88-95:steer=0-2,6 vaddr4:56-63:steer=0-2,6",
     "4=0|4=1 6=0|4=1 6=1"},
    {"vsample", kGfx120, 12, "26-31=0x39", "14-21",
     "dmask:22-25:seeds=1 vdata:32-39:steer=22-25,5,3 rsrc:41-49 th:52-54:context=50-51 samp:55-63 "
     "vaddr0:64-71:steer=0-2,6 vaddr1:72-79:steer=0-2,6 vaddr2:80-87:steer=0-2,6 vaddr3:88-95:steer=0-2,6"},
    {"tensor", kGfx125, 12, "26-31=0x34", "14-21",
     "dim:0-2:seeds=1 dmask:22-25:seeds=1 th:52-54:context=50-51 unused:56-63:seeds=0x7c "
     "group0:64-71 group1:72-79 group2:80-87 group3:88-95", "|80-95=0x7c7c"},

    {"exp", kGfx6To7, 8, "26-31=0x3e", "", kExportFields, "10=0|10=1 0-3=0|10=1 0-3=3|10=1 0-3=12|10=1 0-3=15"},
    {"exp", kGfx8To9, 8, "26-31=0x31", "", kExportFields, "10=0|10=1"},
    {"exp", kGfx10, 8, "26-31=0x3e", "", kExportFields, "10=0|10=1"},
    {"exp", kGfx11On, 8, "26-31=0x3e", "", kExportFields},
};

/// One more dword behind another format, which its pattern announces.
struct Extension {
  std::string_view name;
  Versions versions;
  std::string_view formats;
  std::string_view pattern;
  std::string_view fields;
  std::string_view cases;
  Suffix suffix;
  unsigned dwords = 1;
};

constexpr Extension kExtensions[] = {
    {"sdwa", {800, 1100}, "vop2 vop1", "0-8=0xf9",
     "src0:32-39 dst_sel:40-42:seeds=0/6:fallback=6 dst_unused:43-44:fallback=2 "
     "src0_sel:48-50:fallback=6 src1_sel:56-58:fallback=6", "", Suffix::kSdwa},
    {"sdwa", {800, 1100}, "vopc", "0-8=0xf9",
     "src0:32-39 sdst:40-46 src0_sel:48-50:fallback=6 src1_sel:56-58:fallback=6", "", Suffix::kSdwa},
    {"dpp", kGfx8On, "vop2 vop1 vopc", "0-8=0xfa",
     "src0:32-39 dpp_ctrl:40-48:seeds=0xe4/0x151 bank_mask:56-59:fallback=15 row_mask:60-63:fallback=15", "", Suffix::kDpp},
    {"dpp8", kGfx10On, "vop2 vop1 vopc", "", "src0:32-39 lanes:40-63:whole", "0-8=0xe9|0-8=0xea", Suffix::kDpp},
    {"dpp", kGfx11On, "vop3 vop3p", "32-40=0xfa",
     "src0:64-71 dpp_ctrl:72-80:seeds=0xe4/0x151 bank_mask:88-91:fallback=15 row_mask:92-95:fallback=15", "", Suffix::kE64Dpp},
    {"dpp8", kGfx11On, "vop3 vop3p", "", "src0:64-71 lanes:72-95:whole", "32-40=0xe9|32-40=0xea", Suffix::kE64Dpp},
    // Addresses that are not in a row of registers have a byte each.
    {"nsa", kGfx10, "mimg", "1-2=1", "", "", Suffix::kNone},
    {"nsa2", kGfx10, "mimg", "1-2=2", "", "", Suffix::kNone, 2},
    {"nsa3", kGfx10, "mimg", "1-2=3", "", "", Suffix::kNone, 3},
    {"nsa", kGfx11, "mimg", "0=1", "", "", Suffix::kNone},
};

struct Reserved {
  std::string_view formats;
  Versions versions;
  std::string_view patterns;
};

constexpr Reserved kReserved[] = {
    {"vop2-sdwa vop1-sdwa", kAll, "40-42=7|43-44=3|48-50=7|56-58=7"},
    {"vopc-sdwa", kAll, "48-50=7|56-58=7"},
    // The matrices of the f8f6f4 instructions must be in vector registers.
    {"vop3p", {950, 1000}, "16-22=0x2d 40=0|16-22=0x2d 49=0|16-22=0x2e 40=0|16-22=0x2e 49=0"},
    {"vop3p", kGfx125, "16-23=0x33 40=0|16-23=0x33 49=0"},
    {"vop3px2", kAll, "104=0|113=0"},
};
// clang-format on

/// Where either half of a dual instruction is v_dual_fmaak_f32 or v_dual_fmamk_f32.
constexpr std::string_view kDualConstants = "22-25=1|22-25=2|17-21=1|17-21=2";
/// The first halves of vop3px2, whose pattern also has room for other opcodes of vop3p.
constexpr std::string_view kScaleLoads = "16-31=0xd3ac|16-31=0xcc35|16-31=0xcc3a";

Field parse_field(std::string_view text) {
  Field field{take_until(text, ':'), Bits::parse(take_until(text, ':'))};
  for (std::string_view value : split(text, ':')) {
    const std::string_view key = take_until(value, '=');
    if (key == "seeds") {
      for (const std::string_view seed : split(value, '/'))
        field.seeds.push_back(parse_value(seed));
    }
    if (key == "fallback") field.fallback = parse_value(value);
    if (key == "context") field.context = Bits::parse(value);
    if (key == "steer") field.steer = Bits::parse(value);
    field.is_whole |= key == "whole";
    field.is_any_width |= key == "any-width";
  }
  return field;
}

void add_fields(Format& format, std::string_view fields) {
  for (const std::string_view text : split(fields, ' ')) {
    Field field = parse_field(text);
    std::erase_if(format.fields, [&](const Field& old) { return old.name == field.name; });
    format.fields.push_back(std::move(field));
  }
}

Format format_of(const Row& row, const Processor& processor) {
  const Bits opcode = Bits::parse(row.opcode);
  Format format{.name = std::string(row.name),
                .size = row.size,
                .pattern = Pattern::parse(row.pattern),
                .opcode = opcode,
                .opcodes = row.opcodes != 0 ? row.opcodes : 1U << opcode.count(),
                .cases = parse_cases(row.cases),
                .suffix = row.suffix,
                .takes_literal = row.takes_literal};
  add_fields(format, row.fields);
  // LLVM also reads a literal behind a buffer instruction, and behind VOP3 on gfx8 and gfx9,
  // where the hardware takes none.
  const bool is_vop3 = row.suffix == Suffix::kE64 && row.size == 8;
  for (const Field& field : format.fields) {
    const bool is_source = field.name.starts_with("src") || field.name.starts_with("ssrc");
    const bool is_offset = field.name == "soffset" && field.bits.count() == 8;
    if ((is_source && row.takes_literal) ||
        (((is_source && is_vop3) || is_offset) && processor.is_read_by_llvm()))
      format.sources.push_back(field.bits.runs[0]);
  }
  return format;
}

Format extended(Format format, const Extension& extension) {
  const unsigned start = format.size;
  format.name = concat(format.name, "-", extension.name);
  format.size += 4 * extension.dwords;
  format.pattern = format.pattern + Pattern::parse(extension.pattern);
  format.cases = parse_cases(extension.cases);
  format.suffix = extension.suffix;
  format.takes_literal = false;
  format.sources.clear();
  add_fields(format, extension.fields);
  if (extension.fields.empty()) {
    Field address = *std::ranges::find(format.fields, "vaddr", &Field::name);
    for (unsigned byte = start; byte < format.size; ++byte) {
      address.bits.runs[0].start = 8 * byte;
      format.fields.push_back(address);
    }
  }
  return format;
}

}  // namespace

std::vector<Format> formats_of(const Processor& processor) {
  std::vector<Format> formats;
  for (const Row& row : kRows) {
    if (row.versions.contain(processor.version())) formats.push_back(format_of(row, processor));
  }
  for (const Extension& extension : kExtensions) {
    if (!extension.versions.contain(processor.version())) continue;
    for (const std::string_view name : split(extension.formats, ' '))
      formats.push_back(extended(*std::ranges::find(formats, name, &Format::name), extension));
  }
  for (const Reserved& reserved : kReserved) {
    for (const std::string_view name : split(reserved.formats, ' ')) {
      const auto format = std::ranges::find(formats, name, &Format::name);
      if (format != formats.end() && reserved.versions.contain(processor.version()))
        format->reserved = parse_cases(reserved.patterns);
    }
  }
  return formats;
}

unsigned size_by_format(const Processor& processor, const Word& word) {
  thread_local const Processor* known = nullptr;
  thread_local std::vector<Format> formats;
  if (std::exchange(known, &processor) != &processor) formats = formats_of(processor);

  static const std::vector<Pattern> dual_constants = parse_cases(kDualConstants);
  static const std::vector<Pattern> scale_loads = parse_cases(kScaleLoads);

  // A format that extends another, or lies among its opcodes, comes behind it.
  const auto format = std::find_if(formats.rbegin(), formats.rend(), [&](const Format& one) {
    if (one.name == "vop3px2" && !matches_any(scale_loads, word)) return false;
    return one.pattern.matches(word) && one.opcode.get(word) < one.opcodes &&
           (!is_escaped(one.suffix) || matches_any(one.cases, word));
  });
  if (format == formats.rend()) return 4;
  unsigned literal = format->name == "vopd" && matches_any(dual_constants, word) ? 4 : 0;
  for (const Run source : format->sources) {
    const std::uint32_t code = word.get(source.start, source.count);
    if (code == kLiteral64Code && processor.has_literal64()) return format->size + 8;
    if (code == kLiteralCode) literal = 4;
  }
  return format->size + literal;
}

Suffix take_suffix(std::string_view& mnemonic) {
  static constexpr std::pair<std::string_view, Suffix> kSuffixes[] = {{"_e32", Suffix::kE32},
                                                                      {"_e64", Suffix::kE64},
                                                                      {"_e64_dpp", Suffix::kE64Dpp},
                                                                      {"_dpp", Suffix::kDpp},
                                                                      {"_sdwa", Suffix::kSdwa}};
  for (const auto& [text, suffix] : kSuffixes) {
    if (!mnemonic.ends_with(text)) continue;
    mnemonic.remove_suffix(text.size());
    return suffix;
  }
  return Suffix::kNone;
}

}  // namespace unkern::gcn
