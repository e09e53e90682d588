// Labels and virtual registers that inserted text defines are its own, so that it can go in many
// times. The first copy keeps a name, and later ones get `name$2` and so on.

#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "ir/function.h"

namespace unkern::passes {

class LocalNames {
 public:
  using Renaming = std::map<std::string, std::string, std::less<>>;

  /// Takes those of a kernel's marks. They must outlive it.
  void add(const ir::Mark& mark);
  void remove_label(std::string_view name) { labels_.erase(name); }
  bool is_label(std::string_view name) const { return labels_.contains(name); }
  bool has_virtuals() const { return !declarations_.empty(); }
  /// The `.reg` line; empty if there is none.
  std::string_view declaration_of(std::string_view name) const;

  /// A name like `stem` that the kernel does not have.
  std::string fresh(std::string_view stem);
  /// The name in the kernel for each that these marks define.
  Renaming rename(std::span<const ir::Mark> marks);
  /// The lines with those names; none if they stay as they are. Blames a name that they only use
  /// and that several texts have defined, unless the line that they `replace` has it.
  std::optional<std::string> apply(std::string_view lines, const Renaming& own,
                                   std::string_view replace) const;
  /// To be called once the lines are in the kernel.
  void settle(const Renaming& own);

 private:
  bool has(std::string_view name) const { return is_label(name) || declarations_.contains(name); }

  std::unordered_set<std::string_view> labels_;
  std::unordered_map<std::string_view, std::string_view> declarations_;
  std::unordered_set<std::string> inserted_;
  std::set<std::string, std::less<>> ambiguous_;
  std::size_t count_ = 1;
};

}  // namespace unkern::passes
