// From gfx940 and gfx11 on, the hardware sets scratch up. Before, a kernel asks for a buffer
// descriptor, which comes first among its SGPRs, and for its wave's offset, which comes last. New
// lines at its entry add the two up in four SGPRs that the code has no use for, and move the others
// back to where it expects them.

#include "target/amdgpu/scratch_frame.h"

#include "support/rounding.h"
#include "target/amdgpu/gcn/lifter.h"
#include "target/amdgpu/listing/function_info.h"

namespace unkern::amdgpu {
namespace {

constexpr unsigned kWord = 4;
constexpr unsigned kStackAlignment = 16;
constexpr unsigned kMostUserSgprs = 16;

class ScratchFrame : public ir::Frame {
 public:
  ScratchFrame(const gcn::Processor& processor, const ir::Function& function,
               const ir::RegisterSet& named, unsigned sgprs)
      : processor_(processor),
        descriptor_(to_buffer(info_of(function).descriptor_bytes())),
        lanes_(static_cast<unsigned>(info_of(function).wave)) {
    // Those of a callee's stack and return address come below s36.
    const bool calls =
        std::ranges::any_of(function.instructions, &ir::Instruction::is_call_into_the_unknown);
    for (unsigned first = calls ? kSgprsKeptForScratch : 36;
         first + kBufferSgprs <= sgprs && !buffer_ && !has_architected_scratch(processor);
         first += kBufferSgprs) {
      if (!named.meets(gcn::ids::kSgprs + first, kBufferSgprs)) buffer_ = first;
      if (calls) break;
    }
  }

  // A callee's frame lies before the spills, so that its place is known before their number is.
  std::string prepare_call(std::uint32_t bytes, ir::Index /*call*/, const char* at) override {
    open(at);
    callees_ = align_up(bytes, kStackAlignment);
    if (!buffer_) return concat("s_mov_b32 s32, ", start_);
    return concat("s_mov_b32 s32, ", start_ * lanes_, "\ns_mov_b64 s[0:1], ", pair(*buffer_),
                  "\ns_mov_b64 s[2:3], ", pair(*buffer_ + 2));
  }

  std::size_t area_for(std::span<const ir::Interval> /*intervals*/,
                       std::span<const ir::Index> /*places*/, const char* at) override {
    open(at);
    return 0;
  }

  std::string access(std::size_t /*area*/, unsigned word, std::string_view name, bool stores,
                     ir::Index /*place*/, bool /*follows*/) const override {
    const std::string offset = concat(" offset:", start_ + callees_ + kWord * word);
    if (buffer_)
      return concat(stores ? "buffer_store_dword " : "buffer_load_dword ", name, ", off, s[",
                    *buffer_, ":", *buffer_ + kBufferSgprs - 1, "], 0", offset);
    return stores ? concat("scratch_store_dword off, ", name, ", off", offset)
                  : concat("scratch_load_dword ", name, ", off, off", offset);
  }

  Setup finish(Words used) const override {
    if (!is_open_) return {};
    const auto old_size = static_cast<std::uint32_t>(kPrivateSize.get(descriptor_));
    return {.at_entry = buffer_ ? set_up_buffer(*buffer_) : "",
            .bytes = start_ - old_size + callees_ + kWord * used[0]};
  }

  ir::RegisterSet reserved(bool may_be_needed) const override {
    ir::RegisterSet set;
    if (buffer_ && (is_open_ || may_be_needed))
      set.insert(gcn::ids::kSgprs + *buffer_, kBufferSgprs);
    return set;
  }

 private:
  static std::string pair(unsigned first) { return concat("s[", first, ":", first + 1, "]"); }
  unsigned shift() const { return kPrivateSegmentBuffer.get(descriptor_) == 0 ? kBufferSgprs : 0; }

  void open(const char* at) {
    if (is_open_) return;
    const auto refuse = [&](std::string_view reason) {
      blame(at, "this needs scratch, which unkern cannot add ", reason);
    };
    if (descriptor_.size() != kDescriptorSize)
      refuse("to a function whose listing has no `.amdhsa_kernel` block");
    if (kDynamicStack.get(descriptor_) != 0) refuse("to a stack of unknown size");
    start_ = align_up(kPrivateSize.get(descriptor_), kStackAlignment);
    if (!has_architected_scratch(processor_)) {
      if (has_second_entry(descriptor_, processor_)) refuse("where arguments are preloaded");
      if (user_sgpr_bits(processor_).get(descriptor_) + shift() > kMostUserSgprs)
        refuse("with so many user SGPRs");
      if (!buffer_) refuse("unless four SGPRs in a row are unused");
    }
    is_open_ = true;
  }

  std::string set_up_buffer(unsigned first) const {
    const unsigned count = sgprs_at_launch(descriptor_, processor_);
    const unsigned offset = count + shift() - kPrivateSegment.get(descriptor_);
    std::string lines = concat("s_add_u32 s", first, ", s0, s", offset, "\ns_addc_u32 s", first + 1,
                               ", s1, 0\ns_mov_b64 ", pair(first + 2), ", s[2:3]");
    for (unsigned i = 0; i < count && shift() != 0; ++i)
      put(lines, "\ns_mov_b32 s", i, ", s", i + shift());
    return lines;
  }

  const gcn::Processor& processor_;
  const Buffer descriptor_;  // as the listing has it
  const unsigned lanes_;
  bool is_open_ = false;
  std::uint32_t start_ = 0;
  std::uint32_t callees_ = 0;
  std::optional<unsigned> buffer_;  // the first of its SGPRs
};

}  // namespace

std::unique_ptr<ir::Frame> make_scratch_frame(const gcn::Processor& processor,
                                              const ir::Function& function,
                                              const ir::RegisterSet& named, unsigned sgprs) {
  return std::make_unique<ScratchFrame>(processor, function, named, sgprs);
}

void grow_scratch(const gcn::Processor& processor, ir::Function& function) {
  FunctionInfo& info = info_of(function);
  if (function.more_frame == 0 || !info.descriptor) return;
  Buffer& descriptor = info.descriptor->bytes;
  const std::uint64_t size = kPrivateSize.get(descriptor) + function.more_frame;
  kPrivateSize.set(descriptor, size);
  kPrivateSegment.set(descriptor, 1);
  if (!has_architected_scratch(processor) && kPrivateSegmentBuffer.get(descriptor) == 0) {
    kPrivateSegmentBuffer.set(descriptor, 1);
    const BitField count = user_sgpr_bits(processor);
    count.set(descriptor, count.get(descriptor) + kBufferSgprs);
  }
  if (info.metadata)
    info.metadata->value = msgpack::Value(info.metadata->value)
                               .with(".private_segment_fixed_size", msgpack::number(size));
}

}  // namespace unkern::amdgpu
