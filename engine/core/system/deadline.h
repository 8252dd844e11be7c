// The time limit of a run.
#pragma once

namespace onnxrun {

// Limits the calling thread's work to `seconds` from now, for as long as this lives. Zero sets no limit.
class Deadline {
 public:
  explicit Deadline(double seconds);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

 private:
  friend void check_deadline();

  double seconds_;
  double start_;
  const Deadline* previous_;
};

// Fails once the time is up. Steps and parallel loops call it; so should any loop whose length data decides.
void check_deadline();

// A monotonic clock, in seconds.
double now();

}  // namespace onnxrun
