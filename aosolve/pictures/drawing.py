"""A graph in rows, ready to be written as DOT or SVG."""

from typing import Literal, NamedTuple

from aosolve.errors import InputError

MOST_NODES, MOST_EDGES = 2000, 20_000


class Node(NamedTuple):
    label: str
    row: int
    shape: Literal["ellipse", "box", "point"] = "ellipse"
    note: str = ""  # written beside it
    faded: bool = False


class Edge(NamedTuple):
    tail: int
    head: int
    style: Literal["arrow", "line", "constraint", "backarc"] = "line"  # the last two do not pull on the layout
    label: str = ""


class Drawing:
    def __init__(self, title: str) -> None:
        self.title = title
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        self.require_small()
        return len(self.nodes) - 1

    def join(self, edge: Edge) -> None:
        self.edges.append(edge)
        self.require_small()

    def require_small(self) -> None:
        if len(self.nodes) > MOST_NODES or len(self.edges) > MOST_EDGES:
            raise InputError(
                f"the {self.title} is too large to draw: over {MOST_NODES:,} nodes or {MOST_EDGES:,} edges"
            )


def render(drawing: Drawing, path: str) -> str:
    """In the format that the file's suffix names."""
    if path.lower().endswith((".dot", ".gv")):
        return dot(drawing)
    if not path.lower().endswith(".svg"):
        raise InputError(f"{path}: a drawing is written as .svg or .dot")
    from aosolve.pictures.svg import svg

    return svg(drawing)


DOT_STYLES = {
    "arrow": "",
    "line": "dir=none",
    "constraint": "dir=none style=dashed color=firebrick constraint=false",
    "backarc": "dir=none style=dotted color=gray50 constraint=false",
}


def dot(drawing: Drawing) -> str:
    lines = [f"digraph {quoted(drawing.title)} {{"]
    for k, node in enumerate(drawing.nodes):
        note = f" xlabel={quoted(node.note)}" if node.note else ""
        faded = " color=gray60 fontcolor=gray60" if node.faded else ""
        lines.append(f"  n{k} [label={quoted(node.label)} shape={node.shape}{note}{faded}];")
    for edge in drawing.edges:
        label = f" label={quoted(edge.label)}" if edge.label else ""
        lines.append(f"  n{edge.tail} -> n{edge.head} [{DOT_STYLES[edge.style]}{label}];")
    return "\n".join([*lines, "}"])


def quoted(text: str) -> str:
    """Graphviz reads backslash escapes and HTML entities even within quotes."""
    return '"' + legible(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def legible(text: str) -> str:
    return "".join(character if character.isprintable() else "\ufffd" for character in text)
