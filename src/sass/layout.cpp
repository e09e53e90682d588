#include "sass/layout.h"

namespace unkern::sass {

Word Layout::bits_at(std::size_t index) const {
  const bool has_spare = bundle != 0 && index % bundle == 0;
  return isa::bit_range(0, 8 * word_size) | isa::bit_range(kControlShift, share_bits) |
         isa::bit_range(kSpareShift, has_spare ? isa::count_bits(spare_bits()) : 0);
}

Layout Layout::for_code(Bytes code) const {
  const bool fits = code.size() < word_size ||
                    marker.matches(base::read<std::uint64_t>(code, 0, "a control word"));
  return fits ? *this : without_control_words();
}

std::vector<Word> Layout::unpack(Bytes code) const {
  std::vector<Word> words(index(code.size()));
  auto next = [&, at = std::size_t{0}]() mutable {
    return base::read<std::uint64_t>(code, 8 * at++, "an instruction");
  };
  if (bundle == 0) {
    for (Word& word : words) {
      word = next();
      if (is_wide()) word |= Word{next()} << 64;
    }
    return words;
  }
  for (std::size_t first = 0; first < words.size(); first += bundle) {
    const std::uint64_t control = next();
    for (unsigned slot = 0; slot < bundle; ++slot)
      words[first + slot] = with_share(next(), control, slot);
    if (const Word spare = (control ^ marker.value) & spare_bits(); spare != 0)
      words[first] |= isa::gather(spare, spare_bits()) << kSpareShift;
  }
  return words;
}

Buffer Layout::pack(std::span<const Word> words) const {
  const std::size_t count = base::align_up(words.size(), bundle);
  Buffer code(entry(count));
  std::uint8_t* out = code.data();
  std::uint64_t control = 0;
  for (std::size_t i = 0, slot = 0; i < count; ++i) {
    const Word word = i < words.size() ? words[i] : padding;
    if (bundle != 0 && slot == 0) {
      const Word spare = (word & ~isa::bit_range(kControlShift, 23)) >> kSpareShift;
      control = isa::low_half(marker.value ^ (spare != 0 ? isa::deposit(spare, spare_bits()) : 0));
      out += word_size;
    }
    is_wide() ? std::memcpy(out, &word, sizeof word) : std::memcpy(out, &word, 8);
    out += word_size;
    if (bundle == 0) continue;
    control |= isa::low_half(word >> kControlShift & isa::bit_range(0, share_bits))
               << (first_share + slot * share_bits);
    if (++slot < bundle) continue;
    std::memcpy(out - granule(), &control, sizeof control);
    slot = 0;
  }
  return code;
}

}  // namespace unkern::sass
