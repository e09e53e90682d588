#include "object/elf/code_references.h"

#include <elf.h>
#include <gmock/gmock.h>

#include "object/elf/x86_fields.h"

namespace unkern::test {
namespace {

using elf::Reference;
using Found = std::vector<std::tuple<Reference::Kind, std::uint64_t, std::uint64_t>>;

Buffer from_hex(std::string_view digits) {
  Buffer bytes;
  for (; !digits.empty(); digits.remove_prefix(2))
    bytes.push_back(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16));
  return bytes;
}

/// The code is loaded at 0x1000.
Found references_in(const elf::ReferenceSearch& search, Bytes code) {
  std::vector<Reference> references;
  elf::search_code(search, code, 0x1000, references);
  Found found;
  for (const auto& [kind, place, target] : references) found.emplace_back(kind, place, target);
  return found;
}

// The bytes are llvm-mc's.
TEST(X86Fields, AreWhereTheAssemblerPutsThem) {
  const std::tuple<const char*, std::size_t, std::size_t, bool> cases[] = {
      {"c3", 1, 1, false},                     // ret
      {"488d3578563412", 3, 7, true},          // lea 0x12345678(%rip), %rsi
      {"66813d785634123412", 3, 7, true},      // cmpw $0x1234, 0x12345678(%rip)
      {"f6057856341201", 2, 6, true},          // testb $1, 0x12345678(%rip)
      {"f71d78563412", 2, 6, true},            // negl 0x12345678(%rip)
      {"8b048578563412", 3, 7, false},         // mov 0x12345678(,%rax,4), %eax
      {"48c744240801000000", 4, 5, false},     // movq $1, 8(%rsp)
      {"48b80100000001000000", 10, 2, false},  // movabs $0x100000001, %rax
      {"e800000000", 5, 5, false},             // call
      {"660f3a0f057856341204", 5, 9, true},    // palignr $4, 0x12345678(%rip), %xmm0
      {"c5f877", 3, 3, false},                 // vzeroupper
      {"c4e37d18057856341201", 5, 9, true},    // vinsertf128 $1, 0x12345678(%rip), %ymm0, %ymm0
      {"62f17c48100578563412", 6, 10, true},   // vmovups 0x12345678(%rip), %zmm0
  };
  for (const auto& [digits, displacement, immediate, is_relative] : cases) {
    const Buffer code = from_hex(digits);
    const elf::X86Fields fields = elf::find_x86_fields(code);
    EXPECT_EQ(std::tuple(fields.size, fields.displacement, fields.immediate, fields.is_relative),
              std::tuple(code.size(), displacement, immediate, is_relative))
        << digits;
  }
}

TEST(CodeReferences, OfX86AreFoundAtEveryAlignment) {
  const elf::ReferenceSearch search{EM_X86_64, 0x20000, 0x20100};
  for (std::uint32_t before = 0; before < 140; ++before) {
    Buffer code(before, 0x90);
    unkern::append(code, from_hex("813d"));  // a compare, whose immediate follows the displacement
    unkern::append(code, bytes_of(0x20000 - 0x1000 - before - 10));
    code.resize(code.size() + 4 + before % 70, 0x90);
    EXPECT_EQ(references_in(search, code),
              Found({{Reference::Kind::kAccess, 0x1002 + before, 0x20000}}));
  }
}

TEST(CodeReferences, BytesWithinAnotherInstructionAreNone) {
  const elf::ReferenceSearch search{EM_X86_64, 0x20000, 0x20100};
  EXPECT_EQ(references_in(search, from_hex("9090488d05f7ef010090")),
            Found({{Reference::Kind::kLea, 0x1005, 0x20000}}));
  EXPECT_EQ(references_in(search, from_hex("48b8488d05f7ef010090")).size(), 0U);
}

TEST(CodeReferences, NumbersCountOnlyWhereTheyCanBeAddresses) {
  const Buffer code = from_hex("bf0000020048b80000010000000000");  // mov, movabs
  EXPECT_EQ(references_in({EM_X86_64, 0x20000, 0x20100}, code), Found());
  EXPECT_EQ(references_in({EM_X86_64, 0x20000, 0x20100, true}, code),
            Found({{Reference::Kind::kNumber, 0x1001, 0x20000}}));
  EXPECT_EQ(references_in({EM_X86_64, 0x20000, 0x20100, false, 0x10000}, code),
            Found({{Reference::Kind::kNumber, 0x1007, 0x20000}}));
  EXPECT_EQ(references_in({EM_386, 0x20000, 0x20100, false, 0x30000}, from_hex("8d830000ffff")),
            Found({{Reference::Kind::kNumber, 0x1002, 0x20000}}));
}

TEST(CodeReferences, OfAarch64JoinAPageAndAnOffset) {
  // adrp x1, 0x20000; nop; add x0, x1, 0x48; adrp x2, 0x20000; ldr x2, [x2, 0x50]
  const Buffer code = from_hex("e10000f01f2003d520200191e20000f0422840f9");
  EXPECT_EQ(references_in({EM_AARCH64, 0x20040, 0x20100}, code),
            Found({{Reference::Kind::kAddress, 0x1000, 0x20048},
                   {Reference::Kind::kAddress, 0x100c, 0x20050}}));
  EXPECT_EQ(references_in({EM_AARCH64, 0x20058, 0x20100}, code), Found());
}

}  // namespace
}  // namespace unkern::test
