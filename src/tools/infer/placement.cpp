#include "tools/infer/placement.h"

#include <set>

#include "support/strings.h"

namespace unkern::infer {
namespace {

using isa::Field;
using isa::Notation;
using isa::Token;
using isa::TokenKind;

// With fewer, bits that are scattered over the word could match by chance.
constexpr std::size_t kLeastForSplitField = 8;
constexpr std::size_t kLeastToBeSure = 30;
// From here up, a field's top bit may be a sign under one modifier and none under another.
constexpr unsigned kLowestSign = 15;

/// Numbers of different kinds never share a field, although they may start at the same bit.
enum class Setting : char { kBare = 'b', kAddress = 'a', kBank = 'k', kBankOffset = 'o' };

std::uint64_t span_of(std::uint64_t bits) {
  return bits == 0 ? 0 : (std::bit_floor(bits) << 1) - (bits & -bits);
}

/// Which word bit each place of a value comes from.
using Wiring = std::map<unsigned, unsigned>;

Wiring diagonal(std::uint64_t places, int shift) {
  Wiring wiring;
  for (int place = 0; place < 64; ++place) {
    if ((places >> place & 1) != 0) wiring[place] = place + shift;
  }
  return wiring;
}

int shift_of(const Wiring::value_type& wire) {
  return static_cast<int>(wire.second) - static_cast<int>(wire.first);
}

// The places between two on one diagonal are on it too.
void fill_gaps(Wiring& wiring) {
  for (auto wire = wiring.begin(); wire != wiring.end() && std::next(wire) != wiring.end();
       ++wire) {
    if (shift_of(*wire) == shift_of(*std::next(wire)))
      wiring.emplace(wire->first + 1, wire->second + 1);
  }
}

/// One way to read a token as a number, and the bits of the word that agree with it.
struct Reading {
  Field kind;  // with no bits
  unsigned width = 64;
  bool is_possible = true;
  std::uint64_t ever_set = 0;
  std::uint64_t always_set = ~std::uint64_t{0};
  std::vector<Word> sources;  // for each place

  std::optional<std::uint64_t> value_of(const Token& token, std::uint64_t next_address) const {
    if (isa::is_float(kind.notation))
      return isa::parse_float(trim(token.text), isa::float_format(kind.notation));
    if (token.top) return (1U << width) - 1;
    return token.value() - (kind.relative ? next_address : 0);
  }

  bool observe(const Token& token, Word word, std::uint64_t next_address) {
    const auto value = is_possible ? value_of(token, next_address) : std::nullopt;
    if (!value) return std::exchange(is_possible, false);
    bool is_new = (*value & ~ever_set) != 0 || (~*value & always_set) != 0;
    ever_set |= *value;
    always_set &= *value;
    for (unsigned place = 0; place < width; ++place) {
      const Word agreeing = (*value >> place & 1) != 0 ? word : ~word;
      is_new |= (sources[place] & ~agreeing) != 0;
      sources[place] &= agreeing;
    }
    return is_new;
  }

  bool is_register() const { return kind.notation == Notation::kRegister; }
  std::uint64_t varying() const { return ever_set ^ always_set; }

  /// The places that the word must hold for certain.
  std::uint64_t needed() const {
    const std::uint64_t all = ~std::uint64_t{0} >> (64 - width);
    if (is_register()) return all;
    if (isa::is_float(kind.notation)) return span_of(ever_set & all >> 1);
    const bool is_negative = static_cast<std::int64_t>(always_set) < 0;
    const std::uint64_t lowest = ever_set & -ever_set;
    return span_of(is_negative ? lowest | (~always_set & -lowest) : ever_set);
  }

  bool holds(const Wiring& wiring) const {
    return is_possible && std::ranges::all_of(wiring, [&](const auto& wire) {
             return wire.first < width && (sources[wire.first] >> wire.second & 1) != 0;
           });
  }

  /// Those at which the word holds the value in one run.
  std::set<int> shifts() const {
    const std::uint64_t places = needed();
    if (!is_possible || places == 0) return {};
    const int lowest = std::countr_zero(places);
    Word starts = ~Word{0};
    for (int place = lowest; place < 64 && (places >> place & 1) != 0; ++place)
      starts &= sources[place] >> (place - lowest);
    std::set<int> found;
    for (const Word start : isa::single_bits(starts))
      found.insert(static_cast<int>(isa::count_bits(start - 1)) - lowest);
    return found;
  }

  /// For a value in several runs: each place that varies has one source, or follows a neighbour's.
  Wiring scattered() const {
    Wiring wiring;
    const Wiring places = diagonal(varying(), 0);
    for (const auto& [place, unused] : places) {
      if (place >= width || sources[place] == 0) return {};
      if (isa::count_bits(sources[place]) == 1) wiring[place] = isa::count_bits(sources[place] - 1);
    }
    for (const auto& [place, unused] : places) {
      const auto above = wiring.lower_bound(place);
      if (above == wiring.begin() || above == wiring.end() || above->first == place) continue;
      const Wiring wire = diagonal(std::uint64_t{1} << place, shift_of(*above));
      if (shift_of(*above) == shift_of(*std::prev(above)) && holds(wire))
        wiring.insert(*wire.begin());
    }
    return wiring.size() == places.size() ? wiring : Wiring();
  }
};

/// A field that some skeleton has proven.
struct Known {
  Field kind;
  Setting setting;
  Wiring wiring;
  std::size_t position;  // of its token there, counted from the end

  bool takes(const Known& other) const {
    if (kind != other.kind || setting != other.setting) return false;
    bool meets = false;
    for (const auto& wire : other.wiring) {
      const auto own = wiring.find(wire.first);
      if (own != wiring.end() && own->second != wire.second) return false;
      meets |=
          std::ranges::any_of(wiring, [&](const auto& w) { return shift_of(w) == shift_of(wire); });
    }
    return meets;
  }

  std::optional<Field> field() const {
    Field field = kind;
    for (const auto& [place, bit] : wiring) {
      const bool may_be_sign = kind.notation == Notation::kHex && !kind.relative &&
                               place >= kLowestSign && place == wiring.rbegin()->first;
      if (!may_be_sign && !field.add_bit(bit, place)) return {};
    }
    return field.mask != 0 ? std::optional(field) : std::nullopt;
  }
};

void merge_into(std::vector<Known>& known, Known more) {
  for (auto other = known.begin(); other != known.end();) {
    if (!other->takes(more)) {
      ++other;
      continue;
    }
    more.wiring.merge(other->wiring);
    more.position = std::max(more.position, other->position);
    other = known.erase(other);
  }
  fill_gaps(more.wiring);
  known.push_back(std::move(more));
}

/// A register or a number of a skeleton.
struct Slot {
  Setting setting;
  std::vector<Reading> readings;
  bool is_ever_ordinary = false;  // RZ and PT may be in the text and nowhere in the word
  bool is_ever_next = false;      // to the register, or the pair, before it
  bool is_ever_apart = false;

  std::optional<Known> proven;
  std::optional<Field> field;
  const Reading* reading = nullptr;  // of that field
  /// Where no one field has it: of two optional registers, either may be the one that is printed.
  std::vector<Field> alternatives;

  void prove(std::size_t lines, std::size_t position) {
    for (const Reading& own : readings) {
      if (!own.is_possible || !is_ever_ordinary || (!own.is_register() && own.varying() == 0))
        continue;
      const std::set<int> shifts = own.shifts();
      const Wiring wiring =
          shifts.size() == 1
              ? diagonal(own.is_register() ? own.needed() : span_of(own.varying()), *shifts.begin())
          : shifts.empty() && lines >= kLeastForSplitField && !own.is_register() ? own.scattered()
                                                                                 : Wiring();
      // Float formats that both fit print alike. An address and a number that both do are in doubt.
      const bool is_rival = proven && own.kind.relative && (!wiring.empty() || !shifts.empty());
      if (is_rival) return proven.reset();
      if (!proven && !wiring.empty()) proven = {own.kind, setting, wiring, position};
    }
  }

  const Reading* reading_by(const Known& known) const {
    if (known.setting != setting || (proven && !known.takes(*proven))) return nullptr;
    for (const Reading& own : readings) {
      if (own.kind != known.kind || !own.holds(known.wiring)) continue;
      const int shift = shift_of(*known.wiring.begin());
      const bool is_split = shift != shift_of(*known.wiring.rbegin());
      if (proven || own.needed() == 0 || own.shifts().contains(shift)) return &own;
      if (is_split && (own.varying() & ~known.field().value_or(Field{}).places) == 0) return &own;
    }
    return nullptr;
  }
};

Slot slot_for(const Token& token, Setting setting, const Priors& priors) {
  Slot slot{setting};
  const auto add = [&](const Field& kind, unsigned width) {
    const Word free = priors.family.text_bits & ~priors.key_bits;
    slot.readings.push_back({.kind = kind, .width = width, .sources = std::vector(width, free)});
  };
  if (token.kind == TokenKind::kRegister) {
    slot.setting = Setting::kBare;
    add({.registers = *token.registers, .notation = Notation::kRegister},
        priors.width_of(*token.registers));
  } else if (token.is_hex()) {
    add({}, 64);
    if (setting == Setting::kBare) add({.relative = true}, 64);
  } else {
    for (const auto& [notation, width] :
         {std::pair(Notation::kF32, 32U), std::pair(Notation::kF64, 64U),
          std::pair(Notation::kF16, 16U), std::pair(Notation::kBF16, 16U)})
      add({.notation = notation}, width);
  }
  return slot;
}

// Calls `visit` with the index and the setting of each value, but for those of a set such as {2,0}.
template <typename Visitor>
void for_each_value(const learn::Sentence& tokens, Visitor visit) {
  Setting setting = Setting::kBare;
  bool after_bank = false;
  for (std::size_t i = 1; i < tokens.size() && !tokens[i].is('{'); ++i) {
    if (tokens[i].is('[')) {
      setting = after_bank              ? Setting::kBankOffset
                : tokens[i - 1].is('c') ? Setting::kBank
                                        : Setting::kAddress;
    } else if (tokens[i].is(']')) {
      after_bank = std::exchange(setting, Setting::kBare) == Setting::kBank;
    } else if (isa::is_value(tokens[i].kind) && !is_nan(tokens[i])) {
      visit(i, setting);
    }
  }
}

// Signs are kept apart, so that none need be found. A modifier may choose a float's format, or
// make an address absolute.
std::string skeleton_of(const Specimen& specimen, unsigned word_size) {
  std::string skeleton;
  bool has_float = false;
  for_each_value(specimen.tokens, [&](std::size_t i, Setting setting) {
    const Token& token = specimen.tokens[i];
    const bool leads_back =
        token.negative || token.value() < specimen.sighting->address + word_size;
    has_float |= token.registers == nullptr && !token.is_hex();
    skeleton += token.registers != nullptr ? token.registers->prefix.view()
                : token.is_hex()           ? "x"
                                           : "f";
    skeleton += {static_cast<char>(setting), token.negative ? '-' : '+'};
    if (i + 1 == specimen.tokens.size() && setting == Setting::kBare && token.is_hex())
      skeleton += leads_back ? '<' : '>';
  });
  const auto is_absolute = [](const Token& token) { return token.text == ".ABS"; };
  if (std::ranges::any_of(specimen.tokens, is_absolute)) skeleton += 'A';
  for (std::size_t i = 1;
       has_float && i < specimen.tokens.size() && specimen.tokens[i].kind == TokenKind::kModifier;
       ++i)
    skeleton += specimen.tokens[i].text;
  return skeleton;
}

}  // namespace

struct Placement::Skeleton {
  std::size_t lines = 0;
  std::vector<Slot> slots;

  // A register with no bits of its own may be counted from the one before it, as the second value
  // of a compare-and-swap is. Then neither is placed, nor one that only happened to equal it.
  void doubt_followers() {
    for (std::size_t i = 1; i < slots.size(); ++i) {
      const Slot& follower = slots[i];
      if (!follower.is_ever_next || follower.is_ever_apart) continue;
      const auto shares = [field = follower.field](const Slot& other) {
        return field && other.field == field;
      };
      const bool is_nowhere =
          follower.readings[0].shifts().empty() && follower.alternatives.empty();
      if (!is_nowhere && std::ranges::count_if(slots, shares) < 2) continue;
      slots[i - 1].field.reset();
      for (Slot& slot : slots) {
        if (shares(slot)) slot.field.reset();
      }
    }
  }

  // Values that are equal in every line fit the same fields, and take them in their order.
  void borrow(const std::vector<Known>& known) {
    std::map<std::vector<const Known*>, std::vector<Slot*>> rivals;
    for (Slot& slot : slots) {
      std::vector<const Known*> fitting;
      for (const Known& candidate : known) {
        const auto has_proven = [&](const Slot& other) {
          return other.proven && candidate.takes(*other.proven);
        };
        if (slot.reading_by(candidate) != nullptr &&
            (slot.proven || std::ranges::none_of(slots, has_proven)))
          fitting.push_back(&candidate);
      }
      if (slot.proven && !fitting.empty()) assign(slot, *fitting[0]);
      if (!slot.proven) rivals[fitting].push_back(&slot);
    }
    for (const auto& [fitting, wanting] : rivals) {
      for (std::size_t i = 0; fitting.size() == wanting.size() && i < wanting.size(); ++i)
        assign(*wanting[i], *fitting[i]);
    }
    for (Slot& slot : slots) {
      if (!slot.readings[0].is_register() || !slot.readings[0].shifts().empty()) continue;
      for (const Known& candidate : known) {
        const auto field = candidate.field();
        const auto has_it = [&](const Slot& other) { return other.field == field; };
        if (field && candidate.kind == slot.readings[0].kind && std::ranges::none_of(slots, has_it))
          slot.alternatives.push_back(*field);
      }
    }
  }

  void assign(Slot& slot, const Known& known) const {
    const auto field = known.field();
    const auto collides = [&](const Slot& other) {
      return other.field && (other.field->mask & field->mask) != 0 &&
             (other.field->mask != field->mask || !other.proven || !slot.proven);
    };
    if (!field || std::ranges::any_of(slots, collides)) return;
    slot.field = field;
    slot.reading = slot.reading_by(known);
  }
};

struct Placement::Catalogue {
  std::map<std::string, Skeleton> skeletons;
  std::vector<Known> known;
  /// Whether its numbers were seen not to change with the address.
  bool stays_put = false;
  std::map<Word, const Sighting*> numbered;  // until then
};

Placement::Placement(const Priors& priors) : priors_(priors) {}
Placement::~Placement() = default;

bool Placement::observe(const Specimen& specimen) {
  Catalogue& key = keys_[specimen.key];
  Skeleton& skeleton = key.skeletons[skeleton_of(specimen, priors_.word_size())];
  const Sighting& sighting = *specimen.sighting;
  bool is_new = ++skeleton.lines <= kLeastForSplitField;
  std::size_t count = 0;
  const Token* before = nullptr;
  for_each_value(specimen.tokens, [&](std::size_t i, Setting setting) {
    const Token& token = specimen.tokens[i];
    if (count == skeleton.slots.size()) skeleton.slots.push_back(slot_for(token, setting, priors_));
    Slot& slot = skeleton.slots[count++];
    if (before != nullptr && token.registers != nullptr && token.key == before->key && !token.top &&
        !before->top) {
      const bool is_next = token.magnitude - before->magnitude - 1 < 2;
      is_new |= !std::exchange(is_next ? slot.is_ever_next : slot.is_ever_apart, true);
    }
    before = &token;
    is_new |= !token.top && !std::exchange(slot.is_ever_ordinary, true);
    for (Reading& reading : slot.readings)
      is_new |= reading.observe(token, specimen.word, sighting.address + priors_.word_size());

    if (key.stays_put || setting != Setting::kBare || !token.is_hex()) return;
    const Sighting* first = key.numbered.emplace(specimen.word, &sighting).first->second;
    key.stays_put = first->address != sighting.address && first->text == sighting.text;
    is_new |= key.stays_put || key.numbered.size() <= 64;
  });
  return is_new;
}

void Placement::settle() {
  // A constant is addressed alike by most instructions, so all pool what they show of that. Where
  // they disagree about a bit, each goes by its own lines.
  std::vector<Known> of_constants;
  std::vector<const Slot*> pooled;
  const auto shares_constants = [](const Key& key) {
    return key.mnemonic.find("LDC") == std::string::npos;
  };
  for (auto& [name, key] : keys_) {
    for (auto& [text, skeleton] : key.skeletons) {
      for (std::size_t i = 0; i < skeleton.slots.size(); ++i) {
        Slot& slot = skeleton.slots[i];
        slot.prove(skeleton.lines, skeleton.slots.size() - i);
        if (!slot.proven) continue;
        merge_into(key.known, *slot.proven);
        if ((slot.setting == Setting::kBank || slot.setting == Setting::kBankOffset) &&
            shares_constants(name))
          merge_into(of_constants, *pooled.emplace_back(&slot)->proven);
      }
    }
  }
  for (Known& known : of_constants) {
    for (const Slot* slot : pooled) {
      if (known.takes(*slot->proven))
        std::erase_if(known.wiring,
                      [&](const auto& wire) { return !slot->readings[0].holds({wire}); });
    }
  }
  std::erase_if(of_constants, [](const Known& known) { return known.wiring.empty(); });
  for (auto& [name, key] : keys_) {
    const auto is_number = [](const Known& known) {
      return known.setting == Setting::kBare && known.kind.notation == Notation::kHex;
    };
    key.stays_put |= std::ranges::any_of(key.known, is_number);
    key.stays_put &=
        std::ranges::none_of(key.known, [](const Known& known) { return known.kind.relative; });
    if (shares_constants(name)) {
      for (const Known& known : of_constants) merge_into(key.known, known);
    }
    std::ranges::stable_sort(key.known, std::greater{}, &Known::position);
    for (auto& [text, skeleton] : key.skeletons) {
      skeleton.borrow(key.known);
      skeleton.doubt_followers();
    }
  }
}

Placement::Placed Placement::fields_of(const Specimen& specimen) const {
  const Catalogue& key = keys_.at(specimen.key);
  const Skeleton& skeleton = key.skeletons.at(skeleton_of(specimen, priors_.word_size()));
  const Slot* slot = skeleton.slots.data();
  const std::uint64_t address = specimen.sighting->address;
  const unsigned size = priors_.word_size();
  Placed placed{std::vector<std::optional<Field>>(specimen.tokens.size())};
  for_each_value(specimen.tokens, [&](std::size_t i, Setting setting) {
    const Token& token = specimen.tokens[i];
    if (auto field = slot->field) {
      const std::uint64_t value = slot->reading->value_of(token, address + size).value_or(0);
      field->bias = (value & ~field->places) + (field->relative ? size : 0);
      if (field->text(specimen.word, address) == token.text) placed.fields[i] = field;
    }
    const auto prints = [&](const Field& field) {
      return field.text(specimen.word, address) == token.text;
    };
    if (!token.top && std::ranges::count_if(slot->alternatives, prints) == 1)
      placed.fields[i] = *std::ranges::find_if(slot->alternatives, prints);
    placed.may_move |= !placed.fields[i] && !key.stays_put && setting == Setting::kBare &&
                       token.is_hex() &&
                       (token.magnitude % 4 == 0 || priors_.is_probe(specimen.sighting->word));
    const auto fits = [&](const Known& known) { return slot->reading_by(known) != nullptr; };
    placed.is_vague |= !placed.fields[i] && token.top && skeleton.lines < kLeastToBeSure &&
                       std::ranges::any_of(key.known, fits);
    ++slot;
  });
  return placed;
}

}  // namespace unkern::infer
