#include "target/amdgpu/listing/enlarge.h"

#include "support/fail.h"
#include "support/strings.h"
#include "target/amdgpu/listing/reader.h"
#include "target/amdgpu/listing/writer.h"
#include "text/expression.h"

namespace unkern::amdgpu {
namespace {

using RoomKind = ir::Room::Kind;

struct SizeSetting {
  BitField bits;
  std::string_view directive;
  std::string_view key;
};

// By the kind of room.
constexpr SizeSetting kSizeSettings[] = {
    {kKernargSize, ".amdhsa_kernarg_size", ".kernarg_segment_size"},
    {kGroupSize, ".amdhsa_group_segment_fixed_size", ".group_segment_fixed_size"},
    {kPrivateSize, ".amdhsa_private_segment_fixed_size", ".private_segment_fixed_size"}};

std::string_view block_of(const ir::Function& listed, const ir::DirectiveBlock& block) {
  const auto found = std::ranges::find_if(listed.marks, [&](const ir::Mark& mark) {
    return !mark.is_label && starts_with_name(mark.text, block.begin);
  });
  return found != listed.marks.end() ? found->text : std::string_view();
}

std::string with_setting(std::string_view block, std::string_view directive, std::uint64_t value) {
  std::string text = concat(take_line(block), "\n    ", directive, " ", value);
  while (!block.empty()) {
    const std::string_view line = take_line(block);
    if (!LineReader(line).accept(directive)) put(text, block.empty() ? "\n" : "\n    ", line);
  }
  return text;
}

// It goes behind the hidden arguments, whose offsets the code holds. ROCm's runtime places every
// argument by its offset, and counts only the others among those that a launch passes.
Buffer with_argument(const msgpack::Value& entry, std::uint64_t offset, const ir::Room& room) {
  constexpr std::string_view kAlignment = ".kernarg_segment_align";
  std::vector<Buffer> arguments;
  for (const msgpack::Value& old : entry[".args"].items())
    arguments.push_back(to_buffer(old.bytes()));
  Buffer& argument = arguments.emplace_back(msgpack::empty_map());
  argument = msgpack::Value(argument).with(".offset", msgpack::number(offset));
  argument = msgpack::Value(argument).with(".size", msgpack::number(room.size));
  argument = msgpack::Value(argument).with(".value_kind", msgpack::string("by_value"));
  const std::uint64_t alignment =
      std::max<std::uint64_t>(entry[kAlignment].number(), room.alignment);
  return msgpack::Value(entry.with(".args", msgpack::array(arguments)))
      .with(kAlignment, msgpack::number(alignment));
}

// Whether an instruction accesses LDS from `end` on, or computes with that number. Before gfx9, m0
// takes it as a limit.
bool leads_behind(const ir::Function& lifted, ir::Index index, std::int64_t end) {
  constexpr std::string_view kOffset = "offset:";
  const ir::Instruction& instruction = lifted.instructions[index];
  const ir::Opcode* opcode = instruction.opcode;
  if (opcode == nullptr || opcode->properties == nullptr || instruction.flow != ir::Flow::kNext)
    return false;
  const bool is_access =
      opcode->mnemonic.starts_with("ds_") && lifted.target->may_access(*opcode, "shared");
  if (!is_access && (end == 0 || !opcode->properties->memory.empty())) return false;
  const std::string text = lifted.target->text_of(lifted, index);
  std::int64_t offset = 0;
  for (std::string_view word : split(text, ' ')) {
    if (word == "m0,") return false;
    if (word.starts_with(kOffset)) offset = parse_integer(word.substr(kOffset.size())).value_or(0);
    if (!is_access && parse_integer(take_until(word, ',')) == end) return true;
  }
  return is_access && offset >= end;
}

}  // namespace

ir::Enlargement enlarge(const ir::Function& listed, const ir::Room& room) {
  const FunctionInfo& own = info_of(listed);
  const Bytes descriptor = own.descriptor_bytes();
  if (descriptor.size() != kDescriptorSize)
    fail("only a kernel with an `", kDescriptorBlock.begin, "` block can get more room");
  if (room.kind == RoomKind::kFrame && kDynamicStack.get(descriptor) != 0)
    fail("its stack is dynamic, and would run into anything behind its frame");
  if (room.kind == RoomKind::kParameter && !own.metadata)
    fail("it has no metadata, in which an argument could be described");

  const auto& [bits, directive, key] = kSizeSettings[static_cast<std::size_t>(room.kind)];
  const msgpack::Value entry =
      own.metadata ? msgpack::Value(own.metadata->value) : msgpack::Value();
  std::uint64_t end = std::max(bits.get(descriptor), entry[key].number());
  if (room.kind == RoomKind::kParameter) {
    for (const msgpack::Value& argument : entry[".args"].items())
      end = std::max(end, argument[".offset"].number() + argument[".size"].number());
  }
  const std::uint64_t offset = align_up(end, room.alignment);
  const std::uint64_t size = align_up(offset + room.size, 4);
  if (size > bits.most()) fail(size, " bytes are more than a descriptor can say");

  const std::string_view block = block_of(listed, kDescriptorBlock);
  ir::Enlargement result{static_cast<std::uint32_t>(offset),
                         {{block, with_setting(block, directive, size)}}};
  if (!own.metadata) return result;
  Buffer metadata = entry.with(key, msgpack::number(size));
  if (room.kind == RoomKind::kParameter)
    metadata = with_argument(msgpack::Value(metadata), offset, room);
  TextBuffer text;
  if (!write_metadata(msgpack::Value(metadata), text)) fail("its metadata cannot be printed");
  result.directives.emplace_back(block_of(listed, kMetadataBlock), trim(text.view()));
  return result;
}

// OpenCL's local arguments are no such sign, since the runtime puts them behind the static part.
void refuse_dynamic_lds(const ir::Function& lifted, const Kernel& kernel) {
  const auto has_argument = [&](std::string_view kind) {
    return std::ranges::count(kernel.parameters, kind, &Parameter::kind) != 0;
  };
  const auto refuse = [](std::string_view sign) {
    fail("it seems to use dynamic LDS, which starts where the new bytes would lie: ", sign,
         "; if it does not, raise .amdhsa_group_segment_fixed_size in its listing");
  };
  if (has_argument("hidden_dynamic_lds_size")) refuse("a hidden argument gives its size");
  if (has_argument("dynamic_shared_pointer")) return;
  for (ir::Index i = 0; i < lifted.instructions.size(); ++i) {
    if (leads_behind(lifted, i, kernel.shared))
      refuse(concat("it has `", lifted.target->text_of(lifted, i), "`"));
  }
}

}  // namespace unkern::amdgpu
