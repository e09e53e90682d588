#include "support/spelling.h"
#include "support/strings.h"
#include "target/amdgpu/code_object/yaml.h"
#include "target/amdgpu/listing/reader.h"
#include "text/expression.h"

namespace unkern::amdgpu {
namespace {

template <typename Action>
void for_each_line(std::string_view lines, Faults& faults, const Action& action) {
  while (!lines.empty()) {
    LineReader line(without_remark(take_line(lines)));
    if (line.done()) continue;
    faults.attempt([&] {
      action(line);
      line.expect_end();
    });
  }
}

template <typename Table>
[[noreturn]] void blame_unknown(std::string_view name, const Table& table, std::string_view noun) {
  std::vector<std::string_view> names;
  for (const auto& known : table) names.push_back(known.name);
  blame(name.data(), "there is no such ", noun, suggestion(name, names));
}

std::size_t read_directive(LineReader& line, const gcn::Processor& processor) {
  std::string_view name = line.token("a directive");
  if (!equal_ignoring_case(name.substr(0, kDirectivePrefix.size()), kDirectivePrefix))
    blame(name.data(), "expected an `.amdhsa_` directive or `", kDescriptorBlock.end, "`");
  name.remove_prefix(kDirectivePrefix.size());
  bool is_known = false;
  for (const Directive& directive : directives()) {
    if (!equal_ignoring_case(directive.name, name)) continue;
    if (directive.applies(processor)) return &directive - directives().data();
    is_known = true;
  }
  if (is_known) blame(name.data(), processor.name, " does not have this setting");
  blame_unknown(name, directives(), "setting");
}

}  // namespace

std::string text_metadata(std::string_view lines, bool has_padded_keys) {
  const std::string tidy = tidy_yaml(lines);
  std::string text;
  for (const std::string_view line : split(tidy, '\n')) {
    text += line;
    if (has_padded_keys && line.ends_with(':'))
      text.append(kKeyWidth - std::min(trim(line).size(), kKeyWidth - 1), ' ');
    text += '\n';
  }
  return text;
}

std::optional<Buffer> read_metadata_note(LineReader& line, std::string_view& lines) {
  const char* at = line.at();
  if (line.accept(kMetadataBlock.begin))
    return make_note(kMetadataNote, read_yaml(take_block(lines, kMetadataBlock, at)));
  if (!line.accept(kTextMetadataBlock.begin)) return {};
  const bool has_padded_keys = line.accept(kPaddedKeys);
  const std::string text =
      text_metadata(take_block(lines, kTextMetadataBlock, at), has_padded_keys);
  return make_note(kTextMetadataNote, as_bytes(text));
}

std::optional<gcn::Wave> stated_wave(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view text = take_line(lines);
    if (text.empty() || (text[0] != '.' && to_upper(text[0]) != 'E')) continue;
    LineReader line(without_remark(text));
    if (line.accept(".amdhsa_wavefront_size32") ||
        (line.accept("enable_wavefront_size32") && line.accept('=')))
      return evaluate(line.take_rest()) == 0 ? gcn::Wave::k64 : gcn::Wave::k32;
  }
  return {};
}

ListedDescriptor read_descriptor(Stated<std::string_view> lines, const TargetId& target,
                                 const std::function<gcn::RegisterCounts()>& used, Faults& faults,
                                 const Evaluator& evaluator) {
  Settings settings(target);
  const std::size_t earlier_faults = faults.list.size();
  for_each_line(lines.value, faults, [&](LineReader& line) {
    const char* at = line.at();
    const std::size_t index = read_directive(line, *target.processor);
    const Directive& directive = directives()[index];
    if (settings[index]) blame(at, "this block has said that already");
    const char* start = line.at();
    bool is_counted = false;
    const auto count = [&](std::string_view name) -> std::optional<std::int64_t> {
      is_counted = true;
      if (equal_ignoring_case(name, ".amdgcn.next_free_vgpr")) return used().vgprs;
      if (equal_ignoring_case(name, ".amdgcn.next_free_sgpr")) return used().sgprs;
      return {};
    };
    const std::string_view text = line.take_rest();
    const auto result = evaluator ? evaluator(text, count) : evaluate(text, count);
    if (!result)
      blame(start,
            "expected an expression of numbers, .amdgcn.next_free_vgpr and .amdgcn.next_free_sgpr");
    std::uint64_t value = *result;
    if (directive.name == "accum_offset" && is_counted)
      value = align_up(std::max<std::uint64_t>(value, 1), kAccumGranule);
    const std::uint64_t most = directive.bits.count != 0 ? directive.bits.most() : 0xffff;
    if (value > most) blame(start, "expected a number from 0 to ", most);
    settings[index] = value;
  });
  if (faults.list.size() != earlier_faults) return {lines.at, Buffer(kDescriptorSize)};
  if (const std::string problem = settings.problem(); !problem.empty()) blame(lines.at, problem);
  return {lines.at, settings.build(), settings.counts()};
}

ListedDescriptor read_old_header(Stated<std::string_view> lines, const TargetId& target,
                                 Faults& faults) {
  Buffer header = preset_old_header(*target.processor);
  for_each_line(lines.value, faults, [&](LineReader& line) {
    const std::string_view name = line.token("a key");
    const auto key = std::ranges::find_if(
        old_keys(), [&](const OldKey& known) { return equal_ignoring_case(known.name, name); });
    if (key == old_keys().end()) blame_unknown(name, old_keys(), "key");
    line.expect('=');
    key->bits.set(header, line.number(key->bits.count));
  });
  return {lines.at, std::move(header)};
}

void read_descriptor_bits(LineReader& line, Buffer& descriptor) {
  const char* at = line.at();
  if (!line.accept("bits")) blame(at, "expected `bits[HIGH:LOW]=VALUE`");
  line.expect('[');
  const unsigned high = line.unsigned_number(8 * descriptor.size() - 1);
  const unsigned low = line.accept(':') ? line.unsigned_number(high) : high;
  if (high - low >= 32) blame(at, "one line sets at most 32 bits");
  line.expect(']');
  line.expect('=');
  BitField{low, high - low + 1}.set(descriptor, line.number(high - low + 1));
  line.expect_end();
}

}  // namespace unkern::amdgpu
