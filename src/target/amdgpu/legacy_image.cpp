#include "target/amdgpu/legacy_image.h"

#include "support/fail.h"

namespace unkern::amdgpu {
namespace {

using container::RegisterCount;

const container::LegacyFormat& format_of(Bytes bytes) {
  const container::LegacyFormat* format = container::legacy_format_of(bytes);
  if (format == nullptr) fail("it is no Catalyst, OpenCL 2.0 or Gallium binary");
  return *format;
}

const gcn::Processor* processor_in_flags(const elf::Model& code) {
  return code.header.e_machine == EM_AMDGPU ? gcn::processor_of_mach(code.header.e_flags & 0xff)
                                            : nullptr;
}

// A Gallium kernel's header is sure of the generation alone.
const gcn::Processor* choose_processor(ImageKind kind, const container::Legacy& legacy,
                                       std::string_view given) {
  const gcn::Processor* said = gcn::find_processor(legacy.processor);
  if (kind != ImageKind::kGallium) return said;
  if (const gcn::Processor* exact = processor_in_flags(legacy.code)) return exact;
  const gcn::Processor* named = gcn::find_processor(given);
  if (said != nullptr && named != nullptr && said->major != named->major)
    fail("its kernels' headers say ", said->name, ", and not ", named->name);
  return named != nullptr ? named : said;
}

// These drivers have no settings for a processor's features.
TargetId target_of(const gcn::Processor* processor, std::string_view said) {
  if (processor != nullptr) return {processor, std::string(processor->name)};
  return {.processor_name = std::string(said.empty() ? kUnsaidProcessor : said)};
}

unsigned granule_of(const RegisterCount& count, const TargetId& target) {
  if (target.processor == nullptr) return count.file == RegisterCount::File::kVgprs ? 4 : 8;
  return count.file == RegisterCount::File::kVgprs
             ? target.processor->vgpr_granule(target.processor->default_wave())
             : target.processor->sgpr_granule();
}

std::uint32_t mask_of(const RegisterCount& count) { return ~0U >> (32 - count.bits); }

void describe(const container::LegacyKernel& own, const TargetId& target, Kernel& kernel) {
  kernel.parameters = own.parameters;
  if (std::exchange(kernel.is_entry, true)) return;  // its header has said the rest
  for (const RegisterCount& count : own.counts) {
    (count.file == RegisterCount::File::kVgprs ? kernel.registers : kernel.scalar_registers) =
        registers_in(count, target);
  }
  const bool is_gfx6 = target.processor == nullptr || target.processor->major == 6;
  kernel.shared = own.shared + std::uint64_t{own.shared_blocks} * (is_gfx6 ? 256 : 512);
  kernel.stack_size = kernel.frame_size = own.scratch;
}

}  // namespace

LegacyImage open_legacy(Bytes bytes, std::string_view processor) {
  const container::LegacyFormat& format = format_of(bytes);
  container::Legacy legacy = format.open(bytes);
  Outside outside{target_of(choose_processor(format.kind, legacy, processor), legacy.processor)};
  std::unordered_map<const char*, const container::LegacyKernel*> by_name;
  for (const container::LegacyKernel& kernel : legacy.kernels) {
    outside.kernels.insert({kernel.symbol, {kernel.name, kernel.header_size}});
    by_name.emplace(kernel.name.data(), &kernel);
  }
  CodeObject object(std::move(legacy.code), std::move(outside));
  LegacyImage image{bytes, std::move(legacy), std::move(object)};
  for (const FunctionSymbol& function : image.object.functions)
    image.kernels.push_back(by_name[function.name.data()]);
  return image;
}

std::string arch_of_legacy(Bytes bytes) {
  const container::LegacyFormat& format = format_of(bytes);
  const std::string said = format.processor(bytes);
  return target_of(
             said.empty() ? processor_in_flags(format.open(bytes).code) : gcn::find_processor(said),
             said)
      .name();
}

std::vector<Kernel> describe_kernels(const LegacyImage& image) {
  std::vector<Kernel> kernels = describe_kernels(image.object);
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (image.kernels[i] != nullptr) describe(*image.kernels[i], image.object.target, kernels[i]);
  }
  return kernels;
}

CodeObject code_object_of(const Module& module) {
  if (is_older_container(module.image().kind))
    return open_legacy(module.bytes(), module.arch()).object;
  return CodeObject(elf::Model(module.bytes()));
}

unsigned registers_in(const RegisterCount& count, const TargetId& target) {
  const auto word = read_at<std::uint32_t>(count.word, 0, "count of registers");
  const std::uint32_t value = word >> count.first_bit & mask_of(count);
  if (!count.in_blocks) return value;
  const unsigned granule = granule_of(count, target);
  return granule == 0 ? target.processor->max_sgprs() : (value + 1) * granule;
}

std::uint32_t with_registers(const RegisterCount& count, const TargetId& target,
                             unsigned registers) {
  const std::uint32_t value =
      count.in_blocks ? blocks_for(registers, granule_of(count, target)) : registers;
  return (read_at<std::uint32_t>(count.word, 0, "count of registers") &
          ~(mask_of(count) << count.first_bit)) |
         value << count.first_bit;
}

}  // namespace unkern::amdgpu
