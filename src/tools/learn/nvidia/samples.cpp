#include "tools/learn/nvidia/samples.h"

#include <algorithm>

#include "support/bytes.h"
#include "target/arch_names.h"
#include "target/nvidia/sass/code.h"

namespace unkern::learn {
namespace {

// The opcode and the bits where modifiers usually are. This only steers the thinning.
constexpr Word kWideKindBits = isa::bit_range(0, 12) | isa::bit_range(72, 33);
constexpr Word kNarrowKindBits = isa::bit_range(0, 2) | isa::bit_range(47, 17);
constexpr std::size_t kWordsPerKind = 16;
constexpr std::size_t kQuestionsPerOpcode = 200;

}  // namespace

void Samples::add(const Binary& binary, std::string_view arch) {
  Counts counts;
  for (const Image& image : binary.images()) {
    if (image.kind != ImageKind::kCubin || target::base_arch(image.arch) != target::base_arch(arch))
      continue;
    const Module module = binary.open(image.index);
    for (const Kernel& kernel : module.kernels()) {
      const sass::Code code(sass::generation_of(arch), kernel.code);
      const Word kind_bits = code.layout.is_wide() ? kWideKindBits : kNarrowKindBits;
      for (std::size_t i = 0; i < code.size(); ++i)
        add(code.word(i) & ~sass::kScheduleBits, kind_bits, counts);
    }
  }
  weigh(counts);
}

void Samples::add(std::span<const Word> file) {
  Counts counts;
  for (const Word word : file) add(word, kWideKindBits, counts);
  weigh(counts);
}

void Samples::weigh(const Counts& counts) {
  std::uint64_t total = 0;
  for (const auto& [kind, count] : counts) total += count;
  for (const auto& [kind, count] : counts) kind->weight += (count << 32) / total;
}

void Samples::add(Word word, Word kind_bits, Counts& counts) {
  Kind& kind = kinds_[word & kind_bits];
  ++counts[&kind];
  // Ever more rarely, so that the words come from many kernels.
  if (std::has_single_bit(++kind.count) && kind.words.size() < kWordsPerKind)
    kind.words.push_back(word);
}

std::vector<Word> Samples::some_of_each_opcode(const Family& family) const {
  std::map<std::uint32_t, std::vector<Word>> words;
  for (const auto& [bits, kind] : kinds_) {
    std::vector<Word>& list = words[family.opcode_of(bits)];
    list.insert(list.end(), kind.words.begin(), kind.words.end());
  }
  std::vector<Word> all;
  for (auto& [opcode, list] : words) {
    std::ranges::sort(list, {}, [](Word word) { return std::pair(isa::WordHash{}(word), word); });
    list.resize(std::min(list.size(), kQuestionsPerOpcode));
    all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

}  // namespace unkern::learn
