#include "ir/properties.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "support/fail.h"

namespace unkern::ir {
namespace {

constexpr std::string_view kFlowNames[] = {"next", "branch", "table", "call", "return",
                                           "exit", "push",   "pop",   "peek", "mark"};

// Takes what stands before the next `separator`, and that too.
std::string_view take_field(std::string_view& text, char separator) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

void add_attribute(std::string_view attribute, Properties& row) {
  std::string_view value = attribute;
  const std::string_view key = take_field(value, '=');
  if (key == "flow") {
    const auto* name = std::ranges::find(kFlowNames, value);
    if (name == std::end(kFlowNames)) fail("properties: there is no flow `", value, "`");
    row.flow = static_cast<Flow>(name - kFlowNames);
  } else if (key == "load" || key == "store" || key == "atomic") {
    Memory& access = row.memory.emplace_back(
        Memory{take_field(value, '/'), key != "store", key != "load", key == "atomic"});
    std::from_chars(value.data(), value.data() + value.size(), access.size);
  } else {
    row.attributes.push_back(attribute);
  }
}

}  // namespace

std::optional<std::string_view> Properties::value_of(std::string_view key) const {
  for (std::string_view attribute : attributes) {
    if (take_field(attribute, '=') == key) return attribute;
  }
  return {};
}

PropertyTable::PropertyTable(std::string_view text) {
  std::vector<Slot> all;
  while (!text.empty()) {
    std::string_view line = take_field(text, '\n');
    if (line.empty() || line.starts_with('#')) continue;
    std::string_view mnemonics = take_field(line, ':');
    rows_.emplace_back(line);
    for (std::string_view word; !(word = take_field(mnemonics, ' ')).empty();)
      all.push_back({word, &rows_.back()});
  }
  slots_.resize(std::bit_ceil(all.size() + all.size() / 2 + 1));
  for (const Slot& slot : all) {
    if (std::exchange(slots_[place_of(slot.mnemonic)], slot).row != nullptr)
      fail("properties: `", slot.mnemonic, "` is listed twice");
  }
}

std::size_t PropertyTable::place_of(std::string_view mnemonic) const {
  for (std::size_t place = std::hash<std::string_view>()(mnemonic);; ++place) {
    place &= slots_.size() - 1;
    if (slots_[place].row == nullptr || slots_[place].mnemonic == mnemonic) return place;
  }
}

const Properties* PropertyTable::find(std::string_view mnemonic) const {
  const Row* row = slots_[place_of(mnemonic)].row;
  if (row == nullptr) return nullptr;
  if (row->is_parsed) return &row->properties;

  const std::scoped_lock lock(mutex_);
  if (!row->is_parsed) {
    std::string_view rest = row->text;
    std::string_view attributes = take_field(rest, ':');
    row->properties = {take_field(rest, '\n')};
    for (std::string_view word; !(word = take_field(attributes, ' ')).empty();)
      add_attribute(word, row->properties);
    row->is_parsed = true;
  }
  return &row->properties;
}

}  // namespace unkern::ir
