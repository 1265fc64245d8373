"""The order in which windows round."""

import pytest

SUFFIX_SUMS = """
func.func @main(%x: tensor<4xf8E3M4>) -> tensor<4xf8E3M4> {
  %zero = stablehlo.constant dense<0.0> : tensor<f8E3M4>
  %sums = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f8E3M4>, %b: tensor<f8E3M4>):
    %sum = stablehlo.add %a, %b : tensor<f8E3M4>
    stablehlo.return %sum : tensor<f8E3M4>
  }) {window_dimensions = array<i64: 4>, padding = dense<[[0, 3]]> : tensor<1x2xi64>}
    : (tensor<4xf8E3M4>, tensor<f8E3M4>) -> tensor<4xf8E3M4>
  return %sums : tensor<4xf8E3M4>
}
"""


@pytest.mark.parametrize("way", ["--interpret", "--mode=launch"])
def test_a_short_suffix_of_narrow_floats_is_summed_from_its_start(kiln, way):
    """6 + 6 + 6 overflows. From the other end, the first sum would be 12."""
    done = kiln("run", "-", "-i", "[6, 6, 6, -6]", way, input=SUFFIX_SUMS)
    assert done.stdout.splitlines()[1] == "[inf, 6, 0, -6]"
