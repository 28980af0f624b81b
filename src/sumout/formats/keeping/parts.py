"""A file as a concrete syntax tree: its parts can be changed, and all the rest prints as it was written."""

import html
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sumout.formats.markup import xml_text

COMMENT = "#comment"
PROLOG = "#prolog"

_MAX_DEPTH = 20  # deeper braces stay part of a statement's text
_SPACE = re.compile(r"\s*")
_KEY = re.compile(r"(\w*)(?:\s*=\s*)?")
_WORD = re.compile(r"[^\s{}();,|=:]+")
_MARKUP = re.compile(
    r"""(?s)<!\[CDATA\[.*?\]\]>|(?P<comment><!--.*?-->)"""
    r"""|(?P<prolog><\?.*?\?>|<!(?:[^\["'>]|"[^"]*"|'[^']*'|\[(?:<!--.*?-->|"[^"]*"|'[^']*'|[^\]])*+\])*+>)"""
    r"""|(?P<end></[^>]*>)|<(?:[^\s/>:]+:)?(?P<tag>[^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>"""
)
_ATTRIBUTE = re.compile(r"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_TAG_END = re.compile(r"\s*/?>\Z")


@dataclass(eq=False, slots=True)
class Part:
    """An element, a block, a statement or a comment. Its text is `lead`, `head`, its children, `value` and `tail`."""

    key: str
    """The tag or the first word, in lower case."""
    lead: str = ""
    head: str = ""
    value: str = ""
    tail: str = ""
    children: list["Part"] = field(default_factory=list)

    def __str__(self) -> str:
        return "".join([self.lead, self.head, *map(str, self.children), self.value, self.tail])

    def all(self, *keys: str) -> list["Part"]:
        return [child for child in self.children if child.key in keys]

    def find(self, *path: str) -> "Part | None":
        """The last child with a key, and so on downwards."""
        found = self.all(path[0])
        return None if not found else found[-1].find(*path[1:]) if path[1:] else found[-1]

    def walk(self) -> Iterator[tuple["Part", "Part"]]:
        """Each part below this one, after its parent. They may be removed on the way."""
        for child in list(self.children):
            yield self, child
            yield from child.walk()

    def insert(self, at: int, child: "Part") -> None:
        """Add a child on a line of its own, indented like its neighbours."""
        near = (each.lead for each in (*self.children[max(at - 1, 0) : at + 1], child) if each.key != COMMENT)
        child.lead = next((lead for lead in near if "\n" in lead and lead.isspace()), child.lead or "\n")
        if not self.tail and self.head.endswith("/>"):
            self.head, self.tail = _TAG_END.sub(">", self.head), f"</{self.key}>"
            self.value = self.lead if self.lead.isspace() else ""
        self.children.insert(at, child)

    def add(self, child: "Part", *after: str) -> None:
        """Add a child after the last that has one of these keys, or else at the end."""
        places = [at for at, each in enumerate(self.children, 1) if each.key in after]
        self.insert(places[-1] if places else len(self.children), child)

    def remove(self, child: "Part") -> None:
        """What followed it on its line takes its place, since the line before may end in a comment."""
        self.children.pop(at := self.children.index(child))
        if at < len(self.children) and "\n" not in self.children[at].lead:
            self.children[at].lead = child.lead
        elif at == len(self.children) and "\n" in child.lead and "\n" not in self.value:
            self.value = child.lead

    def end_line(self, child: "Part") -> None:
        """Let nothing follow a child on its line, so that it may end in a comment."""
        if (at := self.children.index(child) + 1) < len(self.children):
            self.children[at].lead = _on_new_line(self.children[at].lead)
        else:
            self.value = _on_new_line(self.value)

    def drop(self, *keys: str) -> list["Part"]:
        for child in (dropped := self.all(*keys)):
            self.remove(child)
        return dropped

    def take(self, other: "Part", *keys: str) -> None:
        """Let the children with these keys be those of `other`: where the old ones stood, or as it orders them."""
        old, new = self.all(*keys), other.all(*keys)
        for mine in old[len(new) :]:
            self.remove(mine)
        self._fill(old[: len(new)], new[: len(old)])
        for theirs in new[len(old) :]:
            before = {each.key for each in other.children[: other.children.index(theirs)]}
            self.insert(max((at for at, each in enumerate(self.children, 1) if each.key in before), default=0), theirs)

    def reorder(self, ordered: Sequence["Part"]) -> None:
        """Put some of the children in this order, in the places that they have between them."""
        self._fill(ordered, ordered)

    def _fill(self, leaving: Sequence["Part"], coming: Sequence["Part"]) -> None:
        vacant = set(leaving)
        places = [(at, child.lead) for at, child in enumerate(self.children) if child in vacant]
        for (at, lead), child in zip(places, coming, strict=True):
            child.lead, self.children[at] = lead, child

    @property
    def attributes(self) -> dict[str, str]:
        return {name.lower(): html.unescape(value[1:-1]) for name, value in _ATTRIBUTE.findall(self.head)}

    @property
    def id(self) -> str:
        return self.attributes.get("id", "")

    def set(self, name: str, value: str | None) -> None:
        """Change, add or with None remove an attribute of an element."""
        if self.attributes.get(name) == value:
            return
        found = next((each for each in _ATTRIBUTE.finditer(self.head) if each[1].lower() == name), None)
        start, end = found.span() if found else (len(_TAG_END.sub("", self.head)),) * 2
        self.head = self.head[:start] + ("" if value is None else f' {name}="{xml_text(value)}"') + self.head[end:]

    @property
    def text(self) -> str:
        """What an element holds between its children."""
        return html.unescape("".join([*(child.lead for child in self.children), self.value]))

    def write(self, text: str) -> None:
        """Let an element hold only this text."""
        if text != self.text:
            self.children, self.value = [], xml_text(text)


def _on_new_line(space: str) -> str:
    return space if "\n" in space else "\n" + space


def parse_markup(text: str) -> Part:
    """The tree of XML that is known to be well formed."""
    stack, end = [Part("")], 0
    for found in _MARKUP.finditer(text):
        if not found.lastgroup:
            continue
        lead, end = text[end : found.start()], found.end()
        if found["end"]:
            stack[-1].value, stack[-1].tail = lead, found[0]
            stack.pop()
            continue
        key = found["tag"].lower() if found["tag"] else COMMENT if found["comment"] else PROLOG
        stack[-1].children.append(part := Part(key, lead, found[0]))
        if found["tag"] and not found[0].endswith("/>"):
            stack.append(part)
    stack[0].value = text[end:]
    return stack[0]


class BraceSyntax(NamedTuple):
    """A format of braces and semicolons."""

    comment: str
    string: str
    tables: tuple[str, ...] = ()
    """The fields to which a comment after the semicolon belongs, as the caption of their last row."""
    whole: str = r"(?!)"
    """Statements that do not end at the first semicolon."""

    def parse(self, text: str) -> Part:
        comment, whole = re.compile(self.comment), re.compile(self.whole, re.IGNORECASE)
        caption, semicolon = re.compile(rf"[ \t]*(?:{self.comment})|"), re.compile(r"\s*;|")
        stretch = re.compile(rf'(?:\([^()"%/]*+\)|{self.string}|{self.comment}|[^"{{}};%/(]++|["%/(])*+')
        stack, end = [Part("")], 0
        while (start := _end_of(_SPACE, text, end)) < len(text):
            lead, block = text[end:start], stack[-1]
            if text[start] == "}" and len(stack) > 1:
                end = _end_of(semicolon, text, start + 1)
                block.value, block.tail = lead, text[start:end]
                stack.pop()
                continue
            key = _KEY.match(text, start)
            assert key, "the pattern matches everywhere"
            block.children.append(part := Part(key[1].lower(), lead))
            if found := comment.match(text, start):
                part.key, part.head, end = COMMENT, found[0], found.end()
            elif found := whole.match(text, start):
                part.head, end = found[0], found.end()
            elif self._opens_block(text, start, stop := _end_of(stretch, text, start)) and len(stack) < _MAX_DEPTH:
                part.head = text[start : (end := stop + 1)]
                stack.append(part)
            else:
                end = stop = max(_statement_end(stretch, text, stop), start + (text[start] == "}"))
                if text.startswith(";", stop):
                    end = _end_of(caption, text, stop + 1) if part.key in self.tables else stop + 1
                part.head, part.value, part.tail = key[0], text[key.end() : stop], text[stop:end]
        stack[-1].value = text[end:]
        return stack[0]

    def comments(self, text: str) -> list[str]:
        return [found[1] for found in re.finditer(f"{self.string}|({self.comment})", text) if found[1]]

    def with_comments(self, text: str, change: Callable[[str], str]) -> str:
        return re.sub(f"{self.string}|({self.comment})", lambda found: change(found[1]) if found[1] else found[0], text)

    def bare(self, text: str) -> str:
        """A text without its comments, or the space around it."""
        return self.with_comments(text, lambda _: " ").strip()

    def words(self, text: str) -> list[str]:
        """The names and strings of a head or a list."""
        found = re.findall(f"{self.string}|{_WORD.pattern}", self.bare(text))
        return [word[1:-1] if word.startswith('"') else word for word in found]

    def items(self, part: Part | None) -> list[str]:
        """The items of a field that is a list with commas, as they are written."""
        inner = self.bare(part.value)[1:-1] if part else ""
        return (
            [item.strip() for item in re.findall(rf'((?:{self.string}|[^",])*+),', f"{inner},")]
            if inner.strip()
            else []
        )

    def _opens_block(self, text: str, start: int, stop: int) -> bool:
        return text.startswith("{", stop) and "=" not in re.sub(f"{self.string}|{self.comment}", "", text[start:stop])


def _statement_end(stretch: re.Pattern[str], text: str, at: int) -> int:
    """Pass any braces within a statement, up to its semicolon or the end of its block."""
    depth = 0
    while at < len(text) and (depth or text[at] == "{"):
        depth += (text[at] == "{") - (text[at] == "}")
        at = _end_of(stretch, text, at + 1)
    return at


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def reworded(text: str, words: Mapping[str, str]) -> str:
    """A text with other words in place of some whole words."""
    changed = sorted((old for old, new in words.items() if old != new and old in text), key=len, reverse=True)
    return re.sub(_whole_words(changed), lambda found: words[found[0]], text) if changed else text


def mentions(text: str, words: Sequence[str]) -> bool:
    present = [word for word in words if word in text]
    return bool(present and re.search(_whole_words(present), text))


def _whole_words(words: Sequence[str]) -> str:
    return rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)"
