"""A stand-in for the compiler's last stage, which needs a GPU: it counts the kernels that fusing would leave.

The graphs, and what the forward pass keeps for the backward pass, come from the real compiler. As in its scheduler,
operations that share a tensor become one kernel unless something outside that kernel has to run between them. A kernel
reads its inputs and writes what is used later. A reduction over all tokens has to finish before its result is used.
"""

import operator
from collections import defaultdict
from collections.abc import Callable
from itertools import combinations
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch._inductor.decomposition import select_decomp_table
from torch.fx import GraphModule, Interpreter, Node

from benchmarks.gpu.roofline import Roofline, bytes_of, tensors_in


def fusing_backend(roofline: Roofline) -> Callable:
    def compiler(graph: GraphModule, _: Any) -> Callable:
        return make_boxed_func(_Fused(graph, roofline).run)

    partition = min_cut_rematerialization_partition
    return aot_autograd(fw_compiler=compiler, partition_fn=partition, decompositions=select_decomp_table())


class _Fused(Interpreter):
    def __init__(self, graph: GraphModule, roofline: Roofline) -> None:
        super().__init__(graph)
        self._roofline, self._bytes = roofline, dict[Node, int]()
        kernel_of = _kernels(graph)
        self._fused = kernel_of.keys()
        self._written = {
            node for node, kernel in kernel_of.items() if any(kernel_of.get(user) != kernel for user in _users(node))
        }
        self._traffic: dict[Node, set[Node]] = defaultdict(set)
        for node, kernel in kernel_of.items():
            self._traffic[kernel] |= {source for source in _sources(node) if kernel_of.get(source) != kernel}
            self._traffic[kernel] |= {node} & self._written

    def run(self, *inputs: Any) -> Any:
        outputs = super().run(*inputs)
        self.env.clear()
        for nodes in self._traffic.values():
            self._roofline.charge("elementwise", sum(self._bytes[node] for node in nodes))
        return outputs

    def run_node(self, node: Node) -> Any:
        self._roofline.is_fusing = node in self._fused or _is_view(node)
        result = super().run_node(node)
        self._roofline.is_fusing = False
        self._bytes[node] = sum(map(bytes_of, tensors_in(result)))
        for tensor in tensors_in(result) if node in self._written else ():
            self._roofline.hold(tensor)
        return result


def _kernels(graph: GraphModule) -> dict[Node, Node]:
    """Map each operation that can be fused to a node that stands for its kernel."""
    nodes = [node for node in graph.graph.nodes if not _is_view(node)]
    users = {node: _users(node) for node in nodes}
    kernel_of = {node: frozenset([node]) for node in nodes}

    def must_stay_apart(first: frozenset[Node], second: frozenset[Node]) -> bool:
        if any(_reduces_all(node) and not second.isdisjoint(users[node]) for node in first):
            return True
        reached, waiting = set(), [kernel_of[user] for node in first for user in users[node] if user not in second]
        while waiting:
            if (kernel := waiting.pop()) not in reached and kernel != first:
                reached.add(kernel)
                waiting += [kernel_of[user] for node in kernel for user in users[node]]
        return second in reached

    # Producers join their consumers first. Then the readers of one tensor join each other.
    pairs = [(node, user) for node in nodes for user in users[node]]
    pairs += [pair for node in nodes if _rank(node) > 1 for pair in combinations(users[node], 2)]
    for pair in pairs:
        first, second = (kernel_of[node] for node in pair)
        may_join = first != second and all(map(_is_fusible, pair))
        if may_join and not (must_stay_apart(first, second) or must_stay_apart(second, first)):
            kernel_of |= dict.fromkeys(first | second, first | second)
    return {node: min(kernel_of[node]) for node in nodes if _is_fusible(node)}


def _is_view(node: Node) -> bool:
    """Return whether the node moves no data. A cast to fp32 counts, since each kernel casts as it reads."""
    if node.target is torch.ops.prims.convert_element_type.default and node.args[1] == torch.float32:
        return True
    return node.target is operator.getitem or getattr(node.target, "is_view", False)


def _is_fusible(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload) or _is_view(node) or not tensors_in(node.meta.get("val")):
        return False
    return not any(word in node.target.__name__ for word in ("mm.", "attention"))


def _rank(node: Node) -> int:
    return max((tensor.dim() for tensor in tensors_in(node.meta.get("val"))), default=0)


def _reduces_all(node: Node) -> bool:
    return not _rank(node) and any(map(_rank, _sources(node)))


def _sources(node: Node) -> list[Node]:
    """Return the tensors that the node reads, looking through any views."""
    inputs = [source for source in node.all_input_nodes if tensors_in(source.meta.get("val"))]
    return [found for source in inputs for found in (_sources(source) if _is_view(source) else [source])]


def _users(node: Node) -> list[Node]:
    return [found for user in node.users for found in (_users(user) if _is_view(user) else [user])]
