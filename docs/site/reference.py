"""The pages of the Python and the command-line reference, generated from docstrings and from the commands."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import typer.main

from dehaze_nb.cli import app

PUBLIC = {
    "Dehazing": [
        f"dehaze_nb:{name}"
        for name in ("dehaze", "Dehazer", "dehaze_file", "dehaze_all", "measure_haze", "DehazeError")
    ],
    "Video": ["dehaze_nb:VideoDehazer", "dehaze_nb:dehaze_stream"],
    "The horizon": [
        "dehaze_nb:detect_horizon",
        "dehaze_nb:HorizonTracker",
        "dehaze_nb.horizon:Horizon",
        "dehaze_nb.horizon:draw_horizon",
    ],
    "Research": [
        "dehaze_nb:add_haze",
        "dehaze_nb:build_model",
        "dehaze_nb:load_model",
        "dehaze_nb.training.presets:stages",
        "dehaze_nb.training.trainer:train",
        "dehaze_nb.scoring.comparison:compare",
    ],
    "Widgets": [f"dehaze_nb.widgets:{name}" for name in ("PhotoDehazer", "HazePlayground", "Inspector")],
}


def _signature(name: str, thing: Any) -> str:
    """A call with its defaults. A sample's path is shown from the top of the clone."""
    if isinstance(thing, type) and issubclass(thing, Exception):
        return f"{name}(message)"
    parameters = [
        each.replace(annotation=each.empty, default=str(each.default.relative_to(Path.cwd())))
        if isinstance(each.default, Path)
        else each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _entry(path: str) -> str:
    module, name = path.split(":")
    thing = resolve_name(path)
    opening, *sections = re.split(r"^(\w+)\n-+\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    parts = [f"# {name}", f"```python\nfrom {module} import {name}\n\n{_signature(name, thing)}\n```", opening]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        terms = re.sub(r"^(\S.*)\n    ", r"\n`\1`\n:   ", text, flags=re.MULTILINE)
        parts += [f"**{title}**", f"```python\n{text}\n```" if title == "Examples" else terms]
    own = vars(thing).items() if isinstance(thing, type) else []
    methods = [(key, each) for key, each in own if key in ("__call__", "reset", "roll", "load") and each.__doc__]
    if methods:
        parts.append("**Methods**")
        parts += [f"`{_signature(key, each)}`\n:   {each.__doc__}" for key, each in methods]
    return "\n\n".join(parts)


def _default(parameter: Any) -> str:
    if parameter.required and parameter.param_type_name != "argument":
        return "required"
    if parameter.default is None or parameter.default is False:
        return ""
    return f"`{parameter.default}`"


def _command(name: str, command: Any) -> str:
    rows = ["| Argument or option | Default | Meaning |", "|---|---|---|"]
    usage = f"dehaze-nb {name}"
    for each in command.params:
        if each.param_type_name == "argument":
            label = f"{each.name.upper()}..." if each.nargs == -1 else each.name.upper()
            usage += f" {label}" if each.required else f" [{label}]"
        else:
            label = ", ".join([*each.opts, *each.secondary_opts])
        meaning = re.sub(r"([-@:<])", r"\\\1", (each.help or "").replace("`", ""))
        rows.append(f"| `{label}` | {_default(each)} | {meaning} |")
    return "\n\n".join([f"## dehaze-nb {name}", command.help, f"```sh\n{usage} [OPTIONS]\n```", "\n".join(rows)])


def write_reference(folder: Path) -> list[str]:
    """Write an index, a page for each public name, and the commands' page. Return the names' pages, in order."""
    folder.mkdir(parents=True)
    index = ["# Python reference", "The file names in the examples stand for your own."]
    pages = []
    for group, paths in PUBLIC.items():
        lines = []
        for path in paths:
            name = path.split(":")[1]
            page = f"{name}-class.md" if name[0].isupper() else f"{name}.md"
            pages.append(page)
            (folder / page).write_text(_entry(path), encoding="utf-8")
            lines.append(f"- [`{name}`]({page}): {(inspect.getdoc(resolve_name(path)) or '').splitlines()[0]}")
        index += [f"## {group}", "\n".join(lines)]
    (folder / "index.md").write_text("\n\n".join(index), encoding="utf-8")
    program: Any = typer.main.get_command(app)
    opening = (
        "# Command-line reference\n\n`dehaze-nb COMMAND --help` prints the same, and `dehaze-nb --version` the version."
    )
    (folder / "commands.md").write_text("\n\n".join([opening, *(_command(*each) for each in program.commands.items())]))
    return pages
