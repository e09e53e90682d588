#include "target/amdgpu/code_object/contradictions.h"

namespace unkern::amdgpu {

using msgpack::Kind;
using msgpack::Value;

std::vector<std::string> find_flaws(const FunctionSymbol& kernel) {
  if (kernel.descriptor.size() != kDescriptorSize) return {};
  const Value& entry = kernel.metadata.entry;
  const Value all = entry[".args"];
  if (all.kind() != Kind::kArray && all.kind() != Kind::kNil)
    return {"its metadata's .args is no list"};
  std::vector<std::string> found;
  if (entry[".name"].text() != kernel.name) found.emplace_back("its metadata has another .name");
  if (!std::has_single_bit(entry[".kernarg_segment_align"].number()))
    found.emplace_back("its metadata's .kernarg_segment_align is no power of two");
  if (const std::uint64_t most = entry[".max_flat_workgroup_size"].number();
      most == 0 || most > 1024)
    found.emplace_back("its metadata's .max_flat_workgroup_size is not from 1 to 1024");
  const std::uint64_t size = entry[".kernarg_segment_size"].number();
  std::uint64_t end = 0;
  std::size_t number = 0;
  for (const Value& argument : all.items()) {
    const auto add = [&](const auto&... pieces) {
      found.push_back(concat("argument ", number, " of its metadata ", pieces...));
    };
    ++number;
    const Value offset = argument[".offset"];
    if (offset.kind() != Kind::kUnsigned || argument[".size"].kind() != Kind::kUnsigned ||
        argument[".value_kind"].kind() != Kind::kString) {
      add("lacks its .offset, .size or .value_kind");
      continue;
    }
    if (offset.number() < end) add("overlaps the one before it");
    end = offset.number() + argument[".size"].number();
    if (end > size) add("ends beyond the .kernarg_segment_size");
  }
  return found;
}

std::vector<std::string> find_contradictions(const FunctionSymbol& kernel, const TargetId& target) {
  const Value& entry = kernel.metadata.entry;
  if (kernel.descriptor.size() != kDescriptorSize || entry.kind() != Kind::kMap) return {};
  std::vector<std::string> found;
  const auto compare = [&](std::string_view key, std::uint64_t in_descriptor) {
    const Value value = entry[key];
    if (value.kind() == Kind::kNil) {
      found.push_back(concat("its metadata lacks ", key));
    } else if (value.number() != in_descriptor) {
      found.push_back(concat("its metadata's ", key, " is ", value.number(),
                             ", and its descriptor says ", in_descriptor));
    }
  };
  compare(".group_segment_fixed_size", kGroupSize.get(kernel.descriptor));
  compare(".private_segment_fixed_size", kPrivateSize.get(kernel.descriptor));
  compare(".wavefront_size", static_cast<unsigned>(wave_of(kernel.descriptor, *target.processor)));
  // A descriptor need not say it.
  if (const std::uint64_t size = kKernargSize.get(kernel.descriptor); size != 0)
    compare(".kernarg_segment_size", size);
  return found;
}

std::uint64_t declared_work_items(const Value& entry) {
  const std::vector<Value> required = entry[".reqd_workgroup_size"].items();
  return required.size() == 3 && required[0].number() != 0
             ? required[0].number() * required[1].number() * required[2].number()
             : entry[".max_flat_workgroup_size"].number();
}

}  // namespace unkern::amdgpu
