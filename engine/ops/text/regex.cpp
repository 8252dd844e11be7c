// RegexFullMatch. The standard prescribes RE2's syntax, and RE2 takes linear time on any pattern.
#include <re2/re2.h>

#include "core/system/deadline.h"
#include "ops/op.h"

namespace onnxrun {
namespace {

void regex_full_match(OpContext& op) {
  if (op.dtype(0) != DataType::String) refuse_type(op.dtype(0));
  const auto pattern = std::make_shared<const RE2>(op.attribute<std::string>("pattern"), RE2::Quiet);
  require(pattern->ok(), "the pattern is not valid: {}", pattern->error());
  op.output(DataType::Bool, op.shape(0));
  op.run("regex", [pattern, count = op.count(0)](const Buffers& io) {
    for (int64_t i = 0; i < count; ++i) {
      check_deadline();
      io.out<bool>()[i] = RE2::FullMatch(io.in<Text>(0)[i].view(), *pattern);
    }
  });
}

const OperatorRows kRows{{"RegexFullMatch", 20, 1, regex_full_match}};

}  // namespace
}  // namespace onnxrun
