// Turns specs into flat arrays, and works out what lets the printer do without a proof: which texts
// of a look-up assemble to another code, and which forms may be taken for an earlier one.

#include "support/fail.h"
#include "support/row_pool.h"
#include "target/amdgpu/gcn/spec.h"
#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {
namespace {

constexpr std::pair<std::string_view, Role> kRoles[] = {
    {"s_getpc_b64", Role::kGetPc},        {"s_get_pc_i64", Role::kGetPc},
    {"s_add_u32", Role::kAddLow},         {"s_add_co_u32", Role::kAddLow},
    {"s_addc_u32", Role::kAddHigh},       {"s_add_co_ci_u32", Role::kAddHigh},
    {"s_add_nc_u64", Role::kAdd64},       {"s_add_pc_i64", Role::kAddPc},
    {"s_setpc_b64", Role::kJump},         {"s_set_pc_i64", Role::kJump},
    {"s_swappc_b64", Role::kJump},        {"s_swap_pc_i64", Role::kJump},
    {"s_sext_i32_i16", Role::kExtendSign}};

template <typename T>
using Pool = RowPool<T, Range>;

Form::Halves halves(const Word& word) { return {word.parts[0], word.parts[1]}; }

int narrowness(const Form& form) {
  return std::popcount(form.mask[0]) + std::popcount(form.mask[1]);
}

/// The key under which the assembler looks for it.
Key key_of(std::string_view mnemonic) {
  take_suffix(mnemonic);
  return name_key(mnemonic);
}

/// The assembler takes `v0` for `v0.l`.
Key loosely(Key key) {
  return is_register(key) && half_of(key) == Half::kLow ? without_half(key) : key;
}

class Packer {
 public:
  void add(const TableSpec& spec) {
    const auto twin = std::ranges::find_if(
        specs_, [&](const TableSpec* old) { return old->opcodes == spec.opcodes; });
    TableHeader header = twin != specs_.end() ? headers_[twin - specs_.begin()] : add_forms(spec);
    header.mach = spec.processor->mach;
    header.oracle = characters_.add(spec.oracle);
    specs_.push_back(&spec);
    headers_.push_back(header);
  }

  std::vector<std::uint64_t> finish() && {
    characters_.items.resize(characters_.items.size() + Table::kTextSlack);
    Buffer bytes(sizeof(PackHeader));
    const auto place = [&](const auto& items) {
      const auto start = static_cast<std::uint32_t>(align_up(bytes.size(), 64));
      bytes.resize(start);
      append(bytes, bytes_of_all(items));
      return start;
    };
    const PackHeader header{{place(headers_), static_cast<std::uint32_t>(headers_.size())},
                            place(characters_.items),
                            place(entries_.items),
                            place(codes_.items),
                            place(lookups_.items),
                            place(indices_.items),
                            place(slots_.items),
                            place(forms_.items),
                            place(nodes_.items),
                            place(buckets_.items),
                            place(mnemonics_.items)};
    write_at(bytes, 0, header, "the pack's header");
    std::vector<std::uint64_t> words(align_up(bytes.size(), 8) / 8);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
  }

 private:
  using Indices = std::vector<std::uint32_t>;

  // Look-ups

  std::uint32_t add_lookup(const LookupSpec& spec) {
    const auto [known, is_new] = lookup_indices_.try_emplace(&spec);
    if (!is_new) return known->second;
    Lookup lookup{.empty_code = kNoCode,
                  .literal_code = kNoCode,
                  .literal64_code = kNoCode,
                  .literal = spec.literal};
    std::vector<Entry> entries(spec.texts.size(), {.quirk = Entry::kReserved});
    std::vector<std::uint16_t> codes(2 * entries.size(), kNoCode);
    for (std::size_t code = 0; code < entries.size(); ++code) {
      if (!spec.texts[code]) continue;
      const std::string& text = *spec.texts[code];
      Entry& entry = entries[code];
      std::uint16_t* home = nullptr;
      if (text == LookupSpec::kLiteral || text == LookupSpec::kLiteral64) {
        entry.quirk = text == LookupSpec::kLiteral ? Entry::kLiteral : Entry::kLiteral64;
        home = entry.quirk == Entry::kLiteral ? &lookup.literal_code : &lookup.literal64_code;
        *home = std::min<std::uint16_t>(*home, code);
        continue;
      }
      Token token = lex_one(text);
      const auto half = spec.literal == LiteralType::kI16
                            ? inline_for(LiteralType::kF16, token.number)
                            : std::nullopt;
      // LLVM prints 0.5 as 0x3800 in a 16-bit integer operand, and reads that as a literal.
      const bool is_misprinted = half && half->is_float;
      if (is_misprinted) token.key = inline_key(*half);
      entry = {token.key, characters_.add(text).first, static_cast<std::uint16_t>(text.size())};
      if (lookup.setting == 0) lookup.setting = token.name;
      home = text.empty() ? &lookup.empty_code : nullptr;
      for (std::size_t place = Table::home_of(token.key); home == nullptr; ++place) {
        std::uint16_t& found = codes[place % codes.size()];
        if (found == kNoCode || entries[found].key == token.key) home = &found;
      }
      if (*home == kNoCode) *home = code;
      if (*home != code || is_misprinted || !token.is_plain() ||
          (spec.literal == LiteralType::kSplatF16 && token.kind() == TokenKind::kFloat))
        entry.quirk = Entry::kAlias;
    }
    lookup.entries = entries_.add(entries);
    lookup.codes = codes_.add(codes);
    return known->second = lookups_.add_one(lookup);
  }

  // Forms

  Slot make_slot(const SlotSpec& spec) {
    Slot slot{.bits = spec.bits,
              .notation = spec.notation,
              .is_simple = spec.notation == Notation::kLookup && spec.steer.empty(),
              .separator = spec.separator,
              .is_omitted_at_zero = spec.is_omitted_at_zero,
              .decorations = spec.mask() & ~spec.bits.mask(),
              .negate = spec.negate,
              .absolute = spec.absolute,
              .sign_extend = spec.sign_extend,
              .is_listed = spec.is_listed,
              .fallback = static_cast<std::uint16_t>(spec.fallback.value_or(kNoCode)),
              .is_any_width = spec.is_any_width,
              .is_modifier = spec.is_modifier,
              .lookup = spec.lookup ? add_lookup(*spec.lookup) : Slot::kAbsent,
              .steer = spec.steer,
              .prefix = characters_.add(spec.prefix),
              .setting = spec.prefix.empty() ? 0 : lex_one(spec.prefix + "0").name};
    if (spec.lookup) slot.entries = lookups_.items[slot.lookup].entries.first;
    Indices choices;
    for (const Choice& choice : spec.choices) {
      choices.push_back(choice.lookup        ? add_lookup(*choice.lookup)
                        : choice.is_reserved ? Slot::kReserved
                                             : Slot::kAbsent);
    }
    slot.choices = indices_.add(choices).first;
    return slot;
  }

  // A slot whose literal the decoder would miss prints as reserved, since the sizes then differ.
  void note_literal(const Slot& slot, Form& form) const {
    if (!slot.is_simple) return;
    const Lookup& lookup = lookups_.items[slot.lookup];
    if (lookup.literal_code == kNoCode && lookup.literal64_code == kNoCode) return;
    if (slot.bits.runs[0].start >= 64) return;
    // A source that shares a constant may print it as the inline constant of its value.
    form.is_doubtful |= lookup.literal == LiteralType::kFixedAsInline && !slot.bits.empty();
    if (slot.bits.empty()) {
      form.fixed_literal_size = lookup.literal_code != kNoCode ? 4 : 8;
    } else if (auto* free = std::ranges::find(form.sources, Run{}); free != form.sources.end()) {
      *free = {slot.bits.runs[0].start, std::min<std::uint8_t>(slot.bits.runs[0].count, 9)};
      form.takes_literal64 |= lookup.literal64_code != kNoCode;
    }
    // Of the codes for a literal, the assembler takes the lowest.
    const auto entries = entries_[lookup.entries];
    form.is_doubtful |= std::ranges::count(entries, Entry::kLiteral, &Entry::quirk) > 1;
    form.is_doubtful |= lookup.literal == LiteralType::kNoInlineF16;
  }

  /// A source that takes no literal is raw if it announces one, and the literal is part of that.
  void note_illegal_literals(const Format& format, const Processor& processor, Form& form) const {
    for (const Slot& slot : slots_[{form.slots, form.slot_count}]) {
      const Run run = slot.bits.runs[0];
      if (!slot.is_simple || std::ranges::count(format.sources, run) == 0 ||
          entries_.items[slot.entries + kLiteralCode].quirk < Entry::kLiteral) {
        continue;
      }
      form.takes_literal64 |= processor.has_literal64();
      auto* free = std::ranges::find(form.sources, Run{});
      if (std::ranges::count(form.sources, run) == 0 && free != form.sources.end()) *free = run;
    }
  }

  /// All of a form that the opcodes of a group share.
  const Form& shared_part(const FormSpec& spec) {
    const auto [known, is_new] = shared_parts_.try_emplace(&spec);
    Form& form = known->second;
    if (!is_new) return form;
    std::vector<Slot> slots;
    Word shown;
    for (const SlotSpec& slot : spec.slots) {
      note_literal(slots.emplace_back(make_slot(slot)), form);
      form.operand_count += slot.is_modifier ? 0 : 1;
      form.is_entangled |= (shown & slot.mask()).any() || !slot.steer.empty();
      form.is_doubtful |= !slot.steer.empty();
      if (slot.notation == Notation::kBranch) form.role = Role::kBranch;
      shown = shown | slot.mask();
    }
    form.slots = slots_.add(slots).first;
    form.slot_count = slots.size();
    form.unshown = halves(~shown);
    form.waves = spec.only_wave ? static_cast<std::uint8_t>(*spec.only_wave) : 0xff;
    form.syntaxes = spec.only_syntax ? static_cast<std::uint8_t>(*spec.only_syntax) : 0xff;
    return form;
  }

  Form make_form(const Format& format, unsigned opcode, std::string_view mnemonic,
                 const FormSpec& spec) {
    Form form = shared_part(spec);
    const Pattern pattern = spec.fixed + format.pattern_of(opcode);
    const Word outside = ~Word::ones(0, 8 * format.size);
    const Word unshown{{form.unshown[0], form.unshown[1]}};
    if (((pattern.mask | spec.usual | (~unshown & Word::ones(0, 128))) & outside).any())
      fail(mnemonic, " has bits outside of its format");
    form.mask = halves(pattern.mask);
    form.value = halves(pattern.imposed_on(spec.usual));
    form.unshown = halves(unshown & ~pattern.mask & ~outside);
    form.size = format.size;
    form.suffix = format.suffix;
    if (form.size > 12 && (form.sources[0].count != 0 || form.fixed_literal_size != 0))
      fail(mnemonic, " is too long for a literal");
    form.mnemonic = characters_.add(mnemonic).first;
    form.mnemonic_size = std::min(mnemonic.find("::"), mnemonic.size());
    form.second_size = std::max<int>(std::ssize(mnemonic) - form.mnemonic_size - 2, 0);
    for (const auto& [name, role] : kRoles) form.role = name == mnemonic ? role : form.role;
    return form;
  }

  // Doubt

  /// Whether the second slot may take some text of the first.
  bool overlap(const Slot& a, const Slot& b) {
    if (!a.steer.empty() || !b.steer.empty()) return true;
    if (!a.is_simple && !b.is_simple) return a.setting == b.setting;
    if (!a.is_simple) return overlap(b, a);
    const Lookup& one = lookups_.items[a.lookup];
    const auto has = [&](const Lookup& lookup, const auto& is_wanted) {
      return std::ranges::any_of(entries_[lookup.entries], [&](const Entry& entry) {
        return entry.quirk != Entry::kReserved && is_wanted(entry);
      });
    };
    const auto is_number = [](const Entry& entry) {
      return entry.quirk >= Entry::kLiteral || kind_of(entry.key) == TokenKind::kInteger;
    };
    if (!b.is_simple) return b.is_modifier ? one.setting == b.setting : has(one, is_number);

    const auto [known, is_new] = overlaps_.try_emplace(std::pair(a.lookup, b.lookup));
    if (!is_new) return known->second;
    const Lookup& other = lookups_.items[b.lookup];
    std::vector<Key> keys;
    for (const Entry& entry : entries_[one.entries])
      keys.push_back(entry.size != 0 ? entry.key : 0);
    std::ranges::sort(keys);
    return known->second =
               (has(one, is_number) && has(other, is_number)) ||
               has(other, [&](const Entry& entry) {
                 return entry.size != 0 && (std::ranges::binary_search(keys, entry.key) ||
                                            std::ranges::binary_search(keys, loosely(entry.key)));
               });
  }

  /// Whether each modifier that one form cannot do without may be one of the other's.
  bool has_needed_modifiers(std::span<const Slot> needy, std::span<const Slot> other) {
    return std::ranges::all_of(needy, [&](const Slot& slot) {
      const bool is_optional = slot.is_simple ? lookups_.items[slot.lookup].empty_code != kNoCode
                                              : slot.is_omitted_at_zero;
      return !slot.is_modifier || is_optional || slot.fallback != kNoCode ||
             std::ranges::any_of(
                 other, [&](const Slot& one) { return one.is_modifier && overlap(slot, one); });
    });
  }

  bool may_be_taken_for(const Form& form, const Form& earlier) {
    std::string_view mnemonic(&characters_.items[form.mnemonic], form.mnemonic_size);
    if (!admits(take_suffix(mnemonic), earlier.suffix) || (form.waves & earlier.waves) == 0 ||
        form.operand_count != earlier.operand_count) {
      return false;
    }
    const auto own = slots_[{form.slots, form.slot_count}];
    const auto others = slots_[{earlier.slots, earlier.slot_count}];
    for (unsigned i = 0; i < form.operand_count; ++i) {
      if (!overlap(own[i], others[i])) return false;
    }
    return has_needed_modifiers(own, others) && has_needed_modifiers(others, own);
  }

  // Indexes

  TableHeader add_forms(const TableSpec& spec) {
    const std::vector<Format> formats = formats_of(*spec.processor);
    std::vector<std::pair<Key, Form>> forms;
    std::size_t opcodes = 0;
    for (const Format& format : formats) {
      for (auto next = spec.opcodes.lower_bound({format.name, 0});
           next != spec.opcodes.end() && next->first.first == format.name &&
           next->first.second < format.opcodes;
           ++next, ++opcodes) {
        const std::string& mnemonic = next->second.mnemonic;
        const Key key = key_of(mnemonic);
        for (const FormSpec& form_spec : *next->second.forms) {
          Form form = make_form(format, next->first.second, mnemonic, form_spec);
          form.format = &format - formats.data();
          note_illegal_literals(format, *spec.processor, form);
          form.is_for_objdump = form.is_for(spec.processor->default_syntax());
          form.own_syntax = form_spec.only_syntax.value_or(spec.processor->default_syntax());
          forms.emplace_back(key, form);
        }
      }
    }
    if (opcodes != spec.opcodes.size())
      fail("there are opcodes that no format of ", spec.processor->name, " has");

    // A line that both syntaxes have means what llvm-mc makes of it by default.
    std::stable_partition(forms.begin(), forms.end(),
                          [](const auto& one) { return one.second.is_for_objdump; });
    std::map<Key, Indices> by_mnemonic;
    Indices all;
    for (auto& [key, made] : forms) {
      Form& form = made;
      Indices& namesakes = by_mnemonic[key];
      form.is_doubtful = form.is_doubtful || std::ranges::any_of(namesakes, [&](auto earlier) {
                           return may_be_taken_for(form, forms_.items[earlier]);
                         });
      namesakes.push_back(all.emplace_back(forms_.add_one(form)));
    }
    return {.nodes = add_nodes(std::move(all)), .mnemonics = add_mnemonics(by_mnemonic)};
  }

  Range add_mnemonics(const std::map<Key, Indices>& by_mnemonic) {
    std::vector<Mnemonic> places(std::bit_ceil(by_mnemonic.size() * 3 / 2 + 1));
    for (const auto& [key, forms] : by_mnemonic) {
      std::size_t place = Table::home_of(key);
      while (places[place % places.size()].key != 0) ++place;
      places[place % places.size()] = {key, indices_.add(forms)};
    }
    return mnemonics_.add(places);
  }

  std::uint32_t add_nodes(Indices all) {
    std::ranges::stable_sort(all, std::greater(), [&](std::uint32_t index) {
      const Form& form = forms_.items[index];
      return std::tuple(is_escaped(form.suffix), form.is_for(Syntax::kTrue16), narrowness(form));
    });
    std::vector<Indices> by_top_bits(1U << (32 - Node::kShift));
    for (const std::uint32_t index : all) {
      const Form& form = forms_.items[index];
      const std::uint32_t free = static_cast<std::uint32_t>(~form.mask[0]) >> Node::kShift;
      const std::uint32_t fixed = static_cast<std::uint32_t>(form.value[0]) >> Node::kShift & ~free;
      for (std::uint32_t bits = 0; bits <= free; ++bits) {
        if ((bits & ~free) == 0) by_top_bits[fixed | bits].push_back(index);
      }
    }
    std::vector<Node> nodes;
    nodes.reserve(by_top_bits.size());
    for (const Indices& forms : by_top_bits) nodes.push_back(make_node(forms));
    return nodes_.add(nodes).first;
  }

  /// Of the runs of bits that all the forms fix, it takes the one in which they differ most.
  Node make_node(const Indices& forms) {
    std::uint64_t fixed = (1U << Node::kShift) - 1;
    std::uint64_t differing = 0;
    for (const std::uint32_t index : forms) {
      fixed &= forms_.items[index].mask[0];
      differing |= forms_.items[index].value[0] ^ forms_.items[forms[0]].value[0];
    }
    Run best;
    for (const Run run : runs_of({{fixed & differing}})) best = run.count > best.count ? run : best;
    Node node{.mask = static_cast<std::uint16_t>((1U << best.count) - 1),
              .shift = best.start,
              .size = Word::kMostBytes};
    for (const std::uint32_t index : forms)
      node.size = std::min(node.size, forms_.items[index].size);

    std::vector<Indices> by_opcode(node.mask + 1);
    for (const std::uint32_t index : forms)
      by_opcode[forms_.items[index].value[0] >> node.shift & node.mask].push_back(index);
    std::vector<Bucket> buckets;
    for (const Indices& bucket : by_opcode) {
      const auto escaped = std::ranges::count_if(
          bucket, [&](std::uint32_t index) { return is_escaped(forms_.items[index].suffix); });
      buckets.push_back({indices_.add(bucket).first, static_cast<std::uint16_t>(bucket.size()),
                         static_cast<std::uint16_t>(escaped)});
    }
    node.buckets = buckets_.add(buckets).first;
    return node;
  }

  std::vector<const TableSpec*> specs_;
  std::vector<TableHeader> headers_;
  Pool<char> characters_;
  Pool<Entry> entries_;
  Pool<std::uint16_t> codes_;
  Pool<Lookup> lookups_;
  Pool<std::uint32_t> indices_;
  Pool<Slot> slots_;
  Pool<Form> forms_;
  Pool<Node> nodes_;
  Pool<Bucket> buckets_;
  Pool<Mnemonic> mnemonics_;
  std::unordered_map<const LookupSpec*, std::uint32_t> lookup_indices_;
  std::unordered_map<const FormSpec*, Form> shared_parts_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, bool> overlaps_;
};

}  // namespace

std::vector<std::uint64_t> pack(std::span<const TableSpec* const> tables) {
  Packer packer;
  for (const TableSpec* table : tables) packer.add(*table);
  return std::move(packer).finish();
}

}  // namespace unkern::gcn
