"""What a TPU's runtime does to a graph, for CPU devices.

TensorFlow traces a step once, and marks it as a cluster. The runtime then runs that cluster on
each core. Here each core gets a copy, and the few ops that only a chip has become ordinary ones.
"""

import inspect
import re

import tensorflow as tf

from tfcompat._platform.tf import has

if has.config_api:
    from tensorflow.core.protobuf.tpu import topology_pb2
    from tensorflow.python.tpu import topology as topologies
else:
    from tensorflow.contrib.tpu.proto import topology_pb2
    from tensorflow.contrib.tpu.python.tpu import topology as topologies

NodeDef = tf.compat.v1.NodeDef
MARK = "_tpu_replicate"
_WRITES = re.compile(r"Assign\w*VariableOp|Resource(Apply|SparseApply|Scatter)\w+")


def on_cpu(device):
    return re.sub(r"TPU(_SYSTEM|_REPLICATED_CORE)?:", "CPU:", device)


class Rewriter:
    """Rewrites a function's nodes, or those of a graph as it grows.

    ``cores`` are the CPU devices that stand in. With ``xla``, each copy is compiled by XLA, which
    cannot add across CPU devices: sums are then right only if all cores get the same rows.
    """

    def __init__(self, cores, xla, in_function):
        self._cores, self._xla, self._in_function = cores, xla, in_function
        self._sizes, self._known = {}, {}

    def __call__(self, nodes):
        self._known.update((node.name, node) for node in nodes)
        for node in nodes:
            if node.op == "TPUReplicateMetadata":
                self._sizes[node.attr[MARK].s] = node.attr["num_replicas"].i
        return [new for node in nodes for new in self._rewrite(node)]

    def outside(self, reference):
        """What an input or a control input means outside the cluster; a list."""
        node = self._known.get(_name_in(reference))
        if node is not None and node.op == "TPUReplicatedInput":
            return []
        if not self._size(node):
            return [reference]
        assert reference.startswith("^"), f"{reference} is used outside its TPU computation"
        return [self._inside(reference, core) for core in range(self._size(node))]

    def _size(self, node):
        marked = node is not None and MARK in node.attr
        return self._sizes.get(node.attr[MARK].s, 0) if marked else 0

    def _inside(self, reference, core):
        name = _name_in(reference)
        node = self._known.get(name)
        if node is not None and node.op == "TPUReplicatedInput":
            inputs = _data_inputs(node)
            given = inputs[core % len(inputs)]  # A packed variable is one input for all.
            return f"^{_name_in(given)}" if reference.startswith("^") else given
        return reference.replace(name, f"{name}/core{core}", 1) if self._size(node) else reference

    def _output(self, node, name):
        return f"{node.name}:{name}:0" if self._in_function else node.name

    def _rewrite(self, node):
        if self._size(node):
            for core in range(self._size(node)):
                yield from self._copy(node, core)
        elif node.op == "TPUReplicatedOutput":
            yield from self._outputs(node)
        elif node.op != "TPUReplicatedInput":
            new = _clone(node, node.name, on_cpu(node.device))
            new.input[:] = [each for given in node.input for each in self._renamed(given)]
            yield from self._on_host(new)

    def _renamed(self, reference):
        node = self._known.get(_name_in(reference))
        if node is not None and node.op == "TPUReplicatedOutput":
            return [reference.replace(":outputs:", ":output:")]  # As IdentityN calls them.
        if node is not None and node.op == "ConfigureDistributedTPU":
            return [reference.replace(":topology:", ":output:")]
        return self.outside(reference)

    def _outputs(self, node):
        cores, dtype = node.attr["num_replicas"].i, node.attr["T"].type
        inputs = [self._inside(node.input[0], core) for core in range(cores)]
        for core in range(cores if self._xla else 0):
            result = _node("XlaClusterOutput", f"{node.name}/core{core}", [inputs[core]])
            result.attr["T"].type = dtype
            inputs[core] = self._output(result, "outputs")
            yield result
        new = _node("IdentityN", node.name, inputs)
        new.attr["T"].list.type.extend([dtype] * cores)
        yield new

    def _on_host(self, node):
        if node.op == "ConfigureDistributedTPU":
            yield _constant(node, self._topology())
        elif node.op == "TPUCompilationResult":
            yield _constant(node, b"")
        elif node.op in ("InfeedEnqueueTuple", "OutfeedDequeueTuple"):
            yield from self._feed(node, node.attr["device_ordinal"].i)
        else:
            yield node

    def _topology(self):
        rank = 4 if "size 4" in inspect.getsource(topologies) else 3
        hosts = len({core.rpartition("/")[0] for core in self._cores})
        topology = topology_pb2.TopologyProto(
            mesh_shape=[len(self._cores)] + [1] * (rank - 1),
            num_tasks=hosts,
            num_tpu_devices_per_task=len(self._cores) // hosts,
            device_coordinates=[n for i in range(len(self._cores)) for n in [i] + [0] * (rank - 1)],
        )
        return topology.SerializeToString()

    def _feed(self, node, core):
        """A core's infeed and outfeed become queues, one for each list of dtypes."""
        dtypes = list(node.attr["dtypes"].list.type)
        queue = _node("FIFOQueueV2", f"{node.name}/queue", [], self._cores[core])
        queue.attr["component_types"].list.type.extend(dtypes)
        queue.attr["shared_name"].s = f"{node.op[:2]}{core}_{dtypes}".encode()
        enqueues = "Enqueue" in node.op
        op = "QueueEnqueueV2" if enqueues else "QueueDequeueV2"
        new = _node(op, node.name, [queue.name, *node.input], self._cores[core])
        new.attr["Tcomponents" if enqueues else "component_types"].list.type.extend(dtypes)
        return [queue, new]

    def _all_to_all(self, node, new, core):
        """Each core gets its own piece of every core's value."""
        cores, made = node.attr["split_count"].i, []

        def add(op, name, inputs, **numbers):
            made.append(_node(op, new.name + name, inputs, new.device))
            made[-1].attr["T"].type = node.attr["T"].type
            for key, number in numbers.items():
                made[-1].attr[key].i = number
            return made[-1]

        def axis(name):
            made.append(
                _constant(_node("", f"{new.name}/{name}", [], new.device), node.attr[name].i)
            )
            made[-1].input.append(f"^{_name_in(new.input[0])}")  # Puts it in the same loop.
            return self._output(made[-1], "output")

        split_axis, pieces = axis("split_dimension"), []
        for other in range(cores):
            value = self._inside(node.input[0], core if self._xla else other)
            split = add("Split", f"/from{other}", [split_axis, value], num_split=cores)
            pieces.append(
                f"{split.name}:output:{core}" if self._in_function else f"{split.name}:{core}"
            )
        if cores == 1:
            add("Identity", "", pieces)
            return made
        joined = add("ConcatV2", "", [*pieces, axis("concat_dimension")], N=cores)
        joined.attr["Tidx"].type = tf.int32.as_datatype_enum
        return made

    def _copy(self, node, core):
        new = _clone(node, f"{node.name}/core{core}", self._cores[core])
        new.input[:] = [self._inside(each, core) for each in node.input]
        everywhere = range(self._size(node))
        made = [new]
        if node.op == "TPUReplicateMetadata":
            made = [_node("NoOp", new.name, new.input, new.device)]
        elif node.op == "CrossReplicaSum":
            parts = [self._inside(node.input[0], core if self._xla else c) for c in everywhere]
            total = _node("AddN", f"{new.name}/sum", parts, new.device)
            total.attr["N"].i = len(parts)
            made = [total, _node("Identity", new.name, [self._output(total, "sum")], new.device)]
            for each in made:
                each.attr["T"].type = node.attr["T"].type
        elif node.op == "AllToAll":
            made = self._all_to_all(node, new, core)
        elif node.op in ("InfeedDequeueTuple", "OutfeedEnqueueTuple"):
            if node.op == "OutfeedEnqueueTuple":  # A core runs all of its updates, fetched or not.
                cluster = (n for n in self._known.values() if MARK in n.attr)
                updates = [
                    n for n in cluster if n.attr[MARK] == node.attr[MARK] and _WRITES.match(n.op)
                ]
                new.input.extend(self._inside(f"^{n.name}", core) for n in updates)
            made = self._feed(new, core)
        elif _WRITES.fullmatch(node.op) and self._inside(node.input[0], 1) == node.input[0]:
            # Of a variable that all cores share, the first core's value is kept.
            if core:
                made = [_node("NoOp", new.name, [f"^{node.name}/core0"], new.device)]
            else:
                earlier = [each for each in node.input if each.startswith("^")]
                new.input.extend(self._inside(e, c) for e in earlier for c in everywhere[1:])
        elif node.op in ("Enter", "RefEnter"):
            new.attr["frame_name"].s += b"/core%d" % core
        elif "seed2" in node.attr and new.attr["seed2"].i:
            new.attr["seed2"].i += core  # Each core has its own generator.
        for each in made if self._xla else ():
            each.attr["_xla_compile_id"].s = node.attr[MARK].s + b"%d" % core
        return made


def _name_in(reference):
    return reference.lstrip("^").partition(":")[0]


def _data_inputs(node):
    return [each for each in node.input if not each.startswith("^")]


def _node(op, name, inputs, device=""):
    return NodeDef(op=op, name=name, input=inputs, device=device)


def _clone(node, name, device):
    new = NodeDef()
    new.CopyFrom(node)
    new.name, new.device = name, device
    for attribute in list(new.attr):
        if attribute.startswith(("_tpu", "_class", "_XlaSharding")):
            del new.attr[attribute]
    return new


def _constant(node, value):
    new = _node("Const", node.name, [], node.device)
    new.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    new.attr["dtype"].type = new.attr["value"].tensor.dtype
    return new
