#include <sstream>

#include "compat/clrx/containers.h"

namespace unkern::test {
namespace {

std::string printed(const clrx::Container& container, const clrx::Options& options = {}) {
  std::ostringstream out;
  clrx::print(container, options, out);
  return out.str();
}

// As fixtures/build_clrx.py records them.
TEST(ClrxStyle, IsWhatClrxdisasmPrints) {
  for (const Sample& sample : kSamples) {
    const Binary binary = load_container(sample.name);
    clrx::Options options;
    std::string text = clrx_text(binary, options, sample.provenance);
    options.all();
    text += clrx_text(binary, options, sample.provenance);
    options.config = true;
    text += clrx_text(binary, options, sample.provenance);
    options.hsa_config = options.hsa_layout = true;
    if (binary.images()[0].kind == ImageKind::kOpenCl2)
      text += clrx_text(binary, options, sample.provenance);
    EXPECT_EQ(text, read_text(source_path(concat("tests/fixtures/clrx/", sample.name, ".txt"))))
        << sample.name;
  }
}

TEST(ClrxStyle, TakesACodeObjectsProcessorFromItsHeader) {
  const std::string source =
      ".target gfx906\n.kernel k\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 1\n"
      ".amdhsa_next_free_sgpr 1\n.end_amdhsa_kernel\ns_endpgm\n";
  EXPECT_THAT(printed(clrx::read(assemble(source).bytes)),
              HasSubstr(".gpu GFX906\n.arch_minor 0\n.arch_stepping 6\n"));
  EXPECT_THAT(error_of([] { text_of(load_amd("gfx1100.co"), {}, {.style = Style::kClrx}); }),
              HasSubstr("gfx6 to gfx10"));
}

TEST(ClrxStyle, PrintsBareCode) {
  const std::uint32_t code[] = {0xbf820000, 0xbf810000};
  std::string text;
  clrx::print(clrx::Fragment{bytes_of(code), 8}, "gcn1.1", {},
              [&](std::string_view more) { text += more; });
  EXPECT_EQ(text,
            ".rawcode\n.gpu Bonaire\n.text\n/*000000000008*/ s_branch        "
            ".L12_0\n.L12_0:\n/*00000000000c*/ s_endpgm\n");
}

TEST(ClrxStyle, NumbersAGpuAsTheDriverDoes) {
  const Buffer bytes = assemble(replaced(container_source("opencl2"), "flags=9", "flags=16")).bytes;
  const auto gpu = [&](unsigned driver) {
    return std::get<clrx::OpenCl2>(clrx::read(bytes, {.driver_version = driver})).gpu;
  };
  EXPECT_EQ(std::tuple(gpu(0), gpu(191205), gpu(258000)), std::tuple("Fiji", "Carrizo", "Baffin"));
}

TEST(ClrxStyle, WarnsOfGalliumHeadersThatItTakesForCode) {
  DisassembleOptions options{.format = {.style = Style::kClrx}, .provenance = {.gpu = "Fiji"}};
  const Problems problems =
      disassemble(load_container("gallium.hsa"), options, [](std::string_view) {});
  EXPECT_THAT(problems.warnings, ElementsAre(HasSubstr("--llvmVersion=40000")));
}

TEST(ClrxStyle, PrintsTheSelectedKernels) {
  EXPECT_THAT(text_of(load_container("catalyst"), {.names = {"idle"}}, {.style = Style::kClrx}),
              AllOf(HasSubstr(".kernel idle"), Not(HasSubstr("scale"))));
}

TEST(ClrxParts, AreRead) {
  const Buffer bytes = container_bytes("opencl2");
  const auto parts = std::get<clrx::OpenCl2>(clrx::read(bytes));
  const clrx::OpenCl2::Kernel& scale = parts.kernels.at(0);
  EXPECT_EQ(std::tuple(parts.gpu, parts.acl_version, parts.bss_size, parts.global_data.size()),
            std::tuple("Tonga", "ACL 0.8", 64, 16));
  EXPECT_EQ(std::tuple(scale.name, scale.setup.size(), scale.relocations.at(2).symbol),
            std::tuple("scale", 256, ".ddata"));
  EXPECT_EQ(parts.arguments(scale).at(0).type, "float4");
  EXPECT_THAT(parts.attributes(scale).required_group_size, ElementsAre(8, 4, 1));
}

TEST(ClrxParts, ArePrintedWithNoFile) {
  const std::uint32_t code[] = {0xbf810000};
  const std::uint32_t note[] = {7, 7, 7, 7, 7};
  const clrx::Catalyst parts{.gpu = "hawaii",
                             .compile_options =
                                 "\1"
                                 "2\t'",
                             .kernels = {{.name = "k\n",
                                          .notes = {{2, bytes_of(note)}, {99, bytes_of(code)}},
                                          .code = bytes_of(code)}}};
  EXPECT_EQ(printed(parts, {.metadata = true, .cal_notes = true, .lines = {}}), R"(.amd
.gpu Hawaii
.32bit
.compile_options "\1\62\t\'"
.driver_info ""
.kernel k\x0a
    .inputs
        .fill 5, 4, 0x00000007
    .calnote 0x63
        .byte 0x00, 0x00, 0x81, 0xbf
    .text
        s_endpgm
)");
  EXPECT_THAT(error_of([] { printed(clrx::Gallium{.gpu = "Cypress"}); }),
              HasSubstr("no AMD GPU called Cypress"));
}

}  // namespace
}  // namespace unkern::test
