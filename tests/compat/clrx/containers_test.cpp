#include "compat/clrx/containers.h"

#include "helpers/corruption.h"

namespace unkern::test {
namespace {

std::string kernel_text(const Binary& binary, const Sample& sample, std::string name) {
  return text_of(binary, {.archs = {sample.arch}, .names = {std::move(name)}});
}

std::string refusal(Buffer bytes) {
  return error_of([&] { Binary::from_bytes(bytes, "k.clo"); });
}

TEST(Containers, ListKernelsWithTheirResources) {
  const Module catalyst = load_container("catalyst").open(0);
  const Kernel scale = kernel_named(catalyst, "scale");
  EXPECT_EQ(catalyst.image().kind, ImageKind::kCatalyst);
  EXPECT_EQ(catalyst.arch(), "gfx600");
  EXPECT_EQ(std::tuple(scale.code.size(), scale.registers, scale.shared, scale.frame_size),
            std::tuple(16, 2, 128, 12));
  EXPECT_EQ(scale.parameters.at(2), (Parameter{32, 16, "factor", "by_value"}));

  for (const char* name : {"opencl2", "opencl2.32", "opencl2.old"}) {
    const Module module = load_container(name).open(0);
    EXPECT_EQ(module.image().kind, ImageKind::kOpenCl2);
    EXPECT_EQ(kernel_named(module, "scale").shared, 128);
    EXPECT_EQ(kernel_named(module, "scale").parameters.at(1),
              (Parameter{16, 8, "factor", "by_value"}));
  }

  const Module gallium = load_container("gallium").open(0, "Hawaii");
  EXPECT_EQ(gallium.arch(), "gfx701");
  EXPECT_EQ(kernel_named(gallium, "scale").shared, 512);
  EXPECT_EQ(kernel_named(gallium, "scale").scalar_registers, 16);
  EXPECT_EQ(kernel_named(gallium, "idle").code.size(), 8);
}

TEST(Containers, ComeBackFromModuleListings) {
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.name);
    const Binary binary = load_container(sample.name);
    const Selection selection{.archs = {sample.arch}};
    EXPECT_EQ(assemble(text_of(binary, selection, {.module = true})).bytes, image_of(binary, 0));
    const Verification result = verify(binary, {{selection}});
    EXPECT_EQ(std::tuple(result.kernels, result.raw, result.differences), std::tuple(2, 0, 0));
  }
}

TEST(Containers, GrowAndShrinkBack) {
  const auto longer = [](const std::string& text) {
    return replaced(text, "\n.L0:", "\n" + nops(100) + ".L0:");
  };
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.name);
    const Binary binary = load_container(sample.name);
    const std::string scale = kernel_text(binary, sample, "scale");
    const Binary grown = patched(binary, longer(scale));
    EXPECT_EQ(without(".origin", kernel_text(grown, sample, "scale")),
              without(".origin", longer(scale)));
    EXPECT_EQ(kernel_text(grown, sample, "idle"), kernel_text(binary, sample, "idle"));
    EXPECT_GT(grown.images()[0].size, binary.images()[0].size);
    EXPECT_EQ(image_of(patched(grown, scale), 0), image_of(binary, 0));

    const std::string module = text_of(binary, {.archs = {sample.arch}}, {.module = true});
    EXPECT_EQ(assemble(longer(module)).bytes, image_of(grown, 0));
  }
}

TEST(Containers, RaiseEveryCountOfRegisters) {
  for (const Sample& sample : kSamples) {
    SCOPED_TRACE(sample.name);
    const Binary binary = load_container(sample.name);
    const Patched result =
        patch_with(binary, with_lines(kernel_text(binary, sample, "scale"),
                                      "    s_mov_b32 s47, 0\n    v_mov_b32 v39, s47\n"));
    EXPECT_THAT(result.notes(),
                testing::Contains(HasSubstr("scale needs more registers: VGPRs from")));
    const Buffer bytes = result.bytes();
    std::ostringstream config;
    clrx::disassemble(bytes, config, {.code = false, .config = true}, sample.provenance);
    EXPECT_THAT(config.str(), HasSubstr(" .vgprsnum 40\n"));
    EXPECT_GE(kernel_named(Binary::from_bytes(bytes).open(0), "scale").scalar_registers, 48);
  }
}

TEST(Containers, KeepAnOldStubInStep) {
  const Binary binary = load_container("opencl2.old");
  const std::string longer = with_lines(listing_of(binary, "scale"), "    v_mov_b32 v39, 0\n");
  const Buffer bytes = patch_with(binary, longer).bytes();
  const Bytes stub = std::get<clrx::OpenCl2>(clrx::read(bytes)).kernels[0].stub;
  const auto word = [&](std::size_t at) { return read_at<std::uint32_t>(stub, at, "stub"); };
  EXPECT_EQ(std::tuple(word(8), word(0x9ac), word(0x9c0), word(0x9d0)),
            std::tuple(40, 256 + 20, 0xb60 + 20, 0xb60 + 20));

  const std::string odd = replaced(container_source("opencl2.old"), "256, 272", "256, 1");
  EXPECT_THAT(patch_refusal(Binary::from_bytes(assemble(odd).bytes), longer),
              HasSubstr("its stub is of an unknown kind"));
}

TEST(Containers, ReplaceOnlyTheirOwnKind) {
  const Binary binary = load_container("opencl2");
  const Buffer other = container_bytes("opencl2.32");
  EXPECT_THAT(patch_refusal(binary, as_text(other)), HasSubstr("has other parameters"));
  const std::array replacements{Replacement{"other", as_text(other)}};
  EXPECT_EQ(patch(binary, replacements, {}, {.allow_hazards = true}).bytes(), other);
  EXPECT_THAT(patch_refusal(load_container("gallium"), as_text(other)),
              HasSubstr("its kind is opencl2"));
}

TEST(Gallium, WithNoProcessorIsRawWordsOrAnError) {
  const Binary binary = load_container("gallium");
  EXPECT_THAT(error_of([&] { text_of(binary); }), HasSubstr("give --arch Tahiti"));
  EXPECT_THAT(error_of([&] { clrx_text(binary); }), HasSubstr("give --gpuType"));

  const std::string text = module_of(binary);
  EXPECT_THAT(text, AllOf(HasSubstr(".target amdgcn\n"), HasSubstr("    .inst 0xbf810000\n")));
  EXPECT_EQ(assemble(text).bytes, image_of(binary, 0));
  EXPECT_THAT(error_of([&] { assemble(appended(text, ".inst 0xbf810000\n")); }),
              HasSubstr("keeps its 8 bytes"));
  EXPECT_THAT(error_of([&] { assemble(appended(text, "s_endpgm\n")); }),
              HasSubstr("only raw words"));
}

TEST(Containers, WithNoGpuCodeAreRefusedByName) {
  const auto with_machine = [](std::uint16_t machine, std::string_view text_is_called = ".text") {
    Buffer bytes = container_bytes("catalyst");
    edit<Elf32_Ehdr>(bytes, 0, [&](Elf32_Ehdr& header) { header.e_machine = machine; });
    rename(bytes, ".text", text_is_called);
    return bytes;
  };
  EXPECT_THAT(refusal(with_machine(2004)), AllOf(HasSubstr("k.clo"), HasSubstr("only CPU code")));
  EXPECT_THAT(refusal(with_machine(1009)), HasSubstr("before GCN"));
  EXPECT_THAT(refusal(with_machine(1021, ".spir")), HasSubstr("only IL (SPIR)"));

  Buffer hsail = container_bytes("opencl2");
  rename(hsail, ".text", ".brig");
  EXPECT_THAT(refusal(hsail), HasSubstr("only IL (HSAIL)"));
  Buffer bitcode = container_bytes("gallium");
  rename(bitcode, ELFMAG, "BC\xc0\xde");
  EXPECT_THAT(refusal(bitcode), HasSubstr("only IL (LLVM IR)"));
}

TEST(Containers, WhenCorruptGiveErrorsOrExactText) {
  std::mt19937 random(corruption_seed());
  clrx::Options style = clrx::Options().all();
  for (const Sample& sample : kSamples) {
    const Buffer original = container_bytes(sample.name);
    for (int round = 0; round < 150; ++round) {
      const Buffer bytes = corrupted(original, random);
      style.config = round % 2 == 0;
      style.hsa_layout = style.hsa_config = round % 3 == 0;
      error_of(
          [&] { expect_text(clrx_text(Binary::from_bytes(bytes), style, sample.provenance)); });
      std::string text;
      error_of([&] {
        text = text_of(Binary::from_bytes(bytes), {.archs = {sample.arch}}, {.module = true});
      });
      expect_text(text);
      if (text.find(" container\n") == std::string::npos) continue;
      Buffer again;
      ASSERT_EQ(error_of([&] { again = assemble(text).bytes; }), "no error")
          << sample.name << " " << round;
      ASSERT_EQ(again, bytes) << sample.name << " " << round;
    }
  }
}

}  // namespace
}  // namespace unkern::test
