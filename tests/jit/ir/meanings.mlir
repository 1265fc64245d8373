// Each function returns what the interpreter computes, then what it should be, bit for bit.

func.func @pad_spreads_then_crops() -> (tensor<6xi32>, tensor<6xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %z = stablehlo.constant dense<9> : tensor<i32>
  %r = stablehlo.pad %x, %z, low = [-1], high = [2], interior = [1] : (tensor<3xi32>, tensor<i32>) -> tensor<6xi32>
  %expected = stablehlo.constant dense<[9, 2, 9, 3, 9, 9]> : tensor<6xi32>
  return %r, %expected : tensor<6xi32>, tensor<6xi32>
}

func.func @views_compose() -> (tensor<2x3xi8>, tensor<2x3xi8>) {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %v = stablehlo.reverse %t, dims = [0] : tensor<3x2xi8>
  %s = stablehlo.slice %v [0:3:2, 1:2] : (tensor<3x2xi8>) -> tensor<2x1xi8>
  %b = stablehlo.broadcast_in_dim %s, dims = [1, 0] : (tensor<2x1xi8>) -> tensor<2x2xi8>
  %i = stablehlo.iota dim = 0 : tensor<2x1xi8>
  %r = stablehlo.concatenate %b, %i, dim = 1 : (tensor<2x2xi8>, tensor<2x1xi8>) -> tensor<2x3xi8>
  %expected = stablehlo.constant dense<[[6, 4, 0], [6, 4, 1]]> : tensor<2x3xi8>
  return %r, %expected : tensor<2x3xi8>, tensor<2x3xi8>
}

func.func @bitcast_puts_low_bytes_first() -> (tensor<4xi8>, tensor<4xi8>) {
  %x = stablehlo.constant dense<0x04030201> : tensor<ui32>
  %r = stablehlo.bitcast_convert %x : (tensor<ui32>) -> tensor<4xi8>
  %expected = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi8>
  return %r, %expected : tensor<4xi8>, tensor<4xi8>
}

func.func @a_huge_unsigned_start_clamps_to_the_end() -> (tensor<2xi32>, tensor<2xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %i = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  %r = stablehlo.dynamic_slice %x, %i, sizes = [2] : (tensor<4xi32>, tensor<ui64>) -> tensor<2xi32>
  %expected = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
  return %r, %expected : tensor<2xi32>, tensor<2xi32>
}

func.func @a_negative_start_clamps_to_zero() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %u = stablehlo.constant dense<9> : tensor<2xi32>
  %i = stablehlo.constant dense<-5> : tensor<i8>
  %r = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<3xi32>, tensor<2xi32>, tensor<i8>) -> tensor<3xi32>
  %expected = stablehlo.constant dense<[9, 9, 3]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @gather_clamps_within_each_batch() -> (tensor<2x2xi32>, tensor<2x2xi32>) {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %i = stablehlo.constant dense<[[7], [-1]]> : tensor<2x1xi32>
  %r = "stablehlo.gather"(%x, %i) {dimension_numbers = #stablehlo.gather<offset_dims = [0], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>} : (tensor<2x3xi32>, tensor<2x1xi32>) -> tensor<2x2xi32>
  %expected = stablehlo.constant dense<[[2, 4], [3, 5]]> : tensor<2x2xi32>
  return %r, %expected : tensor<2x2xi32>, tensor<2x2xi32>
}

func.func @scatter_skips_single_elements_and_the_last_update_wins() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<0> : tensor<3xi32>
  %i = stablehlo.constant dense<[2, -1, 0]> : tensor<3xi32>
  %u = stablehlo.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %r = "stablehlo.scatter"(%x, %i, %u) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    stablehlo.return %b : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<3xi32>, tensor<3xi32>, tensor<3x2xi32>) -> tensor<3xi32>
  %expected = stablehlo.constant dense<[5, 6, 1]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @reduce_promotes_and_uses_the_initial_value_once() -> (tensor<i32>, tensor<i32>) {
  %x = stablehlo.constant dense<100> : tensor<3xi8>
  %z = stablehlo.constant dense<7> : tensor<i8>
  %r = "stablehlo.reduce"(%x, %z) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
  %expected = stablehlo.constant dense<307> : tensor<i32>
  return %r, %expected : tensor<i32>, tensor<i32>
}

func.func @a_long_sum_keeps_its_small_terms() -> (tensor<f32>, tensor<f32>) {
  %x = stablehlo.constant dense<1.0> : tensor<1000xf32>
  %z = stablehlo.constant dense<16777216.0> : tensor<f32>
  %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : (tensor<1000xf32>, tensor<f32>) -> tensor<f32>
  %expected = stablehlo.constant dense<16778216.0> : tensor<f32>
  return %r, %expected : tensor<f32>, tensor<f32>
}

func.func @cumulative_sum() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %z = stablehlo.constant dense<0> : tensor<i32>
  %r = "stablehlo.reduce_window"(%x, %z) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 3>, padding = dense<[[2, 0]]> : tensor<1x2xi64>} : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
  %expected = stablehlo.constant dense<[1, 3, 6]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @cumulative_sum_backwards() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %z = stablehlo.constant dense<0> : tensor<i32>
  %r = "stablehlo.reduce_window"(%x, %z) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 3>, padding = dense<[[0, 2]]> : tensor<1x2xi64>} : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
  %expected = stablehlo.constant dense<[6, 5, 3]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @window_padding_is_the_initial_value() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi32>
  %z = stablehlo.constant dense<10> : tensor<i32>
  %r = "stablehlo.reduce_window"(%x, %z) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 3>, padding = dense<[[2, 0]]> : tensor<1x2xi64>} : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
  %expected = stablehlo.constant dense<[31, 23, 16]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @select_and_scatter_prefers_the_first_of_equals() -> (tensor<4xi32>, tensor<4xi32>) {
  %x = stablehlo.constant dense<[5, 5, 1, 7]> : tensor<4xi32>
  %s = stablehlo.constant dense<[1, 10, 100]> : tensor<3xi32>
  %z = stablehlo.constant dense<0> : tensor<i32>
  %r = "stablehlo.select_and_scatter"(%x, %s, %z) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) {window_dimensions = array<i64: 2>} : (tensor<4xi32>, tensor<3xi32>, tensor<i32>) -> tensor<4xi32>
  %expected = stablehlo.constant dense<[1, 10, 0, 100]> : tensor<4xi32>
  return %r, %expected : tensor<4xi32>, tensor<4xi32>
}

func.func @sort_is_stable() -> (tensor<5xf32>, tensor<5xf32>) {
  %x = stablehlo.constant dense<[0.0, 1.0, -0.0, -1.0, 0.0]> : tensor<5xf32>
  %r = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }) : (tensor<5xf32>) -> tensor<5xf32>
  %expected = stablehlo.constant dense<[-1.0, 0.0, -0.0, 0.0, 1.0]> : tensor<5xf32>
  return %r, %expected : tensor<5xf32>, tensor<5xf32>
}

func.func @top_k_ranks_nan_first_and_ties_by_position() -> (tensor<3xi32>, tensor<3xi32>) {
  %x = stablehlo.constant dense<[1.0, 3.0, 0x7FC00000, 3.0]> : tensor<4xf32>
  %v, %r = chlo.top_k(%x, k = 3) : tensor<4xf32> -> (tensor<3xf32>, tensor<3xi32>)
  %expected = stablehlo.constant dense<[2, 1, 3]> : tensor<3xi32>
  return %r, %expected : tensor<3xi32>, tensor<3xi32>
}

func.func @dot_multiplies_in_the_result_type() -> (tensor<2xi32>, tensor<2xi32>) {
  %x = stablehlo.constant dense<[[100, -100], [2, 3]]> : tensor<2x2xi8>
  %r = stablehlo.dot_general %x, %x, batching_dims = [1] x [0], contracting_dims = [0] x [1] : (tensor<2x2xi8>, tensor<2x2xi8>) -> tensor<2xi32>
  %expected = stablehlo.constant dense<[9800, -191]> : tensor<2xi32>
  return %r, %expected : tensor<2xi32>, tensor<2xi32>
}

func.func @convolution_groups_dilates_and_reverses() -> (tensor<1x2x2xi32>, tensor<1x2x2xi32>) {
  %x = stablehlo.constant dense<[[[1, 2, 3], [4, 5, 6]]]> : tensor<1x2x3xi32>
  %k = stablehlo.constant dense<[[[1, 10]], [[2, 20]]]> : tensor<2x1x2xi32>
  %r = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {pad = [[1, 0]], rhs_dilate = [2], reverse = [true]} {feature_group_count = 2} : (tensor<1x2x3xi32>, tensor<2x1x2xi32>) -> tensor<1x2x2xi32>
  %expected = stablehlo.constant dense<[[[2, 13], [10, 92]]]> : tensor<1x2x2xi32>
  return %r, %expected : tensor<1x2x2xi32>, tensor<1x2x2xi32>
}

func.func @while_swaps_its_state_and_keeps_what_it_captured() -> (tensor<1xi32>, tensor<1xi32>) {
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %limit = stablehlo.constant dense<50> : tensor<1xi32>
  %r, %next = stablehlo.while(%a = %one, %b = %one) : tensor<1xi32>, tensor<1xi32> cond {
    %less = stablehlo.compare LT, %a, %limit : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    %go = stablehlo.reshape %less : (tensor<1xi1>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %sum = stablehlo.add %a, %b : tensor<1xi32>
    stablehlo.return %b, %sum : tensor<1xi32>, tensor<1xi32>
  }
  %expected = stablehlo.constant dense<55> : tensor<1xi32>
  return %r, %expected : tensor<1xi32>, tensor<1xi32>
}

func.func @case_takes_the_last_branch_for_any_other_index() -> (tensor<i32>, tensor<i32>) {
  %i = stablehlo.constant dense<-1> : tensor<i32>
  %j = stablehlo.constant dense<8> : tensor<i32>
  %r = "stablehlo.case"(%i) ({ stablehlo.return %i : tensor<i32> }, { stablehlo.return %j : tensor<i32> }) : (tensor<i32>) -> tensor<i32>
  %expected = stablehlo.constant dense<8> : tensor<i32>
  return %r, %expected : tensor<i32>, tensor<i32>
}

func.func @a_short_sum_rounds_at_each_step() -> (tensor<bf16>, tensor<bf16>) {
  %x = stablehlo.constant dense<[256.0, 1.0, 1.0]> : tensor<3xbf16>
  %zero = stablehlo.constant dense<0.0> : tensor<bf16>
  %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xbf16>, tensor<bf16>) -> tensor<bf16>
  %expected = stablehlo.constant dense<256.0> : tensor<bf16>
  return %r, %expected : tensor<bf16>, tensor<bf16>
}

func.func @bitcast_packs_nibbles() -> (tensor<2xui8>, tensor<2xui8>) {
  %x = stablehlo.constant dense<[[1, -1], [-8, 2]]> : tensor<2x2xi4>
  %r = stablehlo.bitcast_convert %x : (tensor<2x2xi4>) -> tensor<2xui8>
  %expected = stablehlo.constant dense<[0xF1, 0x28]> : tensor<2xui8>
  return %r, %expected : tensor<2xui8>, tensor<2xui8>
}

func.func @negating_keeps_zero_and_nan_apart() -> (tensor<3xf8E4M3FNUZ>, tensor<3xf8E4M3FNUZ>) {
  %x = stablehlo.constant dense<[0.0, 0x80, 1.5]> : tensor<3xf8E4M3FNUZ>
  %r = stablehlo.negate %x : tensor<3xf8E4M3FNUZ>
  %expected = stablehlo.constant dense<[0.0, 0x80, -1.5]> : tensor<3xf8E4M3FNUZ>
  return %r, %expected : tensor<3xf8E4M3FNUZ>, tensor<3xf8E4M3FNUZ>
}

func.func @map_changes_the_type() -> (tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>) {
  %x = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf64>
  %r = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f64>):
    %z = stablehlo.complex %a, %a : tensor<complex<f64>>
    %square = stablehlo.multiply %z, %z : tensor<complex<f64>>
    stablehlo.return %square : tensor<complex<f64>>
  }) {dimensions = array<i64: 0>} : (tensor<2xf64>) -> tensor<2xcomplex<f64>>
  %expected = stablehlo.constant dense<[(0.0, 2.0), (0.0, 8.0)]> : tensor<2xcomplex<f64>>
  return %r, %expected : tensor<2xcomplex<f64>>, tensor<2xcomplex<f64>>
}

func.func @fft_of_an_odd_length() -> (tensor<3xf32>, tensor<3xf32>) {
  %x = stablehlo.constant dense<[(6.0, 0.0), (3.0, 0.0)]> : tensor<2xcomplex<f32>>
  %r = stablehlo.fft %x, type = IRFFT, length = [3] : (tensor<2xcomplex<f32>>) -> tensor<3xf32>
  %expected = stablehlo.constant dense<[4.0, 1.0, 1.0]> : tensor<3xf32>
  return %r, %expected : tensor<3xf32>, tensor<3xf32>
}

func.func @cholesky_reads_one_triangle_and_fails_one_matrix() -> (tensor<2x2x2xf32>, tensor<2x2x2xf32>) {
  %x = stablehlo.constant dense<[[[4.0, 2.0], [99.0, 10.0]], [[1.0, 2.0], [2.0, 1.0]]]> : tensor<2x2x2xf32>
  %r = stablehlo.cholesky %x, lower = false : tensor<2x2x2xf32>
  %expected = stablehlo.constant dense<[[[2.0, 1.0], [0.0, 3.0]], [[0x7FC00000, 0x7FC00000], [0x7FC00000, 0x7FC00000]]]> : tensor<2x2x2xf32>
  return %r, %expected : tensor<2x2x2xf32>, tensor<2x2x2xf32>
}
