kiln_layer(kiln_compiler
  SOURCES ../jit.c
          expand/control.c expand/expand.c expand/indexing.c expand/movement.c expand/reductions.c
          expand/sort.c expand/windows.c
          algebra.c folds.c graph.c views.c
          buffers.c cost.c fuse.c
          element.c expr.c index.c lower.c merge.c rewrite.c stage.c
          memory.c planner.c print.c
          ../codegen/control.c ../codegen/memory.c ../codegen/values.c
          ../codegen/cpu/function.c ../codegen/cpu/group.c ../codegen/cpu/matmul.c
          ../codegen/cpu/nest.c ../codegen/cpu/rows.c ../codegen/cpu/schedule.c
  USES kiln_base kiln_ir kiln_llvm)
