#include "nvidia/attributes.h"

#include "base/fail.h"

namespace unkern::nvidia {
namespace {

enum Format : std::uint8_t { kNoValue = 1, kByte = 2, kHalf = 3, kSized = 4 };

struct RecordHeader {
  std::uint8_t format;
  std::uint8_t id;
  std::uint16_t size;  // for kSized; the other formats keep their value here
};

}  // namespace

void for_each_attribute(const elf::File& file, const elf::Section& section,
                        const std::function<void(const Attribute&)>& visit) {
  const Bytes records = file.data(section);
  std::size_t offset = 0;
  const auto place = [&] {
    return base::concat(base::printable(section.name), " at ", base::Hex{offset});
  };
  base::within(place, [&] {
    while (offset < records.size()) {
      const auto header = base::read<RecordHeader>(records, offset, "record");
      if (header.format < kNoValue || header.format > kSized) {
        base::fail("record has the unknown format ", header.format);
      }
      const bool sized = header.format == kSized;
      const std::size_t size = sizeof header + (sized ? header.size : 0);
      if (!base::fits(records, offset, size)) base::fail("record runs past the section");
      const Bytes record = records.subspan(offset, size);
      visit({header.id, record.subspan(sized ? sizeof header : offsetof(RecordHeader, size))});
      offset += size;
    }
  });
}

}  // namespace unkern::nvidia
