// The ops that every_op.mlir leaves out because jaxlib 0.10 cannot read them.
func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.fma %x, %y, %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}
