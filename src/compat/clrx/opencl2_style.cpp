#include <map>
#include <set>

#include "compat/clrx/hsa_style.h"
#include "support/fail.h"

namespace unkern::clrx {
namespace {

// The middle of an amd_kernel_code_t, as these drivers fill it in.
struct Setup {
  static constexpr std::size_t kOffset = 48;

  std::uint32_t rsrc1, rsrc2;
  std::uint16_t sgprs_wanted, features;
  std::uint32_t scratch_size, local_size, gds_size, unused[3];
  std::uint16_t all_sgprs, all_vgprs;
  std::uint32_t vgprs, sgprs;
};

void write_attributes(const OpenCl2::Attributes& attributes, Writer& out) {
  out.sizes_unless_zero("cws", attributes.required_group_size);
  out.sizes_unless_zero("work_group_size_hint", attributes.group_size_hint);
  if (!attributes.vector_type_hint.empty())
    out.setting("vectypehint", printable(attributes.vector_type_hint));
}

// Generic pointers and enqueueing show only in the flat scratch that both need.
void write_setup(Data bytes, const OpenCl2::Attributes& attributes, Writer& out) {
  constexpr std::uint16_t kWantedForGeneric = 0x2f;
  constexpr std::uint16_t kFlatScratch = 0x20;
  const auto setup = unkern::read_at<Setup>(bytes, Setup::kOffset, "setup");
  const unsigned generation = out.gpu.processor.major;
  const bool is_generic = setup.sgprs_wanted == kWantedForGeneric;
  const bool enqueues = !is_generic && (generation < 9 ? (setup.sgprs_wanted & kFlatScratch) != 0
                                                       : setup.sgprs + 6 == setup.all_sgprs);
  const Resources resources{setup.rsrc1, setup.rsrc2, out};
  out.line("    .config");
  out.dimensions(setup.rsrc2, "", enqueues && (setup.rsrc2 >> 11 & 3) < 2);
  write_attributes(attributes, out);
  out.setting("sgprsnum", setup.sgprs);
  out.setting("vgprsnum", setup.vgprs);
  out.setting_unless_zero("localsize", setup.local_size);
  out.setting_unless_zero("gdssize", setup.gds_size);
  out.setting("floatmode", Digits{setup.rsrc1 >> 12 & 0xff, 2});
  out.setting_unless_zero("scratchbuffer", setup.scratch_size);
  resources.write_words();
  resources.write_modes();
  out.exceptions(setup.rsrc2);
  out.flags(setup.sgprs_wanted, {{{3, "useargs"}, {1, "usesetup"}}});
  if (enqueues) out.setting("useenqueue");
  if (is_generic) out.setting("usegeneric");
  out.setting("priority", setup.rsrc1 >> 10 & 3);
}

class OpenCl2Writer {
 public:
  OpenCl2Writer(const OpenCl2& container, Writer& out)
      : container_(container),
        out_(out),
        options_(out.options),
        shares_code_(options_.hsa_layout && container.driver_version >= OpenCl2::kFirstNewDriver) {
    for (const auto& [offset, sampler] : container.sampler_places)
      samplers_.emplace(offset, sampler);
  }

  void write() {
    write_heading();
    write_samplers();
    if (options_.data) write_data();
    for (const OpenCl2::Kernel& kernel : container_.kernels) {
      out_.line(".kernel ", printable(kernel.name));
      within([&] { return "kernel " + quote_name(kernel.name); },
             [&] { options_.config ? write_config(kernel) : write_parts(kernel); });
      shares_code_ ? out_.flush_if_large() : out_.kernel_code(kernel.code, kernel.relocations);
    }
    if (shares_code_ && options_.code && !container_.kernels.empty()) write_all_code();
  }

 private:
  void write_heading() {
    out_.line(container_.is_64_bit ? ".64bit" : ".32bit");
    out_.line(".arch_minor ", container_.minor);
    out_.line(".arch_stepping ", container_.stepping);
    out_.line(".driver_version ", container_.driver_version);
    if (shares_code_) out_.line(".hsalayout");
    if (!options_.metadata) return;
    out_.line(".compile_options ", Quoted{container_.compile_options});
    out_.line(".acl_version ", Quoted{container_.acl_version});
  }

  void write_samplers() {
    const Data all = container_.samplers;
    if (options_.setup && !options_.config) out_.block(".samplerinit", all, Depth::kSection);
    for (std::size_t at = 4; options_.config && fits(all, at, 4); at += 8)
      out_.line(".sampler ", Digits{unkern::read_at<std::uint32_t>(all, at, "sampler"), 8});
  }

  void write_data() {
    out_.block(".globaldata\n.gdata:", container_.global_data, Depth::kSection);
    for (const auto& [offset, sampler] : container_.sampler_places) {
      if (!container_.global_data.empty()) out_.line("    .samplerreloc ", offset, ", ", sampler);
    }
    out_.block(".data\n.ddata:", container_.writable_data, Depth::kSection);
    if (container_.bss_size != 0)
      out_.line(".section .bss align=", container_.bss_alignment, "\n.bdata:\n    .skip ",
                container_.bss_size);
  }

  void write_parts(const OpenCl2::Kernel& kernel) {
    if (options_.metadata) {
      out_.block("    .metadata", kernel.metadata);
      out_.block("    .isametadata", kernel.isa_metadata);
    }
    if (!options_.setup) return;
    out_.block("    .stub", kernel.stub);
    if (!shares_code_) out_.block("    .setup", kernel.setup);
  }

  void write_config(const OpenCl2::Kernel& kernel) {
    const OpenCl2::Attributes attributes = container_.attributes(kernel);
    if (options_.hsa_config) {
      out_.line("    .hsaconfig");
      write_attributes(attributes, out_);
      write_header(kernel.setup, out_);
      out_.line("    .hsaconfig");
    } else {
      write_setup(kernel.setup, attributes, out_);
    }
    for (const Argument& argument : container_.arguments(kernel)) {
      const std::uint64_t resource = argument.resource;
      const bool is_sampler =
          argument.type == "sampler" && argument.space == Argument::Space::kNone;
      out_.argument(argument, {&resource, is_sampler ? 1U : 0U});
    }
    if (!shares_code_) write_used_samplers(kernel);
  }

  void write_used_samplers(const OpenCl2::Kernel& kernel) {
    std::set<std::uint64_t> used;
    for (const Relocation& relocation : kernel.relocations) {
      if (const auto found = samplers_.find(relocation.addend); found != samplers_.end())
        used.insert(found->second);
    }
    for (const std::uint64_t sampler : used) out_.setting("sampler", sampler);
  }

  void write_all_code() {
    SharedCode section{.code = container_.code, .relocations = container_.relocations};
    for (const OpenCl2::Kernel& kernel : container_.kernels) {
      section.regions.push_back({.name = kernel.name,
                                 .offset = kernel.offset,
                                 .size = kernel.setup.size() + kernel.code.size()});
      for (Relocation relocation : kernel.relocations) {
        relocation.offset += kernel.offset + kernel.setup.size();
        section.relocations.push_back(std::move(relocation));
      }
    }
    write_shared_code(std::move(section), out_);
  }

  const OpenCl2& container_;
  Writer& out_;
  const Options& options_;
  const bool shares_code_;
  std::map<std::uint64_t, std::uint64_t> samplers_;  // by their place in the global data
};

}  // namespace

void write(const OpenCl2& container, Writer& out) { OpenCl2Writer(container, out).write(); }

}  // namespace unkern::clrx
