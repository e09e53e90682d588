#include "target/amdgpu/gcn/notation.h"

#include <span>

#include "support/text.h"
#include "target/amdgpu/gcn/write.h"

namespace unkern::gcn {
namespace {

using enum Notation;

/// Something to wait for. At its highest value nothing is, and it need not be written.
struct Counter {
  std::string_view name;
  unsigned start;
  unsigned bits;
  unsigned high_bits = 0;  // more of it, at bit 14

  constexpr std::uint32_t most() const { return (1U << (bits + high_bits)) - 1; }
  constexpr std::uint32_t placed(std::uint32_t count) const {
    return (count & ((1U << bits) - 1)) << start | count >> bits << 14;
  }
  constexpr std::uint32_t in(std::uint32_t value) const {
    return ((value >> start & ((1U << bits) - 1)) | value >> 14 << bits) & most();
  }
};

constexpr Counter kWaitCounters[][3] = {{{"vmcnt", 0, 4}, {"expcnt", 4, 3}, {"lgkmcnt", 8, 4}},
                                        {{"vmcnt", 0, 4, 2}, {"expcnt", 4, 3}, {"lgkmcnt", 8, 4}},
                                        {{"vmcnt", 0, 4, 2}, {"expcnt", 4, 3}, {"lgkmcnt", 8, 6}},
                                        {{"vmcnt", 10, 6}, {"expcnt", 0, 3}, {"lgkmcnt", 4, 6}}};
constexpr Counter kDependencyCounters[] = {{"depctr_hold_cnt", 7, 1}, {"depctr_sa_sdst", 0, 1},
                                           {"depctr_va_vdst", 12, 4}, {"depctr_va_sdst", 9, 3},
                                           {"depctr_va_ssrc", 8, 1},  {"depctr_va_vcc", 1, 1},
                                           {"depctr_vm_vsrc", 2, 3}};

std::span<const Counter> counters_of(Notation notation) {
  if (notation >= kDepctr) return std::span(kDependencyCounters).subspan(notation == kDepctr);
  return kWaitCounters[static_cast<int>(notation) - static_cast<int>(kWaitcnt8)];
}

std::uint32_t all_bits(std::span<const Counter> counters) {
  std::uint32_t bits = 0;
  for (const Counter& counter : counters) bits |= counter.placed(counter.most());
  return bits;
}

Written write_counters(char* out, Notation notation, std::uint32_t value) {
  const auto counters = counters_of(notation);
  const std::uint32_t used = all_bits(counters);
  const bool has_stray_bits = (value & ~used) != 0;
  if (has_stray_bits && notation >= kDepctr) return {write_hex(out, value)};
  for (const Counter& counter : counters) {
    if (counter.in(value) == counter.most() && (value & used) != used) continue;
    out = write(write_decimal(write(write(out, counter.name), "("), counter.in(value)), ") ");
  }
  return {out - 1, !has_stray_bits};
}

std::optional<std::uint32_t> read_counters(Notation notation, std::string_view text) {
  const auto counters = counters_of(notation);
  std::uint32_t value = all_bits(counters);
  while (auto call = Call::take(text)) {
    const bool saturates = notation < kDepctr && call->name.ends_with("_sat");
    if (saturates) call->name.remove_suffix(4);
    const auto counter = std::ranges::find_if(
        counters, [&](const Counter& one) { return equal_ignoring_case(one.name, call->name); });
    if (counter == counters.end()) break;
    const auto count = call->take_number(saturates ? UINT32_MAX : counter->most());
    if (!count || !call->arguments.empty()) break;
    value = (value & ~counter->placed(counter->most())) |
            counter->placed(std::min(*count, counter->most()));
    if (text.empty()) return value;
  }
  return std::nullopt;
}

constexpr std::string_view kDependencies[] = {"NO_DEP",        "VALU_DEP_1",    "VALU_DEP_2",
                                              "VALU_DEP_3",    "VALU_DEP_4",    "TRANS32_DEP_1",
                                              "TRANS32_DEP_2", "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1",
                                              "SALU_CYCLE_1",  "SALU_CYCLE_2",  "SALU_CYCLE_3"};
constexpr std::string_view kSkips[] = {"SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"};

struct DelayPart {
  std::string_view name;
  unsigned start;
  std::uint32_t mask;
  std::span<const std::string_view> values;
};

constexpr DelayPart kDelayParts[] = {{"instid0", 0, 15, kDependencies},
                                     {"instskip", 4, 7, kSkips},
                                     {"instid1", 7, 15, kDependencies}};

Written write_delay(char* out, std::uint32_t value) {
  constexpr std::uint32_t kUsed = 0x7ff;
  if ((value & kUsed) == 0) return {write(out, "0"), value == 0};
  for (const DelayPart& part : kDelayParts) {
    const std::uint32_t index = value >> part.start & part.mask;
    if (index >= part.values.size()) return {nullptr};
    if (index != 0)
      out = write(write(write(write(out, part.name), "("), part.values[index]), ") | ");
  }
  return {out - 3, value <= kUsed};
}

std::optional<std::uint32_t> read_delay(std::string_view text) {
  std::uint32_t value = 0;
  while (const auto call = Call::take(text)) {
    const auto* part = std::ranges::find_if(kDelayParts, [&](const DelayPart& one) {
      return equal_ignoring_case(one.name, call->name);
    });
    if (part == std::end(kDelayParts)) break;
    const auto found = std::ranges::find_if(part->values, [&](std::string_view name) {
      return equal_ignoring_case(name, call->arguments);
    });
    if (found == part->values.end() || (value >> part->start & part->mask) != 0) break;
    value |= (found - part->values.begin()) << part->start;
    if (text.empty()) return value;
  }
  return std::nullopt;
}

Written write_hwreg(char* out, std::uint32_t value, std::string_view name) {
  if (name.empty()) return {nullptr};
  out = write(out, name);
  if (value >> 6 << 6 == named_part(kHwreg).rest) return {out};
  out = write_decimal(write(out - 1, ", "), value >> 6 & 31);
  return {write(write_decimal(write(out, ", "), (value >> 11) + 1), ")")};
}

std::optional<std::uint32_t> hwreg_of(std::optional<std::uint32_t> id,
                                      std::optional<std::uint32_t> offset,
                                      std::optional<std::uint32_t> size) {
  if (!id || !offset || size.value_or(0) == 0) return std::nullopt;
  return *id | *offset << 6 | (*size - 1) << 11;
}

// gfx12 put WAVE_ into most names, and gfx10 split HW_ID in two. The older names still do.
std::optional<std::uint32_t> find_hwreg(std::string_view name, const PartNames& names) {
  constexpr std::string_view kStart = "HW_REG_";
  const auto find = [&](const auto&... pieces) {
    return names.find(name_key(concat("hwreg(", pieces..., ")")));
  };
  if (const auto id = find(name)) return id;
  if (names.generation == 10 && equal_ignoring_case(name, "HW_REG_HW_ID")) return find(name, "1");
  if (!equal_ignoring_case(name.substr(0, kStart.size()), kStart)) return std::nullopt;
  return find(kStart, "WAVE_", name.substr(kStart.size()));
}

std::optional<std::uint32_t> read_hwreg(Call call, const PartNames& names) {
  auto id = find_hwreg(trim(call.arguments.substr(0, call.arguments.find(','))), names);
  if (const auto number = call.take_number(63)) id = number;
  if (call.arguments.empty()) return hwreg_of(id, 0, 32);
  const auto offset = call.take_number(31);
  const auto size = call.take_number(32);
  return call.arguments.empty() ? hwreg_of(id, offset, size) : std::nullopt;
}

// {id: 1, offset: 4, size: 2}, in any order, and each may be left out.
std::optional<std::uint32_t> read_hwreg_fields(std::string_view text) {
  constexpr std::string_view kNames[] = {"id", "offset", "size"};
  constexpr std::uint32_t kMost[] = {63, 31, 32};
  std::array<std::optional<std::uint32_t>, 3> values;
  for (Call fields{{}, trim(text.substr(1, text.size() - 2))}; !fields.arguments.empty();) {
    const std::size_t i =
        std::ranges::find(kNames, trim(take_until(fields.arguments, ':'))) - kNames;
    if (i == values.size() || values[i]) return std::nullopt;
    values[i] = fields.take_number(kMost[i]);
    if (!values[i]) return std::nullopt;
  }
  return hwreg_of(values[0].value_or(0), values[1].value_or(0), values[2].value_or(32));
}

std::optional<std::uint32_t> read_index_modes(Call call) {
  constexpr Key kModes[] = {name_key("SRC0"), name_key("SRC1"), name_key("SRC2"), name_key("DST")};
  std::uint32_t value = 0;
  while (!call.arguments.empty()) {
    const auto* mode = std::ranges::find(kModes, name_key(take_until(call.arguments, ',')));
    const std::uint32_t bit = 1U << (mode - kModes);
    if (mode == std::end(kModes) || (value & bit) != 0) return std::nullopt;
    value |= bit;
  }
  return value;
}

/// The highest values of a message's id, operation and stream, which start at bits 0, 4 and 8.
std::array<std::uint32_t, 3> message_parts(Notation notation) {
  return notation == kMessage ? std::array{15U, 7U, 3U} : std::array{255U, 0U, 0U};
}

Written write_message(char* out, Notation notation, std::uint32_t value, std::string_view name) {
  if (!name.empty()) return {write(out, name), value >> named_part(notation).bits == 0};
  const auto [id, operation, stream] = message_parts(notation);
  if ((value & ~(id | operation << 4 | stream << 8)) != 0) return {write_decimal(out, value)};
  out = write_decimal(write(out, "sendmsg("), value & id);
  out = write_decimal(write(out, ", "), value >> 4 & operation);
  return {write(write_decimal(write(out, ", "), value >> 8 & stream), ")")};
}

/// Whether each argument is the name or the number of that part of a message that has a name.
bool spells_message(Call call, std::uint32_t code, Notation notation, std::string_view name) {
  auto own = Call::take(name);
  unsigned shift = 0;
  for (const std::uint32_t most : message_parts(notation)) {
    const std::uint32_t part = code >> std::exchange(shift, shift + 4) & most;
    const std::string_view wanted = own ? take_until(own->arguments, ',') : "";
    const std::string_view given = take_until(call.arguments, ',');
    const bool is_stream = shift == 12;
    if (given.empty()
            ? !wanted.empty() && !(is_stream && part == 0)
            : wanted.empty() || (name_key(given) != name_key(wanted) && evaluate(given) != part)) {
      return false;
    }
  }
  return own && call.arguments.empty();
}

std::optional<std::uint32_t> read_message(Notation notation, Call call, const PartNames& names) {
  for (const std::string_view stream : {")", ", 0)"}) {
    if (const auto named = names.find(name_key(concat("sendmsg(", call.arguments, stream))))
      return named;
  }
  Call numbers = call;
  std::uint32_t value = 0;
  for (unsigned shift = 0; const std::uint32_t most : message_parts(notation)) {
    const auto part = numbers.take_number(most);
    if (!part) break;
    value |= *part << std::exchange(shift, shift + 4);
    if (numbers.arguments.empty()) return value;
  }
  for (std::uint32_t code = 0; code >> named_part(notation).bits == 0; ++code) {
    if (spells_message(call, code, notation, names.text(code))) return code;
  }
  return std::nullopt;
}

constexpr std::pair<std::string_view, std::uint32_t> kVersionFlags[] = {
    {"UC_VERSION_W64_BIT", 0x2000}, {"UC_VERSION_W32_BIT", 0x4000}, {"UC_VERSION_MDP_BIT", 0x8000}};

// ((A|B)|C)|D
char* write_version(char* out, std::uint32_t value, std::string_view name) {
  if ((value & 0x1f00) != 0) return write_hex(out, value);
  int open = std::max(std::popcount(value >> 8) - 1, 0);
  out = std::fill_n(out, open, '(');
  out = name.empty() ? write_decimal(out, value & 0xff) : write(out, name);
  for (const auto& [flag, bit] : kVersionFlags) {
    if ((value & bit) != 0) out = write(write(write(out, "|"), flag), open-- > 0 ? ")" : "");
  }
  return out;
}

std::optional<std::uint32_t> read_version(std::string_view text, const PartNames& names) {
  std::string bare(text);
  std::erase_if(bare, [](char c) { return c == '(' || c == ')'; });
  std::uint32_t value = 0;
  for (const std::string_view part : split(bare, '|')) {
    auto bits = Call{{}, part}.take_number(0xffff);
    if (!bits) bits = names.find(name_key(part));
    for (const auto& [flag, bit] : kVersionFlags)
      bits = equal_ignoring_case(flag, trim(part)) ? bit : bits;
    if (!bits) return std::nullopt;
    value |= *bits;
  }
  return value;
}

char* write_lanes(char* out, std::uint32_t value) {
  for (unsigned lane = 0; lane < 8; ++lane) {
    *out++ = lane == 0 ? '[' : ',';
    *out++ = static_cast<char>('0' + (value >> 3 * lane & 7));
  }
  return write(out, "]");
}

}  // namespace

std::optional<Call> Call::take(std::string_view& text) {
  const std::size_t open = text.find('(');
  std::size_t close = text.find(')');
  if (close < open) return std::nullopt;
  for (std::size_t inner = open;
       close != std::string_view::npos && (inner = text.find('(', inner + 1)) < close;)
    close = text.find(')', close + 1);
  if (close == std::string_view::npos) return std::nullopt;
  const Call call{trim(text.substr(0, open)), trim(text.substr(open + 1, close - open - 1))};
  text.remove_prefix(std::min(text.find_first_not_of(" \t,&|", close + 1), text.size()));
  return call;
}

std::optional<std::uint32_t> Call::take_number(std::uint32_t most) {
  const std::string_view text = trim(take_until(arguments, ','));
  auto number = parse_integer(text);
  if (!number) number = evaluate(text);
  if (!number || *number < 0 || *number > most) return std::nullopt;
  return *number;
}

Written write_number(char* out, Notation notation, std::uint32_t value, unsigned bits,
                     std::string_view name) {
  const auto extended = [&] { return sign_extended(value, bits); };
  switch (notation) {
    case kSigned:
      return {write_decimal(out, extended())};
    case kHex:
      return {write_hex(out, value)};
    case kSignedHex:
      return {write_hex(write(out, extended() < 0 ? "-" : ""), std::abs(std::int64_t{extended()}))};
    case kSmallOrHex:
      return {value <= 64 ? write_decimal(out, value) : write_hex(out, value)};
    case kLanes:
      return {write_lanes(out, value)};
    case kDelay:
      return write_delay(out, value);
    case kSwizzle8:
    case kSwizzle9:
      return {write_swizzle(out, value, notation == kSwizzle9), false};
    case kGprIndex:
      return {name.empty() || value >> named_part(notation).bits != 0 ? write_hex(out, value)
                                                                      : write(out, name)};
    case kVersion:
      return {write_version(out, value, name)};
    case kHwreg:
      return write_hwreg(out, value, name);
    case kMessage:
    case kMessage11:
      return write_message(out, notation, value, name);
    default:
      if (takes_rest_of_line(notation)) return write_counters(out, notation, value);
      return {write_decimal(out, value)};
  }
}

std::optional<std::uint32_t> read_symbolic(Notation notation, std::string_view text,
                                           const PartNames& names) {
  if (notation == kDelay) return read_delay(text);
  if (notation == kHwreg && text.starts_with('{') && text.ends_with('}'))
    return read_hwreg_fields(text);
  if (notation == kVersion) return read_version(text, names);
  if (takes_rest_of_line(notation)) return read_counters(notation, text);
  const auto call = Call::take(text);
  if (!call || !text.empty()) return std::nullopt;
  const auto is = [&](std::string_view name) { return equal_ignoring_case(call->name, name); };
  if ((notation == kSwizzle8 || notation == kSwizzle9) && is("swizzle"))
    return read_swizzle(*call, notation == kSwizzle9);
  if (notation == kGprIndex && is("gpr_idx")) return read_index_modes(*call);
  if (notation == kHwreg && is("hwreg")) return read_hwreg(*call, names);
  if (notation >= kMessage && is("sendmsg")) return read_message(notation, *call, names);
  return std::nullopt;
}

bool is_sloppy(Notation notation, std::string_view text) {
  const bool may_repeat = notation != kDepctr && notation != kDepctrWithHold;
  const auto is_separator = [](char c) { return c == ',' || c == '&' || c == '|'; };
  if (may_repeat && std::ranges::none_of(text, is_separator)) return false;
  const std::string_view separators = notation == kDelay ? "|" : "&,";
  std::array<Key, std::size(kDependencyCounters)> seen{};
  for (std::size_t count = 0; !text.empty(); ++count) {
    const std::string_view rest = text;
    const auto call = Call::take(text);
    if (!call) return true;
    const std::string_view own = rest.substr(0, rest.size() - text.size());
    const std::string_view gap = trim(own.substr(own.rfind(')') + 1));
    if (!gap.empty() &&
        (text.empty() || gap.size() > 1 || separators.find(gap) == std::string_view::npos))
      return true;
    if (may_repeat) continue;
    if (count == seen.size() || std::ranges::count(seen, name_key(call->name)) != 0) return true;
    seen[count] = name_key(call->name);
  }
  return false;
}

}  // namespace unkern::gcn
