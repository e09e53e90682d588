#include "compat/clrx/hsa_style.h"

#include "support/fail.h"
#include "target/amdgpu/code_object/descriptor.h"

namespace unkern::clrx {
namespace {

using Region = Rocm::Region;

// amd_kernel_code_t, up to its control directives.
struct Header {
  std::uint32_t version[2];
  std::uint16_t machine[4];
  std::uint64_t entry_offset, prefetch_offset, prefetch_size, scratch_backing;
  std::uint32_t rsrc1, rsrc2, properties, private_size, group_size, gds_size;
  std::uint64_t kernarg_size;
  std::uint32_t fbarriers;
  std::uint16_t sgprs, vgprs;
  struct Range {
    std::uint16_t first, count;
  } reserved_vgprs, reserved_sgprs;
  std::uint16_t debug_offset_sgpr, debug_buffer_sgpr;
  std::uint8_t kernarg_align, group_align, private_align, wave_size;  // as powers of two
  std::uint32_t call_convention, unused[3];
  std::uint64_t loader_symbol;
};
static_assert(sizeof(Header) == kHeaderSize / 2);

void write_range(std::string_view name, Header::Range range, Writer& out) {
  if (range.count != 0)
    out.setting(name, range.first, ", ", static_cast<std::uint16_t>(range.first + range.count - 1));
}

void write_properties(std::uint32_t properties, Writer& out) {
  constexpr Flag kFeatures[] = {{19, "use_ptr64"},
                                {20, "use_dynamic_call_stack"},
                                {21, "use_debug_enabled"},
                                {22, "use_xnack_enabled"}};
  write_sgprs_wanted(properties, out);
  if (const std::string counts = axes(properties >> 7); !counts.empty())
    out.setting("use_grid_workgroup_count", counts);
  out.flags(properties, {{{16, "use_ordered_append_gds"}}});
  out.setting("private_elem_size", 2U << (properties >> 17 & 3));
  out.flags(properties, kFeatures);
}

class SharedCodeWriter {
 public:
  SharedCodeWriter(SharedCode& section, Writer& out)
      : section_(section),
        out_(out),
        printer_(out.begin_code()),
        header_size_(section.descriptors ? 0 : kHeaderSize) {}

  void write() {
    std::vector<Region>& regions = section_.regions;
    std::ranges::stable_sort(regions, {}, &Region::offset);
    const Data before = part(0, regions.empty() ? section_.code.size() : regions[0].offset);
    if (out_.options.code) printer_.scan(before, 0);
    for (const Region& region : regions) announce(region);
    for (const Relocation& relocation : section_.relocations) printer_.add(relocation);

    out_.line(".text");
    if (out_.options.code && !before.empty()) write_code(before, 0);
    for (auto region = regions.begin(); region != regions.end(); ++region) {
      const bool is_last = region + 1 == regions.end();
      const Data whole = part(region->offset, is_last ? section_.code.size() : region[1].offset);
      write_labels_to(region->offset);
      region->kind == Region::Kind::kData ? write_data(*region, whole)
                                          : write_kernel(*region, whole);
    }
    if (regions.empty()) return;
    const Region& last = regions.back();
    const std::uint64_t end =
        last.kind == Region::Kind::kData ? last.offset + last.size : section_.code.size();
    write_labels_to(end);
    if (out_.options.code) printer_.print_last_labels(end);
  }

 private:
  Data part(std::uint64_t start, std::uint64_t end) const {
    return slice(section_.code, start, end - start, "code");
  }

  void announce(const Region& region) {
    printer_.add(Label{region.offset, std::string(region.name)});
    if (region.kind == Region::Kind::kData) return;
    if (region.size < header_size_)
      fail("kernel ", quote_name(region.name), " is too short to start with a header");
    const std::uint64_t start = region.offset + header_size_;
    if (out_.options.code) printer_.scan(part(start, region.offset + region.size), start);
  }

  // After data that is left out, the style says the labels since the last code once more.
  void write_labels_to(std::uint64_t offset) {
    printer_.skip_labels_to(first_label_);
    printer_.print_labels_to(offset);
  }

  void write_code(Data code, std::uint64_t start) {
    printer_.print(code, start);
    printer_.print_labels_to(start + code.size());
    first_label_ = start + code.size() + 1;
  }

  void write_data(const Region& region, Data bytes) {
    if (!out_.options.data) return;
    out_.line(".global ", printable(region.name));
    out_.bytes(bytes);
    first_label_ = region.offset + 1;
  }

  void write_kernel(const Region& region, Data bytes) {
    const Data header = slice(bytes, 0, header_size_, "header");
    if (out_.options.config && !header.empty()) {
      out_.line(".skip ", header.size());
    } else if (out_.options.metadata) {
      out_.bytes(header);
    }
    first_label_ = region.offset + bytes.size() + 1;
    if (!out_.options.code) return;
    if (region.descriptor) {
      const Data descriptor = slice(section_.descriptors.value(), *region.descriptor,
                                    amdgpu::kDescriptorSize, "descriptor");
      printer_.set_wave32(amdgpu::kWave32.get(descriptor) != 0);
    }
    write_code(bytes.subspan(header_size_), region.offset + header_size_);
  }

  SharedCode& section_;
  Writer& out_;
  CodePrinter& printer_;
  std::size_t header_size_;
  std::uint64_t first_label_ = 0;  // where those start that are yet to be said
};

}  // namespace

void Resources::write_registers(unsigned vgpr_granule) const {
  out.dimensions(second, prefix);
  out.setting(name("sgprsnum"), std::min(((first >> 6 & 15) + 1) * 8, out.gpu.most_sgprs()));
  out.setting(name("vgprsnum"), ((first & 63) + 1) * vgpr_granule);
}

void Resources::write_modes() const {
  constexpr Flag kModes[] = {
      {20, "privmode"}, {22, "debugmode"}, {21, "dx10clamp"}, {23, "ieeemode"}};
  out.flags(first, kModes, prefix);
  out.flags(second, {{{10, "tgsize"}}}, prefix);
}

void Resources::write_rest() const {
  out.setting(name("floatmode"), Digits{first >> 12 & 0xff, 2});
  out.setting(name("priority"), first >> 10 & 3);
  // The style takes these from the first word, though the hardware has them in the second.
  out.exceptions(first, prefix);
  out.setting_unless_zero(name("localsize"),
                          (second >> 15 & 0x1ff) * (out.gpu.processor.major == 6 ? 256 : 512));
  out.setting(name("userdatanum"), second >> 1 & 31);
}

void Resources::write_words() const {
  out.setting(name("pgmrsrc1"), Digits{first, 8});
  out.setting(name("pgmrsrc2"), Digits{second, 8});
}

void write_sgprs_wanted(std::uint32_t properties, Writer& out) {
  constexpr Flag kWanted[] = {
      {0, "private_segment_buffer"}, {1, "dispatch_ptr"}, {2, "queue_ptr"},
      {3, "kernarg_segment_ptr"},    {4, "dispatch_id"},  {5, "flat_scratch_init"},
      {6, "private_segment_size"}};
  out.flags(properties, kWanted, "use_");
}

void write_header(Data bytes, Writer& out, std::string_view prefix) {
  const auto header = unkern::read_at<Header>(bytes, 0, "header");
  const Resources resources{header.rsrc1, header.rsrc2, out, prefix};
  resources.write_registers(4);
  resources.write_modes();
  resources.write_rest();
  resources.write_words();
  out.setting("codeversion", join(header.version, ", "));
  out.setting("machine", join(header.machine, ", "));
  out.setting("kernel_code_entry_offset", Hex{header.entry_offset});
  if (header.prefetch_offset != 0)
    out.setting("kernel_code_prefetch_offset", Hex{header.prefetch_offset});
  out.setting_unless_zero("kernel_code_prefetch_size", header.prefetch_size);
  out.setting_unless_zero("max_scratch_backing_memory", header.scratch_backing);
  write_properties(header.properties, out);
  out.setting_unless_zero("workitem_private_segment_size", header.private_size);
  out.setting_unless_zero("workgroup_group_segment_size", header.group_size);
  out.setting_unless_zero("gds_segment_size", header.gds_size);
  out.setting_unless_zero("kernarg_segment_size", header.kernarg_size);
  out.setting_unless_zero("workgroup_fbarrier_count", header.fbarriers);
  out.setting_unless_zero("wavefront_sgpr_count", header.sgprs);
  out.setting_unless_zero("workitem_vgpr_count", header.vgprs);
  write_range("reserved_vgprs", header.reserved_vgprs, out);
  write_range("reserved_sgprs", header.reserved_sgprs, out);
  out.setting_unless_zero("debug_wavefront_private_segment_offset_sgpr", header.debug_offset_sgpr);
  out.setting_unless_zero("debug_private_segment_buffer_sgpr", header.debug_buffer_sgpr);
  out.setting("kernarg_segment_align", 1U << header.kernarg_align % 32);
  out.setting("group_segment_align", 1U << header.group_align % 32);
  out.setting("private_segment_align", 1U << header.private_align % 32);
  out.setting("wavefront_size", 1U << header.wave_size % 32);
  out.setting("call_convention", Hex{header.call_convention});
  if (header.loader_symbol != 0)
    out.setting("runtime_loader_kernel_symbol", Hex{header.loader_symbol});
  out.block("    .control_directive",
            slice(bytes, sizeof header, kHeaderSize - sizeof header, "header"));
}

void write_shared_code(SharedCode section, Writer& out) { SharedCodeWriter(section, out).write(); }

}  // namespace unkern::clrx
