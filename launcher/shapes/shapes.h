/* The stages that turn a program's shapes into static, physical ones, and their parts for others.
 * Programs that come out are retained. */
#pragma once

#include "kiln/shapes.h"
#include "launcher/core/tensor.h"
#include "launcher/stages.h"

/* STAGE_SHAPES: for a program that is not static, or options with argument types or buckets. */
stage_compiler shapes_compile;
stage_runner shapes_run;

/* STAGE_LAYOUTS: for a device that has shape functions, or options that pick one. */
stage_compiler layouts_compile;
stage_runner layouts_run;

/* kiln_program_specialize on row-major host data. Either array may be NULL, and so may each of
 * `constants`, whose type is in `types` or else the program's. */
kiln_status program_specialize(const kiln_program *program, const kiln_type *types,
                               const void *const *constants, kiln_program **out, kiln_error *err);

/* The static program for these inputs, whose count is right. */
kiln_status program_for_inputs(const kiln_program *program, kiln_tensor *const *inputs,
                               kiln_program **out, kiln_error *err);

/* The static program, padded to its buckets and on physical types, that these options compile. */
kiln_status program_for_options(const kiln_program *program, const kiln_compile_options *options,
                                kiln_program **out, kiln_error *err);

/* tensor_upload and tensor_transfer for a device whose entry has `shapes`, in its default layout.
 */
kiln_status tensor_lay_out(kiln_context *context, device *d, kiln_type type, const void *host,
                           kiln_tensor **out, kiln_error *err);
kiln_status tensor_lay_out_copy(const kiln_tensor *source, device *d, kiln_tensor **out,
                                kiln_error *err);
