#include "ops/contrib/left_out.h"

#include <algorithm>

namespace onnxrun {

std::span<const LeftOut> left_out_operators() {
  constexpr std::string_view kMicrosoft = "com.microsoft";
  static const std::vector<LeftOut> list{
      {"com.microsoft.nchwc",
       {},
       "the model was saved in one CPU's NCHWc layout: use the original, or save it again with ONNX "
       "Runtime's "
       "graph_optimization_level at ORT_ENABLE_EXTENDED"},
      {kMicrosoft,
       {"BeamSearch", "BifurcationDetector", "DecoderMaskedMultiHeadAttention", "DynamicTimeWarping",
        "GreedySearch", "NGramRepeatBlock", "Sampling", "WhisperBeamSearch"},
       "part of a search for text inside the graph: export the encoder and the decoder alone"},
      {kMicrosoft,
       {"BranchwiseRMSNorm", "EngramGate", "GatedDeltaNet", "GatherPacked", "HyperConnectionPostMix",
        "HyperConnectionPreMix", "MoEGroupRouter", "NGramHashMapping", "SparseAttention",
        "VarlenCausalConvWithState", "VarlenNGramHashMapping"},
       "a layer of one family of language models: export it in standard operators"},
      {kMicrosoft,
       {"AttnLSTM", "CropAndResize", "MatMulFpQ4", "MaxpoolWithMask", "SampleOp", "SparseToDenseMatMul",
        "WordConvEmbedding"},
       "exporters do not write it by default: export the model in standard operators"},
  };
  return list;
}

const LeftOut* find_left_out(std::string_view op) {
  const size_t dot = op.rfind('.');
  for (const LeftOut& entry : left_out_operators()) {
    if (op.substr(0, dot) != entry.domain) continue;
    if (entry.names.empty() || std::ranges::count(entry.names, op.substr(dot + 1)) != 0) return &entry;
  }
  return nullptr;
}

}  // namespace onnxrun
