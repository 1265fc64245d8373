// The ops that most programs have, in the form that MLIR prints for people.
#bias = loc("state['bias']")
module @every_op attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%x: tensor<2x3xf32> {tf.aliasing_output = 0 : i32} loc("x \22quoted\22"), %y: tensor<2x3xf32> loc(#bias), %i: tensor<2x3xi32> loc(unknown)) -> (tensor<2x3xf32> {jax.result_info = "result[0]"}, tensor<2x3xi32>) {
    %0 = call @floats(%x, %y) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %1 = call @"odd name"(%i) : (tensor<2x3xi32>) -> tensor<2x3xi32>
    return %0, %1 : tensor<2x3xf32>, tensor<2x3xi32>
  }

  func.func private @floats(%x: tensor<2x3xf32>, %y: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %0 = stablehlo.abs %x : tensor<2x3xf32>
    %1 = stablehlo.add %0, %y : tensor<2x3xf32>
    %2 = stablehlo.atan2 %1, %y : tensor<2x3xf32>
    %3 = stablehlo.cbrt %2 : tensor<2x3xf32>
    %4 = stablehlo.ceil %3 : tensor<2x3xf32>
    %5 = stablehlo.clamp %x, %4, %y : tensor<2x3xf32>
    %6 = stablehlo.cosine %5 : tensor<2x3xf32>
    %7 = stablehlo.divide %6, %y : tensor<2x3xf32>
    %8 = chlo.erf %7 : tensor<2x3xf32> -> tensor<2x3xf32>
    %9 = chlo.erf_inv %8 : tensor<2x3xf32> -> tensor<2x3xf32>
    %10 = chlo.erfc %9 : tensor<2x3xf32> -> tensor<2x3xf32>
    %11 = stablehlo.exponential %10 : tensor<2x3xf32>
    %12 = stablehlo.exponential_minus_one %11 : tensor<2x3xf32>
    %13 = stablehlo.floor %12 : tensor<2x3xf32>
    %14 = stablehlo.log %13 : tensor<2x3xf32>
    %15 = stablehlo.log_plus_one %14 : tensor<2x3xf32>
    %16 = stablehlo.logistic %15 : tensor<2x3xf32>
    %17 = stablehlo.maximum %16, %x : tensor<2x3xf32>
    %18 = stablehlo.minimum %17, %y : tensor<2x3xf32>
    %19 = stablehlo.multiply %18, %x : tensor<2x3xf32>
    %20 = stablehlo.negate %19 : tensor<2x3xf32>
    %21 = stablehlo.power %20, %y : tensor<2x3xf32>
    %22 = stablehlo.reduce_precision %21, format = e5m10 : tensor<2x3xf32>
    %23 = stablehlo.remainder %22, %x : tensor<2x3xf32>
    %24 = stablehlo.round_nearest_afz %23 : tensor<2x3xf32>
    %25 = stablehlo.round_nearest_even %24 : tensor<2x3xf32>
    %26 = stablehlo.rsqrt %25 : tensor<2x3xf32>
    %27 = stablehlo.sign %26 : tensor<2x3xf32>
    %28 = stablehlo.sine %27 : tensor<2x3xf32>
    %29 = stablehlo.sqrt %28 : tensor<2x3xf32>
    %30 = chlo.square %29 : tensor<2x3xf32> -> tensor<2x3xf32>
    %31 = stablehlo.subtract %30, %y : tensor<2x3xf32>
    %32 = stablehlo.tan %31 : tensor<2x3xf32>
    %33 = stablehlo.tanh %32 : tensor<2x3xf32>
    %finite = stablehlo.is_finite %33 : (tensor<2x3xf32>) -> tensor<2x3xi1>
    %less = stablehlo.compare LT, %x, %y, TOTALORDER : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xi1>
    %both = stablehlo.and %finite, %less : tensor<2x3xi1>
    %34 = stablehlo.select %both, %33, %x : tensor<2x3xi1>, tensor<2x3xf32>
    return %34 : tensor<2x3xf32>
  }

  func.func private @"odd name"(%i: tensor<2x3xi32>) -> tensor<2x3xi32> {
    %0 = stablehlo.count_leading_zeros %i : tensor<2x3xi32>
    %1 = stablehlo.not %0 : tensor<2x3xi32>
    %2 = stablehlo.or %1, %i : tensor<2x3xi32>
    %3 = stablehlo.popcnt %2 : tensor<2x3xi32>
    %4 = stablehlo.shift_left %3, %i : tensor<2x3xi32>
    %5 = stablehlo.shift_right_arithmetic %4, %i : tensor<2x3xi32>
    %6 = stablehlo.shift_right_logical %5, %i : tensor<2x3xi32>
    %7 = stablehlo.xor %6, %i : tensor<2x3xi32>
    %8 = stablehlo.bitcast_convert %7 : (tensor<2x3xi32>) -> tensor<2x3x4xui8>
    %9 = stablehlo.convert %8 : (tensor<2x3x4xui8>) -> tensor<2x3x4xf64>
    return %7 : tensor<2x3xi32>
  }

  func.func private @constants() {
    %0 = stablehlo.constant dense<[[true, false], [false, false]]> : tensor<2x2xi1>
    %1 = stablehlo.constant dense<[-128, 127]> : tensor<2xi8>
    %2 = stablehlo.constant dense<18446744073709551615> : tensor<3xui64>
    %3 = stablehlo.constant dense<[0x7FC00001, 0xFF800000, -0.0, 1.401298e-45, 0.1]> : tensor<5xf32>
    %4 = stablehlo.constant dense<[0.30000000000000004, 1.7976931348623157E+308]> : tensor<2xf64>
    %5 = stablehlo.constant dense<> : tensor<0x3xi16>
    %6 = stablehlo.constant dense<"0x000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F4041"> : tensor<2x33xui8>
    return
  }

  func.func private @views(%x: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>) {
    %0 = stablehlo.broadcast_in_dim %x, dims = [2, 0] : (tensor<2x3xf32>) -> tensor<3x4x2xf32>
    %1 = stablehlo.concatenate %x, %x, dim = 1 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x6xf32>
    %2 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 2] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
    %3 = stablehlo.dynamic_update_slice %x, %2, %i, %i : (tensor<2x3xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<2x3xf32>
    %4 = stablehlo.iota dim = 1 : tensor<2x3xui16>
    %5:2 = stablehlo.optimization_barrier %x, %i : tensor<2x3xf32>, tensor<i32>
    %6 = stablehlo.pad %5#0, %s, low = [1, -1], high = [0, 2], interior = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<3x6xf32>
    %7 = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<6xf32>
    %8 = stablehlo.reverse %x, dims = [1] : tensor<2x3xf32>
    %9 = stablehlo.slice %x [1:2, 0:3:2] : (tensor<2x3xf32>) -> tensor<1x2xf32>
    %10 = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
    %11 = stablehlo.broadcast_in_dim %s, dims = [] : (tensor<f32>) -> tensor<0xf32>
    return
  }

  func.func private @products(%a: tensor<2x3x4xi8>, %image: tensor<1x4x5x6xf32>, %kernel: tensor<2x3x2x8xf32>, %m: tensor<3x3xf32>) {
    %0 = stablehlo.dot_general %a, %a, batching_dims = [1] x [1], contracting_dims = [2] x [2], precision = [DEFAULT, HIGHEST] : (tensor<2x3x4xi8>, tensor<2x3x4xi8>) -> tensor<3x2x2xi32>
    %1 = stablehlo.convolution(%image, %kernel) dim_numbers = [b, f, 0, 1]x[0, 1, i, o]->[b, 1, 0, f], window = {stride = [2, 1], pad = [[1, 0], [0, -1]], lhs_dilate = [1, 2], rhs_dilate = [2, 1], reverse = [true, false]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64} : (tensor<1x4x5x6xf32>, tensor<2x3x2x8xf32>) -> tensor<1x8x2x8xf32>
    %2 = stablehlo.dot %m, %m, precision = [DEFAULT, DEFAULT] : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    %3 = stablehlo.convolution(%m, %m) dim_numbers = [b, f]x[i, o]->[b, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<3x3xf32>
    return
  }

  func.func private @folds(%x: tensor<2x3xf32>, %s: tensor<f32>, %n: tensor<2x3xi32>, %i: tensor<i32>) {
    %0 = stablehlo.reduce(%x init: %s) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
    %1:2 = stablehlo.reduce(%x init: %s), (%n init: %i) across dimensions = [1, 0] : (tensor<2x3xf32>, tensor<2x3xi32>, tensor<f32>, tensor<i32>) -> (tensor<f64>, tensor<i32>)
     reducer(%a: tensor<f64>, %b: tensor<f64>) (%c: tensor<i32>, %d: tensor<i32>) {
      %sum = stablehlo.add %a, %b : tensor<f64>
      stablehlo.return %sum, %d : tensor<f64>, tensor<i32>
    }
    %2 = "stablehlo.reduce_window"(%x, %s) <{window_dimensions = array<i64: 2, 2>, padding = dense<[[0, 0], [1, 0]]> : tensor<2x2xi64>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      stablehlo.return %b : tensor<f32>
    }) : (tensor<2x3xf32>, tensor<f32>) -> tensor<1x3xf32>
    %3 = "stablehlo.select_and_scatter"(%x, %2, %s) <{window_dimensions = array<i64: 2, 1>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %ge = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %ge : tensor<i1>
    }, {
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      stablehlo.return %a : tensor<f32>
    }) : (tensor<2x3xf32>, tensor<1x3xf32>, tensor<f32>) -> tensor<2x3xf32>
    return
  }

  func.func private @indexing(%x: tensor<2x3xf32>, %at: tensor<2x1xi32>) {
    %0 = "stablehlo.gather"(%x, %at) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, indices_are_sorted = true, slice_sizes = array<i64: 1, 2>}> : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x2xf32>
    %1 = "stablehlo.scatter"(%x, %at, %0) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = true}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      stablehlo.return %b : tensor<f32>
    }) : (tensor<2x3xf32>, tensor<2x1xi32>, tensor<2x2xf32>) -> tensor<2x3xf32>
    %2 = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %lt = stablehlo.compare LT, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %lt : tensor<i1>
    }) : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %values, %indices = chlo.top_k(%x, k = 2) : tensor<2x3xf32> -> (tensor<2x2xf32>, tensor<2x2xi32>)
    return
  }

  func.func private @control(%p: tensor<i1>, %i: tensor<i32>, %n: tensor<2x3xi32>) {
    %0:2 = stablehlo.while(%j = %i, %go = %p) : tensor<i32>, tensor<i1>
    cond {
      stablehlo.return %go : tensor<i1>
    } do {
      %next = stablehlo.add %j, %i : tensor<i32>
      %more = stablehlo.compare LT, %next, %i, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %next, %more : tensor<i32>, tensor<i1>
    }
    %1 = "stablehlo.if"(%p) ({
      stablehlo.return %i : tensor<i32>
    }, {
      stablehlo.return %0#0 : tensor<i32>
    }) : (tensor<i1>) -> tensor<i32>
    "stablehlo.case"(%1) ({
      stablehlo.return
    }) : (tensor<i32>) -> ()
    %2 = stablehlo.composite "my.op" %n {composite_attributes = {k = [1, {a = "}"}]}, decomposition = @"odd name", version = 1 : i32} : (tensor<2x3xi32>) -> tensor<2x3xi32>
    %3 = stablehlo.custom_call @Sharding(%2) {mhlo.sharding = "{devices=[2,1]<=[2]}"} : (tensor<2x3xi32>) -> tensor<2x3xi32>
    %4 = sdy.sharding_constraint %3 <@mesh, [{"x"}, {?}]> : tensor<2x3xi32>
    %5 = stablehlo.negate %4 {sdy.sharding = #sdy.sharding_per_value<[<@mesh, [{"x"}, {}]>]>} : tensor<2x3xi32>
    return
  }

  sdy.mesh @mesh = <["x"=2]>
}
