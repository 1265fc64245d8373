// Every `?` is 3, padded to 4.

// harmless
func.func @sum_of_rows(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?xf32> {
  %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [1] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// stablehlo.reduce mixes
func.func @sum_of_columns(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<2xf32> {
  %r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : (tensor<?x2xf32>, tensor<f32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// harmless
func.func @unused_sum_of_columns(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?x2xf32> {
  %0 = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : (tensor<?x2xf32>, tensor<f32>) -> tensor<2xf32>
  %r = stablehlo.negate %x : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.convert reads the size
func.func @size_as_data(%x: tensor<?x2xf32>) -> tensor<f32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %r = stablehlo.convert %n : (tensor<i32>) -> tensor<f32>
  return %r : tensor<f32>
}

// a result reads the size
func.func @size_as_result(%x: tensor<?x2xf32>) -> tensor<i32> {
  %r = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  return %r : tensor<i32>
}

// stablehlo.dot_general mixes
func.func @gram(%x: tensor<?x2xf32>) -> tensor<2x2xf32> {
  %r = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}

// harmless
func.func @all_pairs(%x: tensor<?x2xf32>) -> tensor<?x?xf32> {
  %r = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// harmless
func.func @flatten(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %m = stablehlo.add %n, %n : tensor<i32>
  %s = stablehlo.reshape %m : (tensor<i32>) -> tensor<1xi32>
  %r = stablehlo.dynamic_reshape %x, %s : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// stablehlo.reshape puts
func.func @flatten_columns(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %m = stablehlo.add %n, %n : tensor<i32>
  %s = stablehlo.reshape %m : (tensor<i32>) -> tensor<1xi32>
  %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<?x2xf32>) -> tensor<2x?xf32>
  %r = stablehlo.dynamic_reshape %t, %s : (tensor<2x?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// harmless
func.func @prepend(%x: tensor<?x2xf32>, %h: tensor<1x2xf32>) -> tensor<?x2xf32> {
  %r = stablehlo.concatenate %h, %x, dim = 0 : (tensor<1x2xf32>, tensor<?x2xf32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.concatenate puts
func.func @append(%x: tensor<?x2xf32>, %h: tensor<1x2xf32>) -> tensor<?x2xf32> {
  %r = stablehlo.concatenate %x, %h, dim = 0 : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// harmless
func.func @pad_before(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?x3xf32> {
  %r = stablehlo.pad %x, %z, low = [1, 0], high = [0, 1], interior = [0, 0] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}

// stablehlo.pad puts
func.func @pad_after(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?x3xf32> {
  %r = stablehlo.pad %x, %z, low = [0, 0], high = [1, 1], interior = [0, 0] : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}

// stablehlo.dynamic_slice mixes
func.func @clamped_row(%x: tensor<?x2xf32>, %i: tensor<i32>) -> tensor<1x2xf32> {
  %r = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 2] : (tensor<?x2xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  return %r : tensor<1x2xf32>
}

// stablehlo.dynamic_update_slice mixes
func.func @set_row(%x: tensor<?x2xf32>, %h: tensor<1x2xf32>, %i: tensor<i32>) -> tensor<?x2xf32> {
  %r = stablehlo.dynamic_update_slice %x, %h, %i, %i : (tensor<?x2xf32>, tensor<1x2xf32>, tensor<i32>, tensor<i32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// harmless
func.func @set_column(%x: tensor<?x2xf32>, %c: tensor<?x1xf32>, %i: tensor<i32>) -> tensor<?x2xf32> {
  %r = stablehlo.dynamic_update_slice %x, %c, %i, %i : (tensor<?x2xf32>, tensor<?x1xf32>, tensor<i32>, tensor<i32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// harmless
func.func @embed(%x: tensor<5x2xf32>, %k: tensor<?x1xi32>) -> tensor<?x2xf32> {
  %r = "stablehlo.gather"(%x, %k) {slice_sizes = array<i64: 1, 2>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<5x2xf32>, tensor<?x1xi32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.gather mixes
func.func @permute_rows(%x: tensor<?x2xf32>, %k: tensor<?x1xi32>) -> tensor<?x2xf32> {
  %r = "stablehlo.gather"(%x, %k) {slice_sizes = array<i64: 1, 2>, dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>}
    : (tensor<?x2xf32>, tensor<?x1xi32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.scatter mixes
func.func @histogram(%x: tensor<5xf32>, %k: tensor<?x1xi32>, %u: tensor<?xf32>) -> tensor<5xf32> {
  %r = "stablehlo.scatter"(%x, %k, %u) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %0 : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<index_vector_dim = 1,
    inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>}
    : (tensor<5xf32>, tensor<?x1xi32>, tensor<?xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// harmless
func.func @add_in_each_row(%x: tensor<?x2xf32>, %k: tensor<?x1xi32>, %u: tensor<?xf32>) -> tensor<?x2xf32> {
  %r = "stablehlo.scatter"(%x, %k, %u) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %0 : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<index_vector_dim = 1,
    inserted_window_dims = [1], input_batching_dims = [0],
    scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1]>}
    : (tensor<?x2xf32>, tensor<?x1xi32>, tensor<?xf32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// harmless
func.func @window_in_rows(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?x2xf32> {
  %r = "stablehlo.reduce_window"(%x, %z) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %0 : tensor<f32>
  }) {window_dimensions = array<i64: 1, 2>, padding = dense<[[0, 0], [0, 1]]> : tensor<2x2xi64>}
    : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.reduce_window mixes
func.func @window_over_rows(%x: tensor<?x2xf32>, %z: tensor<f32>) -> tensor<?x2xf32> {
  %r = "stablehlo.reduce_window"(%x, %z) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %0 : tensor<f32>
  }) {window_dimensions = array<i64: 2, 1>, padding = dense<[[0, 1], [0, 0]]> : tensor<2x2xi64>}
    : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// chlo.top_k mixes
func.func @largest(%x: tensor<?xf32>) -> tensor<1xf32> {
  %r, %0 = chlo.top_k(%x, k = 1) : tensor<?xf32> -> (tensor<1xf32>, tensor<1xi32>)
  return %r : tensor<1xf32>
}

// host would see the padding
func.func @extern(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %0 = stablehlo.custom_call @host(%x) : (tensor<?x2xf32>) -> tensor<1xf32>
  %r = stablehlo.negate %x : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// harmless
func.func @loop_on_rows(%x: tensor<?x2xf32>, %i: tensor<i32>) -> tensor<?x2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r, %end = stablehlo.while(%v = %x, %j = %zero) : tensor<?x2xf32>, tensor<i32>
  cond {
    %0 = stablehlo.compare LT, %j, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %0 : tensor<i1>
  } do {
    %0 = stablehlo.add %j, %one : tensor<i32>
    %1 = stablehlo.add %v, %v : tensor<?x2xf32>
    stablehlo.return %1, %0 : tensor<?x2xf32>, tensor<i32>
  }
  return %r : tensor<?x2xf32>
}

// stablehlo.while has an end
func.func @loop_for_each_row(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r, %end = stablehlo.while(%v = %x, %j = %zero) : tensor<?x2xf32>, tensor<i32>
  cond {
    %0 = stablehlo.compare LT, %j, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %0 : tensor<i1>
  } do {
    %0 = stablehlo.add %j, %one : tensor<i32>
    %1 = stablehlo.add %v, %v : tensor<?x2xf32>
    stablehlo.return %1, %0 : tensor<?x2xf32>, tensor<i32>
  }
  return %r : tensor<?x2xf32>
}

// stablehlo.reverse mixes
func.func @loop_that_reverses(%x: tensor<?x2xf32>, %i: tensor<i32>) -> tensor<?x2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r, %end = stablehlo.while(%v = %x, %j = %zero) : tensor<?x2xf32>, tensor<i32>
  cond {
    %0 = stablehlo.compare LT, %j, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %0 : tensor<i1>
  } do {
    %0 = stablehlo.add %j, %one : tensor<i32>
    %1 = func.call @reversed(%v) : (tensor<?x2xf32>) -> tensor<?x2xf32>
    stablehlo.return %1, %0 : tensor<?x2xf32>, tensor<i32>
  }
  return %r : tensor<?x2xf32>
}

func.func private @reversed(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %r = stablehlo.reverse %x, dims = [0] : tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// stablehlo.while has an end
func.func @loop_on_each_element(%x: tensor<?xf32>) -> tensor<?xf32> {
  %r = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    %one = stablehlo.constant dense<1.0> : tensor<f32>
    %0 = stablehlo.while(%v = %a) : tensor<f32>
    cond {
      %1 = stablehlo.compare LT, %v, %one : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    } do {
      %1 = stablehlo.add %v, %v : tensor<f32>
      stablehlo.return %1 : tensor<f32>
    }
    stablehlo.return %0 : tensor<f32>
  }) {dimensions = array<i64: 0>} : (tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// stablehlo.case reads the size
func.func @branch_on_size(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %r = "stablehlo.case"(%n) ({
    stablehlo.return %x : tensor<?x2xf32>
  }, {
    %0 = stablehlo.negate %x : tensor<?x2xf32>
    stablehlo.return %0 : tensor<?x2xf32>
  }) : (tensor<i32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}
