/* Pads, concatenations and rolls guard their loads by position. Between the places where a guard
 * changes there is nothing to test, so a stage runs faster in pieces that end at those places. */
#pragma once

#include "jit/passes/stage.h"

enum { MAX_PIECES = 5 };

/* Cuts a parallel variable. Returns how many pieces that made, or 0 if it would not pay. */
int cut_at_guards(expr_pool *p, const stage *s, int variable, const stage **pieces);

/* The index with its variables narrowed to the values for which the guard may pass, and renumbered
 * from 0. Only its bounds mean anything. */
expr where_guard_passes(expr_pool *p, const stage *s, expr index, expr guard);
