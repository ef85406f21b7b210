"""Runs the examples of a Markdown page in the working directory, from top to bottom.

`python` blocks are executed, and so are the `rgfast` lines of `sh` blocks. A block whose first line is a
comment with a file name is saved as that file instead. `console` blocks need a cluster or minutes, and
are skipped.
"""

import re
import shlex
from pathlib import Path

from rgfast.cli import main

CODE_BLOCK = re.compile(r"^```(python|sh|toml|csv)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def run_examples(page):
    """Returns the number of code blocks processed."""
    namespace = {"__name__": "__main__"}
    blocks = CODE_BLOCK.findall(page.read_text())
    for language, code in blocks:
        if file_comment := re.match(r"# ([\w-]+\.\w+)\n", code):
            Path(file_comment[1]).write_text(code[file_comment.end() :])
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in re.findall(r"^rgfast (.*)", code.replace("\\\n", ""), re.MULTILINE):
                main(shlex.split(line, comments=True))
    return len(blocks)
