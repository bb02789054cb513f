"""Look at a loop's graph as TensorFlow runs it: optimised, and cut into a part for each device."""

from tfcompat._platform.tf import private


class Loop:
    """The largest graph that first runs during a call."""

    def __init__(self, call):
        context = private("eager.context")
        context.enable_graph_collection()
        context.enable_run_metadata()
        try:
            call()
            graphs = context.export_run_metadata().function_graphs
        finally:
            context.disable_run_metadata()
            context.disable_graph_collection()
        nodes = [[node for part in each.partition_graphs for node in part.node] for each in graphs]
        self.nodes = max(nodes, key=len)
        self._by_name = {node.name: node for node in self.nodes}
        self._senders = {node.attr["tensor_name"].s: node for node in self.of_kind("Send")}

    def of_kind(self, kind):
        """The nodes whose op has this in its name."""
        return [node for node in self.nodes if kind in node.op]

    def inputs(self, node):
        """The nodes that it waits for. That of its first value leads."""
        sender = [self._senders[node.attr["tensor_name"].s]] if "Recv" in node.op else []
        return [*sender, *(self._by_name[each.lstrip("^").split(":")[0]] for each in node.input)]

    def waits_for(self, node, kind):
        """Whether an op of that kind must run before it, within one pass of the loop."""
        seen, todo = set(), self.inputs(node)
        while todo:
            each = todo.pop()
            if each.name not in seen and each.op not in ("Enter", "NextIteration"):
                if kind in each.op:
                    return True
                seen.add(each.name)
                todo += self.inputs(each)
        return False
