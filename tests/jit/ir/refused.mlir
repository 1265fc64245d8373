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

// invalid: f32[2,3] cannot be read as f64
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

// invalid: result 0 should be f32[], but is i32[]
%0 = "stablehlo.case"(%i) ({ stablehlo.return %s : tensor<f32> }) : (tensor<i32>) -> tensor<i32>

// invalid: the function has 0 results, but returns 1
return %s : tensor<f32> } func.func @other() {

// unsupported: the op stablehlo.infeed is not supported
"stablehlo.infeed"() : () -> ()

// unsupported: --hlo-legalize-to-stablehlo
%0 = mhlo.add %x, %x : tensor<2x3xf32>

// unsupported: the quantised type !quant.uniform
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<!quant.uniform<i8:f32, 0.1>>

// unsupported: the element type i128
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<i128>

// unsupported: complex<f16>
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<complex<f16>>

// unsupported: unknown rank
%0 = stablehlo.convert %s : (tensor<f32>) -> tensor<*xf32>

// unsupported: encodings other than bounds
%0 = stablehlo.convert %x : (tensor<2x3xf32>) -> tensor<2x3xf32, #sparse>

// unsupported: more than 32 dimensions
%0 = stablehlo.iota dim = 0 : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>

// unsupported: splits its operands among devices
%0 = sdy.manual_computation(%x) manual_axes={"x"} (%y: tensor<1x3xf32>) {

// unsupported: groups hold more than
%0 = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<0> : tensor<9999x9999xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>

// unsupported: must use no outer value
%0 = "stablehlo.all_reduce"(%x) ({
^bb0(%a: tensor<f32>, %b: tensor<f32>):
  stablehlo.return %s : tensor<f32>
}) {replica_groups = dense<[[0]]> : tensor<1x1xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>

// unsupported: @main is recursive
stablehlo.custom_call @f() {called_computations = [@main]} : () -> ()

// unsupported: a different letter for each dimension
%0 = stablehlo.unary_einsum %x, config = "aa->a" : (tensor<2x3xf32>) -> tensor<2xf32>

// invalid: configuration does not match
%0 = stablehlo.unary_einsum %x, config = "ab->ab" : (tensor<2x3xf32>) -> tensor<2xf32>

// invalid: Export it again
%0 = stablehlo.constant dense_resource<__elided__> : tensor<2x3xf32>

// invalid: Export it again
%0 = stablehlo.constant dense_resource<missing> : tensor<2x3xf32>

// invalid: Export it again
%0 = stablehlo.constant opaque<"elided_large_const", "0xDEADBEEF"> : tensor<2x3xf32>

// invalid: does not fit in i4
%0 = stablehlo.constant dense<16> : tensor<i4>

// invalid: expected '('
%0 = stablehlo.constant dense<1.0> : tensor<complex<f32>>

// invalid: of static shape
%0 = stablehlo.constant dense<1.0> : tensor<?xf32>

// invalid: shape must be static
%0 = stablehlo.iota dim = 0 : tensor<?xf32>

// invalid: should be f32[2,3], but is f32[?,4]
%0 = stablehlo.negate %x : (tensor<2x3xf32>) -> tensor<?x4xf32>

// invalid: works on tensors, not on (f32[], token)
%0 = stablehlo.convert %s : (tensor<f32>) -> tuple<tensor<f32>, !stablehlo.token>

// invalid: result 0 should be (f32[]), but is (i32[])
%0 = stablehlo.tuple %s : tuple<tensor<i32>>

// invalid: a tuple and an index into it
%0 = stablehlo.tuple %s : tuple<tensor<f32>>
%1 = stablehlo.get_tuple_element %0[1] : (tuple<tensor<f32>>) -> tensor<f32>

// invalid: one token out of tokens
%0 = "stablehlo.after_all"(%s) : (tensor<f32>) -> !stablehlo.token

// invalid: needs the attribute call_target_name
"stablehlo.custom_call"() : () -> ()

// invalid: k is given twice
stablehlo.custom_call @f() {k = 1, k = 2} : () -> ()

// invalid: needs the attribute decomposition
stablehlo.composite "my.op" : () -> ()

// invalid: two values of one type
check.expect_eq_const %x, dense<1.0> : tensor<f32>

// invalid: the same number of programs
"interpreter.run_parallel"() {programs = [[@a], [@a, @b]]} : () -> ()

// invalid: the value is i32[2,3]
%0 = "chlo.constant_like"(%x) {value = 1 : i32} : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: cannot be read as c64
%0 = stablehlo.bitcast_convert %x : (tensor<2x3xf32>) -> tensor<2xcomplex<f32>>

// invalid: should hold square matrices
%0 = stablehlo.cholesky %x : tensor<2x3xf32>

// invalid: operand 0 should be c64[2,3]
%0 = stablehlo.fft %x, type = FFT, length = [3] : (tensor<2x3xf32>) -> tensor<2x3xcomplex<f32>>

// invalid: result 0 should be c64[2,2]
%0 = stablehlo.fft %x, type = RFFT, length = [3] : (tensor<2x3xf32>) -> tensor<2x3xcomplex<f32>>

// invalid: the state should be u64[2] or u64[3]
%0:2 = stablehlo.rng_bit_generator %at, algorithm = DEFAULT : (tensor<2x1xi32>) -> (tensor<2x1xi32>, tensor<i32>)

// invalid: normal distribution is not defined on i32
%0 = stablehlo.rng %i, %i, %i, distribution = NORMAL : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<i32>

// invalid: operand 1 should be f32[3]
%0:3 = "stablehlo.batch_norm_training"(%x, %s, %s) {epsilon = 0.1 : f32, feature_index = 1} : (tensor<2x3xf32>, tensor<f32>, tensor<f32>) -> (tensor<2x3xf32>, tensor<f32>, tensor<f32>)

// invalid: cannot be broadcast to size 3
%v = stablehlo.iota dim = 0 : tensor<2xf32>
%0 = chlo.broadcast_add %x, %v : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>

// invalid: operand 1 should be i32[2]
%0 = stablehlo.dynamic_reshape %x, %i : (tensor<2x3xf32>, tensor<i32>) -> tensor<?x?xf32>

// invalid: id 1 is used twice
%0 = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[1, 1]]> : tensor<1x2xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: result 0 should be f32[4,3]
%0 = "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2x3xf32>) -> tensor<6x3xf32>

// invalid: size 3 does not split into 2 parts
%0 = "stablehlo.all_to_all"(%x) {split_dimension = 1, concat_dimension = 0, split_count = 2, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>

// invalid: no mesh @m
%0 = "stablehlo.all_reduce"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @m
