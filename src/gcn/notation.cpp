#include "gcn/notation.h"

#include <span>

#include "base/text.h"
#include "gcn/swizzle.h"
#include "gcn/write.h"
#include "isa/strings.h"

namespace unkern::gcn {
namespace {

using enum Notation;
using isa::equal_ignoring_case;
using isa::trim;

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
    const auto counter = std::ranges::find_if(
        counters, [&](const Counter& one) { return equal_ignoring_case(one.name, call->name); });
    if (counter == counters.end()) break;
    const auto count = call->take_number(counter->most());
    if (!count || !call->arguments.empty()) break;
    value = (value & ~counter->placed(counter->most())) | counter->placed(*count);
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

std::optional<std::uint32_t> read_hwreg(Call call, const FindName& find_name) {
  std::string_view arguments = call.arguments;
  auto id = find_name(name_key(base::concat("hwreg(", isa::take_until(arguments, ','), ")")));
  if (const auto number = call.take_number(63)) id = number;
  if (!id || call.arguments.empty()) return id ? *id | named_part(kHwreg).rest : id;
  const auto offset = call.take_number(31);
  const auto size = call.take_number(32);
  if (!offset || size.value_or(0) == 0 || !call.arguments.empty()) return std::nullopt;
  return *id | *offset << 6 | (*size - 1) << 11;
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

std::optional<std::uint32_t> read_message(Notation notation, Call call, const FindName& find_name) {
  for (const std::string_view stream : {")", ", 0)"}) {
    if (const auto named = find_name(name_key(base::concat("sendmsg(", call.arguments, stream))))
      return named;
  }
  std::uint32_t value = 0;
  for (unsigned shift = 0; const std::uint32_t most : message_parts(notation)) {
    const auto part = call.take_number(most);
    if (!part) break;
    value |= *part << std::exchange(shift, shift + 4);
    if (call.arguments.empty()) return value;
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

std::optional<std::uint32_t> read_version(std::string_view text, const FindName& find_name) {
  std::string bare(text);
  std::erase_if(bare, [](char c) { return c == '(' || c == ')'; });
  std::uint32_t value = 0;
  for (const std::string_view part : isa::split(bare, '|')) {
    auto bits = Call{{}, part}.take_number(0xffff);
    if (!bits) bits = find_name(name_key(part));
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
  const std::size_t close = text.find(')');
  if (close == std::string_view::npos || close < open) return std::nullopt;
  const Call call{trim(text.substr(0, open)), trim(text.substr(open + 1, close - open - 1))};
  text.remove_prefix(std::min(text.find_first_not_of(" \t,&|", close + 1), text.size()));
  return call;
}

std::optional<std::uint32_t> Call::take_number(std::uint32_t most) {
  const auto number = parse_integer(trim(isa::take_until(arguments, ',')));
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
                                           const FindName& find_name) {
  if (notation == kDelay) return read_delay(text);
  if (notation == kGprIndex) return find_name(name_key(text));
  if (notation == kVersion) return read_version(text, find_name);
  if (takes_rest_of_line(notation)) return read_counters(notation, text);
  const auto call = Call::take(text);
  if (!call || !text.empty()) return std::nullopt;
  const auto is = [&](std::string_view name) { return equal_ignoring_case(call->name, name); };
  if ((notation == kSwizzle8 || notation == kSwizzle9) && is("swizzle"))
    return read_swizzle(*call, notation == kSwizzle9);
  if (notation == kHwreg && is("hwreg")) return read_hwreg(*call, find_name);
  if (notation >= kMessage && is("sendmsg")) return read_message(notation, *call, find_name);
  return std::nullopt;
}

}  // namespace unkern::gcn
