// Finding the images in a file of any kind.
#pragma once

#include <deque>

#include "object/container/bundle.h"
#include "object/container/fatbin.h"

namespace unkern::container {

/// How an image is stored, beyond what Image tells every user.
struct Storage {
  Bytes payload;
  std::optional<FatbinEntry> entry;  // if it is in a fatbin
  std::size_t members_begun = 0;     // how many archive members start before it
  bool superseded = false;           // relocatable code, in a file that also holds it linked
  Bytes object;                      // the archive member that holds it, or else the file
  Bytes fatbin;                      // or bundle; empty if it is in neither
  const Bundle* bundle = nullptr;
  const BundleEntry* bundle_entry = nullptr;
  bool is_labelled = false;  // an offload binary or a kpack archive says what it is for

  /// Only the image itself says what it is for, and `payload` is the image.
  bool is_bare() const { return !entry && bundle == nullptr && !is_labelled; }
};

struct Contents {
  std::vector<Image> images;     // a bare image's architecture is left empty
  std::vector<Storage> storage;  // one for each image
  std::deque<Bundle> bundles;
  std::vector<std::string_view> members;
  std::vector<std::string> damage;  // place and cause, without the file's name
  std::string elsewhere;            // where its code has gone, if that was split out
};

/// Unpacks nothing and throws nothing: it notes what is broken and carries on behind it.
Contents find_contents(Bytes file);

}  // namespace unkern::container
