// The items of a batch, from folders, patterns and the lines of a list.
#pragma once

#include <functional>

#include "toolkit/feed/parts.h"
#include "toolkit/system/digest.h"
#include "vocabulary.h"

namespace onnxrun::cli {

struct Item {
  std::string name;  // the path of its first file
  std::string stem;  // of its results, after the folders that they mirror
  std::string id;    // as JSON; empty if it has none
  Bindings inputs;
  Bindings targets;
  std::string problem;  // why it cannot run, if so

  std::optional<Part> part;
  Bindings videos;  // which all the parts of its file write together

  bool names_its_targets = false;
  bool reads_a_result = false;   // of an earlier item, so it must wait for those
  bool is_done = false;          // --resume has found its results
  std::optional<Digest> digest;  // of its inputs

  Bindings all_targets() const {
    Bindings all = targets;
    all.insert(all.end(), videos.begin(), videos.end());
    return all;
  }
};

// Items are made on demand, so that a long batch holds little more than its paths.
struct ItemList {
  size_t size = 0;
  std::function<Item(size_t)> at;
};

struct Search {
  bool recursive = false;
  Strings avoided;  // the folders of the results
};

// Folders and patterns give items, in natural order and paired by stem; single files are shared by all.
ItemList items_from_files(const Bindings& arguments, const ModelInfo& model, const FeedOptions& feed,
                          const Search& search);

// A line is a path or, unless `is_path`, may be a request in JSON. Its own inputs come before the `shared`
// ones.
Item item_from_line(const std::string& line, bool is_path, const Bindings& shared, const ModelFile& model);

}  // namespace onnxrun::cli
