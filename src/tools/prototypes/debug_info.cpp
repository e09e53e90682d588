#include "tools/prototypes/debug_info.h"

#include "object/container/compression.h"
#include "object/elf/file.h"
#include "support/fail.h"

namespace unkern::prototypes {
namespace {

// DWARF 5, section 7.
// clang-format off
enum Tag : std::uint32_t {
  kArrayTag = 0x01, kClassTag = 0x02, kEnumerationTag = 0x04, kParameterTag = 0x05, kMemberTag = 0x0d,
  kPointerTag = 0x0f, kReferenceTag = 0x10, kStructureTag = 0x13, kTypedefTag = 0x16, kUnionTag = 0x17,
  kEllipsisTag = 0x18, kInheritanceTag = 0x1c, kBaseTag = 0x24, kConstTag = 0x26,
  kEnumeratorTag = 0x28, kFunctionTag = 0x2e, kVariableTag = 0x34, kVolatileTag = 0x35, kRestrictTag = 0x37,
  kRvalueReferenceTag = 0x42, kCallSiteTag = 0x48, kCallSiteParameterTag = 0x49, kPackTag = 0x4108,
};
enum AttributeName : std::uint64_t {
  kLocation = 0x02, kName = 0x03, kByteSize = 0x0b, kBitSize = 0x0d, kLowPc = 0x11, kLanguage = 0x13,
  kProducer = 0x25, kPrototyped = 0x27, kUpperBound = 0x2f, kAbstractOrigin = 0x31,
  kCallingConvention = 0x36, kCount = 0x37, kMemberLocation = 0x38, kDeclaration = 0x3c, kEncoding = 0x3e,
  kExternal = 0x3f, kSpecification = 0x47, kType = 0x49, kDataBitOffset = 0x6b, kLinkageName = 0x6e,
  kStringOffsetsBase = 0x72, kAddressBase = 0x73, kAlignment = 0x88, kOldLinkageName = 0x2007,
  kVector = 0x2107,
};
enum FormCode : std::uint64_t {
  kStringForm = 0x08, kStrpForm = 0x0e, kRefAddrForm = 0x10, kRef1Form = 0x11, kRefUdataForm = 0x15,
  kFlagPresentForm = 0x19, kStrxForm = 0x1a, kStrx1Form = 0x25, kStrx4Form = 0x28,
};
// clang-format on
constexpr std::uint8_t kComplexEncoding = 3, kFloatEncoding = 4, kSignedEncoding = 5,
                       kSignedCharEncoding = 6;
constexpr std::uint8_t kNormalConvention = 1, kByReference = 4, kByValue = 5;
constexpr std::uint8_t kWin64Convention = 0xc1;  // LLVM's own
constexpr std::uint8_t kInRdi = 0x55;            // DW_OP_reg5
constexpr std::uint64_t kCppLanguages[] = {0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b};

// For one function, whose types may refer to each other in a circle.
constexpr int kMostTypeSteps = 4096;
constexpr std::size_t kMostChildren = 1 << 16;

}  // namespace

struct DebugInfo::Sections {
  Bytes info;
  Bytes strings;
  Bytes string_offsets;
  Bytes addresses;
  // Of the current unit.
  std::uint64_t string_offsets_base = 0;
  std::uint64_t address_base = 0;
  bool is_cpp = false;
  bool is_from_gcc = false;

  std::string_view text(const dwarf::Attribute& attribute, const dwarf::UnitHeader& unit) const {
    if (attribute.form == kStringForm) return read_string(info, attribute.offset, "name");
    if (attribute.form == kStrpForm) return read_string(strings, attribute.index, "name");
    if (attribute.form != kStrxForm && (attribute.form < kStrx1Form || attribute.form > kStrx4Form))
      return {};
    dwarf::Cursor entry(string_offsets, string_offsets_base + attribute.index * unit.offset_size);
    return read_string(strings, entry.fixed(unit.offset_size), "name");
  }
};

class DebugInfo::Classifier {
 public:
  explicit Classifier(const DebugInfo& info) : info_(info) {}

  std::optional<Passing> classify(std::uint64_t type) {
    passing_ = {};
    scalars_ = widest_vector_ = 0;
    const auto layout = add(type, 0);
    if (!layout || std::max(layout->size, layout->alignment) > kMostSlots * kSlotSize) return {};
    passing_.size = layout->size;
    passing_.alignment = layout->alignment;
    // Whether this has a register depends on the instructions that the compiler was allowed.
    if (widest_vector_ > 16 && widest_vector_ == passing_.size) return {};
    if (passing_.type.kind != AbiType::Class::kMemory) return passing_;

    passing_.is_in_memory |= passing_.size > 16;
    if (passing_.is_in_memory) {
      passing_.is_x87 = passing_.is_whole_vector = false;
    } else if (passing_.is_x87 || passing_.is_whole_vector) {
      // A struct of one vector, or of one long double, is passed as that is.
      if (scalars_ != 1) return {};
      passing_.type = {AbiType::Class::kFloat, 16};
      passing_.is_wrapped = true;
    }
    return passing_;
  }

 private:
  struct Layout {
    std::uint64_t size;
    std::uint64_t alignment;
  };

  // The outermost type names the class.
  void name_class(AbiType::Class kind, std::uint64_t size = 0) {
    if (passing_.type.kind == AbiType::Class::kUnknown)
      passing_.type = {kind, static_cast<std::uint32_t>(size)};
  }

  Layout add_scalar(AbiType::Class kind, std::uint64_t size, std::uint64_t at) {
    name_class(kind, size);
    ++scalars_;
    passing_.is_in_memory |= size != 0 && at % size != 0;
    const auto part = kind == AbiType::Class::kFloat ? Passing::kVector : Passing::kInteger;
    for (std::uint64_t i = at / 8; i < 2 && 8 * i < at + size; ++i)
      passing_.parts[i] = std::max(passing_.parts[i], part);
    return {size, std::max<std::uint64_t>(std::bit_floor(size), 1)};
  }

  std::optional<Layout> add_base(const Node& node, std::uint64_t at) {
    if (node.size > 32) return {};
    const bool is_x87 = node.name.ends_with("long double") || node.name.ends_with("_Float64x");
    if (node.encoding == kComplexEncoding) {
      if (node.size == 32 && passing_.type.kind == AbiType::Class::kUnknown) {
        // Clang gives all complex types one name, and two of them have this size.
        if (node.name == "complex") return {};
        passing_.is_complex_x87 = is_x87;
      }
      name_class(AbiType::Class::kMemory);
      add_scalar(AbiType::Class::kFloat, node.size / 2, at);
      return Layout{
          node.size,
          add_scalar(AbiType::Class::kFloat, node.size / 2, at + node.size / 2).alignment};
    }
    if (node.size > 16) return {};
    if (node.encoding != kFloatEncoding) {
      const Layout layout = add_scalar(AbiType::Class::kInt, node.size, at);
      passing_.type.is_signed =
          passing_.type.kind == AbiType::Class::kInt && node.size < 4 &&
          (node.encoding == kSignedEncoding || node.encoding == kSignedCharEncoding);
      return layout;
    }
    if (node.size == 16) {
      (is_x87 ? passing_.is_x87 : passing_.is_whole_vector) = true;
      passing_.has_float128 |= !is_x87;
    }
    return add_scalar(AbiType::Class::kFloat, node.size, at);
  }

  std::optional<Layout> add_array(const Node& node, std::uint64_t at) {
    std::uint64_t count = 1;
    for (const Node* dimension : info_.children(node)) count *= dimension->count;
    const auto before = std::pair(passing_, scalars_);
    const auto element = add(node.type, at);
    if (!element || count > kMostSlots * kSlotSize) return {};
    if (node.is_vector || count == 0) std::tie(passing_, scalars_) = before;
    if (node.is_vector) {
      // A vector of three has room for four.
      const std::uint64_t size = element->size * std::bit_ceil(count);
      if (size < 8 || count == 1) return {};
      widest_vector_ = std::max(widest_vector_, size);
      passing_.is_whole_vector |= size == 16;
      passing_.is_short_vector = size == 8 && passing_.type.kind == AbiType::Class::kUnknown;
      return add_scalar(AbiType::Class::kFloat, size, at);
    }
    for (std::uint64_t i = 1; i < count && i * element->size < 16; ++i) {
      if (!add(node.type, at + i * element->size)) return {};
    }
    return Layout{count * element->size, element->alignment};
  }

  std::optional<Layout> add_record(const Node& node, std::uint64_t at) {
    if (node.size > kMostSlots * kSlotSize && node.convention != kByReference) return {};
    if (node.convention == kByReference) return add_scalar(AbiType::Class::kPointer, 8, at);
    name_class(AbiType::Class::kMemory);
    // DWARF does not say what is packed, but a member is no more aligned than its place and the
    // struct's size allow.
    std::uint64_t alignment = 1;
    std::uint64_t allowed = kMostSlots * kSlotSize;
    for (const Node* member : info_.children(node)) {
      // Only clang says whether a class with methods can be copied as bytes.
      if (member->tag == kFunctionTag && node.convention != kByValue) return {};
      if ((member->tag != kMemberTag && member->tag != kInheritanceTag) || member->is_declaration)
        continue;
      if (member->position > node.size) return {};
      ++depth_;
      const auto layout = member->is_bit_field
                              ? add_scalar(AbiType::Class::kInt, 1, at + member->position)
                              : add(member->type, at + member->position);
      --depth_;
      if (!layout) return {};
      const std::uint64_t wanted = std::max<std::uint64_t>(layout->alignment, member->alignment);
      alignment = std::max(alignment, wanted);
      if ((member->position | node.size) % wanted != 0) allowed = kSlotSize;
    }
    return Layout{node.size, std::max<std::uint64_t>(std::min(alignment, allowed), node.alignment)};
  }

  // Adds a value that lies `at` bytes into the argument.
  std::optional<Layout> add(std::uint64_t type, std::uint64_t at) {
    const Node* node = info_.find(type);
    if (node == nullptr || ++steps_ > kMostTypeSteps) return {};
    switch (node->tag) {
      case kTypedefTag:
      case kConstTag:
      case kVolatileTag:
      case kRestrictTag: {
        // A typedef's alignment holds for a member, but not for an argument.
        auto layout = add(node->type, at);
        if (layout && depth_ != 0 && node->alignment != 0) layout->alignment = node->alignment;
        return layout;
      }
      case kPointerTag:
      case kReferenceTag:
      case kRvalueReferenceTag:
        return add_scalar(AbiType::Class::kPointer, 8, at);
      case kEnumerationTag:
        return node->type == kNone && node->size <= 8
                   ? std::optional(add_scalar(AbiType::Class::kInt, node->size, at))
                   : add(node->type, at);
      case kBaseTag:
        return add_base(*node, at);
      case kArrayTag:
        return add_array(*node, at);
      case kStructureTag:
      case kClassTag:
      case kUnionTag:
        return add_record(*node, at);
      default:
        return {};
    }
  }

  const DebugInfo& info_;
  Passing passing_;
  std::uint64_t scalars_ = 0;
  std::uint64_t widest_vector_ = 0;
  int depth_ = 0;  // in structs
  int steps_ = 0;
};

DebugInfo::DebugInfo(Bytes library) {
  const elf::File file(library);
  const auto content = [&](std::string_view name) {
    const elf::Section* section = file.find(name);
    if (section == nullptr) return Bytes();
    const Bytes stored = file.data(*section);
    if ((section->flags & SHF_COMPRESSED) == 0) return stored;
    const auto header = read_at<Elf64_Chdr>(stored, 0, name);
    const auto method =
        header.ch_type == ELFCOMPRESS_ZLIB ? Compression::kZlib : Compression::kZstd;
    container::check_unpacked_size(method, stored.size(), header.ch_size);
    const auto [bytes, storage] =
        container::unpack(method, stored.subspan(sizeof header), header.ch_size);
    unpacked_.push_back(storage);
    return bytes;
  };
  Sections sections{content(".debug_info")};
  if (sections.info.empty()) return;
  sections.strings = content(".debug_str");
  sections.string_offsets = content(".debug_str_offsets");
  sections.addresses = content(".debug_addr");
  dwarf::for_each_entry(sections.info, nullptr, content(".debug_abbrev"), dwarf::Reach::kAllEntries,
                        [&](const dwarf::Entry& entry) { add(entry, sections); });
  index_functions();
}

void DebugInfo::add(const dwarf::Entry& entry, Sections& sections) {
  if (entry.depth == 0) {
    for (const dwarf::Attribute& attribute : entry.attributes) {
      if (attribute.name == kStringOffsetsBase) sections.string_offsets_base = attribute.index;
      if (attribute.name == kAddressBase) sections.address_base = attribute.index;
      if (attribute.name == kLanguage)
        sections.is_cpp = std::ranges::count(kCppLanguages, attribute.index) != 0;
    }
    // Its string may need the base that comes after it.
    const auto producer = std::ranges::find(entry.attributes, kProducer, &dwarf::Attribute::name);
    sections.is_from_gcc = producer != entry.attributes.end() &&
                           sections.text(*producer, entry.unit).starts_with("GNU ");
  }
  constexpr std::uint64_t kNeedless[] = {kVariableTag, kEnumeratorTag, kCallSiteTag,
                                         kCallSiteParameterTag};
  if (std::ranges::count(kNeedless, entry.tag) != 0) return;
  Node& node = nodes_.emplace_back(Node{.offset = entry.offset,
                                        .tag = static_cast<std::uint32_t>(entry.tag),
                                        .depth = static_cast<std::uint32_t>(entry.depth),
                                        .has_prototype = sections.is_cpp,
                                        .is_from_gcc = sections.is_from_gcc});
  if (entry.depth == 0) return;
  for (const dwarf::Attribute& attribute : entry.attributes) {
    using Class = dwarf::Attribute::Class;
    const std::uint64_t number = attribute.type == Class::kExpression ? kNone : attribute.index;
    const bool flag = attribute.form == kFlagPresentForm || number != 0;
    const bool is_in_unit = attribute.form >= kRef1Form && attribute.form <= kRefUdataForm;
    // One that leads out of the section is given the offset of a header, where no entry is.
    const std::uint64_t reference = is_in_unit                       ? entry.unit.offset + number
                                    : attribute.form == kRefAddrForm ? number
                                                                     : 0;
    // clang-format off
    switch (attribute.name) {
      case kName: node.name = sections.text(attribute, entry.unit); break;
      case kLinkageName:
      case kOldLinkageName: node.linkage_name = sections.text(attribute, entry.unit); break;
      case kType: node.type = reference; break;
      case kAbstractOrigin: node.origin = reference; break;
      case kSpecification: node.specification = reference; break;
      case kByteSize: node.size = number; break;
      case kMemberLocation: node.position = number; break;
      case kDataBitOffset: node.position = number / 8; break;
      case kBitSize: node.is_bit_field = true; break;
      case kCount: node.count = number; break;
      case kUpperBound: node.count = number + 1; break;
      case kAlignment: node.alignment = std::bit_floor(number); break;
      case kLocation:
        node.stays_in_rdi = attribute.type == Class::kExpression && attribute.size == 1 &&
                            read_at<std::uint8_t>(sections.info, attribute.offset, "location") == kInRdi;
        break;
      case kEncoding: node.encoding = number; break;
      case kCallingConvention: node.convention = number; break;
      case kExternal: node.is_external = flag; break;
      case kDeclaration: node.is_declaration = flag; break;
      case kVector: node.is_vector = flag; break;
      case kPrototyped: node.has_prototype = flag; break;
      case kLowPc:
        node.position = attribute.type == Class::kAddressIndex
            ? read_at<Address>(sections.addresses, sections.address_base + 8 * number, ".debug_addr")
            : number;
        break;
      default: break;
    }
    // clang-format on
  }
}

const DebugInfo::Node* DebugInfo::find(std::uint64_t offset) const {
  const auto found = std::ranges::lower_bound(nodes_, offset, {}, &Node::offset);
  return found != nodes_.end() && found->offset == offset ? &*found : nullptr;
}

std::vector<const DebugInfo::Node*> DebugInfo::children(const Node& parent) const {
  std::vector<const Node*> found;
  const auto after = std::span(nodes_).subspan(&parent - nodes_.data() + 1);
  for (const Node& node : after.first(std::min(after.size(), kMostChildren))) {
    if (node.depth <= parent.depth) break;
    if (node.depth == parent.depth + 1) found.push_back(&node);
  }
  return found;
}

const DebugInfo::Node& DebugInfo::inherited(const Node& node, bool (*has)(const Node&)) const {
  const Node* at = &node;
  for (int steps = 0; at != nullptr && steps < 4; ++steps) {
    if (has(*at)) return *at;
    at = find(at->origin != kNone ? at->origin : at->specification);
  }
  return node;
}

// An instance may be a clone that has lost parameters, so it is found only by its address.
void DebugInfo::index_functions() {
  for (const Node& node : nodes_) {
    if (node.tag != kFunctionTag || node.is_declaration) continue;
    if (node.position != 0) by_address_.emplace(node.position, &node);
    const Node& named = inherited(node, [](const Node& n) { return n.is_external; });
    const Node& linked = inherited(node, [](const Node& n) { return !n.linkage_name.empty(); });
    if (node.origin == kNone && named.is_external)
      by_name_.emplace(linked.linkage_name.empty() ? named.name : linked.linkage_name, &node);
  }
}

std::optional<Signature> DebugInfo::find_signature(const SharedObject::Symbol& symbol) const {
  if (symbol.kind != SharedObject::Symbol::Kind::kFunction) return {};
  const auto named = symbol.is_default ? by_name_.find(symbol.name) : by_name_.end();
  const auto placed = by_address_.find(symbol.address);
  if (named == by_name_.end() && placed == by_address_.end()) return {};
  const Node& function = named != by_name_.end() ? *named->second : *placed->second;
  // Assembly, and units with nothing but line tables, have functions with no types.
  if (!inherited(function, [](const Node& n) { return n.has_prototype; }).has_prototype) return {};

  Signature signature{.is_from_gcc = function.is_from_gcc};
  const auto convention =
      inherited(function, [](const Node& n) { return n.convention != 0; }).convention;
  if (convention == kWin64Convention) {
    signature.convention = Convention::kMicrosoft;
  } else if (convention > kNormalConvention) {
    return {};
  } else if (!function.is_from_gcc) {
    signature.convention = Convention::kSystemV;
  }

  const auto type_of = [&](const Node& node) {
    return inherited(node, [](const Node& n) { return n.type != kNone; }).type;
  };
  Classifier classifier(*this);
  if (type_of(function) != kNone) {
    signature.result = classifier.classify(type_of(function));
    if (!signature.result) return {};
  }
  for (const Node* child : children(function)) {
    if (child->tag == kPackTag) return {};
    if (child->tag == kEllipsisTag) signature.is_variadic = true;
    if (child->tag != kParameterTag) continue;
    const auto passing = classifier.classify(type_of(*child));
    if (!passing) return {};
    if (child->stays_in_rdi && !signature.convention) signature.convention = Convention::kSystemV;
    signature.parameters.push_back(
        {*passing, inherited(*child, [](const Node& n) { return !n.name.empty(); }).name});
  }
  // Without types, as from -g1, every function seems to take nothing and to return nothing.
  if (signature.parameters.empty() && !signature.result) return {};
  return signature;
}

}  // namespace unkern::prototypes
