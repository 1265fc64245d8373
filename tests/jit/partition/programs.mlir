// Programs for four devices. Each heading gives the collectives and ids that remain, and then the
// shardings of the arguments and results. One that starts with `!` gives an error instead.

// all_reduce; {devices=[4]0,1,2,3} {devices=[4]0,1,2,3}
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = sdy.manual_computation(%x) in_shardings=[<@grid, [{"a", "b"}]>] out_shardings=[<@grid, [{"a", "b"}]>] manual_axes={"a", "b"} (%y: tensor<2xf32>) {
    %1 = "stablehlo.all_reduce"(%y) <{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @grid, axes = [#stablehlo.axis_ref<name = "b">]>, use_global_device_ids}> ({
    ^bb0(%p: tensor<f32>, %q: tensor<f32>):
      %s = stablehlo.add %p, %q : tensor<f32>
      %t = sdy.sharding_constraint %s <@grid, []> : tensor<f32>
      stablehlo.return %t : tensor<f32>
    }) : (tensor<2xf32>) -> tensor<2xf32>
    sdy.return %1 : tensor<2xf32>
  } : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// ; {replicated} {devices=[2,2]0,2,1,3 last_tile_dim_replicate}
func.func @main(%go: tensor<i1>) -> tensor<8xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<8xf32>
  %0 = stablehlo.while(%x = %zeros) : tensor<8xf32> cond { stablehlo.return %go : tensor<i1> } do {
    %1 = func.call @manual(%x) : (tensor<8xf32>) -> tensor<8xf32>
    %2 = func.call @manual(%1) : (tensor<8xf32>) -> tensor<8xf32>
    stablehlo.return %2 : tensor<8xf32>
  }
  return %0 : tensor<8xf32>
}
func.func private @manual(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = "sdy.manual_computation"(%x) <{in_shardings = #sdy.sharding_per_value<[<@later, [{"c":(2)2}]>]>, manual_axes = #sdy<manual_axes{"c"}>, out_shardings = #sdy.sharding_per_value<[<@later, [{"c":(2)2}]>]>}> ({
  ^bb0(%y: tensor<4xf32>):
    %1 = stablehlo.negate %y : tensor<4xf32>
    "sdy.return"(%1) : (tensor<4xf32>) -> ()
  }) : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
sdy.mesh @later = <["c"=4]>

// ; {devices=[2,2]0,2,1,3} {devices=[2,2]0,2,1,3}
func.func @main(%x: tensor<4x4xf32> {mhlo.sharding = "{devices=[2,2]<=[2,2]T(1,0)}"}) -> tensor<4x4xf32> {
  %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2,2]0,2,1,3}"} : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<4x4xf32>) -> tensor<2x2xf32>
  %2 = stablehlo.custom_call @SPMDShardToFullShape(%1) {mhlo.sharding = "{devices=[2,2]0,2,1,3}"} : (tensor<2x2xf32>) -> tensor<4x4xf32>
  return %2 : tensor<4x4xf32>
}

// all_reduce; {devices=[4,1]3,2,1,0} {replicated} {devices=[4,1]3,2,1,0} {replicated}
func.func @main(%x: tensor<8x3xf32> {sdy.sharding = #sdy.sharding<mesh<["i"=4], device_ids=[3, 2, 1, 0]>, [{"i"}p0, {}]>}, %w: tensor<3x5xf32>) -> (tensor<8x5xf32>, tensor<3x5xf32>) {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<8x3xf32>, tensor<3x5xf32>) -> tensor<8x5xf32>
  %g = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0] : (tensor<8x3xf32>, tensor<8x5xf32>) -> tensor<3x5xf32>
  return %y, %g : tensor<8x5xf32>, tensor<3x5xf32>
}

// all_gather partition_id; {devices=[2,2]0,1,2,3} {devices=[2,2]0,1,2,3} {devices=[1,2,2]0,2,1,3 last_tile_dim_replicate}
func.func @main(%x: tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@grid, [{"a"}, {"b"}]>}) -> (tensor<4x4xf32>, tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@grid, [{}, {?}]>}) {
  %0 = stablehlo.reverse %x, dims = [0] : tensor<4x4xf32>
  %1 = stablehlo.reverse %0, dims = [0] : tensor<4x4xf32>
  return %1, %x : tensor<4x4xf32>, tensor<4x4xf32>
}

// all_reduce partition_id; {devices=[2,2]0,1,2,3 last_tile_dims={unreduced}} {unreduced}
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@grid, [{"a"}], unreduced={"b"}>}) -> (tensor<f32> {sdy.sharding = #sdy.sharding<@grid, [], unreduced={"a", "b"}>}) {
  %0 = stablehlo.constant dense<1.0> : tensor<f32>
  return %0 : tensor<f32>
}

// all_gather partition_id collective_broadcast; {devices=[4]0,1,2,3} {replicated}
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{devices=[4]<=[4]}"}) -> tensor<4xf32> {
  %0 = stablehlo.custom_call @f(%x) {mhlo.sharding = "{{maximal device=2}}"} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// ; {devices=[4,1]0,1,2,3} {replicated} {devices=[4,1]0,1,2,3}
func.func @main(%x: tensor<4x3xf32> {mhlo.sharding = "{devices=[4,1]<=[4]}"}, %bias: tensor<3xf32>) -> tensor<4x3xf32> {
  %0 = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<3xf32>) -> tensor<4x3xf32>
  %1 = stablehlo.negate %0 : tensor<4x3xf32>
  %2 = stablehlo.add %x, %1 : tensor<4x3xf32>
  return %2 : tensor<4x3xf32>
}

// ! dimension 0 of f32[6] cannot be sharded into 4 equal parts
func.func @main(%x: tensor<6xf32> {mhlo.sharding = "{devices=[4]<=[4]}"}) { return }

// ! must name each of the program's 4 devices once, but has 2
func.func @main(%x: tensor<6xf32> {mhlo.sharding = "{devices=[2]<=[2]}"}) { return }

// ! must name each of the program's 4 devices once
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{devices=[4]0,1,1,2}"}) { return }

// ! names device 4, but the program has 4
func.func @main(%x: tensor<4xf32> {mhlo.sharding = "{maximal device=4}"}) { return }

// ! an axis is named twice
func.func @main(%x: tensor<4x4xf32> {sdy.sharding = #sdy.sharding<@grid, [{"a"}, {"a"}]>}) { return }

// ! this is not a part of the axis 'a'
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@grid, [{"a":(2)2}]>}) { return }

// ! there is no mesh @absent
func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@absent, [{"a"}]>}) { return }

// ! has dynamic shapes
func.func @main(%x: tensor<?xf32>) { return }

// ! each device's part of f32[8] is f32[4], but the manual computation has f32[2]
func.func @main(%x: tensor<8xf32>) {
  sdy.manual_computation(%x) in_shardings=[<@grid, [{"a"}]>] out_shardings=[] manual_axes={"a"} (%y: tensor<2xf32>) {
    sdy.return
  } : (tensor<8xf32>) -> ()
  return
}

// ! @SPMDFullToShardShape lacks the sharding
func.func @main(%x: tensor<8xf32>) {
  %0 = stablehlo.custom_call @SPMDFullToShardShape(%x) : (tensor<8xf32>) -> tensor<2xf32>
  return
}
