#include "object/elf/code_references.h"

#include <elf.h>

#include "object/elf/x86_fields.h"

namespace unkern::elf {
namespace {

bool is_wanted(const ReferenceSearch& search, std::uint64_t address) {
  return address - search.first <= search.last - search.first;
}

// Hundreds of megabytes pass through here, and each caller has checked the bounds.
template <typename T>
T word_at(Bytes bytes, std::size_t at) {
  T word;
  std::memcpy(&word, bytes.data() + at, sizeof word);
  return word;
}

struct DecodedField {
  X86Fields fields;
  std::size_t end;  // of the instruction
  bool is_displacement;
};

// The instruction whose displacement or immediate starts at `at`. Decoding that starts within an
// instruction falls into step after a few, so it starts `lead` bytes earlier.
std::optional<DecodedField> decode_around(Bytes code, std::size_t at, std::size_t lead) {
  std::size_t start = at - std::min(at, lead);
  X86Fields fields = find_x86_fields(code.subspan(start));
  while (start + fields.size <= at) {
    start += fields.size;
    fields = find_x86_fields(code.subspan(start));
  }
  if (at - start != fields.displacement && at - start != fields.immediate) return {};
  return DecodedField{fields, start + fields.size, at - start == fields.displacement};
}

// Any four bytes may look like a way into a large section, so only decoding tells.
void examine_x86_64(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                    std::size_t at, std::vector<Reference>& found) {
  constexpr std::size_t kShortLead = 96;
  constexpr std::size_t kLongLead = 1024;
  if (!decode_around(code, at, kShortLead)) return;
  const auto decoded = decode_around(code, at, kLongLead);
  if (!decoded || decoded->end - at < 4 || decoded->end > code.size()) return;
  const auto add = [&](Reference::Kind kind, std::uint64_t target) {
    if (is_wanted(search, target)) found.push_back({kind, address + at, target});
  };
  if (decoded->is_displacement && decoded->fields.is_relative) {
    return add(decoded->fields.is_lea ? Reference::Kind::kLea : Reference::Kind::kAccess,
               address + decoded->end + word_at<std::int32_t>(code, at));
  }
  const bool is_wide = decoded->fields.size - decoded->fields.immediate == 8;
  const std::uint64_t number =
      is_wide ? word_at<std::uint64_t>(code, at) : word_at<std::uint32_t>(code, at);
  if (search.has_fixed_addresses) add(Reference::Kind::kNumber, number);
  if (search.got && is_wide) add(Reference::Kind::kNumber, *search.got + number);
  if (search.index_base && decoded->is_displacement)
    add(Reference::Kind::kNumber, *search.index_base + number);
}

// A ModRM byte that says "relative to RIP", and the two bytes of a MOVABS.
bool follows_relative_modrm(const std::uint8_t* at) { return (at[-1] & 0xc7) == 0x05; }
bool follows_movabs(const std::uint8_t* at) {
  return (static_cast<int>((at[-2] & 0xfe) == 0x48) & static_cast<int>((at[-1] & 0xf8) == 0xb8)) !=
         0;
}

void search_x86_64(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                   std::vector<Reference>& found) {
  constexpr std::size_t kLongestImmediate = 4;  // of those that follow a displacement
  const std::uint64_t span = search.last - search.first + kLongestImmediate;
  const auto is_near = [&](std::uint64_t target) {
    return static_cast<std::uint32_t>(search.last - target) <= span;
  };
  const auto look_at = [&](std::size_t at) {
    const auto word = word_at<std::uint32_t>(code, at);
    if ((follows_relative_modrm(&code[at]) && is_near(address + at + 4 + word)) ||
        (search.has_fixed_addresses && is_near(word)) ||
        (search.index_base && is_near(*search.index_base + word)) ||
        (search.got && at > 1 && follows_movabs(&code[at]) && is_near(*search.got + word)))
      examine_x86_64(search, code, address, at, found);
  };
  // The compiler turns the marking of a block into vector compares, and few bytes are marked.
  constexpr std::size_t kBlock = 64;
  std::size_t at = 1;
  if (code.size() >= at + 4) look_at(at++);
  const bool needs_all = search.has_fixed_addresses || search.index_base;
  for (; !needs_all && at + kBlock + 4 <= code.size(); at += kBlock) {
    std::uint8_t marks[kBlock];
    const std::uint8_t* block = &code[at];
    for (std::size_t i = 0; i < kBlock; ++i) {
      marks[i] = static_cast<int>(follows_relative_modrm(block + i)) |
                 static_cast<int>(follows_movabs(block + i));
    }
    for (std::size_t i = 0; i < kBlock; i += 8) {
      for (auto group = word_at<std::uint64_t>(marks, i); group != 0; group &= group - 1)
        look_at(at + i + std::countr_zero(group) / 8);
    }
  }
  for (; at + 4 <= code.size(); ++at) look_at(at);
}

void search_i386(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                 std::vector<Reference>& found) {
  for (std::size_t at = 0; at + 4 <= code.size(); ++at) {
    const auto word = word_at<std::uint32_t>(code, at);
    const auto add = [&](std::uint32_t target) {
      if (is_wanted(search, target))
        found.push_back({Reference::Kind::kNumber, address + at, target});
    };
    if (search.has_fixed_addresses) add(word);
    if (search.got) add(*search.got + word);
  }
}

// ADRP gives a page, and a later ADD, load or store the place in it. ADR gives both.
void search_aarch64(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                    std::vector<Reference>& found) {
  constexpr std::uint64_t kPage = 0x1000;
  constexpr std::size_t kReach = 1024;  // bytes of code in which the page's user is looked for
  for (std::size_t at = 0; at + 4 <= code.size(); at += 4) {
    const auto word = word_at<std::uint32_t>(code, at);
    if ((word & 0x1f000000) != 0x10000000) continue;
    const auto add = [&](Reference::Kind kind, std::uint64_t target) {
      if (is_wanted(search, target)) found.push_back({kind, address + at, target});
    };
    const std::int64_t distance =
        (static_cast<std::int32_t>(word << 8) >> 13) * 4 + (word >> 29 & 3LL);
    if (word >> 31 == 0) {
      add(Reference::Kind::kNumber, address + at + distance);
      continue;
    }
    const std::uint64_t page = ((address + at) / kPage + distance) * kPage;
    if (page + kPage <= search.first || page > search.last) continue;
    for (std::size_t next = at + 4; next + 4 <= std::min(code.size(), at + kReach); next += 4) {
      const auto user = word_at<std::uint32_t>(code, next);
      if ((user >> 5 & 31) != (word & 31)) continue;
      const std::uint64_t inside = user >> 10 & 0xfff;
      const bool is_add = (user & 0xffc00000) == 0x91000000;
      const bool is_access = (user & 0x3b000000) == 0x39000000;
      const bool is_of_16_bytes = (user & 0x04800000) == 0x04800000;
      if (is_add) add(Reference::Kind::kAddress, page + inside);
      if (is_access)
        add(Reference::Kind::kAddress, page + (inside << (is_of_16_bytes ? 4 : user >> 30)));
      if (is_add || is_access) break;
    }
  }
}

}  // namespace

bool can_search_code(std::uint16_t machine) {
  return machine == EM_X86_64 || machine == EM_386 || machine == EM_AARCH64;
}

void search_code(const ReferenceSearch& search, Bytes code, std::uint64_t address,
                 std::vector<Reference>& found) {
  if (search.machine == EM_X86_64) search_x86_64(search, code, address, found);
  if (search.machine == EM_386) search_i386(search, code, address, found);
  if (search.machine == EM_AARCH64) search_aarch64(search, code, address, found);
}

void search_data(const ReferenceSearch& search, Bytes data, std::uint64_t address,
                 std::size_t word_size, std::vector<Reference>& found) {
  if (!search.has_fixed_addresses) return;
  for (std::size_t at = -address % word_size; at + word_size <= data.size(); at += word_size) {
    const std::uint64_t word =
        word_size == 8 ? word_at<std::uint64_t>(data, at) : word_at<std::uint32_t>(data, at);
    if (is_wanted(search, word)) found.push_back({Reference::Kind::kNumber, address + at, word});
  }
}

}  // namespace unkern::elf
