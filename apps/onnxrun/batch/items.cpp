#include "batch/items.h"

#include <glob.h>

#include <algorithm>
#include <map>
#include <set>

#include "arguments/inputs.h"
#include "arguments/outputs.h"
#include "core/log.h"
#include "process/paths.h"
#include "toolkit/formats/lists.h"
#include "toolkit/formats/text.h"

namespace onnxrun::cli {
namespace {

// The files for one input.
struct Column {
  std::string name;
  Strings paths;
  bool is_shared = true;
};

// A file that is named like data is an item even if it cannot be read, so that it is reported and not passed
// over.
bool holds_data(const std::string& path) {
  static const Strings kExtensions = {".npy", ".npz", ".pb",  ".jpg",  ".jpeg", ".png", ".webp",
                                      ".gif", ".bmp", ".tif", ".tiff", ".heic", ".avif"};
  if (exists(path) && !is_plain_file(path)) return false;
  if (contains(kExtensions, extension_of(path))) return true;
  try {
    const Source source(path);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Strings files_in(const std::string& folder) {
  Strings paths = list_folder(folder);
  for (std::string& path : paths) path = path_in(folder, path);
  std::string example;
  const size_t others = std::erase_if(
      paths, [&](const std::string& path) { return !holds_data(path) && (example = path, true); });
  if (paths.empty()) fail(Fault::Input, "{} holds no npy, npz, pb, JPEG or PNG file", folder);
  if (others != 0) {
    log(Severity::Notice, format("passing over {}{}: neither array nor picture", example,
                                 others == 1 ? "" : format(" and {} more", others - 1)));
  }
  return paths;
}

Strings files_matching(const std::string& pattern) {
  glob_t matches{};
  const int status =
      glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK | GLOB_BRACE | GLOB_TILDE, nullptr, &matches);
  Strings paths(matches.gl_pathv, matches.gl_pathv + (status == 0 ? matches.gl_pathc : 0));
  globfree(&matches);
  std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  if (paths.empty()) fail(Fault::Input, "no file matches {}", pattern);
  std::ranges::sort(paths, natural_less);
  return paths;
}

void extend(Column& column, const std::string& argument) {
  const bool is_pattern = argument.find_first_of("*?[{") != std::string::npos && !exists(argument) &&
                          !looks_like_literal(argument);
  const bool is_many = is_pattern || is_folder(argument);
  Strings paths = is_pattern ? files_matching(argument) : is_many ? files_in(argument) : Strings{argument};
  column.is_shared = column.paths.empty() && !is_many;
  std::ranges::move(paths, std::back_inserter(column.paths));
}

// A shell turns one pattern into many arguments, so when there are more of them than inputs they are all
// one's.
std::vector<Column> gather_columns(const Bindings& arguments, const Model& model) {
  Strings unnamed_inputs = required_inputs(model);
  for (const Binding& argument : arguments) std::erase(unnamed_inputs, argument.name);
  const bool merge_unnamed = std::ranges::count(arguments, "", &Binding::name) > std::ssize(unnamed_inputs);
  std::vector<Column> columns;
  for (const auto& [name, path] : arguments) {
    auto column =
        name.empty() && !merge_unnamed ? columns.end() : std::ranges::find(columns, name, &Column::name);
    if (column == columns.end()) column = columns.insert(column, {name});
    extend(*column, path);
  }
  return columns;
}

// The first column that is not shared leads. The files of the others are found by their stems.
class Pairing {
 public:
  explicit Pairing(std::vector<Column> columns) : columns_(std::move(columns)), by_stem_(columns_.size()) {
    lead_ = std::ranges::find(columns_, false, &Column::is_shared) - columns_.begin();
    if (lead_ == columns_.size()) lead_ = 0;
    std::set<std::string> stems;
    for (size_t c = lead_ + 1; c < columns_.size(); ++c) {
      if (columns_[c].is_shared) continue;
      for (const std::string& path : columns_[lead_].paths) stems.insert(stem_of(path));
      for (const std::string& path : columns_[c].paths) {
        by_stem_[c].emplace(stem_of(path), path);
        if (stems.insert(stem_of(path)).second) strays_.push_back(path);
      }
    }
  }

  size_t size() const { return columns_[lead_].paths.size() + strays_.size(); }

  Item at(size_t index) const {
    const Strings& leaders = columns_[lead_].paths;
    if (index >= leaders.size()) {
      const std::string& stray = strays_[index - leaders.size()];
      return {.name = stray, .inputs = {{"", stray}}, .problem = no_partner(lead_, stem_of(stray))};
    }
    Item item{.name = leaders[index]};
    const std::string stem = stem_of(item.name);
    for (size_t c = 0; c < columns_.size(); ++c) {
      const Column& column = columns_[c];
      if (c == lead_ || column.is_shared) {
        item.inputs.push_back({column.name, column.paths[c == lead_ ? index : 0]});
        continue;
      }
      const auto [first, end] = by_stem_[c].equal_range(stem);
      if (first == end) {
        item.problem = no_partner(c, stem);
        continue;
      }
      if (std::next(first) != end)
        item.problem = format("both {} and {} could go with it", first->second, std::next(first)->second);
      item.inputs.push_back({column.name, first->second});
    }
    return item;
  }

 private:
  std::string no_partner(size_t column, const std::string& stem) const {
    return format("no file named {}.* goes with it among those like {}", stem,
                  columns_[column].paths.front());
  }

  std::vector<Column> columns_;
  std::vector<std::multimap<std::string, std::string>> by_stem_;
  size_t lead_;
  Strings strays_;  // files of other columns that no leading file matches
};

void fill_from_request(Item& item, const ListRequest& request, const Model& model) {
  for (const Port& port : model.inputs) {
    const auto file = std::ranges::find(request.inputs, port.name, &ListRequest::Files::value_type::first);
    if (file != request.inputs.end() && item.name.empty()) item.name = file->second;
  }
  if (!request.problem.empty()) fail(Fault::Input, "the line {}", request.problem);
  for (const auto& [name, path] : request.inputs)
    item.inputs.push_back({input_named(model, name).name, path});
  for (const auto& [name, path] : request.outputs) {
    check_value_name(model, name);
    item.targets.push_back({name, path});
  }
  item.targets = resolve_targets(item.targets, model);
  item.names_its_targets = !item.targets.empty();
}

}  // namespace

ItemList items_from_files(const Bindings& arguments, const Model& model) {
  std::vector<Column> columns = gather_columns(arguments, model);
  for (const Column& column : columns) {
    const std::string& path = column.paths.front();
    if (path == "-") fail(Fault::Usage, "a batch cannot read an array from standard input; see --list -");
    if (column.is_shared && !exists(path) && !looks_like_literal(path))
      fail(Fault::Input, "{}: there is no such file or folder", path);
  }
  const auto pairing = std::make_shared<Pairing>(std::move(columns));
  return {pairing->size(), [pairing](size_t index) { return pairing->at(index); }};
}

Item item_from_line(const std::string& line, bool is_path, const Bindings& shared, const Model& model) {
  Item item;
  const std::string text(trimmed(line));
  const bool is_json = text.starts_with('{') || text.starts_with("[{") || text == "[";
  if (is_path || !is_json || exists(line)) {
    // Spaces at the ends, and the quotes that Windows puts round a path, count only if a file has them.
    const bool is_quoted = text.size() > 2 && text.starts_with('"') && text.ends_with('"');
    item.name = is_path || exists(line) ? line : is_quoted ? text.substr(1, text.size() - 2) : text;
    // Never standard input or a literal.
    item.inputs.push_back(
        {"", item.name == "-" || looks_like_literal(item.name) ? "./" + item.name : item.name});
  } else {
    const ListRequest request = parse_request(text);
    item.id = request.id;
    try {
      fill_from_request(item, request, model);
    } catch (const Error& error) {
      item.problem = error.what();
      item.targets.clear();
    }
    if (item.name.empty()) item.name = format("{:.200}", text);
  }
  for (const Binding& binding : shared) {
    if (binding.name.empty() || std::ranges::count(item.inputs, binding.name, &Binding::name) == 0)
      item.inputs.push_back(binding);
  }
  return item;
}

}  // namespace onnxrun::cli
