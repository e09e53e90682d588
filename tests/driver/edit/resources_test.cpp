#include "driver/edit/editing.h"
#include "object/elf/model.h"

namespace unkern::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

struct Edited {
  std::string text;
  std::vector<std::string> notes;
};

Edited edit_first_kernel(const char* name, std::string_view from, std::string_view to) {
  const Binary original = load_fixture(name);
  const Patched result =
      patch_with(original, replaced(text_of(original, {.ids = {"0.1"}}), from, to));
  return {text_of(Binary::from_bytes(result.bytes()), {.ids = {"0.1"}}),
          {result.notes().begin(), result.notes().end()}};
}

TEST(Resources, RegistersRiseToTheWidthOfAnOperand) {
  for (const char* name : {"small.sm_90a.cubin", "cuda12.sm_86.cubin"}) {
    const Edited edited = edit_first_kernel(name, "    [B", "LDS.128 R40, [RZ]\n[B");
    EXPECT_THAT(edited.text, HasSubstr(".registers 46\n"));
    EXPECT_THAT(edited.notes, Contains(HasSubstr("raised the register count from 8 to 46")));
  }
}

TEST(Resources, BarriersRise) {
  EXPECT_THAT(edit_first_kernel("small.sm_90a.cubin", "    [B", "BAR.SYNC 0x2\n[B").text,
              HasSubstr("NUM_BARRIERS byte 3\n"));
  EXPECT_THAT(
      edit_first_kernel("cuda12.sm_86.cubin", "    [B", "MOV R4, RZ\nBAR.SYNC R4, R4\n[B").notes,
      Contains(HasSubstr("from 0 to 16")));
}

TEST(Resources, CallersRiseWithADeviceFunction) {
  const Binary original = load_fixture("moving.linked.fatbin");
  const std::string text =
      replaced(text_of(original, {.names = {"fibonacci"}}), "    [B", "MOV R90, RZ\n[B");
  const Binary result = patched(original, text);
  EXPECT_THAT(text_of(result, {.names = {"recursion"}}), HasSubstr(".registers 93\n"));
  EXPECT_THAT(text_of(result, {.names = {"greeting"}}), HasSubstr(".registers 24\n"));
}

TEST(Resources, CallersStacksRiseWithADeviceFunctionsFrame) {
  const Binary original = Binary::from_bytes(image_of(load_fixture("moving.debug.fatbin"), 0));
  const auto stacks = [](const Binary& binary) {
    const Module module = binary.open(0);
    std::uint64_t sum = 0;
    for (const Kernel& kernel : module.kernels()) sum += kernel.stack_size.value_or(0);
    return sum;
  };
  for (const bool module : {false, true}) {
    bool in_function = false;
    const std::string text =
        map_lines(text_of(original, {}, {.module = module}), [&](const std::string& line) {
          if (line.starts_with(".kernel")) in_function = line.find("twice") != std::string::npos;
          return in_function && line.starts_with(".frame") ? ".frame 4096\n" : line;
        });
    EXPECT_GE(stacks(patched(original, text)), stacks(original) + 4000);
  }
}

TEST(Resources, CallersKeepTheirsUnlessADeviceFunctionNeedsMore) {
  const Binary original = load_fixture("moving.debug.fatbin");
  EXPECT_THAT(patch_with(original, with_nops(text_of(original))).notes(),
              testing::Each(testing::Not(HasSubstr("raised"))));
}

TEST(Resources, RegistersEndWhereTheHardwaresDo) {
  const std::string start = ".target sm_90\n.kernel k\n";
  EXPECT_THAT(error_of([&] { assemble(start + "LDS.128 R252, [RZ]\nEXIT\n"); }),
              HasSubstr(":3:1: a thread's registers end with R252"));
  EXPECT_THAT(assemble(start + ".registers 8\nMOV R252, RZ\nEXIT\n").notes,
              Contains(HasSubstr("from 8 to 255")));
}

TEST(Resources, TheStackRisesWithTheFrame) {
  const Binary original = load_fixture("small.sm_90a.cubin");
  const Binary framed = patched(original, replaced(text_of(original), ".frame 0", ".frame 32"));
  EXPECT_THAT(text_of(patched(framed, replaced(text_of(framed), ".stack 32", ".stack 8"))),
              HasSubstr(".frame 32\n.stack 32\n"));
  EXPECT_THAT(edit_first_kernel("small.sm_90a.cubin", ".frame 0", ".frame 32").text,
              HasSubstr(".frame 32\n.stack 32\n"));
  EXPECT_THAT(edit_first_kernel("small.sm_90a.cubin", ".stack 0", ".stack 64").text,
              HasSubstr(".frame 0\n.stack 64\n"));
}

TEST(Resources, SharedMemoryGetsASectionASymbolAndASegment) {
  for (const char* name : {"small.sm_90a.cubin", "cuda12.sm_86.cubin", "plain.fatbin"}) {
    const Binary original = load_fixture(name);
    const Module module = patched(original, replaced(text_of(original, {.ids = {"0.1"}}),
                                                     ".shared 0", ".shared 2048"))
                              .open(0);
    EXPECT_EQ(module.kernels()[0].shared, 2048U);
    const elf::Model cubin(module.bytes());
    EXPECT_EQ(cubin.symbols.back().name, ".nv.shared." + std::string(module.kernels()[0].name));
    EXPECT_EQ(std::ranges::count_if(
                  cubin.segments,
                  [](const auto& s) { return s.p_flags == (PF_R | PF_W) && s.p_memsz == 2048; }),
              1)
        << name;
  }
}

TEST(Resources, ParametersCanChange) {
  EXPECT_THAT(edit_first_kernel("small.sm_90a.cubin", "    [B", ".param 2\n.param 16\n[B").text,
              HasSubstr(".param 2\n.param 16\n"));
  const std::string empty = ".param 8\n.param 0\n.param 4\n";
  EXPECT_THAT(text_of(Binary::from_bytes(
                  assemble(".kernel k\n" + empty + "EXIT", {.default_arch = "sm_50"}).bytes)),
              HasSubstr(empty));
  const std::string module = text_of(load_fixture("small.sm_90a.cubin"), {}, {.module = true});
  EXPECT_THAT(error_of([&] { assemble(replaced(module, ".param 8", ".param 4")); }),
              HasSubstr("disagree with the kernel's attributes"));
}

TEST(NewCubins, HoldWhatTheListingSaysForEveryArchitecture) {
  for (const Table& table : Table::all_built_in()) {
    if (table.gcn() != nullptr) continue;
    const Assembly assembly = assemble(
        ".kernel \"a b\"\n.shared 2048\n.param 8\nMOV R9, 0x1\nEXIT\n.kernel second\nEXIT\n",
        {.table = table});
    EXPECT_THAT(assembly.notes, IsEmpty());
    const Binary binary = Binary::from_bytes(assembly.bytes);
    EXPECT_TRUE(table.arch().starts_with(binary.images()[0].arch));
    const bool reserves_two = table.arch().size() > 5 || table.arch() >= "sm_70";
    EXPECT_THAT(text_of(binary), HasSubstr(reserves_two ? ".registers 12\n" : ".registers 10\n"));
    EXPECT_THAT(text_of(binary),
                AllOf(HasSubstr(".shared 2048\n.frame 0\n.stack 0\n.param 8\n"),
                      HasSubstr("EXIT_INSTR_OFFSETS all"), HasSubstr(".kernel second\n")));
  }
}

TEST(NewCubins, FromHopperOnNameTheirTargetNoteInTheFlags) {
  for (const char* arch : {"sm_90", "sm_100a", "sm_120"}) {
    const Buffer cubin = assemble(".kernel k\nEXIT\n", {.default_arch = arch}).bytes;
    const elf::Model elf(cubin);
    EXPECT_EQ(elf.header.e_flags >> 24, elf.find(".note.nv.cuinfo")) << arch;
  }
}

TEST(NewCubins, TakeACompiledKernelUnlessItNeedsItsModule) {
  const Binary original = load_fixture("moving.fatbin");
  const auto listing = [&](const char* name) {
    return text_of(original, {.archs = {"sm_120a"}, .names = {name}});
  };
  const auto code_and_tables = [](const std::string& text) {
    return without(".D", without(".attribute", without(".origin", text)));
  };
  EXPECT_EQ(code_and_tables(text_of(Binary::from_bytes(assemble(listing("jump_table")).bytes))),
            code_and_tables(listing("jump_table")));
  EXPECT_THAT(error_of([&] { assemble(listing("greeting")); }),
              AllOf(HasSubstr("the module does not define `vprintf`"),
                    HasSubstr("constant bank 3 is not defined")));
  EXPECT_THAT(error_of([&] { assemble(".target sm_80\n.kernel k\nMOV R1, c[0x4][0x0]\n"); }),
              HasSubstr(":3:1: constant bank 4"));
}

}  // namespace
}  // namespace unkern::test
