// onnxrun operators: prints docs/operators.md.
#include "arguments/command.h"
#include "onnxrun.h"
#include "print/console.h"
#include "vocabulary.h"

namespace onnxrun::cli {
namespace {

std::string left_out_section() {
  std::string section = R"(
## Left out

ONNX Runtime has these for CPUs too. A model that uses one is refused.

| Domain | Operators | Why, and what to do |
| --- | --- | --- |
)";
  for (const auto& [domain, names, reason] : refused_operators())
    section += format("| {} | {} | {} |\n", domain, names.empty() ? "all" : join(names, ", "), reason);
  return section;
}

class Operators final : public Command {
 public:
  Usage usage() override { return {{}, "  onnxrun operators > docs/operators.md\n"}; }

  int execute() override {
    const std::vector<OperatorInfo> operators = supported_operators();
    std::string page = format(R"(# Operators

onnxrun runs these {} operators, each from the opset shown up to opset {}. `onnxrun inspect MODEL` lists
whatever a model uses beyond them. This page is printed by `onnxrun operators`.

| Operator | Since | Note |
| --- | --- | --- |
)",
                              operators.size(), latest_opset());
    for (const OperatorInfo& op : operators) page += format("| {} | {} | {} |\n", op.name, op.since, op.note);
    print(page + left_out_section());
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> operators_command() { return std::make_unique<Operators>(); }

}  // namespace onnxrun::cli
