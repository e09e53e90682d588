#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include <unkern/binary.h>

#include "tools/learn/nvidia/region.h"

namespace unkern::learn {

/// Words of compiled code, thinned out so that a rare kind of instruction counts beside a common
/// one.
class Samples {
 public:
  struct Kind {
    std::vector<Word> words;  // a few of them
    std::uint64_t count = 0;
    // Its share of each file, added up: a large library is only one opinion.
    std::uint64_t weight = 0;
  };

  /// Takes the binary's code for `arch` and its variants.
  void add(const Binary& binary, std::string_view arch);
  void add(std::span<const Word> file);

  bool empty() const { return kinds_.empty(); }
  const std::unordered_map<Word, Kind, isa::WordHash>& kinds() const { return kinds_; }

  /// Some words of each opcode, worth putting to the oracle.
  std::vector<Word> some_of_each_opcode(const Family& family) const;

 private:
  using Counts = std::unordered_map<Kind*, std::uint64_t>;
  void add(Word word, Word kind_bits, Counts& counts);
  static void weigh(const Counts& counts);

  std::unordered_map<Word, Kind, isa::WordHash> kinds_;
};

/// The oracle cannot say what belongs in the bits that it does not print, such as the unused carry
/// inputs of an IADD3, yet the hardware may read them. This sets them, for the assembler, to what
/// the compiler most often puts there. A form that the samples lack takes them from the forms of
/// its mnemonic that hide the same bits; failing that they are zero.
void settle_usual_bits(isa::TableSpec& spec, const Family& family, const Samples& samples);

}  // namespace unkern::learn
