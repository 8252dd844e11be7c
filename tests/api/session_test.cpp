#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include "api/text_models.h"

namespace onnxrun::testing {
namespace {

using ::testing::ElementsAre;

// The failure of `work`, or one that says that there was none.
Error failure_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {Fault::Usage, "it did not fail"};
}

void expect_failure(Fault fault, const std::string& words, const std::function<void()>& work) {
  const Error error = failure_of(work);
  EXPECT_EQ(error.fault(), fault);
  EXPECT_THAT(error.what(), ::testing::HasSubstr(words));
}

const std::string kStrings = tensor_type(DataType::String, {"n"});

TEST(Session, TellsWhatTheModelDeclares) {
  const Session session = session_of(kAddRelu);
  const ModelInfo& info = session.info();
  EXPECT_EQ(describe_type(info.inputs.at(1)), "float32[n]");
  EXPECT_EQ(info.outputs.at(0).name, "y");
  EXPECT_EQ(info.producer + " " + info.graph_name + " " + info.metadata.at(0).second, "hand main red");
  const GraphInfo graph = session.model().graph();
  EXPECT_EQ(graph.values.at(graph.nodes.at(1).inputs.at(0)), "sum");
  EXPECT_EQ(ModelFile::from_bytes(model_text(kLoop)).graph().nodes.at(0).subgraphs.at(0).nodes.at(0).op,
            "Sin");
}

TEST(Session, AModelThatCannotRunCanStillBeRead) {
  const ModelFile model =
      ModelFile::from_bytes(model_text(input("x") + node("Nope", {"x"}, "y") + output("y")));
  EXPECT_EQ(model.unsupported().size(), 1);
  expect_failure(Fault::Model, "the model: unsupported operator: Nope",
                 [&] { const Session session(model); });
  EXPECT_EQ(failure_of([] { ModelFile::from_bytes("\x93NUMPY"); }).cure().setting, "input");
}

TEST(Session, TakesInputsByNameOrPositionAndGivesChosenOutputs) {
  const auto outputs =
      session_of(kAddRelu).run({floats("", {1, -5}), floats("a", {2, 2})}, {.outputs = {"sum", "y"}});
  EXPECT_THAT(elements(outputs.at(0)), ElementsAre(3, -3));
  EXPECT_THAT(elements(outputs.at(1)), ElementsAre(3, 0));
}

TEST(Session, RefusesWrongInputs) {
  const Session session = session_of(kAddRelu);
  const Array a = floats("a", {1, 2});
  const auto refuses = [&](const Array& b, const std::string& words) {
    expect_failure(Fault::Input, words, [&] { session.run({a, b}); });
  };
  refuses(floats("c", {1}), "there is no input \"c\"");
  refuses(a, "given twice");
  refuses(strings("b", {"x"}), "wants float32[n], but got string[1]");
  refuses({"b", DataType::Float32, {2}}, "its data is null");
  refuses({"b", DataType::Float32, {-2}, a.data}, "input \"b\"");
  refuses({.name = "b", .kind = Array::Kind::Map}, "two parts");
  refuses(floats("b", {1, 2, 3}), R"("n" is 2 in input "a" but 3 in input "b")");
  EXPECT_EQ(session.run({a, floats("b", {1})}).at(0).count(), 2);
}

TEST(Session, SharesMemoryOnlyWhereThatIsSafe) {
  const Session session = session_of(input("x") + node("Identity", {"x"}, "y") + output("y"));
  const Array owned = floats("x", {1, 2});
  EXPECT_EQ(session.run({owned}).at(0).data, owned.data);
  EXPECT_NE(session.run({owned}, {.writable = true}).at(0).data, owned.data);
  EXPECT_NE(session.run({{"x", DataType::Float32, {2}, owned.data}}).at(0).data, owned.data);
}

TEST(Session, WritesIntoTheCallersMemory) {
  std::vector<float> memory{1, -5};
  const Array a{"a", DataType::Float32, {2}, memory.data()};
  const Session session = session_of(kAddRelu);
  const auto outputs =
      session.run({a, floats("b", {2, 2})},
                  {.outputs = {"y", "a"}, .destinations = {{"y", a.dtype, {2}, memory.data()}}});
  EXPECT_EQ(outputs.at(0).data, memory.data());
  EXPECT_THAT(memory, ElementsAre(3, 0));
  EXPECT_THAT(elements(outputs.at(1)), ElementsAre(1, -5));
  expect_failure(Fault::Input, "but its destination is float32[1]", [&] {
    session.run({a, floats("b", {2, 2})}, {.destinations = {{"y", a.dtype, {1}, memory.data()}}});
  });
}

TEST(Session, PassesSequencesAndOptionals) {
  const std::string vector = tensor_type(DataType::Float32, {"n"});
  const Session session =
      session_of(input("s", "sequence_type { elem_type { " + vector + " } }") + input("x") +
                 input("o", "optional_type { elem_type { " + vector + " } }") +
                 node("SequenceInsert", {"s", "x"}, "t") + output("t") + output("o"));
  std::vector<float> first{1, 2};
  const auto outputs = session.run(
      {{.name = "s", .kind = Array::Kind::Sequence, .parts = {{"", DataType::Float32, {2}, first.data()}}},
       floats("x", {3})});
  first = {0, 0};
  EXPECT_THAT(elements(outputs.at(0).parts.at(0)), ElementsAre(1, 2));
  EXPECT_THAT(elements(outputs.at(0).parts.at(1)), ElementsAre(3));
  EXPECT_EQ(outputs.at(1).kind, Array::Kind::None);
}

TEST(Session, StringsOutliveTheRunAndTheSession) {
  const auto outputs = session_of(input("x", kStrings) + node("StringConcat", {"x", "x"}, "y") + output("y"))
                           .run({strings("x", {"ab", ""})});
  EXPECT_THAT(elements<std::string_view>(outputs.at(0)), ElementsAre("abab", ""));
}

TEST(Session, StringsThatAKernelKeepsOutliveTheFirstRun) {
  const Session session = session_of(input("x", kStrings) + output("y") +
                                     node("TfIdfVectorizer", {"x"}, "y",
                                          "attribute { name: 'mode' type: STRING s: 'TF' } attribute { name: "
                                          "'min_gram_length' type: INT i: 1 }"
                                          "attribute { name: 'max_gram_length' type: INT i: 1 } attribute { "
                                          "name: 'max_skip_count' type: INT }"
                                          "attribute { name: 'ngram_counts' type: INTS ints: 0 } attribute { "
                                          "name: 'ngram_indexes' type: INTS ints: 0 }"
                                          "attribute { name: 'pool_strings' type: STRINGS strings: 'cat' }"));
  for (const char* word : {"dog", "cow", "cat", "hen", "cat"})
    EXPECT_THAT(elements(session.run({strings("x", {word})}).at(0)), ElementsAre(word == std::string("cat")));
}

TEST(Session, AMillionDistinctStringsLeaveMemoryFlat) {
  const Session session =
      session_of(input("x", kStrings) + node("StringConcat", {"x", "x"}, "y") + output("y"));
  size_t settled = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> words;
    for (int i = 0; i < 1000; ++i) words.push_back(std::to_string(round * 1000 + i) + "!");
    const auto outputs = session.run({strings("x", {words.begin(), words.end()})});
    ASSERT_EQ(elements<std::string_view>(outputs.at(0)).back(), words.back() + words.back());
    if (round == 5) settled = mallinfo().uordblks;
  }
  EXPECT_LT(mallinfo().uordblks, settled + 200'000);
}

TEST(Session, PlansAndReportsEachStep) {
  const Session session = session_of(kAddRelu, {.optimize = Optimize::Off});
  const std::vector<Array> inputs{floats("a", {1, -5}), floats("b", {2, 2})};
  const PlanReport plan = session.plan(inputs);
  ASSERT_EQ(plan.steps.size(), 2);
  EXPECT_THAT(plan.steps[1].outputs.at(0).array.shape, ElementsAre(2));
  std::vector<float> seen;
  session.run(inputs, {.observer = [&](const StepReport& step) {
                EXPECT_LE(step.start, step.end);
                seen.push_back(elements(step.outputs.at(0).array).back());
              }});
  EXPECT_THAT(seen, ElementsAre(-3, 0));
}

TEST(Session, ASpliceFeedsNodesFromOutside) {
  const Session session(session_of(kAddRelu).model().spliced({{"sum", "instead", {1}}}));
  const auto outputs = session.run({floats("a", {1}), floats("b", {2}), floats("instead", {7})});
  EXPECT_THAT(elements(outputs.at(0)), ElementsAre(7));
  EXPECT_THAT(elements(outputs.at(1)), ElementsAre(3));
}

TEST(Session, AnEndlessRunEndsByTimeoutOrCancellation) {
  const int64_t trips = int64_t{1} << 62;
  const std::vector<Array> inputs{{"trips", DataType::Int64, {}, &trips}, floats("x", {1})};
  EXPECT_EQ(failure_of([&] { session_of(kLoop, {.timeout = 0.02}).run(inputs); }).cure().setting, "timeout");
  const Session session = session_of(kLoop);
  expect_failure(Fault::Run, "cancelled",
                 [&] { session.run(inputs, {.should_cancel = [] { return true; }}); });
  std::atomic<bool> flag = false;
  const auto raise_flag = [&] { return flag.exchange(true); };
  expect_failure(Fault::Run, "cancelled",
                 [&] { session.run(inputs, {.cancel = &flag, .should_cancel = raise_flag}); });
}

TEST(Session, RunsARegisteredOperator) {
  const std::string graph =
      input("x") + node("Repeat", {"x"}, "r", "domain: 'mine' attribute { name: 'times' type: INT i: 2 }") +
      node("Neg", {"r"}, "y") + output("y");
  expect_failure(Fault::Model, "mine.Repeat", [&] { session_of(graph); });
  const auto repeat = [](const std::vector<Array>& inputs, const std::vector<Array>& attributes) {
    std::vector<float> result;
    for (const float value : elements(inputs.at(0)))
      result.insert(result.end(), elements<int64_t>(attributes.at(0)).at(0), value);
    return std::vector{floats("", result)};
  };
  register_operator("mine", "Repeat", repeat);
  EXPECT_THAT(elements(session_of(graph).run({floats("x", {1, 2})}).at(0)), ElementsAre(-1, -1, -2, -2));
  expect_failure(Fault::Usage, "already", [&] { register_operator("", "Relu", repeat); });
}

}  // namespace
}  // namespace onnxrun::testing
