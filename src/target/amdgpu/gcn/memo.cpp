#include "target/amdgpu/gcn/memo.h"

namespace unkern::gcn {
namespace {

constexpr std::size_t kMostText = 512 << 10;

// Some instructions are also the first half of a longer one.
bool may_go_on(const Table& table, const Instruction& instruction) {
  const std::uint32_t first = instruction.word.get(0, 32);
  const Bucket& bucket = table.bucket(table.node(first), first);
  const std::uint64_t own = ~std::uint64_t{0} >> (instruction.size == 4 ? 32 : 0);
  for (const std::uint32_t index : table.indices({bucket.forms, bucket.count})) {
    const Form& form = table.form(index);
    if (&form == instruction.form) break;
    if (form.size > instruction.size &&
        ((instruction.word.parts[0] ^ form.value[0]) & form.mask[0] & own) == 0)
      return true;
  }
  return false;
}

}  // namespace

const Memo::Entry Memo::kUnknown;

Memo::Memo(const Decoder& decoder, Print print)
    : decoder_(decoder), print_(std::move(print)), sizes_(1 << kBits, 4), entries_(1 << kBits) {
  texts_.reserve(kMostText + kMostText / 8);  // untouched, it costs nothing
}

std::string_view Memo::branch(Bytes code, const Printer& printer) {
  constexpr std::string_view kTarget = ".L";
  const auto upper = read_at<std::uint16_t>(code, 2, "branch");
  auto& [known, start] = branches_[upper % branches_.size()];
  if (known == upper) return start;
  const Instruction instruction = decoder_.decode(code);
  TextBuffer text;
  const bool is_usual = instruction.size == 4 && printer.print_source(instruction, text, kTarget) &&
                        text.view().ends_with(kTarget);
  known = upper;
  return start = text.view().substr(0, is_usual ? text.size() - kTarget.size() : 0);
}

const Memo::Entry& Memo::add(Bytes code) {
  const Instruction instruction = decoder_.decode(code);
  if (instruction.form == nullptr || instruction.size > kLongest) return kUnknown;
  const Key key(code, instruction.size);
  Entry& entry = entries_[key.place()];
  if (entry.key == key) return entry;
  if (may_go_on(decoder_.table(), instruction)) return kUnknown;
  if (texts_.size() > kMostText) {
    std::ranges::fill(entries_, kUnknown);
    texts_.clear();
  }
  const std::size_t start = texts_.size();
  if (deals_in_addresses(instruction.role) || !print_(instruction, texts_)) texts_.truncate(start);
  texts_.reserve(kStep);
  return entry = {key, static_cast<std::uint32_t>(start),
                  static_cast<std::uint32_t>(texts_.size() - start)};
}

}  // namespace unkern::gcn
