// Sets what unkern takes AMD's instructions to do beside LLVM's own descriptions of them. Seeded
// random lines of every form go through LLVM's assembler, whose MCInstrDesc says which registers
// each reads and writes, whether it may load or store, and where control goes. The exit status is 1
// if they differ in a way that kExplained does not have.

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <unkern/table.h>

#include <iostream>
#include <random>
#include <set>

#include "support/strings.h"
#include "support/text.h"
#include "target/amdgpu/gcn/describe.h"
#include "target/amdgpu/gcn/lifter.h"
#include "target/amdgpu/gcn/properties.h"

namespace unkern {
namespace {

using Names = std::set<std::string>;

constexpr std::string_view kProcessors[] = {"gfx600",  "gfx700",  "gfx803", "gfx906",  "gfx908",
                                            "gfx90a",  "gfx942",  "gfx950", "gfx1013", "gfx1030",
                                            "gfx1150", "gfx1200", "gfx1251"};
constexpr unsigned kLinesOfAForm = 8;
constexpr unsigned kBank = 256;  // the analyses follow the first bank of VGPRs
constexpr unsigned kTries = 2000;

struct Explained {
  const char* pattern;  // of `PROCESSOR LINE: DIFFERENCE`
  std::string_view reason;
};

constexpr Explained kExplained[] = {
    {"^gfx9.* ds_.*LLVM reads m0",
     "LLVM describes gfx9's LDS instructions as gfx8's, which need m0"},
    {" gds.*unkern reads m0| v_interp_p2_f16.*unkern reads m0",
     "LLVM leaves out the m0 of a GDS or parameter address"},
    {"^gfx1[12].* v_interp_.*LLVM reads m0| ds_(bvh_stack|[a-z]*_src2|bpermute_fi|nop).*LLVM reads "
     "m0",
     "LLVM gives m0 to a whole format"},
    {"_atomic_f?cmpswap.*LLVM writes an operand",
     "a compare-and-swap returns only half of its data"},
    {" image_atomic_.*LLVM writes an operand",
     "LLVM has an image atomic return even when it is not asked to"},
    {" (s_bitset|s_subvector_|v_cvt_pkaccum_|v_interp_p2_f32|v_pk_fmac_).*: only unkern "
     "(reads|writes)",
     "LLVM does not say that the result is updated in place"},
    {" (v_readlane|v_writelane|tensor_).*unkern reads exec",
     "unkern has all vector instructions read exec"},
    {" s_setvskip .*LLVM writes scc| v_cmpx?_class_.*_sdwa .*LLVM writes vcc",
     "LLVM gives it the result of others in its format"},
    {" exp .*compr.*unkern reads an operand",
     "LLVM's assembler drops every second source of a compressed export"},
    {" (ds_gws_|exp|[a-z_]*prefetch|s_wait|s_wakeup|tensor_stop).*LLVM (loads|stores)",
     "LLVM says load or store to keep its place"},
    {" v_interp_.*unkern loads", "LLVM does not count a parameter's load"},
    {" s_rfe_.*unkern branches", "LLVM does not count the return from a trap"},
};

struct Facts {
  Names reads, writes;
  Names kept;  // written in part, or taken to be read for safety
  bool loads = false, stores = false, branches = false;
};

// LLVM's names are like VGPR0_VGPR1, VGPR3_HI16 and TTMP4_gfx9plus.
void add_llvm_register(const std::string& name, bool is_one_mask, Names& names) {
  constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
      {"vgpr", "v"}, {"agpr", "a"}, {"sgpr", "s"}, {"ttmp", "ttmp"}};
  if (name == "vcc" || name == "exec" || name == "src_vccz" || name == "src_execz") {
    const std::string mask = name.find("vcc") != std::string::npos ? "vcc" : "exec";
    names.insert(mask + "_lo");
    if (!is_one_mask) names.insert(mask + "_hi");
  }
  if (name.starts_with("vcc_") || name.starts_with("exec_")) names.insert(name);
  for (const std::string_view part : split(name, '_')) {
    if (part == "m0" || part == "scc") names.emplace(part);
    for (const auto& [theirs, ours] : kFiles) {
      if (part.starts_with(theirs) &&
          parse_number<unsigned>(part.substr(theirs.size())).value_or(kBank) < kBank)
        names.insert(concat(ours, part.substr(theirs.size())));
    }
  }
}

class Recorder : public llvm::MCStreamer {
 public:
  explicit Recorder(llvm::MCContext& context) : MCStreamer(context) {}

  void emitInstruction(const llvm::MCInst& instruction,
                       const llvm::MCSubtargetInfo& /*target*/) override {
    instructions.push_back(instruction);
  }
  bool emitSymbolAttribute(llvm::MCSymbol* /*symbol*/, llvm::MCSymbolAttr /*attribute*/) override {
    return true;
  }
  void emitCommonSymbol(llvm::MCSymbol* /*symbol*/, std::uint64_t /*size*/,
                        llvm::Align /*alignment*/) override {}

  std::vector<llvm::MCInst> instructions;
};

// For each line that LLVM takes, by where it starts in the text.
std::map<std::size_t, Facts> ask_llvm(const gcn::Processor& processor, const std::string& text) {
  const llvm::Triple triple("amdgcn-amd-amdhsa");
  std::string error;
  const llvm::Target& target = *llvm::TargetRegistry::lookupTarget(triple, error);
  const llvm::MCTargetOptions options;
  const std::unique_ptr<llvm::MCRegisterInfo> registers(target.createMCRegInfo(triple));
  const std::unique_ptr<llvm::MCAsmInfo> syntax(
      target.createMCAsmInfo(*registers, triple, options));
  const std::unique_ptr<llvm::MCInstrInfo> opcodes(target.createMCInstrInfo());
  const std::unique_ptr<llvm::MCSubtargetInfo> subtarget(
      target.createMCSubtargetInfo(triple, processor.name, ""));
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text), {});
  sources.setDiagHandler([](const llvm::SMDiagnostic&, void*) {});
  llvm::MCContext context(triple, syntax.get(), registers.get(), subtarget.get(), &sources);
  const std::unique_ptr<llvm::MCObjectFileInfo> sections(
      target.createMCObjectFileInfo(context, false));
  context.setObjectFileInfo(sections.get());
  Recorder recorder(context);
  target.createNullTargetStreamer(recorder);
  const std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, context, recorder, *syntax));
  const std::unique_ptr<llvm::MCTargetAsmParser> own(
      target.createMCAsmParser(*subtarget, *parser, *opcodes, options));
  parser->setTargetParser(*own);
  parser->Run(false, true);

  std::map<std::size_t, Facts> all;
  for (const llvm::MCInst& instruction : recorder.instructions) {
    const llvm::MCInstrDesc& description = opcodes->get(instruction.getOpcode());
    Facts& facts = all[text.rfind('\n', instruction.getLoc().getPointer() - text.data()) + 1];
    // LLVM names the whole of a mask in wave32 too.
    const bool is_wave32 = processor.default_wave() == gcn::Wave::k32 &&
                           !opcodes->getName(instruction.getOpcode()).contains("EXEC_B64");
    const auto name = [&](llvm::MCRegister id) {
      return llvm::StringRef(registers->getName(id)).lower();
    };
    for (unsigned i = 0; i < instruction.getNumOperands(); ++i) {
      if (instruction.getOperand(i).isReg())
        add_llvm_register(name(instruction.getOperand(i).getReg()), false,
                          i < description.getNumDefs() ? facts.writes : facts.reads);
    }
    for (const llvm::MCPhysReg id : description.implicit_uses())
      add_llvm_register(name(id), is_wave32, facts.reads);
    for (const llvm::MCPhysReg id : description.implicit_defs())
      add_llvm_register(name(id), is_wave32, facts.writes);
    facts.loads = description.mayLoad();
    facts.stores = description.mayStore();
    facts.branches = description.isBranch() || description.isCall() || description.isReturn();
  }
  return all;
}

struct Line {
  std::string text;
  Facts facts;
  bool is_opaque = false;
};

Line ask_unkern(gcn::Lifter& lifter, const gcn::Instruction& instruction, std::string_view text) {
  const gcn::Lifter::Placed placed[] = {{0, instruction}};
  ir::Function function;
  lifter.lift(placed, {}, function);
  Line line{std::string(text), {}, function.instructions[0].is_unknown};
  Facts& facts = line.facts;
  for (const ir::Access& access : function.accesses) {
    for (unsigned id = access.first;
         id < std::min<unsigned>(access.first + access.count, gcn::ids::kHardware); ++id) {
      const std::string name = function.machine->name_of(id);
      if (access.slot != ir::kAssumed) (access.writes ? facts.writes : facts.reads).insert(name);
      if (access.slot == ir::kAssumed || access.is_partial) facts.kept.insert(name);
    }
  }
  const std::vector<std::string_view> words = split(text, ' ');
  for (const ir::Memory& access :
       gcn::memory_of(words[0], std::vector<std::string>(words.begin() + 1, words.end())))
    facts.loads |= access.reads, facts.stores |= access.writes;
  facts.branches = function.instructions[0].flow != ir::Flow::kNext;
  return line;
}

std::vector<Line> random_lines(const gcn::Table& table) {
  gcn::Lifter lifter(table, table.processor().default_wave());
  const gcn::Printer& printer = lifter.printer();
  std::mt19937_64 random(6);
  std::vector<Line> lines;
  for (const gcn::Mnemonic& mnemonic : table.mnemonics()) {
    for (const std::uint32_t index : table.indices(mnemonic.forms)) {
      const gcn::Form& form = table.form(index);
      if (!form.is_for(table.processor().default_wave())) continue;
      const std::size_t enough = lines.size() + kLinesOfAForm;
      for (unsigned tries = 0; tries < kTries && lines.size() < enough; ++tries) {
        // Sparse bits make fewer lines that the assembler refuses.
        const auto half = [&](unsigned i) {
          std::uint64_t bits = random();
          for (int round = 0; round < 2 && lines.size() % 2 == 0; ++round) bits &= random();
          return form.value[i] | (bits & ~form.mask[i] & ~form.unshown[i]);
        };
        const std::uint64_t code[] = {half(0), half(1), random()};
        const gcn::Instruction instruction =
            printer.decoder().decode(bytes_of(code), table.processor().default_syntax());
        if (instruction.form != &form) continue;
        TextBuffer buffer;
        printer.print_llvm(instruction, buffer);
        const std::string_view text = trim(buffer.view().substr(0, buffer.view().find('\n')));
        // The names of cascading atomics lose the bit that asks for a result.
        if (!text.starts_with('.') && text.find("CASCADE") == std::string_view::npos)
          lines.push_back(ask_unkern(lifter, instruction, text));
      }
    }
  }
  return lines;
}

Names differences(const Facts& ours, const Facts& theirs) {
  Names found;
  const auto note = [&](const Names& some, const Names& others, const Names& excused,
                        std::string_view what) {
    for (const std::string& name : some) {
      const bool is_general = name != "m0" && std::isdigit(name.back()) != 0;
      if (!others.contains(name) && !excused.contains(name))
        found.insert(concat(what, is_general ? "an operand" : name.substr(0, name.find('_'))));
    }
  };
  note(ours.writes, theirs.writes, {}, "only unkern writes ");
  note(theirs.writes, ours.writes, {}, "only LLVM writes ");
  note(ours.reads, theirs.reads, {}, "only unkern reads ");
  note(theirs.reads, ours.reads, ours.kept, "only LLVM reads ");
  for (const auto& [fact, what] : {std::pair(&Facts::loads, " loads"),
                                   {&Facts::stores, " stores"},
                                   {&Facts::branches, " branches"}}) {
    if (ours.*fact != theirs.*fact)
      found.insert(concat("only ", ours.*fact ? "unkern" : "LLVM", what));
  }
  return found;
}

int compare_all() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmParser();

  Names listed;
  Names compared;
  std::size_t line_count = 0;
  Names differing;
  Names unexplained;
  std::map<std::string_view, Names> reasons;
  for (const std::string_view name : kProcessors) {
    const Table table = Table::built_in(name).value();
    for (const std::string_view mnemonic : gcn::mnemonics_of(*table.gcn()))
      listed.emplace(mnemonic);
    const std::vector<Line> lines = random_lines(*table.gcn());
    std::string text;
    std::map<std::size_t, const Line*> starts;
    for (const Line& line : lines) {
      starts[text.size()] = &line;
      text += line.text + "\n";
    }
    for (const auto& [start, theirs] : ask_llvm(table.gcn()->processor(), text)) {
      const Line& line = *starts.at(start);
      if (line.is_opaque) continue;
      const std::string_view mnemonic = gcn::stem_of(line.text);
      compared.emplace(mnemonic);
      ++line_count;
      for (const std::string& difference : differences(line.facts, theirs)) {
        const std::string finding = concat(name, " ", line.text, ": ", difference);
        const auto* known = std::ranges::find_if(kExplained, [&](const Explained& explained) {
          return llvm::Regex(explained.pattern).match(finding);
        });
        differing.emplace(mnemonic);
        if (known != std::end(kExplained))
          reasons[known->reason].emplace(mnemonic);
        else if (unexplained.emplace(mnemonic).second)
          std::cout << finding << "\n";
      }
    }
  }

  for (const auto& [reason, mnemonics] : reasons)
    std::cout << mnemonics.size() << " mnemonics: " << reason << "\n";
  std::cout << line_count << " lines of " << compared.size() << " of " << listed.size()
            << " mnemonics compared; " << differing.size() << " mnemonics differ, "
            << unexplained.size() << " of them unexplained\n";
  return unexplained.empty() && line_count != 0 ? 0 : 1;
}

}  // namespace
}  // namespace unkern

int main() try { return unkern::compare_all(); } catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
