#include "learn/nvdisasm.h"

#include "base/fail.h"
#include "isa/strings.h"
#include "sass/control.h"

namespace unkern::learn {
namespace {

// The hexadecimal number that follows `marker`; both are removed from the line.
std::optional<std::size_t> take_word_index(std::string_view& line, std::string_view marker) {
  const std::size_t at = line.find(marker);
  if (at == std::string_view::npos) return {};
  line.remove_prefix(at + marker.size());
  const std::string_view digits = line.substr(0, line.find_first_not_of("0123456789abcdef"));
  line.remove_prefix(digits.size());
  const auto address = isa::parse_number<std::size_t>(digits, 16);
  return address ? std::optional(*address / sizeof(Word)) : std::nullopt;
}

// Before a reserved operand stands a run of blanks whose length depends on the words nearby.
std::string without_padding(std::string text) {
  for (std::size_t at = 0; (at = text.find("  ???")) != std::string::npos;) text.erase(at, 1);
  return text;
}

void read_listing(std::string_view listing, std::span<const Word> words,
                  std::span<Answer* const> answers) {
  while (!listing.empty()) {
    std::string_view line = isa::take_until(listing, '\n');
    const auto index = take_word_index(line, "/*");
    if (!index || *index >= words.size() || !line.starts_with("*/")) continue;
    line = isa::trim(line.substr(2));
    if (!line.ends_with(';')) continue;
    line.remove_suffix(1);
    if (sass::Control::of(words[*index]).delays() && line.ends_with(' ')) line.remove_suffix(1);
    if (!line.empty()) *answers[*index] = {without_padding(std::string(line)), *index * sizeof(Word)};
  }
}

}  // namespace

Nvdisasm::Nvdisasm(std::string program, std::string_view arch) : program_(std::move(program)) {
  if (!arch.starts_with("sm_")) base::fail(base::printable(arch), ": not an NVIDIA architecture");
  machine_ = base::concat("SM", arch.substr(3));

  const std::string banner = run({program_, "--version"}).output;
  const std::size_t release = banner.find(", V");
  if (release == std::string::npos) base::fail(program_, ": does not answer as nvdisasm does");
  std::string_view number = std::string_view(banner).substr(release + 3);
  version_ = base::concat("nvdisasm ", isa::take_until(number, '\n'));

  const Word any = 1;
  const Outcome trial = disassemble({&any, 1});
  if (!trial.succeeded && trial.errors.find("at address") == std::string::npos) {
    std::string_view complaint = trial.errors;
    base::fail(version_, " cannot read ", arch, ": ", isa::take_until(complaint, '\n'));
  }
}

Outcome Nvdisasm::disassemble(std::span<const Word> words) const {
  Outcome outcome = run({program_, "--binary", machine_, "--no-dataflow", "/dev/stdin"},
                        {reinterpret_cast<const std::uint8_t*>(words.data()), words.size_bytes()});
  if (outcome.interrupted) base::fail(program_, ": was stopped");
  return outcome;
}

std::vector<Answer> Nvdisasm::ask(std::span<const Word> words) {
  std::vector<Answer> answers(words.size());
  std::vector<Answer*> places;
  places.reserve(words.size());
  for (Answer& answer : answers) places.push_back(&answer);
  fill(words, places);
  return answers;
}

// One illegal word and nvdisasm prints nothing, but it names them all: drop those and ask again.
// If it crashes, halve the question until the word that does it stands alone.
void Nvdisasm::fill(std::span<const Word> words, std::span<Answer* const> answers) const {
  if (words.empty()) return;
  const Outcome outcome = disassemble(words);
  if (outcome.succeeded) return read_listing(outcome.output, words, answers);

  std::vector<bool> illegal(words.size());
  for (std::string_view errors = outcome.errors; !errors.empty();) {
    std::string_view line = isa::take_until(errors, '\n');
    const auto index = take_word_index(line, "at address 0x");
    if (index && *index < words.size()) illegal[*index] = true;
  }
  std::vector<Word> rest;
  std::vector<Answer*> places;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (illegal[i]) continue;
    rest.push_back(words[i]);
    places.push_back(answers[i]);
  }
  if (rest.size() < words.size()) return fill(rest, places);
  if (words.size() == 1) return;
  const std::size_t half = words.size() / 2;
  fill(words.first(half), answers.first(half));
  fill(words.subspan(half), answers.subspan(half));
}

}  // namespace unkern::learn
