#include "learn/samples.h"

#include <algorithm>

#include "base/bytes.h"
#include "model/names.h"
#include "sass/control.h"

namespace unkern::learn {
namespace {

// The opcode and the bits where modifiers usually are. This only steers the thinning.
constexpr Word kKindBits = sass::kOpcodeBits | isa::bit_range(72, 33);
constexpr std::size_t kWordsPerKind = 16;
constexpr std::size_t kQuestionsPerOpcode = 200;

}  // namespace

void Samples::add(const Binary& binary, std::string_view arch) {
  Counts counts;
  for (const Image& image : binary.images()) {
    if (image.kind != ImageKind::kCubin || model::base_arch(image.arch) != model::base_arch(arch))
      continue;
    const Module module = binary.open(image.index);
    for (const Kernel& kernel : module.kernels()) {
      for (std::size_t at = 0; at + sizeof(Word) <= kernel.code.size(); at += sizeof(Word)) {
        add(base::read<Word>(kernel.code, at, "an instruction") & ~sass::kScheduleBits, counts);
      }
    }
  }
  weigh(counts);
}

void Samples::add(std::span<const Word> file) {
  Counts counts;
  for (const Word word : file) add(word, counts);
  weigh(counts);
}

void Samples::weigh(const Counts& counts) {
  std::uint64_t total = 0;
  for (const auto& [kind, count] : counts) total += count;
  for (const auto& [kind, count] : counts) kind->weight += (count << 32) / total;
}

void Samples::add(Word word, Counts& counts) {
  Kind& kind = kinds_[word & kKindBits];
  ++counts[&kind];
  // Ever more rarely, so that the words come from many kernels.
  if (std::has_single_bit(++kind.count) && kind.words.size() < kWordsPerKind)
    kind.words.push_back(word);
}

std::map<std::uint32_t, std::vector<Word>> Samples::by_opcode(const Family& family) const {
  std::map<std::uint32_t, std::vector<Word>> words;
  for (const auto& [bits, kind] : kinds_) {
    std::vector<Word>& list = words[family.opcode_of(bits)];
    list.insert(list.end(), kind.words.begin(), kind.words.end());
  }
  for (auto& [opcode, list] : words) {
    std::ranges::sort(list, {}, [](Word word) { return std::pair(isa::WordHash{}(word), word); });
    list.resize(std::min(list.size(), kQuestionsPerOpcode));
  }
  return words;
}

}  // namespace unkern::learn
