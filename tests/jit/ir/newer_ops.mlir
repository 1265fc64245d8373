// The ops that jaxlib 0.10 cannot read.
func.func @main(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.fma %x, %y, %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}

func.func private @others(%x: tensor<2x3xf32>, %v: tensor<3xf32>, %root: tensor<1xi32>) {
  %0 = stablehlo.exp2 %x : tensor<2x3xf32>
  %1 = stablehlo.log2 %x : tensor<2x3xf32>
  %2 = chlo.mulhi %root, %root : tensor<1xi32>, tensor<1xi32> -> tensor<1xi32>
  %3:2 = chlo.scan(%x) inits (%v) dimension=0 attributes {is_reverse = true} {
  ^bb0(%row: tensor<3xf32>, %carry: tensor<3xf32>):
    %sum = stablehlo.add %row, %carry : tensor<3xf32>
    stablehlo.return %sum, %sum : tensor<3xf32>, tensor<3xf32>
  } : (tensor<2x3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>)
  %4 = "stablehlo.collective_reduce"(%x, %root) <{has_dynamic_root, replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<2x3xf32>, tensor<1xi32>) -> tensor<2x3xf32>
  return
}
