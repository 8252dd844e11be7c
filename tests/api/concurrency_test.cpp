// Sessions under several threads, and across a fork. scripts/sanitize runs these under ThreadSanitizer too.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <thread>

#include "api/text_models.h"

namespace onnxrun::testing {
namespace {

constexpr const char* kCells = "models/ssdcnet/cells.onnx";

std::vector<float> density(const Session& session, int64_t side) {
  std::vector<float> pixels(3 * side * side);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i * 7 % 31) / 31;
  return elements(session.run({{"image", DataType::Float32, {1, 3, side, side}, pixels.data()}}).back());
}

// With more threads in a session than there are callers, so that workers help them on any machine.
void expect_the_same_bytes(const std::vector<Session>& sessions) {
  const Session alone(kCells, sessions[0].options());
  const std::vector<std::vector<float>> expected{density(alone, 64), density(alone, 128)};
  std::vector<std::jthread> callers;
  for (size_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (size_t round = caller; round < caller + 6; ++round)
        EXPECT_EQ(density(sessions[caller % sessions.size()], 64 << round % 2), expected[round % 2]);
    });
  }
}

TEST(Concurrency, FourThreadsCallOneSession) { expect_the_same_bytes({Session(kCells, {.threads = 6})}); }

TEST(Concurrency, TwoSessionsRunSideBySide) {
  const ModelFile model(kCells);
  expect_the_same_bytes({Session(model, {.threads = 6}), Session(model, {.threads = 6})});
}

TEST(Concurrency, ThreadsShareStrings) {
  const Session session = session_of(input("x", tensor_type(DataType::String, {"n"})) +
                                     node("StringConcat", {"x", "x"}, "y") + output("y"));
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int round = 0; round < 200; ++round) {
        const std::string word = std::to_string(round % 7);
        EXPECT_EQ(elements<std::string_view>(session.run({strings("x", {word})}).at(0)).at(0), word + word);
      }
    });
  }
}

void expect_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Fork, TheChildGoesOnWithAnIdleSessionOrABusyOne) {
  const Session session(kCells, {.threads = 3});
  const std::vector<float> expected = density(session, 64);
  expect_in_a_child([&] { return density(session, 64) == expected; });

  std::latch running(1);
  const std::jthread busy([&](const std::stop_token& stop) {
    running.count_down();
    while (!stop.stop_requested()) density(session, 64);
  });
  running.wait();
  for (int round = 0; round < 5; ++round) expect_in_a_child([&] { return density(session, 64) == expected; });
}

}  // namespace
}  // namespace onnxrun::testing
