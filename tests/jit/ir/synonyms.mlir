// Each function is read as the one after it.
!pair = tuple<tensor<2x3xf32>, tuple<!stablehlo.token, tensor<f32>>>
sdy.mesh @one = <["x"=1]>
sdy.mesh @grid = <["x"=2, "y"=3], device_ids=[5, 4, 3, 2, 1, 0]>

func.func @tuples(%p: !pair, %go: tensor<i1>) -> (tuple<tensor<f32>, tensor<2x3xf32>>) {
  %loop = stablehlo.while(%q = %p) : !pair
  cond { stablehlo.return %go : tensor<i1> } do { stablehlo.return %q : !pair }
  %x = stablehlo.get_tuple_element %loop[0] : (!pair) -> tensor<2x3xf32>
  %inner = "stablehlo.get_tuple_element"(%loop) {index = 1 : i32} : (!pair) -> tuple<!stablehlo.token, tensor<f32>>
  %s = stablehlo.get_tuple_element %inner[1] : (tuple<!stablehlo.token, tensor<f32>>) -> tensor<f32>
  %r = stablehlo.tuple %s, %x : tuple<tensor<f32>, tensor<2x3xf32>>
  return %r : tuple<tensor<f32>, tensor<2x3xf32>>
}
func.func @tuples.plain(%x: tensor<2x3xf32>, %s: tensor<f32>, %go: tensor<i1>) -> (tensor<f32>, tensor<2x3xf32>) {
  %loop:2 = stablehlo.while(%a = %x, %b = %s) : tensor<2x3xf32>, tensor<f32>
  cond { stablehlo.return %go : tensor<i1> } do { stablehlo.return %a, %b : tensor<2x3xf32>, tensor<f32> }
  return %loop#1, %loop#0 : tensor<f32>, tensor<2x3xf32>
}

func.func @tokens(%t: !stablehlo.token, %x: tensor<2x3xf32>) -> (!stablehlo.token) {
  %fresh = stablehlo.create_token : !stablehlo.token
  %both = stablehlo.after_all %t, %fresh : !stablehlo.token
  %r = stablehlo.custom_call @print(%both, %x) {result_layouts = [dense<> : tensor<0xindex>]} : (!stablehlo.token, tensor<2x3xf32>) -> !stablehlo.token
  return %r : !stablehlo.token
}
func.func @tokens.plain(%x: tensor<2x3xf32>) -> () {
  stablehlo.custom_call @print(%x) {has_side_effect = true} : (tensor<2x3xf32>) -> ()
  return
}

func.func @annotations(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %0 = sdy.propagation_barrier %x allowed_direction=NONE : tensor<2x3xf32>
  sdy.sharding_group %0 group_id=1 : tensor<2x3xf32>
  %1 = tensor.cast %0 : tensor<2x3xf32> to tensor<?x3xf32, #stablehlo.bounds<4, ?>>
  %2 = stablehlo.custom_call @annotate_device_placement(%1) {has_side_effect = true} : (tensor<?x3xf32, #stablehlo.bounds<4, ?>>) -> tensor<2x3xf32>
  %r = sdy.manual_computation(%2) in_shardings=[<@one, [{"x"}, {}]>] out_shardings=[<@one, [{"x"}, {}]>] manual_axes={"x"} (%y: tensor<2x3xf32>) {
    %3 = sdy.named_computation<"f">(%y) (%z: tensor<2x3xf32>) {
      %4 = stablehlo.exponential %z {result_accuracy = #stablehlo.result_accuracy<ulps = 2, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>} : tensor<2x3xf32>
      sdy.return %4 : tensor<2x3xf32>
    } : (tensor<2x3xf32>) -> tensor<2x3xf32>
    sdy.return %3 : tensor<2x3xf32>
  } : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
func.func @annotations.plain(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %r = stablehlo.exponential %x : tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

func.func @asynchrony(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %f = "stablehlo.async_start"(%x) ({
  ^bb0(%y: tensor<2x3xf32>):
    %0 = "stablehlo.cross-replica-sum"(%y) {replica_groups = dense<[[5, 2], [4, 1], [3, 0]]> : tensor<3x2xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
    stablehlo.return %0 : tensor<2x3xf32>
  }) : (tensor<2x3xf32>) -> !stablehlo.future<tensor<2x3xf32>>
  %r = "stablehlo.async_done"(%f) : (!stablehlo.future<tensor<2x3xf32>>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
func.func @asynchrony.plain(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %r = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {replica_groups = dense<[[5, 2], [4, 1], [3, 0]]> : tensor<3x2xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

func.func @axes(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %r = "stablehlo.collective_broadcast"(%x) {replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @grid, axes = [#stablehlo.axis_ref<name = "x">]>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
func.func @axes.plain(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>) {
  %r = "stablehlo.collective_broadcast"(%x) {replica_groups = dense<[[5, 2], [4, 1], [3, 0]]> : tensor<3x2xi64>} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

func.func @wrapped(%x: tensor<2x3xf32>) -> (tensor<2x1xf32>) {
  %0 = stablehlo.composite "chlo.erf" %x {decomposition = @annotations} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %1 = stablehlo.composite "chlo.sinh" %0 {decomposition = @annotations} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %r:2 = stablehlo.custom_call @mhlo.topk(%1) {mhlo.attributes = {k = 1 : i64, largest = true}} : (tensor<2x3xf32>) -> (tensor<2x1xf32>, tensor<2x1xi32>)
  return %r : tensor<2x1xf32>
}
func.func @wrapped.plain(%x: tensor<2x3xf32>) -> (tensor<2x1xf32>) {
  %0 = chlo.erf %x : tensor<2x3xf32> -> tensor<2x3xf32>
  %1 = call @annotations.plain(%0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %r:2 = chlo.top_k(%1, k = 1) : tensor<2x3xf32> -> (tensor<2x1xf32>, tensor<2x1xi32>)
  return %r : tensor<2x1xf32>
}

func.func @with_region(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = stablehlo.composite "my.map" %x ({
  ^bb0(%a: tensor<f32>):
    stablehlo.return %a : tensor<f32>
  }) {decomposition = @annotations} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
func.func @with_region.plain(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = call @annotations.plain(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}

func.func @kernels(%x: tensor<?xf32>, %shape: tensor<1xi32>) -> tensor<?xf32> {
  %0 = stablehlo.custom_call @cpu_lgamma_ffi(%x) {mhlo.backend_config = {}} : (tensor<?xf32>) -> tensor<?xf32>
  %1 = stablehlo.custom_call @cpu_digamma_ffi(%0, %shape) {indices_of_shape_operands = dense<1> : tensor<1xi64>} : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}
func.func @kernels.plain(%x: tensor<?xf32>, %shape: tensor<1xi32>) -> tensor<?xf32> {
  %0 = chlo.lgamma %x : tensor<?xf32> -> tensor<?xf32>
  %1 = chlo.digamma %0 : tensor<?xf32> -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

func.func @broadcast(%v: tensor<3xf32>) -> (tensor<2x3xf32>) {
  %r = stablehlo.broadcast %v, sizes = [2] : (tensor<3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
func.func @broadcast.plain(%v: tensor<3xf32>) -> (tensor<2x3xf32>) {
  %r = stablehlo.broadcast_in_dim %v, dims = [1] : (tensor<3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}

func.func @einsum(%a: tensor<2x3x4x7xf32>, %b: tensor<4x5x2xf32>) -> (tensor<5x2x3xf32>) {
  %r = stablehlo.einsum %a, %b, config = "bikz,kjb->jbi" : (tensor<2x3x4x7xf32>, tensor<4x5x2xf32>) -> tensor<5x2x3xf32>
  return %r : tensor<5x2x3xf32>
}
func.func @einsum.plain(%a: tensor<2x3x4x7xf32>, %b: tensor<4x5x2xf32>) -> (tensor<5x2x3xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [3] : (tensor<2x3x4x7xf32>, tensor<f32>) -> tensor<2x3x4xf32>
  %1 = stablehlo.dot_general %0, %b, batching_dims = [0] x [2], contracting_dims = [2] x [0] : (tensor<2x3x4xf32>, tensor<4x5x2xf32>) -> tensor<2x3x5xf32>
  %r = stablehlo.transpose %1, dims = [2, 0, 1] : (tensor<2x3x5xf32>) -> tensor<5x2x3xf32>
  return %r : tensor<5x2x3xf32>
}

func.func @unary_einsum(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>) {
  %r = "stablehlo.unary_einsum"(%x) {einsum_config = "ab->ba"} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}
func.func @unary_einsum.plain(%x: tensor<2x3xf32>) -> (tensor<3x2xf32>) {
  %r = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %r : tensor<3x2xf32>
}

func.func @index_select(%a: tensor<2x3x4x5xf32>, %at: tensor<2x6x7xi32>) -> (tensor<2x3x6x7x5xf32>) {
  %r = "stablehlo.torch_index_select"(%a, %at) {dim = 2 : i64, batch_dims = 1 : i64} : (tensor<2x3x4x5xf32>, tensor<2x6x7xi32>) -> tensor<2x3x6x7x5xf32>
  return %r : tensor<2x3x6x7x5xf32>
}
func.func @index_select.plain(%a: tensor<2x3x4x5xf32>, %at: tensor<2x6x7xi32>) -> (tensor<2x3x6x7x5xf32>) {
  %r = "stablehlo.gather"(%a, %at) {dimension_numbers = #stablehlo.gather<offset_dims = [1, 4], collapsed_slice_dims = [2], operand_batching_dims = [0], start_indices_batching_dims = [0], start_index_map = [2], index_vector_dim = 3>, slice_sizes = array<i64: 1, 3, 1, 5>} : (tensor<2x3x4x5xf32>, tensor<2x6x7xi32>) -> tensor<2x3x6x7x5xf32>
  return %r : tensor<2x3x6x7x5xf32>
}

func.func @checks(%s: tensor<f32>) -> () {
  check.expect_almost_eq_const %s, dense<2.0> : tensor<f32>
  check.expect_almost_eq_const %s, dense<2.0> : tensor<f32> {tolerance = 0.5 : f64}
  check.expect_close %s, %s, max_ulp_difference = 4 : tensor<f32>, tensor<f32>
  "check.expect_eq"(%s, %s) : (tensor<f32>, tensor<f32>) -> ()
  "interpreter.run_parallel"() {programs = [[@tokens], [@tokens]]} : () -> ()
  return
}
func.func @checks.plain(%s: tensor<f32>) -> () {
  %0 = stablehlo.constant dense<2.0> : tensor<f32>
  stablehlo.custom_call @check.expect_almost_eq(%s, %0) {has_side_effect = true, tolerance = 1.000000e-04 : f64} : (tensor<f32>, tensor<f32>) -> ()
  %1 = stablehlo.constant dense<2.0> : tensor<f32>
  stablehlo.custom_call @check.expect_almost_eq(%s, %1) {has_side_effect = true, tolerance = 0.5 : f64} : (tensor<f32>, tensor<f32>) -> ()
  stablehlo.custom_call @check.expect_close(%s, %s) {has_side_effect = true, min_ulp_difference = 0, max_ulp_difference = 4} : (tensor<f32>, tensor<f32>) -> ()
  stablehlo.custom_call @check.expect_eq(%s, %s) {has_side_effect = true} : (tensor<f32>, tensor<f32>) -> ()
  stablehlo.custom_call @interpreter.run_parallel() {has_side_effect = true, called_computations = [@tokens, @tokens], programs = [[@tokens], [@tokens]], num_replicas = 2, num_partitions = 1} : () -> ()
  return
}

func.func @resources() -> (tensor<2xi16>) {
  %0 = stablehlo.constant dense_resource<weights> : tensor<1x2xi16>
  %r = arith.constant dense_resource<weights> : tensor<2xi16>
  return %r : tensor<2xi16>
}
func.func @resources.plain() -> (tensor<2xi16>) {
  %0 = stablehlo.constant dense<[[1, -2]]> : tensor<1x2xi16>
  %r = stablehlo.constant dense<[1, -2]> : tensor<2xi16>
  return %r : tensor<2xi16>
}

{-#
  dialect_resources: {
    builtin: {
      weights: "0x020000000100FEFF"
    }
  }
#-}
