// Hands out the items that this process is to do, each with the files that it is to write.
#pragma once

#include <deque>
#include <optional>

#include "batch/claims.h"
#include "batch/result_files.h"
#include "batch/resumption.h"
#include "toolkit/formats/lists.h"

namespace onnxrun::cli {

struct QueueOptions {
  std::string list;
  bool nul_separated = false;
  bool recursive = false;
  std::string mirror;
  int64_t shard = 1;
  int64_t shards = 1;
};

class ItemQueue {
 public:
  struct Setting {
    const ModelFile& model;
    const FeedOptions& feed;
    const ResultFiles& results;
    Claims& claims;
    Resumption& resumption;
  };

  ItemQueue(QueueOptions options, const Bindings& inputs, const Setting& setting);

  // A list from a pipe is read as it comes, and every line of it gets an answer.
  bool is_conversation() const { return !list_.at; }

  // Unless it is a conversation: all the files' items, of every shard, and how many are this shard's.
  const ItemList& all() const { return list_; }
  size_t share() const { return (list_.size + options_.shards - options_.shard) / options_.shards; }

  // Whether some are known to be cut into parts, each of which is then an item.
  bool has_parts() const { return has_parts_; }

  // For one thread at a time. It may wait for a line.
  std::optional<Item> next();

  // To be called before the item's answer is printed.
  void finish(const Item& item);

 private:
  void open_list();
  void read_more();
  void admit(Item item);
  void give_targets(Item& item) const;
  bool is_cut(const Item& item) const;
  Item next_part();

  const QueueOptions options_;
  const Bindings shared_;
  const Setting setting_;

  ItemList list_;
  bool has_parts_ = false;
  int descriptor_ = -1;
  LineSplitter splitter_;
  size_t seen_ = 0;
  std::deque<Item> ready_;
  std::optional<Parts> parts_;  // of the first that is ready
  int64_t parts_given_ = 0;
};

}  // namespace onnxrun::cli
