#include <unkern/assemble.h>
#include <unkern/disassemble.h>

#include "cli/clrx_options.h"
#include "cli/colour.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/shared_options.h"
#include "compat/styles.h"
#include "driver/listing/style_names.h"
#include "input/matches.h"
#include "support/fail.h"
#include "support/input_file.h"

namespace unkern::cli {
namespace {

class Dis : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.describe("Disassemble kernels",
                       {"unkern dis libfoo.so --arch sm_90 -k '*gemm*'",
                        "unkern dis app --id 3.1 --hex -o kernel.sass",
                        "unkern dis kernels.cubin --style cuobjdump",
                        "unkern dis libhip.so --arch gfx90a --style llvm",
                        "unkern dis kernels.clo --style clrx --all --config",
                        "unkern dis libfoo.so --image 12 --module -o image.sass",
                        "unkern dis kernel.sass --style bin2asm --blocks",
                        "unkern dis --raw --arch sm_86 --base 0x100 words.bin"});
    inputs_.declare(arguments, options_);
    arguments.add("--style", "S", style_, "The default, source, is editable and lossless")
        .one_of(listing::style_names());
    arguments.flag("--blocks", options_.format.blocks,
                   "In the bin2asm style, labels for addresses");
    arguments.flag("--hex", options_.format.hex, "Add addresses and words, as comments");
    const Option raw = arguments.flag("--raw", raw_, "FILE is bare instruction bytes, for --arch");
    arguments
        .flag("--module", options_.format.module,
              "Print whole images, which `asm` gives back exactly")
        .excludes(raw);
    arguments
        .flag("--live", options_.format.live, "Add how many registers are live, and which are free")
        .excludes(raw);
    arguments
        .flag("--lines", options_.format.lines,
              "Add source files and lines, where the binary has them")
        .excludes(raw);
    arguments.add("--base", "N", base_, "The address of the first of them").needs(raw);
    arguments.flag("--wave64", options_.format.wave64, "They are AMD code for wave64").needs(raw);
    table_.declare(arguments);
    clrx_.declare(arguments);
    add_output(arguments, output_);
  }

  Status run() override {
    options_.format.style = listing::style_named(style_);
    clrx_.apply(options_, raw_);
    const auto print = [&](const TextSink& sink) {
      return raw_ ? print_raw(sink) : print_binary(sink);
    };
    return write_result(output_, print, colour_listing);
  }

 private:
  Problems print_binary(const TextSink& sink) {
    options_.table = table_.load();
    if (const auto file = inputs_.open())
      return disassemble(load_code(*file, inputs_.paths()[0], options_), options_, sink);
    const auto print = [&](const Input& input, const TextSink& own) {
      if (!has_code_for_style(input.binary)) throw input::NothingSelected();
      return disassemble(input.binary, input.adapt(options_), own);
    };
    const auto heading = [&](const Input& input) {
      const bool is_clrx = options_.format.style == Style::kClrx;
      return concat(is_clrx ? "#" : "//", " file ", input.binary.name(), "\n");
    };
    return inputs_.for_each(options_, output_,
                            {.run = print,
                             .heading = heading,
                             .separator = "\n",
                             .listings = Job::Listings::kNamed,
                             .prints_code = true},
                            sink);
  }

  bool has_code_for_style(const Binary& binary) const {
    const Style style = options_.format.style;
    return std::ranges::any_of(
        binary.images(), [&](const Image& image) { return compat::has_style(image.kind, style); });
  }

  Problems print_raw(const TextSink& sink) const {
    const auto& [archs, images, ids, names] = options_.selection;
    if (archs.size() > 1 || !images.empty() || !ids.empty() || !names.empty()) {
      fail("--raw takes one --arch, and has no images or kernels to select");
    }
    if (inputs_.paths().size() != 1) fail("--raw takes one FILE");
    const Table table = table_.for_arch(archs.empty() ? "" : archs.front());
    const InputFile input(inputs_.paths()[0]);
    // A table does not know which of its processor's names was given.
    const std::string& gpu = options_.provenance.gpu;
    within([&] { return input.name(); },
           [&] {
             if (options_.format.style == Style::kClrx && !gpu.empty())
               return clrx::print(clrx::Fragment{input.bytes(), base_}, gpu, options_.format.clrx,
                                  sink);
             disassemble_raw(input.bytes(), table, base_, options_.format, sink);
           });
    return {};
  }

  Inputs inputs_;
  std::string output_;
  std::string style_ = "source";
  bool raw_ = false;
  std::uint64_t base_ = 0;
  TableOption table_;
  ClrxOptions clrx_;
  DisassembleOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_dis() { return std::make_unique<Dis>(); }

}  // namespace unkern::cli
