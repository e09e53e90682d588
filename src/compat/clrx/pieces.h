// Lines from pieces, through a bare pointer.
#pragma once

#include "support/text.h"
#include "target/amdgpu/gcn/write.h"

namespace unkern::clrx {

inline char* put_one(char* out, std::string_view text) { return gcn::write(out, text); }
inline char* put_one(char* out, std::int32_t number) { return gcn::write_decimal(out, number); }
inline char* put_one(char* out, Hex number) { return gcn::write_hex(out, number.value); }

/// May scribble on 16 characters behind its text.
template <typename... Pieces>
[[gnu::always_inline]] inline char* put(char* out, const Pieces&... pieces) {
  ((out = put_one(out, pieces)), ...);
  return out;
}

template <typename... Pieces>
[[gnu::always_inline]] inline char* put_if(char* out, bool condition, const Pieces&... pieces) {
  return condition ? put(out, pieces...) : out;
}

}  // namespace unkern::clrx
