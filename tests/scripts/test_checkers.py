import subprocess
import sys

import pytest

from berry_tui.scripts.checkers import CHECKERS

check = CHECKERS["javascript"]


@pytest.mark.parametrize(
    "source",
    [
        "export default async function (input) { return await input }",
        "const main = () => 1\nexport { main as default } // the end",
        "for (;;) {}\nexport default () => 1",
        "throw new Error('never run'); export default () => 1",
        "// import x from 'y'\nexport default (a) => [a.import, {import: 1}, 'import(\"x\")', /import/, `import`]",
        "await 1\r\nexport default () => 'é'\r\n",
    ],
)
def test_valid_sources_pass_without_running(source):
    assert check(source) is None


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        ("export default function () {\n  return 1 +* 2;\n}\n", 2, "SyntaxError"),
        ("export default function () {\n  return 1;\n\n", 2, "SyntaxError"),
        ("", 1, "export default"),
        ("// export default () => 1\nexport const main = 1", 1, "export default"),
        ("\nimport fs from 'fs'\nexport default () => 1", 2, "cannot import"),
        ("export default async () => {\n\n  await import('fs')\n}", 3, "cannot import"),
        ("export default () => 1\n'\0'", 2, "NUL"),
        ("export default " + "(" * 100_000, 1, ""),
        ("export default () => 1\nexport * from 'fs'", 2, "cannot import"),
    ],
    ids=range(9),
)
def test_faults_are_found_with_their_line(source, line, words):
    found, message = check(source)
    assert found == line
    assert words in message


def test_quickjs_is_not_imported_until_it_is_used():
    code = "import sys, berry_tui.scripts.checkers, berry_tui.scripts.interpreters; sys.exit('_quickjs' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_lua_that_is_nested_too_deeply_is_refused_without_a_traceback():
    assert CHECKERS["lua"]("return " + "(" * 1000) == (1, "C stack overflow")
