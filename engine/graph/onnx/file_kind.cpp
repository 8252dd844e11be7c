#include "graph/onnx/file_kind.h"

#include <algorithm>
#include <array>

#include "core/error.h"

namespace onnxrun {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view contains;  // somewhere near the start
  std::string_view kind;
  std::string_view cure;
};

constexpr std::string_view kLfsMagic = "version https://git-lfs";
constexpr std::string_view kExport = "export it with torch.onnx.export";
constexpr std::string_view kConvert = "convert it to ONNX first";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kAsInput = "it may be meant as an input";
constexpr std::string_view kDownload = "download the file itself rather than the page that shows it";
constexpr std::string_view kResave = "save it as .onnx with the Python package onnx";

// The first match counts.
constexpr auto kSignatures = std::to_array<Signature>({
    {0, kLfsMagic, "", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    {0, "<", "ir_version:", "a file in ONNX's textual syntax", kResave},
    {0, "<", "<net ", "an OpenVINO model", "use the ONNX file that it was made from"},
    {0, "<", "", "a web page", kDownload},
    {0, "PK\3\4", ".pkl", "a PyTorch checkpoint", kExport},
    {0, "PK\3\4", ".npy", "a NumPy archive", kAsInput},
    {0, "PK\3\4", "", "a zip archive", kUnpack},
    {0, "\x80\x02\x8a\x0a", "", "a PyTorch checkpoint", kExport},
    {0, "\x80\x02", "", "a Python pickle, such as a PyTorch checkpoint", kConvert},
    {0, "\x80\x03", "", "a Python pickle, such as a PyTorch checkpoint", kConvert},
    {0, "\x80\x04", "", "a Python pickle, such as a PyTorch checkpoint", kConvert},
    {0, "\x80\x05", "", "a Python pickle, such as a PyTorch checkpoint", kConvert},
    {5, "\0\0\0{\""sv, "", "a safetensors file", "it holds weights but no graph; export the network to ONNX"},
    {0, "GGUF", "", "a GGUF model", "use an ONNX export of the network"},
    {0, "\x89HDF", "", "an HDF5 file, such as a Keras model", kConvert},
    {4, "TFL3", "", "a TensorFlow Lite model", kConvert},
    {4, "ORTM", "", "an ONNX Runtime .ort file", "use the .onnx file that it was made from"},
    {0, "\x1f\x8b", "", "a gzip archive", kUnpack},
    {257, "ustar", "", "a tar archive", kUnpack},
    {0, "\x93NUMPY", "", "a NumPy array", kAsInput},
    {0, "\x89PNG", "", "a PNG image", kAsInput},
    {0, "\xff\xd8\xff", "", "a JPEG image", kAsInput},
    {0, "{", "ersion\"", "a JSON file", kResave},
    {0, "{", "", "a JSON file", "if it was downloaded, it may hold the server's error message"},
});

std::string_view without_leading_space(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

}  // namespace

void refuse_if_foreign(std::string_view contents) {
  const std::string_view head = contents.substr(0, 4096);
  for (const Signature& signature : kSignatures) {
    const std::string_view start = signature.offset == 0
                                       ? without_leading_space(head)
                                       : head.substr(std::min(signature.offset, head.size()));
    if (start.starts_with(signature.magic) && head.find(signature.contains) != std::string_view::npos) {
      fail(Fault::Model, Cure{signature.cure == kAsInput ? "input" : ""}, "is {}, not an ONNX model file; {}",
           signature.kind, signature.cure);
    }
  }
}

bool is_lfs_pointer(std::string_view contents) {
  return contents.size() < 1024 && contents.starts_with(kLfsMagic);
}

}  // namespace onnxrun
