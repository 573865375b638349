"""Takes the examples out of the Markdown pages, and runs them."""

import re
from typing import NamedTuple

from support.programs import ROOT, run

SHELLS = {
    "sh": ["bash", "-euo", "pipefail", "-c"],
    "zsh": ["zsh", "-fec"],
}


class Example(NamedTuple):
    page: str
    line: int
    section: str
    language: str
    text: str

    def code(self, stand_ins=None):
        """`stand_ins` maps what only a reader has, such as a bucket, to what the test has."""
        text = self.text
        for written, used in (stand_ins or {}).items():
            text = text.replace(written, str(used))
        return text


def examples_of(page, *languages):
    """The fenced blocks of `page`, a path from the root: all, or those in one of `languages`."""
    text, section, found = (ROOT / page).read_text(), "", []
    for match in re.finditer(r"^#+ ([^\n]*)|^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if match[1]:
            section = match[1]
        elif not languages or match[2] in languages:
            found.append(Example(page, text.count("\n", 0, match.start(3)) + 1, section, match[2], match[3]))
    assert found or not languages, f"{page} has no example in {languages}"
    return found


def run_python(examples, stand_ins=None, names=None):
    """As one program, whose variables start as `names` and are returned. Tracebacks show the page's lines."""
    names = {} if names is None else names
    for example in examples:
        exec(compile("\n" * (example.line - 1) + example.code(stand_ins), ROOT / example.page, "exec"), names)
    return names


def run_shell(examples, stand_ins=None, answers=b""):
    """In order, as one script, whose output it returns. Lines that build or install are left out."""
    script = re.sub(
        r"(?m)^(make|pip install)\b.*", "", "".join(example.code(stand_ins) for example in examples)
    )
    return run(*SHELLS[examples[0].language], script, input=answers).stdout
