// What `inspect` says of a model and of a plan.
#pragma once

#include "print/json.h"
#include "runtime/runner.h"

namespace onnxrun::cli {

std::string model_text(const Model& model, const Strings& unsupported);
Json model_json(const Model& model, const Strings& unsupported);

std::string plan_text(const PlanInfo& plan);
void add_plan(Json& report, const PlanInfo& plan);

}  // namespace onnxrun::cli
