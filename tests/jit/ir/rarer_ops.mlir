// The ops and types that few programs have.
module attributes {mhlo.num_partitions = 2 : i32, mhlo.num_replicas = 4 : i32} {
  func.func public @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %0 = stablehlo.negate %x {device = "/device:CPU:1"} : tensor<2x3xf32>
    return %0 : tensor<2x3xf32>
  }

  func.func private @types() {
    %f16 = stablehlo.constant dense<[0.1, 0xFC00]> : tensor<2xf16>
    %bf16 = stablehlo.constant dense<[-0.0, 0x7FC1]> : tensor<2xbf16>
    %f8E3M4 = stablehlo.constant dense<[0.3, 0x70]> : tensor<2xf8E3M4>
    %f8E4M3 = stablehlo.constant dense<[1.125, -240.0]> : tensor<2xf8E4M3>
    %f8E4M3B11FNUZ = stablehlo.constant dense<[30.0, 0x80]> : tensor<2xf8E4M3B11FNUZ>
    %f8E4M3FN = stablehlo.constant dense<[448.0, 0x7F]> : tensor<2xf8E4M3FN>
    %f8E4M3FNUZ = stablehlo.constant dense<[0.1, 240.0]> : tensor<2xf8E4M3FNUZ>
    %f8E5M2 = stablehlo.constant dense<[57344.0, 0x7C]> : tensor<2xf8E5M2>
    %f8E5M2FNUZ = stablehlo.constant dense<[-0.1, 0x80]> : tensor<2xf8E5M2FNUZ>
    %f8E8M0FNU = stablehlo.constant dense<[0.25, 0x00]> : tensor<2xf8E8M0FNU>
    %f6E2M3FN = stablehlo.constant dense<[7.5, -0.125]> : tensor<2xf6E2M3FN>
    %f6E3M2FN = stablehlo.constant dense<[28.0, 0.0625]> : tensor<2xf6E3M2FN>
    %f4E2M1FN = stablehlo.constant dense<[-6.0, 0.5]> : tensor<2xf4E2M1FN>
    %i2 = stablehlo.constant dense<[-2, 1]> : tensor<2xi2>
    %ui2 = stablehlo.constant dense<[0, 3]> : tensor<2xui2>
    %i4 = stablehlo.constant dense<[-8, 7]> : tensor<2xi4>
    %ui4 = stablehlo.constant dense<[15, 1]> : tensor<2xui4>
    %c64 = stablehlo.constant dense<[(1.0, -0.5), (0x7F800000, 0.1)]> : tensor<2xcomplex<f32>>
    %c128 = stablehlo.constant dense<(0.1, 2.0)> : tensor<3xcomplex<f64>>
    %0 = stablehlo.bitcast_convert %i4 : (tensor<2xi4>) -> tensor<i8>
    return
  }

  func.func private @numerical(%x: tensor<2x3xf32>, %m: tensor<3x3xf32>, %s: tensor<f32>, %state: tensor<2xui64>) {
    %z = stablehlo.complex %x, %x : tensor<2x3xcomplex<f32>>
    %0 = stablehlo.real %z : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
    %1 = stablehlo.imag %z : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
    %2 = stablehlo.abs %z : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xf32>
    %3 = stablehlo.fft %x, type = RFFT, length = [2, 3] : (tensor<2x3xf32>) -> tensor<2x2xcomplex<f32>>
    %4 = stablehlo.fft %3, type = IRFFT, length = [3] : (tensor<2x2xcomplex<f32>>) -> tensor<2x3xf32>
    %5 = stablehlo.cholesky %m, lower = true : tensor<3x3xf32>
    %6 = "stablehlo.triangular_solve"(%5, %x) <{left_side = false, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>}> : (tensor<3x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    %shape = stablehlo.constant dense<[2, 3]> : tensor<2xi64>
    %7 = stablehlo.rng %s, %s, %shape, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<2xi64>) -> tensor<2x3xf32>
    %8:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui32>)
    %9 = "stablehlo.map"(%x, %x) <{dimensions = array<i64: 0, 1>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    return
  }

  func.func private @decomposed(%x: tensor<2x3xf32>, %v: tensor<3xf32>, %w: tensor<2x3x4xf32>, %n: tensor<2xi32>) {
    %z = stablehlo.complex %x, %x : tensor<2x3xcomplex<f32>>
    %kernel = chlo._asin_acos_kernel %z : tensor<2x3xcomplex<f32>> -> tensor<2x3xcomplex<f32>>
    %acos = chlo.acos %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %acosh = chlo.acosh %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %asin = chlo.asin %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %asinh = chlo.asinh %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %atan = chlo.atan %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %atanh = chlo.atanh %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %bessel_i1e = chlo.bessel_i1e %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %conj = chlo.conj %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %cosh = chlo.cosh %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %digamma = chlo.digamma %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %lgamma = chlo.lgamma %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %sinh = chlo.sinh %x : tensor<2x3xf32> -> tensor<2x3xf32>
    %is_inf = chlo.is_inf %x : tensor<2x3xf32> -> tensor<2x3xi1>
    %is_neg_inf = chlo.is_neg_inf %x : tensor<2x3xf32> -> tensor<2x3xi1>
    %is_pos_inf = chlo.is_pos_inf %x : tensor<2x3xf32> -> tensor<2x3xi1>
    %next_after = chlo.next_after %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
    %polygamma = chlo.polygamma %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
    %zeta = chlo.zeta %x, %x : tensor<2x3xf32>, tensor<2x3xf32> -> tensor<2x3xf32>
    %0:3 = "stablehlo.batch_norm_training"(%x, %v, %v) <{epsilon = 1.0e-5 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
    %1 = "stablehlo.batch_norm_inference"(%x, %v, %v, %0#1, %0#2) <{epsilon = 0.25 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %2:3 = "stablehlo.batch_norm_grad"(%x, %v, %v, %v, %1) <{epsilon = 0.0 : f32, feature_index = 1 : i64}> : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
    %3 = "chlo.ragged_dot"(%x, %w, %n) <{ragged_dot_dimension_numbers = #chlo.ragged_dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}> : (tensor<2x3xf32>, tensor<2x3x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
    return
  }

  func.func private @broadcasting(%x: tensor<2x3xf32>, %v: tensor<3xf32>, %i: tensor<i32>, %n: tensor<2xi32>) {
    %add = chlo.broadcast_add %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %atan2 = chlo.broadcast_atan2 %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %divide = chlo.broadcast_divide %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %maximum = chlo.broadcast_maximum %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %minimum = chlo.broadcast_minimum %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %multiply = chlo.broadcast_multiply %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %next_after = chlo.broadcast_next_after %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %polygamma = chlo.broadcast_polygamma %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %power = chlo.broadcast_power %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %remainder = chlo.broadcast_remainder %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %subtract = chlo.broadcast_subtract %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %zeta = chlo.broadcast_zeta %x, %v : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
    %and = chlo.broadcast_and %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %or = chlo.broadcast_or %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %shift_left = chlo.broadcast_shift_left %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %shift_right_arithmetic = chlo.broadcast_shift_right_arithmetic %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %shift_right_logical = chlo.broadcast_shift_right_logical %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %xor = chlo.broadcast_xor %i, %n : (tensor<i32>, tensor<2xi32>) -> tensor<2xi32>
    %0 = chlo.broadcast_complex %v, %x : (tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xcomplex<f32>>
    %1 = chlo.broadcast_compare %x, %v {comparison_direction = #chlo<comparison_direction LT>} : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xi1>
    %2 = chlo.broadcast_select %1, %v, %x : (tensor<2x3xi1>, tensor<3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
    return
  }

  func.func private @dynamic(%platform: tensor<i32> {jax.global_constant = "_platform_index"}, %x: tensor<?x3xf32>, %v: tensor<3xf32>, %s: tensor<f32>, %n: tensor<2xi32>, %at: tensor<?x1xi32>, %image: tensor<1x?x2xf32>, %kernel: tensor<3x2x4xf32>, %pads: tensor<1x2xi32>) {
    %0 = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>
    %1 = stablehlo.set_dimension_size %x, %0, dim = 0 : (tensor<?x3xf32>, tensor<i32>) -> tensor<?x3xf32>
    %2 = stablehlo.dynamic_broadcast_in_dim %v, %n, dims = [1] : (tensor<3xf32>, tensor<2xi32>) -> tensor<?x3xf32>
    %3 = stablehlo.dynamic_iota %n, dim = 1 : (tensor<2xi32>) -> tensor<?x?xi8>
    %4 = stablehlo.dynamic_pad %x, %s, %n, %n, %n : (tensor<?x3xf32>, tensor<f32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x5xf32>
    %5 = stablehlo.dynamic_reshape %x, %n : (tensor<?x3xf32>, tensor<2xi32>) -> tensor<3x?xf32>
    %6 = stablehlo.real_dynamic_slice %x, %n, %n, %n : (tensor<?x3xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<?x?xf32>
    %7 = "stablehlo.dynamic_gather"(%x, %at, %n) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}> : (tensor<?x3xf32>, tensor<?x1xi32>, tensor<2xi32>) -> tensor<?x3xf32>
    %8 = "stablehlo.dynamic_conv"(%image, %kernel, %pads) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, window_strides = array<i64: 2>}> : (tensor<1x?x2xf32>, tensor<3x2x4xf32>, tensor<1x2xi32>) -> tensor<1x?x4xf32>
    %9 = "chlo.constant_like"(%x) <{value = 1.5 : f32}> : (tensor<?x3xf32>) -> tensor<?x3xf32>
    %10 = stablehlo.complex %x, %9 : tensor<?x3xcomplex<f32>>
    %11 = "chlo.constant_like"(%10) <{value = #complex.number<:f32 1.0, -2.0> : complex<f32>}> : (tensor<?x3xcomplex<f32>>) -> tensor<?x3xcomplex<f32>>
    %12 = chlo.broadcast_add %5, %v {broadcast_dimensions = array<i64: 0>} : (tensor<3x?xf32>, tensor<3xf32>) -> tensor<3x?xf32>
    return
  }

  func.func private @externs(%x: tensor<2x3xf32>) {
    %0 = stablehlo.replica_id : tensor<ui32>
    %1 = stablehlo.partition_id : tensor<ui32>
    %2 = "stablehlo.all_gather"(%x) <{all_gather_dim = 1 : i64, replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>, channel_handle = #stablehlo.channel_handle<handle = 3, type = 1>, use_global_device_ids}> : (tensor<2x3xf32>) -> tensor<2x6xf32>
    %3:2 = "stablehlo.all_reduce"(%x, %2) <{replica_groups = dense<[[0, 1, 2], [3, -1, -1]]> : tensor<2x3xi64>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) : (tensor<2x3xf32>, tensor<2x6xf32>) -> (tensor<2x3xf32>, tensor<2x6xf32>)
    %4 = "stablehlo.reduce_scatter"(%x) <{scatter_dimension = 0 : i64, replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>}> ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) : (tensor<2x3xf32>) -> tensor<1x3xf32>
    %5 = "stablehlo.all_to_all"(%x) <{split_dimension = 0 : i64, concat_dimension = 1 : i64, split_count = 2 : i64, replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>}> : (tensor<2x3xf32>) -> tensor<1x6xf32>
    %6 = "stablehlo.collective_broadcast"(%x) <{replica_groups = dense<[[0, 1], [3, 2]]> : tensor<2x2xi64>}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %7 = "stablehlo.collective_permute"(%x) <{source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>, channel_handle = #stablehlo.channel_handle<handle = 3, type = 1>}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %8 = stablehlo.custom_call @"my target"(%x) {backend_config = "a\00\FF\"", called_computations = [@main], has_side_effect = true, note = "n"} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %9 = stablehlo.custom_call @typed(%x) {api_version = 4 : i32, backend_config = {flag, rate = 5.000000e-01 : f32, uplo = 76 : ui8}} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %10 = stablehlo.custom_call @laid_out(%x) {mhlo.backend_config = {}, operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[1, 0]> : tensor<2xindex>]} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    return
  }
}
