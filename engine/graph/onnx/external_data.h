// The files beside a model that hold its weights.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/system/mapped_file.h"
#include "core/tensor.h"

namespace onnxrun {

// A tensor's external_data entries, as the model spells them.
struct ExternalPlace {
  std::string location;
  std::optional<std::string> offset;
  std::optional<std::string> length;
};

class ExternalData {
 public:
  ExternalData(std::string model_path, bool allow_any_path)
      : model_path_(std::move(model_path)), allow_any_path_(allow_any_path) {}

  Tensor read(const TensorType& type, const ExternalPlace& place);

  const std::vector<std::string>& paths() const { return paths_; }  // of the files that have been read

 private:
  std::string resolve(const std::string& location) const;

  std::string model_path_;
  bool allow_any_path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;  // by location
  std::vector<std::string> paths_;
};

}  // namespace onnxrun
