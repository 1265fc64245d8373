"""Programs for the package's tests, and for the interpreters that they start."""


def function(arguments, results, body):
    """Each type is given as "8xf32"."""
    named = ", ".join(f"%a{i}: tensor<{type_}>" for i, type_ in enumerate(arguments))
    types = ", ".join(f"tensor<{type_}>" for type_ in results)
    return f"func.func @main({named}) -> ({types}) {{\n{body} : {types}\n}}\n"


def binary(op="add", type_="8xf32"):
    body = f"%r = stablehlo.{op} %a0, %a1 : tensor<{type_}>\nreturn %r"
    return function([type_] * 2, [type_], body)


def identity(*types):
    return function(types, types, "return " + ", ".join(f"%a{i}" for i in range(len(types))))


# Counts from 0 to its argument, and so never ends for a negative one.
COUNT = function(
    ["i64"],
    ["i64"],
    """%zero = stablehlo.constant dense<0> : tensor<i64>
    %one = stablehlo.constant dense<1> : tensor<i64>
    %r = stablehlo.while(%i = %zero) : tensor<i64> cond {
      %more = stablehlo.compare NE, %i, %a0 : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %next = stablehlo.add %i, %one : tensor<i64>
      stablehlo.return %next : tensor<i64>
    }
    return %r""",
)

# Enough elements for a launch to use the thread pool.
LARGE = 1 << 20
