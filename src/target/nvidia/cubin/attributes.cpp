#include "target/nvidia/cubin/attributes.h"

#include "support/fail.h"

namespace unkern::nvidia {
namespace {

struct RecordHeader {
  Format format;
  std::uint8_t id;
  std::uint16_t size;  // for kSized; the other formats keep their value here
};

}  // namespace

void for_each_attribute(Bytes records, std::string_view section_name,
                        const std::function<void(const Attribute&)>& visit) {
  std::size_t offset = 0;
  const auto place = [&] { return concat(printable(section_name), " at ", Hex{offset}); };
  within(place, [&] {
    while (offset < records.size()) {
      const auto header = read_at<RecordHeader>(records, offset, "record");
      if (header.format < Format::kNoValue || header.format > Format::kSized) {
        fail("record has the unknown format ", static_cast<int>(header.format));
      }
      const bool sized = header.format == Format::kSized;
      const std::size_t size = sizeof header + (sized ? header.size : 0);
      if (!fits(records, offset, size)) fail("record runs past the section");
      const Bytes record = records.subspan(offset, size);
      visit({header.format, header.id,
             record.subspan(sized ? sizeof header : offsetof(RecordHeader, size))});
      offset += size;
    }
  });
}

void append_attribute(Buffer& records, const Attribute& attribute) {
  append(records, bytes_of(attribute.format));
  records.push_back(attribute.id);
  if (attribute.format == Format::kSized) {
    const auto size = static_cast<std::uint16_t>(attribute.value.size());
    if (size != attribute.value.size()) {
      fail("attribute ", Hex{attribute.id}, " cannot hold ", attribute.value.size(), " bytes");
    }
    append(records, bytes_of(size));
  }
  append(records, attribute.value);
}

}  // namespace unkern::nvidia
