#include <fnmatch.h>

#include <unkern/prototypes.h>

#include "support/demangle.h"
#include "support/fail.h"
#include "support/input_file.h"
#include "support/spelling.h"
#include "tools/prototypes/debug_info.h"
#include "tools/prototypes/mangled.h"
#include "tools/prototypes/program.h"
#include "tools/prototypes/siblings.h"
#include "tools/prototypes/signature.h"

namespace unkern::prototypes {
namespace {

using Symbol = SharedObject::Symbol;

bool answers_to(const Symbol& symbol, const std::string& wanted) {
  const std::string demangled = demangle(symbol.name);
  const std::string_view bare = without_signature(demangled);
  return std::ranges::any_of(
      std::array{symbol.name, std::string_view(demangled), bare}, [&](std::string_view name) {
        return name == wanted || fnmatch(wanted.c_str(), std::string(name).c_str(), 0) == 0;
      });
}

// Which of `exports` are to be described. A name that selects none is a problem.
std::vector<bool> select_exports(const std::vector<Symbol>& exports,
                                 const PrototypeOptions& options, Problems& problems) {
  const auto is_declared = [&](const Symbol& symbol) {
    return options.declarations.declared.contains(symbol.name);
  };
  std::vector<bool> selected(exports.size());
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < exports.size(); ++i) {
    selected[i] = options.names.empty() && !is_declared(exports[i]);
    names.push_back(exports[i].name);
  }
  for (const std::string& wanted : options.names) {
    std::string problem = concat("no export matches '", printable(wanted), "'");
    bool exists = false;
    for (std::size_t i = 0; i < exports.size(); ++i) {
      if (!answers_to(exports[i], wanted)) continue;
      if (!is_declared(exports[i])) {
        selected[i] = true;
        problem.clear();
      } else if (!exists) {
        problem = concat("the headers declare all that matches '", printable(wanted), "'");
      }
      exists = true;
    }
    if (!exists) problem += printable(suggestion(wanted, names));
    if (!problem.empty()) problems.errors.push_back(std::move(problem));
  }
  return selected;
}

Export export_of(const Symbol& symbol) {
  return {std::string(symbol.name), std::string(symbol.version), symbol.is_default, symbol.size};
}

// Each gets a name that no other has.
void name_parameters(std::vector<AbiParameter>& parameters) {
  std::set<std::string> taken;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::string& name = parameters[i].name;
    if (name.empty()) name = concat(parameters[i].is_spare ? "spare" : "arg", i);
    while (!taken.insert(name).second) put(name, "_", i);
  }
}

void assume_integer_result(Prototype& prototype) {
  if (prototype.returns.kind != AbiType::Class::kUnknown ||
      prototype.confidence == Confidence::kUnknown)
    return;
  std::erase(prototype.return_locations, "xmm0");
  prototype.returns = prototype.return_locations.empty() ? AbiType{AbiType::Class::kVoid, 0}
                                                         : AbiType{AbiType::Class::kInt, 8};
  prototype.doubts.emplace_back("that is taken not to be a float, since no export shows one");
}

DebugInfo read_debug_info(Bytes bytes, Problems& problems) {
  try {
    return DebugInfo(bytes);
  } catch (const Error& error) {
    problems.warnings.push_back(concat("its debug information is passed over: ", error.what()));
    return {};
  }
}

Prototypes recover(Bytes bytes, const PrototypeOptions& options) {
  const SharedObject library(bytes);
  load_decoder();  // now, or each function would be marked unknown
  std::vector<Symbol> exports = library.exports();
  std::ranges::stable_sort(exports, {}, [](const Symbol& symbol) {
    return std::tuple(symbol.name, !symbol.is_default, symbol.version);
  });
  Prototypes found{.library = std::string(library.soname())};
  const std::vector<bool> selected = select_exports(exports, options, found.problems);
  if (!found.problems.errors.empty() && std::ranges::count(selected, true) == 0)
    fail(join(found.problems.errors, "\n"));

  // All are traced, selected or not: any may call another, and so show what that one takes.
  Program program(library);
  std::vector<FunctionId> ids(exports.size());
  for (std::size_t i = 0; i < exports.size(); ++i) {
    if (exports[i].kind != Symbol::Kind::kData) ids[i] = program.trace(exports[i]);
  }
  program.settle();
  std::vector<Siblings::Member> members;
  for (std::size_t i = 0; i < exports.size(); ++i) {
    if (exports[i].kind != Symbol::Kind::kData)
      members.push_back({exports[i].name, &program[ids[i]]});
  }
  const Siblings siblings(members);
  const DebugInfo debug_info = read_debug_info(bytes, found.problems);

  for (std::size_t i = 0; i < exports.size(); ++i) {
    const Symbol& symbol = exports[i];
    if (!selected[i]) continue;
    if (symbol.kind == Symbol::Kind::kData) {
      found.data.push_back(export_of(symbol));
      continue;
    }
    Prototype& prototype = found.functions.emplace_back(Prototype{export_of(symbol)});
    const auto declared = debug_info.find_signature(symbol);
    if (!declared || !place(*declared, program[ids[i]], siblings, prototype)) {
      // Several names may share one piece of code.
      Summary summary = program[ids[i]];
      if (!siblings.is_microsoft(summary)) add_mangled_evidence(symbol.name, summary);
      describe(summary, siblings, prototype);
    }
    name_parameters(prototype.parameters);
  }
  if (siblings.return_no_floats()) {
    for (Prototype& prototype : found.functions) assume_integer_result(prototype);
  }
  return found;
}

}  // namespace
}  // namespace unkern::prototypes

namespace unkern {

Prototypes recover_prototypes(std::span<const std::uint8_t> library, std::string_view name,
                              const PrototypeOptions& options) {
  const std::string place = printable(name);
  Prototypes found =
      within([&] { return place; }, [&] { return prototypes::recover(library, options); });
  if (found.library.empty()) found.library = std::filesystem::path(name).filename();
  for (auto* messages : {&found.problems.errors, &found.problems.warnings}) {
    for (std::string& message : *messages) message = concat(place, ": ", message);
  }
  return found;
}

Prototypes recover_prototypes(const std::filesystem::path& library,
                              const PrototypeOptions& options) {
  const InputFile file(library);
  return recover_prototypes(file.bytes(), file.name(), options);
}

}  // namespace unkern
