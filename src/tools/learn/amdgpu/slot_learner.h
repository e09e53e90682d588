// Learning how the bits of one operand or modifier become its text.
#pragma once

#include "target/amdgpu/gcn/spec.h"
#include "tools/learn/amdgpu/bit_roles.h"
#include "tools/learn/amdgpu/query_pool.h"

namespace unkern::gcn::learn {

/// One slot of a form, and the word in which it is varied.
struct Site {
  const Format& format;
  const Sample& base;
  const BitRoles& roles;
  bool is_modifier;
  std::size_t index;  // among the operands or the modifiers
  Bits bits;

  /// Its text, which may be empty. None if the word is illegal, or other parts changed with it.
  std::optional<std::string> text_in(const ParsedText& parsed) const;
  Word word_with(std::uint32_t code) const { return bits.with(base.word, code); }
};

class SlotLearner {
 public:
  explicit SlotLearner(QueryPool& pool) : pool_(pool) {}

  /// Null if no code is legal.
  Task<LookupPointer> learn_lookup(Site site);

  /// Sets the notation and what goes with it. False if none fits.
  Task<bool> learn_number(Site site, SlotSpec& slot);

 private:
  using Texts = std::vector<std::optional<std::string>>;

  Task<Texts> texts_of(const Site& site, const std::vector<std::uint32_t>& codes);
  Task<LookupSpec> learn_literals(const Site& site, bool has_short, bool has_long);
  Task<LookupPointer> learn_names(const Site& site, Notation notation);

  QueryPool& pool_;
  /// By the texts of some telling codes. Empty while the rest are being asked for.
  std::map<std::string, std::optional<LookupPointer>> known_;
};

}  // namespace unkern::gcn::learn
