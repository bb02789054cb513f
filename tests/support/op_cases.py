"""A small use of each op that has a rule for rows.

A case takes tensors of floats between 0.1 and 0.9, whose axes all have the length ``N``. Any of
those axes can so stand for the rows of a batch.
"""

import inspect
from typing import Callable, NamedTuple

import numpy as np
import tensorflow as tf

N = 4
v1 = tf.compat.v1


class Case(NamedTuple):
    kind: str
    ranks: tuple
    function: Callable


class _Ops:
    """``op.Tile(x, [1, 2])`` makes exactly that op, with its inputs given by position."""

    def __getattr__(self, kind):
        function = getattr(tf.raw_ops, kind)
        names = inspect.signature(function).parameters
        return lambda *inputs, **attributes: function(**dict(zip(names, inputs)), **attributes)


op = _Ops()
CASES = []
#: A variable of the shape (N, N) and a table from numbers to numbers, which the test provides.
resources = {}


def add(kinds, ranks, function=lambda make, *operands: make(*operands)):
    """``function`` gets what makes the op, and an operand of each rank."""
    for kind in kinds.split():
        use = lambda *operands, kind=kind: function(_maker(kind), *operands)  # noqa: E731
        CASES.append(Case(kind, ranks, use))


def _maker(kind):
    return lambda *args, **kwargs: getattr(op, kind)(*args, **kwargs)


def by_other_means(kinds, ranks, function):
    """For ops that TensorFlow makes as a part of something larger."""
    CASES.extend(Case(kind, ranks, function) for kind in kinds.split())


def ints(x, below=N):
    return tf.cast((x - 0.1) / 0.8001 * below, tf.int32)


def flags(x):
    return x > 0.4


def texts(x):
    return tf.as_string(ints(x, 50))


def imaginary(x):
    return tf.complex(x, x * x)


def regular(x):
    """Symmetric matrices with well separated, positive eigenvalues."""
    return 0.1 * (x + tf.linalg.matrix_transpose(x)) + np.diag(np.arange(1, N + 1, dtype="f"))


def drawn(result):
    """What is certain of random numbers."""
    return tf.shape(result), tf.math.is_finite(tf.cast(result, tf.float32))


def on_axes(kinds, ranks, function):
    """``function`` gets each axis of its first operand too, after what makes the op."""
    for axis in (*range(ranks[0]), -1):
        add(kinds, ranks, lambda make, *operands, axis=axis: function(make, axis, *operands))


# Element by element.

add(
    """Abs Acos Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e Ceil Cos Cosh Digamma
    Elu Erf Erfc Erfinv Exp Expm1 Floor Inv IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Ndtri
    Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign
    Sqrt Square Tan Tanh ZerosLike FakeQuantWithMinMaxArgs""",
    (2,),
)
add("Acosh", (2,), lambda make, x: make(x + 1))
for ranks in [(2, 2), (3, 1)]:
    add(
        """Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Igamma Igammac
        Less LessEqual Maximum Minimum Mod Mul MulNoNan NextAfter NotEqual Pow RealDiv
        SquaredDifference Sub Xdivy Xlog1py Xlogy Complex""",
        ranks,
    )
add("Add Mul RealDiv Sub", (1, 0))
add("Mul RealDiv", (0, 0))
add("ApproximateEqual", (2, 2), lambda make, x, y: make(x, y, tolerance=0.2))
add("AddN", (2, 2), lambda make, x, y: make([x, y, x]))
add("Betainc", (2, 2, 2))
add("Zeta", (2, 2), lambda make, x, y: make(x + 2, y + 1))
add("Polygamma", (2, 2), lambda make, x, y: make(tf.round(x), y + 1))
add("Angle ComplexAbs Conj Imag Real", (2,), lambda make, x: make(imaginary(x)))
add("Invert AsString", (2,), lambda make, x: make(ints(x)))
add(
    "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift TruncateDiv TruncateMod",
    (2, 2),
    lambda make, x, y: make(ints(x, 20), 1 + ints(y)),
)
add("LogicalNot", (2,), lambda make, x: make(flags(x)))
add("LogicalAnd LogicalOr", (2, 1), lambda make, x, y: make(flags(x), flags(y)))
add("Bucketize", (2,), lambda make, x: make(x, [0.3, 0.6]))
add("CheckNumerics CheckNumericsV2", (2,), lambda make, x: make(x, "x"))
add("ClipByValue", (2, 2), lambda make, x, y: make(x, y / 2, y))
add("FakeQuantWithMinMaxVars", (2, 0), lambda make, x, y: make(x, 0.0, y))
for dtype in (tf.float64, tf.float16, tf.int32, tf.int64, tf.bool):
    add("Cast", (2,), lambda make, x, dtype=dtype: make(tf.round(x * 4), dtype))
    add(
        "Cast",
        (2,),
        lambda make, x, dtype=dtype: make(x * 4, dtype if dtype.is_integer else "int8"),
    )
for dtype in (tf.int32, tf.uint8):
    add("Bitcast", (2,), lambda make, x, dtype=dtype: make(ints(x, 999), dtype))
for ranks in [(1, 1, 1), (1, 2, 2), (2, 2, 2)]:
    add("Select SelectV2", ranks, lambda make, c, x, y: make(flags(c), x, y))
add("BiasAdd BiasAddV1", (3, 1))
add("BiasAdd", (4, 1), lambda make, x, y: make(x, y, data_format="NCHW"))
add(
    "StringLength StringLower StringStrip StringToNumber StringUpper",
    (2,),
    lambda make, x: make(texts(x)),
)
add("RegexFullMatch StaticRegexFullMatch", (2,), lambda make, x: make(texts(x), "[12]."))
add("RegexReplace StaticRegexReplace", (2,), lambda make, x: make(texts(x), "[12]", "x"))
add("StringToHashBucket StringToHashBucketFast", (2,), lambda make, x: make(texts(x), 9))
add("StringToHashBucketStrong", (2,), lambda make, x: make(texts(x), 9, [1, 2]))
add("StringJoin", (2, 2), lambda make, x, y: make([texts(x), texts(y)]))

# Axes.

add("Identity PreventGradient Snapshot StopGradient DeepCopy", (2,))
add("IdentityN", (2, 1), lambda make, x, y: make([x, y]))
for shape in ([None, None], [N, None], [N, N]):
    add("EnsureShape PlaceholderWithDefault", (2,), lambda make, x, shape=shape: make(x, shape))
on_axes("ExpandDims", (2,), lambda make, axis, x: make(x, axis))
on_axes("Squeeze", (2,), lambda make, axis, x: make(tf.expand_dims(x, axis), [axis]))
add("Squeeze", (2,), lambda make, x: make(x[:, None]))
for order in ([1, 2, 0], [0, 2, 1]):
    add("Transpose ConjugateTranspose", (3,), lambda make, x, order=order: make(x, order))
on_axes("Pack", (2, 2), lambda make, axis, x, y: make([x, y], axis))
on_axes("Unpack", (2,), lambda make, axis, x: make(x, N, axis))
on_axes("ConcatV2", (2, 2), lambda make, axis, x, y: make([x, y], axis))
on_axes("Split", (2,), lambda make, axis, x: make(axis, x, 2))
on_axes("Split", (2,), lambda make, axis, x: make(axis, tf.concat([x, x * x], axis), 2))
on_axes("SplitV", (2,), lambda make, axis, x: make(x, [1, 3], axis, 2))
for index in (
    np.s_[1:, ::-1, 2, None, ::2],
    np.s_[..., 1],
    np.s_[:, ::-1, None],
    np.s_[None, ..., :2],
):
    for each in index if index[0] == slice(1, None) else [index]:
        by_other_means("StridedSlice", (3,), lambda x, each=each: x[each])
for start, size in [([0, 1], [-1, 2]), ([1, 0], [2, -1]), ([0, 0], [N, N])]:
    add("Slice", (2,), lambda make, x, start=start, size=size: make(x, start, size))
add("Slice", (2,), lambda make, x: make(x, [0, 1], [tf.shape(x)[0], 2]))
for amounts in ([[0, 0], [1, 2]], [[1, 0], [0, 0]]):
    add("Pad", (2,), lambda make, x, amounts=amounts: make(x, amounts))
    add("PadV2", (2,), lambda make, x, amounts=amounts: make(x, amounts, 2.0))
    add("MirrorPad", (2,), lambda make, x, amounts=amounts: make(x, amounts, "REFLECT"))
on_axes("Cumprod Cumsum CumulativeLogsumexp", (2,), lambda make, axis, x: make(x, axis))
on_axes("ReverseV2", (2,), lambda make, axis, x: make(x, [axis]))
on_axes("Roll", (2,), lambda make, axis, x: make(x, 1, axis))
for time, batch in [(1, 0), (0, 1)]:
    add(
        "ReverseSequence",
        (3, 1),
        lambda make, x, y, time=time, batch=batch: make(x, 1 + ints(y), time, batch),
    )
on_axes("OneHot", (2,), lambda make, axis, x: make(ints(x), N, 1.0, 0.0, axis))
add("SpaceToBatchND BatchToSpaceND", (3,), lambda make, x: make(x, [2], [[0, 0]]))
add(
    "BatchToSpaceND",
    (3,),
    lambda make, x: make(op.SpaceToBatchND(x, [2], [[0, 0]]) ** 2, [2], [[0, 0]]),
)

# Shapes, and tensors that are made from them.

for shape in ([-1], [-1, 2], [-1, N * N], [2, -1], [N, -1], [N, -1, 2], [-1, 2 * N * N]):
    add("Reshape", (3,), lambda make, x, shape=shape: make(x, shape))
on_axes("Reshape", (3,), lambda make, axis, x: make(x, [tf.shape(x)[axis], -1]))
on_axes("Reshape", (3,), lambda make, axis, x: make(x, [-1, tf.shape(x)[axis] * 2]))
add("Reshape", (2, 2), lambda make, x, y: make(x, tf.shape(y)))
add("Fill", (2, 0), lambda make, x, y: make(tf.shape(x), y))
add("BroadcastTo", (3, 2), lambda make, x, y: make(y, tf.shape(x)))
add("BroadcastTo", (3, 1), lambda make, x, y: make(y[:, None], tf.shape(x)))
for times in ([2, 1], [1, 3]):
    add("Tile", (2,), lambda make, x, times=times: make(x, times))
add("Tile", (2, 1), lambda make, x, y: make(y[None], [tf.shape(x)[0], 1]))
add("Range", (2,), lambda make, x: tf.cast(make(0, tf.shape(x)[0], 1), tf.float32) * x)
add("Range", (2,), lambda make, x: make(1, 2 * tf.shape(x)[0], 2))
add("Shape Size Rank", (2,))
add("Shape Size", (2,), lambda make, x: x / tf.cast(tf.reduce_prod(make(x)), tf.float32))
add(
    "Shape", (2,), lambda make, x: [make(x)[0] - 1, make(x)[1] // 2, tf.equal(*tf.unstack(make(x)))]
)
add("Shape", (2,), lambda make, x: [tf.equal(make(x)[0], N), tf.gather(make(x), [1]) * 3])

# Random numbers.

add(
    "RandomStandardNormal RandomUniform TruncatedNormal",
    (2,),
    lambda make, x: drawn(make(tf.shape(x), tf.float32) + x),
)
add("RandomUniformInt", (2,), lambda make, x: drawn(make(tf.shape(x), 0, 5)))
add("RandomGamma RandomPoissonV2", (2, 1), lambda make, x, y: drawn(make(tf.shape(x), y)))
add("RandomShuffle", (2,), lambda make, x: tf.sort(make(tf.stop_gradient(x)), 0))
add("Multinomial", (2,), lambda make, x: make(1e4 * tf.one_hot(tf.argmax(x, 1), N), 2))
add(
    "StatelessRandomNormal StatelessRandomUniform StatelessTruncatedNormal",
    (2,),
    lambda make, x: make(tf.shape(x), [1, 2]) * x,
)
add("StatelessRandomUniformInt", (2,), lambda make, x: make(tf.shape(x), [1, 2], 0, 9))


def key_and_counter(x):
    return op.StatelessRandomGetKeyCounterAlg(ints(tf.reshape(x, [-1])[:2]))


add(
    "StatelessRandomNormalV2 StatelessRandomUniformV2 StatelessTruncatedNormalV2",
    (2,),
    lambda make, x: make(tf.shape(x), *key_and_counter(x)) * x,
)
add(
    "StatelessRandomUniformIntV2",
    (2,),
    lambda make, x: make(tf.shape(x), *key_and_counter(x), 0, 9),
)
add(
    "StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
    (1,),
    lambda make, x: tf.bitcast(make(ints(x[:2]))[0], tf.int64),
)
add("StatelessRandomGetAlg", (1,), lambda make, x: x * tf.cast(make(), tf.float32))

# Reductions and products.

for keep in (False, True):
    on_axes(
        "EuclideanNorm Max Mean Min Prod Sum",
        (2,),
        lambda make, axis, x, keep=keep: make(x, axis, keep),
    )
add("Max Mean Sum", (3,), lambda make, x: make(x, [0, 2]))
add("Mean Sum", (2,), lambda make, x: make(ints(x, 20), [0, 1]))
on_axes("All Any", (2,), lambda make, axis, x: make(make(x > 0.2, axis)[None], [0]))
on_axes("ArgMax ArgMin", (3,), lambda make, axis, x: make(x, axis))
on_axes("ReduceJoin", (2,), lambda make, axis, x: make(texts(x), axis))
add("L2Loss", (2,))
for ranks in [(2, 1), (3, 2)]:
    add("UnsortedSegmentSum", ranks, lambda make, x, y: make(x, ints(y), N))
add("ScatterNd", (2, 1), lambda make, x, y: make(ints(y)[:, None], x, [N, N]))
add("ScatterNd", (1, 2), lambda make, x, y: make(ints(y), x, [N] * N))
add("Bincount", (2, 2), lambda make, x, y: make(ints(x), N, y))
for ranks, binary in [((1, 1), False), ((2, 2), False), ((1, 1), True), ((2, 2), True)]:
    add(
        "DenseBincount",
        ranks,
        lambda make, x, y, binary=binary: make(
            ints(x), N, np.zeros(0, "f") if binary else y, binary
        ),
    )
for turned in [(False, False), (True, False), (False, True)]:
    add("MatMul", (2, 2), lambda make, x, y, turned=turned: make(x, y, *turned))
    add("BatchMatMul", (3, 3), lambda make, x, y, turned=turned: make(x, y, *turned))
    add("BatchMatMulV2", (4, 3), lambda make, x, y, turned=turned: make(x, y, *turned))
add("BatchMatMulV3", (3, 2), lambda make, x, y: make(x, y, tf.float32))
for equation in ("abc,cd->abd", "abc,ab->ca", "...c,dc->...d", "aab,bc->ac", "abc,bc->"):
    add("Einsum", (3, 2), lambda make, x, y, equation=equation: make([x, y], equation))

# Picking.

add("Where", (2,), lambda make, x: make(flags(x)))
add("Where", (2, 1), lambda _, x, y: tf.boolean_mask(x, flags(y)))
add("Where", (2, 2), lambda make, x, y: tf.gather_nd(x, make(flags(y))))
add("Gather", (2, 2), lambda make, x, y: make(x, ints(y)))
on_axes("GatherV2", (3, 2), lambda make, axis, x, y: make(x, ints(y), axis))
on_axes("GatherV2", (3, 0), lambda make, axis, x, y: make(x, ints(y), axis))
for axis in (1, 2):
    add("GatherV2", (3, 2), lambda make, x, y, axis=axis: make(x, ints(y), axis, 1))
add("GatherNd", (3, 2), lambda make, x, y: make(x, ints(y)[:, :2]))
add("GatherNd", (4, 2), lambda make, x, y: make(x, ints(y)))

# Networks, signals and matrices.

ONES, WINDOW = [1] * 4, [1, 2, 2, 1]
add("AvgPool MaxPool MaxPoolV2", (4,), lambda make, x: make(x, WINDOW, ONES, "VALID"))
add("AvgPool3D MaxPool3D", (5,), lambda make, x: make(x, [1, 2, 2, 2, 1], [1] * 5, "VALID"))
add("Conv Conv2D DepthwiseConv2dNative", (4, 4), lambda make, x, y: make(x, y / 9, ONES, "SAME"))
add("Conv3D", (5, 5), lambda make, x, y: make(x, y / 50, [1] * 5, "SAME"))
add("Conv2DBackpropInput", (4, 4), lambda make, x, y: make(tf.shape(x), y / 9, x, ONES, "SAME"))
add(
    "Conv3DBackpropInputV2",
    (5, 5),
    lambda make, x, y: make(tf.shape(x), y / 50, x, [1] * 5, "SAME"),
)
add("Dilation2D", (4, 3), lambda make, x, y: make(x, y, ONES, ONES, "SAME"))
add("DepthToSpace SpaceToDepth", (4,), lambda make, x: make(x, 2))
add("ExtractImagePatches", (4,), lambda make, x: make(x, WINDOW, ONES, ONES, "VALID"))
add("ExtractVolumePatches", (5,), lambda make, x: make(x, [1, 2, 1, 1, 1], [1] * 5, "VALID"))
add("LRN", (4,))
add(
    "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor",
    (4,),
    lambda make, x: make(x, [3, 5]),
)
add("ScaleAndTranslate", (4,), lambda make, x: make(x, [3, 3], [0.8, 0.8], [0.1, 0.0]))


def shifts(amounts):
    return [[1, 0, 0, 0, 1, 0, 0, 0]] + amounts[:, None] * np.eye(8, dtype="f")[2]


add(
    "ImageProjectiveTransformV2",
    (4, 1),
    lambda make, x, y: make(x, shifts(y), [N, N], "BILINEAR"),
)
add(
    "ImageProjectiveTransformV3",
    (4, 1),
    lambda make, x, y: make(x, shifts(y), [N, N], 0.0, "BILINEAR"),
)
add("InTopK InTopKV2", (2, 1), lambda make, x, y: make(x, ints(y), 2))
add("LowerBound UpperBound", (2, 2), lambda make, x, y: make(tf.cumsum(x, 1), y))
add("SoftmaxCrossEntropyWithLogits", (2, 2), lambda make, x, y: make(x, y)[0])
add("SparseSoftmaxCrossEntropyWithLogits", (2, 1), lambda make, x, y: make(x, ints(y))[0])
add("AdjustHue AdjustSaturation AdjustContrastv2", (4,), lambda make, x: make(x[..., :3], 0.3))
add("HSVToRGB RGBToHSV", (3,), lambda make, x: make(x[..., :3]))
add("Cross", (3, 3), lambda make, x, y: make(x[..., :3], y[..., :3]))
add("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", (4,), lambda make, x: make(imaginary(x) / 9))
for name, lengths in [("RFFT", [N]), ("RFFT2D", [N, N])]:
    add(name, (3,), lambda make, x, lengths=lengths: make(x, lengths))
    add(f"I{name}", (3,), lambda make, x, lengths=lengths: make(imaginary(x), [*lengths[:-1], 6]))
add("LogSoftmax Softmax MatrixDiag MatrixDiagPart", (3,))
add("NthElement TopKV2", (3,), lambda make, x: make(x, 2))
add("MatrixBandPart", (3,), lambda make, x: make(x, 1, 0))
add("MatrixDiagPartV2 MatrixDiagPartV3", (3,), lambda make, x: make(x, 1, 0.0))
add(
    "Cholesky LogMatrixDeterminant MatrixDeterminant MatrixInverse Qr",
    (3,),
    lambda make, x: make(regular(x)),
)
add("SelfAdjointEigV2", (3,), lambda make, x: make(regular(x))[0])
add("MatrixSolve MatrixTriangularSolve", (3, 3), lambda make, x, y: make(regular(x), y))
for training in (False, True):
    add(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        (4, 1),
        lambda make, x, y, training=training: make(
            x, y, y, *[np.zeros(0, "f") if training else y] * 2, is_training=training
        )[0],
    )

# Lists, and the loops and branches that use them.


def listed(x, y):
    items = op.TensorListFromTensor(x, tf.shape(x)[1:])
    made = op.TensorListReserve(tf.shape(y), 2, tf.float32)
    made = op.TensorListSetItem(made, 0, op.TensorListGetItem(items, 1, [-1, -1], tf.float32))
    made = op.TensorListSetItem(made, 1, y)
    stacked = op.TensorListStack(made, [-1, -1], tf.float32)
    return (
        stacked,
        op.TensorListGather(items, [2, 0], [-1, -1], tf.float32),
        op.TensorListLength(items),
    )


by_other_means(
    """TensorListFromTensor TensorListReserve TensorListSetItem TensorListGetItem TensorListStack
    TensorListGather TensorListLength""",
    (3, 2),
    listed,
)


def pushed(x):
    """TensorFlow keeps values for the backward pass in these, and a step does not read them."""
    op.TensorListPushBack(op.EmptyTensorList([-1, -1], -1, tf.float32), x)
    op.OptionalFromValue([x]), op.OptionalNone()
    return x


by_other_means("EmptyTensorList TensorListPushBack OptionalFromValue OptionalNone", (2,), pushed)


def in_arrays(x, y):
    handle, flow = op.TensorArrayV3(N + 1, tf.float32, clear_after_read=False)
    flow = op.TensorArrayScatterV3(handle, np.arange(N, dtype="int32"), x, flow)
    flow = op.TensorArrayWriteV3(handle, N, y, flow)
    gathered = op.TensorArrayGatherV3(handle, [N, 1], flow, tf.float32)
    read = op.TensorArrayReadV3(handle, 2, flow, tf.float32)
    return tf.stop_gradient(gathered), tf.stop_gradient(read), op.TensorArraySizeV3(handle, flow)


by_other_means(
    """TensorArrayV3 TensorArrayScatterV3 TensorArrayWriteV3 TensorArrayGatherV3 TensorArrayReadV3
    TensorArraySizeV3""",
    (3, 2),
    in_arrays,
)


def looped(x):
    return v1.while_loop(lambda at, _: at < 2, lambda at, x: [at + 1, tf.sin(x) * x], [0, x])[1]


def branched(x, y):
    return v1.cond(y > 0.5, lambda: tf.sin(x), lambda: x * y)


#: TensorFlow 2 has other ops for loops and branches.
OF_SESSIONS = {"Enter", "Exit", "NextIteration", "Switch", "Merge"}
by_other_means("Enter Exit NextIteration", (2,), looped)
by_other_means("Switch Merge", (2, 0), branched)

# State, Python and messages.


def assigned(x):
    variable = resources["variable"]
    with tf.control_dependencies([op.AssignVariableOp(variable.handle, x)]):
        added = op.AssignAddVariableOp(variable.handle, x * x)
    with tf.control_dependencies([added]):
        subtracted = op.AssignSubVariableOp(variable.handle, x / 3)
    with tf.control_dependencies([subtracted]):
        return op.ReadVariableOp(variable.handle, tf.float32) + 0


by_other_means(
    "AssignVariableOp AssignAddVariableOp AssignSubVariableOp ReadVariableOp", (2,), assigned
)
add("ResourceGather", (2,), lambda make, x: make(resources["fixed"].handle, ints(x), tf.float32))
add(
    "ResourceGatherNd",
    (2,),
    lambda make, x: make(resources["fixed"].handle, ints(x)[:, :2], tf.float32),
)
add(
    "VariableShape VarIsInitializedOp",
    (1,),
    lambda make, x: (x, make(resources["fixed"].handle)),
)
add(
    "VarHandleOp",
    (1,),
    lambda make, x: (x, op.VarIsInitializedOp(make(tf.float32, [], "", "none"))),
)
add(
    "HashTableV2 MutableHashTableV2",
    (1,),
    lambda make, x: (x, op.LookupTableSizeV2(make(key_dtype=tf.int64, value_dtype=tf.int64))),
)
add(
    "LookupTableFindV2",
    (2,),
    lambda make, x: make(resources["table"].resource_handle, ints(x), tf.constant(-1)),
)


def after(effects, x):
    with tf.control_dependencies([getattr(each, "op", each) for each in effects]):
        return tf.identity(x)


def to_python(x):
    calls = [v1.py_func(lambda _: 0, [x], tf.int64, stateful) for stateful in (True, False)]
    return after([*calls, tf.py_function(lambda _: 0, [tf.stop_gradient(x)], tf.int32)], x)


add("Assert", (2,), lambda make, x: after([make(tf.reduce_all(x > 0), [x])], x))
by_other_means("EagerPyFunc PyFunc PyFuncStateless", (2,), to_python)
by_other_means(
    "StringFormat PrintV2",
    (2,),
    lambda x: after([op.PrintV2(op.StringFormat([x]), "log(info)")], x),
)


def summarised(arguments):
    def case(make, x):
        writer = op.SummaryWriter(shared_name="rules")
        opened = op.CreateSummaryFileWriter(writer, resources["folder"], 10, 1000, "")
        with tf.control_dependencies([opened]):
            return after([make(writer, tf.constant(0, tf.int64), *arguments(x))], x)

    return case


add("WriteScalarSummary", (2,), summarised(lambda x: ("a", tf.reduce_sum(x))))
add("WriteHistogramSummary", (2,), summarised(lambda x: ("a", x)))
add("WriteAudioSummary", (2,), summarised(lambda x: ("a", x, 8.0)))
add("WriteImageSummary", (4,), summarised(lambda x: ("a", x, tf.zeros([N], tf.uint8))))
add("WriteSummary", (2,), summarised(lambda x: (x, "a", "")))
add("WriteRawProtoSummary", (2,), summarised(lambda x: [op.HistogramSummary("a", x)]))
by_other_means(
    "SummaryWriter", (2,), lambda x: summarised(lambda x: ("a", x))(op.WriteHistogramSummary, x)
)


def recurrent(make, x, *lengths, **options):
    """Sequences with the rows on their second axis."""
    state = x[:1]
    return make(x, state, state, tf.zeros([99]), *lengths, **options)[:3]


def einsum_of_xla(x):
    from tensorflow.compiler.tf2xla.python import xla

    return [xla.einsum(x, tf.ones([N, 2]), "abc,cd->bad")]


def by_reference(x):
    """The loops and branches of TensorFlow 1 hand on the older kind of variable with these."""
    variable = op.RefExit(op.RefEnter(op.VariableV2([N], tf.float32), "loop"))
    return [x * tf.identity(op.RefMerge(list(op.RefSwitch(variable, True)))[0])]


#: A CPU cannot run these. Each takes a tensor with rows on the second of three axes.
ONLY_TRACED = {
    "CudnnRNN": lambda x: recurrent(op.CudnnRNN, x),
    "CudnnRNNV2": lambda x: recurrent(op.CudnnRNNV2, x),
    "CudnnRNNV3": lambda x: recurrent(op.CudnnRNNV3, x, ints(x[0, :, 0])),
    "XlaEinsum": einsum_of_xla,
    "TPUReplicatedInput": lambda x: [x * op.TPUReplicatedInput([tf.ones([N])])],
    **dict.fromkeys(("VariableV2", "RefEnter", "RefExit", "RefSwitch", "RefMerge"), by_reference),
}
#: A step that runs as on one device has nothing to exchange.
REFUSED = {
    "AllToAll": lambda x: op.AllToAll(x, [[0]], 0, 0, 1),
    "CollectivePermute": lambda x: op.CollectivePermute(x, [[0, 0]]),
    "CrossReplicaSum": lambda x: op.CrossReplicaSum(x, [[0]]),
}
