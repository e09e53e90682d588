#include "tools/infer/evidence.h"

#include <unkern/table.h>

#include "compat/shown_code.h"
#include "support/fail.h"
#include "support/source.h"
#include "support/strings.h"
#include "target/arch_names.h"
#include "target/nvidia/isa/decoder.h"
#include "tools/infer/forms.h"

namespace unkern::infer {
namespace {

// The same text, unless it ends in an address that has moved with the instruction.
bool agree(const Sighting& a, const Sighting& b) {
  if (a.text == b.text) return true;
  const std::size_t last = a.text.rfind(' ') + 1;
  if (b.text.compare(0, last, a.text, 0, last) != 0) return false;
  const auto target = [&](const Sighting& own) -> std::optional<std::uint64_t> {
    const bool is_negative = own.text.compare(last, 1, "-") == 0;
    const auto number =
        isa::parse_hex(std::string_view(own.text).substr(last + (is_negative ? 1 : 0)));
    return number ? std::optional(isa::low_half(is_negative ? -*number : *number) - own.address)
                  : std::nullopt;
  };
  return target(a) && target(a) == target(b);
}

std::string_view line_of(std::string_view text, std::size_t number) {
  while (--number > 0) take_any_line(text);
  return trim(take_any_line(text));
}

// A listing that names no architecture is another's if the built-in table reads most of it
// otherwise.
void refuse_stranger(const compat::ShownKernel& kernel, const std::string& name) {
  constexpr std::size_t kLeastToJudge = 8;
  const auto table = Table::built_in(kernel.arch);
  if (!table || kernel.arch_line != 0 || kernel.lines.size() < kLeastToJudge) return;
  const auto reading = [&](const Sighting& own) {
    return isa::vendor_text(table->impl(), own.word, own.address).value_or("no instruction");
  };
  const auto differs = [&](const compat::ShownLine& line) {
    return !line.sighting.text.empty() && reading(line.sighting) != line.sighting.text;
  };
  if (10 * static_cast<std::size_t>(std::ranges::count_if(kernel.lines, differs)) <
      9 * kernel.lines.size())
    return;
  const compat::ShownLine& line = *std::ranges::find_if(kernel.lines, differs);
  fail("this listing is for another architecture:\n", name, ":", line.number, ": ",
       printable(line.sighting.text), "\n", "on ", kernel.arch,
       ", that word is: ", reading(line.sighting));
}

}  // namespace

std::string Evidence::describe(Place place) const {
  return place.line == 0 ? names_[place.file] : concat(names_[place.file], ":", place.line);
}

void Evidence::add(const Sighting& sighting, Place place) {
  const auto contradict = [&](Place other, const std::string& text) {
    const unsigned size = priors_.word_size();
    fail("these contradict each other about the word ",
         isa::to_hex(sighting.word & isa::bit_range(0, 8 * size), 2 * size), ":\n", describe(place),
         ": ", printable(sighting.text), "\n", describe(other), ": ", printable(text));
  };
  ++line_count_;
  if (const auto known = isa::vendor_text(given_, sighting.word, sighting.address)) {
    if (misreads(given_, sighting)) contradict({0, 0}, *known);
    return;
  }
  const auto [entry, is_new] = firsts_.try_emplace(sighting.word & priors_.family.text_bits,
                                                   First{sightings_.size(), place});
  First& first = entry->second;
  if (!is_new) {
    const Sighting& other = sightings_[first.index];
    if (!agree(other, sighting)) contradict(first.place, other.text);
    const bool is_first_compiled = priors_.is_probe(other.word) && !priors_.is_probe(sighting.word);
    if ((other.address == sighting.address && !is_first_compiled) ||
        std::exchange(first.is_repeated, true))
      return;
  }
  sightings_.push_back(sighting);
}

void Evidence::add_saved(std::span<const Sighting> sightings) {
  for (const Sighting& sighting : sightings) add(sighting, {0, 0});
  line_count_ = 0;
}

void Evidence::add_listing(std::string_view text, const std::string& name) {
  const std::string& arch = priors_.family.header.arch;
  const auto kernels = compat::read_shown_code(text, name, arch);
  if (kernels.empty())
    fail(name,
         ": shows no instruction with its word; use `cuobjdump -sass`, `nvdisasm -hex` or "
         "`bin2asm -hex`");
  const auto is_ours = [&](const compat::ShownKernel& kernel) {
    return target::base_arch(kernel.arch) == target::base_arch(arch);
  };
  if (std::ranges::none_of(kernels, is_ours)) {
    fail("this listing is for ", printable(kernels[0].arch), ", and the table for ", arch, ":\n",
         name, ":", kernels[0].arch_line, ": ", printable(line_of(text, kernels[0].arch_line)),
         "\n", "the command line: --arch ", arch);
  }
  refuse_stranger(kernels[0], name);
  names_.push_back(name);
  for (const compat::ShownKernel& kernel : kernels) {
    for (const auto& [sighting, number, has_control] : kernel.lines) {
      // A table file could not hold the others, which no vendor's tool prints.
      const bool is_plain = sighting.text.find_first_of("\"<") == std::string::npos &&
                            printable(sighting.text) == sighting.text;
      if (is_ours(kernel) && is_plain && !sighting.text.empty() && sighting.text[0] != '.')
        add(sighting, {names_.size() - 1, number});
    }
  }
}

}  // namespace unkern::infer
