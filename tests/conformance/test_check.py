"""`kiln check` itself: what passes, what fails, and what it reports."""

import pytest

PATHS = pytest.mark.parametrize("path", [[], ["--interpret"]], ids=["compiled", "interpreted"])


def case(check, value="[1.0, 2.0]", dtype="f32", name="main"):
    """Negates `value` twice, and applies `check` to that as %x. T stands for its type."""
    return f"""func.func @{name}() {{
  %c = stablehlo.constant dense<{value}> : T
  %minus = stablehlo.negate %c : T
  %x = stablehlo.negate %minus : T
  {check}
  return
}}
""".replace(" T", f" tensor<2x{dtype}>").replace("(T", f"(tensor<2x{dtype}>")


def constant(name, expected, attributes=""):
    return f"check.{name}_const %x, dense<{expected}> : T {attributes}"


def op(name, expected, attributes=""):
    return f"""%y = stablehlo.constant dense<{expected}> : T
  "check.{name}"(%x, %y) {{{attributes}}} : (T, T) -> ()"""


def call(name, expected):
    return f"""%y = stablehlo.constant dense<{expected}> : T
  stablehlo.custom_call @check.{name}(%x, %y) {{has_side_effect = true}} : (T, T) -> ()"""


def joined(cases):
    return "// -----\n".join(cases)


def ulps(count):
    return f"[1.0, {0x40000000 + count:#x}]"


NAN, INFINITY, HALF = "0x7FC00000", "0x7F800000", "0x3FE0000000000000 : f64"
RIGHT = case(constant("expect_eq", "[1.0, 2.0]"))
WRONG = case(constant("expect_eq", "[1.0, 3.0]"))

# Each is a check, an expected value that just passes and one that just fails, then the value and
# its type.
BOUNDARIES = [
    (lambda y: constant("expect_eq", y), ulps(0), ulps(1)),
    (lambda y: op("expect_eq", y), ulps(0), ulps(1)),
    (lambda y: call("expect_eq", y), ulps(0), ulps(1)),
    (lambda y: constant("expect_almost_eq", y), "[1.0, 2.00009]", "[1.0, 2.00011]"),
    (lambda y: op("expect_almost_eq", y), "[1.0, 2.00009]", "[1.0, 2.00011]"),
    (lambda y: op("expect_almost_eq", y, "tolerance = 0.5 : f64"), "[1.0, 2.5]", "[1.0, 2.6]"),
    (lambda y: op("expect_almost_eq", y, f"tolerance = {HALF}"), "[1.0, 2.5]", "[1.0, 2.6]"),
    (lambda y: call("expect_almost_eq", y), "[1.0, 2.0009]", "[1.0, 2.0011]"),
    (lambda y: op("expect_close", y), ulps(1), ulps(2)),
    (lambda y: op("expect_close", y, "max_ulp_difference = 9 : ui64"), ulps(-9), ulps(-10)),
    (lambda y: op("expect_close", y, "min_ulp_difference = 1 : ui64"), "0x1", "0x0", "0x0"),
    (lambda y: call("expect_close", y), ulps(3), ulps(4)),
    (lambda y: call("expect_close", y), "0x80000002", "0x80000003", "0x1"),
    (lambda y: call("expect_close", y), "0x3F83", "0x3F84", "1.0", "bf16"),
    (lambda y: call("expect_close", y), INFINITY, "0x7F7FFFFF", INFINITY),
    (lambda y: call("expect_close", y), "0xFFC00001", INFINITY, NAN),
    (lambda y: call("expect_almost_eq", y), NAN, "0.0", NAN),
    (lambda y: call("expect_almost_eq", y), "0.0", NAN, "0.0"),
    (lambda y: call("expect_close", y), "(1.0, 2.0)", "(1.0, 2.1)", "(1.0, 2.0)", "complex<f64>"),
    (lambda y: call("expect_eq", y), 2**62, 2**62 + 1, 2**62, "i64"),
    (lambda y: call("expect_eq", y), -3, 5, -3, "i4"),
]


@PATHS
def test_each_kind_of_check_fails_just_past_its_tolerance(report, path):
    cases = [case(check(y), *rest) for check, near, far, *rest in BOUNDARIES for y in (near, far)]
    found = report("check", "-", *path, input=joined(cases), status=1)["cases"]
    assert [c["verdict"] for c in found] == ["passed", "failed"] * len(BOUNDARIES)
    assert all("wrong in" in c["reason"] for c in found[1::2])


def test_the_checked_ops_run_in_generated_kernels(kiln, report):
    """Folded, both ops are one constant. Unfolded, each needs a kernel of its own."""
    text = """func.func @main() {
      %c = stablehlo.constant dense<-2.0> : tensor<f32>
      %x = stablehlo.abs %c : tensor<f32>
      check.expect_eq_const %x, dense<2.0> : tensor<f32>
      %y = stablehlo.negate %c : tensor<f32>
      check.expect_eq_const %y, dense<2.0> : tensor<f32>
      return
    }"""
    folded, kept = [], ["--no-constant-folding"]
    assert "abs" not in kiln("compile", "-", "--emit=plan", *folded, input=text).stdout
    assert "abs" in kiln("compile", "-", "--emit=plan", *kept, input=text).stdout
    kernels = [report("compile", "-", *flag, input=text)[0]["kernels"] for flag in (folded, kept)]
    assert kernels[0] < kernels[1] == report("check", "-", input=text)["cases"][0]["kernels"]


@PATHS
def test_failures_and_skips_are_named_with_their_lines(kiln, tmp_path, path):
    refused = case(
        "%0 = stablehlo.custom_call @no_such_target() {has_side_effect = true} : () -> T"
    )
    cases = [RIGHT, WRONG, case(""), refused, case("nonsense"), "// Only a comment.\n"]
    (tmp_path / "a.mlir").write_text(joined(cases))
    lines = kiln("check", "a.mlir", *path, cwd=tmp_path, status=1).stdout.splitlines()
    assert lines[0].startswith("FAIL a.mlir:9 @main: ")
    assert "line 13: @check.expect_eq" in lines[0]
    assert lines[0].endswith("wrong in 1 of 2 elements; element 1 is 2, not 3")
    assert lines[1] == "SKIP a.mlir:17 @main: it checks nothing"
    assert lines[2].startswith("SKIP a.mlir:25")
    assert "no_such_target" in lines[2]
    assert lines[3].startswith("FAIL a.mlir:33: a.mlir:37:")
    assert lines[-1] == "1 passed, 2 failed, 2 skipped"


@pytest.mark.parametrize("text", ["", case(""), "func.func @main(%x: tensor<f32>) { return }"])
def test_checking_nothing_is_no_success(kiln, text):
    assert kiln("check", "-", input=text, status=1).stdout.endswith(
        "0 passed, 0 failed, 1 skipped\n"
    )


def test_a_module_without_main_has_a_case_for_each_function(report):
    text = RIGHT.replace("main", "first") + WRONG.replace("main", "second")
    found = report("check", "-", input=text, status=1)["cases"]
    assert [(c["function"], c["verdict"]) for c in found] == [
        ("first", "passed"),
        ("second", "failed"),
    ]


def test_folders_are_searched_and_reported_in_order(kiln, report, tmp_path):
    names = [f"{folder}/{i}.mlir" for folder in ("a", "a/b") for i in range(5)]
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    for name in [*names, "a/notes.txt"]:
        (tmp_path / name).write_text(RIGHT)
    found = report("check", "a", "--interpret", cwd=tmp_path)
    assert [c["file"] for c in found["cases"]] == names
    assert found["passed"] == len(names)
    assert "no .mlir file" in kiln("check", "empty", cwd=tmp_path, status=1).stderr
    assert "FAIL missing.mlir" in kiln("check", "a", "missing.mlir", cwd=tmp_path, status=1).stdout


def replicas(expected, programs="[[@id], [@id]]"):
    return f"""func.func @id() -> tensor<ui32> {{
  %0 = stablehlo.replica_id : tensor<ui32>
  return %0 : tensor<ui32>
}}
func.func @main() {{
  %r:2 = "interpreter.run_parallel"() {{programs = {programs}}}
    : () -> (tensor<ui32>, tensor<ui32>)
  check.expect_eq_const %r#1, dense<{expected}> : tensor<ui32>
  return
}}
"""


@PATHS
def test_replicas_run_in_their_grid(report, path):
    cases = [replicas(1), replicas(0), replicas(0, "[[@id, @id]]"), replicas(0, "[[@id]]")]
    found = report("check", "-", *path, input=joined(cases), status=1)["cases"]
    assert [c["verdict"] for c in found] == ["passed", "failed", "passed", "failed"]
