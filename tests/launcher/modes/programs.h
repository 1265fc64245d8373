/* Program text, a line at a time. Every value is a T8 unless its line says otherwise. */
#pragma once

#include "tests/launcher/fixture.h"

#define AUTO_JIT(...) OPTIONS(.mode = KILN_MODE_AUTO_JIT, __VA_ARGS__)

#define MAIN(body, result)                                                                         \
  "func.func @main(%a: " T8 ", %b: " T8 ") -> " T8 " {\n" body "return %" result " : " T8 "\n}\n"
#define MAIN2(body, first, second)                                                                 \
  "func.func @main(%a: " T8 ", %b: " T8 ") -> (" T8 ", " T8 ") {\n" body "return %" first          \
  ", %" second " : " T8 ", " T8 "\n}\n"

#define OP(r, name, x, y) "%" r " = stablehlo." name " %" x ", %" y " : " T8 "\n"
#define OP_ON(device, r, name, x, y)                                                               \
  "%" r " = stablehlo." name " %" x ", %" y " {device = \"" device "\"} : " T8 "\n"
#define SPLAT(r, number) "%" r " = stablehlo.constant dense<" #number "> : " T8 "\n"

#define PURE(r, x) "%" r " = stablehlo.custom_call @twice(%" x ") : (" T8 ") -> " T8 "\n"
#define EFFECT(target, x)                                                                          \
  "stablehlo.custom_call @" target "(%" x ") {has_side_effect = true} : (" T8 ") -> ()\n"
#define LOG(x) EFFECT("log", x)

/* Runs `body` on %x, `trips` times, from `start`. The outcome is %r#1. */
#define LOOP(r, trips, start, body, next)                                                          \
  "%zero = stablehlo.constant dense<0> : tensor<i32>\n"                                            \
  "%one = stablehlo.constant dense<1> : tensor<i32>\n"                                             \
  "%trips = stablehlo.constant dense<" #trips "> : tensor<i32>\n"                                  \
  "%" r ":2 = stablehlo.while(%i = %zero, %x = %" start ") : tensor<i32>, " T8 "\n cond {\n"       \
  "%go = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"            \
  "stablehlo.return %go : tensor<i1>\n} do {\n" body "%j = stablehlo.add %i, %one : tensor<i32>\n" \
  "stablehlo.return %j, %" next " : tensor<i32>, " T8 "\n}\n"

#define FOREVER(body)                                                                              \
  "%yes = stablehlo.constant dense<true> : tensor<i1>\n"                                           \
  "%w = stablehlo.while(%x = %a) : " T8 "\n cond {\nstablehlo.return %yes : tensor<i1>\n"          \
  "} do {\n" body "stablehlo.return %x : " T8 "\n}\n"
