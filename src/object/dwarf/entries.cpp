#include "object/dwarf/entries.h"

namespace unkern::dwarf {
namespace {

using Class = Attribute::Class;

// How a form's value is stored: in so many bytes, or in one of these ways.
enum Storage : std::uint8_t { kUnknown = 0x80, kVariable, kInPlaceString, kAddress, kOffset };

struct Form {
  std::uint8_t storage = kUnknown;
  Class type = Class::kOther;  // an expression's storage is that of its length
};

constexpr std::uint64_t kImplicitConstant = 0x21;

// clang-format off
constexpr Form kForms[] = {
    {},                        {kAddress, Class::kAddress},    {},
    {2, Class::kExpression},   {4, Class::kExpression},        {2, Class::kConstant},
    {4, Class::kConstant},     {8, Class::kConstant},          {kInPlaceString},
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

struct Layout {
  struct Field {
    std::uint64_t name;
    std::uint64_t form;
    std::uint64_t implicit_value;
  };

  std::uint64_t tag;
  bool has_children;
  std::vector<Field> fields;
};
using Layouts = std::unordered_map<std::uint64_t, Layout>;

Layouts read_abbreviations(Cursor in) {
  Layouts layouts;
  while (const std::uint64_t code = in.variable()) {
    Layout& layout = layouts[code];
    layout.tag = in.variable();
    layout.has_children = in.fixed(1) != 0;
    for (;;) {
      const std::uint64_t name = in.variable();
      const std::uint64_t form = in.variable();
      if (name == 0) break;
      const std::uint64_t value = form == kImplicitConstant ? in.variable() : 0;
      if (form >= std::size(kForms) || kForms[form].storage == kUnknown)
        fail("its abbreviation ", code, " has the unknown form ", Hex{form});
      layout.fields.push_back({name, form, value});
    }
  }
  return layouts;
}

Attribute read_value(const Layout::Field& field, std::size_t address_size, Cursor& in) {
  const Form form = kForms[field.form];
  Attribute attribute{field.name, form.type, in.offset(), 0, field.implicit_value, field.form};
  if (form.storage == kInPlaceString) {
    in.string();
  } else if (form.storage == kVariable) {
    attribute.index = in.variable();
  } else if (form.storage == kAddress || form.storage == kOffset) {
    attribute.index = in.fixed(form.storage == kAddress ? address_size : in.offset_size());
  } else if (form.storage == 0 || form.storage > sizeof attribute.index) {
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

void for_each_entry(Bytes info, const Section* relocated, Bytes abbreviations, Reach reach,
                    const std::function<void(const Entry&)>& visit) {
  constexpr std::uint64_t kCompileUnit = 1;
  std::vector<Attribute> attributes;
  for (Cursor units(info); !units.done();) {
    const std::uint64_t start = units.offset();
    Cursor in = units.unit();
    const UnitHeader unit{in.fixed(2), in.offset_size(), start};
    if (unit.version < 2 || unit.version > 5 || (unit.version == 5 && in.fixed(1) != kCompileUnit))
      fail("at ", Hex{in.offset()}, ": only compilation units of DWARF 2 to 5 are read");
    std::uint64_t address_size = unit.version == 5 ? in.fixed(1) : 0;
    std::uint64_t table = in.fixed(unit.offset_size);
    if (relocated != nullptr)
      table = relocated->number_at(in.offset() - unit.offset_size, unit.offset_size);
    const Layouts layouts = read_abbreviations(Cursor(abbreviations, table));
    if (unit.version < 5) address_size = in.fixed(1);
    if (address_size != (relocated != nullptr ? relocated->address_size() : 8))
      fail("at ", Hex{in.offset()}, ": addresses of ", address_size, " bytes");

    for (std::size_t depth = 0; !in.done();) {
      const std::uint64_t offset = in.offset();
      const std::uint64_t code = in.variable();
      if (code == 0) {
        depth -= depth > 1 ? 1 : 0;
        continue;
      }
      const auto layout = layouts.find(code);
      if (layout == layouts.end())
        fail("at ", Hex{in.offset()}, ": there is no abbreviation ", code);
      attributes.clear();
      for (const Layout::Field& field : layout->second.fields)
        attributes.push_back(read_value(field, address_size, in));
      visit({unit, offset, layout->second.tag, depth, attributes});
      if (reach == Reach::kUnits) break;
      if (layout->second.has_children || depth == 0) ++depth;
    }
  }
}

}  // namespace unkern::dwarf
