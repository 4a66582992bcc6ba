"""The commands. Nothing heavy is imported until one of them runs, so that --help is quick."""

import inspect
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import fasteval as fe
from fasteval._cli.flags import (
    COLUMN,
    CompareFlags,
    CountsFlags,
    EvaluateFlags,
    OutputFlags,
    RankFlags,
    SlicesFlags,
    ValidateFlags,
)

_TAKE_SEVERAL = tuple(
    [flag]
    for flag in (
        "--only",
        "--feature",
        "--model",
        "--drop",
        "--keep",
        "--join",
        "--on",
        "--where",
        "--gate",
        "--segment-gate",
        "--lower-is-positive-for",
    )
)

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fasteval {fe.__version__}")
        raise typer.Exit


@app.callback(no_args_is_help=True)
def _fasteval(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """How good is this classifier, how sure are we, and is it better than that one?

    \b
    Examples:
      fasteval evaluate predictions.csv --truth label --score probability
      fasteval compare predictions.csv --truth label --score old --score new
      fasteval validate features.csv --truth label --model logistic forest
      fasteval rank results.csv --dataset dataset --model model --value accuracy
    """


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated flag that takes one value, since Click would silently use the last."""
        args = _with_flags_repeated(args, [own.opts[:1] for own in self.params if own.multiple])
        given = [argument.partition("=")[0] for argument in args]
        for option in self.params:
            flag, takes_one = (
                option.opts[0],
                not (option.multiple or getattr(option, "is_flag", True)),
            )
            if takes_one and given.count(flag) > 1:
                kind = "column" if option.metavar == COLUMN else "value"
                ctx.fail(f"{flag} takes one {kind} here, but is given more than once.")
        return super().parse_args(ctx, args)


def _with_flags_repeated(args: list[str], repeatable: list[list[str]]) -> list[str]:
    """Once FILE is given, `--only a b` means `--only a --only b`, and likewise for a few more."""
    if not args or (args[0].startswith("-") and args[0] != "-"):
        return args
    repeated: list[str] = []
    for argument in args:
        flag = repeated[-2:-1]
        if flag in _TAKE_SEVERAL and flag in repeatable and not argument.startswith("-"):
            repeated.append(repeated[-2])
        repeated.append(argument)
    return repeated


def _add_command(name: str, module: str, flags: type[OutputFlags]) -> None:
    """The command is the module's function of that name.

    The fields of `flags` become its parameters, its own before the inherited ones.
    """

    def command(**values: Any) -> None:
        from fasteval._cli.output import run

        function = getattr(import_module(f"fasteval._cli.{module}"), name)
        raise typer.Exit(run(function, flags(**values)))

    parameters = inspect.signature(flags).parameters
    keys = (key for owner in flags.__mro__ for key in inspect.get_annotations(owner))
    types = {key: parameters[key].annotation for key in keys}
    vars(command)["__signature__"] = inspect.Signature([parameters[key] for key in types])
    command.__annotations__ = types
    app.command(name, cls=_Command, help=inspect.getdoc(flags))(command)


_add_command("evaluate", "evaluate", EvaluateFlags)
_add_command("compare", "compare", CompareFlags)
_add_command("slices", "compare", SlicesFlags)
_add_command("counts", "evaluate", CountsFlags)
_add_command("validate", "validate", ValidateFlags)
_add_command("rank", "rank", RankFlags)


@app.command("metrics")
def _metrics() -> None:
    """List the metrics that --metric takes."""
    from fasteval._metrics.names import metric_catalogue
    from fasteval._show.table import Table

    notes = (
        "The number after @ is an example: give your own.",
        "Scores and a threshold also serve a metric that needs labels.",
    )
    print(Table.from_dicts(metric_catalogue(), "Metrics", notes).to_text())
