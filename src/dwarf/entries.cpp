#include "dwarf/entries.h"

#include <unordered_map>

#include "base/fail.h"

namespace unkern::dwarf {
namespace {

using Class = Attribute::Class;

// How a form's value is stored: in so many bytes, or in one of these ways.
enum Storage : std::uint8_t { kUnknown = 0x80, kVariable, kString, kAddress, kOffset };

struct Form {
  std::uint8_t storage = kUnknown;
  Class type = Class::kOther;  // an expression's storage is that of its length
};

constexpr std::uint64_t kImplicitConstant = 0x21;

// clang-format off
constexpr Form kForms[] = {
    {},                        {kAddress, Class::kAddress},    {},
    {2, Class::kExpression},   {4, Class::kExpression},        {2, Class::kConstant},
    {4, Class::kConstant},     {8, Class::kConstant},          {kString},
    {kVariable, Class::kExpression}, {1, Class::kExpression},  {1, Class::kConstant},
    {1}, {kVariable}, {kOffset}, {kVariable}, {kOffset}, {1}, {2}, {4}, {8}, {kVariable}, {},
    {kOffset, Class::kOffset}, {kVariable, Class::kExpression}, {0}, {kVariable},
    {kVariable, Class::kAddressIndex}, {4}, {kOffset}, {16}, {kOffset}, {8}, {0},
    {kVariable, Class::kListIndex}, {kVariable, Class::kListIndex}, {8}, {1}, {2}, {3}, {4},
    {1, Class::kAddressIndex}, {2, Class::kAddressIndex},      {3, Class::kAddressIndex},
    {4, Class::kAddressIndex},
};
// clang-format on
static_assert(std::size(kForms) == 0x2d);

using Layout = std::vector<std::pair<std::uint64_t, Form>>;  // each attribute's name and form
using Layouts = std::unordered_map<std::uint64_t, Layout>;

Layouts read_abbreviations(Cursor in) {
  Layouts layouts;
  while (const std::uint64_t code = in.variable()) {
    Layout& layout = layouts[code];
    in.variable();  // its tag,
    in.skip(1);     // and whether it has children
    for (;;) {
      const std::uint64_t name = in.variable();
      const std::uint64_t form = in.variable();
      if (name == 0) break;
      if (form == kImplicitConstant) in.variable();
      if (form >= std::size(kForms) || kForms[form].storage == kUnknown)
        base::fail("its abbreviation ", code, " has the unknown form ", base::Hex{form});
      layout.emplace_back(name, kForms[form]);
    }
  }
  return layouts;
}

Attribute read_value(std::uint64_t name, Form form, std::size_t address_size, Cursor& in) {
  Attribute attribute{name, form.type, in.offset()};
  if (form.storage == kString) {
    in.string();
  } else if (form.storage == kVariable) {
    attribute.index = in.variable();
  } else if (form.storage == kAddress || form.storage == kOffset) {
    in.skip(form.storage == kAddress ? address_size : in.offset_size());
  } else if (form.type == Class::kOther) {
    in.skip(form.storage);
  } else {
    attribute.index = in.fixed(form.storage);
  }
  if (form.type == Class::kExpression) {
    attribute.offset = in.offset();
    in.skip(attribute.index);
  }
  attribute.size = in.offset() - attribute.offset;
  return attribute;
}

}  // namespace

void for_each_entry(const Section& info, Bytes abbreviations, const EntryVisitor& visit) {
  constexpr std::uint64_t kCompileUnit = 1;
  std::vector<Attribute> attributes;
  for (Cursor units(info.bytes()); !units.done();) {
    Cursor in = units.unit();
    const UnitHeader unit{in.fixed(2), in.offset_size()};
    if (unit.version < 2 || unit.version > 5 || (unit.version == 5 && in.fixed(1) != kCompileUnit))
      base::fail("at ", base::Hex{in.offset()},
                 ": only compilation units of DWARF 2 to 5 are read");
    std::uint64_t address_size = unit.version == 5 ? in.fixed(1) : 0;
    const Layouts layouts =
        read_abbreviations(Cursor(abbreviations, info.number_at(in.offset(), unit.offset_size)));
    in.skip(unit.offset_size);
    if (unit.version < 5) address_size = in.fixed(1);
    if (address_size != info.address_size())
      base::fail("at ", base::Hex{in.offset()}, ": addresses of ", address_size, " bytes");

    for (bool is_unit = true; !in.done(); is_unit = false) {
      const std::uint64_t code = in.variable();
      if (code == 0) continue;
      const auto layout = layouts.find(code);
      if (layout == layouts.end())
        base::fail("at ", base::Hex{in.offset()}, ": there is no abbreviation ", code);
      attributes.clear();
      for (const auto& [name, form] : layout->second)
        attributes.push_back(read_value(name, form, address_size, in));
      visit(unit, is_unit, attributes);
    }
  }
}

}  // namespace unkern::dwarf
