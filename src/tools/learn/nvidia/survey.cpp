#include "tools/learn/nvidia/survey.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "support/strings.h"

namespace unkern::learn {
namespace {

using isa::Field;
using isa::Notation;
using isa::Token;
using isa::TokenKind;

constexpr int kMaxRebasings = 5;
constexpr int kBlindTries = 512;
constexpr int kMixedFlips = 12;

bool is_non_finite(const Token& token) {
  return token.kind == TokenKind::kFloat && token.text.find('N') != std::string_view::npos;
}

// One flip might make it PT or RZ, which may not be printed, and that bit would be missed.
bool is_nearly_top(std::uint64_t number) {
  const std::uint64_t raised = number | (number + 1);
  return raised == 7 || raised == 63 || raised == 255;
}

// How much of its form an answer shows. A default operand or modifier is not printed, and what is
// not in the base's text has no place yet among the rest.
int richness(const Answer& answer, const Family& family) {
  if (!answer.text) return -1'000'000;
  int score = 0;
  for (const Token& token : read_sentence(*answer.text, family)) {
    const bool reserved = isa::is_reserved(token.text);
    const bool ordinary_value = isa::is_value(token.kind) && !token.top && !is_non_finite(token);
    // A modifier that comes with 0 or a power of two is likely to be an alias, as IMAD.SHL is.
    const bool round = token.kind == TokenKind::kInteger && std::popcount(token.magnitude) <= 1;
    const bool risky = token.kind == TokenKind::kRegister && is_nearly_top(token.magnitude);
    score += round || risky ? 80 : ordinary_value ? 100 : reserved ? 1 : 2;
  }
  return score;
}

// The first of the richest.
Word richest(std::span<const Word> words, const AnswerCache& cache, const Family& family) {
  return std::ranges::max(words, {}, [&](Word word) { return richness(cache[word], family); });
}

// Far enough from zero, from all ones and from infinity that no single flip reaches them, and
// negative if it can be, which shows the sign.
bool is_ordinary(const isa::Field& field, Word word) {
  const unsigned width = isa::count_bits(field.mask);
  const std::uint64_t raw = field.raw(word);
  const unsigned ones = isa::count_bits(raw);
  const std::uint64_t top = std::bit_floor(field.places);
  if (width <= 3) return ones == 1;
  if (ones < 2 || ones > width - 2) return false;
  if (field.notation == isa::Notation::kRegister) return !is_nearly_top(raw);
  if (isa::is_float(field.notation)) return (raw & (top >> 1 | top >> 4)) == 0;
  return ((raw ^ field.flip) & top) != 0;
}

// The base with ordinary values in its fields, different ones where there is room.
Word make_ordinary(const Survey& survey, Random& random) {
  Word word = survey.base;
  Word done = 0;
  std::set<std::string> taken;
  for (const auto& field : survey.fields) {
    if (!field || (field->mask & done) != 0) continue;
    done |= field->mask;
    const bool roomy = isa::count_bits(field->mask) > 4;
    while (!is_ordinary(*field, word) || (roomy && !taken.insert(field->text(word, 0)).second)) {
      word = isa::blend(word, field->mask, random.word());
    }
  }
  return word;
}

struct Observation {
  Word word;
  std::uint64_t address;
  Sentence sentence;
};

// With fewer, it is more likely a small decimal number that some bits select.
constexpr unsigned kLeastFloatBits = 6;

std::optional<Field> fit_as(Field field, const Observation& origin,
                            std::span<const Observation> flips, std::size_t position) {
  const auto value_in = [&](const Observation& seen) -> std::optional<std::uint64_t> {
    const isa::Token& token = seen.sentence[position];
    if (isa::is_float(field.notation)) {
      if (token.text.find("NAN") != std::string_view::npos) return {};
      return isa::parse_float(trim(token.text), isa::float_format(field.notation));
    }
    if (token.top || token.kind == isa::TokenKind::kFloat) return {};
    return token.value() - (field.relative ? seen.address : 0);
  };
  const auto start = value_in(origin);
  if (!start) return {};

  std::map<unsigned, unsigned> bit_at_place;
  for (const Observation& flipped : flips) {
    // One flip reaches RZ or PT only by setting the last clear bit.
    const auto value = flipped.sentence[position].top ? *start | (*start + 1) : value_in(flipped);
    if (!value) continue;
    const Word bit = flipped.word ^ origin.word;
    const std::uint64_t rise = (flipped.word & bit) != 0 ? *value - *start : *start - *value;
    const bool inverted = !std::has_single_bit(rise);
    const std::uint64_t weight = inverted ? -rise : rise;
    if (!std::has_single_bit(weight) || (inverted && isa::is_float(field.notation))) continue;
    const bool is_new =
        bit_at_place.emplace(std::countr_zero(weight), isa::count_bits(bit - 1)).second;
    if (is_new && inverted) field.flip |= weight;
  }
  for (const auto& [place, bit] : bit_at_place) {
    if (!field.add_bit(bit, place)) return {};
  }
  if (field.mask == 0) return {};
  field.bias = *start - field.raw(origin.word);

  const auto prints = [&](const Observation& seen) {
    return field.text(seen.word, seen.address) == seen.sentence[position].text;
  };
  if (!prints(origin)) return {};
  for (const Observation& flipped : flips) {
    if (((flipped.word ^ origin.word) & field.mask) != 0 && !prints(flipped)) return {};
  }
  return field;
}

// The field that prints the token at `position`, judged from words that each differ from `origin`
// in one bit and print the same kinds of token. Empty if no bit moves its value by a power of two.
std::optional<Field> fit_field(const Observation& origin, std::span<const Observation> flips,
                               std::size_t position, bool relative) {
  const isa::Token& token = origin.sentence[position];
  if (!isa::is_value(token.kind)) return {};
  std::vector<Field> guesses;
  if (token.kind == isa::TokenKind::kRegister) {
    guesses.push_back({.registers = *token.registers, .notation = Notation::kRegister});
  } else if (token.is_hex()) {
    for (const Notation notation : {Notation::kHex, Notation::kUnsigned64}) {
      guesses.push_back({.notation = notation, .relative = relative});
    }
  } else {
    for (const Notation notation :
         {Notation::kF16, Notation::kBF16, Notation::kF32, Notation::kF64}) {
      guesses.push_back({.notation = notation});
    }
  }

  std::optional<Field> best;
  for (const Field& guess : guesses) {
    const auto field = fit_as(guess, origin, flips, position);
    const unsigned bits = field ? isa::count_bits(field->mask) : 0;
    if (isa::is_float(guess.notation) && bits < kLeastFloatBits) continue;
    if (bits > (best ? isa::count_bits(best->mask) : 0)) best = field;
  }
  return best;
}

Survey flip_each_bit(const Region& region, AnswerCache& cache, Word base) {
  std::vector<Word> words = isa::single_bits(region.free_bits());
  for (Word& word : words) word ^= base;
  cache.ask(words, base);

  const auto& [here, elsewhere] = cache.echo(base);
  Survey survey{.base = base, .sentence = read_sentence(*cache[base].text, *region.family)};
  const Observation origin{base, cache[base].address, survey.sentence};
  std::vector<Observation> alike;  // the flips that change nothing but values
  for (const Word word : words) {
    if (!cache[word].text) continue;
    Observation flipped{word, cache[word].address,
                        read_sentence(*cache[word].text, *region.family)};
    if (std::ranges::equal(flipped.sentence, origin.sentence, {}, &Token::key, &Token::key)) {
      alike.push_back(std::move(flipped));
    }
  }

  const Sentence first = read_sentence(*here.text, *region.family);
  const Sentence second = read_sentence(*elsewhere.text, *region.family);
  for (std::size_t i = 0; i < survey.sentence.size(); ++i) {
    const bool relative = i < first.size() && i < second.size() && first[i].text != second[i].text;
    survey.fields.push_back(fit_field(origin, alike, i, relative));
    if (survey.fields.back()) survey.field_bits |= survey.fields.back()->mask;
  }

  survey.selectors = region.free_bits() & ~survey.field_bits;
  for (const Observation& flipped : alike) {
    bool same = true;
    for (std::size_t i = 0; i < survey.sentence.size(); ++i) {
      const auto& field = survey.fields[i];
      same &= flipped.sentence[i].text ==
              (field ? field->text(flipped.word, flipped.address) : survey.sentence[i].text);
    }
    if (same) survey.selectors &= ~(flipped.word ^ base);
  }
  return survey;
}

// A better base than the survey's, or that same one.
Word improve(const Region& region, AnswerCache& cache, const Survey& survey, Random& random) {
  const int score = richness(cache[survey.base], *region.family);
  std::vector<Word> gains;
  Word all_gains = 0;
  for (const Word bit : isa::single_bits(survey.selectors)) {
    if (richness(cache[survey.base ^ bit], *region.family) <= score) continue;
    gains.push_back(bit);
    all_gains |= bit;
  }
  const Word ordinary = make_ordinary(survey, random);
  std::vector<Word> candidates = {ordinary};
  Word together = 0;
  for (const Word bit : gains) {
    together |= bit;
    candidates.insert(candidates.end(), {ordinary ^ bit, ordinary ^ together});
  }
  for (int i = 0; i < kMixedFlips; ++i)
    candidates.push_back(ordinary ^ (all_gains & random.word()));
  candidates.push_back(survey.base);
  cache.ask(candidates);
  return richest(candidates, cache, *region.family);
}

// Some instructions before Volta print a signalling NaN as a quiet one.
void try_signalling_nans(Survey& survey, AnswerCache& cache) {
  for (auto& field : survey.fields) {
    if (!field || !isa::is_float(field->notation)) continue;
    const auto infinity = isa::parse_float("INF", isa::float_format(field->notation)).value_or(0);
    const Word word = isa::blend(survey.base, field->mask,
                                 field->bits(infinity | (field->places & -field->places)));
    cache.ask({word});
    const std::string text = cache[word].text.value_or("");
    field->quiet = field->text(word, 0).find("SNAN") != std::string::npos &&
                   text.find("QNAN") != std::string::npos;
  }
}

std::vector<Word> legal_words(const AnswerCache& cache) {
  std::vector<Word> words;
  for (const auto& [word, answer] : cache.entries()) {
    if (answer.text) words.push_back(word);
  }
  return words;
}

}  // namespace

Sentence read_sentence(const std::string& text, const Family& family) {
  Sentence tokens;
  isa::lex(text, family.header.registers, isa::Spaces::kKeep, tokens);
  // A comma owns the blank after it, and so do the floats that print one.
  Sentence sentence;
  for (Token token : tokens) {
    Token* last = sentence.empty() ? nullptr : &sentence.back();
    if (token.kind == TokenKind::kSpace && last != nullptr &&
        (last->is(',') || is_non_finite(*last) || last->text == "-0.0")) {
      last->text = {last->text.data(), last->text.size() + 1};
      token.text.remove_prefix(1);
    }
    if (!token.text.empty()) sentence.push_back(token);
  }
  return sentence;
}

std::optional<Survey> survey_region(const Region& region, AnswerCache& cache,
                                    std::optional<Word> suggestion, Random& random) {
  std::vector<Word> known = legal_words(cache);
  if (known.empty()) {
    std::vector<Word> tries(kBlindTries);
    for (Word& word : tries) word = region.with(region.family->blind_word(random));
    cache.ask(tries);
    known = legal_words(cache);
    if (known.empty()) return {};
  }
  if (suggestion) known.insert(known.begin(), *suggestion);

  Survey survey = flip_each_bit(region, cache, richest(known, cache, *region.family));
  for (int i = 0; i < kMaxRebasings; ++i) {
    const Word better = improve(region, cache, survey, random);
    if (better == survey.base) break;
    survey = flip_each_bit(region, cache, better);
  }
  try_signalling_nans(survey, cache);
  return survey;
}

}  // namespace unkern::learn
