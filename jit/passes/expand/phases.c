/* A transposed convolution, or the gradient of a strided one, puts zeros between its input's
 * elements. With a dilation of d, every d-th output meets the input at the same few taps of the
 * kernel. Each such phase is a plain convolution, and the zeros are never multiplied. */
#include "base/numbers.h"
#include "jit/passes/expand/expander.h"

enum {
  MAX_PHASES = 9,       /* each may be a kernel to compile */
  MANY_TERMS = 1 << 21, /* repay that */
};

static bool has_phases(const ir_op *op, const legal *in, int i) {
  const ir_convolution *c = &op->convolution;
  int64_t dilation = c->window.base_dilations.items[i];
  return dilation > 1 && c->window.strides.items[i] == 1 &&
         c->window.window_dilations.items[i] == 1 && !c->reversal.items[i] &&
         legal_type(in[1]).dims[c->kernel_spatial.items[i]] >= dilation;
}

static int_list with_item(graph *g, int_list list, int i, int64_t item) {
  int64_t *items = COPY_ARRAY(g->arena, int64_t, list.items, list.count);
  items[i] = item;
  return (int_list){items, list.count};
}

static legal convolve_in_phases(graph *g, const ir_op *op, const legal *in, int i);

/* The outputs `phase`, phase + d, ... along spatial dimension i, in a tensor of this type. */
static legal convolve_phase(graph *g, const ir_op *op, const legal *in, int i, int64_t phase,
                            kiln_type type) {
  const ir_convolution *c = &op->convolution;
  int64_t dilation = c->window.base_dilations.items[i], ahead = c->window.pad_low.items[i] - phase;
  int64_t low = floor_div(ahead, dilation), first_tap = ahead - low * dilation;
  int64_t dim = c->kernel_spatial.items[i];
  int64_t taps = ceil_div(legal_type(in[1]).dims[dim] - first_tap, dilation);
  int64_t reach = type.dims[c->output_spatial.items[i]] + taps - 1;
  legal operands[] = {in[0], in[1]};
  EACH_PART(operands[1], graph_slice(g, part, dim, first_tap, taps, dilation));
  ir_op plain = *op;
  plain.results = &(ir_value){.type = type};
  ir_window *w = &plain.convolution.window;
  w->base_dilations = with_item(g, w->base_dilations, i, 1);
  w->pad_low = with_item(g, w->pad_low, i, low);
  w->pad_high =
      with_item(g, w->pad_high, i, reach - low - legal_type(in[0]).dims[c->input_spatial.items[i]]);
  return convolve_in_phases(g, &plain, operands, i + 1);
}

/* Takes apart the spatial dimensions from i on. */
static legal convolve_in_phases(graph *g, const ir_op *op, const legal *in, int i) {
  const ir_convolution *c = &op->convolution;
  while (i < c->output_spatial.count && !has_phases(op, in, i)) i++;
  if (i == c->output_spatial.count) return convolve(g, op, in);
  kiln_type type = op->results[0].type;
  int dim = (int)c->output_spatial.items[i], count = (int)c->window.base_dilations.items[i];
  shape one = shape_of(type), all = one;
  one.dims[dim] = ceil_div(type.dims[dim], count);
  all.dims[dim] = one.dims[dim] * count;
  node *phases[2][MAX_PHASES];
  for (int phase = 0; phase < count; phase++) {
    legal outputs = convolve_phase(g, op, in, i, phase, shape_type(&one, type.dtype));
    for (int p = 0; p < count_parts(type.dtype); p++) phases[p][phase] = outputs.parts[p];
  }
  legal result = {.dtype = type.dtype};
  for (int p = 0; p < count_parts(type.dtype); p++) {
    node *woven = graph_reshape(g, stack_nodes(g, phases[p], count, dim + 1), shape_type(&all, 0));
    result.parts[p] = graph_slice(g, woven, dim, 0, type.dims[dim], 1);
  }
  return result;
}

legal expand_convolution(graph *g, const ir_op *op, const legal *in) {
  const ir_convolution *c = &op->convolution;
  kiln_type kernel = legal_type(in[1]);
  double phases = 1, terms = (double)type_elements(op->results[0].type) *
                             (double)type_elements(kernel) / (double)kernel.dims[c->kernel_output];
  for (int i = 0; i < c->output_spatial.count; i++)
    if (has_phases(op, in, i)) phases *= (double)c->window.base_dilations.items[i];
  bool repays = phases <= MAX_PHASES && terms >= MANY_TERMS && in[0].parts[0]->elements;
  return repays ? convolve_in_phases(g, op, in, 0) : convolve(g, op, in);
}
