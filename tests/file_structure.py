"""What a GeNIe, Hugin or Netica file says, as a list of (path, value), read without any of sumout's code."""

import gzip
import re
from xml.etree import ElementTree

TOKEN = r'"(?:[^"\\]|\\.)*"|{comment}|[{{}};]|[^\s"{{}};(),=|]+|\S'


def content(data):
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def structure(data, format):
    """A path has the tag and id of each element, or the head of each block, around the value."""
    if format == "xdsl":
        parser = ElementTree.XMLParser(target=ElementTree.TreeBuilder(insert_comments=True))
        return list(_elements(ElementTree.fromstring(content(data), parser), ()))
    comment = r"%[^\r\n]*" if format == "net" else r"//[^\r\n]*|/\*.*?\*/"
    tokens = re.findall(TOKEN.format(comment=comment), content(data).decode("latin-1"), re.DOTALL)
    return list(_statements(tokens, comment))


def _elements(element, path):
    tag = element.tag if isinstance(element.tag, str) else "comment"
    path = (*path, f"{tag} {element.get('id', '')}".strip())
    yield path, " ".join((element.text or "").split())
    yield from (((*path, f"@{name}"), value) for name, value in element.items() if name != "id")
    for child in element:
        yield from _elements(child, path)


def _statements(tokens, comment):
    path, words = [], []
    for token in tokens:
        if re.fullmatch(comment, token, re.DOTALL):
            yield (*path, "comment"), token
        elif token == "{":
            path.append(" ".join(words))
            words = []
            yield tuple(path), ""
        elif token in ";}":
            if words:
                yield (*path, words[0]), " ".join(words[2:])
            words = []
            path = path[: -1 if token == "}" else None]
        else:
            words.append(token)


def without(entries, name):
    """The entries that do not belong to a node."""
    return [(path, value) for path, value in entries if not any(name in step.split() for step in path)]


def differences(before, after):
    """What went and what came, each as the text `path: value`."""
    old, new = ({f"{'/'.join(path)}: {value}" for path, value in entries} for entries in (before, after))
    return old - new, new - old
