// Loading from memory, which is what load_model does once it has mapped the file.
#pragma once

#include "core/system/mapped_file.h"
#include "graph/model.h"

namespace onnxrun {

// `path` tells text from binary, and says where external data lies. Without a `storage`, weights are copied.
Model parse_model(Bytes file, const std::shared_ptr<const Storage>& storage, const std::string& path,
                  const Options& options);

}  // namespace onnxrun
