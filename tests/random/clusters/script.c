#include "tests/random/clusters/script.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/numbers.h"

#define V "tensor<4xi32>"
#define S "tensor<i32>"

enum { MAX_IN_SIGHT = 512, MAX_DEPTH = 2, NUM_CALLEES = 2 };

const script_variable script_variables[] = {{NULL, "u"}, {NULL, "v"}, {"c", "v"}, {"d", "v"}};

typedef struct writer {
  uint64_t *random;
  bytes *out;
  bool uses_variables;
  int placed_percent;
  char on_second[64];
  int in_sight[MAX_IN_SIGHT], count; /* the numbers of the vectors that may be used */
  int next, depth, num_callees;
} writer;

#define PUT(...) bytes_printf(w->out, __VA_ARGS__)

int draw(uint64_t *random, int limit) {
  return (int)(hash_mix(hash_mix(0, ++*random), 0) % (uint64_t)limit);
}

static int below(writer *w, int limit) {
  return draw(w->random, limit);
}

/* Mostly a recent one, so that there are chains as well as fans. */
static int any_vector(writer *w) {
  int reach = below(w, 3) ? (int)min64(w->count, 3) : w->count;
  return w->in_sight[w->count - 1 - below(w, reach)];
}

static int offer(writer *w, int number) {
  if (w->count < MAX_IN_SIGHT) w->in_sight[w->count++] = number;
  return number;
}

static const char *any_device(writer *w) {
  if (below(w, 100) >= w->placed_percent) return "";
  return below(w, 2) ? w->on_second : " {device = \"/device:CPU:0\"}";
}

static void write_block(writer *w, int steps);

static void write_binary(writer *w) {
  static const char *const names[] = {"add", "subtract", "multiply", "xor", "maximum"};
  int x = any_vector(w), y = any_vector(w);
  const char *name = names[below(w, COUNT_OF(names))], *device = any_device(w);
  PUT("%%%d = stablehlo.%s %%%d, %%%d%s : " V "\n", offer(w, w->next++), name, x, y, device);
}

static void write_constant(writer *w) {
  int k = below(w, 100), n = offer(w, w->next++);
  if (k % 2)
    PUT("%%%d = stablehlo.constant dense<%d> : " V "\n", n, k);
  else
    PUT("%%%d = stablehlo.constant dense<[%d, 1, -2, %d]> : " V "\n", n, k, 3 * k);
}

static void write_reverse(writer *w) {
  int x = any_vector(w);
  PUT("%%%d = stablehlo.reverse %%%d, dims = [0] : " V "\n", offer(w, w->next++), x);
}

/* Writes a scalar from 0 to 3 that depends on some vector, and gives its number. */
static int write_scalar(writer *w) {
  int n = w->next++;
  PUT("%%z%d = stablehlo.constant dense<0> : " S "\n%%m%d = stablehlo.constant dense<3> : " S "\n"
      "%%t%d = stablehlo.reduce(%%%d init: %%z%d) applies stablehlo.add across dimensions = [0] : "
      "(" V ", " S ") -> " S "\n%%s%d = stablehlo.and %%t%d, %%m%d : " S "\n",
      n, n, n, any_vector(w), n, n, n, n);
  return n;
}

static void write_update(writer *w) {
  int at = write_scalar(w), x = any_vector(w), y = any_vector(w), n = offer(w, w->next++);
  PUT("%%e%d = stablehlo.slice %%%d [1:2] : (" V ") -> tensor<1xi32>\n"
      "%%%d = stablehlo.dynamic_update_slice %%%d, %%e%d, %%s%d : (" V ", tensor<1xi32>, " S
      ") -> " V "\n",
      n, y, n, x, n, at);
}

static void write_host_call(writer *w) {
  int x = any_vector(w);
  bool has_effect = below(w, 2);
  PUT("%%%d = stablehlo.custom_call @%s(%%%d)%s : (" V ") -> " V "\n", offer(w, w->next++),
      has_effect ? "effect" : "pure", x, has_effect ? " {has_side_effect = true}" : any_device(w));
}

static void write_access(writer *w) {
  if (!w->uses_variables) return;
  const script_variable *v = &script_variables[below(w, NUM_SCRIPT_VARIABLES)];
  bool reads = below(w, 2);
  if (reads)
    PUT("%%%d = stablehlo.custom_call @kiln.read_variable() {", offer(w, w->next++));
  else
    PUT("stablehlo.custom_call @kiln.assign_variable(%%%d) {", any_vector(w));
  if (v->container) PUT("container = \"%s\", ", v->container);
  PUT("shared_name = \"%s\", has_side_effect = true} : %s\n", v->name,
      reads ? "() -> " V : "(" V ") -> ()");
}

static void write_call(writer *w) {
  if (!w->num_callees) return;
  int callee = below(w, w->num_callees), x = any_vector(w), y = any_vector(w);
  const char *device = any_device(w);
  PUT("%%%d = func.call @f%d(%%%d, %%%d)%s : (" V ", " V ") -> " V "\n", offer(w, w->next++),
      callee, x, y, device);
}

/* Some steps, and then a return of `before` and two vectors. `count` were in sight outside. */
static void write_region(writer *w, int count, const char *before, const char *types_before) {
  w->depth++;
  write_block(w, below(w, 6));
  int x = any_vector(w), y = any_vector(w);
  PUT("stablehlo.return %s%%%d, %%%d : %s" V ", " V "\n}", before, x, y, types_before);
  w->depth--;
  w->count = count;
}

static void write_branch(writer *w) {
  if (w->depth == MAX_DEPTH) return;
  int index = write_scalar(w), n = w->next, branches = 1 + below(w, 3);
  bool is_if = branches == 2;
  w->next += 2;
  if (is_if)
    PUT("%%p%d = stablehlo.compare EQ, %%s%d, %%z%d : (" S ", " S ") -> tensor<i1>\n", index, index,
        index);
  PUT("%%%d, %%%d = \"stablehlo.%s%d) (", n, n + 1, is_if ? "if\"(%p" : "case\"(%s", index);
  for (int i = 0; i < branches; i++) {
    PUT("%s{\n", i ? ", " : "");
    write_region(w, w->count, "", "");
  }
  const char *device = any_device(w);
  PUT(")%s : (%s) -> (" V ", " V ")\n", device, is_if ? "tensor<i1>" : S);
  offer(w, n);
  offer(w, n + 1);
}

static void write_loop(writer *w) {
  if (w->depth == MAX_DEPTH) return;
  int trips = write_scalar(w), x = any_vector(w), y = any_vector(w), n = w->next, count = w->count;
  w->next += 4;
  PUT("%%r%d, %%%d, %%%d = stablehlo.while(%%i%d = %%z%d, %%%d = %%%d, %%%d = %%%d) : " S ", " V
      ", " V "\ncond {\n",
      n, n, n + 1, n, trips, n + 2, x, n + 3, y);
  offer(w, n + 2);
  offer(w, n + 3);
  int count_inside = w->count;
  if (!below(w, 4)) write_host_call(w);
  w->count = count_inside;
  PUT("%%c%d = stablehlo.compare LT, %%i%d, %%s%d : (" S ", " S ") -> tensor<i1>\n"
      "stablehlo.return %%c%d : tensor<i1>\n} do {\n%%o%d = stablehlo.constant dense<1> : " S "\n"
      "%%j%d = stablehlo.add %%i%d, %%o%d : " S "\n",
      n, n, trips, n, n, n, n, n);
  bytes counter = {0};
  bytes_printf(&counter, "%%j%d, ", n);
  write_region(w, count, counter.data, S ", ");
  bytes_free(&counter);
  PUT("\n");
  offer(w, n);
  offer(w, n + 1);
}

static void write_block(writer *w, int steps) {
  static void (*const kinds[])(writer *) = {
      write_binary,   write_binary,  write_binary, write_binary,    write_binary,    write_binary,
      write_constant, write_reverse, write_update, write_host_call, write_host_call, write_access,
      write_access,   write_access,  write_call,   write_branch,    write_loop};
  while (steps--) kinds[below(w, COUNT_OF(kinds))](w);
}

static void write_function(writer *w, int arguments, int results, int steps) {
  w->count = 0;
  for (int i = 0; i < arguments; i++) PUT("%s%%%d: " V, i ? ", " : "(", offer(w, w->next++));
  for (int i = 0; i < results; i++) PUT("%s" V, i ? ", " : ") -> (");
  PUT(") {\n");
  write_block(w, steps);
  for (int i = 0; i < results; i++)
    PUT("%s%%%d", i ? ", " : "return ", i % 2 ? w->in_sight[below(w, w->count)] : any_vector(w));
  for (int i = 0; i < results; i++) PUT("%s" V, i ? ", " : " : ");
  PUT("\n}\n");
}

void script_write(uint64_t *random, bool uses_variables, const char *second_device, bytes *out) {
  writer state = {.random = random, .out = out, .uses_variables = uses_variables}, *w = &state;
  snprintf(w->on_second, sizeof w->on_second, " {device = \"%s\"}", second_device);
  w->placed_percent = 15 * below(w, 3);
  for (; w->num_callees < NUM_CALLEES; w->num_callees++) {
    PUT("func.func private @f%d", w->num_callees);
    write_function(w, 2, 1, below(w, 5));
  }
  PUT("func.func @main");
  write_function(w, NUM_ARGUMENTS, NUM_RESULTS, 1 + below(w, 24));
}
