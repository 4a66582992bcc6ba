"""The examples in the docstrings of public names run.

Public classes give `fasteval` as their module, for the sake of pickles. A search of the source
files, such as `--doctest-modules`, takes them for imports and skips them, so this starts from the
public names.
"""

import doctest
import inspect

import pytest

import fasteval as fe


def examples_of(value):
    """Those of a function, or of a class, its bases in the package and their members."""
    owners = [value]
    if inspect.isclass(value):
        owners = [base for base in value.__mro__ if base.__module__.partition(".")[0] == "fasteval"]
    finder = doctest.DocTestFinder()
    found = [test for o in owners for test in finder.find(o, module=False, globs={"fe": fe})]
    return [test for test in found if test.examples]


EXAMPLES = {test.name: test for name in fe.__all__ for test in examples_of(getattr(fe, name))}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    runner = doctest.DebugRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    try:
        runner.run(EXAMPLES[name])
    except doctest.UnexpectedException as failure:
        error = failure.exc_info[1]
        if isinstance(error, ImportError):
            pytest.skip(str(error))
        raise error from None
    except doctest.DocTestFailure as failure:
        pytest.fail(f"{failure.example.source}gave\n{failure.got}not\n{failure.example.want}")


def test_the_examples_of_methods_are_found():
    class Example(fe.Interval):
        __module__ = "fasteval"

        def method(self):
            """
            >>> 1 + 1
            2
            """

    assert "Example.method" in [test.name for test in examples_of(Example)]
