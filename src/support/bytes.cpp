#include "support/bytes.h"

#include "support/fail.h"

namespace unkern {

void throw_out_of_bounds(Bytes bytes, std::uint64_t offset, std::uint64_t size,
                         std::string_view what) {
  fail(printable(what), " at ", Hex{offset}, ": ", size, " bytes run past the end at ",
       Hex{bytes.size()});
}

Bytes slice_array(Bytes bytes, std::uint64_t offset, std::uint64_t count, std::size_t item_size,
                  std::string_view what) {
  if (offset > bytes.size() || count > (bytes.size() - offset) / item_size) {
    fail(printable(what), " at ", Hex{offset}, ": ", count, " entries run past the end at ",
         Hex{bytes.size()});
  }
  return bytes.subspan(offset, count * item_size);
}

std::string_view read_string(Bytes bytes, std::uint64_t offset, std::string_view what) {
  const std::string_view text = as_text(bytes);
  const std::size_t end = text.find('\0', offset);
  if (end == std::string_view::npos) {
    fail(printable(what), " at ", Hex{offset}, ": string runs past the end at ", Hex{bytes.size()});
  }
  return text.substr(offset, end - offset);
}

void append(Buffer& bytes, Bytes more) { bytes.insert(bytes.end(), more.begin(), more.end()); }

}  // namespace unkern
