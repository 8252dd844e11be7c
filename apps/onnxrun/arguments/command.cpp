// The one file that includes CLI11.
#include "arguments/command.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "print/console.h"
#include "vocabulary.h"

namespace onnxrun::cli {
namespace {

bool is_operand(const Flag& flag) { return !flag.names.starts_with('-'); }

// CLI11 has a syntax of its own for lists in brackets, which would rewrite literals, patterns and file names.
// It never sees one: a NUL, which no argument can hold, stands in for it.
std::string with_replaced(std::string text, char before, char after) {
  std::ranges::replace(text, before, after);
  return text;
}
std::string hidden(const std::string& argument) { return with_replaced(argument, '[', '\0'); }
std::string shown(const std::string& argument) { return with_replaced(argument, '\0', '['); }

CLI::Option* add_to(CLI::App& app, const Flag& flag) {
  if (is_operand(flag)) {
    const size_t first = flag.names.starts_with('[') ? 1 : 0;
    CLI::Option* operand = app.add_option(flag.names.substr(first, flag.names.find('.') - first));
    if (flag.names.find("...") != std::string::npos) operand->expected(1, -1)->allow_extra_args()->take_all();
    return operand;
  }
  if (flag.value.empty()) return app.add_flag(flag.names)->disable_flag_override();
  return app.add_option(flag.names)->take_all();
}

std::string help_text(const std::string& name, const std::string& purpose, const Usage& usage) {
  constexpr size_t kNameWidth = 28;
  std::string operands;
  std::string details;
  for (const FlagGroup& group : usage.groups) {
    details += format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      if (is_operand(flag)) operands += " " + flag.names;
      const std::string names = join(split(flag.names, ','), ", ") + " " + flag.value;
      details += format("  {:{}} {}\n", names, kNameWidth, flag.help);
    }
  }
  return format("{}.\n\nUsage: onnxrun {}{} [OPTIONS]\n{}\nExamples:\n{}", purpose, name, operands, details,
                usage.examples);
}

void refuse_extras(const Strings& extras, const Usage& usage) {
  Strings known = {"--help"};
  for (const FlagGroup& group : usage.groups) {
    for (const Flag& flag : group.flags) known.push_back(split(flag.names, ',').back());
  }
  for (const std::string& extra : extras) {
    if (extra.size() < 2 || !extra.starts_with('-') || extra == "--") continue;
    const std::string flag = extra.substr(0, extra.find('='));
    fail(Fault::Usage, "unknown option {}{}", flag, suggestion(flag, known));
  }
  for (const std::string& extra : extras) {
    if (extra != "--")
      fail(Fault::Usage, "unexpected argument \"{}\"; an input file goes after --input", extra);
  }
}

}  // namespace

bool parse_arguments(const std::string& name, const std::string& purpose, const Usage& usage,
                     std::vector<std::string> arguments) {
  CLI::App app;
  app.allow_extras();
  std::vector<std::pair<const Flag*, const CLI::Option*>> options;
  for (const FlagGroup& group : usage.groups) {
    for (const Flag& flag : group.flags) options.emplace_back(&flag, add_to(app, flag));
  }
  try {
    std::ranges::reverse(arguments);
    std::ranges::transform(arguments, arguments.begin(), hidden);
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    print(help_text(name, purpose, usage));
    return false;
  } catch (const CLI::ParseError& error) {
    fail(Fault::Usage, "{}", error.what());
  }
  Strings extras = app.remaining();
  std::ranges::transform(extras, extras.begin(), shown);
  refuse_extras(extras, usage);

  for (const auto& [flag, option] : options) {
    if (is_operand(*flag) && !flag->names.starts_with('[') && option->empty()) {
      fail(Fault::Usage, "{} is missing; see `onnxrun {} --help`", option->get_name(), name);
    }
    for (const std::string& value : option->results()) {
      with_context([&] { return option->get_name(); }, [&] { flag->set(shown(value)); });
    }
  }
  return true;
}

}  // namespace onnxrun::cli
