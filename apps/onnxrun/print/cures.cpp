#include "print/cures.h"

#include <algorithm>
#include <map>

namespace onnxrun::cli {
namespace {

std::string advice_for(const Cure& cure) {
  static const std::map<std::string, std::string> kPhrases = {
      {"allow_external_paths", "if you trust the model, pass --allow-external-paths"},
      {"box_layout", "say what it is with --box-layout"},
      {"columns", "choose among them with --columns"},
      {"decimal", "add --decimal comma or --decimal point"},
      {"given", "give it with --input"},
      {"header", "say whether there is a header with --header yes or --header no"},
      {"input", "the model comes first, and inputs follow --input"},
      {"levels", "see --scale, --mean and --std"},
      {"memory_limit", "raise --memory-limit or use smaller inputs"},
      {"no_header", "if it is a title, add --header no"},
      {"one_number", "if it is one, add --decimal point or --decimal comma; if not, put commas between them"},
      {"null", "save text as UTF-8, or give -0 for such a list"},
      {"random", "give --input, or --random to make it up"},
      {"recursive", "add --recursive to look in its folders"},
      {"timeout", "raise --timeout to allow more"}};
  if (const auto phrase = kPhrases.find(cure.setting); phrase != kPhrases.end()) return phrase->second;
  std::string flag = "--" + cure.setting;
  std::ranges::replace(flag, '_', '-');
  if (cure.value.empty()) return "see " + flag;
  return format("{} {} {}{}", cure.setting == "optimize" ? "try" : "add", flag, cure.value,
                cure.setting == "resize" ? ", --crop or --letterbox" : "");
}

}  // namespace

std::string message_of(const Error& error) {
  return error.cure().setting.empty() ? error.what()
                                      : format("{}; {}", error.what(), advice_for(error.cure()));
}

}  // namespace onnxrun::cli
