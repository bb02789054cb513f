"""Ops that take a batch of images, vectors or matrices, and treat each by itself."""

from __future__ import annotations

from tfcompat._platform.tf import dims
from tfcompat._steps.replicas.rows.layouts import Unknown
from tfcompat._steps.replicas.rows.node import Node, Plan, Rule, table
from tfcompat._steps.replicas.rows.rules.reshaping import rows_in_shape


def _batch_first(count: int) -> Rule:
    # So many inputs, and all outputs, have a batch as their first axis.

    def rule(node: Node) -> Plan | None:
        rows = next(filter(None, map(node.rows, range(count))), None)
        if rows is None or rows.axis:
            return None
        batched = [at for at in range(count) if (dims(node.inputs[at]) or [None])[0] != 1]
        return node.along(rows, dict.fromkeys(batched, 0), rows)

    return rule


def _within_last(axes: int, count: int = 1) -> Rule:
    # So many inputs are batches of things that fill their last ``axes``.

    def rule(node: Node) -> Plan | None:
        rows, rank = node.rows(), node.rank(0)
        if rows is None or rank is None or rows.axis >= rank - axes:
            return None
        if any(node.rank(at) != rank for at in range(count)):
            return None
        return node.along(rows, dict.fromkeys(range(count), rows.axis), rows)

    return rule


def _transposed_convolution(node: Node) -> Plan | None:
    rows, result = node.rows(2), rows_in_shape(node, 0)
    if rows is None or result is None or rows.axis or result.axis:
        return None
    return node.plan({0: None, 2: rows}, rows) if result.extent.mask == rows.extent.mask else None


def _fused_batch_norm(node: Node) -> Plan | None:
    rows = node.rows()
    if rows is None or rows.axis or node.attribute("is_training").b:
        return None
    return node.plan({0: rows}, rows, Unknown(None, auxiliary=True))


def _cudnn(node: Node) -> Plan | None:
    """The sequences and the states; a GRU has a number in place of the second state."""
    rows, is_v3 = node.rows(), node.kind == "CudnnRNNV3"
    if rows is None or rows.axis != (not is_v3 or node.attribute("time_major").b):
        return None
    axes = {0: rows.axis, 1: rows.axis, **({4: 0} if is_v3 else {})}
    unused = Unknown(None, auxiliary=True)
    if node.attribute("rnn_mode").s not in (b"lstm", b""):
        return node.along(rows, axes, rows, rows, unused)
    return node.along(rows, {**axes, 2: rows.axis}, rows, rows, rows, unused)


RULES = table(
    (
        _batch_first(1),
        """
        AvgPool AvgPool3D Conv Conv2D Conv3D DepthToSpace DepthwiseConv2dNative Dilation2D
        ExtractImagePatches ExtractVolumePatches LRN MaxPool MaxPool3D MaxPoolV2 ResizeArea
        ResizeBicubic ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate SpaceToDepth
        """,
    ),
    (
        _batch_first(2),
        """
        ImageProjectiveTransformV2 ImageProjectiveTransformV3 InTopK InTopKV2 LowerBound
        SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits UpperBound
        """,
    ),
    (
        _within_last(1),
        """
        AdjustHue AdjustSaturation FFT HSVToRGB IFFT IRFFT LogSoftmax MatrixDiag NthElement RFFT
        RGBToHSV Softmax TopKV2
        """,
    ),
    (
        _within_last(2),
        """
        Cholesky FFT2D IFFT2D IRFFT2D LogMatrixDeterminant MatrixBandPart MatrixDeterminant
        MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixInverse Qr RFFT2D SelfAdjointEigV2
        """,
    ),
    (_within_last(3), "AdjustContrastv2 FFT3D IFFT3D"),
    (_within_last(1, count=2), "Cross"),
    (_within_last(2, count=2), "MatrixSolve MatrixTriangularSolve"),
    (_transposed_convolution, "Conv2DBackpropInput Conv3DBackpropInputV2"),
    (_fused_batch_norm, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"),
    (_cudnn, "CudnnRNN CudnnRNNV2 CudnnRNNV3"),
)
