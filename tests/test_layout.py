"""scripts/layout.py, which `make lint` runs, objects to each way of breaking the layers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/layout.py"
SOUND = {
    "docs/architecture.md": "# A\n\n## Layers\n\n| `os` | a `word` |\n| `low`, `high` | |\n| `cli` | |\n",
    "src/low/a.h": "int a(void);",
    "src/low/a.c": '#include "low/a.h"\nint a(void) { return 1; }',
    "src/low/private.h": "",
    "src/high/b.c": '#include "low/a.h"\nint b(void) { return a(); }',
    "src/high/b.h": "",
    "src/os/map.c": "#include <sys/mman.h>",
    "src/cli/main.c": "int b(void);\nint main(void) { return b(); }",
}
BROKEN = {
    "an include upwards": ({"src/low/c.c": '#include "high/b.h"'}, "needs src/high/b.h"),
    "a call upwards": ({"src/low/c.c": "int b(void);\nint c(void) { return b(); }"}, "src/high/b.c (b)"),
    "an unknown folder": ({"src/other/c.c": ""}, "not among the layers"),
    "a front end that looks inside": ({"src/cli/c.c": '#include "low/a.h"'}, "public headers only"),
    "a private header": ({"src/high/c.c": '#include "low/private.h"'}, "private to its folder"),
    "Linux outside os": ({"src/low/c.c": "#include <sys/mman.h>"}, "belongs in src/os"),
    "a circle of headers": (
        {"src/low/c.h": '#include "low/d.h"', "src/low/d.h": '#include "c.h"'},
        "a circle",
    ),
    "a circle of calls": (
        {
            "src/low/c.c": "int d(void);\nint c(void) { return d(); }",
            "src/low/d.c": "int c(void);\nint d(void) { return c(); }",
        },
        "a circle",
    ),
}


def check(root, files):
    steps = []
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    for source in root.glob("src/*/*.c"):
        command = f"cc -Isrc -o {source.stem}.o -c {source}"
        subprocess.run(command.split(), cwd=root, check=True)
        steps.append({"directory": str(root), "command": command, "file": str(source)})
    (root / "compile_commands.json").write_text(json.dumps(steps))
    return subprocess.run([sys.executable, SCRIPT, root, root], capture_output=True, text=True, check=False)


def test_a_sound_tree_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(("files", "message"), BROKEN.values(), ids=BROKEN)
def test_each_fault_is_named(tmp_path, files, message):
    result = check(tmp_path, SOUND | files)
    [line] = result.stdout.splitlines()
    assert result.returncode == 1 and message in line
