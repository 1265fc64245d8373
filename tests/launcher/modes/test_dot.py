"""Graphviz reads `--emit dot`, and finds in it the cut and the users' text."""

import json
import subprocess

PROGRAM = r"""
func.func @main(%a: tensor<f32>, %go: tensor<i1>) -> tensor<f32> {
  %0 = stablehlo.tanh %a : tensor<f32>
  %1 = stablehlo.while(%x = %0) : tensor<f32>
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %2 = stablehlo.custom_call @"x\22];}\0A\5CN&lt;"(%x) : (tensor<f32>) -> tensor<f32>
    %3 = stablehlo.add %2, %a : tensor<f32>
    stablehlo.return %3 : tensor<f32>
  }
  return %1 : tensor<f32>
}
"""


def test_graphviz_draws_the_cut(kiln, tmp_path):
    (tmp_path / "program.mlir").write_text(PROGRAM)
    text = kiln("compile", "program.mlir", "--emit", "dot", cwd=tmp_path).stdout
    drawn = subprocess.run(
        ["dot", "-Tjson"], input=text, capture_output=True, text=True, check=True
    )
    assert not drawn.stderr
    graph = json.loads(drawn.stdout)
    lines = [[op["text"] for op in o["_ldraw_"] if op["op"] == "T"] for o in graph["objects"]]
    call = r"stablehlo.custom_call @x\22];}\0A\5CN\26lt;, line 8"
    tanh, add = "stablehlo.tanh, line 3", "stablehlo.add, line 9"
    assert [call, "it is a host call"] in lines
    clusters = [
        [lines[node][0] for node in o["nodes"]]
        for o in graph["objects"]
        if o["label"].startswith("cluster ")
    ]
    assert sorted(clusters) == [[add], [tanh]]
    assert {(lines[e["tail"]][0], lines[e["head"]][0]) for e in graph["edges"]} == {
        ("argument 0", tanh),
        (tanh, "stablehlo.while, line 4"),
        ("argument 0", call),
        (call, add),
        ("argument 0", add),
    }
