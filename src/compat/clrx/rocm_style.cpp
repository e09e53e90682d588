#include <map>
#include <set>

#include "compat/clrx/hsa_style.h"
#include "support/fail.h"
#include "support/source.h"
#include "support/strings.h"
#include "target/amdgpu/code_object/descriptor.h"
#include "target/amdgpu/code_object/yaml.h"

namespace unkern::clrx {
namespace {

using amdgpu::msgpack::Kind;
using amdgpu::msgpack::Value;

/// The two versions of metadata have the same values under other keys, and in other letter case:
/// `ValueKind: ByValue` became `.value_kind: by_value`.
struct Key {
  std::string_view in_yaml;
  std::string_view in_msgpack;
};

std::string folded(std::string_view name) {
  std::string letters;
  for (const unsigned char c : trim(name)) {
    if (c != '_') letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

std::string short_kind(const std::string& kind) {
  constexpr std::pair<std::string_view, std::string_view> kKinds[] = {
      {"", "value"},
      {"byvalue", "value"},
      {"globalbuffer", "globalbuf"},
      {"dynamicsharedpointer", "dynshptr"},
      {"hiddenglobaloffsetx", "gox"},
      {"hiddenglobaloffsety", "goy"},
      {"hiddenglobaloffsetz", "goz"},
      {"hiddenprintfbuffer", "printfbuf"},
      {"hiddendefaultqueue", "defqueue"},
      {"hiddencompletionaction", "complact"}};
  for (const auto& [name, abbreviation] : kKinds) {
    if (kind == name) return std::string(abbreviation);
  }
  constexpr std::string_view kHidden = "hidden";
  return printable(kind.substr(kind.starts_with(kHidden) ? kHidden.size() : 0));
}

class MetadataWriter {
 public:
  MetadataWriter(const Rocm& container, Writer& out)
      : is_msgpack_(container.metadata_is_msgpack), out_(out) {
    const std::string_view text = as_text(container.metadata);
    try {
      if (!is_msgpack_) converted_ = amdgpu::read_yaml(text.substr(0, text.find('\0')));
    } catch (const Fault& fault) {
      fail("metadata: ", fault.problem);
    }
    root_ = Value(is_msgpack_ ? container.metadata : converted_);
    for (const Value& kernel : get(root_, {"Kernels", "amdhsa.kernels"}).items())
      kernels_.emplace(text_of(get(kernel, {"Name", ".name"})), kernel);
  }

  void write_heading() {
    out_.line(".md_version ", join(numbers<2>(get(root_, {"Version", "amdhsa.version"})), ", "));
    for (const Value& item : get(root_, {"Printf", "amdhsa.printf"}).items())
      write_printf(item.text());
  }

  void write_kernel(std::string_view name) {
    const auto found = kernels_.find(name);
    if (found == kernels_.end()) return;
    const Value& kernel = found->second;
    out_.line("    .config");
    out_.setting("md_symname", Quoted{text_of(get(kernel, {"SymbolName", ".symbol"}))});
    const Value version = get(kernel, {"LanguageVersion", ".language_version"});
    out_.setting("md_language", Quoted{text_of(get(kernel, {"Language", ".language"}))},
                 version.kind() == Kind::kNil ? "" : ", " + join(numbers<2>(version), ", "));
    write_attributes(is_msgpack_ ? kernel : kernel["Attrs"]);
    write_properties(is_msgpack_ ? kernel : kernel["CodeProps"]);
    for (const Value& argument : get(kernel, {"Args", ".args"}).items()) write_argument(argument);
  }

 private:
  Value get(const Value& map, Key key) const {
    const std::string_view name = is_msgpack_ ? key.in_msgpack : key.in_yaml;
    return name.empty() ? Value() : map[name];
  }

  // YAML takes a name such as `true` for something else.
  static std::string text_of(const Value& value) {
    if (value.kind() == Kind::kBool) return is_true(value) ? "true" : "false";
    return value.kind() == Kind::kUnsigned ? concat(value.number()) : std::string(value.text());
  }
  // clrxasm writes -1 or -2, as 32 or 64 bits, for a number that it was not told.
  static bool is_given(const Value& value) {
    return value.kind() == Kind::kUnsigned && (value.number() | 1) != UINT32_MAX &&
           (value.number() | 1) != UINT64_MAX;
  }
  static bool is_true(const Value& value) {
    return amdgpu::msgpack::read_head(value.bytes(), 0).number != 0;
  }

  template <std::size_t kCount>
  static std::array<std::uint32_t, kCount> numbers(const Value& list) {
    std::array<std::uint32_t, kCount> result{};
    const std::vector<Value> items = list.items();
    for (std::size_t i = 0; i < std::min(kCount, items.size()); ++i) result[i] = items[i].number();
    return result;
  }

  // "ID:COUNT:SIZE:...:FORMAT"
  void write_printf(std::string_view text) {
    const auto take = [&] {
      const auto number = parse_number<std::uint32_t>(trim(take_until(text, ':')));
      if (!number) fail("metadata: a printf format lacks one of its numbers");
      return *number;
    };
    std::vector<std::uint32_t> all = {take()};
    for (std::uint32_t count = take(); count > 0; --count) all.push_back(take());
    out_.line(".printf ", join(all, ", "), ", ", Quoted{text});
  }

  void write_attributes(const Value& map) {
    constexpr std::pair<std::string_view, Key> kAttributeKeys[] = {
        {"vectypehint", {"VecTypeHint", ".vec_type_hint"}}, {"runtime_handle", {"RuntimeHandle"}}};
    out_.sizes_unless_zero("reqd_work_group_size",
                           numbers<3>(get(map, {"ReqdWorkGroupSize", ".reqd_workgroup_size"})));
    out_.sizes_unless_zero("work_group_size_hint",
                           numbers<3>(get(map, {"WorkGroupSizeHint", ".workgroup_size_hint"})));
    for (const auto& [directive, key] : kAttributeKeys) {
      if (const std::string name = text_of(get(map, key)); !name.empty())
        out_.setting(directive, printable(name));
    }
  }

  void write_properties(const Value& map) {
    constexpr std::pair<std::string_view, Key> kNumbers[] = {
        {"md_kernarg_segment_size", {"KernargSegmentSize", ".kernarg_segment_size"}},
        {"md_kernarg_segment_align", {"KernargSegmentAlign", ".kernarg_segment_align"}},
        {"md_group_segment_fixed_size", {"GroupSegmentFixedSize", ".group_segment_fixed_size"}},
        {"md_private_segment_fixed_size",
         {"PrivateSegmentFixedSize", ".private_segment_fixed_size"}},
        {"md_wavefront_size", {"WavefrontSize", ".wavefront_size"}},
        {"md_sgprsnum", {"NumSGPRs", ".sgpr_count"}},
        {"md_vgprsnum", {"NumVGPRs", ".vgpr_count"}},
        {"spilledsgprs", {"NumSpilledSGPRs", ".sgpr_spill_count"}},
        {"spilledvgprs", {"NumSpilledVGPRs", ".vgpr_spill_count"}},
        {"max_flat_work_group_size", {"MaxFlatWorkGroupSize", ".max_flat_workgroup_size"}}};
    for (const auto& [directive, key] : kNumbers) {
      if (const Value value = get(map, key); is_given(value))
        out_.setting(directive, value.number());
    }
    out_.sizes_unless_zero("fixed_work_group_size", numbers<3>(get(map, {"FixedWorkGroupSize"})));
  }

  void write_argument(const Value& map) {
    constexpr std::pair<std::string_view, Key> kQualifiers[] = {
        {" const", {"IsConst", ".is_const"}},
        {" restrict", {"IsRestrict", ".is_restrict"}},
        {" volatile", {"IsVolatile", ".is_volatile"}},
        {" pipe", {"IsPipe", ".is_pipe"}}};
    const auto word = [&](Key key, std::string_view usual) {
      const std::string text = folded(get(map, key).text());
      return text.empty() ? std::string(usual) : printable(text);
    };
    const auto access = [&](Key key) {
      std::string text = word(key, "default");
      if (text.starts_with("read") || text.starts_with("write"))
        text.insert(text[0] == 'r' ? 4 : 5, "_");
      return text;
    };
    const std::string kind = short_kind(folded(get(map, {"ValueKind", ".value_kind"}).text()));
    const bool has_access = kind == "image" || kind == "pipe";
    std::string rest =
        concat(get(map, {"Size", ".size"}).number(), ", ", get(map, {"Align", ".offset"}).number(),
               ", ", kind, ", ", word({"ValueType", ".value_type"}, "struct"));
    if (kind == "dynshptr")
      unkern::put(rest, ", ", get(map, {"PointeeAlign", ".pointee_align"}).number());
    if (kind == "dynshptr" || kind == "globalbuf")
      unkern::put(rest, ", ", word({"AddrSpaceQual", ".address_space"}, "none"));
    if (has_access) unkern::put(rest, ", ", access({"AccQual", ".access"}));
    if (has_access || kind == "globalbuf")
      unkern::put(rest, ", ", access({"ActualAccQual", ".actual_access"}));
    for (const auto& [qualifier, key] : kQualifiers) {
      if (const Value value = get(map, key); value.kind() != Kind::kString && is_true(value))
        rest += qualifier;
    }
    out_.setting("arg", printable(text_of(get(map, {"Name", ".name"}))), ", ",
                 Quoted{text_of(get(map, {"TypeName", ".type_name"}))}, ", ", rest);
  }

  bool is_msgpack_;
  Writer& out_;
  Buffer converted_;
  Value root_;
  std::map<std::string, Value, std::less<>> kernels_;
};

void write_descriptor(Data bytes, Writer& out) {
  const auto word = [&](unsigned first_bit) {
    return static_cast<std::uint32_t>(amdgpu::BitField{first_bit, 32}.get(bytes));
  };
  const bool is_gfx10 = out.gpu.processor.major >= 10;
  const Resources resources{word(amdgpu::kRsrc1), word(amdgpu::kRsrc2), out};
  resources.write_registers(is_gfx10 ? 8 : 4);
  if (is_gfx10) out.setting("shared_vgprs", (word(amdgpu::kRsrc3) & 15) * 8);
  resources.write_modes();
  resources.write_rest();
  resources.write_words();
  if (is_gfx10) out.setting("pgmrsrc3", Digits{word(amdgpu::kRsrc3), 8});
  out.setting("group_segment_fixed_size", amdgpu::kGroupSize.get(bytes));
  out.setting("private_segment_fixed_size", amdgpu::kPrivateSize.get(bytes));
  out.setting("kernel_code_entry_offset", Hex{amdgpu::kEntryOffset.get(bytes)});
  write_sgprs_wanted(word(amdgpu::kProperties), out);
  if (amdgpu::kWave32.get(bytes) != 0) out.setting("use_wave32");
}

void write_heading(const Rocm& container, Writer& out) {
  out.line(".arch_minor ", container.minor);
  out.line(".arch_stepping ", container.stepping);
  if (container.flags != 0) out.line(".eflags ", container.flags);
  if (container.has_descriptors || !container.has_config_section)
    out.line(container.has_descriptors ? ".llvm10binfmt" : ".newbinfmt");
  if (container.metadata_is_msgpack) out.line(".metadatav3");
  if (!container.target.empty()) out.line(".target ", Quoted{container.target});
  for (const Rocm::GotSymbol& symbol : container.got) {
    const std::string name = printable(symbol.name);
    if (symbol.offset) out.line(".global ", name, "\n", name, " = .gdata + ", *symbol.offset);
    out.line(".gotsym ", name);
  }
}

// A descriptor that is shown as directives only has its place kept.
void write_global_data(const Rocm& container, Writer& out) {
  std::set<std::uint64_t> descriptors;
  for (const Rocm::Region& region : container.regions) {
    if (region.descriptor && out.options.config) descriptors.insert(*region.descriptor);
  }
  out.line(".globaldata\n.gdata:");
  std::uint64_t done = 0;
  for (const std::uint64_t offset : descriptors) {
    out.bytes(slice(container.global_data, done, offset - done, "descriptor"), Depth::kSection);
    out.line(".skip ", amdgpu::kDescriptorSize);
    done = offset + amdgpu::kDescriptorSize;
  }
  out.bytes(slice(container.global_data, done, container.global_data.size() - done, "descriptor"),
            Depth::kSection);
}

void write_config(const Rocm& container, const Rocm::Region& kernel, Writer& out) {
  if (container.has_descriptors && !kernel.descriptor) return;
  out.line("    .config");
  if (!container.has_descriptors)
    return write_header(slice(container.code, kernel.offset, kHeaderSize, "header"), out);
  write_descriptor(
      slice(container.global_data, *kernel.descriptor, amdgpu::kDescriptorSize, "descriptor"), out);
}

}  // namespace

void write(const Rocm& container, Writer& out) {
  using RegionKind = Rocm::Region::Kind;
  write_heading(container, out);
  if (out.options.data && !container.global_data.empty()) write_global_data(container, out);
  std::optional<MetadataWriter> metadata;
  if (!container.metadata.empty() && out.options.config) {
    metadata.emplace(container, out).write_heading();
  } else if (!container.metadata.empty() && out.options.metadata) {
    out.line(".metadata");
    out.text(as_text(container.metadata), Depth::kSection);
  }
  for (const Rocm::Region& region : container.regions) {
    if (region.kind == RegionKind::kData) continue;
    out.line(".kernel ", printable(region.name));
    if (region.kind == RegionKind::kFunction) out.line("    .fkernel");
    if (out.options.config) write_config(container, region, out);
    if (metadata) metadata->write_kernel(region.name);
    out.flush_if_large();
  }
  if (container.code.empty()) return;
  const auto descriptors =
      container.has_descriptors ? std::optional(container.global_data) : std::nullopt;
  write_shared_code({container.code, container.regions, {}, descriptors}, out);
}

}  // namespace unkern::clrx
