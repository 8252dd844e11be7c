// onnxrun operators: prints docs/operators.md.
#include "arguments/command.h"
#include "core/error.h"
#include "graph/graph.h"
#include "ops/contrib/left_out.h"
#include "ops/table.h"
#include "print/console.h"

namespace onnxrun::cli {
namespace {

std::string left_out_section() {
  std::string section = R"(
## Left out

ONNX Runtime has these for CPUs too. A model that uses one is refused.

| Domain | Operators | Why, and what to do |
| --- | --- | --- |
)";
  for (const LeftOut& entry : left_out_operators()) {
    std::string names = entry.names.empty() ? "all" : "";
    for (const std::string_view name : entry.names) names += format("{}{}", names.empty() ? "" : ", ", name);
    section += format("| {} | {} | {} |\n", entry.domain, names, entry.reason);
  }
  return section;
}

class Operators final : public Command {
 public:
  Usage usage() override { return {{}, "  onnxrun operators > docs/operators.md\n"}; }

  int execute() override {
    const std::vector<Operator> operators = public_operators();
    std::string page = format(R"(# Operators

onnxrun runs these {} operators, each from the opset shown up to opset {}. `onnxrun inspect MODEL` lists
whatever a model uses beyond them. This page is printed by `onnxrun operators`.

| Operator | Since | Note |
| --- | --- | --- |
)",
                              operators.size(), kLatestOpset);
    for (const Operator& op : operators) page += format("| {} | {} | {} |\n", op.name, op.since, op.note);
    print(page + left_out_section());
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> operators_command() { return std::make_unique<Operators>(); }

}  // namespace onnxrun::cli
