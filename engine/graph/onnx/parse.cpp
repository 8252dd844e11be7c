#include "graph/onnx/parse.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>

#include "core/limits.h"
#include "core/text_store.h"
#include "graph/onnx/file_kind.h"
#include "graph/onnx/importer.h"
#include "graph/onnx/wire_scan.h"

namespace onnxrun {
namespace {

// Without one of these, protobuf prints its errors itself.
struct FirstError final : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, absl::string_view text) override {
    if (!message.empty()) return;
    message = line < 0 ? std::string(text)
                       : format("line {}, column {}: {}", line + 1, column + 1, std::string(text));
  }

  std::string message;
};

bool is_text(std::string_view path, std::string_view contents) {
  constexpr std::array kEndings = {".prototxt", ".textproto", ".pbtxt", ".txtpb"};
  if (contents.starts_with('\x08')) return false;  // the tag of ir_version
  return contents.starts_with("ir_version") ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return path.ends_with(ending); });
}

void parse_text(std::string_view contents, onnx::ModelProto& proto) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(3 * limits::kNesting + 10);  // a subgraph is a graph in an attribute in a node
  if (parser.ParseFromString(contents, &proto)) return;
  refuse_if_foreign(contents);
  const bool is_too_deep = error.message.find("recursion limit") != std::string::npos;
  require(!is_too_deep, "the text is nested more deeply than {} subgraphs can explain", limits::kNesting);
  fail("is not a valid text model: {}", error.message);
}

void parse_binary(Bytes file, onnx::ModelProto& proto) {
  const std::optional<std::string> stripped = strip_tensor_data(file);
  if (stripped && proto.ParseFromString(*stripped)) return;
  refuse_if_foreign(as_text(file));
  require(!stripped, "is damaged, is nested too deeply, or is not an ONNX model");
  require(as_text(file).starts_with('\x08'), "is not an ONNX model");
  fail(
      "is truncated or damaged, or is not an ONNX model; if it was downloaded, compare its size ({} bytes) "
      "with the "
      "original's",
      file.size());
}

ModelInfo read_info(const onnx::ModelProto& proto, const std::string& path) {
  ModelInfo info{.path = path,
                 .ir_version = proto.ir_version(),
                 .producer = proto.producer_name(),
                 .producer_version = proto.producer_version(),
                 .domain = proto.domain(),
                 .version = proto.model_version(),
                 .description = proto.doc_string(),
                 .graph_name = proto.graph().name(),
                 .graph_description = proto.graph().doc_string()};
  for (const auto& entry : proto.metadata_props()) info.metadata.emplace_back(entry.key(), entry.value());
  return info;
}

}  // namespace

Model parse_model(Bytes file, const std::shared_ptr<const Storage>& storage, const std::string& path,
                  const Options& options) {
  require(!file.empty(), "is empty");
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  const bool text = is_text(path, as_text(file));
  if (text) {
    parse_text(as_text(file), proto);
  } else {
    parse_binary(file, proto);
  }
  if (!proto.has_graph()) {
    refuse_if_foreign(as_text(file));
    fail("has no graph: it is truncated, or is not an ONNX model");
  }

  Opsets opsets = read_opsets(proto.opset_import());
  if (opsets.empty()) {
    // The imports follow the graph in the file. Before IR version 3 there were none.
    require(proto.ir_version() == 1 || proto.ir_version() == 2, "imports no opset: it may be truncated");
    opsets[""] = 1;
  }

  Model model{read_info(proto, path)};
  model.texts = make_text_store();
  const TextScope scope(model.texts);
  for (const auto& [domain, version] : opsets) model.opsets.emplace_back(domain, version);
  WeightReader weights(ExternalData(path, options.allow_external_paths), text ? Bytes() : file, storage);
  import_main_graph(proto, opsets, weights, model);
  model.weight_bytes = weights.total_bytes();
  model.data_files = weights.data_files();
  return model;
}

}  // namespace onnxrun
