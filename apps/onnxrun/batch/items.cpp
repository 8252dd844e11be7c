#include "batch/items.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/log.h"
#include "print/cures.h"
#include "toolkit/feed/files.h"
#include "toolkit/feed/inputs.h"
#include "toolkit/feed/source.h"
#include "toolkit/formats/lists.h"
#include "toolkit/save/outputs.h"
#include "toolkit/system/paths.h"

namespace onnxrun::cli {
namespace {

struct File {
  std::string stem() const {
    const std::string folder = folder_of(path);
    return folder.substr(std::min(root, folder.size())) + stem_of(path);
  }

  std::string path;
  size_t root = std::string::npos;  // the length of the part that its results do not mirror
};

// The files for one input.
struct Column {
  std::string name;
  std::vector<File> files;
  bool is_shared = true;
};

void tell_of_the_rest(const FoundFiles& found, const std::string& argument) {
  if (const Strings& files = found.other_files; !files.empty()) {
    log(Severity::Notice, format("passing over {} of another kind: {}{}", counted(files.size(), "file"),
                                 files.front(), files.size() == 1 ? "" : " and others"));
  }
  if (const Strings& folders = found.other_folders; !folders.empty()) {
    log(Severity::Notice, format("passing over {} in {}; {}", counted(folders.size(), "folder"), argument,
                                 is_folder(argument) ? "see --recursive" : "** looks in folders too"));
  }
}

void extend(Column& column, const std::string& argument, const Search& search) {
  const bool is_many = is_pattern(argument) || is_folder(argument);
  const FoundFiles found = !is_many              ? FoundFiles{{argument}}
                           : is_folder(argument) ? files_in(argument, search.recursive, search.avoided)
                                                 : files_matching(argument, search.avoided);
  tell_of_the_rest(found, argument);
  column.is_shared = column.files.empty() && !is_many;
  for (const std::string& path : found.paths)
    column.files.push_back({path, found.is_tree ? found.root.size() : std::string::npos});
}

// A shell turns one pattern into many arguments, so when there are more of them than inputs they are all
// one's.
std::vector<Column> gather_columns(const Bindings& arguments, const ModelInfo& model, const FeedOptions& feed,
                                   const Search& search) {
  Strings named;
  for (const Binding& argument : arguments) named.push_back(argument.name);
  const std::vector<Port> unnamed_inputs = open_ports(model, "", named, feed);
  // A table holds all the inputs.
  const auto is_unnamed_table = [](const Binding& argument) {
    return argument.name.empty() && is_table(argument.path);
  };
  const int64_t unnamed = std::ranges::count(arguments, "", &Binding::name);
  const bool merge_unnamed =
      unnamed > std::ssize(unnamed_inputs) || unnamed == std::ranges::count_if(arguments, is_unnamed_table);
  std::vector<Column> columns;
  for (const auto& [name, path] : arguments) {
    auto column =
        name.empty() && !merge_unnamed ? columns.end() : std::ranges::find(columns, name, &Column::name);
    if (column == columns.end()) column = columns.insert(column, {name});
    extend(*column, path, search);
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
      for (const File& file : columns_[lead_].files) stems.insert(file.stem());
      for (const File& file : columns_[c].files) {
        by_stem_[c].emplace(file.stem(), file.path);
        if (stems.insert(file.stem()).second) strays_.push_back(file);
      }
    }
  }

  size_t size() const { return columns_[lead_].files.size() + strays_.size(); }

  Item at(size_t index) const {
    const std::vector<File>& leaders = columns_[lead_].files;
    if (index >= leaders.size()) {
      const File& stray = strays_[index - leaders.size()];
      return {.name = stray.path, .inputs = {{"", stray.path}}, .problem = no_partner(lead_, stray.stem())};
    }
    const std::string stem = leaders[index].stem();
    Item item{.name = leaders[index].path, .stem = stem};
    for (size_t c = 0; c < columns_.size(); ++c) {
      const Column& column = columns_[c];
      if (c == lead_ || column.is_shared) {
        item.inputs.push_back({column.name, column.files[c == lead_ ? index : 0].path});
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
                  columns_[column].files.front().path);
  }

  std::vector<Column> columns_;
  std::vector<std::multimap<std::string, std::string>> by_stem_;
  size_t lead_;
  std::vector<File> strays_;  // files of other columns that no leading file matches
};

void fill_from_request(Item& item, const ListRequest& request, const ModelFile& model_file) {
  const ModelInfo& model = model_file.info();
  for (const Port& port : model.inputs) {
    const auto file = std::ranges::find(request.inputs, port.name, &ListRequest::Files::value_type::first);
    if (file != request.inputs.end() && item.name.empty()) item.name = describe_source(file->second);
  }
  if (!request.problem.empty()) fail(Fault::Input, "the line {}", request.problem);
  for (const auto& [name, path] : request.inputs)
    item.inputs.push_back({input_named(model, name).name, path});
  for (const auto& [name, path] : request.outputs) {
    check_value_name(model_file, name);
    item.targets.push_back({name, path});
  }
  item.targets = resolve_targets(item.targets, model);
  item.names_its_targets = !item.targets.empty();
}

}  // namespace

ItemList items_from_files(const Bindings& arguments, const ModelInfo& model, const FeedOptions& feed,
                          const Search& search) {
  std::vector<Column> columns = gather_columns(arguments, model, feed, search);
  for (const Column& column : columns) {
    const std::string& path = column.files.front().path;
    if (path == "-") fail(Fault::Usage, "a batch cannot read an array from standard input; see --list -");
    if (column.is_shared && !exists(path) && !looks_like_literal(path))
      fail(Fault::Input, "{}: there is no such file or folder", path);
  }
  const auto pairing = std::make_shared<Pairing>(std::move(columns));
  return {pairing->size(), [pairing](size_t index) { return pairing->at(index); }};
}

Item item_from_line(const std::string& line, bool is_path, const Bindings& shared, const ModelFile& model) {
  Item item;
  const bool is_too_long = line.size() > kLongestLine;
  const std::string text(is_too_long ? line : trimmed(line));
  const bool is_json = text.starts_with('{') || text.starts_with("[{") || text == "[";
  if (!is_too_long && (is_path || !is_json || exists(line))) {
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
      item.problem = message_of(error);
      item.targets.clear();
    }
    if (item.name.empty()) item.name = format("{:.200}", text);
  }
  item.stem = stem_of(item.name);
  for (const Binding& binding : shared) {
    if (binding.name.empty() || std::ranges::count(item.inputs, binding.name, &Binding::name) == 0)
      item.inputs.push_back(binding);
  }
  return item;
}

}  // namespace onnxrun::cli
