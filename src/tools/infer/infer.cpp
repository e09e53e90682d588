#include <unkern/infer.h>

#include <unkern/table.h>

#include <set>

#include "support/fail.h"
#include "support/input_file.h"
#include "support/output_file.h"
#include "target/nvidia/cubin/blank_cubin.h"
#include "target/nvidia/isa/decoder.h"
#include "target/nvidia/isa/table_file.h"
#include "tools/infer/evidence.h"
#include "tools/infer/forms.h"
#include "tools/infer/probes.h"
#include "tools/learn/nvidia/kin_lives.h"
#include "tools/learn/nvidia/nvidia_family.h"
#include "tools/learn/nvidia/register_uses.h"

namespace unkern {
namespace {

namespace fs = std::filesystem;
using infer::Priors;

constexpr std::size_t kProbesPerKernel = 2100;  // whole bundles in every generation

isa::TableSpec read_start(const fs::path& path, const Priors& priors) {
  isa::TableSpec table{priors.family.header};
  if (!path.empty()) table = learn::read_table_of(priors.family, path);
  if (table.header.oracle.find("listings") == std::string::npos)
    table.header.oracle += ", and listings";
  table.header.arch = priors.family.header.arch;
  for (const std::string_view trait : {isa::kListedTrait, isa::kProvisionalTrait}) {
    if (table.header.trait(trait) == 0) table.header.traits.emplace_back(trait);
  }
  return table;
}

std::vector<std::string> seldom_seen(std::span<const infer::Cluster> clusters,
                                     const Priors& priors) {
  std::set<std::string> names;
  for (const infer::Cluster& cluster : clusters) {
    for (const infer::Piece& piece : cluster.pieces) {
      std::vector<isa::Token> tokens;
      if (!piece.field)
        isa::lex(piece.text, priors.family.header.registers, isa::Spaces::kDrop, tokens);
      if (cluster.is_compiled() && !tokens.empty() && tokens[0].registers != nullptr &&
          !tokens[0].top)
        names.insert(cluster.key.mnemonic);
    }
  }
  return {names.begin(), names.end()};
}

InferReport report_on(const isa::TableSpec& spec, const infer::Evidence& evidence,
                      const Priors& priors) {
  const isa::PackedTable table(spec);
  InferReport report{evidence.line_count(), table->mnemonics().size(), table->form_indices().size(),
                     table->opcode_count()};
  for (isa::Word opcode = 0; opcode < report.opcodes; ++opcode)
    report.unseen_opcodes +=
        table->forms_like(isa::deposit(opcode, spec.header.opcode_bits)).empty() ? 1 : 0;
  for (const isa::Sighting& sighting : evidence.sightings())
    report.unread_words +=
        priors.is_probe(sighting.word) || isa::decode(*table, sighting.word) ? 0 : 1;
  return report;
}

}  // namespace

InferReport infer_table(const InferOptions& options, const fs::path& output) {
  for (const fs::path& listing : options.listings) check_is_not_input(output, listing);
  const Priors priors(options.arch);
  isa::TableSpec table = read_start(options.start, priors);
  const std::uint32_t provisional = table.header.trait(isa::kProvisionalTrait);
  for (auto& [opcode, forms] : table.opcodes)
    std::erase_if(forms,
                  [&](const isa::FormSpec& form) { return (form.traits & provisional) != 0; });

  OutputFile file(output);  // now, to fail before the work and not after it
  const isa::PackedTable given(table);
  infer::Evidence evidence(priors, *given, printable(options.start.native()));
  evidence.add_saved(std::exchange(table.evidence, {}));
  for (const fs::path& path : options.listings) {
    const InputFile listing(path);
    evidence.add_listing(as_text(listing.bytes()), listing.name());
  }

  const infer::Clustering clustering = infer::cluster(evidence.sightings(), priors);
  infer::add_forms(table, clustering.clusters, evidence.sightings(), priors);
  if (options.drop_evidence) {
    for (auto& [opcode, forms] : table.opcodes) {
      for (isa::FormSpec& form : forms) form.traits &= ~provisional;
    }
    if (learn::KinLives lives(table); lives.has_kin())
      learn::learn_register_uses(table, priors.family, lives);
  } else {
    for (const isa::Sighting* sighting : clustering.telling) table.evidence.push_back(*sighting);
  }
  InferReport report = report_on(table, evidence, priors);
  report.seldom_seen = seldom_seen(clustering.clusters, priors);
  file.write(isa::format_table(table));
  file.commit();
  return report;
}

Probes make_probes(const std::string& arch, const fs::path& table, ProbeFormat format,
                   std::size_t most) {
  const Priors priors(arch);
  const sass::Layout& layout = priors.generation.layout;
  const isa::TableSpec spec = read_start(table, priors);
  // Control words and the EXIT of each kernel count too.
  const std::size_t room =
      layout.index(most * layout.word_size / layout.granule() * layout.granule());
  // One illegal word and a whole kernel goes unprinted, so a cubin holds those that are likely
  // legal.
  const auto sieve = format == ProbeFormat::kCubin ? Table::built_in(arch) : std::nullopt;
  const std::vector<isa::Word> words = infer::choose_probes(
      *isa::PackedTable(spec), infer::cluster(spec.evidence, priors).clusters,
      format == ProbeFormat::kWords ? room : room - std::min(room, room / kProbesPerKernel + 8),
      sieve ? &sieve->impl() : nullptr, priors);
  return {format == ProbeFormat::kWords ? layout.pack(words)
                                        : nvidia::cubin_of_words(arch, words, kProbesPerKernel - 1),
          words.size()};
}

}  // namespace unkern
