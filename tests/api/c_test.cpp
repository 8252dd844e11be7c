#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "api/text_models.h"
#include "onnxrun_c.h"

namespace onnxrun::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// "FAULT MESSAGE", or "" for no error.
std::string outcome(onnxrun_error* error) {
  if (error == nullptr) return "";
  std::string text = std::to_string(onnxrun_error_fault(error)) + " " + onnxrun_error_message(error);
  onnxrun_error_free(error);
  return text;
}

void ok(onnxrun_error* error) { EXPECT_EQ(outcome(error), ""); }

class C : public ::testing::Test {
 protected:
  C() {
    ok(onnxrun_options_create(&options));
    ok(onnxrun_list_create(&inputs));
    ok(onnxrun_request_create(&request));
  }
  ~C() override {
    onnxrun_list_free(outputs);
    onnxrun_request_free(request);
    onnxrun_list_free(inputs);
    onnxrun_session_free(session);
    onnxrun_options_free(options);
  }

  void load(const std::string& graph) {
    const std::string text = model_text(graph);
    ok(onnxrun_session_from_bytes(text.data(), text.size(), options, &session));
  }
  void add(onnxrun_list* list, const char* name) {
    ok(onnxrun_list_add_tensor(list, name, ONNXRUN_FLOAT32, &size, 1, numbers.data()));
  }
  std::string run() { return outcome(onnxrun_session_run(session, inputs, request, &outputs)); }

  const int64_t size = 2;
  const std::array<float, 2> numbers{1, -3};
  onnxrun_options* options = nullptr;
  onnxrun_session* session = nullptr;
  onnxrun_list* inputs = nullptr;
  onnxrun_list* outputs = nullptr;
  onnxrun_request* request = nullptr;
};

TEST_F(C, TellsWhatTheModelDeclares) {
  load(input("x", tensor_type(DataType::Int64, {"n", "3"})) + output("x"));
  const onnxrun_port* port = onnxrun_session_input(session, 0);
  EXPECT_STREQ(onnxrun_port_name(port), "x");
  EXPECT_EQ(onnxrun_port_dtype(port), ONNXRUN_INT64);
  EXPECT_EQ(onnxrun_port_rank(port), 2);
  EXPECT_STREQ(onnxrun_port_dimension(port, 0), "n");
  EXPECT_EQ(onnxrun_port_size(port, 1), 3);
  EXPECT_EQ(onnxrun_session_input(session, 1), nullptr);
  EXPECT_EQ(onnxrun_port_rank(onnxrun_session_output(session, 0)), -1);
  EXPECT_STREQ(onnxrun_session_metadata_value(session, 0), "red");
  EXPECT_STREQ(onnxrun_session_property(session, "producer"), "hand");
}

TEST_F(C, PlansProfilesAndWritesAChosenOutputInPlace) {
  ok(onnxrun_options_set(options, "optimize", ONNXRUN_OPTIMIZE_OFF));
  load(kAddRelu);
  add(inputs, "a");
  add(inputs, nullptr);
  onnxrun_plan* plan = nullptr;
  ok(onnxrun_session_plan(session, inputs, nullptr, &plan));
  EXPECT_STREQ(onnxrun_step_op(onnxrun_plan_step(plan, 1)), "Relu");
  EXPECT_EQ(onnxrun_plan_step(plan, 2), nullptr);
  onnxrun_plan_free(plan);

  std::array<float, 2> sum{};
  std::string ops;
  ok(onnxrun_request_add_output(request, "sum"));
  ok(onnxrun_request_add_destination(request, "sum", ONNXRUN_FLOAT32, &size, 1, sum.data()));
  onnxrun_request_observe(
      request,
      [](void* seen, const onnxrun_step* step) { *static_cast<std::string*>(seen) += onnxrun_step_op(step); },
      &ops);
  onnxrun_request_cancel(request, 1);
  EXPECT_EQ(run(), "5 the model: the run was cancelled");
  onnxrun_request_cancel(request, 0);
  EXPECT_EQ(run(), "");
  EXPECT_THAT(sum, ElementsAre(2, -6));
  EXPECT_EQ(ops, "Add");
}

TEST_F(C, PassesStringsAndSequences) {
  load(input("x", tensor_type(DataType::String, {"n"})) + input("s", "") +
       node("StringConcat", {"x", "x"}, "y") + output("y") + output("s"));
  const std::array words{"a", "bc"};
  ok(onnxrun_list_add_strings(inputs, "x", &size, 1, words.data(), nullptr));
  onnxrun_list* parts = nullptr;
  ok(onnxrun_list_create(&parts));
  add(parts, nullptr);
  ok(onnxrun_list_add_parts(inputs, "s", ONNXRUN_SEQUENCE, parts));
  onnxrun_list_free(parts);
  ASSERT_EQ(run(), "");
  size_t length = 0;
  const char* letters = onnxrun_value_string(onnxrun_list_at(outputs, 0), 1, &length);
  EXPECT_EQ(std::string(letters, length), "bcbc");
  const onnxrun_value* first = onnxrun_list_at(onnxrun_value_parts(onnxrun_list_at(outputs, 1)), 0);
  EXPECT_EQ(static_cast<const float*>(onnxrun_value_data(first))[1], -3);
}

TEST_F(C, ErrorsAreValues) {
  EXPECT_THAT(outcome(onnxrun_session_load("absent.onnx", nullptr, &session)), HasSubstr("3 absent.onnx"));
  EXPECT_THAT(run(), HasSubstr("2 an argument that is needed is NULL"));
  EXPECT_THAT(outcome(onnxrun_options_set(options, "colour", 1)), HasSubstr("2 there is no setting"));
  EXPECT_THAT(outcome(onnxrun_options_set(options, "optimize", 3)), HasSubstr("out of range"));
  const auto refuse = [](void*, const onnxrun_list*, const onnxrun_list*, onnxrun_list*) {
    return onnxrun_error_create(ONNXRUN_FAULT_RUN, "not today");
  };
  ok(onnxrun_register_operator("mine", "Refuse", refuse, nullptr));
  load(input("x") + node("Refuse", {"x"}, "y", "domain: 'mine'") + output("y"));
  add(inputs, "x");
  EXPECT_EQ(run(), "5 the model: node \"y\" (mine.Refuse): not today");
}

}  // namespace
}  // namespace onnxrun::testing
