// What the printer and the parser of AMD listings must spell alike.
#pragma once

#include "ir/syntax.h"
#include "target/amdgpu/code_object/metadata.h"

namespace unkern::amdgpu {

inline constexpr ir::DirectiveBlock kDescriptorBlock{".amdhsa_kernel", ".end_amdhsa_kernel"};
inline constexpr ir::DirectiveBlock kOldHeaderBlock{".amd_kernel_code_t", ".end_amd_kernel_code_t"};
inline constexpr ir::DirectiveBlock kMetadataBlock{".amdgpu_metadata", ".end_amdgpu_metadata"};
inline constexpr ir::DirectiveBlock kTextMetadataBlock{".amd_amdgpu_hsa_metadata",
                                                       ".end_amd_amdgpu_hsa_metadata"};

/// What only firmware that does not preload arguments runs. Wherever it is written, it takes the
/// first 256 bytes, so that the kernel's first line is the first that all firmware runs.
inline constexpr ir::DirectiveBlock kPrologueBlock{".prologue", ".end_prologue"};
inline constexpr std::string_view kEntryLabel = ".entry";

/// May follow the text block's first word: a key that ends its line has blanks after it, up to this
/// column, as older LLVM wrote. No editor can then lose them.
inline constexpr std::string_view kPaddedKeys = "padded";
inline constexpr std::size_t kKeyWidth = 17;

/// The note's text that the lines of such a block stand for.
std::string text_metadata(std::string_view lines, bool has_padded_keys);

inline constexpr std::string_view kVersionDirective = ".amdhsa_code_object_version";
inline constexpr unsigned kUsualVersion = 5;

/// Followed by the offset, in hexadecimal, that the place had when the listing was printed.
inline constexpr std::string_view kAnchorPrefix = ".D";

/// Stands before the fields of the ELF header.
inline constexpr std::string_view kAmdFile = "amdgpu";

/// Stands in place of them for a legacy container, whose skeleton is bytes and inner ELF files.
inline constexpr std::string_view kLegacyFile = "container";
inline constexpr std::string_view kInnerFile = ".elf";
inline constexpr std::string_view kInnerFileEnd = ".end_elf";

}  // namespace unkern::amdgpu
