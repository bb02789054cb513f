"""Put the missing chip in place. Call it in a fresh process; nothing is undone.

The resolver, ``initialize_tpu_system``, the strategy, its variables, ``tpu.replicate`` and
``keras_to_tpu_model`` all stay real. Only the list of devices changes, and each graph is rewritten
on its way from Python to the runtime.
"""

import contextlib
import inspect
import os
import sys

import tensorflow as tf

from tests.support.tpu import host
from tests.support.tpu.rewrite import Rewriter, on_cpu
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has, private

CORES = 8
#: What a core takes as input.
DTYPES = {tf.float32, tf.bfloat16, tf.int32, tf.int64, tf.uint32, tf.bool, tf.complex64}

_sessions, _context = private("client.session"), private("eager.context")
_api = _sessions.tf_session
_LOCAL = "/job:localhost/replica:0/task:0"


def stand_in(owner, name, replacement):
    """Route calls to ``replacement(real, ...)``, if they fit the real function's signature."""
    real = getattr(owner, name)
    try:
        signature = inspect.signature(real)
    except ValueError:  # A function in C checks its arguments itself, and each stand-in calls it.
        signature = inspect.signature(lambda *args: None)

    def call(*args, **kwargs):
        signature.bind(*args, **kwargs)
        return replacement(real, *args, **kwargs)

    setattr(owner, name, call)


class Chip:
    def __init__(self, hosts, cores, xla):
        self.cores = [f"{name}/device:CPU:{index}" for name in hosts for index in range(cores)]
        self.xla = xla
        #: The number of times that the system was initialised.
        self.starts = 0
        #: The error with which that fails, if any.
        self.fault = None
        #: The number of computations that were traced for the cores.
        self.computations = 0
        self._list_devices()
        self._check_inputs()
        self._rewrite_sessions() if has.sessions else self._rewrite_functions()

    def _list_devices(self):
        def names(present):
            return [core.replace("CPU", "TPU") for core in self.cores if core in present]

        def of_session(real, session):
            devices = real(session)
            cores = names({device.name.replace("tpu_worker", "worker") for device in devices})
            return devices + [_sessions._DeviceAttributes(name, "TPU", 0, 0) for name in cores]

        def logical(real, context, device_type=None):
            devices = real(context)
            present = {_LOCAL * ("job:" not in each.name) + each.name for each in devices}
            devices = devices + [_context.LogicalDevice(name, "TPU") for name in names(present)]
            return [each for each in devices if device_type in (None, each.device_type)]

        def physical(real, context, device_type=None):
            local = [name for name in names(self.cores) if "localhost" in name]
            cores = [_context.PhysicalDevice(name, "TPU") for name in local]
            return cores if device_type == "TPU" else real(context, device_type)

        def device(real, context, name):
            return real(context, on_cpu(name) if isinstance(name, str) else name)

        stand_in(_sessions.BaseSession, "list_devices", of_session)
        if not has.sessions:
            stand_in(_context.Context, "list_logical_devices", logical)
            stand_in(_context.Context, "list_physical_devices", physical)
            stand_in(_context.Context, "device", device)
            if hasattr(_context, "list_devices"):
                stand_in(_context, "list_devices", lambda real: real() + names(real()))

    def _check_inputs(self):
        def replicated_input(real, inputs, *args, **kwargs):
            for tensor in inputs:
                if tensor.dtype != tf.resource:
                    assert tensor.dtype in DTYPES, f"A TPU cannot take {tensor}"
                    assert tensor.shape.is_fully_defined(), f"A TPU needs the shape of {tensor}"
                    assert tensor.shape == inputs[0].shape, "A TPU needs equal shards"
            return real(inputs, *args, **kwargs)

        def initialise(real, *args, **kwargs):
            if self.fault:
                raise self.fault
            self.starts += 1
            return real(*args, **kwargs)

        def describe(real, *args, **kwargs):
            self.computations += 1
            return real(*args, **kwargs)

        home = "python" if has.config_api else "contrib.tpu.python"
        assert has.config_api or tf.contrib.tpu
        ops = sys.modules[f"tensorflow.{home}.tpu.tpu"].tpu_ops
        stand_in(ops, "tpu_replicated_input", replicated_input)
        stand_in(ops, "tpu_replicate_metadata", describe)
        stand_in(ops, "configure_distributed_tpu", initialise)

    def _rewrite_functions(self):
        from tensorflow.core.framework.function_pb2 import FunctionDef

        api = private("eager.function").__dict__.get("pywrap_tensorflow", _api)
        buffers = private("framework.c_api_util")

        def to_function(real, *args):
            made, definition = real(*args), FunctionDef()
            with buffers.tf_buffer() as buffer:
                api.TF_FunctionToFunctionDef(made, buffer)
                serialised = api.TF_GetBuffer(buffer)
            if b"TPU" not in serialised:
                return made
            definition.ParseFromString(serialised)
            rewriter = Rewriter(self.cores, self.xla, in_function=True)
            nodes = rewriter(list(definition.node_def))
            effects = [
                each[1:]
                for name in definition.control_ret.values()
                for each in rewriter.outside(f"^{name}")
            ]
            del definition.node_def[:], definition.signature.control_output[:]
            definition.node_def.extend(nodes)
            definition.control_ret.clear()
            definition.control_ret.update(zip(effects, effects))
            definition.signature.control_output.extend(effects)
            return api.TF_FunctionImportFunctionDef(definition.SerializeToString())

        stand_in(api, "TF_GraphToFunction_wrapper", to_function)

    def _rewrite_sessions(self):
        """A remote session runs a rewritten twin of its graph, in which ops have the same names."""

        def start(real, session, target="", graph=None, config=None):
            if not target:
                return real(session, target, graph, config)
            shadow = _Shadow(Rewriter(self.cores, self.xla, in_function=False))
            real(session, target, shadow.graph, config)
            session._graph, session._shadow = graph or tf.compat.v1.get_default_graph(), shadow

        def extend(real, session):
            if hasattr(session, "_shadow"):
                session._shadow.follow(session.graph)
            real(session)

        def run(real, session, options, feeds, fetches, targets, metadata):
            if hasattr(session, "_shadow"):
                shadow = session._shadow
                feeds = {shadow.output(o.oper, o.index): value for o, value in feeds.items()}
                fetches = [shadow.output(o.oper, o.index) for o in fetches]
                targets = [shadow.op(_api.TF_OperationName(op)) for op in targets]
            return real(session, options, feeds, fetches, targets, metadata)

        stand_in(_sessions.BaseSession, "__init__", start)
        stand_in(_sessions.BaseSession, "_extend_graph", extend)
        stand_in(_sessions.BaseSession, "_call_tf_sessionrun", run)


class _Shadow:
    def __init__(self, rewriter):
        self.graph, self._rewriter, self._seen = tf.Graph(), rewriter, 0

    def op(self, name):
        return _api.TF_GraphOperationByName(self.graph._c_graph, name)

    def output(self, op, index):
        output = _api.TF_Output()
        output.oper = self.op(op if isinstance(op, str) else _api.TF_OperationName(op))
        output.index = index
        return output

    def follow(self, graph):
        if graph.version == self._seen:
            return
        new = [op.node_def for op in graph.get_operations() if op._id > self._seen]
        self._seen = graph.version
        addition = tf.compat.v1.GraphDef(node=self._rewriter(new))
        addition.versions.CopyFrom(graph.graph_def_versions)
        graph._copy_functions_to_graph_def(addition, 0)
        buffers = private("framework.c_api_util")
        options = buffers.ScopedTFImportGraphDefOptions()
        names = {node.name for node in addition.node}
        for reference in {each for node in addition.node for each in node.input}:
            name, _, index = reference.lstrip("^").partition(":")
            if name not in names and reference.startswith("^"):
                _api.TF_ImportGraphDefOptionsRemapControlDependency(
                    options.options, name, self.op(name)
                )
            elif name not in names:
                output = self.output(name, int(index or 0))
                _api.TF_ImportGraphDefOptionsAddInputMapping(
                    options.options, name, output.index, output
                )
        with buffers.tf_buffer(addition.SerializeToString()) as buffer:
            _api.TF_GraphImportGraphDef(self.graph._c_graph, buffer, options.options)


@contextlib.contextmanager
def remote(hosts=1, cores=CORES, xla=False):
    """A TPU in other processes, at which ``TPU_NAME`` points."""
    with host.workers(hosts, cores // hosts) as addresses:
        metadata = host.stub_metadata_service()
        os.environ["TPU_NAME"] = ",".join(addresses)
        names = [f"/job:worker/replica:0/task:{task}" for task in range(hosts)]
        yield Chip(names, cores // hosts, xla)
        assert not metadata


@contextlib.contextmanager
def local(cores=CORES, xla=False):
    """A TPU VM's own chips."""
    metadata = host.stub_metadata_service()
    os.environ["ISTPUVM"] = "1"
    runtime.cpu_devices(cores)
    yield Chip([_LOCAL], cores, xla)
    assert not metadata
