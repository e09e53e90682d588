#include <map>

#include "compat/clrx/writer.h"
#include "object/container/catalyst.h"
#include "support/fail.h"
#include "support/hex_digits.h"
#include "support/strings.h"

namespace unkern::clrx {
namespace {

namespace catalyst = container::catalyst;

/// How a CAL note is shown. In `record`, each `#` is a word in decimal, `$` one in hexadecimal, and
/// `@` one with all its digits.
struct NoteStyle {
  enum class Content : std::uint8_t { kBytes, kWords, kNumber, kRecords };
  std::string_view name;
  Content content = Content::kBytes;
  std::string_view record;
};

// By type, from 1.
constexpr auto kNoteStyles = [] {
  using enum NoteStyle::Content;
  return std::to_array<NoteStyle>({{"proginfo", kRecords, "entry 0x@, 0x@"},
                                   {"inputs", kWords},
                                   {"outputs", kWords},
                                   {"condout", kNumber},
                                   {"floatconsts", kRecords, "segment #, #"},
                                   {"intconsts", kRecords, "segment #, #"},
                                   {"boolconsts", kRecords, "segment #, #"},
                                   {"earlyexit", kNumber},
                                   {"globalbuffers", kWords},
                                   {"constantbuffers", kRecords, "cbmask #, #"},
                                   {"inputsamplers", kRecords, "sampler #, 0x$"},
                                   {"persistentbuffers", kWords},
                                   {"scratchbuffers", kWords},
                                   {"subconstantbuffers"},
                                   {"uavmailboxsize", kNumber},
                                   {"uav", kRecords, "entry #, #, #, #"},
                                   {"uavopmask", kNumber}});
}();

// Returns what is too short for another.
Data write_records(Data content, std::string_view pattern, Writer& out) {
  const std::size_t size = 4 * (std::ranges::count(pattern, ',') + 1);
  std::array<char, 64> text{};
  while (content.size() >= size) {
    char* end = text.data();
    for (const char mark : pattern) {
      if (mark != '#' && mark != '$' && mark != '@') {
        *end++ = mark;
        continue;
      }
      const auto word = read_at<std::uint32_t>(content, 0, "CAL note");
      end = mark == '#'   ? std::to_chars(end, end + 10, word).ptr
            : mark == '$' ? std::to_chars(end, end + 8, word, 16).ptr
                          : write_hex32(end, word);
      content = content.subspan(sizeof word);
    }
    out.setting({text.data(), end});
  }
  return content;
}

void write_note(const Catalyst::Note& note, Writer& out) {
  using Content = NoteStyle::Content;
  const auto [name, content, record] =
      note.type - 1 < kNoteStyles.size() ? kNoteStyles[note.type - 1] : NoteStyle();
  if (content == Content::kNumber && note.content.size() == 4)
    return out.line("    .", name, " ", read_at<std::uint32_t>(note.content, 0, "CAL note"));
  name.empty() ? out.line("    .calnote ", Hex{note.type}) : out.line("    .", name);
  if (content == Content::kWords) return out.words(note.content);
  out.bytes(content == Content::kRecords ? write_records(note.content, record, out) : note.content);
}

void write_parts(const Catalyst::Kernel& kernel, Writer& out) {
  if (out.options.metadata) {
    out.block("    .header", kernel.header);
    if (!kernel.metadata.empty()) out.line("    .metadata");
    out.text(kernel.metadata);
  }
  if (out.options.data) out.block("    .data", kernel.data);
  for (const Catalyst::Note& note : kernel.notes) {
    if (out.options.cal_notes) write_note(note, out);
  }
}

// What a user SGPR holds. The names of each group count on from the last.
std::string user_data_name(std::uint32_t number) {
  constexpr std::pair<std::string_view, std::string_view> kGroups[] = {
      {"imm_",
       "resource sampler const_buffer vertex_buffer uav alu_float_const alu_bool32_const "
       "gds_counter_range gds_memory_range gws_base work_item_range work_group_range dispatch_id "
       "scratch_buffer heap_buffer kernel_arg"},
      {"sub_ptr_", "fetch_shader"},
      {"ptr_",
       "resource_table internal_resource_table sampler_table const_buffer_table "
       "vertex_buffer_table so_buffer_table uav_table internal_global_table extended_user_data "
       "indirect_resource indirect_internal_resource indirect_uav"},
      {"imm_", "context_base lds_esgs_size global_offset generic_user_data"}};
  for (auto [prefix, names] : kGroups) {
    while (!names.empty()) {
      const std::string_view name = take_until(names, ' ');
      if (number-- == 0) return concat(prefix, name);
    }
  }
  return "unknown";
}

// "... AMD-APP (1702.3)" is 170203. One that does not say is taken for the latest.
unsigned driver_version(std::string_view info) {
  constexpr std::string_view kMark = "AMD-APP (";
  const std::size_t at = info.find(kMark);
  if (at == std::string_view::npos) return ~0U;
  info.remove_prefix(at + kMark.size());
  const auto major = parse_number<unsigned>(take_until(info, '.'));
  const auto minor = parse_number<unsigned>(info.substr(0, info.find_first_not_of("0123456789")));
  return major && minor ? *major * 100 + *minor : ~0U;
}

/// A kernel's header, metadata and notes, as a `.config` block.
class ConfigWriter {
 public:
  ConfigWriter(const Catalyst& container, const Catalyst::Kernel& kernel, Writer& out)
      : kernel_(kernel),
        out_(out),
        driver_(driver_version(container.driver_info)),
        lines_(catalyst::lines_of(kernel)),
        info_(kernel),
        arguments_(container.arguments(kernel)) {}

  void write() && {
    out_.line("    .config");
    write_resources();
    write_buffers();
    write_modes();
    write_user_data();
    write_arguments();
    write_samplers();
  }

 private:
  // Before the first, a note gave the sizes of constant buffers. From the second, those are UAVs.
  static constexpr unsigned kSizelessConstants = 112402;
  static constexpr unsigned kConstantsInUavs = 134805;

  std::uint32_t info(std::uint32_t address) const {
    const Bytes word = info_.find(address);
    return word.empty() ? 0 : read_at<std::uint32_t>(word, 0, "program info");
  }
  bool uses_uav(std::uint32_t id) const { return (info(catalyst::kUsedUavs) >> id % 32 & 1) != 0; }

  void write_resources() {
    if (!info_.find(catalyst::kRsrc2).empty()) out_.dimensions(info(catalyst::kRsrc2));
    std::array<std::uint32_t, 3> group_size{};
    for (catalyst::Line line : lines_) {
      if (line.accept(";cws:")) group_size = {line.number(), line.number(), line.number()};
    }
    out_.sizes_unless_zero("cws", group_size);
    out_.setting("sgprsnum", info(catalyst::kSgprCount));
    out_.setting("vgprsnum", info(catalyst::kVgprCount));
    out_.setting_unless_zero("hwregion",
                             catalyst::find_number(lines_, ";memory:hwregion:").value_or(0));
    out_.setting_unless_zero("hwlocal",
                             catalyst::find_number(lines_, ";memory:hwlocal:").value_or(0));
    out_.setting("floatmode", Digits{info(catalyst::kFloatMode), 2});
    out_.setting_unless_zero("scratchbuffer", 4 * note_value(kernel_, catalyst::kScratchBuffers));
  }

  void write_buffers() {
    constexpr std::uint32_t kOldUav = 9;
    constexpr std::pair<std::string_view, std::string_view> kIds[] = {
        {"uavprivate", ";memory:uavprivate:"},
        {"printfid", ";printfid:"},
        {"privateid", ";privateid:"},
        {"cbid", ";cbid:"}};
    const auto said = catalyst::find_number(lines_, ";uavid:");
    const std::uint32_t uav = said && driver_ < kConstantsInUavs ? kOldUav : said.value_or(0);
    out_.setting("uavid", uses_uav(uav) ? 0 : uav);
    for (const auto& [name, fields] : kIds) {
      if (const auto id = catalyst::find_number(lines_, fields)) out_.setting(name, *id);
    }
  }

  void write_modes() {
    constexpr std::size_t kHeaderFlags = 16;
    constexpr std::uint32_t kConstantData = 10;
    const std::uint32_t rsrc2 = info(catalyst::kRsrc2);
    out_.setting("earlyexit", note_value(kernel_, catalyst::kEarlyExit));
    out_.setting("condout", note_value(kernel_, catalyst::kConditionOut));
    out_.setting("pgmrsrc2", Digits{rsrc2, 8});
    if (info(catalyst::kIeeeMode) != 0) out_.setting("ieeemode");
    out_.flags(rsrc2, {{{10, "tgsize"}}});
    if (fits(kernel_.header, kHeaderFlags, 4))
      out_.flags(read_at<std::uint32_t>(kernel_.header, kHeaderFlags, "header"),
                 {{{1, "useprintf"}}});
    if (driver_ >= kConstantsInUavs && uses_uav(kConstantData)) out_.setting("useconstdata");
    out_.exceptions(rsrc2);
  }

  void write_user_data() {
    constexpr std::uint32_t kMost = (catalyst::kVgprCount - catalyst::kUserData) / 4;
    const std::uint32_t count = info(catalyst::kUserDataCount);
    if (count > kMost) fail("program info: ", count, " items of user data are too many");
    for (std::uint32_t at = catalyst::kUserData; at < catalyst::kUserData + 4 * count; at += 4)
      out_.setting("userdata", user_data_name(info(at)), ", ", info(at + 1), ", ", info(at + 2),
                   ", ", info(at + 3));
  }

  std::map<std::uint32_t, std::uint32_t> constant_sizes() const {
    std::map<std::uint32_t, std::uint32_t> sizes;
    for (const auto& [type, content] : kernel_.notes) {
      if (type != catalyst::kConstantBuffers || driver_ >= kSizelessConstants) continue;
      for (std::size_t at = 0; fits(content, at, 8); at += 8)
        sizes[read_at<std::uint32_t>(content, at, "CAL note")] =
            16 * read_at<std::uint32_t>(content, at + 4, "CAL note");
    }
    return sizes;
  }

  void write_arguments() {
    using Space = Argument::Space;
    auto sizes = constant_sizes();
    unsigned written_images = 0;
    for (Argument& argument : arguments_) {
      const std::uint32_t id = argument.resource;
      bool is_used = true;
      if (argument.space == Space::kGlobal ||
          (argument.space == Space::kConstant && driver_ >= kConstantsInUavs))
        is_used = (info(catalyst::kUavMask + id / 32) >> id % 32 & 1) != 0;
      if (argument.image_access == Argument::Access::kWrite &&
          !info_.find(catalyst::kUsedUavs).empty())
        is_used = uses_uav(written_images++);
      if (!is_used) argument.use = Argument::Access::kNone;

      std::vector<std::uint64_t> numbers;
      if (argument.space == Space::kConstant) numbers.push_back(sizes[id]);
      if (argument.space == Space::kNone ? argument.type == "counter32"
                                         : argument.space != Space::kLocal)
        numbers.push_back(id);
      out_.argument(argument, numbers);
    }
  }

  // Those that are arguments have the first numbers.
  void write_samplers() {
    constexpr std::uint32_t kMost = 1024;
    std::vector<std::uint32_t> values;
    std::size_t arguments = 0;
    for (catalyst::Line line : lines_) {
      if (!line.accept(";sampler:")) continue;
      if (!line.field().starts_with(catalyst::kConstantSampler)) {
        ++arguments;
        continue;
      }
      const std::uint32_t id = line.number();
      if (id >= kMost) line.fail("the sampler's number is too large");
      line.field();
      values.resize(std::max<std::size_t>(values.size(), id + 1));
      values[id] = line.number();
    }
    for (std::size_t i = arguments; i < values.size(); ++i) out_.setting("sampler", Hex{values[i]});
  }

  const Catalyst::Kernel& kernel_;
  Writer& out_;
  unsigned driver_;
  std::vector<catalyst::Line> lines_;
  catalyst::ProgramInfo info_;
  std::vector<Argument> arguments_;
};

}  // namespace

void write(const Catalyst& container, Writer& out) {
  out.line(container.is_64_bit ? ".64bit" : ".32bit");
  if (out.options.metadata) {
    out.line(".compile_options ", Quoted{container.compile_options});
    out.line(".driver_info ", Quoted{container.driver_info});
  }
  if (out.options.data) out.block(".globaldata", container.global_data, Depth::kSection);
  for (const Catalyst::Kernel& kernel : container.kernels) {
    out.line(".kernel ", printable(kernel.name));
    within([&] { return "kernel " + quote_name(kernel.name); },
           [&] {
             out.options.config ? ConfigWriter(container, kernel, out).write()
                                : write_parts(kernel, out);
           });
    out.kernel_code(kernel.code);
  }
}

}  // namespace unkern::clrx
