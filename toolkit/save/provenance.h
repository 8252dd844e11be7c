// What a result was made from.
#pragma once

#include "toolkit/measure/summary.h"
#include "toolkit/save/rendering.h"
#include "toolkit/system/digest.h"

namespace onnxrun::toolkit {

struct Provenance {
  Digest model = 0;
  Digest options = 0;
  std::optional<Digest> inputs;  // nothing if one is gone, or is a pipe
};

// Of its file and its external data.
Digest digest_of_model(const ModelInfo& model);

// Of those that bear on the values in a result's file. Threads, limits and what is only printed do not.
Digest digest_of_options(const Options& engine, const FeedOptions& feed, const FindingOptions& findings,
                         const PictureOptions& pictures);

// Of what they hold, wherever they lie.
std::optional<Digest> digest_of_inputs(const Bindings& inputs);

}  // namespace onnxrun::toolkit
