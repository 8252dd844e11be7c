// The hidden file in a folder of results that tells which are finished, and what they were made from.
// docs/scripting.md describes its format.
#pragma once

#include <mutex>
#include <unordered_map>

#include "toolkit/save/provenance.h"

namespace onnxrun::toolkit {

// Threads and processes may share a folder. Each method takes the path of a result.
class Record {
 public:
  enum class State { Current, Missing, Unfinished, OtherModel, OtherOptions, OtherInputs };

  // A result that the record does not mention is from before there was one, and counts as current.
  State state_of(const std::string& result, const Provenance& wanted);

  // Before the result is put in place, and after it has been reported.
  void begin(const std::string& result) { append(result, std::nullopt); }
  void finish(const std::string& result, const Provenance& provenance) { append(result, provenance); }

 private:
  using Entries = std::unordered_map<Digest, std::optional<Provenance>>;  // by the result's name

  static Entries read(const std::string& path);
  void append(const std::string& result, const std::optional<Provenance>& provenance);

  std::mutex mutex_;
  std::unordered_map<std::string, Entries> folders_;  // those that have been asked about
};

}  // namespace onnxrun::toolkit
