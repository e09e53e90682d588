#include "compat/bin2asm_merge.h"

#include <unordered_map>

#include "compat/bin2asm_source.h"
#include "support/common_items.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/listing/branch_text.h"
#include "target/nvidia/listing/kernel_writer.h"

namespace unkern::compat {
namespace {

/// An instruction of the old listing.
struct OldLine {
  std::string before;     // labels and the like
  std::string_view text;  // with its hidden bits
  std::string_view remarks;

  std::string_view hidden_bits() const {
    return text.substr(std::min(text.find(" bits["), text.size()));
  }
};

std::vector<isa::Token> tokens_of(const isa::Table& table, std::string_view text) {
  std::vector<isa::Token> tokens;
  isa::lex(text, table.registers(), isa::Spaces::kDrop, tokens);
  return tokens;
}

class Merger {
 public:
  Merger(const Bin2asmKernel& edited, const Module& module, const Kernel& kernel,
         const Table& table)
      : edited_(edited),
        table_(table.impl()),
        source_(edited, table_),
        printer_(table),
        code_(printer_.generation(), kernel.code) {
    nvidia::write_kernel(module, kernel, {}, printer_, old_listing_);
    cut_old_listing();
    for (std::size_t i = 0; i < code_.size(); ++i) old_keys_.push_back(key_of(code_.word(i)));
    for (const Bin2asmLine& line : edited.lines)
      new_keys_.push_back(line.text.empty() ? key_of(line.whole_word()) : key_of(line.text));
  }

  std::string run() && {
    source_.put_heading(out_);
    source_.put_resources(out_);
    out_ += heading_;
    auto matches = common_items(old_keys_, new_keys_);
    expect_nothing_moved(matches);
    expect_no_stale_address(matches);
    matches.emplace_back(old_keys_.size(), new_keys_.size());
    for (const auto& [old_end, new_end] : matches) {
      put_changed_lines(old_end, new_end);
      if (new_end == new_keys_.size()) break;
      check_order(old_end, new_end);
      put_line(new_++, &old_lines_[old_++], /*is_same=*/true);
    }
    put(out_, source_.labels(source_.size()), "\n", ending_);
    return std::move(out_);
  }

 private:
  void cut_old_listing() {
    const auto is_stated = [&](std::string_view line) {
      return line.starts_with(".kernel") || (edited_.shared && line.starts_with(".shared")) ||
             (edited_.frame && line.starts_with(".frame")) ||
             (edited_.stack && line.starts_with(".stack"));
    };
    for (std::string_view rest = old_listing_.view(); !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      const bool is_code = line.ends_with(';') || line.find(" .inst ") != std::string_view::npos;
      if (!line.starts_with(' ') || !is_code) {
        const bool is_heading = old_lines_.empty() && line.find(':') == std::string_view::npos &&
                                !line.starts_with(".fixed");
        if (!is_stated(line)) put(is_heading ? heading_ : ending_, line, "\n");
        continue;
      }
      line = trim(line.substr(0, line.size() - (line.ends_with(';') ? 1 : 0)));
      if (line.starts_with('[')) take_until(line, ']');
      const std::size_t remarks = std::min(line.find(" reloc("), line.size());
      old_lines_.push_back(
          {std::exchange(ending_, {}), line.substr(0, remarks), line.substr(remarks)});
    }
  }

  std::uint64_t key_of(isa::Word word) const {
    const auto text = isa::vendor_text(table_, word, 0);
    return text ? key_of(*text) : isa::low_half(word);
  }

  // A branch is the same wherever it leads.
  std::uint64_t key_of(std::string_view text) const {
    std::uint64_t key = 0;
    for (const isa::Token& token : tokens_of(table_, text)) {
      if (token.is(',')) continue;
      const bool is_float = token.kind == isa::TokenKind::kFloat;
      const std::uint64_t value = is_float ? isa::text_key(token.text) : token.value() - token.top;
      key = isa::WordHash{}(isa::Word{key ^ token.key} << 64 | value);
      if (token.kind == isa::TokenKind::kName && nvidia::takes_target(table_, token.text)) break;
    }
    return key;
  }

  isa::TokenKey mnemonic_of(std::string_view text) const {
    const std::vector<isa::Token> tokens = tokens_of(table_, text);
    const auto name = std::ranges::find(tokens, isa::TokenKind::kName, &isa::Token::kind);
    return name != tokens.end() ? name->key : 0;
  }

  using Matches = std::span<const std::pair<std::size_t, std::size_t>>;

  // A line that has moved looks like one removed and one added, so its label would stay behind.
  void expect_nothing_moved(Matches matches) const {
    std::vector<bool> is_kept(old_keys_.size());
    std::vector<bool> is_old(new_keys_.size());
    for (const auto& [from, to] : matches) is_kept[from] = is_old[to] = true;
    std::unordered_map<std::uint64_t, std::size_t> added;
    for (std::size_t i = 0; i < new_keys_.size(); ++i) {
      if (!is_old[i] && new_keys_[i] != key_of("NOP")) added.emplace(new_keys_[i], i);
    }
    const bool has_table = ending_.find(".word .L") != std::string_view::npos ||
                           ending_.find("\n.table") != std::string_view::npos;
    for (std::size_t i = 0; i < old_keys_.size(); ++i) {
      const auto moved = is_kept[i] ? added.end() : added.find(old_keys_[i]);
      if (moved == added.end()) continue;
      std::string_view before = old_lines_[i].before;
      const std::string_view label = take_until(before, ':');
      if (!has_table && (label.empty() || ending_.find(label) == std::string_view::npos)) continue;
      fail("line ", source_.line_number(moved->second),
           " seems to have moved, and this style does not show what a jump table or an "
           "attribute points at; move code in the source style");
    }
  }

  // A number that was left as it was, although its instruction has moved, may mean either.
  void expect_no_stale_address(Matches matches) const {
    for (const auto& [from, to] : matches) {
      const auto target = source_.numeric_targets().find(to);
      const isa::Form* form = table_.find_form(code_.word(from));
      if (target == source_.numeric_targets().end() || form == nullptr || !form->has_code_address)
        continue;
      const auto [address, line] = target->second;
      if (address != isa::target_of(table_, *form, code_.word(from), code_.offset(from))) continue;
      const auto next =
          std::ranges::lower_bound(matches, std::pair(code_.layout.index(address), std::size_t{0}));
      if ((next == matches.end() || line <= next->second) &&
          (next == matches.begin() || line > next[-1].second))
        continue;
      fail("line ", source_.line_number(to), " still leads to ", Hex{address},
           ", where another instruction now stands; change the number, or edit the listing "
           "of --blocks, which has labels");
    }
  }

  // As many lines as there were are taken to be those, changed. Otherwise the old labels go to the
  // last new one, or else to the next instruction that is still there.
  void put_changed_lines(std::size_t old_end, std::size_t new_end) {
    if (old_end - old_ == new_end - new_) {
      for (; new_ < new_end; ++old_, ++new_) {
        const OldLine& old = old_lines_[old_];
        if (mnemonic_of(old.text) != mnemonic_of(edited_.lines[new_].text))
          expect_no_relocation(old);
        put_line(new_, &old, /*is_same=*/false);
      }
      return;
    }
    for (; old_ < old_end; ++old_) {
      expect_no_relocation(old_lines_[old_]);
      out_ += old_lines_[old_].before;
    }
    std::size_t labelled = new_end;
    while (labelled > new_ && !source_.is_labelled(labelled)) --labelled;
    for (; new_ < new_end; ++new_) {
      if (new_ == labelled && source_.is_labelled(new_) && old_ < old_lines_.size())
        out_ += std::exchange(old_lines_[old_].before, {});
      put_line(new_, nullptr, /*is_same=*/false);
    }
  }

  // Equal lines, some with a relocation, can be told apart only while they are as many as before.
  void check_order(std::size_t old_index, std::size_t new_index) {
    if (old_lines_[old_index].remarks.empty()) return;
    const auto [known, is_new] = counts_agree_.try_emplace(old_keys_[old_index]);
    if (is_new) {
      known->second = std::ranges::count(old_keys_, old_keys_[old_index]) ==
                      std::ranges::count(new_keys_, new_keys_[new_index]);
    }
    if (!known->second) expect_no_relocation(old_lines_[old_index]);
  }

  void expect_no_relocation(const OldLine& line) const {
    if (line.remarks.empty()) return;
    fail("near line ", source_.line_number(std::min(new_, source_.size() - 1)),
         ", it is unclear what has become of `", trim(line.text), line.remarks,
         "`; edit this kernel in the source style, which shows relocations");
  }

  void put_line(std::size_t index, const OldLine* old, bool is_same) {
    put(out_, old != nullptr ? old->before : "", source_.labels(index));
    source_.put_prefix(index, out_);
    if (!is_same || edited_.lines[index].text.empty()) {
      source_.put_exact_text(index, out_);
    } else if (source_.is_branch(index)) {
      put_branch(index, *old);
    } else {
      out_ += old->text;
    }
    put(out_, old != nullptr ? old->remarks : "", "\n");
  }

  // With labels, this style does not say whether a branch skips a control word.
  void put_branch(std::size_t index, const OldLine& old) {
    const std::string own_word = concat(" ", sass::kOwnWord, "(");
    std::string text;
    source_.put_text(index, text);
    if (!edited_.labels.empty() && old.text.find(own_word) != std::string_view::npos &&
        !text.ends_with(')'))
      text.insert(text.find_last_of(", \t") + 1, own_word) += ')';
    put(out_, text, old.hidden_bits());
  }

  const Bin2asmKernel& edited_;
  const isa::Table& table_;
  Bin2asmSource source_;
  sass::Printer printer_;
  sass::Code code_;
  TextBuffer old_listing_;
  std::string heading_;
  std::vector<OldLine> old_lines_;
  std::string ending_;
  std::vector<std::uint64_t> old_keys_;
  std::vector<std::uint64_t> new_keys_;
  std::unordered_map<std::uint64_t, bool> counts_agree_;
  std::size_t old_ = 0;  // the next line of each
  std::size_t new_ = 0;
  std::string out_;
};

}  // namespace

std::string merge_bin2asm(const Bin2asmKernel& edited, const Module& module, const Kernel& kernel,
                          const Table& table) {
  if (edited.lines.empty()) fail("this kernel has no instructions");
  return Merger(edited, module, kernel, table).run();
}

}  // namespace unkern::compat
