// Hands out the items that this process is to do, each with the files that it is to write.
#pragma once

#include <deque>
#include <optional>

#include "batch/claims.h"
#include "toolkit/formats/lists.h"

namespace onnxrun::cli {

struct QueueOptions {
  std::string list;
  bool nul_separated = false;
  Strings outputs;
  std::string format = "npz";
  bool resume = false;
  int64_t shard = 1;
  int64_t shards = 1;
};

class ItemQueue {
 public:
  ItemQueue(QueueOptions options, const Bindings& inputs, const Model& model);

  // A list from a pipe is read as it comes, and every line of it gets an answer.
  bool is_conversation() const { return !list_.at; }

  // Unless it is a conversation: all the items, of every shard, and how many are this shard's.
  const ItemList& all() const { return list_; }
  size_t share() const { return (list_.size + options_.shards - options_.shard) / options_.shards; }

  // For one thread at a time. It may wait for a line.
  std::optional<Item> next();

  // To be called before the item's answer is printed.
  void finish(const Item& item);

 private:
  void open_list();
  void choose_result_files();
  void read_more();
  void admit(Item item);

  const QueueOptions options_;
  const Bindings shared_;
  const Model& model_;

  // An item's result is at `folder`/STEM`suffix`.
  struct ResultFile {
    std::string value;
    std::string folder;
    std::string suffix;
  };
  std::vector<ResultFile> result_files_;

  ItemList list_;
  int descriptor_ = -1;
  LineSplitter splitter_;
  Claims claims_;
  size_t seen_ = 0;
  std::deque<Item> ready_;
};

}  // namespace onnxrun::cli
