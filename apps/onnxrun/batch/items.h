// The items of a batch, from folders, patterns and the lines of a list.
#pragma once

#include <functional>

#include "arguments/bindings.h"

namespace onnxrun::cli {

struct Item {
  std::string name;  // the path of its first file
  std::string id;    // as JSON; empty if it has none
  Bindings inputs;
  Bindings targets;
  std::string problem;  // why it cannot run, if so

  bool names_its_targets = false;
  bool is_done = false;         // --resume has found its results
  bool reads_a_result = false;  // of an earlier item, so it must wait for those
};

// Items are made on demand, so that a long batch holds little more than its paths.
struct ItemList {
  size_t size = 0;
  std::function<Item(size_t)> at;
};

// Folders and patterns give items, in natural order and paired by stem; single files are shared by all.
ItemList items_from_files(const Bindings& arguments, const Model& model);

// A line is a path or, unless `is_path`, may be a request in JSON. Its own inputs come before the `shared`
// ones.
Item item_from_line(const std::string& line, bool is_path, const Bindings& shared, const Model& model);

}  // namespace onnxrun::cli
