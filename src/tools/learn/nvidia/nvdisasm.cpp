#include "tools/learn/nvidia/nvdisasm.h"

#include <algorithm>
#include <numeric>

#include "compat/shown_code.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/sass/control.h"

namespace unkern::learn {
namespace {

constexpr std::string_view kAddressMarker = "at address 0x";

// The hexadecimal number that follows `marker`; both are removed from the line.
std::optional<std::size_t> take_word_index(std::string_view& line, std::string_view marker,
                                           const sass::Layout& layout) {
  const std::size_t at = line.find(marker);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + marker.size());
  const std::string_view digits = line.substr(0, line.find_first_not_of("0123456789abcdef"));
  line.remove_prefix(digits.size());
  const auto address = parse_number<std::size_t>(digits, 16);
  return address ? std::optional(layout.index(*address)) : std::nullopt;
}

// It crashed or stopped. The address in a fatal error is always 0.
bool gave_up(const Outcome& outcome) {
  return !outcome.succeeded && (outcome.errors.find("fatal") != std::string::npos ||
                                outcome.errors.find(kAddressMarker) == std::string::npos);
}

template <typename Place>
void read_listing(std::string_view text, std::span<const Word> words, const sass::Layout& layout,
                  Place answer_to) {
  const Word delaying = sass::delaying_bits(layout);
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    const auto index = take_word_index(line, "/*", layout);
    if (!index || *index >= words.size() || !line.starts_with("*/")) continue;
    line = trim(line.substr(2));
    if (!line.ends_with(';')) continue;
    line.remove_suffix(1);
    if ((words[*index] & delaying) != 0 && line.ends_with(' ')) line.remove_suffix(1);
    if (!line.empty())
      answer_to(*index) = {compat::without_padding(std::string(line)), layout.address(*index)};
  }
}

}  // namespace

Nvdisasm::Nvdisasm(std::string program, std::string_view arch)
    : program_(std::move(program)), generation_(sass::generation_of(arch)) {
  if (!arch.starts_with("sm_")) fail(printable(arch), ": not an NVIDIA architecture");
  machine_ = concat("SM", arch.substr(3));

  const Outcome greeting = run_program({program_, "--version"});
  const std::string& banner = greeting.output;
  const std::size_t release = banner.find(", V");
  if (release == std::string::npos) {
    fail(printable(program_), ": does not answer as nvdisasm does", greeting.complaint());
  }
  std::string_view number = std::string_view(banner).substr(release + 3);
  version_ = concat("nvdisasm ", take_until(number, '\n'));

  // Kepler's control word is known by its bits, and is an error in any other place.
  if (generation_.layout.marker.mask != 0) traps_.push_back(generation_.layout.marker);

  const Word any = generation_.exit;
  const Outcome trial = disassemble({&any, 1});
  if (gave_up(trial)) {
    std::string_view complaint = trial.errors;
    fail(version_, " cannot read ", arch, ": ", take_until(complaint, '\n'));
  }
}

Outcome Nvdisasm::disassemble(std::span<const Word> words) const {
  Outcome outcome =
      run_program({program_, "--binary", machine_, "--no-dataflow", "--no-vliw", "/dev/stdin"},
                  generation_.layout.pack(words));
  if (outcome.interrupted) fail(program_, ": was stopped");
  return outcome;
}

// One illegal word and nvdisasm prints nothing, but it names them all: drop those and ask again.
std::vector<Answer> Nvdisasm::ask(std::span<const Word> words) {
  std::vector<Answer> answers(words.size());
  std::vector<std::size_t> open(words.size());
  std::iota(open.begin(), open.end(), 0);
  for (;;) {
    const std::vector<isa::Pattern> traps = known_traps();
    std::erase_if(open, [&](std::size_t i) {
      return std::ranges::any_of(traps,
                                 [&](const isa::Pattern& trap) { return trap.matches(words[i]); });
    });
    if (open.empty()) return answers;
    std::vector<Word> question;
    question.reserve(open.size());
    for (const std::size_t i : open) question.push_back(words[i]);

    const Outcome outcome = disassemble(question);
    if (outcome.succeeded) {
      read_listing(outcome.output, question, generation_.layout,
                   [&](std::size_t i) -> Answer& { return answers[open[i]]; });
      return answers;
    }
    if (gave_up(outcome)) {
      map_trap(question);
      continue;
    }
    for (std::string_view errors = outcome.errors; !errors.empty();) {
      std::string_view line = take_until(errors, '\n');
      const auto index = take_word_index(line, kAddressMarker, generation_.layout);
      if (index && *index < open.size()) open[*index] = words.size();
    }
    if (std::erase(open, words.size()) == 0)
      fail(program_, ": blames a word that it was not given");
  }
}

std::vector<isa::Pattern> Nvdisasm::known_traps() {
  const std::scoped_lock lock(traps_mutex_);
  return traps_;
}

// Some words make nvdisasm give up without saying where, as when two of its own patterns for ALD
// on sm_75 both match. Finding each would take a dozen runs, so this finds one by halving, then
// the bits that matter in it. All words with those bits count as illegal from here on.
void Nvdisasm::map_trap(std::span<const Word> words) {
  while (words.size() > 1) {
    const std::size_t half = words.size() / 2;
    words = gave_up(disassemble(words.first(half))) ? words.first(half) : words.subspan(half);
  }
  if (!gave_up(disassemble(words))) fail(program_, ": fails, and no one word is the cause");

  const Word opcode = generation_.opcode_bits;
  const Word others = generation_.layout.bits_at(1) & ~opcode & ~sass::kControlBits;
  const isa::Pattern trap{opcode | bits_that_trap(words[0], others), words[0]};
  const std::scoped_lock lock(traps_mutex_);
  traps_.push_back(trap);
}

Word Nvdisasm::bits_that_trap(Word word, Word suspects) const {
  const Word flipped = word ^ suspects;
  if (gave_up(disassemble({&flipped, 1}))) return 0;
  const unsigned count = isa::count_bits(suspects);
  if (count == 1) return suspects;
  const Word half = isa::deposit(isa::bit_range(0, count / 2), suspects);
  return bits_that_trap(word, half) | bits_that_trap(word, suspects ^ half);
}

}  // namespace unkern::learn
