#include "compat/bin2asm_source.h"

#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/listing/branch_text.h"
#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/prefix.h"
#include "target/targets.h"
#include "text/operands.h"

namespace unkern::compat {

Bin2asmSource::Bin2asmSource(const Bin2asmKernel& kernel, const isa::Table& table)
    : kernel_(kernel),
      table_(table),
      layout_(sass::generation_of(kernel.arch).layout),
      labels_(size() + 1),
      branches_(size()) {
  for (const auto& [line, name] : kernel.labels) put(labels_[line], name, ": ");
  for (std::size_t i = 0; i < size(); ++i) find_target(i);
}

// A number is an address in the listing as it stands, as it is for asm2bin.
void Bin2asmSource::find_target(std::size_t index) {
  const std::string_view text = kernel_.lines[index].text;
  const std::string_view name = mnemonic_in(text);
  if (!nvidia::takes_target(table_, name)) return;
  const std::size_t last = text.find_last_of(", \t") + 1;
  const std::string_view operand = text.substr(last);
  if (equal_ignoring_case(name, "BRX") && operand.starts_with('-')) {
    const std::string_view head = text.substr(0, text.find_last_not_of(", \t", last - 1) + 1);
    branches_[index] = concat(head, " .start");
    return;
  }
  branches_[index] = text;
  const auto address = isa::parse_hex(operand);
  if (!address || equal_ignoring_case(name, "BRX") ||
      *address > kernel_.lines.back().address + sizeof(std::uint64_t))
    return;
  const auto target = std::ranges::lower_bound(kernel_.lines, *address, {}, &Bin2asmLine::address);
  const std::size_t place = target - kernel_.lines.begin();
  targets_.emplace_hint(targets_.end(), index, Target{isa::low_half(*address), place});
  const std::string label = concat(".A", place);
  if (!labels_[place].ends_with(label + ": ")) put(labels_[place], label, ": ");
  const bool skips = place < size() && target->follows_control_word && target->address == *address;
  branches_[index] =
      concat(text.substr(0, last), skips ? concat(sass::kOwnWord, "(", label, ")") : label);
}

void Bin2asmSource::put_heading(std::string& out) const {
  put(out, ".target ", kernel_.arch, " ", kLegacySpellings, "\n");
  if (!kernel_.name.empty()) put(out, ".kernel ", quote_name(kernel_.name), "\n");
}

void Bin2asmSource::put_resources(std::string& out) const {
  if (kernel_.shared) put(out, ".shared ", *kernel_.shared, "\n");
  if (kernel_.frame) put(out, ".frame ", *kernel_.frame, "\n");
  if (kernel_.stack) put(out, ".stack ", *kernel_.stack, "\n");
}

void Bin2asmSource::put_prefix(std::size_t index, std::string& out) const {
  const Bin2asmLine& line = kernel_.lines[index];
  std::array<char, sass::Control::kPrefixRoom> prefix{};
  if (line.control)
    out.append(prefix.data(),
               sass::write_prefix(prefix.data(), line.whole_word(), layout_.scheduling));
  out += ' ';
}

void Bin2asmSource::put_text(std::size_t index, std::string& out) const {
  const Bin2asmLine& line = kernel_.lines[index];
  if (line.text.empty()) return put(out, sass::raw_text(line.whole_word(), layout_));
  out += is_branch(index) ? branches_[index] : line.text;
}

void Bin2asmSource::put_exact_text(std::size_t index, std::string& out) const {
  const Bin2asmLine& line = kernel_.lines[index];
  const auto text = line.word && !is_branch(index)
                        ? isa::vendor_text(table_, line.whole_word(), line.address)
                        : std::nullopt;
  if (!text || trim(*text) != line.text) return put_text(index, out);
  out += sass::raw_text(line.whole_word(), layout_, ".inst.plain");
}

std::string bin2asm_as_source(std::string_view text, const AssembleOptions& options) {
  const std::string arch = options.default_arch.empty() && options.table
                               ? std::string(options.table->arch())
                               : options.default_arch;
  std::string out;
  out.reserve(2 * text.size());
  std::size_t number = 1;
  for (const Bin2asmKernel& kernel : read_bin2asm(text, options.name, arch)) {
    const auto place = [&] {
      return concat(options.name, ":", std::max(kernel.arch_line, kernel.first_line));
    };
    if (kernel.arch.empty())
      fail(place(), ": an `//Arch:` line must come first, or else give --arch");
    const Table table =
        within(place, [&] { return target::choose_table(options.table, kernel.arch); });
    const Bin2asmSource source(kernel, table.impl());

    const std::size_t start = out.size();
    if (kernel.arch_line != 0 || !kernel.name.empty()) source.put_heading(out);
    source.put_resources(out);
    number += std::count(out.begin() + static_cast<std::ptrdiff_t>(start), out.end(), '\n');
    for (std::size_t i = 0; i < source.size(); ++i, ++number) {
      for (; number < source.line_number(i); ++number) out += '\n';
      out += source.labels(i);
      source.put_prefix(i, out);
      source.put_exact_text(i, out);
      out += '\n';
    }
    put(out, source.labels(source.size()), "\n");
    ++number;
  }
  return out;
}

}  // namespace unkern::compat
