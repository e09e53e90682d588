#include "compat/clrx/gpus.h"

#include "support/fail.h"
#include "support/strings.h"

namespace unkern::clrx {
namespace {

// The style's name, and others for the same. It calls any other processor by its number.
constexpr std::string_view kNames[] = {
    "CapeVerde Verde gfx601 GCN1.0 gfx6 SI",
    "Pitcairn",
    "Tahiti gfx600",
    "Oland gfx602",
    "Hainan",
    "Bonaire gfx704 GCN1.1 gfx7 CI",
    "Spectre Kaveri gfx700",
    "Spooky",
    "Kalindi Kabini gfx703",
    "Mullins",
    "Hawaii gfx701",
    "Iceland Topaz GCN1.2 gfx8 VI",
    "Tonga TongaPro gfx802 gfx805",
    "Carrizo gfx801",
    "Stoney gfx810",
    "Fiji gfx803",
    "Dummy",
    "Goose",
    "Horse",
    "Ellesmere Polaris10 Polaris20",
    "Baffin Polaris11 Polaris21",
    "GFX804 Polaris12 Polaris22",
    "GFX900 Vega10 GCN1.4 gfx9 Vega",
    "GFX902 Vega11",
    "GFX903 Raven",
    "GFX904 Vega12",
    "GFX906 Vega20 GCN1.4.1",
    "GFX1000 GCN1.5 gfx10 Navi",
    "GFX1010 Navi10",
    "GFX1011 GCN1.5.1 NaviDL",
};

std::string usual_name(std::string_view name) {
  for (const std::string_view line : kNames) {
    for (std::string_view rest = line; !rest.empty();) {
      if (equal_ignoring_case(take_until(rest, ' '), name))
        return std::string(line.substr(0, line.find(' ')));
    }
  }
  std::string capitals(name);
  std::ranges::transform(capitals, capitals.begin(), to_upper);
  return capitals;
}

}  // namespace

Gpu find_gpu(std::string_view name) {
  if (name.empty())
    fail("the file does not say its processor; give --gpuType, as in --gpuType=Tahiti");
  std::string usual = usual_name(name.substr(0, name.find(':')));
  const gcn::Processor* processor = gcn::find_processor(usual);
  if (processor == nullptr) fail("there is no AMD GPU called ", printable(name));
  if (processor->major > 10)
    fail("the clrx style is for gfx6 to gfx10, and this is ", processor->name);
  return {std::move(usual), *processor};
}

std::string gpu_of_version(elf::IsaVersion version) {
  const auto [major, minor, stepping] = version;
  std::string number = concat("gfx", major, minor);
  unkern::put_piece(number, stepping, 16);
  if (major < 7) return "CapeVerde";
  if (major == 7) return number == "gfx701" ? "Hawaii" : "Bonaire";
  if (number == "gfx804") return "Fiji";
  if (number == "gfx802") return "Iceland";
  return usual_name(gcn::find_processor(number) != nullptr || major > 10 ? number
                                                                         : concat("gfx", major));
}

}  // namespace unkern::clrx
