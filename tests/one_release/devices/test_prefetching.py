"""The next batch is read, and reaches the replicas' devices, while a step runs."""

import pytest
import tensorflow as tf

from tests.support import partitions, reference
from tests.support.keras import RATE, assert_close, fit, softmax_regression
from tests.support.marks import only_on
from tfcompat._platform.tf import has

pytestmark = [
    only_on("2.4", "2.8"),
    pytest.mark.skipif(not has.loops_across_machines, reason="such loops need 2.4"),
]
X, Y = reference.data(16 * 9)


def traced_loop(*data):
    model = softmax_regression(3)
    loop = partitions.Loop(lambda: fit(model, *data, batch_size=9))
    expected = reference.sgd_epoch(reference.initial_weights(), X, Y, 9, RATE)
    assert_close(model.get_weights(), expected)
    return loop


@pytest.mark.parametrize("kind", ["arrays", "Dataset"])
def test_each_replica_gets_its_next_rows_without_waiting_for_the_step(kind):
    loop = traced_loop(
        *((X, Y) if kind == "arrays" else [tf.data.Dataset.from_tensor_slices((X, Y))])
    )
    transfers = [loop.inputs(node)[0] for node in loop.of_kind("NextIteration")]
    transfers = [node for node in transfers if "Recv" in node.op]
    # Both x and y go to each replica but the first, whose device is the host.
    assert sorted(node.device[-5:] for node in transfers) == ["CPU:1", "CPU:1", "CPU:2", "CPU:2"]
    assert all(loop.waits_for(node, "Split") for node in transfers)
    assert not any(loop.waits_for(node, "MatMul") for node in transfers)
    first_layers = [node for node in loop.of_kind("MatMul") if not loop.waits_for(node, "MatMul")]
    assert len(first_layers) == 3
    assert not any(loop.waits_for(node, "Split") for node in first_layers)
    assert not any(loop.waits_for(node, "Iterator") for node in first_layers)
    if kind == "Dataset":
        writes = [*loop.of_kind("ResourceApply"), *loop.of_kind("Assign")]
        # The loop keeps the waiting batch in a variant.
        updates = [
            node for node in writes if node.attr["dtype"].type != tf.variant.as_datatype_enum
        ]
        assert updates and all(loop.waits_for(node, "Iterator") for node in updates)
