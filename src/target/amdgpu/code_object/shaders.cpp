#include "target/amdgpu/code_object/shaders.h"

#include "support/fail.h"
#include "support/rope.h"

namespace unkern::amdgpu {
namespace {

using msgpack::Value;

constexpr NoteKind kPalRegistersNote{"AMD", 12};  // pairs of words, before PAL had MessagePack

struct Stage {
  std::string_view key;
  std::uint32_t rsrc1;  // the register's number. Mesa gives its address, in bytes
  // The register and the bit that choose waves of 32.
  std::uint32_t wave_register;
  unsigned wave_bit;
};

// The first two are merged into the next two from gfx9 on, and so never have such waves.
constexpr Stage kStages[] = {{".ls", 0x2d4a},
                             {".es", 0x2cca},
                             {".hs", 0x2d0a, 0xa2d5, 21},
                             {".gs", 0x2c8a, 0xa2d5, 22},
                             {".vs", 0x2c4a, 0xa2d5, 23},
                             {".ps", 0x2c0a, 0xa1b6, 15},
                             {".cs", 0x2e12, 0x2e00, 15}};

bool is_rsrc1(std::uint32_t number) {
  return std::ranges::count(kStages, number, &Stage::rsrc1) != 0;
}

// The keys of PAL's registers are numbers.
Value register_in(const Value& registers, std::uint32_t number) {
  const std::vector<Value> items = registers.items();
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i].number() == number) return items[i + 1];
  }
  return {};
}

class ShaderRaiser {
 public:
  ShaderRaiser(CodeObject& object, std::size_t index, const ShaderNeeds& needs)
      : object_(object),
        index_(index),
        needs_(needs),
        vgprs_(needs.registers.vgprs),
        sgprs_(needs.registers.sgprs + extra_sgprs(object.target, needs.registers.names_vcc,
                                                   needs.registers.names_flat_scratch)) {}

  std::string run() {
    if (const std::size_t section = object_.elf.find(".AMDGPU.config"); section != 0)
      raise_pairs(object_.elf.sections[section].content.edit(), /*unit=*/4);
    const auto is_kernel = [](const FunctionSymbol& one) { return !one.descriptor.empty(); };
    if (object_.elf.header.e_ident[EI_OSABI] == kPalAbi &&
        std::ranges::none_of(object_.functions, is_kernel))
      raise_notes();
    std::vector<std::string> texts;
    if (old_vgprs_) texts.push_back(concat("VGPRs from ", *old_vgprs_, " to ", vgprs_));
    if (old_sgprs_) texts.push_back(concat("SGPRs from ", *old_sgprs_, " to ", sgprs_));
    return join(texts, ", ");
  }

 private:
  static constexpr unsigned kPalAbi = 65;

  static std::uint64_t raised(std::uint64_t had, unsigned needed,
                              std::optional<std::uint64_t>& old) {
    if (had < needed) old = std::min(had, old.value_or(had));
    return std::max<std::uint64_t>(had, needed);
  }

  // Where nothing says the size of wave, the smaller unit gives too many registers, never too few.
  gcn::Wave guess_wave(std::uint32_t rsrc1) const {
    const gcn::Processor& processor = object_.processor();
    if (!processor.has(gcn::Wave::k32) || !processor.has(gcn::Wave::k64))
      return processor.default_wave();
    if (const FunctionSymbol& own = object_.functions[index_]; !own.descriptor.empty())
      return own.wave;
    if (needs_.wave) return *needs_.wave;
    const unsigned if_wide =
        ((rsrc1 & kVgprBlocks.most()) + 1) * processor.vgpr_granule(gcn::Wave::k64);
    if (needs_.old_vgprs > if_wide) return gcn::Wave::k32;
    if (vgprs_ > if_wide && 2 * vgprs_ > processor.max_vgprs())
      fail("the file does not say its size of wave; write `.wave 32` or `.wave 64`");
    return gcn::Wave::k64;
  }

  std::uint32_t raise_rsrc1(std::uint32_t rsrc1, gcn::Wave wave) {
    const gcn::Processor& processor = object_.processor();
    Buffer descriptor(kDescriptorSize);
    const BitField whole{kRsrc1, 32};
    whole.set(descriptor, rsrc1);
    const auto raise = [&](BitField blocks, unsigned granule, unsigned needed, auto& old) {
      if (granule != 0)
        blocks.set(
            descriptor,
            blocks_for(raised((blocks.get(descriptor) + 1) * granule, needed, old), granule));
    };
    raise(kVgprBlocks, processor.vgpr_granule(wave), vgprs_, old_vgprs_);
    raise(kSgprBlocks, processor.sgpr_granule(), sgprs_, old_sgprs_);
    return whole.get(descriptor);
  }

  // Mesa has one RSRC1 for each function, in order. If they cannot be paired, all of them rise.
  void raise_pairs(std::span<std::uint8_t> pairs, unsigned unit) {
    std::vector<std::size_t> places;
    for (std::size_t at = 0; at + 8 <= pairs.size(); at += 8) {
      const auto key = read_at<std::uint32_t>(pairs, at, "register");
      if (key % unit == 0 && is_rsrc1(key / unit)) places.push_back(at + 4);
    }
    if (unit == 4 && places.size() == object_.functions.size() && !needs_.may_be_called)
      places = {places[index_]};
    for (const std::size_t at : places) {
      auto rsrc1 = read_at<std::uint32_t>(pairs, at, "register");
      rsrc1 = raise_rsrc1(rsrc1, guess_wave(rsrc1));
      std::memcpy(&pairs[at], &rsrc1, sizeof rsrc1);
    }
  }

  void raise_notes() {
    std::map<std::size_t, Splices> sections;
    for (const Note& note : read_notes(object_.elf)) {
      Buffer content(note.content.begin(), note.content.end());
      if (note.kind == kPalRegistersNote) raise_pairs(content, /*unit=*/1);
      if (note.kind == kMetadataNote) content = raise_pipelines(note.content);
      if (std::ranges::equal(content, note.content)) continue;
      sections.try_emplace(note.section, object_.elf.sections[note.section].content.bytes())
          .first->second.replace(note.offset, note.size, Rope(make_note(note.kind, content)));
    }
    for (const auto& [section, splices] : sections)
      object_.elf.sections[section].content = elf::Content(splices.apply().flatten());
    // They lay in the old notes, and tell of no kernel.
    if (!sections.empty()) object_.metadata_notes.clear();
  }

  Buffer raise_pipelines(Bytes document) {
    std::map<std::size_t, std::pair<std::size_t, std::uint64_t>> numbers;  // by offset, with size
    const auto set = [&](const Value& value, std::uint64_t number) {
      if (number != value.number())
        numbers[value.bytes().data() - document.data()] = {value.bytes().size(), number};
    };
    const auto raise_counts = [&](const Value& entry) {
      if (const Value count = entry[".vgpr_count"]; count.kind() == msgpack::Kind::kUnsigned)
        set(count, raised(count.number(), vgprs_, old_vgprs_));
      if (const Value count = entry[".sgpr_count"]; count.kind() == msgpack::Kind::kUnsigned)
        set(count, raised(count.number(), sgprs_, old_sgprs_));
    };
    const std::string_view name = object_.functions[index_].name;
    for (const Value& pipeline : Value(document)["amdpal.pipelines"].items()) {
      raise_counts(pipeline[".shader_functions"][name]);
      const Value stages = pipeline[".hardware_stages"];
      const Value registers = pipeline[".registers"];
      const auto is_own = [&](const Stage& stage) {
        return stages[stage.key][".entry_point_symbol"].text() == name ||
               stages[stage.key][".entry_point"].text() == name;
      };
      const bool is_entry = std::ranges::any_of(kStages, is_own);
      for (const Stage& stage : kStages) {
        if (is_entry && !is_own(stage)) continue;
        raise_counts(stages[stage.key]);
        const bool is_narrow =
            stages[stage.key][".wavefront_size"].number() == 32 ||
            (stage.wave_register != 0 &&
             (register_in(registers, stage.wave_register).number() >> stage.wave_bit & 1) != 0);
        if (const Value rsrc1 = register_in(registers, stage.rsrc1);
            rsrc1.kind() == msgpack::Kind::kUnsigned)
          set(rsrc1, raise_rsrc1(rsrc1.number(), is_narrow ? gcn::Wave::k32 : gcn::Wave::k64));
      }
    }
    Splices splices(document);
    for (const auto& [offset, value] : numbers)
      splices.replace(offset, value.first, Rope(msgpack::number(value.second)));
    return splices.apply().flatten();
  }

  CodeObject& object_;
  std::size_t index_;
  const ShaderNeeds& needs_;
  unsigned vgprs_;
  unsigned sgprs_;
  std::optional<std::uint64_t> old_vgprs_;  // if they have risen
  std::optional<std::uint64_t> old_sgprs_;
};

}  // namespace

std::string raise_shader(CodeObject& object, std::size_t index, const ShaderNeeds& needs) {
  return ShaderRaiser(object, index, needs).run();
}

}  // namespace unkern::amdgpu
