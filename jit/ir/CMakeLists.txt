kiln_layer(kiln_ir
  SOURCES attributes.c digest.c module.c ops.c print.c scalar_op.c
          verify/checks.c verify/elementwise.c verify/indexing.c verify/reductions.c
          verify/structure.c verify/views.c
          ../parse/attributes.c ../parse/diagnostics.c ../parse/literals.c ../parse/module.c
          ../parse/pretty.c ../parse/regions.c ../parse/scan.c
          ../interpret/blocks.c ../interpret/folds.c ../interpret/interpret.c
          ../interpret/movement.c ../interpret/products.c ../interpret/sort.c
  USES kiln_base)
