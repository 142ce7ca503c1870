"""XML as a tree whose elements know where they stand in the file."""

from xml.etree import ElementTree
from xml.parsers import expat

from aosolve.arrays import F64
from aosolve.errors import InputError
from aosolve.formats.limits import MOST_NESTING
from aosolve.formats.text import Source
from aosolve.formats.tokens import Tokens


class Element(ElementTree.Element):
    offset: int  # of its opening tag, for Source.error


def parse(source: Source) -> Element:
    """A file that defines entities is refused: none of our formats needs them, and they can expand without end."""
    builder, parser, depth = ElementTree.TreeBuilder(Element), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MOST_NESTING:
            raise source.error(f"elements are nested more than {MOST_NESTING} deep", parser.CurrentByteIndex)
        element = builder.start(tag, attributes)
        assert isinstance(element, Element)
        element.offset = parser.CurrentByteIndex

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_entity(*_: object) -> None:
        raise source.error("XML entity definitions are not supported", parser.CurrentByteIndex)

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    try:
        parser.Parse(source.data, True)
    except expat.ExpatError as error:
        raise source.error_on_line(f"bad XML: {expat.ErrorString(error.code)}", error.lineno) from None
    except InputError:
        raise
    except (LookupError, ValueError) as error:  # of the declared encoding
        raise source.error_on_line(f"bad XML: {error}", 1) from None
    root = builder.close()
    assert isinstance(root, Element)
    return root


def children(element: Element, *tags: str) -> list[Element]:
    """Those with one of these tags, in any letter case; all of them if no tag is given."""
    return [child for child in element if isinstance(child, Element) and (not tags or child.tag.lower() in tags)]


def texts(element: Element, *tags: str) -> list[str]:
    return [(child.text or "").strip() for child in children(element, *tags)]


def only_text(source: Source, element: Element, tag: str) -> str:
    found = texts(element, tag)
    if len(found) != 1:
        raise source.error(f"<{element.tag}> needs one <{tag}>, and has {len(found)}", element.offset)
    return found[0]


def probabilities(source: Source, element: Element, tag: str) -> F64:
    tokens = Tokens(Source(source.name, only_text(source, element, tag).encode()))
    try:
        return tokens.weights_at(range(tokens.number))
    except InputError as error:
        cause = str(error).removeprefix(source.name).partition(": ")[2]
        raise source.error(cause, children(element, tag)[0].offset) from None
