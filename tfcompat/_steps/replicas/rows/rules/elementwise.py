"""Ops that work on each element by itself, and the sums that pass through the linear ones."""

from __future__ import annotations

from tfcompat._platform.tf import dims, tf
from tfcompat._steps.replicas.rows.layouts import COUNT, FIRST, MEAN, SUM, WHOLE, Layout, is_whole
from tfcompat._steps.replicas.rows.node import Node, Plan, table

SUMS = (SUM, COUNT, MEAN)


def broadcasting(node: Node) -> Plan | None:
    """The inputs are aligned at their last axes, as in NumPy."""
    operands = range(len(node.inputs))
    split = [index for index in operands if node.rows(index)]
    if not split:
        drawn = all(is_whole(each) or each is FIRST for each in node.layouts)
        return node.as_it_is(FIRST) if drawn else None
    shapes = {index: dims(node.inputs[index]) for index in operands}
    if None in shapes.values():  # Such an input can meet only numbers.
        alone = all(shape == [] for index, shape in shapes.items() if index != split[0])
        rows = node.layouts[split[0]]
        return node.along(rows, {split[0]: rows.axis}, rows.at(rows.axis)) if alone else None
    ranks = {index: len(shape or ()) for index, shape in shapes.items()}
    rank = max(ranks.values())

    def position(index: int) -> int:
        return int(node.layouts[index].axis + rank - ranks[index])

    lead = min(split, key=lambda index: (node.layouts[index].uncut is not None, position(index)))
    axes = {}
    for index, shape in shapes.items():
        axis = position(lead) - rank + ranks[index]
        if shape and axis >= 0 and shape[axis] != 1:
            axes[index] = axis
    rows = node.layouts[lead]
    return node.along(rows, axes, rows.at(position(lead)))


def linear(node: Node) -> Plan | None:
    """A function that is linear in its first input can be applied to each part of a sum."""
    layout = node.layouts[0]
    return node.plan({0: None}, layout) if layout in SUMS else None


def _negate(node: Node) -> Plan | None:
    return linear(node) or broadcasting(node)


def _cast(node: Node) -> Plan | None:
    target = tf.as_dtype(node.attribute("DstT").type)
    keeps_sums = target.is_floating or (target == tf.int64 and node.inputs[0].dtype.is_integer)
    return (linear(node) if keeps_sums else None) or broadcasting(node)


def _bitcast(node: Node) -> Plan | None:
    same_width = tf.as_dtype(node.attribute("type").type).size == node.inputs[0].dtype.size
    return broadcasting(node) if same_width else None


def sum_of_parts(node: Node) -> Plan | None:
    """For ops that add or stack their inputs. Large whole tensors do not become parts."""
    kinds = set(node.layouts)
    small = all(each.shape.is_fully_defined() for each in node.inputs)
    if not (kinds <= {*SUMS, WHOLE} and (small or WHOLE not in kinds)):
        return None
    if kinds == {COUNT, WHOLE}:  # A count can be made whole without an exchange.
        return None
    layout: Layout = SUM if SUM in kinds else MEAN if MEAN in kinds else COUNT
    wanted = [WHOLE if (each, layout) == (COUNT, MEAN) else layout for each in node.layouts]
    return Plan(wanted, [layout])


def _add(node: Node) -> Plan | None:
    return sum_of_parts(node) or broadcasting(node)


def _multiply(node: Node) -> Plan | None:
    kinds = set(node.layouts)
    if kinds == {MEAN, COUNT}:
        return node.as_it_is(SUM)
    if WHOLE in kinds and kinds & set(SUMS):
        factor = node.inputs[node.layouts.index(WHOLE)]
        if factor.shape.is_fully_defined():
            return node.as_it_is(*(kinds - {WHOLE}))
    return broadcasting(node)


def _divide(node: Node) -> Plan | None:
    if node.layouts[0] in (SUM, COUNT) and node.layouts[1] is COUNT:
        return node.as_it_is(MEAN)
    if node.inputs[0].dtype.is_floating and node.rank(1) == 0:
        return linear(node) or broadcasting(node)
    return broadcasting(node)


def _like(node: Node) -> Plan | None:
    if node.layouts[0] in (*SUMS, FIRST):
        return node.as_it_is(WHOLE)
    return broadcasting(node)


def _select(node: Node) -> Plan | None:
    """The older ``where``, whose condition may be a vector that picks along the first axis."""
    if node.rank(0) != 1 or node.rank(1) == 1:
        return broadcasting(node)
    rows = node.rows(1) or node.rows(2) or node.rows(0)
    if rows is None:
        return None
    axes = {1: rows.axis, 2: rows.axis, **({} if rows.axis else {0: 0})}
    return node.along(rows, axes, rows)


def _bias_add(node: Node) -> Plan | None:
    rows = node.rows()
    if node.attribute("data_format").s != b"NCHW":
        return broadcasting(node)
    return node.plan({0: rows}, rows) if rows and rows.axis == 0 else None


def _look_up(node: Node) -> Plan | None:
    # The second input has the keys, and the others are a table and its default.
    rows = node.rows(1)
    return node.plan({1: rows}, rows) if rows else None


RULES = table(
    (_add, "Add AddV2 AddN Sub"),
    (_multiply, "Mul"),
    (_divide, "RealDiv Div DivNoNan"),
    (_negate, "Neg"),
    (_cast, "Cast"),
    (_bitcast, "Bitcast"),
    (_like, "ZerosLike OnesLike"),
    (_select, "Select"),
    (_bias_add, "BiasAdd BiasAddV1"),
    (_look_up, "LookupTableFindV2"),
    (
        broadcasting,
        """
        Abs Acos Acosh Angle ApproximateEqual AsString Asin Asinh Atan Atan2 Atanh BesselI0
        BesselI0e BesselI1 BesselI1e Betainc BitwiseAnd BitwiseOr BitwiseXor Bucketize Ceil
        CheckNumerics CheckNumericsV2 ClipByValue Complex ComplexAbs Conj Cos Cosh Digamma Elu Equal
        Erf Erfc Erfinv Exp Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Floor FloorDiv
        FloorMod Greater GreaterEqual Igamma Igammac Imag Inv Invert IsFinite IsInf IsNan LeakyRelu
        LeftShift Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum
        Mod MulNoNan Ndtri NextAfter NotEqual Polygamma Pow Real Reciprocal RegexFullMatch
        RegexReplace Relu Relu6 RightShift Rint Round Rsqrt SelectV2 Selu Sigmoid Sign Sin Sinh
        Softplus Softsign Sqrt Square SquaredDifference StaticRegexFullMatch StaticRegexReplace
        StringJoin StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast
        StringToHashBucketStrong StringToNumber StringUpper Tan Tanh TruncateDiv TruncateMod Xdivy
        Xlog1py Xlogy Zeta
        """,
    ),
)
