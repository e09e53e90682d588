#include "target/amdgpu/gcn/caching_assembler.h"

#include "support/digest.h"

namespace unkern::gcn {

Encoded CachingAssembler::assemble(std::string_view line, Checking checking) {
  constexpr std::size_t kKept = 8 << 10;  // and a shorter listing is not worth the memory
  if (++lines_ < kKept || line.empty()) return assembler_.assemble(line, checking);
  known_.resize(kKept);
  Known& known = known_[digest_of(as_bytes(line)) % kKept];
  Encoded encoded;
  if (line == std::string_view(known.text.data(), known.text_size) && checking == known.checking) {
    std::ranges::copy(known.bytes, encoded.word.bytes());
    encoded.size = known.size;
    return encoded;
  }
  encoded = assembler_.assemble(line, checking);
  if (!encoded.fixup && line.size() <= known.text.size() && encoded.size <= known.bytes.size()) {
    std::ranges::copy(line, known.text.begin());
    std::copy_n(encoded.word.bytes(), known.bytes.size(), known.bytes.begin());
    known.text_size = line.size();
    known.checking = checking;
    known.size = encoded.size;
  }
  return encoded;
}

}  // namespace unkern::gcn
