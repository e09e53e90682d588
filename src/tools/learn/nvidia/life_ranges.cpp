#include "tools/learn/nvidia/life_ranges.h"

#include <algorithm>

#include "support/fail.h"
#include "support/parallel.h"
#include "support/process.h"
#include "support/strings.h"
#include "target/nvidia/cubin/blank_cubin.h"

namespace unkern::learn {
namespace {

// nvdisasm's analysis takes the square of a kernel's length.
constexpr std::size_t kWordsPerKernel = 64;
constexpr std::size_t kWordsPerRun = 12'000;

using ClassName = std::pair<std::string_view, std::string_view>;
constexpr ClassName kClassNames[] = {{"GPR", "R"}, {"UGPR", "UR"}, {"PRED", "P"}, {"UPRED", "UP"}};

// On Kepler, nvdisasm marks no reading of a register that nothing has written.
std::vector<Word> preamble_for(const sass::Generation& generation) {
  constexpr Word kMoveToR0 = 0x74000000009fc002;
  constexpr Word kSetP0 = 0x84801c07001dc01e;
  std::vector<Word> words;
  if (generation.first_sm != 32) return words;
  for (Word number = 0; number < 200; ++number) {
    if (number % 40 >= 8 && number % 40 < 16) words.push_back(kMoveToR0 | number << 2);
    if (number < 7) words.push_back(kSetP0 | number << 5);
  }
  return words;
}

/// To the right of each kernel stands a table with a box for each register class, and in it a
/// count and then a column for each register from 0.
class Reader {
 public:
  Reader(const sass::Layout& layout, std::size_t preamble, std::size_t count)
      : layout_(layout), preamble_(preamble), lives_(count) {}

  void read(std::string_view line) {
    constexpr std::string_view kSection = "\t.section\t.text.k";
    if (line.starts_with(kSection)) {
      line.remove_prefix(kSection.size());
      first_ = parse_number<std::size_t>(take_until(line, ',')).value_or(0) * kWordsPerKernel;
      titles_.clear();
      heads_.clear();
    }
    const std::size_t table = line.find("// |");
    if (table == std::string_view::npos) return;
    const std::vector<std::string_view> boxes = split(line.substr(table + 4), '|');
    const std::string_view code = trim(line.substr(0, table));
    if (titles_.empty()) {
      titles_ = boxes;
    } else if (heads_.empty() && line.find('#') != std::string_view::npos) {
      heads_ = boxes;
    } else if (code.starts_with("/*")) {
      const std::size_t index =
          layout_.index(parse_number<std::size_t>(code.substr(2, 4), 16).value_or(0)) - preamble_;
      if (index < kWordsPerKernel && first_ + index < lives_.size())
        read_marks(boxes, lives_[first_ + index]);
    }
  }

  std::vector<Lives> finish() && { return std::move(lives_); }

 private:
  void read_marks(std::span<const std::string_view> boxes, Lives& lives) const {
    for (std::size_t i = 0; i < std::min({boxes.size(), titles_.size(), heads_.size()}); ++i) {
      const auto* name = std::ranges::find(kClassNames, trim(titles_[i]), &ClassName::first);
      if (name == std::end(kClassNames)) continue;
      Touched& touched = lives[std::string(name->second)];
      const std::string_view marks =
          boxes[i].substr(std::min(heads_[i].find('#') + 2, boxes[i].size()), touched.read.size());
      for (std::size_t number = 0; number < marks.size(); ++number) {
        touched.read[number] = marks[number] == 'v' || marks[number] == 'x';
        touched.written[number] = marks[number] == '^' || marks[number] == 'x';
      }
    }
  }

  const sass::Layout& layout_;
  std::size_t preamble_;
  std::vector<Lives> lives_;
  std::size_t first_ = 0;
  std::vector<std::string_view> titles_;
  std::vector<std::string_view> heads_;
};

}  // namespace

std::optional<std::vector<Lives>> LifeRanges::analyse(std::span<const Word> words) const {
  const std::vector<Word> preamble = preamble_for(sass::generation_of(arch_));
  std::vector<Word> code;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i % kWordsPerKernel == 0) code.insert(code.end(), preamble.begin(), preamble.end());
    code.push_back(words[i]);
  }
  const Outcome outcome =
      run_program({program_, "--print-code", "--life-range-mode", "narrow", "/dev/stdin"},
                  nvidia::cubin_of_words(arch_, code, preamble.size() + kWordsPerKernel));
  if (outcome.interrupted) fail(program_, ": was stopped");
  if (!outcome.succeeded) return {};
  Reader reader(sass::generation_of(arch_).layout, preamble.size(), words.size());
  for (std::string_view rest = outcome.output; !rest.empty();) reader.read(take_until(rest, '\n'));
  return std::move(reader).finish();
}

bool LifeRanges::answers() const {
  try {
    return analyse({&sass::generation_of(arch_).exit, 1}).has_value();
  } catch (const Error&) {
    return false;
  }
}

void LifeRanges::fill(std::span<const std::vector<Word>> groups,
                      std::span<std::vector<Lives>> answers) const {
  std::vector<Word> words;
  for (const std::vector<Word>& group : groups)
    words.insert(words.end(), group.begin(), group.end());
  if (words.empty()) return;
  if (auto lives = analyse(words)) {
    auto next = lives->begin();
    for (std::size_t i = 0; i < groups.size(); next += std::ssize(groups[i++])) {
      answers[i].assign(next, next + std::ssize(groups[i]));
    }
  } else if (const std::size_t half = groups.size() / 2; half != 0) {
    fill(groups.first(half), answers.first(half));
    fill(groups.subspan(half), answers.subspan(half));
  }
}

std::vector<std::vector<Lives>> LifeRanges::ask(std::span<const std::vector<Word>> groups) {
  std::vector<std::size_t> cuts = {0};
  for (std::size_t i = 0, words = 0; i < groups.size(); ++i) {
    words += groups[i].size();
    if (words < kWordsPerRun && i + 1 < groups.size()) continue;
    cuts.push_back(i + 1);
    words = 0;
  }
  std::vector<std::vector<Lives>> answers(groups.size());
  OrderedLoop(cuts.size() - 1, threads_)
      .run(
          [&](std::size_t task, std::size_t /*worker*/, std::size_t /*slot*/) {
            const std::size_t count = cuts[task + 1] - cuts[task];
            fill(groups.subspan(cuts[task], count), std::span(answers).subspan(cuts[task], count));
          },
          [](std::size_t /*task*/, std::size_t /*slot*/) {});
  return answers;
}

}  // namespace unkern::learn
