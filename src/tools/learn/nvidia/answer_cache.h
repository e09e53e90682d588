#pragma once

#include <array>
#include <map>

#include "target/nvidia/isa/table.h"
#include "tools/learn/nvidia/oracle.h"

namespace unkern::learn {

/// All that the oracle has said about one region of words. No word is asked twice, and a form is
/// accepted only if it explains every entry.
class AnswerCache {
 public:
  explicit AnswerCache(Oracle& oracle) : oracle_(&oracle) {}

  /// One round trip to the oracle, unless all is known. Given `echoed`, it also finds out what that
  /// word prints at two addresses.
  void ask(std::vector<Word> words, std::optional<Word> echoed = {});
  void note(Word word, Answer answer) { entries_.insert({word, std::move(answer)}); }

  const Answer& operator[](Word word) const { return entries_.at(word); }
  const std::array<Answer, 2>& echo(Word word) const { return echoes_.at(word); }
  const std::map<Word, Answer>& entries() const { return entries_; }

  bool contradicts(const isa::Table& table, Word word) const;
  std::vector<Word> contradictions(const isa::Table& table) const;

  /// Moves the words that have `bit` set to a cache of their own.
  AnswerCache split_off(Word bit);

 private:
  Oracle* oracle_;
  std::map<Word, Answer> entries_;
  std::map<Word, std::array<Answer, 2>> echoes_;
};

}  // namespace unkern::learn
