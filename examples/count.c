// count.cpp in C: gcc count.c -I PREFIX/include -L PREFIX/lib -Wl,-rpath,PREFIX/lib -lonnxrun
#include <onnxrun_c.h>
#include <stdio.h>
#include <stdlib.h>

static void check(onnxrun_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "error: %s\n", onnxrun_error_message(error));
  exit(onnxrun_error_fault(error));
}

int main(int argc, char** argv) {
  if (argc != 2) check(onnxrun_error_create(ONNXRUN_FAULT_USAGE, "usage: count MODEL"));
  static float pixels[3 * 128 * 128];
  for (size_t i = 0; i < sizeof pixels / sizeof *pixels; ++i) pixels[i] = 0.5F;
  const int64_t shape[] = {1, 3, 128, 128};

  onnxrun_session* session;
  onnxrun_list *inputs, *outputs;
  check(onnxrun_session_load(argv[1], NULL, &session));
  check(onnxrun_list_create(&inputs));
  check(onnxrun_list_add_tensor(inputs, "image", ONNXRUN_FLOAT32, shape, 4, pixels));
  check(onnxrun_session_run(session, inputs, NULL, &outputs));
  const onnxrun_value* count = onnxrun_list_at(outputs, 0);
  printf("%s: %g\n", onnxrun_value_name(count), *(const float*)onnxrun_value_data(count));

  onnxrun_list_free(outputs);
  onnxrun_list_free(inputs);
  onnxrun_session_free(session);
}
