// Each case names the refusal that it expects, and is the body of
//   func.func @main(%x: tensor<2x3xf32>, %s: tensor<f32>, %i: tensor<i32>, %at: tensor<2x1xi32>)

// invalid: %y is not defined
%0 = stablehlo.add %x, %y : tensor<2x3xf32>

// invalid: %x is already defined
%x = stablehlo.negate %s : tensor<f32>

// invalid: %x has no result 1
%0 = stablehlo.negate %x#1 : tensor<2x3xf32>

// invalid: %a is not defined
%0 = "stablehlo.reduce"(%s, %s) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %a : tensor<f32>
}) {dimensions = array<i64>} : (tensor<f32>, tensor<f32>) -> tensor<f32>
%1 = stablehlo.negate %a : tensor<f32>

// invalid: has 1 results, but 2 are named
%0:2 = stablehlo.negate %x : tensor<2x3xf32>

// invalid: operand 1 of stablehlo.add is f32[], but is used as f32[2,3]
%0 = stablehlo.add %x, %s : tensor<2x3xf32>

// invalid: expected ':', found 'tensor'
%0 = stablehlo.negate %x tensor<2x3xf32>

// invalid: unknown element type 'float'
%0 = stablehlo.iota dim = 0 : tensor<2xfloat>

// invalid: does not take 'axis'
%0 = stablehlo.iota axis = 0 : tensor<2xf32>

// invalid: needs the attribute permutation
%0 = "stablehlo.transpose"(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: iota_dimension is given twice
%0 = stablehlo.iota dim = 0, dim = 0 : tensor<2xf32>

// invalid: @missing is not defined
call @missing() : () -> ()

// invalid: does not fit in i8
%0 = stablehlo.constant dense<256> : tensor<i8>

// invalid: does not fit in ui32
%0 = stablehlo.constant dense<-1> : tensor<ui32>

// invalid: expected an integer
%0 = stablehlo.constant dense<1.5> : tensor<i32>

// invalid: should have 2 items
%0 = stablehlo.constant dense<[1, 2, 3]> : tensor<2xi32>

// invalid: too few elements
%0 = stablehlo.constant dense<[1]> : tensor<1000000000000xi32>

// invalid: needs 8 bytes, but this string holds 3
%0 = stablehlo.constant dense<"0x010203"> : tensor<2xi32>

// invalid: the value is i32[], but the result is f32[]
%0 = "stablehlo.constant"() {value = dense<1> : tensor<i32>} : () -> tensor<f32>

// unsupported: the op stablehlo.cholesky
%0 = stablehlo.cholesky %x : tensor<2x3xf32>

// unsupported: custom_call @lapack_sgetrf
%0 = stablehlo.custom_call @lapack_sgetrf(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>

// unsupported: the element type bf16
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<bf16>

// unsupported: the element type complex
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<complex<f32>>

// unsupported: tuple types
%0 = stablehlo.convert %s : (tensor<f32>) -> tuple<>

// unsupported: !stablehlo.token
%0 = stablehlo.convert %s : (tensor<f32>) -> !stablehlo.token

// unsupported: dynamic shapes ('?')
%0 = stablehlo.iota dim = 0 : tensor<?xf32>

// unsupported: larger than the limit
%0 = stablehlo.iota dim = 0 : tensor<4294967296x4294967296x0xf32>

// unsupported: @main is recursive
call @main(%x, %s, %i, %at) : (tensor<2x3xf32>, tensor<f32>, tensor<i32>, tensor<2x1xi32>) -> ()

// invalid: the number of operands should be 2, but is 1
%0 = stablehlo.add %x : tensor<2x3xf32>

// invalid: operand 1 should be f32[2,3], but is f32[]
%0 = stablehlo.add %x, %s : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>

// invalid: stablehlo.sine: is not defined on i32
%0 = stablehlo.sine %i : tensor<i32>

// invalid: comparison type does not suit i32
%0 = stablehlo.compare LT, %i, %i, FLOAT : (tensor<i32>, tensor<i32>) -> tensor<i1>

// invalid: operand 0 should be bool[]
%0 = stablehlo.select %i, %x, %x : tensor<i32>, tensor<2x3xf32>

// invalid: f32[2,3] cannot be read as f64[2]
%0 = stablehlo.bitcast_convert %x : (tensor<2x3xf32>) -> tensor<2xf64>

// invalid: exponent_bits must be at least 1
%0 = stablehlo.reduce_precision %s, format = e0m3 : tensor<f32>

// invalid: cannot be broadcast to size 3
%0 = stablehlo.broadcast_in_dim %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: result 0 should be f32[4,3]
%0 = stablehlo.concatenate %x, %x, dim = 0 : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: different numbers of elements
%0 = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<5xf32>

// invalid: dimension 1 is used twice
%0 = stablehlo.transpose %x, dims = [1, 1] : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: 2 is out of range for rank 2
%0 = stablehlo.reverse %x, dims = [2] : tensor<2x3xf32>

// invalid: 0:4 is not within dimension 1
%0 = stablehlo.slice %x [0:2, 0:4] : (tensor<2x3xf32>) -> tensor<2x4xf32>

// invalid: stride 0 is not positive
%0 = stablehlo.slice %x [0:2:0, 0:3] : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: 9223372036854775807 is too large
%0 = stablehlo.pad %x, %s, low = [0, 9223372036854775807], high = [0, 0], interior = [0, 0] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>

// invalid: a slice of size 4 does not fit
%0 = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 4] : (tensor<2x3xf32>, tensor<i32>, tensor<i32>) -> tensor<1x4xf32>

// invalid: operand 2 should hold integer indices
%0 = stablehlo.dynamic_update_slice %x, %x, %s, %s : (tensor<2x3xf32>, tensor<2x3xf32>, tensor<f32>, tensor<f32>) -> tensor<2x3xf32>

// invalid: slice size must be at most 1
%0 = "stablehlo.gather"(%x, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 2, 3>} : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>

// invalid: empty slices cannot fill
%0 = "stablehlo.gather"(%x, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 0, 3>} : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>

// invalid: index_vector_dim: 3 is out of range
%0 = "stablehlo.gather"(%x, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 3>, slice_sizes = array<i64: 1, 3>} : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>

// invalid: result 0 should be f32[2,2]
%0 = "stablehlo.gather"(%x, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>} : (tensor<2x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>

// invalid: operand 2 should be f32[2,2], but is f32[3,2]
%u = stablehlo.iota dim = 0 : tensor<3x2xf32>
%0 = "stablehlo.scatter"(%x, %at, %u) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %a : tensor<f32>
}) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<2x3xf32>, tensor<2x1xi32>, tensor<3x2xf32>) -> tensor<2x3xf32>

// invalid: comparator result 0 should be bool[]
%0 = "stablehlo.sort"(%x) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %a : tensor<f32>
}) : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: k = 4 is not between 0 and 3
%0:2 = chlo.top_k(%x, k = 4) : tensor<2x3xf32> -> (tensor<2x4xf32>, tensor<2x4xi32>)

// invalid: f32 elements, which do not promote to i32
%0 = stablehlo.reduce(%x init: %s) applies stablehlo.add across dimensions = [0, 1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<i32>

// invalid: window strides: 0 is less than 1
%0 = "stablehlo.reduce_window"(%x, %s) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %a : tensor<f32>
}) {window_dimensions = array<i64: 1, 1>, window_strides = array<i64: 1, 0>} : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>

// invalid: apart span too much
%0 = "stablehlo.reduce_window"(%x, %s) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %a : tensor<f32>
}) {window_dimensions = array<i64: 1, 4294967296>, window_dilations = array<i64: 1, 4294967296>} : (tensor<2x3xf32>, tensor<f32>) -> tensor<2x3xf32>

// invalid: contracting sizes 3 and 2 differ
%0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: repeated or out of range
%0 = stablehlo.convolution(%x, %x) dim_numbers = [b, b]x[o, i]->[b, f], window = {} {} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>

// invalid: 3 input features do not split into 2 groups
%0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[o, i]->[b, f], window = {} {feature_group_count = 2} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>

// invalid: the number of window strides should be 0
%0 = stablehlo.convolution(%x, %x) dim_numbers = [b, f]x[o, i]->[b, f], window = {stride = [1]} {} : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x2xf32>

// invalid: condition result 0 should be bool[]
%0 = stablehlo.while(%j = %i) : tensor<i32> cond { stablehlo.return %j : tensor<i32> } do { stablehlo.return %j : tensor<i32> }

// invalid: branch result 0 should be i32[], but is f32[]
%0 = "stablehlo.case"(%i) ({ stablehlo.return %s : tensor<f32> }) : (tensor<i32>) -> tensor<i32>

// invalid: the function has 0 results, but returns 1
return %s : tensor<f32> } func.func @other() {
