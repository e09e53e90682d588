// Each word goes into a cell of its own in an object file. llvm-objdump passes over the zeros
// behind it at no cost, and is in step again at the next cell whatever it made of this one.
#include "tools/learn/amdgpu/llvm.h"

#include <elf.h>

#include "support/fail.h"
#include "support/source.h"
#include "support/strings.h"

namespace unkern::gcn::learn {
namespace {

constexpr std::size_t kCell = 48;
constexpr std::size_t kMostAtOnce = 200'000;
constexpr std::string_view kObjdump = "objdump";

Buffer object_file(std::span<const Word> words, const Processor& processor) {
  using namespace std::string_view_literals;
  constexpr std::string_view kNames = "\0.text\0"sv;
  constexpr std::size_t kNamesAt = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Shdr);
  constexpr std::size_t kCodeAt = kNamesAt + kNames.size();
  constexpr unsigned char kHsaAbi = 64;
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, kHsaAbi, 4},
      .e_type = ET_REL,
      .e_machine = EM_AMDGPU,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof header,
      .e_flags = processor.mach,
      .e_ehsize = sizeof header,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = 3,
      .e_shstrndx = 2};
  const Elf64_Shdr sections[] = {
      {},
      {1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, 0, kCodeAt, words.size() * kCell},
      {0, SHT_STRTAB, 0, 0, kNamesAt, kNames.size()}};
  Buffer file;
  for (const Bytes part : {bytes_of(header), bytes_of(sections), as_bytes(kNames)})
    append(file, part);
  file.resize(kCodeAt + words.size() * kCell);
  for (std::size_t i = 0; i < words.size(); ++i)
    write_at(file, kCodeAt + i * kCell, words[i], "a word");
  return file;
}

bool is_complaint(std::string_view text, std::string_view comment) {
  constexpr auto kNone = std::string_view::npos;
  return text.starts_with('.') || text.find("/*") != kNone || text.find("invalid_") != kNone ||
         text.find('<') != kNone || comment.find(';') != kNone;
}

// "\ts_nop 0     // 000000000030: BF800000". Returns how many words it has gone past.
std::size_t read_listing(std::string_view listing, std::span<Answer> answers) {
  std::size_t passed = 0;
  listing = listing.substr(0, listing.rfind('\n') + 1);
  while (!listing.empty()) {
    const std::string_view line = take_line(listing);
    const std::size_t slashes = line.find("// ");
    if (slashes == std::string_view::npos) continue;
    std::string_view comment = line.substr(slashes + 3);
    const auto address = parse_number(take_until(comment, ':'), 16);
    if (!address || *address % kCell != 0 || *address / kCell >= answers.size()) continue;
    passed = *address / kCell + 1;
    const std::string_view text = trim(line.substr(0, slashes));
    if (is_complaint(text, comment)) continue;
    const std::size_t dwords = comment.substr(0, comment.find('<')).size() / 9;
    answers[passed - 1] = {std::string(text), static_cast<unsigned>(4 * dwords)};
  }
  return passed;
}

/// LLVM 22 no longer knows gfx940 and gfx941. LLVM 19 reads every word of theirs as gfx942's.
const Processor& stand_in_for(const Processor& processor) {
  const bool is_dropped = processor.name == "gfx940" || processor.name == "gfx941";
  return is_dropped ? *find_processor("gfx942") : processor;
}

[[noreturn]] void fail_with(std::string_view program, const Outcome& outcome) {
  std::string_view errors = outcome.errors;
  fail(printable(program), ": ", printable(errors.empty() ? "gave no answer" : take_line(errors)));
}

}  // namespace

Llvm::Llvm(std::string objdump, const Processor& processor, Syntax syntax)
    : objdump_(std::move(objdump)), processor_(stand_in_for(processor)), syntax_(syntax) {}

std::string Llvm::version() const {
  constexpr std::string_view kLead = "LLVM version ";
  const Outcome outcome = run_program({objdump_, "--version"});
  const std::size_t at = outcome.output.find(kLead);
  if (at == std::string::npos || objdump_.rfind(kObjdump) == std::string::npos)
    fail(printable(objdump_), ": is not llvm-objdump", outcome.complaint());
  std::string_view rest = std::string_view(outcome.output).substr(at + kLead.size());
  return concat("LLVM ", printable(take_line(rest)));
}

std::vector<std::string> Llvm::command(std::string program, Wave wave) const {
  std::vector<std::string> words{std::move(program), concat("--mcpu=", processor_.name), "-"};
  if (wave != processor_.default_wave()) words.emplace_back("--mattr=+wavefrontsize64");
  if (processor_.has_true16())
    words.emplace_back(syntax_ == Syntax::kTrue16 ? "--mattr=+real-true16"
                                                  : "--mattr=-real-true16");
  return words;
}

std::vector<Answer> Llvm::ask(std::span<const Word> words, Wave wave) {
  words_asked_ += words.size();
  std::vector<Answer> answers(words.size());
  for (std::size_t at = 0; at < words.size(); at += kMostAtOnce) {
    const std::size_t count = std::min(kMostAtOnce, words.size() - at);
    ask_into(words.subspan(at, count), wave, std::span(answers).subspan(at, count), false);
  }
  // A word that starts with zeros was passed over with the padding.
  std::vector<Word> zeros;
  const auto is_zero = [](const Word& word) { return word.get(0, 32) == 0; };
  std::ranges::copy_if(words, std::back_inserter(zeros), is_zero);
  std::vector<Answer> late(zeros.size());
  ask_into(zeros, wave, late, true);
  for (std::size_t i = 0, next = 0; next < late.size(); ++i) {
    if (is_zero(words[i])) answers[i] = late[next++];
  }
  return answers;
}

void Llvm::ask_into(std::span<const Word> words, Wave wave, std::span<Answer> answers,
                    bool with_zeros) {
  // A crash loses the last of the output, so the culprit is closed in on with ever smaller batches.
  constexpr std::size_t kLostAtMost = 256;
  std::size_t batch = words.size();
  while (!words.empty()) {
    std::vector<std::string> arguments = command(objdump_, wave);
    // A stack trace with names takes ten times as long as the run.
    arguments.insert(arguments.begin(), {"env", "LLVM_DISABLE_SYMBOLIZATION=1"});
    arguments.emplace_back(with_zeros ? "-dz" : "-d");
    batch = std::min(batch, words.size());
    const Outcome outcome = run_program(arguments, object_file(words.first(batch), processor_));
    const bool has_crashed = outcome.errors.starts_with("it crashed");
    if (outcome.interrupted || (!outcome.succeeded && !has_crashed)) fail_with(objdump_, outcome);
    const std::size_t passed = read_listing(outcome.output, answers);
    const std::size_t done = !has_crashed || batch == 1 ? batch : passed;
    words = words.subspan(done);
    answers = answers.subspan(done);
    batch = !has_crashed ? 2 * batch : batch == 1 ? words.size() : std::min(batch / 2, kLostAtMost);
  }
}

std::string Llvm::assembler() const {
  return std::string(objdump_).replace(objdump_.rfind(kObjdump), kObjdump.size(), "mc");
}

Outcome Llvm::run_assembler(std::string_view input, Wave wave) const {
  std::vector<std::string> arguments = command(assembler(), wave);
  arguments.insert(arguments.end(), {"--triple=amdgcn", "--show-encoding"});
  return run_program(arguments, as_bytes(input));
}

std::vector<Assembled> Llvm::assemble(std::span<const std::string> lines, Wave wave) {
  constexpr std::string_view kLead = "; encoding: [";
  constexpr std::string_view kMark = "next:";  // it is echoed, whatever becomes of the line
  words_asked_ += lines.size();
  std::string input;
  for (std::size_t i = 0; i < lines.size(); ++i) put(input, "at", i, kMark, "\n", lines[i], "\n");
  const Outcome outcome = run_assembler(input, wave);

  std::vector<Assembled> made;
  for (std::string_view rest = outcome.output; !rest.empty();) {
    std::string_view line = take_line(rest);
    if (line.ends_with(kMark)) made.emplace_back();
    const std::size_t at = line.find(kLead);
    if (at == std::string_view::npos || made.empty()) continue;
    auto& [word, answer] = made.back();
    answer.text = trim(line.substr(0, at));
    line.remove_prefix(at + kLead.size());
    for (; line.starts_with("0x") && answer.size < Word::kMostBytes; ++answer.size) {
      word.add(8 * answer.size, parse_number(take_until(line, ',').substr(2, 2), 16).value_or(0));
    }
  }
  if (made.size() != lines.size()) fail_with(assembler(), outcome);
  return made;
}

// "<stdin>:12:1: error: instruction not supported on this GPU"
std::vector<std::string> Llvm::known_mnemonics(std::vector<std::string> mnemonics) const {
  const Outcome outcome = run_assembler(join(mnemonics, "\n"), processor_.default_wave());
  for (std::string_view rest = outcome.errors; !rest.empty();) {
    std::string_view line = take_line(rest);
    if (take_until(line, ':') != "<stdin>") continue;
    const std::size_t index = parse_number(take_until(line, ':')).value_or(0) - 1;
    if (index < mnemonics.size() && line.find("too few operands") == std::string_view::npos)
      mnemonics[index].clear();
  }
  std::erase(mnemonics, "");
  return mnemonics;
}

}  // namespace unkern::gcn::learn
