// own_operator.cpp in C.
#include <onnxrun_c.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onnxrun_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", onnxrun_error_message(error));
  exit(onnxrun_error_fault(error));
}

// Repeats each element.
static onnxrun_error* repeat(void* context, const onnxrun_list* inputs, const onnxrun_list* attributes,
                             onnxrun_list* outputs) {
  (void)context;
  const onnxrun_value* input = onnxrun_list_at(inputs, 0);
  const onnxrun_value* times = onnxrun_list_at(attributes, 0);
  if (!input || onnxrun_value_dtype(input) != ONNXRUN_FLOAT32 || !times ||
      onnxrun_value_dtype(times) != ONNXRUN_INT64 || onnxrun_value_count(times) != 1) {
    return onnxrun_error_create(ONNXRUN_FAULT_MODEL,
                                "Repeat takes one float32 input and one integer attribute");
  }
  const int64_t shape[] = {(int64_t)onnxrun_value_count(input), *(const int64_t*)onnxrun_value_data(times)};
  void* repeated;
  onnxrun_error* error = onnxrun_list_allocate(outputs, NULL, ONNXRUN_FLOAT32, shape, 2, &repeated);
  for (int64_t i = 0; !error && i < shape[0] * shape[1]; ++i)
    ((float*)repeated)[i] = ((const float*)onnxrun_value_data(input))[i / shape[1]];
  return error;
}

int main(int argc, char** argv) {
  const float x[] = {1, 2};
  const int64_t shape[] = {2};
  onnxrun_session* session;
  onnxrun_list *inputs, *outputs;
  check(onnxrun_register_operator("example", "Repeat", repeat, NULL));
  check(onnxrun_session_load(argc > 1 ? argv[1] : "own_operator.prototxt", NULL, &session));
  check(onnxrun_list_create(&inputs));
  check(onnxrun_list_add_tensor(inputs, "x", ONNXRUN_FLOAT32, shape, 1, x));
  check(onnxrun_session_run(session, inputs, NULL, &outputs));
  const onnxrun_value* y = onnxrun_list_at(outputs, 0);
  for (size_t i = 0; i < onnxrun_value_count(y); ++i)
    printf("%g\n", ((const float*)onnxrun_value_data(y))[i]);

  onnxrun_list_free(outputs);
  onnxrun_list_free(inputs);
  onnxrun_session_free(session);
}
