"""The manual and the stubs say what is so."""

import ast
import inspect
import pydoc
import re
from pathlib import Path

import h5frames
import pytest


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/reductions.md", "docs/following.md", "docs/remote.md"]
)
def test_the_examples_run(fixtures, monkeypatch, page):
    """Those marked `py` need a cluster or a server, or write files, and are only compiled."""
    monkeypatch.chdir(fixtures.parent)
    examples = re.findall(r"```(py|python)\n(.*?)```", Path(page).read_text("utf-8"), re.DOTALL)
    assert examples
    names = {}
    for language, source in examples:
        code = compile(source, page, "exec")
        if language == "python":
            exec(code, names)  # noqa: S102


def test_every_option_is_described(fixtures):
    manual = (fixtures.parent / "docs/python.md").read_text("utf-8")
    for name in h5frames.Options.__annotations__:
        assert f"`{name}`" in manual and name in h5frames.Options.__doc__


def test_help_shows_short_signatures():
    """An evaluated alias such as `ArrayLike` would fill the screen with NumPy's private names."""
    for documented in (h5frames.open, h5frames.follow, h5frames.FrameStack, h5frames.File, h5frames.Dataset):
        assert "numpy._typing" not in pydoc.render_doc(documented)


def test_the_stub_matches_the_native_module():
    def compare(statements, native):
        stubs = {node.name: node for node in statements if isinstance(node, ast.ClassDef | ast.FunctionDef)}
        stubs.pop("__new__", None)
        assert set(stubs) == {name for name in vars(native) if not name.startswith("_") and name != "VERSION"}
        for name, node in stubs.items():
            if isinstance(node, ast.ClassDef):
                compare(node.body, getattr(native, name))
            elif not node.decorator_list:
                assert [arg.arg for arg in node.args.args] == list(
                    inspect.signature(getattr(native, name)).parameters
                )

    stub = Path(h5frames.__file__).with_name("_h5frames.pyi")
    compare(ast.parse(stub.read_text()).body, h5frames._h5frames)
