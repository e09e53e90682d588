#include "target/amdgpu/gcn/spellings.h"

#include "support/text.h"

namespace unkern::gcn {
namespace {

/// An empty one is the same as leaving the modifier out.
constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
    {"bound_ctrl:0", ""},
    {"mul:1", ""},
    {"op_sel_hi:[1,1]", ""},
    {"op_sel_hi:[1,1,1]", ""},
    {"scope:SCOPE_CU", ""},
    {"th:TH_DEFAULT", ""},
    {"th:TH_LOAD_RT", ""},
    {"th:TH_STORE_RT", ""},
    {"th:TH_ATOMIC_RT", ""},
    {"th:TH_ATOMIC_RT_RETURN", "th:TH_ATOMIC_RETURN"},
    {"format:[BUF_FMT_8_UNORM]", ""},
    {"matrix_a_fmt:MATRIX_FMT_FP8", ""},
    {"matrix_b_fmt:MATRIX_FMT_FP8", ""},
    {"matrix_a_scale:MATRIX_SCALE_ROW0", ""},
    {"matrix_b_scale:MATRIX_SCALE_ROW0", ""},
    {"matrix_a_scale_fmt:MATRIX_SCALE_FMT_E8", ""},
    {"matrix_b_scale_fmt:MATRIX_SCALE_FMT_E8", ""}};

/// These take their field's value in place of a name.
constexpr Key kNumberedSettings[] = {name_key("format"),         name_key("scope"),
                                     name_key("dst_sel"),        name_key("dst_unused"),
                                     name_key("src0_sel"),       name_key("src1_sel"),
                                     name_key("matrix_a_fmt"),   name_key("matrix_b_fmt"),
                                     name_key("matrix_a_scale"), name_key("matrix_a_scale_fmt"),
                                     name_key("matrix_b_scale"), name_key("matrix_b_scale_fmt")};

std::uint16_t code_if_known(std::span<const Entry> entries, std::int64_t number) {
  const bool is_known =
      number >= 0 && number < std::ssize(entries) && entries[number].quirk != Entry::kReserved;
  return is_known ? number : kNoCode;
}

/// A token that means `text`, and stands where `written` does.
Token standing_for(std::string_view text, const Token& written) {
  Token token = lex_one(text);
  token.text = written.text;
  token.core = written.core;
  return token;
}

// A typed buffer's format is one of the data and one of the numbers. Before gfx10 each has its own
// bits, and from then on each pair that makes sense has a number.

constexpr std::string_view kDataFormats[] = {
    "INVALID",     "8",        "16",          "8_8",        "32",      "16_16",
    "10_11_11",    "11_11_10", "10_10_10_2",  "2_10_10_10", "8_8_8_8", "32_32",
    "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15"};
constexpr std::string_view kNumberFormats[] = {"UNORM", "SNORM", "USCALED",    "SSCALED",
                                               "UINT",  "SINT",  "RESERVED_6", "FLOAT"};

class BufferFormat {
 public:
  explicit BufferFormat(const Processor& processor) : major_(processor.major) {}

  /// `dfmt:4` or `nfmt:7`.
  bool take_number(const Token& token) {
    const bool is_data = token.name == name_key("dfmt");
    if (major_ >= 10 || !token.has_number || token.is_list) return false;
    return (is_data || token.name == name_key("nfmt")) &&
           set(is_data ? data_ : number_, token.number, is_data ? 16 : 8);
  }

  /// `format:[BUF_NUM_FORMAT_FLOAT, BUF_DATA_FORMAT_32]`
  bool take_names(const Token& token) {
    if (!token.is_list || !token.core.ends_with(']') || token.core.ends_with(",]")) return false;
    const auto names = split(token.core.substr(1, token.core.size() - 2), ',');
    return !names.empty() &&
           std::ranges::all_of(names, [&](std::string_view name) { return take(name_key(name)); });
  }

  std::string text() const {
    const std::size_t data = data_.value_or(1);
    const std::size_t number = number_.value_or(0);
    if (major_ < 10) return concat("format:", data | number << 4);
    return concat("format:[BUF_FMT_", kDataFormats[data], "_", kNumberFormats[number], "]");
  }

 private:
  static bool set(std::optional<std::size_t>& part, std::size_t value, std::size_t count) {
    return value < count && !std::exchange(part, value);
  }

  bool take(Key name) {
    for (std::size_t i = 0; i < std::size(kDataFormats); ++i) {
      if (name == name_key(concat("BUF_DATA_FORMAT_", kDataFormats[i])))
        return set(data_, i, std::size(kDataFormats));
    }
    for (std::size_t i = 0; i < std::size(kNumberFormats); ++i) {
      const std::string_view own = i == 6 && major_ < 8 ? "SNORM_OGL" : kNumberFormats[i];
      if (name == name_key(concat("BUF_NUM_FORMAT_", own)))
        return set(number_, i, std::size(kNumberFormats));
    }
    return false;
  }

  unsigned major_;
  std::optional<std::size_t> data_;
  std::optional<std::size_t> number_;
};

bool respell_format(const Processor& processor, std::vector<Token>& tokens) {
  // The older notations stand before the last operand.
  constexpr std::size_t kPlace = 3;
  constexpr Key kFormat = name_key("format");
  if (tokens.size() <= kPlace + 1) return false;
  BufferFormat format(processor);
  const auto first = tokens.begin() + kPlace;
  const auto end = std::find_if_not(first, tokens.end() - 1,
                                    [&](const Token& token) { return format.take_number(token); });
  if (end != first) {
    *first = standing_for(format.text(), *first);
    tokens.erase(first + 1, end);
  } else if (first->name != kFormat || processor.major < 10 || first->is_list) {
    const auto named = std::ranges::find(tokens, kFormat, &Token::name);
    if (named == tokens.end() || !format.take_names(*named)) return false;
    *named = standing_for(format.text(), *named);
    return true;
  }
  std::swap(tokens[kPlace], tokens[kPlace + 1]);
  return true;
}

/// The modifier of which a token says that it is not wanted, or 0.
Key declined_by(const Token& token) {
  if (token.key == lex_one("fi:0").key) return lex_one("fi:1").key;
  if (token.key == lex_one("div:1").key) return lex_one("div:2").key;
  const bool is_negation = token.kind() == TokenKind::kName && token.is_plain() &&
                           equal_ignoring_case(token.core.substr(0, 2), "no");
  return is_negation ? lex_one(token.core.substr(2)).key : 0;
}

bool has_modifier(const Table& table, std::span<const std::uint32_t> forms, Key key) {
  return std::ranges::any_of(forms, [&](std::uint32_t index) {
    return std::ranges::any_of(table.slots(table.form(index)), [&](const Slot& slot) {
      return slot.is_modifier && slot.is_simple &&
             table.find_code(table.lookup(slot.lookup), key) != kNoCode;
    });
  });
}

bool drop_declined(const Table& table, std::span<const std::uint32_t> forms,
                   std::vector<Token>& tokens) {
  const std::vector<Token> all = tokens;
  const auto count = [&](Key key) { return std::ranges::count(all, key, &Token::key); };
  const bool has_lanes = std::ranges::count(all, name_key("dpp8"), &Token::name) != 0;
  return std::erase_if(tokens, [&](const Token& token) {
           const Key key = declined_by(token);
           return key != 0 && count(key) == 0 && count(token.key) == 1 &&
                  (token.name != name_key("fi") || has_lanes) && has_modifier(table, forms, key);
         }) != 0;
}

// No scalar base is the code of `null`. Where a global access has an address, llvm-mc reads `null`
// as a base of zero and the hardware does not, so that is left an error.
bool respell_null(std::string_view mnemonic, std::vector<Token>& tokens) {
  const bool is_scratch = mnemonic.starts_with("scratch_");
  if (!is_scratch && !(mnemonic.starts_with("global_") && mnemonic.ends_with("addtid_b32")))
    return false;
  const std::size_t place = is_scratch && mnemonic.find("_lds_") == std::string_view::npos ? 2 : 1;
  if (place >= tokens.size() || tokens[place].key != name_key("null")) return false;
  tokens[place].key = name_key("off");
  return true;
}

struct Alias {
  std::string_view old_name;
  unsigned since;
  std::string_view name;
};

constexpr Alias kAliases[] = {
#include "../../../../tables/amd/aliases.inc"
};
static_assert(std::ranges::is_sorted(kAliases, {}, &Alias::old_name));

}  // namespace

std::uint16_t find_modifier_synonym(const Table& table, const Lookup& lookup, const Token& token) {
  // Before gfx11, AMD's manuals and llvm-mc take this to set the bit.
  if (token.key == lex_one("bound_ctrl:0").key && table.processor().major < 11)
    return table.find_code(lookup, lex_one("bound_ctrl:1").key);
  for (const auto& [written, meant] : kSynonyms) {
    if (to_upper(written[0]) != to_upper(token.text[0])) continue;
    if (lex_one(written).key != token.key) continue;
    return meant.empty() ? lookup.empty_code : table.find_code(lookup, lex_one(meant).key);
  }
  if (token.has_number && !token.is_list && std::ranges::count(kNumberedSettings, token.name) != 0)
    return code_if_known(table.entries(lookup), token.number);
  if (token.has_number && token.number == 0) return lookup.empty_code == 0 ? 0 : kNoCode;
  return table.find_code(lookup, lex_one(concat("dim:SQ_RSRC_IMG_", token.core)).key);
}

std::uint16_t find_operand_synonym(const Table& table, const Lookup& lookup, const Token& token) {
  const auto entries = table.entries(lookup);
  const std::string_view first = table.text(entries[0]);
  const bool is_message = first.starts_with("sendmsg(");
  if (is_message || first.starts_with("gpr_idx(")) {
    if (token.kind() == TokenKind::kInteger) return code_if_known(entries, token.number);
    const auto code = read_symbolic(is_message ? Notation::kMessage11 : Notation::kGprIndex,
                                    token.core, names_in(table, lookup));
    return code ? code_if_known(entries, *code) : kNoCode;
  }
  if (token.kind() != TokenKind::kName) return kNoCode;
  return table.find_code(lookup, name_key(concat("src_", token.core)));
}

PartNames names_in(const Table& table, const Lookup& lookup) {
  return {.find =
              [&](Key key) {
                const std::uint16_t code = table.find_code(lookup, key);
                return code == kNoCode ? std::nullopt : std::optional<std::uint32_t>(code);
              },
          .text = [&](std::uint32_t code) { return table.text(table.entries(lookup)[code]); },
          .generation = table.processor().major};
}

LiteralType type_in_mnemonic(std::string_view mnemonic, unsigned source) {
  using enum LiteralType;
  mnemonic = stem_of(mnemonic);
  const auto has = [&](std::string_view part) {
    return mnemonic.find(part) != std::string_view::npos;
  };
  const bool is_brain = mnemonic.ends_with("_bf16");
  if (mnemonic.ends_with("_f32")) return has("_sr_") || has("scale") ? kNone : kB32;
  if (!is_brain && !mnemonic.ends_with("_f16")) return kNone;
  if (has("mfma") || has("wmma")) return has("_f32_") && source == 2 ? kB32 : kNone;
  if (has("_dot2") && source == 2) return has("_f32_") ? kB32 : is_brain ? kBf16 : kF16;
  if (has("_dot2") || mnemonic.starts_with("v_pk_")) return is_brain ? kPackedBf16 : kPackedF16;
  if (has("8_") || has("scale") || has("interp")) return kNone;
  if (source != 0 && (has("ldexp") || has("class"))) return kNone;
  return is_brain ? kBf16 : kF16;
}

bool respell(const Table& table, std::span<const std::uint32_t> forms, std::vector<Token>& tokens) {
  const std::string_view mnemonic = table.mnemonic(table.form(forms[0]));
  bool has_changed = drop_declined(table, forms, tokens);
  if (mnemonic.starts_with("tbuffer_")) has_changed |= respell_format(table.processor(), tokens);
  if (table.processor().major >= 11) has_changed |= respell_null(mnemonic, tokens);
  for (Token& token : tokens) {
    if (token.name != name_key("inst_offset")) continue;
    token.name = name_key("offset");
    has_changed = true;
  }
  if (table.processor().major < 9 && mnemonic.starts_with("flat_")) {
    const Key no_offset = lex_one("offset:0").key;
    has_changed |=
        std::erase_if(tokens, [&](const Token& one) { return one.key == no_offset; }) != 0;
  }
  return has_changed;
}

std::string from_clrx(std::string_view mnemonic, std::span<const Token> tokens) {
  constexpr std::pair<std::string_view, std::string_view> kNames[] = {
      {"lds", "src_lds_direct"},  {"bound_ctrl", "bound_ctrl:1"},  {"fi", "fi:1"},
      {"wave_shl", "wave_shl:1"}, {"wave_shr", "wave_shr:1"},      {"wave_rol", "wave_rol:1"},
      {"wave_ror", "wave_ror:1"}, {"row_bcast15", "row_bcast:15"}, {"row_bcast31", "row_bcast:31"}};
  std::string rest;
  std::string_view suffix;
  std::string_view unused = "pad";  // where llvm-mc takes `preserve`
  bool is_renamed = false;
  for (const Token& token : tokens) {
    const std::string_view text = token.text;
    const auto* name =
        std::ranges::find(kNames, text, &std::pair<std::string_view, std::string_view>::first);
    if (text == "vop3" || text == "sdwa") {
      suffix = text == "vop3" ? "_e64" : "_sdwa";
    } else if (text.starts_with("dst_unused:") && token.core.find('_') == std::string_view::npos) {
      suffix = "_sdwa";
      unused = token.core;
    } else if (text.find("_sel:") != std::string_view::npos && token.core.size() == 5 &&
               is_digit(text.back())) {
      suffix = "_sdwa";
      put(rest, " ", text.substr(0, text.size() - 1), "_", text.substr(text.size() - 1));
    } else {
      is_renamed |= name != std::end(kNames);
      put(rest, rest.empty() ? " " : ", ", name != std::end(kNames) ? name->second : text);
    }
  }
  if (suffix == "_sdwa" && !mnemonic.starts_with("v_cmp")) put(rest, " dst_unused:unused_", unused);
  return is_renamed || !suffix.empty() ? concat(mnemonic, suffix, rest) : "";
}

std::string_view present_name(std::string_view old_name, const Processor& processor) {
  std::string_view name;
  for (const Alias* alias = std::ranges::lower_bound(kAliases, old_name, {}, &Alias::old_name);
       alias != std::end(kAliases) && alias->old_name == old_name; ++alias) {
    if (alias->since <= processor.version()) name = alias->name;
  }
  return name;
}

}  // namespace unkern::gcn
