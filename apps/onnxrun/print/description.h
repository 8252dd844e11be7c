// What `inspect` says of a model and of a plan.
#pragma once

#include <map>

#include "onnxrun.h"
#include "vocabulary.h"

namespace onnxrun::cli {

using Counts = std::map<std::string, int64_t>;

// Adds those of `graph` and its subgraphs.
Counts count_operators(const GraphInfo& graph, Counts counts = {});

// With the producer and the description first.
std::vector<std::pair<std::string, std::string>> metadata_of(const ModelInfo& model);

inline std::string domain_name(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

std::string model_text(const ModelFile& file, const Strings& unsupported);
std::string plan_text(const PlanReport& plan);

}  // namespace onnxrun::cli
