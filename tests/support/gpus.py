"""Stand-ins for GPUs, as far as TensorFlow's Python can be given some."""

import contextlib
from unittest import mock

import tensorflow as tf
from tensorflow.python.eager import context

import tfcompat
from tfcompat._platform.generations import runtime


def list_gpus(count):
    """Add GPUs to the machine's devices. Call it in a fresh process, and start no runtime."""
    gpus = [context.PhysicalDevice(f"/physical_device:GPU:{n}", "GPU") for n in range(count)]
    found = context.context()
    tf.config.experimental.list_physical_devices()
    found._physical_devices = [*found._physical_devices, *gpus]
    found._visible_device_list = [*found._visible_device_list, *gpus]
    found._memory_growth_map.update(dict.fromkeys(gpus))
    return gpus


@contextlib.contextmanager
def two_devices_on_this_worker():
    """Join the cluster with two CPU devices, where TensorFlow would take two GPUs."""
    from tensorflow.python.distribute import collective_all_reduce_strategy as home

    runtime.cpu_devices(2)
    extended = home.CollectiveAllReduceExtended

    def on_cpus(devices):
        return tuple(device.replace("GPU", "CPU") for device in devices)

    with contextlib.ExitStack() as stack:
        if hasattr(extended, "_initialize_local_devices"):

            def devices(_, resolver, worker):
                return tuple(f"{worker}/device:CPU:{n}" for n in range(2)), "CPU"

            stack.enter_context(mock.patch.object(extended, "_initialize_local_devices", devices))
        else:
            # These releases spell the devices' names out in the middle of a long function.
            stack.enter_context(mock.patch.object(context, "num_gpus", lambda: 2))
            stack.enter_context(mock.patch.object(home, "tuple", on_cpus, create=True))
        strategy = tfcompat.get_strategy()
    assert len(strategy.extended.worker_devices) == 2
    yield
