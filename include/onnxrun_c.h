// onnxrun's C interface: the stable ABI, for any compiler or language. It mirrors onnxrun.h.
//
// A function that can fail returns an error, which the caller frees, or NULL. What a function creates is the
// caller's to free, and freeing NULL does nothing. A pointer to const belongs to the object that gave it, and
// lasts until that is changed or freed. An index out of range gives NULL. Strings are UTF-8.
#ifndef ONNXRUN_C_H
#define ONNXRUN_C_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct onnxrun_error onnxrun_error;
typedef struct onnxrun_value onnxrun_value;
typedef struct onnxrun_list onnxrun_list;
typedef struct onnxrun_options onnxrun_options;
typedef struct onnxrun_session onnxrun_session;
typedef struct onnxrun_port onnxrun_port;
typedef struct onnxrun_request onnxrun_request;
typedef struct onnxrun_plan onnxrun_plan;
typedef struct onnxrun_step onnxrun_step;

// ONNX's number for an element type. These are the usual ones; onnxrun_types.h has them all.
typedef int32_t onnxrun_dtype;
enum {
  ONNXRUN_UNDEFINED = 0,
  ONNXRUN_FLOAT32 = 1,
  ONNXRUN_UINT8 = 2,
  ONNXRUN_INT8 = 3,
  ONNXRUN_UINT16 = 4,
  ONNXRUN_INT16 = 5,
  ONNXRUN_INT32 = 6,
  ONNXRUN_INT64 = 7,
  ONNXRUN_STRING = 8,
  ONNXRUN_BOOL = 9,
  ONNXRUN_FLOAT16 = 10,
  ONNXRUN_FLOAT64 = 11,
  ONNXRUN_UINT32 = 12,
  ONNXRUN_UINT64 = 13,
  ONNXRUN_BFLOAT16 = 16
};

const char* onnxrun_version(void);

// Errors

enum { ONNXRUN_FAULT_USAGE = 2, ONNXRUN_FAULT_MODEL = 3, ONNXRUN_FAULT_INPUT = 4, ONNXRUN_FAULT_RUN = 5 };

int onnxrun_error_fault(const onnxrun_error* error);
const char* onnxrun_error_message(const onnxrun_error* error);
const char* onnxrun_error_cure(const onnxrun_error* error);  // the option that would avoid it, or ""
onnxrun_error* onnxrun_error_create(int fault, const char* message);
void onnxrun_error_free(onnxrun_error* error);

// Values. NONE is an optional that holds nothing.

enum { ONNXRUN_TENSOR, ONNXRUN_SEQUENCE, ONNXRUN_MAP, ONNXRUN_NONE };

const char* onnxrun_value_name(const onnxrun_value* value);
int onnxrun_value_kind(const onnxrun_value* value);
onnxrun_dtype onnxrun_value_dtype(const onnxrun_value* value);
size_t onnxrun_value_rank(const onnxrun_value* value);
const int64_t* onnxrun_value_shape(const onnxrun_value* value);
size_t onnxrun_value_count(const onnxrun_value* value);
const void* onnxrun_value_data(const onnxrun_value* value);  // dense and row-major; NULL for strings
const char* onnxrun_value_string(const onnxrun_value* value, size_t index, size_t* length);  // with no NUL

// The elements of a sequence, or a map's K keys and its values: [K], or [N, K] for a sequence of N maps.
const onnxrun_list* onnxrun_value_parts(const onnxrun_value* value);

// Lists of values. An input whose name is NULL goes to the next input of the model that has no default.

onnxrun_error* onnxrun_list_create(onnxrun_list** list);
void onnxrun_list_free(onnxrun_list* list);
size_t onnxrun_list_size(const onnxrun_list* list);
const onnxrun_value* onnxrun_list_at(const onnxrun_list* list, size_t index);

// Borrows `data`, which must outlive the list's use.
onnxrun_error* onnxrun_list_add_tensor(onnxrun_list* list, const char* name, onnxrun_dtype dtype,
                                       const int64_t* shape, size_t rank, const void* data);
// Gives memory for the caller to fill, which the list owns.
onnxrun_error* onnxrun_list_allocate(onnxrun_list* list, const char* name, onnxrun_dtype dtype,
                                     const int64_t* shape, size_t rank, void** data);
// Copies the strings. Without `lengths`, each ends at its NUL.
onnxrun_error* onnxrun_list_add_strings(onnxrun_list* list, const char* name, const int64_t* shape,
                                        size_t rank, const char* const* strings, const size_t* lengths);
// A SEQUENCE or a MAP of `parts`, or NONE with NULL.
onnxrun_error* onnxrun_list_add_parts(onnxrun_list* list, const char* name, int kind,
                                      const onnxrun_list* parts);
// Shares a value of another list, such as an output that is fed back.
onnxrun_error* onnxrun_list_add(onnxrun_list* list, const char* name, const onnxrun_value* value);

// Options. The settings are those of onnxrun::Options: "threads", "optimize", "precision", "memory_limit",
// "timeout" and "allow_external_paths".

enum { ONNXRUN_OPTIMIZE_OFF, ONNXRUN_OPTIMIZE_DIRECT, ONNXRUN_OPTIMIZE_FULL };
enum { ONNXRUN_PRECISION_F32, ONNXRUN_PRECISION_BF16 };

onnxrun_error* onnxrun_options_create(onnxrun_options** options);
onnxrun_error* onnxrun_options_set(onnxrun_options* options, const char* setting, double value);
void onnxrun_options_free(onnxrun_options* options);

// Sessions. `options` may be NULL. Several threads may use one session at once.

onnxrun_error* onnxrun_session_load(const char* path, const onnxrun_options* options,
                                    onnxrun_session** session);
onnxrun_error* onnxrun_session_from_bytes(const void* bytes, size_t size, const onnxrun_options* options,
                                          onnxrun_session** session);
void onnxrun_session_free(onnxrun_session* session);

const onnxrun_port* onnxrun_session_input(const onnxrun_session* session, size_t index);
const onnxrun_port* onnxrun_session_output(const onnxrun_session* session, size_t index);
const char* onnxrun_session_metadata_key(const onnxrun_session* session, size_t index);
const char* onnxrun_session_metadata_value(const onnxrun_session* session, size_t index);
// "producer", "producer_version", "domain", "description", "graph_name" or "graph_description"; else NULL.
const char* onnxrun_session_property(const onnxrun_session* session, const char* name);
int64_t onnxrun_session_model_version(const onnxrun_session* session);

enum { ONNXRUN_IS_SEQUENCE = 1, ONNXRUN_IS_OPTIONAL = 2, ONNXRUN_HAS_DEFAULT = 4 };

const char* onnxrun_port_name(const onnxrun_port* port);
unsigned onnxrun_port_flags(const onnxrun_port* port);
onnxrun_dtype onnxrun_port_dtype(const onnxrun_port* port);
onnxrun_dtype onnxrun_port_key_dtype(const onnxrun_port* port);             // UNDEFINED unless it holds maps
int onnxrun_port_rank(const onnxrun_port* port);                            // -1 if it is free
int64_t onnxrun_port_size(const onnxrun_port* port, size_t axis);           // -1 if it is free
const char* onnxrun_port_dimension(const onnxrun_port* port, size_t axis);  // its name, or ""

// Requests: what a run gives, and where. Without one, it gives the model's outputs.

typedef void (*onnxrun_observer)(void* context, const onnxrun_step* step);

onnxrun_error* onnxrun_request_create(onnxrun_request** request);
void onnxrun_request_free(onnxrun_request* request);
onnxrun_error* onnxrun_request_add_output(onnxrun_request* request, const char* name);
// Has the output of that name, which must have this type and shape, written to `data`.
onnxrun_error* onnxrun_request_add_destination(onnxrun_request* request, const char* name,
                                               onnxrun_dtype dtype, const int64_t* shape, size_t rank,
                                               void* data);
// Has `observer` called after each step, which gives a profile.
void onnxrun_request_observe(onnxrun_request* request, onnxrun_observer observer, void* context);
// From any thread. Runs with this request fail for as long as `cancelled` is not 0.
void onnxrun_request_cancel(onnxrun_request* request, int cancelled);

onnxrun_error* onnxrun_session_run(const onnxrun_session* session, const onnxrun_list* inputs,
                                   const onnxrun_request* request, onnxrun_list** outputs);

// Plans

onnxrun_error* onnxrun_session_plan(const onnxrun_session* session, const onnxrun_list* inputs,
                                    const onnxrun_request* request, onnxrun_plan** plan);
void onnxrun_plan_free(onnxrun_plan* plan);
size_t onnxrun_plan_memory_bytes(const onnxrun_plan* plan);
size_t onnxrun_plan_arena_bytes(const onnxrun_plan* plan);
const onnxrun_step* onnxrun_plan_step(const onnxrun_plan* plan, size_t index);

const char* onnxrun_step_op(const onnxrun_step* step);
const char* onnxrun_step_kernel(const onnxrun_step* step);
const char* onnxrun_step_node(const onnxrun_step* step, size_t index);
const onnxrun_value* onnxrun_step_output(const onnxrun_step* step, size_t index);  // in a plan, without data
double onnxrun_step_flops(const onnxrun_step* step);
double onnxrun_step_seconds(const onnxrun_step* step);  // for an observer

// Operators of one's own. The function adds the node's outputs to `outputs`, and may run on several threads
// at once. The node's attributes come as named values.

typedef onnxrun_error* (*onnxrun_operator)(void* context, const onnxrun_list* inputs,
                                           const onnxrun_list* attributes, onnxrun_list* outputs);

onnxrun_error* onnxrun_register_operator(const char* domain, const char* name, onnxrun_operator function,
                                         void* context);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
