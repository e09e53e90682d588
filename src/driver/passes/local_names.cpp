#include "driver/passes/local_names.h"

#include "transform/registers/virtuals.h"

namespace unkern::passes {
namespace {

// Empty unless it defines one.
std::string_view name_in(const ir::Mark& mark) {
  if (!transform::is_directive(mark, transform::kRegisterDirective))
    return mark.is_label ? mark.text : "";
  const std::string_view rest = trim(mark.text.substr(transform::kRegisterDirective.size()));
  return rest.substr(0, transform::virtual_name_size(rest));
}

}  // namespace

void LocalNames::add(const ir::Mark& mark) {
  if (const std::string_view name = name_in(mark); !name.empty())
    mark.is_label ? void(labels_.insert(name)) : void(declarations_.emplace(name, mark.text));
}

std::string_view LocalNames::declaration_of(std::string_view name) const {
  const auto known = declarations_.find(name);
  return known != declarations_.end() ? known->second : "";
}

std::string LocalNames::fresh(std::string_view stem) {
  std::string name(stem);
  const std::size_t end = stem.size() - (stem.ends_with('"') ? 1 : 0);
  while (has(name)) name = concat(stem.substr(0, end), "$", ++count_, stem.substr(end));
  return name;
}

LocalNames::Renaming LocalNames::rename(std::span<const ir::Mark> marks) {
  Renaming own;
  for (const ir::Mark& mark : marks) {
    if (const std::string_view name = name_in(mark); !name.empty()) own.emplace(name, name);
  }
  for (auto& [name, given] : own) {
    while (given != name ? own.contains(given) : has(name)) given = fresh(name);
  }
  return own;
}

std::optional<std::string> LocalNames::apply(std::string_view lines, const Renaming& own,
                                             std::string_view replace) const {
  const auto stays = [](const auto& entry) { return entry.first == entry.second; };
  if (ambiguous_.empty() && std::ranges::all_of(own, stays)) return {};
  std::string text;
  std::size_t done = 0;
  bool is_mnemonic_due = true;
  for (std::size_t at = 0; at < lines.size();) {
    const std::string_view rest = lines.substr(at);
    const std::size_t size = std::max(transform::virtual_name_size(rest), name_size(rest));
    const std::string_view name = rest.substr(0, size);
    const bool is_defined = trim(rest.substr(size, 16)).starts_with(':');
    const bool is_guard = at != 0 && (lines[at - 1] == '@' || lines[at - 1] == '!');
    const bool is_mnemonic =
        size != 0 && !is_defined && !is_guard && std::exchange(is_mnemonic_due, false);
    is_mnemonic_due |= rest[0] == '\n';
    const auto known = is_mnemonic ? own.end() : own.find(name);
    if (known != own.end() && !stays(*known)) {
      put(text, lines.substr(done, at - done), known->second);
      done = at + size;
    } else if (!is_mnemonic && known == own.end() && ambiguous_.contains(name) &&
               replace.find(name) == std::string_view::npos) {
      blame(name.data(), "several inserted texts have defined `", name,
            "`; give this one a name of its own");
    }
    at += is_mnemonic_due && rest[0] == '[' ? std::min(rest.find(']'), rest.size())
                                            : std::max<std::size_t>(size, 1);
  }
  return done != 0 ? std::optional(text.append(lines.substr(done))) : std::nullopt;
}

// The kernel's own labels keep their meaning for later text.
void LocalNames::settle(const Renaming& own) {
  for (const auto& [name, given] : own) {
    if (name == given) {
      inserted_.insert(name);
    } else if (inserted_.contains(name)) {
      ambiguous_.insert(name);
    }
  }
}

}  // namespace unkern::passes
